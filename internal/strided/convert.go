package strided

import (
	"math"
	"math/bits"
	"unsafe"

	"gokern/internal/simd"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

const (
	// hopBlock is how many elements pass through the intermediate dtypes at a
	// time: 16 bytes of each, twice, fit the first cache.
	hopBlock = 512

	// stageBlock is how many elements are gathered before they are converted. It
	// has enough rows for a vectorised transposition.
	stageBlock = 8192

	// longRow is the length from which a row is worth a call of its own.
	longRow = 16
)

// A Conversion changes the type of elements while it copies them.
type Conversion struct {
	From array.Type
	Via  array.DType // the elements are rounded to this first, unless it is Auto
	To   array.DType
}

// Trivial reports whether the conversion leaves the bytes as they are.
func (c Conversion) Trivial() bool {
	return !c.From.Swapped && alike(c.From.DType, c.To) && c.first() == c.To
}

// alike reports whether a cast keeps the bits.
func alike(a, b array.DType) bool {
	return a == b || a.Integer() && b.Integer() && a.Size() == b.Size()
}

// first returns Via where going through it can change a value, and otherwise To.
func (c Conversion) first() array.DType {
	if c.Via.Kind() < array.Float || c.Via.Holds(c.From.DType) && c.To.Holds(c.From.DType) {
		return c.To
	}
	return c.Via
}

// Apply converts the elements that nest visits.
func (c Conversion) Apply(w *parallel.Worker, dst, src unsafe.Pointer, nest array.Nest) {
	if c.Trivial() {
		Move(dst, src, c.From.Size, nest)
		return
	}
	defer w.Release(w.Mark())
	var buf [6]array.Loop
	nest = append(array.Nest(buf[:0]), nest...).Sorted(func(l array.Loop) int {
		if l.A == 0 {
			return math.MaxInt
		}
		return array.Abs(l.A)
	})
	r, total, size := c.route(w), nest.Len(), c.To.Size()
	if outer, row := nest.Pop(); row.A == c.From.Size && row.Out == size && row.N >= longRow && !c.From.Swapped {
		for i, n := 0, outer.Len(); i < n; {
			at, rows := outer.Run(i, n)
			for range rows.N {
				r.convert(unsafe.Add(dst, at.Out), unsafe.Add(src, at.A), row.N)
				at = at.Plus(1, rows.Offsets)
			}
			i += rows.N
		}
		return
	}
	block := min(total, stageBlock)
	before, after := w.Alloc(block*c.From.Size), w.Alloc(block*size)
	for lo := 0; lo < total; lo += block {
		hi := min(lo+block, total)
		Read(before, src, c.From.Size, nest, lo, hi)
		if c.From.Swapped {
			swap(before, (hi-lo)*c.From.Size, c.From.DType.Part().Size())
		}
		r.convert(after, before, hi-lo)
		Write(dst, after, size, nest, lo, hi)
	}
}

// A route is the kernels that together make a conversion.
type route struct {
	hops             [5]func(dst, src unsafe.Pointer, n int)
	n                int
	srcSize, dstSize int
	between          [2]unsafe.Pointer
}

func (c Conversion) route(w *parallel.Worker) route {
	r := route{srcSize: c.From.Size, dstSize: c.To.Size()}
	table, at := &simd.Active().Convert, c.From.DType
	for _, goal := range [...]array.DType{c.first(), c.To} {
		for !alike(at, goal) {
			next := signed(goal)
			if table[at][next] == nil {
				from := at
				if at, next = toward(at, goal); table[at][next] == nil {
					panic("no conversion from " + from.String() + " to " + goal.String())
				}
			}
			r.hops[r.n], at = table[at][next], next
			r.n++
		}
		at = goal
	}
	if r.n > 1 {
		r.between = [2]unsafe.Pointer{w.Alloc(16 * hopBlock), w.Alloc(16 * hopBlock)}
	}
	return r
}

// signed returns the dtype under which the kernels know an integer result.
func signed(d array.DType) array.DType {
	if d.Kind() == array.Unsigned {
		return d - array.Uint8 + array.Int8
	}
	return d
}

// toward returns the first hop from at to a goal that no one kernel reaches. The
// hop never loses anything that the goal would keep.
func toward(at, goal array.DType) (from, to array.DType) {
	switch {
	case at.Kind() < array.Float && at.Size() < 4:
		return at, array.Int32
	case goal.Integer() && at.Size() == 8:
		return array.Int64, array.Int32
	case goal.Integer():
		return array.Int32, signed(goal)
	case at == array.Uint32:
		return at, array.Int64
	case at.Size() == 2 || goal.Part() != array.Float64:
		return at, array.Float32
	}
	return at, array.Float64
}

// convert converts n contiguous elements.
func (r *route) convert(dst, src unsafe.Pointer, n int) {
	switch r.n {
	case 0:
		Bytes(dst, src, n*r.dstSize)
		return
	case 1:
		r.hops[0](dst, src, n)
		return
	}
	for i := 0; i < n; i += hopBlock {
		from, count := unsafe.Add(src, i*r.srcSize), min(hopBlock, n-i)
		for h, hop := range r.hops[:r.n-1] {
			hop(r.between[h%2], from, count)
			from = r.between[h%2]
		}
		r.hops[r.n-1](unsafe.Add(dst, i*r.dstSize), from, count)
	}
}

// swap reverses the bytes of each number of size bytes.
func swap(p unsafe.Pointer, bytes, size int) {
	if shuffle := simd.Active().Shuffle; shuffle != nil && bytes > 16 {
		const ascending, each = 0x07060504_03020100, 0x01010101_01010101
		order, vectors := ascending^uint64(size-1)*each, (bytes-1)/16
		shuffle(p, p, 16, 16, vectors, order, order+8*each)
		p, bytes = unsafe.Add(p, 16*vectors), bytes-16*vectors
	}
	switch size {
	case 2:
		s := unsafe.Slice((*uint16)(p), bytes/2)
		for i, x := range s {
			s[i] = bits.ReverseBytes16(x)
		}
	case 4:
		s := unsafe.Slice((*uint32)(p), bytes/4)
		for i, x := range s {
			s[i] = bits.ReverseBytes32(x)
		}
	case 8:
		s := unsafe.Slice((*uint64)(p), bytes/8)
		for i, x := range s {
			s[i] = bits.ReverseBytes64(x)
		}
	}
}
