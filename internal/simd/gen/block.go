package main

import "slices"

// This file has the skeletons that compute a simd.Block.

// matrices loops over the batch. Each time, the operands have moved on.
func matrices(m Machine, s *step, body func()) {
	repeat(m, m.Arg("b.Batch"), func() {
		body()
		for _, operand := range []string{"b.A", "b.B", "b.C"} {
			m.Do(Add, m.Arg(operand), m.Arg(operand+"Batch"))
		}
		if s.addend {
			m.Do(Add, m.Arg("b.D"), m.Arg("b.DBatch"))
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

// addend returns height rows of D, from the band's first on, and offset bytes into them.
func (b band) addend(offset Int, height int) Rows {
	m := b.m
	d := m.Var(m.Arg("b.M"))
	m.Do(Sub, d, b.rows)
	m.Do(Mul, d, m.Arg("b.DRow"))
	m.Do(Add, d, m.Arg("b.D"))
	m.Do(Add, d, offset)
	return m.Rows(d, m.Arg("b.DRow"), height)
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
	if s.dot {
		when(m, m.Arg("b.Ahead"), Equal, 0, func() { m.Set(m.Arg("b.Ahead"), m.Arg("b.B")) }) // page 0 would miss the TLB
	}
	matrices(m, s, func() {
		band := newBand(m)
		for _, height := range s.heights {
			across := s.across(m, e, height)
			strip := func() {
				b, c, cols := m.Var(m.Arg("b.B")), m.Var(band.c), m.Var(m.Arg("b.N"))
				if across == shape.TileVectors {
					var ahead Int
					if height == s.fullHeight(m, e) && s.dot {
						ahead = m.Local(band.a)
						advance(m, ahead, m.Arg("b.ARow"), height)
					}
					while(m, cols, AtLeast, across*lanes, func() {
						microTile(f, band, b, c, height, across, whole{f}, ahead)
						m.Do(Add, b, m.Arg("b.BPanel"))
						m.Do(Add, c, across*shape.Bytes)
						m.Do(Sub, cols, across*lanes)
					})
				}
				when(m, cols, NotEqual, 0, func() {
					choose(m, cols, multiples(lanes, across), func(i int) { microTile(f, band, b, c, height, i+1, tail, nil) })
				})
			}
			if across == shape.TileVectors {
				band.strips(height, strip)
			} else if across > 0 {
				when(m, m.Arg("b.N"), AtMost, across*lanes, func() { band.strips(height, strip) })
			}
		}
	})
}

// microTile computes height rows by across vectors of C in registers. last is
// the part of the last vector that exists. ahead is for prefetches.
func microTile(f *folder, band band, b, c Int, height, across int, last Tail, ahead Int) {
	m, a, bytes := f.m, band.a, f.m.Shape().Bytes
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
	step, done := prefetches(f, a, c, height, across, ahead)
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
		column, b := m.Rows(a, m.Arg("b.ARow"), height), m.Var(b)
		aStep := m.Var(m.Arg("b.AStep"))
		var w Int
		if f.step.weighted {
			w = m.Var(m.Arg("b.W"))
		}
		term := func(prefetch func(aStep, b Int)) {
			if f.step.weighted {
				f.Splat(f.w, at(w, 0))
				m.Do(Add, w, f.Elem().Size)
			}
			for j, y := range row {
				part(j).Load(y, at(b, j*bytes))
			}
			for i := range height {
				x := f.element(x, column.At(i, 0))
				for j, y := range row {
					f.scale = scales[i*across+j]
					f.fold(sums[i*across+j], x, y)
				}
			}
			prefetch(aStep, b)
			column.Advance(aStep)
			m.Do(Add, b, m.Arg("b.BStep"))
		}
		_, full := last.(whole)
		loop := func(prefetch func(aStep, b Int)) {
			k := m.Var(m.Arg("b.K"))
			if full {
				m.Align()
			}
			repeat(m, k, func() { term(prefetch) })
		}
		if !full || !f.step.dot || height < tallTile {
			loop(step)
			return
		}
		choose(m, flag(m, "StreamB"), []int{0, 1}, func(streams int) {
			if streams == 1 {
				step = prefetchB(m, across)
			}
			loop(step)
		})
	})
	done()

	if f.step.addend {
		f.add(f, sums, func() func(Vec, int) {
			offset := m.Var(c)
			m.Do(Sub, offset, band.c)
			d := band.addend(offset, height)
			return func(dst Vec, i int) { part(i%across).Load(dst, d.At(i/across, i%across*bytes)) }
		})
	}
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

// prefetches emits a tile's requests for memory that it or a later tile will need.
// step goes in its loop, and done after. Strips restart too often for the hardware
// to see them coming.
//
// A tile in a row of full panels asks for its C, and for a share of the next rows
// of A from ahead on. Any other may be alone in its strip, and asks for the whole
// next strip, supposing the rows of A to be short and adjacent.
func prefetches(f *folder, a, c Int, height, across int, ahead Int) (step func(aStep, b Int), done func()) {
	m := f.m
	if f.step.bursts {
		prefetchBurst(m)
	}
	if !f.step.dot {
		return func(_, _ Int) {}, func() {}
	}
	if height < tallTile {
		return prefetchB(m, across), func() {}
	}
	fetchC := func(c Int) {
		out := m.Rows(c, m.Arg("b.CRow"), height)
		for i := range height {
			for line := 0; line < across*m.Shape().Bytes; line += 64 {
				m.Prefetch(out.At(i, line))
			}
		}
	}
	rows, coming := across/2, Rows(nil)
	if ahead != nil {
		when(m, m.Arg("b.K"), AtLeast, 16, func() { fetchC(c) }) // a shorter tile would be over too soon
		coming = m.Rows(ahead, m.Arg("b.ARow"), rows)
		advance(m, ahead, m.Arg("b.ARow"), rows)
	} else {
		nextC, nextA := m.Var(c), m.Var(a)
		advance(m, nextC, m.Arg("b.CRow"), 2*height)
		fetchC(nextC)
		advance(m, nextA, m.Arg("b.ARow"), 2*height)
		rows, coming = 1, m.Rows(nextA, nil, 1)
	}
	stream := m.Var(m.Arg("b.Ahead"))
	return func(aStep, _ Int) {
		for i := range rows {
			m.Prefetch(coming.At(i, 0))
		}
		if ahead == nil {
			aStep = height * f.Elem().Size
		}
		coming.Advance(aStep)
		m.Prefetch(at(stream, 0))
		m.Do(Add, stream, m.Arg("b.AheadStep"))
	}, func() { m.Set(m.Arg("b.Ahead"), stream) }
}

// tallTile is the height from which a tile supposes B to be cached, unless it is told otherwise.
const tallTile = 4

// prefetchB returns the step of a tile that asks for B, from Block.BAhead on.
func prefetchB(m Machine, across int) func(aStep, b Int) {
	offset := m.Var(m.Arg("b.BAhead"))
	return func(_, b Int) {
		for line := 0; line < across*m.Shape().Bytes; line += 64 {
			m.Prefetch(Mem{b, offset, 1, line})
		}
	}
}

// flag returns the bit of Block.Flags that has a name.
func flag(m Machine, name string) Int {
	bit := m.Var(m.Arg("b.Flags"))
	m.Do(And, bit, constantOf(name))
	return bit
}

// prefetchBurst asks at once for what a tile's loop would ask for from Block.Ahead on.
func prefetchBurst(m Machine) {
	m.Scope(func() {
		line, bytes := m.Var(m.Arg("b.Ahead")), m.Var(m.Arg("b.K"))
		m.Do(Mul, bytes, m.Arg("b.AheadStep"))
		m.Do(Add, m.Arg("b.Ahead"), bytes)
		while(m, bytes, Greater, 0, func() {
			m.Prefetch(at(line, 0))
			m.Do(Add, line, 64)
			m.Do(Sub, bytes, 64)
		})
	})
}

// dot folds a few rows of A with a few columns of B, along their vectors.
func dot(m Machine, s *step, e Elem) {
	f := s.folder(m, m.Vector(e, m.Shape().Bytes))
	tail := lastLanes(m, f, m.Arg("b.K"))
	matrices(m, s, func() {
		band := newBand(m)
		strips := func(height int, widths ...int) {
			band.strips(height, func() {
				b, c, cols := m.Var(m.Arg("b.B")), m.Var(band.c), m.Local(m.Arg("b.N"))
				for _, width := range widths {
					while(m, cols, AtLeast, width, func() {
						microDot(f, band, b, c, cols, height, width, tail)
						advance(m, b, m.Arg("b.BPanel"), width)
						advance(m, c, m.Arg("b.CCol"), width)
						m.Do(Sub, cols, width)
					})
				}
			})
		}
		switch {
		case s.squares:
			strips(m.Shape().Registers/8, 2)
			strips(1, 2)
			return
		case m.Shape().Registers >= 32:
			strips(4, 2, 1)
		default:
			when(m, m.Arg("b.N"), Greater, 1, func() { strips(2, 2, 1) })
			strips(4, 1)
		}
		strips(1, 1)
	})
}

// microDot computes height by width elements of C. Each has two sums, which
// hides the step's latency and keeps the order the same for every shape. left is
// how many columns there are from c on.
func microDot(f *folder, band band, b, c, left Int, height, width int, tail Tail) {
	m, e, bytes := f.m, f.Elem(), f.m.Shape().Bytes
	sums := [2][]Vec{regs(m, height*width), regs(m, height*width)}
	x, loaded := m.Reg(), regs(m, width)
	y := loaded
	if f.step.squares {
		loaded, y = loaded[:1], []Vec{loaded[0], x}
	}
	for _, sum := range slices.Concat(sums[:]...) {
		f.Zero(sum)
	}
	rows, cols, k := m.Rows(band.a, m.Arg("b.ARow"), height), m.Rows(b, m.Arg("b.BPanel"), width), m.Var(m.Arg("b.K"))
	fold := func(sums []Vec, part Tail, disp int) {
		load := func(dst Vec, from Rows, i int, streams bool) {
			if streams && disp%64 == 0 {
				m.Prefetch(from.At(i, disp+prefetchDistance))
			}
			part.Load(dst, from.At(i, disp))
		}
		for j := range loaded {
			load(y[j], cols, j, height == 1)
		}
		for i := range height {
			load(x, rows, i, true)
			for j := range y {
				f.fold(sums[j*height+i], x, y[j])
			}
		}
	}
	next := func(vectors int) {
		rows.Advance(vectors * bytes)
		cols.Advance(vectors * bytes)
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
	for j := range width {
		if j > 0 {
			out.Advance(m.Arg("b.CCol"))
		}
		column := sums[0][j*height:][:height]
		if f.step.addend {
			f.add(v, column, func() func(Vec, int) {
				offset := m.Var(j)
				m.Do(Add, offset, m.Arg("b.N"))
				m.Do(Sub, offset, left)
				m.Do(Mul, offset, m.Arg("b.DCol"))
				d := band.addend(offset, height)
				return func(dst Vec, i int) { v.LoadOne(dst, d.At(i, 0)) }
			})
		}
		f.finish(v, column, func(dst Vec, i int) { v.LoadOne(dst, out.At(i, 0)) })
		for i, sum := range column {
			v.StoreOne(out.At(i, 0), sum)
		}
	}
}

// pairs folds several pairs of rows side by side, a term at a time, since that is a tile's order.
func pairs(m Machine, s *step, e Elem) {
	f, height := s.folder(m, m.Vector(e, 16)), constantOf("PairRows")
	while(m, m.Arg("b.M"), Greater, 0, func() {
		sums, x, y := regs(m, height), m.Reg(), m.Reg()
		for _, sum := range sums {
			f.Zero(sum)
		}
		a, b := m.Rows(m.Arg("b.A"), m.Arg("b.ARow"), height), m.Rows(m.Arg("b.B"), m.Arg("b.ARow"), height)
		repeat(m, m.Var(m.Arg("b.K")), func() {
			for i, sum := range sums {
				f.LoadOne(x, a.At(i, 0))
				f.LoadOne(y, b.At(i, 0))
				f.fold(sum, x, y)
			}
			a.Advance(e.Size)
			b.Advance(e.Size)
		})
		c := m.Var(m.Arg("b.C"))
		f.finish(f, sums, func(dst Vec, i int) { f.LoadOne(dst, at(c, i*e.Size)) })
		for i, sum := range sums {
			f.StoreOne(at(c, i*e.Size), sum)
		}
		advance(m, m.Arg("b.A"), m.Arg("b.ARow"), height)
		advance(m, m.Arg("b.B"), m.Arg("b.ARow"), height)
		m.Do(Add, m.Arg("b.C"), height*e.Size)
		m.Do(Sub, m.Arg("b.M"), height)
	})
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
	var nextD Int
	if f.step.addend {
		nextD = m.Var(m.Arg("b.D"))
	}
	repeat(m, m.Var(m.Arg("b.Batch")), func() {
		rows := m.Rows(b, m.Arg("b.BStep"), depth)
		for k, y := range rowsOfB {
			if k*f.Lanes()*f.Elem().Size%64 == 0 {
				m.Prefetch(rows.At(k, prefetchDistance))
			}
			tail.Load(y, rows.At(k, 0))
		}
		row, c := m.Rows(nextA, m.Arg("b.AStep"), depth), m.Var(nextC)
		var d Int
		if f.step.addend {
			d = m.Var(nextD)
		}
		repeat(m, m.Var(m.Arg("b.M")), func() {
			m.Prefetch(row.At(0, prefetchDistance))
			m.Prefetch(at(c, prefetchDistance))
			f.Zero(sum)
			for k, y := range rowsOfB {
				f.fold(sum, f.element(x, row.At(k, 0)), y)
			}
			if f.step.addend {
				when(m, d, NotEqual, 0, func() {
					tail.Load(x, at(d, 0))
					f.Do(Add, sum, sum, x)
					m.Do(Add, d, m.Arg("b.DRow"))
				})
			}
			f.finish(f, []Vec{sum}, func(dst Vec, _ int) { tail.Load(dst, at(c, 0)) })
			tail.Store([]Mem{at(c, 0)}, []Vec{sum})
			row.Advance(m.Arg("b.ARow"))
			m.Do(Add, c, m.Arg("b.CRow"))
		})
		m.Do(Add, nextA, m.Arg("b.ABatch"))
		m.Do(Add, b, m.Arg("b.BBatch"))
		m.Do(Add, nextC, m.Arg("b.CBatch"))
		if f.step.addend {
			m.Do(Add, nextD, m.Arg("b.DBatch"))
		}
	})
}
