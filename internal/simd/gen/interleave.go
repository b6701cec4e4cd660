package main

// A squarer is a Machine that can transpose squares whose rows have 16 bytes. A vector holds one row
// of as many squares as fit.
type squarer interface {
	loadPieces(dst Vec, src []Mem)
	storePieces(dst []Mem, src Vec)
	transposeSquares(size int, rows []Vec) (columns []Vec)
}

func (u *unit) interleavings(e Elem) {
	u.kernel(e.Name+".Matrices.Interleave", "interleave"+e.Name, "(x Interleaving)", func() { interleave(u, e, true) })
	u.kernel(e.Name+".Matrices.Deinterleave", "deinterleave"+e.Name, "(x Interleaving)", func() { interleave(u, e, false) })
}

// interleave copies into the tile or out of it, a vector of lanes at a time.
func interleave(u *unit, e Elem, in bool) {
	v, s, side := u.Vector(e, u.Shape().Bytes), u.Machine.(squarer), 16/e.Size
	coming := u.Var(u.Arg("x.Data"))
	u.Do(Add, coming, u.Arg("x.Ahead"))

	// bySquares takes contiguous elements, side of them from each matrix.
	bySquares := func(matrices []Int, line Int) {
		overlapped(u, u.Arg("x.N"), side, func(j Int) {
			for ahead := 0; ahead < 16*v.Lanes(); ahead += 64 {
				u.Prefetch(at(coming, ahead))
			}
			u.Do(Add, coming, 16*v.Lanes())
			tile := u.Var(j)
			u.Do(Mul, tile, u.Arg("x.TileStep"))
			u.Do(Add, tile, line)
			pieces := func(row int) (places []Mem) {
				for lane := row; lane < v.Lanes(); lane += side {
					places = append(places, Mem{matrices[lane], j, e.Size, 0})
				}
				return places
			}
			rows := regs(u, side)
			if in {
				for row, r := range rows {
					s.loadPieces(r, pieces(row))
				}
				for _, r := range s.transposeSquares(e.Size, rows) {
					v.Store(at(tile, 0), r)
					u.Do(Add, tile, u.Arg("x.TileStep"))
				}
				return
			}
			for _, r := range rows {
				v.Load(r, at(tile, 0))
				u.Do(Add, tile, u.Arg("x.TileStep"))
			}
			for row, r := range s.transposeSquares(e.Size, rows) {
				s.storePieces(pieces(row), r)
			}
		})
	}
	byElements := func(matrices []Int, line Int) {
		tile, offset := u.Var(line), u.Var(0)
		repeat(u, u.Var(u.Arg("x.N")), func() {
			u.Prefetch(at(coming, 0))
			u.Do(Add, coming, u.Shape().Bytes)
			for lane, matrix := range matrices {
				dst, src := at(tile, lane*e.Size), Mem{matrix, offset, 1, 0}
				if !in {
					dst, src = src, dst
				}
				u.Copy(dst, src, e.Size)
			}
			u.Do(Add, tile, u.Arg("x.TileStep"))
			u.Do(Add, offset, u.Arg("x.Step"))
		})
	}
	eachLine := func(copyLine func(matrices []Int, line Int)) {
		while(u, u.Arg("x.Lanes"), Greater, 0, func() {
			line, data := u.Local(u.Arg("x.Tile")), u.Local(u.Arg("x.Data"))
			repeat(u, u.Local(u.Arg("x.Lines")), func() {
				matrices, offsets, base := make([]Int, v.Lanes()), u.Var(u.Arg("x.Offsets")), u.Var(data)
				for lane := range matrices {
					matrices[lane] = u.Load64(at(offsets, 8*lane))
					u.Do(Add, matrices[lane], base)
				}
				copyLine(matrices, line)
				u.Do(Add, line, u.Arg("x.TileLine"))
				u.Do(Add, data, u.Arg("x.Line"))
			})
			u.Do(Add, u.Arg("x.Tile"), u.Shape().Bytes)
			u.Do(Add, u.Arg("x.Offsets"), 8*v.Lanes())
			u.Do(Sub, u.Arg("x.Lanes"), v.Lanes())
		})
	}
	when(u, u.Arg("x.Step"), Equal, e.Size, func() {
		when(u, u.Arg("x.N"), AtLeast, side, func() {
			eachLine(bySquares)
			u.Return()
		})
	})
	eachLine(byElements)
}

func (x *x86) loadPieces(dst Vec, src []Mem) {
	x.op("VMOVUPS", src[0], xmm(dst))
	x.op("VINSERTF128", imm(1), src[1], dst, dst)
}

func (x *x86) storePieces(dst []Mem, src Vec) {
	x.op("VMOVUPS", xmm(src), dst[0])
	x.op("VEXTRACTF128", imm(1), src, dst[1])
}

func (x *x86) transposeSquares(size int, rows []Vec) []Vec {
	spare := regs(x, len(rows))
	for range lg(len(rows)) {
		for i, r := range spare {
			x.op("VPUNPCK"+"LH"[i%2:][:1]+map[int]string{4: "DQ", 8: "QDQ"}[size], rows[(i+len(rows))/2], rows[i/2], r)
		}
		rows, spare = spare, rows
	}
	return rows
}

func (a *arm64) loadPieces(dst Vec, src []Mem)  { a.transfer(loading, dst, src[0], 16) }
func (a *arm64) storePieces(dst []Mem, src Vec) { a.transfer(storing, src, dst[0], 16) }

func (a *arm64) transposeSquares(size int, rows []Vec) []Vec {
	columns, _ := a.transposeSquare(lanesOf(size), rows, regs(a, len(rows)))
	return columns
}
