package array

// Broadcast appends to dst the shape that a and b broadcast to. If there is
// none, it returns the two lengths that disagree in clash.
func Broadcast(dst, a, b []int) (shape []int, clash [2]int, ok bool) {
	for i := max(len(a), len(b)); i > 0; i-- {
		m, n := fromEnd(a, i), fromEnd(b, i)
		if m != n && m != 1 && n != 1 {
			return nil, [2]int{m, n}, false
		}
		if m == 1 {
			m = n
		}
		dst = append(dst, m)
	}
	return dst, clash, true
}

// BroadcastBatch is Broadcast for the batches of two stacks of matrices, which must also agree in
// the two depths. The shape has room for two more lengths.
func (a *Arena) BroadcastBatch(x, y *View, depths [2]int) (shape []int, clash [2]int, ok bool) {
	if depths[0] != depths[1] {
		return nil, depths, false
	}
	return Broadcast(a.Ints(max(len(x.Shape), len(y.Shape))), x.Shape[:len(x.Shape)-2], y.Shape[:len(y.Shape)-2])
}

// Batch returns the loops over the matrices of a batch of that shape, to which those of x and y
// broadcast. out has the whole batch, or is nil.
func (a *Arena) Batch(shape []int, out, x, y *View) Nest {
	nest := a.Nest(len(shape))
	for i, n := range shape {
		l := Loop{n, Offsets{A: x.BatchStride(i, len(shape)), B: y.BatchStride(i, len(shape))}}
		if out != nil {
			l.Out = out.Strides[i]
		}
		nest = nest.Push(l)
	}
	return nest
}

// Mismatch returns the error for two arguments with lengths that disagree.
func Mismatch(aName string, a *View, bName string, b *View, clash [2]int) error {
	return BadValue.Errorf("%s is %s and %s is %s: %d != %d",
		aName, Tuple(a.Shape), bName, Tuple(b.Shape), clash[0], clash[1])
}

// fromEnd returns shape[-i], or 1 if the shape has no such axis.
func fromEnd(shape []int, i int) int {
	if i > len(shape) {
		return 1
	}
	return shape[len(shape)-i]
}

// BroadcastStride returns v's stride along an axis of a shape of ndim axes, to which it broadcasts.
func (v *View) BroadcastStride(axis, ndim int) int {
	if axis -= ndim - len(v.Shape); axis < 0 || v.Shape[axis] == 1 {
		return 0
	}
	return v.Strides[axis]
}

// BatchStride is BroadcastStride for a batch of ndim axes, which leaves out the last two of v.
// Empty matrices take no steps, which would lead out of their memory.
func (v *View) BatchStride(axis, ndim int) int {
	if n := len(v.Shape); v.Shape[n-2] == 0 || v.Shape[n-1] == 0 {
		return 0
	}
	return v.BroadcastStride(axis, ndim+2)
}
