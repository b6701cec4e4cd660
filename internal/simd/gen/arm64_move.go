package main

import "fmt"

// moves emits the kernels that rearrange bytes.
func (a *arm64) moves(u *unit) {
	u.copies()
	u.kernel("Shuffle", "shuffle", "(dst, src unsafe.Pointer, dstStep, srcStep, n int, lo, hi uint64)", a.shuffle)
	for size := 1; size <= 8; size *= 2 {
		u.kernel(fmt.Sprintf("Transpose[%d]", lg(size)), fmt.Sprintf("transpose%d", 8*size),
			"(dst, src unsafe.Pointer, dstRow, srcRow, rows, cols int)", func() { a.transpose(size) })
	}
}

func (a *arm64) shuffle() {
	dst, src, order := a.Var(a.Arg("dst")), a.Var(a.Arg("src")), a.Reg()
	for i, half := range []string{"lo", "hi"} {
		a.op("VMOV %v, V%d.D[%d]", a.read(a.Arg(half)), order, i)
	}
	repeat(a, a.Var(a.Arg("n")), func() {
		t := a.loaded(at(src, 0), 16)
		a.lookUp(t[0], t, order)
		a.transferAll(storing, t, at(dst, 0), 16)
		a.Do(Add, dst, a.Arg("dstStep"))
		a.Do(Add, src, a.Arg("srcStep"))
	})
}

// transpose covers the matrix with square blocks, whose rows are one register or two.
func (a *arm64) transpose(size int) {
	side := min(32/size, 8)
	t := arrangement{size, min(side*size, 16)}
	n := t.bytes / size
	dstRow, srcRow := a.Var(a.Arg("dstRow")), a.Var(a.Arg("srcRow"))
	dst, src := a.Rows(a.Arg("dst"), dstRow, side), a.Rows(a.Arg("src"), srcRow, side)
	overlapped(a, a.Arg("rows"), side, func(i Int) {
		overlapped(a, a.Arg("cols"), side, func(j Int) {
			corner := func(rows Rows, stride, row, col Int) func(row int) Mem {
				p := a.compute("MADD %v, %v, %v", stride, rows.At(0, 0).Base, row)
				p = a.compute("ADD %v<<%d, %v", col, lg(size), p)
				return func(row int) Mem { return Mem{p, rows.At(row, 0).Index, 1, 0} }
			}
			from, to := corner(src, srcRow, i, j), corner(dst, dstRow, j, i)
			coming := corner(src, srcRow, a.compute("ADD $%d, %v", 2*side, i), j)
			var block [][]Vec
			for row := range side {
				a.Prefetch(coming(row))
				block = append(block, a.loaded(from(row), side*size))
			}
			spare := regs(a, n)
			for part := range side / n {
				columns := make([][]Vec, n)
				for first := 0; first < side; first += n {
					var square []Vec
					for _, row := range block[first:][:n] {
						square = append(square, row[part])
					}
					square, spare = a.transposeSquare(t, square, spare)
					for k, r := range square {
						columns[k] = append(columns[k], r)
					}
				}
				for k, column := range columns {
					a.transferAll(storing, column, to(part*n+k), side*size)
				}
			}
		})
	})
}

// transposeSquare returns the columns of rows, and the registers that are then spare.
// Each round of interleaving moves one bit from the row index to the column index.
func (a *arm64) transposeSquare(t arrangement, rows, spare []Vec) (_, _ []Vec) {
	for range lg(len(rows)) {
		for i, r := range spare {
			a.same(fmt.Sprint("zip", 1+i%2), t, r, rows[i/2], rows[(i+len(rows))/2])
		}
		rows, spare = spare, rows
	}
	return rows, spare
}
