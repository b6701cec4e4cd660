package main

// pairProduct is the step of simd.Set's Int16Tile.
var pairProduct = &step{name: "PairProduct", elems: []Elem{I32}, heights: evenHeights, factor: true, bursts: true,
	spare: func(Vector) int { return 1 },
	fold: func(f *folder, sum, a, b Vec) {
		x := f.m.(*x86)
		if x.has("AVX512VNNI") {
			x.op("VPDPWSSD", b, a, sum)
			return
		}
		t := x.Reg()
		x.op("VPMADDWD", b, a, t)
		f.Do(Add, sum, sum, t)
	}}

// int16s emits Int16Tile and Round16.
func (x *x86) int16s(u *unit) {
	u.kernel("Int16Tile", "tilePairProduct", "(b Block)", func() { tile(x, pairProduct, I32) })
	for _, e := range []Elem{F32, F64} {
		v := x.Vector(e, x.shape.Bytes).(*x86Vector)
		u.kernel(e.Name+".Round16", "round"+e.Name, "(s Elementwise)", func() { x.round(v) })
	}
}

func (x *x86) round(v *x86Vector) {
	u, t, high := x.Reg(), x.Reg(), x.Reg()
	s := newSweep(x, v, x.Arg("s.N"))
	elementwiseRows(x, "ACU", func(row map[rune]Int) {
		v.Splat(u, at(row['U'], 0))
		dst := x.Var(row['C'])
		s.row(func(part Tail) {
			part.Load(t, s.in(row['A']))
			v.Do(Mul, t, t, u)
			switch {
			case x.evex() && v.elem == F32:
				x.op("VCVTPS2DQ", t, t)
				x.op("VPMOVDW", t, ymm(t))
				x.op("VMOVUPS", ymm(t), at(dst, 0))
			case x.evex():
				x.op("VCVTPD2DQ", t, ymm(t))
				x.op("VPMOVDW", ymm(t), xmm(t))
				x.op("VMOVUPS", xmm(t), at(dst, 0))
			case v.elem == F32:
				x.op("VCVTPS2DQ", t, t)
				v.Upper(high, t, 16)
				x.op("VPACKSSDW", xmm(high), xmm(t), xmm(t))
				x.op("VMOVUPS", xmm(t), at(dst, 0))
			default:
				x.op("VCVTPD2DQY", t, xmm(t))
				x.op("VPACKSSDW", xmm(t), xmm(t), xmm(t))
				x.op("VMOVSD", xmm(t), at(dst, 0))
			}
			x.Do(Add, dst, 2*v.Lanes())
		})
	})
}
