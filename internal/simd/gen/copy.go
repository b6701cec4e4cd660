package main

import "fmt"

// copies emits the kernels that move items of any size.
func (u *unit) copies() {
	u.kernel("CopyRows", "copyRows", "(dst, src unsafe.Pointer, dstRow, srcRow, rows, bytes int)", func() { copyRows(u) })
	u.kernel("Take", "take", "(x Indexed)", func() { indexed(u, false) })
	u.kernel("Put", "put", "(x Indexed)", func() { indexed(u, true) })
	for _, e := range []Elem{F32, F64} {
		u.kernel(fmt.Sprintf("Broadcast[%d]", lg(e.Size)), fmt.Sprint("broadcast", e.Size), "(s Elementwise)", func() { broadcast(u, e) })
	}
}

func broadcast(m Machine, e Elem) {
	v, item := m.Vector(e, m.Shape().Bytes), m.Reg()
	s := newSweep(m, v, m.Arg("s.N"))
	elementwiseRows(m, "AC", func(row map[rune]Int) {
		v.Splat(item, at(row['A'], 0))
		s.row(func(part Tail) { part.Store([]Mem{s.in(row['C'])}, []Vec{item}) })
	})
}

// itemsAhead is how early a long item is prefetched. They are too far apart for
// the hardware to foresee.
const itemsAhead = 8

// overlapped calls body with i = 0, step, 2 step and so on, for a length of at
// least step. The last i is moved back so that its step ends with the length.
func overlapped(m Machine, length Int, step int, body func(i Int)) {
	i, last := m.Var(0), m.Var(length)
	m.Do(Sub, last, step)
	top, end := m.NewLabel(), m.NewLabel()
	m.Label(top)
	m.Scope(func() { body(i) })
	m.Do(Add, i, step)
	m.JumpIf(i, AtMost, last, top)
	m.JumpIf(i, AtLeast, length, end)
	m.Set(i, last)
	m.Jump(top)
	m.Label(end)
}

// bySize has loop emit a loop for each class of size. The loop calls item to
// copy one item: as one piece, as two that overlap, or as a run of them. A
// long item also prefetches the one at coming.
func bySize(m Machine, size Int, loop func(long bool, item func(dst, src, coming Int))) {
	const longest = 128
	var limits []int
	for piece := 1; piece < longest; piece *= 2 {
		limits = append(limits, piece)
		if piece > 1 {
			limits = append(limits, 2*piece-1)
		}
	}
	choose(m, size, append(limits, longest), func(class int) {
		piece, second := 1<<((class+1)/2), m.Var(size)
		m.Do(Sub, second, piece)
		loop(piece >= 32, func(dst, src, coming Int) {
			if piece == longest {
				overlapped(m, size, piece, func(i Int) {
					m.Prefetch(Mem{coming, i, 1, 0})
					m.Prefetch(Mem{coming, i, 1, 64})
					m.Copy(Mem{dst, i, 1, 0}, Mem{src, i, 1, 0}, piece)
				})
				return
			}
			if piece >= 32 {
				m.Prefetch(at(coming, 0))
			}
			m.Copy(at(dst, 0), at(src, 0), piece)
			if class > 0 && class%2 == 0 {
				m.Copy(Mem{dst, second, 1, 0}, Mem{src, second, 1, 0}, piece)
			}
		})
	})
}

func copyRows(m Machine) {
	dst, src := m.Var(m.Arg("dst")), m.Var(m.Arg("src"))
	dstRow, srcRow := m.Var(m.Arg("dstRow")), m.Var(m.Arg("srcRow"))
	ahead := m.Var(srcRow)
	m.Do(Mul, ahead, itemsAhead)
	bySize(m, m.Arg("bytes"), func(_ bool, item func(dst, src, coming Int)) {
		repeat(m, m.Var(m.Arg("rows")), func() {
			coming := m.Var(src)
			m.Do(Add, coming, ahead)
			item(dst, src, coming)
			m.Do(Add, dst, dstRow)
			m.Do(Add, src, srcRow)
		})
	})
}

func indexed(m Machine, put bool) {
	first, packedStep, fullStep := m.Var(m.Arg("x.Full")), m.Var(m.Arg("x.PackedStep")), m.Var(m.Arg("x.FullStep"))
	m.Do(Add, first, m.Arg("x.FullStart"))
	address := func(index Int, disp int) Int {
		full := m.Load64(at(index, disp))
		m.Do(Mul, full, fullStep)
		m.Do(Add, full, first)
		return full
	}
	bySize(m, m.Arg("x.Size"), func(long bool, item func(dst, src, coming Int)) {
		repeat(m, m.Arg("x.Rows"), func() {
			index, packed, n := m.Var(m.Arg("x.Index")), m.Var(m.Arg("x.Packed")), m.Var(m.Arg("x.N"))
			m.Align()
			repeat(m, n, func() {
				full := address(index, 0)
				coming := full
				if long {
					coming = m.Var(full)
					when(m, n, Greater, itemsAhead, func() { m.Set(coming, address(index, 8*itemsAhead)) })
				} else {
					m.Prefetch(at(full, prefetchDistance))
				}
				if put {
					item(full, packed, coming)
				} else {
					item(packed, full, coming)
				}
				m.Do(Add, index, 8)
				m.Do(Add, packed, packedStep)
			})
			m.Do(Add, first, m.Arg("x.FullRow"))
			m.Do(Add, m.Arg("x.Packed"), m.Arg("x.PackedRow"))
		})
	})
}
