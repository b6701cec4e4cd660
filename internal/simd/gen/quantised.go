package main

// quadProduct is the step of simd.Quantised's Tile and Dot, where the CPU has no dot product of bytes.
var quadProduct = &step{name: "QuadProduct", elems: []Elem{I32}, heights: evenHeights, dot: true,
	spare: func(v Vector) int {
		if _, neon := v.(*arm64Vector); neon {
			return 2
		}
		return 1
	},
	fold: func(f *folder, sum, a, b Vec) {
		switch m := f.m.(type) {
		case *x86:
			m.addQuads(sum, a, b)
		case *arm64:
			m.addQuads(sum, a, b)
		}
	}}

// addQuads takes a as unsigned. The sums of pairs saturate, unless b is within ±64.
func (x *x86) addQuads(sum, a, b Vec) {
	t := x.Reg()
	x.op("VPMADDUBSW", b, a, t)
	x.op("VPMADDWD", x.pattern(2, 1), t, t)
	x.op("VPADDD", t, sum, sum)
}

// addQuads takes both as signed, and within ±127, so that two products fit 16 bits.
func (a *arm64) addQuads(sum, x, y Vec) {
	low, high := a.Reg(), a.Reg()
	a.mixed("smull", "wnn", 1, 0, low, x, y)
	a.mixed("smull", "wnn", 1, 1, high, x, y)
	a.same("addp", lanesOf(2), low, low, high)
	a.encode(opcodeOf("sadalp", lanesOf(2)), "sadalp "+lanesOf(4).of(sum)+", "+lanesOf(2).of(low), sum, low)
}

// quantised emits simd.Quantised, and IntegerAffine. toFloat loads int32 as the floats of v.
func (u *unit) quantised(offset, most int, toFloat func(v Vector, dst Vec, src Mem)) {
	u.assign("Quantised.OffsetA", offset)
	u.assign("Quantised.MostB", most)
	u.kernel("Quantised.Tile", "tileQuadProduct", "(b Block)", func() { tile(u.Machine, quadProduct, I32) })
	u.kernel("Quantised.Dot", "dotQuadProduct", "(b Block)", func() { dot(u.Machine, quadProduct, I32) })
	u.kernel("Quantised.Centre", "centreRows", "(s Elementwise, largest, norms *float32)", func() { centreRows(u) })
	u.kernel("Quantised.Round", "roundToBytes", "(s Elementwise, losses *float32, flip int)", func() { roundToBytes(u) })
	for _, e := range []Elem{F32, F64} {
		v := u.Vector(e, u.Shape().Bytes)
		u.kernel(e.Name+".IntegerAffine", "integerAffine"+e.Name, "(s Elementwise)", func() {
			affine(u, v, 4, func(dst Vec, src Mem) { toFloat(v, dst, src) })
		})
	}
}

func (x *x86) quantised(u *unit, most int) {
	u.quantised(128, most, func(v Vector, dst Vec, src Mem) { x.op(v.(*x86Vector).ps("VCVTDQ2"), src, dst) })
}

func (a *arm64) quantised(u *unit) {
	u.quantised(0, 127, func(v Vector, dst Vec, src Mem) {
		a.transfer(loading, dst, src, 4*v.Lanes())
		if v.Elem() == F64 {
			a.mixed("sxtl", "wn", 4, 0, dst, dst)
		}
		a.same("scvtf", lanesOf(v.Elem().Size), dst, dst)
	})
}

// storeMerged merges all the lanes of some float32 vectors by op, stores that at dst, and moves dst on.
func storeMerged(m Machine, op Op, dst Int, parts []Vec) {
	bytes, total := m.Shape().Bytes, parts[0]
	for _, part := range parts[1:] {
		m.Vector(F32, bytes).Do(op, total, total, part)
	}
	for half := bytes / 2; half >= F32.Size; half /= 2 {
		v := m.Vector(F32, max(half, 16))
		v.Upper(parts[1], total, half)
		v.Do(op, total, total, parts[1])
	}
	m.Vector(F32, 16).StoreOne(at(dst, 0), total)
	m.Do(Add, dst, F32.Size)
}

func centreRows(m Machine) {
	const unrolled = 4 // hides the latency of the sums
	bytes := m.Shape().Bytes
	v := m.Vector(F32, bytes)
	tops, sums, u, x, y := regs(m, 2), regs(m, unrolled), m.Reg(), m.Reg(), m.Reg()
	magnitude := held(m, v, v.Const(F32.signBit()-1))
	tail, largest, norms := lastLanes(m, v, m.Arg("s.N")), m.Var(m.Arg("largest")), m.Var(m.Arg("norms"))
	elementwiseRows(m, "ACU", func(row map[rune]Int) {
		for _, r := range append(tops, sums...) {
			v.Zero(r)
		}
		v.Splat(u, at(row['U'], 0))
		a, b, c, left := m.Var(row['A']), m.Var(m.Arg("s.B")), m.Var(row['C']), m.Var(m.Arg("s.N"))
		vectors := func(n int, part Tail) {
			for i := range n {
				if i*bytes%64 == 0 {
					m.Prefetch(at(a, i*bytes+prefetchDistance))
				}
				part.Load(x, at(a, i*bytes))
				part.Load(y, at(b, i*bytes))
				v.Do(Mul, x, x, u)
				v.Do(Sub, x, x, y)
				v.MulAdd(sums[i], x, x)
				v.Do(And, y, x, magnitude)
				v.Do(MaxBits, tops[i%2], tops[i%2], y)
				part.Store([]Mem{at(c, i*bytes)}, []Vec{x})
			}
			for _, p := range []Int{a, b, c} {
				m.Do(Add, p, n*bytes)
			}
			m.Do(Sub, left, n*v.Lanes())
		}
		while(m, left, AtLeast, unrolled*v.Lanes(), func() { vectors(unrolled, whole{v}) })
		while(m, left, AtLeast, v.Lanes(), func() { vectors(1, whole{v}) })
		when(m, left, NotEqual, 0, func() { vectors(1, tail) })
		storeMerged(m, MaxBits, largest, tops)
		storeMerged(m, Add, norms, sums)
	})
}

// roundToBytes adds 1.5×2^23 + 128 to a float, which rounds it and leaves its code in the low byte.
// Shifted into place, four such floats add up to their codes and a constant.
func roundToBytes(m Machine) {
	const magic = 0x1.8p23
	v := m.Vector(F32, m.Shape().Bytes)
	sums, u, flip, word, x, t := regs(m, 4), m.Reg(), m.Reg(), m.Reg(), m.Reg(), m.Reg()
	large := held(m, v, number(v, magic+128))
	excess := held(m, v, v.Const(F32.bits(magic)*0x01010101&0xffffffff))
	v.SplatBits(flip, m.Var(m.Arg("flip")))
	s, losses := newSweep(m, v, m.Arg("s.N")), m.Arg("losses")
	elementwiseRows(m, "ACU", func(row map[rune]Int) {
		for _, sum := range sums {
			v.Zero(sum)
		}
		v.Splat(u, at(row['U'], 0))
		quarters := m.Rows(row['A'], s.bytes, 4)
		s.row(func(part Tail) {
			for i, sum := range sums {
				part.Load(x, quarters.At(i, 0))
				v.Do(Mul, x, x, u)
				v.Do(Add, t, x, large)
				if i == 0 {
					v.Do(SubBits, word, t, excess)
				} else {
					m.Scope(func() {
						shifted := m.Reg()
						v.Shift(shifted, t, 8*i)
						v.Do(AddBits, word, word, shifted)
					})
				}
				v.Do(Sub, t, t, large)
				v.Do(Sub, x, x, t)
				v.MulAdd(sum, x, x)
			}
			v.Do(Xor, word, word, flip)
			part.Store([]Mem{s.in(row['C'])}, []Vec{word})
			quarters.Advance(m.Shape().Bytes)
		})
		next := m.Var(losses)
		storeMerged(m, Add, next, sums)
		m.Set(losses, next)
	})
}
