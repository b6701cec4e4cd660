package main

import (
	"fmt"
	"math"
	"strings"
)

// An elementwiseMap describes a simd.Map. apply leaves its result in x.a.
type elementwiseMap struct {
	name  string
	reads string // which of b, u, p and q
	apply func(m Machine, v Vector, x operands)
}

type operands struct{ a, b, u, p, q Vec }

var maps = []elementwiseMap{
	{"Subtract", "b", func(_ Machine, v Vector, x operands) { v.Do(Sub, x.a, x.a, x.b) }},
	{"Multiply", "b", func(_ Machine, v Vector, x operands) { v.Do(Mul, x.a, x.a, x.b) }},
	{"Divide", "b", func(_ Machine, v Vector, x operands) { v.Do(Div, x.a, x.a, x.b) }},
	{"Ratio", "b", func(_ Machine, v Vector, x operands) {
		v.Do(Div, x.a, x.a, x.b)
		v.Keep(x.a, v.Compare(x.b, NotEqual, number(v, 0)), x.a)
	}},
	{"Lesser", "b", func(_ Machine, v Vector, x operands) { v.Do(MinNumber, x.a, x.a, x.b) }},
	{"Shift", "u", func(_ Machine, v Vector, x operands) { v.Do(Sub, x.a, x.a, x.u) }},
	{"Scale", "u", func(_ Machine, v Vector, x operands) { v.Do(Mul, x.a, x.a, x.u) }},
	{"Fraction", "u", func(_ Machine, v Vector, x operands) { v.Do(Div, x.a, x.a, x.u) }},
	{"Root", "", func(_ Machine, v Vector, x operands) { v.Sqrt(x.a, x.a) }},
	{"Unscale", "bp", func(m Machine, v Vector, x operands) {
		finite := v.Compare(x.a, Less, infinity(v))
		root := held(m, v, x.a)
		pow(m, v, root, x.p)
		v.Select(x.a, finite, root, x.a)
		v.Do(Mul, x.a, x.a, x.b)
		v.Select(x.a, v.Compare(x.b, Greater, number(v, 0)), x.a, x.b)
		v.Select(x.a, v.Compare(x.b, Less, infinity(v)), x.a, x.b)
	}},
	{"Expand", "bupq", expand},
	{"ExpandRoot", "bupq", func(m Machine, v Vector, x operands) {
		expand(m, v, x)
		v.SqrtByNewton(x.a, false)
	}},
	{"TimesI", "", func(_ Machine, v Vector, x operands) {
		v.SwapPairs(x.a, x.a)
		v.Do(Xor, x.a, x.a, v.Const(v.Elem().signBit(), 0))
	}},
	{"Conjugate", "", func(_ Machine, v Vector, x operands) { v.Do(Xor, x.a, x.a, v.Const(0, v.Elem().signBit())) }},
}

func expand(_ Machine, v Vector, x operands) {
	v.Do(Add, x.b, x.b, x.u)
	v.Horner(x.a, number(v, 2), x.b)
	v.Horner(x.b, x.p, x.q)
	v.MulAdd(x.b, x.a, number(v, 0)) // NaN if the value is infinite
	v.Select(x.a, v.Compare(x.a, NotAtLeast, x.b), number(v, math.NaN()), x.a)
}

// elementwiseKernels emits the kernels that take a simd.Elementwise.
func (u *unit) elementwiseKernels(e Elem) {
	v := u.Vector(e, u.Shape().Bytes)
	for _, s := range maps {
		u.kernel(fmt.Sprintf("%s.Maps[%s]", e.Name, s.name), "map"+s.name+e.Name, "(s Elementwise)", func() { mapElementwise(u, v, s) })
	}
	const listing = "(s Elementwise, hits *uint32, room int) int"
	u.kernel(e.Name+".Below", "below"+e.Name, listing, func() {
		listHits(u, v, "ABU", func(a, b, bias Vec) Mask {
			v.Do(Add, a, a, bias)
			return v.Compare(a, NotAtLeast, b)
		})
	})
	u.kernel(e.Name+".AtMost", "atMost"+e.Name, listing, func() {
		listHits(u, v, "ABU", func(a, b, limit Vec) Mask {
			v.Do(Min, b, b, limit)
			return v.Compare(a, AtMost, b)
		})
	})
	u.kernel(e.Name+".Outside", "outside"+e.Name, listing, func() {
		least, most, magnitude := u.Reg(), u.Reg(), held(u, v, v.Const(e.signBit()-1))
		v.Splat(least, at(u.Var(u.Arg("s.P")), 0))
		v.Splat(most, at(u.Var(u.Arg("s.P")), e.Size))
		listHits(u, v, "AU", func(a, _, floor Vec) Mask {
			v.Do(And, a, a, magnitude)
			small := v.Join(And, v.Compare(a, Less, least), v.Compare(floor, Less, a))
			return v.Join(Or, small, v.Compare(most, Less, a))
		})
	})
	u.kernel(e.Name+".Complement", "complement"+e.Name, listing, func() {
		listHits(u, v, "ACU", func(a, _, limit Vec) Mask {
			v.Do(Sub, a, number(v, 1), a)
			v.Do(Max, a, number(v, 0), a)
			v.Do(Min, a, number(v, 2), a)
			return v.Compare(a, Less, limit)
		})
	})
	u.kernel(e.Name+".Affine", "affine"+e.Name, "(s Elementwise)", func() { affine(u, v, e.Size, v.Load) })
	u.ranks(v)
}

// A sweep walks rows of n elements vector by vector.
type sweep struct {
	m      Machine
	v      Vector
	tail   Tail
	full   Int // the bytes in whole vectors
	bytes  Int
	offset Int // of the current vector in its row
}

func newSweep(m Machine, v Vector, n Int) *sweep {
	s := &sweep{m: m, v: v, tail: lastLanes(m, v, n), bytes: m.Local(n), offset: m.Var(0)}
	m.Do(Mul, s.bytes, v.Elem().Size)
	s.full = m.Var(s.bytes)
	m.Do(And, s.full, -m.Shape().Bytes)
	return s
}

func (s *sweep) in(row Int) Mem { return Mem{Base: row, Index: s.offset, Scale: 1} }

func (s *sweep) row(body func(part Tail)) {
	s.m.Set(s.offset, 0)
	while(s.m, s.offset, Less, s.full, func() {
		body(whole{s.v})
		s.m.Do(Add, s.offset, s.m.Shape().Bytes)
	})
	when(s.m, s.offset, Less, s.bytes, func() { body(s.tail) })
}

// elementwiseRows loops over the rows of the named operands of an Elementwise.
func elementwiseRows(m Machine, names string, body func(row map[rune]Int)) {
	row := map[rune]Int{}
	for _, name := range names {
		row[name] = m.Var(m.Arg("s." + string(name)))
	}
	repeat(m, m.Var(m.Arg("s.M")), func() {
		body(row)
		for _, name := range names {
			m.Do(Add, row[name], m.Arg("s."+string(name)+"Row"))
		}
	})
}

func mapElementwise(m Machine, v Vector, f elementwiseMap) {
	x := operands{m.Reg(), m.Reg(), m.Reg(), m.Reg(), m.Reg()}
	for i, constant := range []Vec{x.p, x.q} {
		if strings.Contains(f.reads, "pq"[i:i+1]) {
			v.Splat(constant, at(m.Var(m.Arg("s.P")), i*v.Elem().Size))
		}
	}
	s := newSweep(m, v, m.Arg("s.N"))
	elementwiseRows(m, "AC"+strings.ToUpper(strings.TrimRight(f.reads, "pq")), func(row map[rune]Int) {
		if row['U'] != nil {
			v.Splat(x.u, at(row['U'], 0))
		}
		s.row(func(part Tail) {
			part.Load(x.a, s.in(row['A']))
			if row['B'] != nil {
				part.Load(x.b, s.in(row['B']))
			}
			f.apply(m, v, x)
			part.Store([]Mem{s.in(row['C'])}, []Vec{x.a})
		})
	})
}

// affine reads elements of A that have the given size with load.
func affine(m Machine, v Vector, size int, load func(dst Vec, src Mem)) {
	scale, bias, most, x, y, sum := m.Reg(), m.Reg(), m.Reg(), m.Reg(), m.Reg(), m.Reg()
	v.Splat(most, at(m.Var(m.Arg("s.P")), 0))
	second := m.Var(m.Arg("s.Second"))
	elementwiseRows(m, "ACU", func(row map[rune]Int) {
		v.Splat(scale, at(row['U'], 0))
		v.Splat(bias, Mem{row['U'], second, 1, 0})
		a, b, c, left := m.Var(row['A']), m.Var(m.Arg("s.B")), m.Var(row['C']), m.Var(m.Arg("s.N"))
		while(m, left, Greater, 0, func() {
			load(x, at(a, 0))
			v.Load(y, at(b, 0))
			v.Load(sum, Mem{b, second, 1, 0})
			v.Do(Mul, x, x, scale)
			v.Do(Add, sum, sum, bias)
			v.MulAdd(sum, x, y)
			v.Do(Min, sum, most, sum)
			v.Store(at(c, 0), sum)
			m.Do(Add, a, size*v.Lanes())
			m.Do(Add, b, m.Shape().Bytes)
			m.Do(Add, c, m.Shape().Bytes)
			m.Do(Sub, left, v.Lanes())
		})
	})
}

// listHits expects few hits, so it lists them out of line. isHit may change a and b, and if
// the operands include C, what it leaves in a is stored there.
func listHits(m Machine, v Vector, operands string, isHit func(a, b, u Vec) Mask) {
	a, b, u := m.Reg(), m.Reg(), m.Reg()
	count, place := m.Var(0), m.Local(0) // place is i<<16
	s := newSweep(m, v, m.Arg("s.N"))
	full := m.NewLabel()
	var later []func()
	elementwiseRows(m, operands, func(row map[rune]Int) {
		v.Splat(u, at(row['U'], 0))
		s.row(func(part Tail) {
			part.Load(a, s.in(row['A']))
			if row['B'] != nil {
				part.Load(b, s.in(row['B']))
			}
			bits := v.MaskBits(isHit(a, b, u))
			if row['C'] != nil {
				part.Store([]Mem{s.in(row['C'])}, []Vec{a})
			}
			if part == s.tail {
				m.Do(And, bits, part.Bits())
			}
			hit, resume := m.NewLabel(), m.NewLabel()
			m.JumpIf(bits, NotEqual, 0, hit)
			m.Label(resume)
			later = append(later, func() {
				m.Label(hit)
				m.JumpIf(count, Equal, m.Arg("room"), full)
				lane, j := m.Var(0), m.Var(s.offset)
				m.PopLowest(lane, bits)
				m.Do(ShiftLeft, j, -lg(v.Elem().Size))
				m.Do(Add, j, lane)
				m.Do(Add, j, place)
				m.Store32(Mem{Base: m.Var(m.Arg("hits")), Index: count, Scale: 4}, j)
				m.Do(Add, count, 1)
				m.JumpIf(bits, NotEqual, 0, hit)
				m.Jump(resume)
			})
		})
		m.Do(Add, place, 1<<16)
	})
	m.Return(count)
	for _, emit := range later {
		emit()
	}
	m.Label(full)
	m.Return(-1)
}

// divMod computes in floats. Adding 1.5×2^52 to an integer's bits converts it,
// and adding it to a float rounds that to an integer.
func divMod(m Machine) {
	v := m.Vector(F64, m.Shape().Bytes)
	large := held(m, v, number(v, 0x1.8p52))
	d, inverse, middle, x, q, t := m.Reg(), m.Reg(), m.Reg(), m.Reg(), m.Reg(), m.Reg()
	v.SplatBits(d, m.Arg("divisor"))
	v.Do(Div, inverse, number(v, 1), d)
	v.Do(Sub, middle, d, number(v, 1))
	v.Do(Mul, middle, middle, number(v, 0.5))
	quo, rem, src := m.Var(m.Arg("quo")), m.Var(m.Arg("rem")), m.Var(m.Arg("src"))
	s := newSweep(m, v, m.Arg("n"))
	s.row(func(part Tail) {
		part.Load(x, s.in(src))
		v.Do(AddBits, x, x, large)
		v.Do(Sub, q, x, large)
		v.Do(Sub, q, q, middle)
		v.Horner(q, inverse, large)
		v.Do(Sub, t, large, q)
		v.MulAdd(x, t, d)
		v.Do(SubBits, q, q, large)
		v.Do(SubBits, x, x, large)
		part.Store([]Mem{s.in(quo), s.in(rem)}, []Vec{q, x})
	})
}

// lg returns the logarithm of a power of two.
func lg(n int) int { return int(math.Log2(float64(n))) }
