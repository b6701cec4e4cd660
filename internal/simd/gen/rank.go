package main

import "math"

// This file has the kernels that keep the least scores of each column in order.

// ranks emits them. One place needs no branch, and has kernels of its own.
func (u *unit) ranks(v Vector) {
	name := v.Elem().Name
	byPlaces := func(one, more func()) {
		choose(u, u.Arg("places"), []int{1, 2}, func(i int) { []func(){one, more}[i]() })
	}
	u.kernel(name+".Rank", "rank"+name, "(s Elementwise, places, base int)", func() {
		byPlaces(func() { argMin(u, v) }, func() { rank(u, v, newStored(u, v)) })
	})
	u.kernel(name+".Threshold", "threshold"+name, "(s Elementwise, count int)", func() { threshold(u, v) })
	u.kernel(name+".RankShallow", "rankShallow"+name, "(s Elementwise, places, base, depth int)", func() {
		choose(u, u.Arg("depth"), multiples(1, constantOf("TinyDepth")), func(k int) {
			s := newShallow(u, v, k+1)
			byPlaces(func() { argMinShallow(s) }, func() { rank(u, v, s) })
		})
	})
}

// sideBySide rows are scored at once: each score is one long chain, and one test serves all.
const sideBySide = 4

// A scorer walks the rows of an Elementwise, for one vector of columns.
type scorer interface {
	start() (left Int)     // goes to the first row, and returns how many are left
	score(rows ...Vec)     // sets the scores of the next rows
	pass(rows int)         // moves on
	columns() (arg string) // names the operand that runs along the columns
}

// stored is the scorer of a tile in memory, with a bias for each row.
type stored struct {
	m               Machine
	v               Vector
	row, bias, left Int
}

func newStored(m Machine, v Vector) *stored { return &stored{m, v, m.Var(0), m.Var(0), m.Var(0)} }

func (s *stored) columns() string { return "s.A" }

func (s *stored) start() Int {
	s.m.Set(s.row, s.m.Arg("s.A"))
	s.m.Set(s.bias, s.m.Arg("s.U"))
	s.m.Set(s.left, s.m.Arg("s.M"))
	return s.left
}

func (s *stored) score(rows ...Vec) {
	s.m.Scope(func() {
		u, a := s.m.Reg(), s.m.Rows(s.row, s.m.Arg("s.ARow"), len(rows))
		for i, x := range rows {
			s.v.Splat(u, at(s.bias, i*s.v.Elem().Size))
			s.v.Load(x, a.At(i, 0))
			s.v.Do(Add, x, x, u)
		}
	})
}

func (s *stored) pass(rows int) {
	advance(s.m, s.row, s.m.Arg("s.ARow"), rows)
	s.m.Do(Add, s.bias, rows*s.v.Elem().Size)
	s.m.Do(Sub, s.left, rows)
}

// shallow is the scorer of squared distances, whose columns keep their coordinates
// in registers. A tile of such depth spends more on starting and storing than on its sums.
type shallow struct {
	m           Machine
	v           Vector
	coordinates []Vec
	row, left   Int // the next row, and how many there are from it on
}

func newShallow(m Machine, v Vector, depth int) *shallow {
	return &shallow{m, v, regs(m, depth), m.Var(0), m.Var(0)}
}

func (s *shallow) columns() string { return "s.U" }

func (s *shallow) start() Int {
	m := s.m
	m.Set(s.row, m.Arg("s.U"))
	for _, y := range s.coordinates {
		s.v.Load(y, at(s.row, 0))
		m.Do(Add, s.row, m.Arg("s.URow"))
	}
	m.Set(s.row, m.Arg("s.A"))
	m.Set(s.left, m.Arg("s.M"))
	return s.left
}

func (s *shallow) score(sums ...Vec) {
	s.m.Scope(func() {
		v, d := s.v, s.m.Reg()
		for k, y := range s.coordinates {
			for i, sum := range sums {
				v.Splat(d, at(s.row, (i*len(s.coordinates)+k)*v.Elem().Size))
				if v.Do(Sub, d, d, y); k == 0 {
					v.Do(Mul, sum, d, d)
				} else {
					v.MulAdd(sum, d, d)
				}
			}
		}
	})
}

func (s *shallow) pass(rows int) {
	s.m.Do(Add, s.row, rows*len(s.coordinates)*s.v.Elem().Size)
	s.m.Do(Sub, s.left, rows)
}

// argMinShallow is rank on a shallow for one place, which needs no branch.
func argMinShallow(s *shallow) {
	m, v := s.m, s.v
	best, index := m.Var(m.Arg("s.B")), m.Var(m.Arg("s.C"))
	least, where, i := m.Reg(), m.Reg(), m.Reg()
	while(m, m.Arg("s.N"), Greater, 0, func() {
		s.start()
		v.Load(least, at(best, 0))
		v.Load(where, at(index, 0))
		v.SplatBits(i, m.Arg("base"))
		for _, rows := range []int{sideBySide, 1} {
			while(m, s.left, AtLeast, rows, func() {
				sums := regs(m, rows)
				s.score(sums...)
				for _, sum := range sums {
					m.Scope(func() { v.Select(where, v.Compare(sum, Less, least), i, where) })
					v.Do(MinNumber, least, sum, least)
					v.Do(AddBits, i, i, v.Const(1))
				}
				s.pass(rows)
			})
		}
		v.Store(at(best, 0), least)
		v.Store(at(index, 0), where)
		for _, p := range []Int{m.Arg("s.U"), best, index} {
			m.Do(Add, p, m.Shape().Bytes)
		}
		m.Do(Sub, m.Arg("s.N"), v.Lanes())
	})
}

// rank takes a vector of columns at a time. It passes over rows of which no lane
// enters, and for any other rewrites every place.
func rank(m Machine, v Vector, s scorer) {
	scores, indices, last := m.Var(m.Arg("s.B")), m.Var(m.Arg("s.C")), m.Var(m.Arg("places"))
	m.Do(Sub, last, 1)
	m.Do(Mul, last, m.Arg("s.BRow"))
	place, stop := m.Var(0), m.Var(0)
	scoreAt, indexAt := Mem{scores, place, 1, 0}, Mem{indices, place, 1, 0}
	x, worst := m.Reg(), m.Reg()
	ifAnyEnters := func(score Vec, label string) {
		m.JumpIf(v.MaskBits(v.Compare(score, Less, worst)), NotEqual, 0, label)
	}
	singly, enter, resume := m.NewLabel(), m.NewLabel(), m.NewLabel()
	var left Int
	while(m, m.Arg("s.N"), Greater, 0, func() {
		v.Load(worst, Mem{scores, last, 1, 0})
		left = s.start()
		while(m, left, Greater, 0, func() {
			while(m, left, AtLeast, sideBySide, func() {
				group := append(regs(m, sideBySide-1), x)
				s.score(group...)
				least := held(m, v, worst)
				for _, score := range group {
					v.Do(MinNumber, least, score, least)
				}
				ifAnyEnters(least, singly)
				s.pass(sideBySide)
			})
			m.Label(singly)
			m.Set(stop, left)
			m.Do(Sub, stop, sideBySide)
			when(m, stop, Less, 0, func() { m.Set(stop, 0) })
			while(m, left, Greater, stop, func() {
				s.score(x)
				ifAnyEnters(x, enter)
				m.Label(resume)
				s.pass(1)
			})
		})
		for _, p := range []Int{m.Arg(s.columns()), scores, indices} {
			m.Do(Add, p, m.Shape().Bytes)
		}
		m.Do(Sub, m.Arg("s.N"), v.Lanes())
	})
	m.Return()

	// A place takes the one before it if x beats that, and else the better of itself and x.
	// worst is free meanwhile, and holds the score before.
	m.Label(enter)
	i, score, index, beforeIndex, before := m.Reg(), m.Reg(), m.Reg(), m.Reg(), worst
	row := m.Var(m.Arg("base"))
	m.Do(Add, row, m.Arg("s.M"))
	m.Do(Sub, row, left)
	v.SplatBits(i, row)
	m.Set(place, last)
	v.Load(index, indexAt)
	m.Scope(func() { v.Select(index, v.Compare(x, Less, worst), i, index) })
	v.Do(MinNumber, score, x, worst)
	while(m, place, NotEqual, 0, func() {
		to := m.Var(place)
		m.Do(Sub, place, m.Arg("s.BRow"))
		v.Load(before, scoreAt)
		v.Load(beforeIndex, indexAt)
		beats := v.Compare(x, Less, before)
		v.Do(Max, score, score, before)
		v.Select(index, beats, beforeIndex, index)
		v.Store(Mem{scores, to, 1, 0}, score)
		v.Store(Mem{indices, to, 1, 0}, index)
		v.Do(MinNumber, score, x, before)
		v.Select(index, beats, i, beforeIndex)
	})
	v.Store(scoreAt, score)
	v.Store(indexAt, index)
	v.Load(worst, Mem{scores, last, 1, 0})
	m.Jump(resume)
}

// argMin is rank for one place. It needs no branch, and runs down several
// vectors of columns at once to hide the minimum's latency.
func argMin(m Machine, v Vector) {
	bytes := m.Shape().Bytes
	best, index := m.Var(m.Arg("s.B")), m.Var(m.Arg("s.C"))
	for _, across := range []int{m.Shape().TileVectors, 1} {
		while(m, m.Arg("s.N"), AtLeast, across*v.Lanes(), func() {
			least, where := regs(m, across), regs(m, across)
			x, u, i, one := m.Reg(), m.Reg(), m.Reg(), held(m, v, v.Const(1))
			for j := range across {
				v.Load(least[j], at(best, j*bytes))
				v.Load(where[j], at(index, j*bytes))
			}
			v.SplatBits(i, m.Arg("base"))
			elementwiseRows(m, "AU", func(row map[rune]Int) {
				v.Splat(u, at(row['U'], 0))
				for j := range across {
					m.Scope(func() {
						v.Load(x, at(row['A'], j*bytes))
						v.Do(Add, x, x, u)
						v.Select(where[j], v.Compare(x, Less, least[j]), i, where[j])
						v.Do(MinNumber, least[j], x, least[j])
					})
				}
				v.Do(AddBits, i, i, one)
			})
			for j := range across {
				v.Store(at(best, j*bytes), least[j])
				v.Store(at(index, j*bytes), where[j])
			}
			for _, p := range []Int{m.Arg("s.A"), best, index} {
				m.Do(Add, p, across*bytes)
			}
			m.Do(Sub, m.Arg("s.N"), across*v.Lanes())
		})
	}
}

// threshold counts in the bits of a float, from those of 1, so that counts compare as floats.
func threshold(m Machine, v Vector) {
	needed, one := m.Reg(), held(m, v, v.Const(1))
	v.SplatBits(needed, m.Arg("count"))
	v.Do(AddBits, needed, needed, number(v, 1))
	limits, x := m.Var(m.Arg("s.C")), m.Reg()
	down := func(body func()) {
		elementwiseRows(m, "A", func(row map[rune]Int) {
			v.Load(x, at(row['A'], 0))
			body()
		})
	}
	while(m, m.Arg("s.N"), Greater, 0, func() {
		low, high, limit := held(m, v, infinity(v)), held(m, v, number(v, math.Inf(-1))), m.Reg()
		down(func() {
			v.Do(Min, low, low, x)
			v.Select(x, v.Compare(x, Less, infinity(v)), x, high)
			v.Do(Max, high, high, x)
		})
		v.Load(limit, at(limits, 0))
		v.Do(Min, high, high, limit)
		middle := held(m, v, high)
		repeat(m, m.Var(constantOf("Bisections")), func() {
			within := held(m, v, number(v, 1))
			down(func() {
				v.Keep(x, v.Compare(x, AtMost, middle), one)
				v.Do(AddBits, within, within, x)
			})
			tooFew := v.Compare(within, Less, needed)
			v.Select(low, tooFew, middle, low)
			v.Select(high, tooFew, high, middle)
			v.Do(MinNumber, middle, middle, limit)
			v.Select(limit, tooFew, limit, middle)
			v.Do(Add, middle, low, high)
			v.Do(Mul, middle, middle, number(v, 0.5))
		})
		v.Store(at(limits, 0), limit)
		m.Do(Add, limits, m.Shape().Bytes)
		m.Do(Add, m.Arg("s.A"), m.Shape().Bytes)
		m.Do(Sub, m.Arg("s.N"), v.Lanes())
	})
}
