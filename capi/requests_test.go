package main

import (
	"math"
	"slices"
	"unsafe"

	"gokern/internal/testkit"
	"gokern/pkg/array"
	"gokern/pkg/distance"
)

// A drawer turns the fuzzer's bytes into choices. When they run out it takes the
// first of each, which is the plainest.
type drawer struct {
	*testkit.Arena
	tape []byte
}

func (d *drawer) below(n int) int {
	if len(d.tape) == 0 {
		return 0
	}
	choice := int(d.tape[0]) % n
	d.tape = d.tape[1:]
	return choice
}

func (d *drawer) oneIn(n int) bool { return d.below(n) == n-1 }

func pick[T any](d *drawer, choices ...T) T { return choices[d.below(len(choices))] }

func (d *drawer) extreme() int {
	return pick(d, -1, -2, 0, 65, 1<<31-1, 1<<31, 1<<32, 1<<40, 1<<46, 1<<47, 1<<59, 1<<60, 1<<61, 1<<62, 3<<61,
		math.MaxInt-1, math.MaxInt, -1<<31, -1<<62, -math.MaxInt, math.MinInt)
}

// mostly returns n, or now and then a number that is next to it or nowhere near.
func (d *drawer) mostly(n int) int {
	if !d.oneIn(24) {
		return n
	}
	return pick(d, n+1, n-1, d.extreme(), d.extreme())
}

func (d *drawer) length() int {
	if d.oneIn(16) {
		return d.extreme()
	}
	return pick(d, 2, 1, 3, 0, 1, 4, 5, 2, 7, 8, 9, 3, 16, 17, 33, 64, 65, 130, 300, 1100)
}

func (d *drawer) shape(most int) []int {
	shape := make([]int, d.below(most+1))
	for i := range shape {
		shape[i] = d.length()
	}
	if d.oneIn(32) {
		shape = append(slices.Repeat([]int{1}, pick(d, 58, 60, 62, 64)), shape...)
	}
	return shape
}

// batch returns a shape that broadcasts to the batch, with the given last axes.
func (d *drawer) batch(batch []int, last ...int) []int {
	shape := slices.Clone(batch[min(pick(d, 0, 0, 1, 2), len(batch)):])
	for i := range shape {
		shape[i] = pick(d, shape[i], shape[i], 1)
	}
	return append(shape, last...)
}

func (d *drawer) dtype() array.DType {
	if d.oneIn(64) {
		return array.DType(d.extreme())
	}
	return pick(d, array.Float64, array.Float32, array.DType(1+d.below(int(array.Opaque))))
}

func (d *drawer) option() array.DType { return pick(d, array.Auto, array.Auto, d.dtype()) }

func (d *drawer) metric() (name *byte, p *float64) {
	if d.oneIn(4) {
		return nil, new(d.order())
	}
	return unsafe.StringData(pick(d, append(distance.Names(), "", "unknown")...) + "\x00"), nil
}

func (d *drawer) order() float64 { return pick(d, 2, 1, 0, 3, 0.5, math.Inf(1), 1e300, -1, math.NaN()) }

// maxElements keeps a call to milliseconds.
const maxElements = 1 << 16

// input returns an array of about that shape. If the library may take it for valid, then all
// its elements are within guard pages. They are small whole numbers, so that sums are exact.
func (d *drawer) input(shape ...int) *array.View {
	shape = slices.Clone(shape)
	if len(shape) > 0 {
		axis := d.below(len(shape))
		shape[axis] = d.mostly(shape[axis])
	}
	t := array.Type{DType: d.dtype(), Swapped: d.oneIn(8)}
	if t.DType.Numeric() {
		t.Size = t.DType.Size()
	} else {
		t.Size = pick(d, 3, 0, 1, 8, 24, -1, math.MaxInt)
	}
	t.Swapped = t.Swapped && t.Size > 1

	// Lay out memory for a tame shape, and broadcast the rest.
	stored, room := slices.Clone(shape), maxElements
	for i, n := range shape {
		if n < 0 || n > room || d.oneIn(8) {
			stored[i] = 1
		}
		room /= max(stored[i], 1)
	}
	item := array.Type{DType: t.DType, Swapped: t.Swapped, Size: min(max(t.Size, 0), 24)}
	v := d.layOut(item, stored)
	testkit.Each(v, func(_ int, p unsafe.Pointer) { d.store(p, item) })
	v.Type, v.Shape = t, shape
	for i, n := range shape {
		switch {
		case n <= 1 && d.oneIn(4), slices.Contains(shape, 0) && d.oneIn(4): // never stepped along
			v.Strides[i] = d.extreme()
		case n > 2 && d.oneIn(64): // beyond any address
			v.Strides[i] = pick(d, math.MaxInt, math.MinInt, 1<<62, -1<<62)
		case n != stored[i]:
			v.Strides[i] = 0
		}
	}
	if d.oneIn(64) || slices.Contains(shape, 0) && d.oneIn(2) {
		v.Data = nil
	}
	return v
}

// layOut is View, but for the axes of length 1, each of which could double the gaps.
func (d *drawer) layOut(t array.Type, shape []int) *array.View {
	v := d.View(t, slices.DeleteFunc(slices.Clone(shape), func(n int) bool { return n == 1 })...)
	for i, n := range shape {
		if n == 1 {
			v.Strides = slices.Insert(v.Strides, i, 0)
		}
	}
	v.Shape = shape
	return v
}

// ones are the bits of the number 1 in the dtypes where they are not 1.
var ones = map[array.DType]uint64{array.Float16: 0x3c00, array.BFloat16: 0x3f80, array.Float32: 0x3f800000, array.Float64: 0x3ff << 52}

// store writes 0 or 1 to each part of a number. It leaves an opaque item its random bytes.
func (d *drawer) store(p unsafe.Pointer, t array.Type) {
	if !t.DType.Numeric() {
		return
	}
	real := t.DType.Part()
	for part := range slices.Chunk(unsafe.Slice((*byte)(p), t.Size), real.Size()) {
		bits := max(ones[real], 1) * uint64(d.Rand.IntN(2))
		for i := range part {
			part[i] = byte(bits >> (8 * i))
		}
		if t.Swapped {
			slices.Reverse(part)
		}
	}
}

// A request is an operation, with its arguments in a form that suits any layout of its inputs.
type request struct {
	op     int
	inputs []*array.View // nil where one is left out
	args   func(in []*cArray) unsafe.Pointer
}

func (d *drawer) request() request {
	return pick(d, d.count, d.nonzero, d.mask, d.scatter, d.cdist, d.gradient, d.nearest, d.farthest, d.matmul, d.matrices)()
}

func (d *drawer) count() request {
	a := d.input(d.shape(4)...)
	axes, keepdims := make([]int, d.below(3)), int32(d.below(2))
	for i := range axes {
		axes[i] = d.mostly(d.below(max(2*len(a.Shape), 1)) - len(a.Shape))
	}
	naxes := pick(d, -1, int32(len(axes)), int32(len(axes)), int32(min(d.mostly(-1), 0)|math.MinInt32>>d.below(32)))
	return request{opCount, []*array.View{a}, func(in []*cArray) unsafe.Pointer {
		return unsafe.Pointer(&countArgs{in[0], unsafe.SliceData(axes), naxes, keepdims, nil})
	}}
}

func (d *drawer) size() int { return d.mostly(pick(d, -1, -1, d.length())) }

func (d *drawer) nonzero() request {
	a, size, fill, form := d.input(d.shape(4)...), d.size(), d.extreme(), int32(d.mostly(d.below(3)))
	return request{opNonzero, []*array.View{a}, func(in []*cArray) unsafe.Pointer {
		return unsafe.Pointer(&nonzeroArgs{in[0], size, fill, form, nil})
	}}
}

func (d *drawer) selection(op int, a, mask *array.View, axis, size int) request {
	fill := unsafe.Pointer(unsafe.SliceData(d.Bytes(min(max(a.Type.Size, 1), 24))))
	return request{op, []*array.View{a, mask}, func(in []*cArray) unsafe.Pointer {
		return unsafe.Pointer(&maskArgs{in[0], in[1], axis, size, fill, nil})
	}}
}

func (d *drawer) mask() request {
	outer, masked, inner := d.shape(1), d.shape(2), d.shape(2)
	return d.selection(opMask, d.input(slices.Concat(outer, masked, inner)...), d.input(masked...), d.mostly(len(outer)), d.size())
}

func (d *drawer) scatter() request {
	outer, masked, inner, n := d.shape(1), d.shape(2), d.shape(2), d.length()
	return d.selection(opScatter, d.input(slices.Concat(outer, []int{n}, inner)...), d.input(masked...),
		d.mostly(len(outer)), d.mostly(pick(d, n, n, -1)))
}

func (d *drawer) cdist() request {
	batch, m, n, k := d.shape(2), d.length(), d.length(), d.length()
	inputs := []*array.View{d.input(d.batch(batch, m, k)...), d.input(d.batch(batch, n, k)...), nil, nil, nil, nil}
	metric, p := d.metric()
	switch d.below(8) {
	case 3:
		inputs[5] = d.input(k)
	case 4, 5:
		inputs[2] = d.input(k)
	case 6:
		inputs[3], metric, p = d.input(k), unsafe.StringData("seuclidean\x00"), nil
	case 7:
		inputs[4], metric, p = d.input(k, k), unsafe.StringData("mahalanobis\x00"), nil
	}
	dtype := d.option()
	return request{opCdist, inputs, func(in []*cArray) unsafe.Pointer {
		return unsafe.Pointer(&cdistArgs{in[0], in[1], metric, p, in[2], in[3], in[4], dtype, 0, in[5]})
	}}
}

func (d *drawer) gradient() request {
	batch, m, n, k, p := d.shape(2), d.length(), d.length(), d.length(), d.order()
	pairs := slices.Concat(batch, []int{m, n})
	inputs := []*array.View{d.input(slices.Concat(batch, []int{m, k})...), d.input(d.batch(batch, n, k)...), d.input(pairs...), nil}
	if !d.oneIn(4) {
		inputs[3] = d.input(pairs...)
	}
	return request{opGradient, inputs, func(in []*cArray) unsafe.Pointer {
		return unsafe.Pointer(&gradientArgs{in[0], in[1], in[2], in[3], p})
	}}
}

func (d *drawer) nearest() request {
	batch, m, n, k := d.shape(2), d.length(), d.length(), d.length()
	inputs := []*array.View{d.input(d.batch(batch, m, k)...), d.input(d.batch(batch, n, k)...)}
	neighbours := d.mostly(pick(d, 1, 2, n/2+1, n))
	metric, p := d.metric()
	dtype, radius := d.option(), pick(d, nil, nil, new(d.order()))
	if pick(d, false, true) {
		inputs = append(inputs, d.input(d.batch(batch, n)...))
	}
	return request{opNearest, inputs, func(in []*cArray) unsafe.Pointer {
		where := append(in[2:len(in):len(in)], nil)[0]
		return unsafe.Pointer(&nearestArgs{in[0], in[1], neighbours, metric, p, searchOptions{dtype: dtype}, radius, 0, where, nil, nil})
	}}
}

func (d *drawer) farthest() request {
	n := d.length()
	points, k, start := d.input(append(d.shape(2), n, d.length())...), d.mostly(pick(d, 2, n/2, n)), d.mostly(n/2)
	return request{opFarthest, []*array.View{points}, func(in []*cArray) unsafe.Pointer {
		return unsafe.Pointer(&farthestArgs{in[0], k, start})
	}}
}

func (d *drawer) matmul() request {
	batch, m, n, k := d.shape(2), d.length(), d.length(), d.length()
	a, b := d.batch(batch, m, k), d.batch(batch, k, n)
	inputs, dtype := []*array.View{d.input(pick(d, a, a, a, []int{k})...), d.input(pick(d, b, b, b, []int{k})...)}, d.option()
	return request{opMatmul, inputs, func(in []*cArray) unsafe.Pointer {
		return unsafe.Pointer(&matmulArgs{in[0], in[1], dtype, nil})
	}}
}

func (d *drawer) matrices() request {
	op, batch, n, upper := opSolve+d.below(opEigvalsh+1-opSolve), d.shape(2), d.length(), d.below(2)
	inputs := []*array.View{d.input(d.batch(batch, n, n)...)}
	if op == opSolve {
		inputs = append(inputs, d.input(pick(d, d.batch(batch, n, d.length()), []int{n})...))
	}
	return request{op, inputs, func(in []*cArray) unsafe.Pointer {
		if op == opSolve {
			return unsafe.Pointer(&[2]*cArray{in[0], in[1]})
		}
		return unsafe.Pointer(&struct {
			a     *cArray
			upper int
		}{in[0], upper})
	}}
}
