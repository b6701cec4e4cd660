package array

import "unsafe"

// An Arena recycles the small values that a call needs, so that from its second
// use on a call allocates nothing. It serves one goroutine at a time.
//
// A nil Arena is valid, and takes everything from the heap.
type Arena struct {
	values []recyclable // the first taken are in use
	taken  int

	ints                [96]int
	loops               [48]Loop
	intsUsed, loopsUsed int
}

type recyclable interface{ clear() }

type box[T any] struct{ value T }

func (b *box[T]) clear() { *b = box[T]{} }

// New returns a zero T that lasts until a is reset.
func New[T any](a *Arena) *T {
	if a == nil {
		return new(T)
	}
	free := a.values[a.taken:]
	a.taken++
	for i, value := range free {
		if b, ok := value.(*box[T]); ok {
			if i > 0 { // so that the same call finds it at once next time
				free[0], free[i] = free[i], free[0]
			}
			return &b.value
		}
	}
	b := new(box[T])
	a.values = append(a.values, b)
	last := len(a.values) - 1
	a.values[a.taken-1], a.values[last] = a.values[last], a.values[a.taken-1]
	return &b.value
}

// Ints returns an empty slice with room for n values.
func (a *Arena) Ints(n int) []int {
	if a == nil || n > len(a.ints)-a.intsUsed {
		return make([]int, 0, n)
	}
	start := a.intsUsed
	a.intsUsed += n
	return a.ints[start:start:a.intsUsed]
}

// Nest returns an empty nest with room for n loops.
func (a *Arena) Nest(n int) Nest {
	if a == nil || n > len(a.loops)-a.loopsUsed {
		return make(Nest, 0, n)
	}
	start := a.loopsUsed
	a.loopsUsed += n
	return a.loops[start:start:a.loopsUsed]
}

// Concat joins shapes or strides.
func (a *Arena) Concat(parts ...[]int) []int {
	n := 0
	for _, part := range parts {
		n += len(part)
	}
	joined := a.Ints(n)
	for _, part := range parts {
		//lint:ignore S1011 these are too short to pay for a call of copy
		for _, value := range part {
			joined = append(joined, value)
		}
	}
	return joined
}

// Contiguous returns a C-order view of the memory at data.
func (a *Arena) Contiguous(data unsafe.Pointer, t Type, shape []int) *View {
	v := New[View](a)
	*v = View{data, t, shape, DenseStrides(a.Ints(len(shape)), shape, t.Size, false)}
	return v
}

// From returns the part of v from index i on along an axis. It must not be empty.
func (a *Arena) From(v *View, axis, i int) *View {
	part := New[View](a)
	*part = View{unsafe.Add(v.Data, i*v.Strides[axis]), v.Type, a.Concat(v.Shape), v.Strides}
	part.Shape[axis] -= i
	return part
}

// WithAxis returns v with a new axis of length 1.
func (a *Arena) WithAxis(v *View, axis int) *View {
	u := New[View](a)
	*u = View{v.Data, v.Type,
		a.Concat(v.Shape[:axis], []int{1}, v.Shape[axis:]),
		a.Concat(v.Strides[:axis], []int{0}, v.Strides[axis:])}
	return u
}

// Reset takes back all that a has handed out, and forgets what that pointed to.
func (a *Arena) Reset() {
	for _, value := range a.values[:a.taken] {
		value.clear()
	}
	a.taken, a.intsUsed, a.loopsUsed = 0, 0, 0
}
