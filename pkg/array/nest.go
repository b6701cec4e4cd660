package array

// Offsets are distances in bytes within an output and up to two inputs.
type Offsets struct{ Out, A, B int }

// Plus returns o moved by n steps.
func (o Offsets) Plus(n int, step Offsets) Offsets {
	return Offsets{o.Out + n*step.Out, o.A + n*step.A, o.B + n*step.B}
}

// A Loop takes N steps through its operands.
type Loop struct {
	N int
	Offsets
}

// Over returns the loop of n steps through an output and one input.
func Over(n, out, a int) Loop { return Loop{n, Offsets{Out: out, A: a}} }

// A Nest is loops within loops, outermost first. An empty one runs once.
type Nest []Loop

// Push returns n with l as its innermost loop. The order of the iterations is
// kept, but a loop of one step is dropped, and two that walk as one are merged.
func (n Nest) Push(l Loop) Nest {
	if l.N == 1 {
		return n
	}
	if last := len(n) - 1; last >= 0 && n[last].Offsets == (Offsets{}).Plus(l.N, l.Offsets) {
		n[last] = Loop{n[last].N * l.N, l.Offsets}
		return n
	}
	return append(n, l)
}

// Sorted reorders n in place by falling key, and merges it as Push does.
func (n Nest) Sorted(key func(Loop) int) Nest {
	for i := 1; i < len(n); i++ {
		for j := i; j > 0 && key(n[j-1]) < key(n[j]); j-- {
			n[j-1], n[j] = n[j], n[j-1]
		}
	}
	merged := n[:0]
	for _, l := range n {
		merged = merged.Push(l)
	}
	return merged
}

// LongestLast makes the longest loop the innermost, if that has fewer than short steps.
func (n Nest) LongestLast(short int) {
	if _, last := n.Pop(); last.N >= short {
		return
	}
	for i := range n {
		if last := &n[len(n)-1]; n[i].N > last.N {
			n[i], *last = *last, n[i]
		}
	}
}

// Len returns the number of iterations.
func (n Nest) Len() int {
	total := 1
	for _, l := range n {
		total *= l.N
	}
	return total
}

// At returns the offsets of iteration i.
func (n Nest) At(i int) (at Offsets) {
	if len(n) == 0 {
		return at
	}
	for j := len(n) - 1; j > 0 && i > 0; j-- {
		at = at.Plus(i%n[j].N, n[j].Offsets)
		i /= n[j].N
	}
	return at.Plus(i, n[0].Offsets)
}

// Pop splits off the innermost loop, which for an empty nest has one step.
func (n Nest) Pop() (outer Nest, inner Loop) {
	if len(n) == 0 {
		return nil, Loop{N: 1}
	}
	return n[:len(n)-1], n[len(n)-1]
}

// Run returns the offsets of iteration i, and the part of the innermost loop
// that leads from there toward iteration end.
func (n Nest) Run(i, end int) (Offsets, Loop) {
	outer, l := n.Pop()
	if len(outer) > 0 {
		end = min(end, i+l.N-i%l.N)
	}
	l.N = end - i
	return n.At(i), l
}

// Box returns the offsets of iteration i, and appends to dst the largest nest
// that leads from there toward iteration end.
func (n Nest) Box(dst Nest, i, end int) (Offsets, Nest) {
	if len(n) == 0 {
		return Offsets{}, dst
	}
	j, inner := len(n)-1, 1
	for j > 0 && inner*n[j].N <= end-i && i%(inner*n[j].N) == 0 {
		inner *= n[j].N
		j--
	}
	first := n[j]
	first.N = min((end-i)/inner, first.N-i/inner%first.N)
	return n.At(i), append(append(dst, first), n[j+1:]...)
}

// Nest appends to dst the loops that read v, as input A, in C order.
func (v *View) Nest(dst Nest) Nest {
	for i, n := range v.Shape {
		dst = dst.Push(Over(n, 0, v.Strides[i]))
	}
	return dst
}
