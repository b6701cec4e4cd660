package main

// This file has the kernels of farthest-point sampling. See simd.Farthest.

func (u *unit) farthest(e Elem) {
	v := u.Vector(e, u.Shape().Bytes)
	kernel := func(name, signature string, body func(Machine, Vector)) {
		u.kernel(e.Name+".Farthest."+name, "farthest"+name+e.Name, signature, func() { body(u, v) })
	}
	kernel("Relax", "(standings, least, indices, points unsafe.Pointer, pointRow, depth, rows, which int, samples unsafe.Pointer, count int, scale unsafe.Pointer)", relax)
	kernel("Nearer", "(standings, boxes unsafe.Pointer, depth int, sample, scale unsafe.Pointer) int", nearer)
	kernel("Greatest", "(standing, scores, indices unsafe.Pointer, n int)", greatest)
}

// heldDepth is the most coordinates of a sample that stay in registers.
const heldDepth = 4

// plus returns a new register that holds a + b.
func plus(m Machine, a, b Int) Int {
	sum := m.Var(a)
	m.Do(Add, sum, b)
	return sum
}

func splatArg(m Machine, v Vector, name string) Vec {
	x := m.Reg()
	m.Scope(func() { v.Splat(x, at(m.Var(m.Arg(name)), 0)) })
	return x
}

// addSquare destroys difference.
func addSquare(v Vector, sum, difference, scale Vec) {
	v.Do(Mul, difference, difference, scale)
	v.MulAdd(sum, difference, difference)
}

func relax(m Machine, v Vector) {
	size, scale, which := v.Elem().Size, splatArg(m, v, "scale"), m.Var(m.Arg("which"))
	while(m, which, NotEqual, 0, func() {
		standing, most := m.Var(0), m.Reg()
		m.PopLowest(standing, which)
		m.Do(Mul, standing, size)
		first := m.Var(standing)
		m.Do(Mul, first, m.Arg("rows"))
		m.Do(Add, standing, m.Arg("standings"))
		sample := m.Var(m.Arg("samples"))
		repeat(m, m.Local(m.Arg("count")), func() {
			v.Zero(most)
			choose(m, m.Arg("depth"), multiples(1, heldDepth+1), func(i int) {
				score := deepScorer(m, v, sample, scale)
				if i < heldDepth {
					score = shallowScorer(m, v, sample, scale, i+1)
				}
				relaxRun(m, v, first, most, score)
			})
			bytes := m.Var(m.Arg("depth"))
			m.Do(Mul, bytes, size)
			m.Do(Add, sample, bytes)
		})
		storeStanding(m, v, standing, most, plus(m, first, m.Arg("least")), plus(m, first, m.Arg("indices")), m.Arg("rows"))
	})
}

// A pointScorer adds to sums the scores of as many vectors of points, whose first column is at point.
type pointScorer func(sums []Vec, point Int)

// addColumn adds one coordinate's terms, and moves column on to the next.
func addColumn(m Machine, v Vector, sums []Vec, column Int, x, scale Vec) {
	for i, sum := range sums {
		m.Scope(func() {
			difference := m.Reg()
			v.Load(difference, at(column, i*m.Shape().Bytes))
			v.Do(Sub, difference, difference, x)
			addSquare(v, sum, difference, scale)
		})
	}
	m.Do(Add, column, m.Arg("pointRow"))
}

func shallowScorer(m Machine, v Vector, sample Int, scale Vec, depth int) pointScorer {
	xs := regs(m, depth)
	for k, x := range xs {
		v.Splat(x, at(sample, k*v.Elem().Size))
	}
	return func(sums []Vec, point Int) {
		column := m.Var(point)
		for _, x := range xs {
			addColumn(m, v, sums, column, x, scale)
		}
	}
}

func deepScorer(m Machine, v Vector, sample Int, scale Vec) pointScorer {
	return func(totals []Vec, point Int) {
		column, coordinate, left := m.Var(point), m.Var(sample), m.Local(m.Arg("depth"))
		sums, x, most := regs(m, len(totals)), m.Reg(), constantOf("RunningTerms")
		while(m, left, Greater, 0, func() {
			terms := m.Var(left)
			when(m, terms, Greater, most, func() { m.Set(terms, most) })
			m.Do(Sub, left, terms)
			for _, sum := range sums {
				v.Zero(sum)
			}
			repeat(m, terms, func() {
				v.Splat(x, at(coordinate, 0))
				addColumn(m, v, sums, column, x, scale)
				m.Do(Add, coordinate, v.Elem().Size)
			})
			for i, total := range totals {
				v.Do(Add, total, total, sums[i])
			}
		})
	}
}

// relaxRun lowers the least scores of the run that starts first bytes on, and raises most to them.
func relaxRun(m Machine, v Vector, first Int, most Vec, score pointScorer) {
	vectors, bytes := min(constantOf("LeafSize")/v.Lanes(), 4), m.Shape().Bytes
	least, point, left := plus(m, first, m.Arg("least")), plus(m, first, m.Arg("points")), m.Var(m.Arg("rows"))
	while(m, left, Greater, 0, func() {
		sums, before := regs(m, vectors), m.Reg()
		for _, sum := range sums {
			v.Zero(sum)
		}
		m.Scope(func() { score(sums, point) })
		for i, sum := range sums {
			v.Load(before, at(least, i*bytes))
			v.Do(MinNumber, sum, sum, before)
			v.Store(at(least, i*bytes), sum)
		}
		for half := vectors / 2; half > 0; half /= 2 {
			for i := range half {
				v.Do(Max, sums[i], sums[i], sums[i+half])
			}
		}
		v.Do(Max, most, most, sums[0])
		m.Do(Add, least, vectors*bytes)
		m.Do(Add, point, vectors*bytes)
		m.Do(Sub, left, vectors*v.Lanes())
	})
}

// foldLanes leaves in the first lane of x the Max or MinNumber of all.
func foldLanes(m Machine, v Vector, op Op, x Vec) {
	m.Scope(func() {
		upper := m.Reg()
		for half := m.Shape().Bytes / 2; half >= v.Elem().Size; half /= 2 {
			narrow := m.Vector(v.Elem(), max(half, 16))
			narrow.Upper(upper, x, half)
			narrow.Do(op, x, upper, x)
		}
	})
}

// byFanouts runs body on the byte offset of each vector among n elements, a multiple of Fanout.
func byFanouts(m Machine, v Vector, n Int, pointers []Int, body func(offset int)) {
	left := m.Var(n)
	while(m, left, Greater, 0, func() {
		for offset := 0; offset < boxRow(v); offset += m.Shape().Bytes {
			m.Scope(func() { body(offset) })
		}
		for _, p := range pointers {
			m.Do(Add, p, boxRow(v))
		}
		m.Do(Sub, left, constantOf("Fanout"))
	})
}

// storeStanding is given the greatest score of each lane. It uses up most, scores and indices.
func storeStanding(m Machine, v Vector, standing Int, most Vec, scores, indices, n Int) {
	foldLanes(m, v, Max, most)
	v.StoreOne(at(standing, 0), most)
	v.Splat(most, at(standing, 0))
	none := held(m, v, infinity(v))
	lowest := held(m, v, none)
	byFanouts(m, v, n, []Int{scores, indices}, func(offset int) {
		score, index := m.Reg(), m.Reg()
		v.Load(score, at(scores, offset))
		v.Load(index, at(indices, offset))
		v.Select(index, v.Compare(most, AtMost, score), index, none)
		v.Do(MinNumber, lowest, index, lowest)
	})
	foldLanes(m, v, MinNumber, lowest)
	v.StoreOne(at(standing, boxRow(v)), lowest)
}

func greatest(m Machine, v Vector) {
	most, scores := m.Reg(), m.Var(m.Arg("scores"))
	v.Zero(most)
	byFanouts(m, v, m.Arg("n"), []Int{scores}, func(offset int) {
		score := m.Reg()
		v.Load(score, at(scores, offset))
		v.Do(Max, most, most, score)
	})
	storeStanding(m, v, m.Var(m.Arg("standing")), most, m.Var(m.Arg("scores")), m.Var(m.Arg("indices")), m.Arg("n"))
}

func nearer(m Machine, v Vector) {
	bytes, scale, zero, x, a, b := m.Shape().Bytes, splatArg(m, v, "scale"), m.Reg(), m.Reg(), m.Reg(), m.Reg()
	sums, sample, box := regs(m, constantOf("Fanout")/v.Lanes()), m.Var(m.Arg("sample")), m.Var(m.Arg("boxes"))
	v.Zero(zero)
	for _, sum := range sums {
		v.Zero(sum)
	}
	repeat(m, m.Var(m.Arg("depth")), func() {
		v.Splat(x, at(sample, 0))
		for i, sum := range sums { // the gap is negated, as in foldGap
			v.Load(a, at(box, i*bytes))
			v.Load(b, at(box, i*bytes+boxRow(v)))
			v.Do(Sub, a, x, a)
			v.Do(Sub, b, b, x)
			v.Do(MinNumber, a, a, zero)
			v.Do(MinNumber, a, b, a)
			addSquare(v, sum, a, scale)
		}
		m.Do(Add, sample, v.Elem().Size)
		m.Do(Add, box, 2*boxRow(v))
	})
	all, standings := m.Var(0), m.Var(m.Arg("standings"))
	for i, sum := range sums {
		m.Scope(func() {
			v.Load(x, at(standings, i*bytes))
			bits := v.MaskBits(v.Compare(sum, Less, x))
			if i > 0 {
				m.Do(ShiftLeft, bits, i*v.Lanes())
			}
			m.Do(Or, all, bits)
		})
	}
	m.Return(all)
}
