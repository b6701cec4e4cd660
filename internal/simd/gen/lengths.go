package main

// This file has the kernels that find and divide out the lengths of rows. See lengths.go of package simd.

func (u *unit) lengths() {
	u.kernel("WideSquares", "wideSquares", "(s Elementwise)", func() { wideSquares(u) })
	u.kernel("WideScale", "wideScale", "(s Elementwise)", func() { wideScale(u) })
	for _, e := range []Elem{F32, F64} {
		v := u.Vector(e, u.Shape().Bytes)
		u.kernel(e.Name+".ColumnSums", "columnSums"+e.Name, "(s Elementwise)", func() { columnSums(u, v) })
		u.kernel(e.Name+".Terms", "terms"+e.Name, "(s Elementwise)", func() { terms(u, v) })
	}
}

func wideSquares(m Machine) {
	narrow, wide := m.Vector(F32, m.Shape().Bytes), m.Vector(F64, m.Shape().Bytes)
	x, halves, sums := m.Reg(), regs(m, 2), regs(m, 2)
	s := newSweep(m, narrow, m.Arg("s.N"))
	elementwiseRows(m, "AC", func(row map[rune]Int) {
		wide.LoadOne(sums[0], at(row['C'], 0))
		wide.Zero(sums[1])
		s.row(func(part Tail) {
			m.Prefetch(Mem{row['A'], s.offset, 1, prefetchDistance})
			part.Load(x, s.in(row['A']))
			narrow.Widen(halves[0], halves[1], x)
			for i, half := range halves {
				wide.MulAdd(sums[i], half, half)
			}
		})
		wide.Do(Add, sums[0], sums[0], sums[1])
		for half := m.Shape().Bytes / 2; half >= F64.Size; half /= 2 {
			v := m.Vector(F64, max(half, 16))
			v.Upper(x, sums[0], half)
			v.Do(Add, sums[0], sums[0], x)
		}
		wide.StoreOne(at(row['C'], 0), sums[0])
	})
}

func wideScale(m Machine) {
	narrow, wide := m.Vector(F32, m.Shape().Bytes), m.Vector(F64, m.Shape().Bytes)
	x, scale, halves := m.Reg(), m.Reg(), regs(m, 2)
	s := newSweep(m, narrow, m.Arg("s.N"))
	elementwiseRows(m, "ACU", func(row map[rune]Int) {
		wide.Splat(scale, at(row['U'], 0))
		s.row(func(part Tail) {
			part.Load(x, s.in(row['A']))
			narrow.Widen(halves[0], halves[1], x)
			for _, half := range halves {
				wide.Do(Mul, half, half, scale)
			}
			narrow.Narrow(x, halves[0], halves[1])
			part.Store([]Mem{s.in(row['C'])}, []Vec{x})
		})
	})
}

// columnSums runs down the rows for each vector, so that all of them stream from memory at once.
func columnSums(m Machine, v Vector) {
	const ahead = prefetchDistance / 4 // for each of several streams
	x, u, sums := m.Reg(), m.Reg(), regs(m, 2)
	s, products, squares := newSweep(m, v, m.Arg("s.N")), m.Var(m.Arg("s.C")), m.Var(m.Arg("s.B"))
	s.row(func(part Tail) {
		v.Zero(sums[0])
		v.Zero(sums[1])
		elementwiseRows(m, "AU", func(row map[rune]Int) {
			m.Prefetch(Mem{row['A'], s.offset, 1, ahead})
			part.Load(x, s.in(row['A']))
			v.Splat(u, at(row['U'], 0))
			v.MulAdd(sums[0], x, u)
			v.MulAdd(sums[1], x, x)
		})
		out := []Mem{s.in(products), s.in(squares)}
		for i, sum := range sums {
			part.Load(x, out[i])
			v.Do(Add, sum, sum, x)
		}
		part.Store(out, sums)
	})
}

func terms(m Machine, v Vector) {
	constants := regs(m, constantOf("NumTerms"))
	for i, c := range constants {
		v.Splat(c, at(m.Var(m.Arg("s.P")), i*v.Elem().Size))
	}
	p := func(name string) Vec { return constants[constantOf(name)] }
	norm, length, inverse, scale, bias := m.Reg(), m.Reg(), m.Reg(), m.Reg(), m.Reg()
	s := newSweep(m, v, m.Arg("s.N"))
	in := func(name string) Mem { return s.in(m.Var(m.Arg("s." + name))) }
	s.row(func(part Tail) {
		part.Load(norm, in("A"))
		v.Do(Add, length, norm, p("Underflow"))
		v.Sqrt(length, length)
		v.Do(Div, inverse, number(v, 1), length)
		v.Move(scale, p("PlainScale"))
		v.MulAdd(scale, p("ScalePerLength"), length)
		v.MulAdd(scale, p("ScaleOverLength"), inverse)
		v.Move(bias, p("Bias"))
		v.MulAdd(bias, p("BiasPerLength"), length)
		v.MulAdd(bias, p("BiasPerNorm"), norm)
		v.Do(Mul, inverse, inverse, p("Length"))
		part.Store([]Mem{in("C"), in("B"), in("U")}, []Vec{scale, bias, inverse})
	})
}
