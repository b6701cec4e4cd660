package main

import "fmt"

// This file has the kernels that build and walk a k-d tree. See simd.Tree.

func (u *unit) trees(e Elem) {
	v := u.Vector(e, u.Shape().Bytes)
	u.kernel(e.Name+".Classify", "classify"+e.Name, "(dst *uint32, src unsafe.Pointer, groups int, pivot unsafe.Pointer)",
		func() { classify(u, v) })
	u.kernel(e.Name+".Extent", "extent"+e.Name, "(box, src unsafe.Pointer, n, columns, column int)", func() { extent(u, v) })
	for _, s := range steps {
		if !s.norm || !s.takes(e) {
			continue
		}
		kernel := func(name string, body func(f *folder)) {
			u.kernel(fmt.Sprintf("%s.Trees[%s].%s", e.Name, s.name, name), "tree"+name+s.name+e.Name, walkParameters+" int",
				func() { body(s.folder(u, v)) })
		}
		kernel("Gaps", gaps)
		kernel("ListLeaf", listLeaf)
		kernel("Reaches", reaches)
		kernel("Survey", survey)
		kernel("CountLeaf", countLeaf)
		kernel("RankLeaf", rankLeaf)
	}
}

// atMostBits returns a bit for each lane of xs, in order, that is at most limit.
func atMostBits(m Machine, v Vector, xs []Vec, limit Vec) (all Int) {
	for i, x := range xs {
		m.Scope(func() {
			bits := v.MaskBits(v.Compare(x, AtMost, limit))
			if i == 0 {
				all = bits
				return
			}
			m.Do(ShiftLeft, bits, i*v.Lanes())
			m.Do(Or, all, bits)
		})
	}
	return all
}

// placesAmong compares two vectors of keys at a time with every key.
func placesAmong(m Machine) {
	const together = 2
	bytes := m.Shape().Bytes
	v := m.Vector(F32, bytes)
	one := held(m, v, v.Const(1))
	places, own, left := m.Var(m.Arg("places")), m.Var(m.Arg("keys")), m.Var(m.Arg("n"))
	while(m, left, Greater, 0, func() {
		keys, counts, other, less := regs(m, together), regs(m, together), m.Reg(), m.Reg()
		for i := range together {
			v.Load(keys[i], at(own, i*bytes))
			v.Zero(counts[i])
		}
		next := m.Var(m.Arg("keys"))
		repeat(m, m.Var(m.Arg("n")), func() {
			v.Splat(other, at(next, 0))
			for i := range together {
				m.Scope(func() { v.Keep(less, v.Compare(other, Less, keys[i]), one) })
				v.Do(AddBits, counts[i], counts[i], less)
			}
			m.Do(Add, next, v.Elem().Size)
		})
		for i, count := range counts {
			v.Store(at(places, i*bytes), count)
		}
		m.Do(Add, own, together*bytes)
		m.Do(Add, places, together*bytes)
		m.Do(Sub, left, together*v.Lanes())
	})
}

func prefetch(m Machine) {
	const line = 64
	next, end := m.Var(m.Arg("p")), m.Var(m.Arg("p"))
	m.Do(Add, end, m.Arg("bytes"))
	m.Do(And, next, -line)
	while(m, next, Less, end, func() {
		m.Prefetch(at(next, 0))
		m.Do(Add, next, line)
	})
}

func classify(m Machine, v Vector) {
	pivot, xs := m.Reg(), regs(m, 32/v.Lanes())
	v.Splat(pivot, at(m.Var(m.Arg("pivot")), 0))
	dst, src := m.Var(m.Arg("dst")), m.Var(m.Arg("src"))
	repeat(m, m.Var(m.Arg("groups")), func() {
		for i, x := range xs {
			v.Load(x, at(src, i*m.Shape().Bytes))
		}
		m.Store32(at(dst, 0), atMostBits(m, v, xs, pivot))
		m.Do(Add, src, 32*v.Elem().Size)
		m.Do(Add, dst, 4)
	})
}

// extent finds the greatest as the least of the negated, as only the minimum passes over NaN.
func extent(m Machine, v Vector) {
	e, bytes := v.Elem(), m.Shape().Bytes
	low, high, x, sign := m.Reg(), m.Reg(), m.Reg(), held(m, v, v.Const(e.signBit()))
	box, column := m.Var(m.Arg("box")), m.Var(m.Arg("src"))
	repeat(m, m.Var(m.Arg("columns")), func() {
		v.Move(low, infinity(v))
		v.Move(high, infinity(v))
		src, left := m.Var(column), m.Var(m.Arg("n"))
		while(m, left, Greater, 0, func() {
			v.Load(x, at(src, 0))
			v.Do(MinNumber, low, x, low)
			v.Do(Xor, x, x, sign)
			v.Do(MinNumber, high, x, high)
			m.Do(Add, src, bytes)
			m.Do(Sub, left, v.Lanes())
		})
		for _, least := range []Vec{low, high} {
			for half := bytes / 2; half >= e.Size; half /= 2 {
				narrow := m.Vector(e, max(half, 16))
				narrow.Upper(x, least, half)
				narrow.Do(MinNumber, least, x, least)
			}
		}
		v.Do(Xor, high, high, sign)
		v.StoreOne(at(box, 0), low)
		v.StoreOne(at(box, boxRow(v)), high)
		m.Do(Add, box, 2*boxRow(v))
		m.Do(Add, column, m.Arg("column"))
	})
}

// boxRow is the bytes from one bound of a box to its next.
func boxRow(v Vector) int { return constantOf("Fanout") * v.Elem().Size }

// coordinates clears sums, and runs body for each coordinate of the queries and the points.
func coordinates(f *folder, sums []Vec, queries, points, pointRow Int, body func(query, point Int)) {
	m := f.m
	for _, sum := range sums {
		f.Zero(sum)
	}
	query, point := m.Var(queries), m.Var(points)
	var period Int
	if f.step.wraps {
		period = m.Var(m.Arg("periods"))
	}
	repeat(m, m.Var(m.Arg("depth")), func() {
		if f.step.wraps {
			f.Splat(f.w, at(period, 0))
			m.Do(Add, period, f.Elem().Size)
		}
		body(query, point)
		m.Do(Add, query, m.Arg("queryRow"))
		m.Do(Add, point, pointRow)
	})
}

// foldGap folds the distance between two intervals, given the start of each less the end of
// the other, negated. It is 0 if they meet, and where infinities leave it undefined.
func foldGap(f *folder, sum, a, b, zero Vec) {
	f.m.Scope(func() {
		var around Vec // the way round the period, from the ends that are farthest apart
		if f.step.wraps {
			around = f.of(Max, a, b)
			f.Do(Sub, around, f.w, around)
		}
		f.Do(MinNumber, a, a, zero)
		if f.Do(MinNumber, a, b, a); f.step.wraps {
			f.Do(MinNumber, a, around, f.abs(a))
		}
	})
	f.fold(sum, a, zero)
}

func gaps(f *folder) {
	m, bytes := f.m, f.m.Shape().Bytes
	sums, zero, far := regs(m, constantOf("Fanout")/f.Lanes()), m.Reg(), m.Var(m.Arg("span"))
	f.Zero(zero)
	coordinates(f, sums, m.Arg("queries"), m.Arg("points"), 2*boxRow(f), func(query, box Int) {
		low, high, a, b := m.Reg(), m.Reg(), m.Reg(), m.Reg()
		f.Splat(low, at(query, 0))
		f.Splat(high, Mem{query, far, 1, 0})
		for i, sum := range sums {
			f.Load(a, at(box, i*bytes))
			f.Load(b, at(box, i*bytes+boxRow(f)))
			f.Do(Sub, a, high, a)
			f.Do(Sub, b, b, low)
			foldGap(f, sum, a, b, zero)
		}
	})
	limit, scores := m.Reg(), m.Var(m.Arg("scores"))
	f.Splat(limit, at(m.Var(m.Arg("limit")), 0))
	for i, sum := range sums {
		f.Store(at(scores, i*bytes), sum)
	}
	m.Return(atMostBits(m, f, sums, limit))
}

// listLeaf has the points across the lanes, and takes one query after another.
func listLeaf(f *folder) {
	m, size, room := f.m, f.Elem().Size, constantOf("ListRoom")
	left, lengths, indices := m.Var(m.Arg("span")), m.Var(0), indicesOf(m, m.Arg("points"), m.Arg("pointRow"))
	while(m, left, NotEqual, 0, func() {
		q := m.Var(0)
		m.PopLowest(q, left)
		sums := regs(m, constantOf("LeafSize")/f.Lanes())
		coordinates(f, sums, element(m, "queries", q, size), m.Arg("points"), m.Arg("pointRow"), func(query, point Int) {
			x, y := m.Reg(), m.Reg()
			f.Splat(x, at(query, 0))
			for i, sum := range sums {
				f.Load(y, at(point, i*m.Shape().Bytes))
				f.fold(sum, x, y)
			}
		})
		limit, index := m.Reg(), m.Reg()
		f.Splat(limit, at(element(m, "limit", q, size), 0))
		list, stored := element(m, "scores", q, 2*room*size), at(element(m, "limitIndex", q, 8), 0)
		length := m.Load64(stored)
		for i, sum := range sums {
			m.Scope(func() {
				f.Load(index, at(indices, i*m.Shape().Bytes))
				ends := []Mem{{list, length, size, 0}, {list, length, size, room * size}}
				m.Do(Add, length, f.Compress(ends, f.Compare(sum, AtMost, limit), []Vec{sum, index}))
			})
		}
		m.Store64(stored, length)
		m.Do(Or, lengths, length)
	})
	m.Return(lengths)
}

// beats tests whether a score and its index come before another pair. Indices are
// compared as the floats that have their bits, which are in the same order.
func beats(v Vector, score, index, otherScore, otherIndex Vec) Mask {
	tied := v.Join(And, v.Compare(score, AtMost, otherScore), v.Compare(index, Less, otherIndex))
	return v.Join(Or, tied, v.Compare(score, Less, otherScore))
}

func reaches(f *folder) {
	m := f.m
	sum, zero, x, a, b := m.Reg(), m.Reg(), m.Reg(), m.Reg(), m.Reg()
	f.Zero(zero)
	coordinates(f, []Vec{sum}, m.Arg("queries"), m.Arg("points"), 2*boxRow(f), func(query, box Int) {
		f.Load(x, at(query, 0))
		f.Splat(a, at(box, 0))
		f.Splat(b, at(box, boxRow(f)))
		f.Do(Sub, a, x, a)
		f.Do(Sub, b, b, x)
		foldGap(f, sum, a, b, zero)
	})
	f.Splat(x, at(indicesOf(m, m.Arg("points"), 2*boxRow(f)), 0))
	f.Load(a, at(m.Var(m.Arg("limit")), 0))
	f.Load(b, at(m.Var(m.Arg("limitIndex")), 0))
	m.Return(f.MaskBits(beats(f, sum, x, a, b)))
}

// survey has no branch on a box, so that the latencies of successive ones overlap.
func survey(f *folder) {
	m := f.m
	limit, zero := m.Reg(), m.Reg()
	f.Load(limit, at(m.Var(m.Arg("limit")), 0))
	f.Zero(zero)
	left, verdicts := m.Var(m.Arg("span")), m.Var(m.Arg("scores"))
	while(m, left, NotEqual, 0, func() {
		i, near, far := m.Var(0), m.Reg(), m.Reg()
		m.PopLowest(i, left)
		coordinates(f, []Vec{near, far}, m.Arg("queries"), element(m, "points", i, f.Elem().Size), 2*boxRow(f), func(query, box Int) {
			x, a, b := m.Reg(), m.Reg(), m.Reg()
			f.Load(x, at(query, 0))
			f.Splat(a, at(box, 0))
			f.Splat(b, at(box, boxRow(f)))
			f.Do(Sub, a, x, a)
			f.Do(Sub, b, b, x)
			if f.Do(Max, x, a, b); f.step.wraps {
				f.Do(Min, x, f.of(Mul, f.w, number(f, 0.5)), x)
			}
			m.Scope(func() { f.fold(far, x, zero) })
			foldGap(f, near, a, b, zero)
		})
		verdict := f.MaskBits(f.Join(And, f.Compare(far, AtMost, limit), f.Compare(far, Less, infinity(f))))
		m.Do(ShiftLeft, verdict, 16)
		m.Do(Or, verdict, f.MaskBits(f.Compare(near, AtMost, limit)))
		m.Store32(Mem{verdicts, i, 4, 0}, verdict)
	})
	m.Return(left)
}

// element returns the address of number i in a parameter whose elements have so many bytes.
func element(m Machine, name string, i Int, bytes int) Int {
	p := m.Var(i)
	m.Do(Mul, p, bytes)
	m.Do(Add, p, m.Arg(name))
	return p
}

// indicesOf returns the row that follows the coordinates.
func indicesOf(m Machine, points, pointRow Int) Int {
	p := m.Var(m.Arg("depth"))
	m.Do(Mul, p, pointRow)
	m.Do(Add, p, points)
	return p
}

// measureLeaf calls use on the scores of a packet for a few points of a leaf at a time.
func measureLeaf(f *folder, use func(sums []Vec)) {
	m, size := f.m, f.Elem().Size
	together := 8 // points, whose sums hide each other's latency
	if f.step.wraps {
		together = 4
	}
	points := m.Var(m.Arg("points"))
	repeat(m, m.Var(constantOf("LeafSize")/together), func() {
		sums := regs(m, together)
		coordinates(f, sums, m.Arg("queries"), points, m.Arg("pointRow"), func(query, point Int) {
			x, y := m.Reg(), m.Reg()
			f.Load(y, at(query, 0))
			for i, sum := range sums {
				f.Splat(x, at(point, i*size))
				f.fold(sum, x, y)
			}
		})
		use(sums)
		m.Do(Add, points, together*size)
	})
}

func countLeaf(f *folder) {
	m := f.m
	count, limit := m.Reg(), m.Reg()
	f.Zero(count)
	f.Load(limit, at(m.Var(m.Arg("limit")), 0))
	measureLeaf(f, func(sums []Vec) {
		one := held(m, f, f.Const(1))
		for _, sum := range sums {
			m.Scope(func() { f.Keep(sum, f.Compare(sum, AtMost, limit), one) })
			f.Do(AddBits, count, count, sum)
		}
	})
	var laneBits []uint64
	for lane := range f.Lanes() {
		laneBits = append(laneBits, 1<<lane)
	}
	asked, before, counts := m.Reg(), m.Reg(), at(m.Var(m.Arg("scores")), 0)
	f.SplatBits(asked, m.Arg("span"))
	f.Do(And, asked, asked, f.Const(laneBits...))
	f.Keep(count, f.Compare(asked, Greater, number(f, 0)), count)
	f.Load(before, counts)
	f.Do(AddBits, count, count, before)
	f.Store(counts, count)
	m.Return(m.Var(0))
}

// rankLeaf measures the whole leaf into scores, and then ranks it if any point may enter.
func rankLeaf(f *folder) {
	m, bytes := f.m, f.m.Shape().Bytes
	least, worst, tile := held(m, f, infinity(f)), m.Reg(), m.Var(m.Arg("scores"))
	measureLeaf(f, func(sums []Vec) {
		for i, sum := range sums {
			f.Store(at(tile, i*bytes), sum)
			f.Do(MinNumber, least, sum, least)
		}
		m.Do(Add, tile, len(sums)*bytes)
	})
	f.Load(worst, at(m.Var(m.Arg("limit")), 0))
	when(m, f.MaskBits(f.Compare(least, AtMost, worst)), NotEqual, 0, func() {
		choose(m, m.Arg("span"), []int{1, 2}, func(i int) {
			if i == 0 {
				keepLeast(m, f, least, worst)
			} else {
				keepInOrder(m, f, worst)
			}
		})
	})
	m.Return(m.Var(0))
}

// measuredRows runs body on the score and the index of each point of a measured leaf.
func measuredRows(m Machine, v Vector, unrolled int, body func(score, index Vec)) {
	tile, indices := m.Var(m.Arg("scores")), indicesOf(m, m.Arg("points"), m.Arg("pointRow"))
	repeat(m, m.Var(constantOf("LeafSize")/unrolled), func() {
		for i := range unrolled {
			m.Scope(func() {
				score, index := m.Reg(), m.Reg()
				v.Load(score, at(tile, i*m.Shape().Bytes))
				v.Splat(index, at(indices, i*v.Elem().Size))
				body(score, index)
			})
		}
		m.Do(Add, tile, unrolled*m.Shape().Bytes)
		m.Do(Add, indices, unrolled*v.Elem().Size)
	})
}

// keepLeast is for one place. It finds the lowest index that has the least score.
func keepLeast(m Machine, v Vector, least, worst Vec) {
	none := held(m, v, infinity(v))
	lowest, before := held(m, v, none), m.Reg()
	measuredRows(m, v, 4, func(score, index Vec) {
		v.Select(index, v.Compare(score, AtMost, least), index, none)
		v.Do(MinNumber, lowest, index, lowest)
	})
	scores, indices := m.Var(m.Arg("limit")), m.Var(m.Arg("limitIndex"))
	v.Load(before, at(indices, 0))
	v.Select(before, beats(v, least, lowest, worst, before), lowest, before)
	v.Do(MinNumber, worst, least, worst)
	v.Store(at(scores, 0), worst)
	v.Store(at(indices, 0), before)
}

// keepInOrder inserts from the last place up, as rank does, but orders equal scores by index.
func keepInOrder(m Machine, v Vector, worst Vec) {
	scores, indices := m.Var(m.Arg("limit")), m.Var(m.Arg("limitIndex"))
	first := m.Var(1)
	m.Do(Sub, first, m.Arg("span"))
	m.Do(Mul, first, m.Shape().Bytes)
	measuredRows(m, v, 1, func(x, i Vec) {
		when(m, v.MaskBits(v.Compare(x, AtMost, worst)), NotEqual, 0, func() {
			score, index, before, beforeIndex := m.Reg(), m.Reg(), m.Reg(), m.Reg()
			place := m.Var(0)
			scoreAt, indexAt := Mem{scores, place, 1, 0}, Mem{indices, place, 1, 0}
			v.Load(index, indexAt)
			m.Scope(func() { v.Select(index, beats(v, x, i, worst, index), i, index) })
			v.Do(MinNumber, score, x, worst)
			while(m, place, NotEqual, first, func() {
				to := m.Var(place)
				m.Do(Sub, place, m.Shape().Bytes)
				v.Load(before, scoreAt)
				v.Load(beforeIndex, indexAt)
				ahead := beats(v, x, i, before, beforeIndex)
				v.Do(Max, score, score, before)
				v.Select(index, ahead, beforeIndex, index)
				v.Store(Mem{scores, to, 1, 0}, score)
				v.Store(Mem{indices, to, 1, 0}, index)
				v.Do(MinNumber, score, x, before)
				v.Select(index, ahead, i, beforeIndex)
			})
			v.Store(scoreAt, score)
			v.Store(indexAt, index)
			v.Load(worst, at(scores, 0))
		})
	})
}

// walkParameters are those of a simd.WalkKernel.
const walkParameters = "(queries, points unsafe.Pointer, queryRow, pointRow, depth, span int, limit, limitIndex, scores, periods unsafe.Pointer)"
