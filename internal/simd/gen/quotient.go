package main

// quotient emits simd's kernel of that name. Adding 2^52 to a count's bits converts it.
func quotient(m Machine) {
	v, p := m.Vector(F64, m.Shape().Bytes), m.Var(m.Arg("s.P"))
	terms, large := regs(m, 7), held(m, v, number(v, 0x1p52))
	for i, term := range terms {
		v.Splat(term, at(p, 8*i))
	}
	u, a, b, over, under := m.Reg(), m.Reg(), m.Reg(), m.Reg(), m.Reg()
	sum := func(dst Vec, terms []Vec) {
		v.Move(dst, terms[2])
		v.MulAdd(dst, b, terms[1])
		v.MulAdd(dst, a, terms[0])
	}
	each := func(divide func() Vec) {
		s, across := newSweep(m, v, m.Arg("s.N")), m.Var(m.Arg("s.B"))
		elementwiseRows(m, "ACU", func(row map[rune]Int) {
			v.Splat(u, at(row['U'], 0))
			s.row(func(part Tail) {
				part.Load(a, s.in(row['A']))
				part.Load(b, s.in(across))
				v.Do(AddBits, a, a, large)
				v.Do(Sub, a, a, large)
				v.Do(Add, b, b, u)
				sum(over, terms)
				part.Store([]Mem{s.in(row['C'])}, []Vec{divide()})
			})
		})
	}

	// A constant denominator, as Hamming's, is inverted once. The ratio of two counts is so far from
	// the midpoints between floats that one correction by the remainder rounds it rightly.
	varies := m.Load64(at(p, 8*3))
	m.Do(Or, varies, m.Load64(at(p, 8*4)))
	when(m, varies, Equal, 0, func() {
		inverse := m.Reg()
		v.Do(Max, under, terms[5], terms[6])
		v.Do(Div, inverse, number(v, 1), under)
		v.Do(Sub, under, number(v, 0), under)
		each(func() Vec {
			v.Do(Mul, a, over, inverse)
			v.MulAdd(over, a, under)
			v.MulAdd(a, over, inverse)
			return a
		})
		m.Return()
	})
	each(func() Vec {
		sum(under, terms[3:])
		v.Do(Max, under, under, terms[6])
		v.Do(Div, over, over, under)
		return over
	})
}
