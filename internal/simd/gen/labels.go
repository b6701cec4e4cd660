package main

import "fmt"

// A labeller is a back end's part in simd.Labels.
type labeller interface {
	makeKeys(size int)
	countEight()
	loadKey(src Mem) Int
	// addPiece adds 1, 2 or a whole vector of floats of type e to as many float64.
	addPiece(dst, src Mem, e Elem, lanes int)
}

// labels emits simd.Labels. AVX-512 inherits AVX2's, which wait for memory and not for arithmetic.
func (u *unit) labels(l labeller, fewClasses int) {
	for size := 1; size <= 8; size *= 2 {
		field := fmt.Sprintf("Labels.Keys[%d]", lg(size))
		name := u.function(fmt.Sprintf("makeKeys%d", 8*size),
			"(keys *uint32, labels unsafe.Pointer, n, radix int) (greatest uint64)", func() { l.makeKeys(size) })
		u.assign(field, fmt.Sprintf("inEights(%d, %s, s.%s)", size, name, field))
	}
	u.kernel("Labels.CountEight", "countEight", "(counts *[8]int, src unsafe.Pointer, n, first int)", l.countEight)
	u.assign("Labels.FewClasses", fewClasses)
	for i, e := range []Elem{F32, F64} {
		u.kernel(fmt.Sprintf("Labels.AddRows[%d]", i), "addRows"+e.Name,
			"(table, src unsafe.Pointer, keys *uint32, rows *int, n, columns, tableRow, srcRow int)", func() { addRows(u, l, e) })
	}
}

// eachEight runs body for each eight keys and their labels of size bytes.
func eachEight(m Machine, size int, body func(keys, labels Mem)) {
	keys, labels, eights := m.Var(m.Arg("keys")), m.Var(m.Arg("labels")), m.Var(m.Arg("n"))
	m.Do(ShiftLeft, eights, -3)
	repeat(m, eights, func() {
		m.Prefetch(at(labels, prefetchDistance))
		body(at(keys, 0), at(labels, 0))
		m.Do(Add, keys, 32)
		m.Do(Add, labels, 8*size)
	})
}

// eachVectorOfBytes is the loop of countEight.
func eachVectorOfBytes(m Machine, body func(src Mem)) {
	src, vectors := m.Var(m.Arg("src")), m.Var(m.Arg("n"))
	m.Do(ShiftLeft, vectors, -lg(m.Shape().Bytes))
	repeat(m, vectors, func() {
		m.Prefetch(at(src, 2*prefetchDistance)) // the next block: this one is read several times
		body(at(src, 0))
		m.Do(Add, src, m.Shape().Bytes)
	})
}

// addRows has a loop for each short width. A row is always cut into the same pieces, with no masks,
// so that a load of a cell can take its value from the store before it.
func addRows(m Machine, l labeller, e Elem) {
	const shortRow, keysAhead = 4, 16
	table, src, keys, rows := m.Var(m.Arg("table")), m.Var(m.Arg("src")), m.Var(m.Arg("keys")), m.Var(m.Arg("rows"))
	n, tableRow, srcRow := m.Var(m.Arg("n")), m.Var(m.Arg("tableRow")), m.Var(m.Arg("srcRow"))
	lanes := m.Shape().Bytes / F64.Size
	row := func(base, index, stride Int) Int {
		m.Do(Mul, index, stride)
		m.Do(Add, index, base)
		return index
	}
	add := func(to, from Int, columns int) {
		for done, piece := 0, lanes; done < columns; done += piece {
			for piece > columns-done {
				piece /= 2
			}
			m.Scope(func() { l.addPiece(at(to, done*F64.Size), at(from, done*e.Size), e, piece) })
		}
	}
	choose(m, m.Arg("columns"), multiples(1, shortRow+1), func(i int) {
		repeat(m, n, func() {
			coming := row(table, l.loadKey(at(keys, 4*keysAhead)), tableRow)
			if m.Prefetch(at(coming, 0)); i > 1 { // the cell may straddle two lines
				m.Prefetch(at(coming, i*F64.Size))
			}
			to, from := row(table, l.loadKey(at(keys, 0)), tableRow), row(src, m.Load64(at(rows, 0)), srcRow)
			m.Do(Add, keys, 4)
			m.Do(Add, rows, 8)
			if i < shortRow {
				m.Prefetch(at(from, prefetchDistance))
				add(to, from, i+1)
				return
			}
			left := m.Var(m.Arg("columns"))
			for _, step := range []int{16, 4, 1} {
				while(m, left, AtLeast, step, func() {
					for line := 0; line+64 <= step*e.Size; line += 64 {
						m.Prefetch(at(from, prefetchDistance+line))
					}
					add(to, from, step)
					m.Do(Add, to, step*F64.Size)
					m.Do(Add, from, step*e.Size)
					m.Do(Sub, left, step)
				})
			}
		})
	})
}
