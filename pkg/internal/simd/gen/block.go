package main

// This file has the three skeletons that compute a simd.Block.

// matrices loops over the batch. Each time, b.A, b.B and b.C have moved on.
func matrices(m Machine, body func()) {
	repeat(m, m.Arg("b.Batch"), func() {
		body()
		for _, operand := range []string{"b.A", "b.B", "b.C"} {
			m.Do(Add, m.Arg(operand), m.Arg(operand+"Batch"))
		}
	})
}

// A band is the rows of A and C that are still to do.
type band struct {
	m          Machine
	a, c, rows Int
}

func newBand(m Machine) band {
	return band{m, m.Local(m.Arg("b.A")), m.Local(m.Arg("b.C")), m.Local(m.Arg("b.M"))}
}

// strips runs body on height rows at a time, while there are that many.
func (b band) strips(height int, body func()) {
	while(b.m, b.rows, AtLeast, height, func() {
		body()
		advance(b.m, b.a, b.m.Arg("b.ARow"), height)
		advance(b.m, b.c, b.m.Arg("b.CRow"), height)
		b.m.Do(Sub, b.rows, height)
	})
}

// tile covers C with the tallest tiles that fit, strip by strip. A strip's rows
// of A stay in the first cache while the panels of B stream past.
func tile(m Machine, s *step, e Elem) {
	shape := m.Shape()
	f := s.folder(m, m.Vector(e, shape.Bytes))
	lanes := f.Lanes()
	tail := lastLanes(m, f, m.Arg("b.N"))
	matrices(m, func() {
		band := newBand(m)
		for _, height := range s.heights {
			across := s.across(m, e, height)
			strip := func() {
				b, c, cols := m.Var(m.Arg("b.B")), m.Var(band.c), m.Var(m.Arg("b.N"))
				if across == shape.TileVectors {
					while(m, cols, AtLeast, across*lanes, func() {
						microTile(f, band.a, b, c, height, across, whole{f})
						m.Do(Add, b, m.Arg("b.BPanel"))
						m.Do(Add, c, across*shape.Bytes)
						m.Do(Sub, cols, across*lanes)
					})
				}
				when(m, cols, NotEqual, 0, func() {
					choose(m, cols, multiples(lanes, across), func(i int) { microTile(f, band.a, b, c, height, i+1, tail) })
				})
			}
			if across == shape.TileVectors {
				band.strips(height, strip)
			} else {
				when(m, m.Arg("b.N"), AtMost, across*lanes, func() { band.strips(height, strip) })
			}
		}
	})
}

// microTile computes height rows by across vectors of C in registers. last is
// the part of the last vector that exists.
func microTile(f *folder, a, b, c Int, height, across int, last Tail) {
	m, bytes := f.m, f.m.Shape().Bytes
	part := func(j int) Tail {
		if j == across-1 {
			return last
		}
		return whole{f}
	}
	sums := regs(m, height*across)
	for _, sum := range sums {
		f.Zero(sum)
	}
	m.Scope(func() {
		row, x := regs(m, across), m.Reg()
		scales := make([]Vec, len(sums))
		if f.step.scaled {
			first := m.Var(c)
			m.Do(Add, first, m.Arg("b.Scales"))
			rows := m.Rows(first, m.Arg("b.CRow"), height)
			for i := range scales {
				scales[i] = m.Reg()
				part(i%across).Load(scales[i], rows.At(i/across, i%across*bytes))
			}
		}
		column, b, k := m.Rows(a, m.Arg("b.ARow"), height), m.Var(b), m.Var(m.Arg("b.K"))
		aStep := m.Var(m.Arg("b.AStep"))
		var w Int
		if f.step.weighted {
			w = m.Var(m.Arg("b.W"))
		}
		if _, full := last.(whole); full {
			m.Align()
		}
		repeat(m, k, func() {
			if f.step.weighted {
				f.Splat(f.w, at(w, 0))
				m.Do(Add, w, f.Elem().Size)
			}
			for j, y := range row {
				part(j).Load(y, at(b, j*bytes))
			}
			for i := range height {
				f.Splat(x, column.At(i, 0))
				for j, y := range row {
					f.scale = scales[i*across+j]
					f.fold(sums[i*across+j], x, y)
				}
			}
			column.Advance(aStep)
			m.Do(Add, b, m.Arg("b.BStep"))
		})
	})

	out := m.Rows(c, m.Arg("b.CRow"), height)
	f.finish(f, sums, func(dst Vec, i int) { part(i%across).Load(dst, out.At(i/across, i%across*bytes)) })
	var edge []Mem
	var edgeSums []Vec
	for i, sum := range sums {
		place := out.At(i/across, i%across*bytes)
		if _, full := part(i % across).(whole); full {
			f.Store(place, sum)
		} else {
			edge, edgeSums = append(edge, place), append(edgeSums, sum)
		}
	}
	last.Store(edge, edgeSums)
}

// dot folds four rows of A at a time with each column of B, along their vectors.
func dot(m Machine, s *step, e Elem) {
	f := s.folder(m, m.Vector(e, m.Shape().Bytes))
	tail := lastLanes(m, f, m.Arg("b.K"))
	matrices(m, func() {
		band := newBand(m)
		for _, height := range []int{4, 1} {
			band.strips(height, func() {
				b, c := m.Var(m.Arg("b.B")), m.Var(band.c)
				repeat(m, m.Var(m.Arg("b.N")), func() {
					microDot(f, band.a, b, c, height, tail)
					m.Do(Add, b, m.Arg("b.BPanel"))
					m.Do(Add, c, m.Arg("b.CCol"))
				})
			})
		}
	})
}

// microDot computes height elements of a column of C. Each has two sums, which
// hides the step's latency and keeps the order the same at every height.
func microDot(f *folder, a, b, c Int, height int, tail Tail) {
	m, e, bytes := f.m, f.Elem(), f.m.Shape().Bytes
	sums := [2][]Vec{regs(m, height), regs(m, height)}
	x, y := m.Reg(), m.Reg()
	for i := range height {
		f.Zero(sums[0][i])
		f.Zero(sums[1][i])
	}
	rows, b, k := m.Rows(a, m.Arg("b.ARow"), height), m.Var(b), m.Var(m.Arg("b.K"))
	fold := func(sums []Vec, part Tail, disp int) {
		if height == 1 && disp%64 == 0 { // b may stream too
			m.Prefetch(at(b, disp+prefetchDistance))
		}
		part.Load(y, at(b, disp))
		for i, sum := range sums {
			if disp%64 == 0 {
				m.Prefetch(rows.At(i, disp+prefetchDistance))
			}
			part.Load(x, rows.At(i, disp))
			f.fold(sum, x, y)
		}
	}
	next := func(vectors int) {
		rows.Advance(vectors * bytes)
		m.Do(Add, b, vectors*bytes)
		m.Do(Sub, k, vectors*f.Lanes())
	}
	while(m, k, AtLeast, 2*f.Lanes(), func() {
		fold(sums[0], whole{f}, 0)
		fold(sums[1], whole{f}, bytes)
		next(2)
	})
	when(m, k, AtLeast, f.Lanes(), func() {
		fold(sums[0], whole{f}, 0)
		next(1)
	})
	when(m, k, NotEqual, 0, func() { fold(sums[1], tail, 0) })

	for i, sum := range sums[0] {
		f.merge(f, sum, sums[1][i])
		for half := bytes / 2; half >= e.Size; half /= 2 {
			v := m.Vector(e, max(half, 16))
			v.Upper(x, sum, half)
			f.merge(v, sum, x)
		}
	}
	v, out := m.Vector(e, 16), m.Rows(c, m.Arg("b.CRow"), height)
	f.finish(v, sums[0], func(dst Vec, i int) { v.LoadOne(dst, out.At(i, 0)) })
	for i, sum := range sums[0] {
		v.StoreOne(out.At(i, 0), sum)
	}
}

// tiny has an unrolled loop for each K and each width of vector. The narrowest
// vector that holds a row crosses the fewest cache lines.
func tiny(m Machine, s *step, e Elem) {
	var widths []int
	for bytes := 16; bytes <= m.Shape().Bytes; bytes *= 2 {
		widths = append(widths, bytes/e.Size)
	}
	choose(m, m.Arg("b.N"), widths, func(i int) {
		f := s.folder(m, m.Vector(e, widths[i]*e.Size))
		tail := f.Tail(m.Var(m.Arg("b.N")))
		choose(m, m.Arg("b.K"), multiples(1, constantOf("TinyDepth")), func(k int) { tinyBatch(f, k+1, tail) })
	})
}

// tinyBatch holds B in registers while the rows of A pass.
func tinyBatch(f *folder, depth int, tail Tail) {
	m := f.m
	rowsOfB, sum, x := regs(m, depth), m.Reg(), m.Reg()
	nextA, nextC := m.Var(m.Arg("b.A")), m.Var(m.Arg("b.C"))
	b := m.Var(m.Arg("b.B"))
	repeat(m, m.Var(m.Arg("b.Batch")), func() {
		rows := m.Rows(b, m.Arg("b.BStep"), depth)
		for k, y := range rowsOfB {
			tail.Load(y, rows.At(k, 0))
		}
		row, c := m.Rows(nextA, m.Arg("b.AStep"), depth), m.Var(nextC)
		repeat(m, m.Var(m.Arg("b.M")), func() {
			f.Zero(sum)
			for k, y := range rowsOfB {
				f.Splat(x, row.At(k, 0))
				f.fold(sum, x, y)
			}
			f.finish(f, []Vec{sum}, func(dst Vec, _ int) { tail.Load(dst, at(c, 0)) })
			tail.Store([]Mem{at(c, 0)}, []Vec{sum})
			row.Advance(m.Arg("b.ARow"))
			m.Do(Add, c, m.Arg("b.CRow"))
		})
		m.Do(Add, nextA, m.Arg("b.ABatch"))
		m.Do(Add, b, m.Arg("b.BBatch"))
		m.Do(Add, nextC, m.Arg("b.CBatch"))
	})
}
