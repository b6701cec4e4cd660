package main

// quotient emits simd's kernel of that name. Adding 2^52 to a count's bits converts it.
func quotient(m Machine) {
	v := m.Vector(F64, m.Shape().Bytes)
	terms, large := regs(m, 7), held(m, v, number(v, 0x1p52))
	for i, term := range terms {
		v.Splat(term, at(m.Var(m.Arg("s.P")), 8*i))
	}
	u, a, b, sums := m.Reg(), m.Reg(), m.Reg(), regs(m, 2)
	s, across := newSweep(m, v, m.Arg("s.N")), m.Var(m.Arg("s.B"))
	elementwiseRows(m, "ACU", func(row map[rune]Int) {
		v.Splat(u, at(row['U'], 0))
		s.row(func(part Tail) {
			part.Load(a, s.in(row['A']))
			part.Load(b, s.in(across))
			v.Do(AddBits, a, a, large)
			v.Do(Sub, a, a, large)
			v.Do(Add, b, b, u)
			for i, sum := range sums {
				v.Move(sum, terms[3*i+2])
				v.MulAdd(sum, b, terms[3*i+1])
				v.MulAdd(sum, a, terms[3*i])
			}
			v.Do(Max, sums[1], sums[1], terms[6])
			v.Do(Div, sums[0], sums[0], sums[1])
			part.Store([]Mem{s.in(row['C'])}, sums[:1])
		})
	})
}
