package main

import "fmt"

// moves emits the kernels that rearrange bytes. AVX-512 inherits most of them.
func (x *x86) moves(u *unit) {
	u.copies()
	u.kernel("Shuffle", "shuffle", "(dst, src unsafe.Pointer, dstStep, srcStep, n int, lo, hi uint64)", x.shuffle)
	x.transpositions(u, 1, 2, 4, 8)
	for _, size := range []int{4, 8} {
		u.kernel(fmt.Sprintf("TransposeNarrow[%d]", lg(size)), fmt.Sprintf("transposeNarrow%d", 8*size),
			transposing, func() { x.transposeNarrow(size) })
	}
}

const transposing = "(dst, src unsafe.Pointer, dstRow, srcRow, rows, cols int)"

func (x *x86) transpositions(u *unit, sizes ...int) {
	for _, size := range sizes {
		u.kernel(fmt.Sprintf("Transpose[%d]", lg(size)), fmt.Sprintf("transpose%d", 8*size), transposing, func() { x.transpose(size) })
	}
}

func (x *x86) shuffle() {
	dst, src, order, t := x.Var(x.Arg("dst")), x.Var(x.Arg("src")), xmm(x.Reg()), xmm(x.Reg())
	dstStep, srcStep := x.Var(x.Arg("dstStep")), x.Var(x.Arg("srcStep"))
	x.op("VMOVQ", x.Arg("lo"), order)
	x.op("VPINSRQ", imm(1), x.Arg("hi"), order, order)
	repeat(x, x.Var(x.Arg("n")), func() {
		x.op("VMOVUPS", at(src, 0), t)
		x.op("VPSHUFB", order, t, t)
		x.op("VMOVUPS", t, at(dst, 0))
		x.Do(Add, dst, dstStep)
		x.Do(Add, src, srcStep)
	})
}

// transpose covers the matrix with square blocks. Those of 4 and 8 bytes have whole cache lines for
// sides if they can, so that no line is needed twice.
func (x *x86) transpose(size int) {
	if side := 64 / size; size >= 4 {
		when(x, x.Arg("rows"), AtLeast, side, func() {
			when(x, x.Arg("cols"), AtLeast, side, func() {
				x.squares(side, size, func(dst, src Int) { x.transposeLines(dst, src, size) })
				x.Return()
			})
		})
	}
	side := min(32/size, 8)
	x.squares(side, size, func(dst, src Int) {
		to, from := x.Rows(dst, x.Arg("dstRow"), side), x.Rows(src, x.Arg("srcRow"), side)
		for first := 0; first < side; first += 16 / size {
			x.Scope(func() { x.transposeColumns(to, from, first, side, size) })
		}
	})
}

// squares calls block with the corners of each square, which it may change. It prefetches the rows of a
// later square on either side, since they are too many streams for the hardware.
func (x *x86) squares(side, size int, block func(dst, src Int)) {
	corner := func(base, stride string, row, col Int) Int {
		p := x.Var(row)
		x.Do(Mul, p, x.Arg(stride))
		x.Do(Add, p, x.Arg(base))
		x.op("LEAQ", Mem{Base: p, Index: col, Scale: size}, p)
		coming, step := x.Var(p), x.Var(x.Arg(stride))
		advance(x, coming, step, 16)
		for range side {
			x.Prefetch(at(coming, side*size-1))
			x.Do(Add, coming, step)
		}
		return p
	}
	overlapped(x, x.Arg("rows"), side, func(i Int) {
		overlapped(x, x.Arg("cols"), side, func(j Int) { block(corner("dst", "dstRow", j, i), corner("src", "srcRow", i, j)) })
	})
}

// transposeLines does a square of 64 bytes a side, in strips that are a vector wide in dst.
func (x *x86) transposeLines(dst, src Int, size int) {
	side, lanes := 16/size, x.shape.Bytes/size
	srcRow, dstRow := x.Var(x.Arg("srcRow")), x.Var(x.Arg("dstRow"))
	pieces := x.shape.Bytes / 16
	for strip := 0; strip < 64; strip += x.shape.Bytes {
		for first := 0; first < 4; first += pieces {
			x.Scope(func() {
				rows, from, to := regs(x, pieces*side), x.Var(src), x.Var(dst)
				for row := range lanes {
					for p := range pieces {
						x.loadPiece(rows[p*side+row%side], row/side, at(from, 16*(first+p)))
					}
					x.Do(Add, from, srcRow)
				}
				if first > 0 {
					advance(x, to, dstRow, first*side)
				}
				for p := range pieces {
					x.Scope(func() {
						for _, r := range x.transposeSquares(size, rows[p*side:][:side]) {
							x.op("VMOVUPS", r, at(to, strip))
							x.Do(Add, to, dstRow)
						}
					})
				}
			})
		}
		advance(x, src, srcRow, lanes)
	}
}

// loadPiece loads 16 bytes into one part of a vector. Part 0 must come first.
func (x *x86) loadPiece(dst Vec, part int, src Mem) {
	switch {
	case part == 0:
		x.op("VMOVUPS", src, xmm(dst))
	case x.evex():
		x.op("VINSERTF32X4", imm(part), src, dst, dst)
	default:
		x.op("VINSERTF128", imm(part), src, dst, dst)
	}
}

// transposeNarrow takes the first 16 bytes of each row, and unless those are all, the last.
func (x *x86) transposeNarrow(size int) {
	side, across := 32/size, 16/size
	rest := x.Var(x.Arg("cols"))
	x.Do(Sub, rest, across)
	restRows := x.Var(rest)
	x.Do(Mul, restRows, x.Arg("dstRow"))
	x.Do(Mul, rest, size)
	overlapped(x, x.Arg("rows"), side, func(i Int) {
		src, dst := x.Var(i), x.Var(x.Arg("dst"))
		x.Do(Mul, src, x.Arg("srcRow"))
		x.Do(Add, src, x.Arg("src"))
		x.op("LEAQ", Mem{Base: dst, Index: i, Scale: size}, dst)
		for line := 0; line < side*32; line += 64 {
			x.Prefetch(at(src, prefetchDistance+line))
		}
		from, to := x.Rows(src, x.Arg("srcRow"), side), x.Rows(dst, x.Arg("dstRow"), across)
		x.Scope(func() { x.transposeColumns(to, from, 0, side, size) })
		when(x, rest, NotEqual, 0, func() {
			from.Advance(rest)
			to.Advance(restRows)
			x.transposeColumns(to, from, 0, side, size)
		})
	})
}

// transposeColumns does the columns from first on that share 16 bytes. Each
// round of interleaving moves one bit from the row index to the column index.
// The loads make the round that would cross the halves of a register.
func (x *x86) transposeColumns(dst, src Rows, first, side, size int) {
	n, width := min(16/size, side), max(side*size, 16)
	rows, spare := regs(x, n), regs(x, n)
	for i, r := range rows {
		x.op(map[bool]string{true: "VMOVQ", false: "VMOVUPS"}[size == 1], src.At(i, first*size), xmm(r))
		if width == 32 {
			x.op("VINSERTF128", imm(1), src.At(i+n, first*size), ymm(r), ymm(r))
		}
	}
	lanes := map[int]string{1: "BW", 2: "WD", 4: "DQ", 8: "QDQ"}[size]
	for round := range lg(n) {
		halves := []string{"L", "H"}
		if size == 1 && round == 0 {
			halves = halves[:1] // the loads filled only that half
		}
		next := spare[:0]
		for i, a := range rows[:len(rows)/2] {
			for _, half := range halves {
				next = spare[:len(next)+1]
				x.op("VPUNPCK"+half+lanes, rows[i+len(rows)/2].(vreg).as(width), a.(vreg).as(width), next[len(next)-1].(vreg).as(width))
			}
		}
		rows, spare = next, rows
	}
	for i, r := range rows {
		if size == 1 {
			x.op("VMOVQ", xmm(r), dst.At(2*i, 0))
			x.op("VMOVHPS", xmm(r), dst.At(2*i+1, 0))
		} else {
			x.op("VMOVUPS", r.(vreg).as(width), dst.At(first+i, 0))
		}
	}
}

func (x *x86) picks(u *unit) {
	for _, size := range []int{4, 8} {
		u.kernel(fmt.Sprintf("Pick[%d]", lg(size)), fmt.Sprintf("pick%d", 8*size),
			"(dst, src unsafe.Pointer, srcStep, n, vectors, first, step int)", func() { x.pick(size) })
	}
}

// pick permutes each source vector by the same indices, of which only the low
// bits count, and keeps the lanes whose index lies in that vector.
func (x *x86) pick(size int) {
	v, parts := x.Vector(F32, x.shape.Bytes), size/4
	var items, offsets []uint64
	for i := range v.Lanes() {
		items, offsets = append(items, uint64(i/parts)), append(offsets, uint64(i%parts))
	}
	index, t, picked := x.Reg(), x.Reg(), x.Reg()
	v.SplatBits(index, x.Arg("step"))
	x.op("VPMULLD", v.Const(items...), index, index)
	v.SplatBits(t, x.Arg("first"))
	v.Do(AddBits, index, index, t)
	v.Shift(index, index, parts-1)
	v.Do(AddBits, index, index, v.Const(offsets...))
	choose(x, x.Arg("vectors"), multiples(1, constantOf("MaxPick")), func(more int) {
		var masks []Mask
		for i := range more {
			var m Mask = x.avo.K()
			if !x.evex() {
				m = x.Reg()
			}
			x.op("VPCMPGTD", v.Const(uint64((i+1)*v.Lanes()-1)), index, m)
			masks = append(masks, m)
		}
		dst, src := x.Var(x.Arg("dst")), x.Var(x.Arg("src"))
		repeat(x, x.Var(x.Arg("n")), func() {
			for line := 0; line < (more+1)*x.shape.Bytes; line += 64 {
				x.Prefetch(at(src, prefetchDistance+line))
			}
			x.op("VPERMD", at(src, 0), index, picked)
			for i, m := range masks {
				x.op("VPERMD", at(src, (i+1)*x.shape.Bytes), index, t)
				v.Select(picked, m, t, picked)
			}
			v.Store(at(dst, 0), picked)
			x.Do(Add, dst, x.shape.Bytes)
			x.Do(Add, src, x.Arg("srcStep"))
		})
	})
}
