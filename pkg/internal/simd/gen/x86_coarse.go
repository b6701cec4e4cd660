package main

// pairProduct is the step of simd.Coarse's Tile.
var pairProduct = &step{name: "PairProduct", elems: []Elem{I32}, heights: evenHeights[1:], factor: true,
	spare: func(Vector) int { return 1 },
	fold: func(f *folder, sum, a, b Vec) {
		t := f.m.Reg()
		f.m.(*x86).op("VPMADDWD", b, a, t)
		f.Do(Add, sum, sum, t)
	}}

// coarse emits the kernels of simd.Coarse, for AVX2.
func (x *x86) coarse(u *unit) {
	u.kernel("Coarse.Tile", "tilePairProduct", "(b Block)", func() { tile(x, pairProduct, I32) })
	for _, e := range []Elem{F32, F64} {
		v := x.Vector(e, x.shape.Bytes).(*x86Vector)
		u.kernel("Coarse."+e.Name+".Round", "round"+e.Name, "(s Sheet)", func() { x.round(v) })
		u.kernel("Coarse."+e.Name+".Restore", "restore"+e.Name, "(s Sheet)", func() { x.restore(v) })
	}
}

// inGroups calls body for each group of so many columns of a Sheet, with the row's u.
func (x *x86) inGroups(v Vector, columns int, body func(a, c func(size int) Mem, j Int, u Vec)) {
	u, j, n := x.Reg(), x.Var(0), x.Var(x.Arg("s.N"))
	sheetRows(x, "ACU", func(row map[rune]Int) {
		in := func(operand rune) func(int) Mem { return func(size int) Mem { return Mem{row[operand], j, size, 0} } }
		v.Splat(u, at(row['U'], 0))
		x.Set(j, 0)
		while(x, j, Less, n, func() {
			body(in('A'), in('C'), j, u)
			x.Do(Add, j, columns)
		})
	})
}

func (x *x86) round(v *x86Vector) {
	low, high := x.Reg(), x.Reg()
	x.inGroups(v, 8, func(a, c func(int) Mem, _ Int, u Vec) {
		src := a(v.elem.Size)
		if v.Do(Mul, low, u, src); v.elem == F32 {
			x.op("VCVTPS2DQ", low, low)
			v.Upper(high, low, 16)
		} else {
			src.Disp = v.bytes
			v.Do(Mul, high, u, src)
			x.op("VCVTPD2DQY", low, xmm(low))
			x.op("VCVTPD2DQY", high, xmm(high))
		}
		x.op("VPACKSSDW", xmm(high), xmm(low), xmm(low))
		x.op("VMOVUPS", xmm(low), c(2))
	})
}

func (x *x86) restore(v *x86Vector) {
	t, b := x.Reg(), x.Var(x.Arg("s.B"))
	x.inGroups(v, v.Lanes(), func(a, c func(int) Mem, j Int, u Vec) {
		x.op(v.ps("VCVTDQ2"), a(4), t)
		v.Do(Mul, t, t, u)
		v.Do(Mul, t, t, Mem{b, j, v.elem.Size, 0})
		v.Store(c(v.elem.Size), t)
	})
}
