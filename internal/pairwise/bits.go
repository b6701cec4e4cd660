package pairwise

import (
	"unsafe"

	"gokern/internal/bitmap"
	"gokern/internal/gemm"
	"gokern/internal/metric"
	"gokern/internal/simd"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// countBits fills the tile c with a metric that counts. The ones that two rows share, and those
// that each has, give the rest of their table.
func (t *Tiler) countBits(c gemm.Matrix) {
	t.measure(func(*Window) {}) // preparing the bits counts them
	common := t.spare[0]
	t.fold(common, simd.CommonBits, packedBits, packedBits, false)
	if t.Ratio != nil {
		t.quotient = t.Ratio.OfCounts(t.Total)
		simd.Active().Quotient(simd.Elementwise{A: common.Data, B: unsafe.Pointer(&t.Across.sums[0]), C: c.Data, U: unsafe.Pointer(&t.Down.sums[0]),
			P: unsafe.Pointer(&t.quotient), M: t.Down.Len, N: t.Across.Len, ARow: common.Row, CRow: c.Row, URow: 8})
		return
	}
	for i, x := range t.Down.sums[:t.Down.Len] {
		row, counts, rest := floats(c, i, t.Across.Len), unsafe.Slice((*int)(common.At(i, 0)), t.Across.Len), t.Total-x
		for j, y := range t.Across.sums[:len(row)] {
			tt := float64(counts[j])
			row[j] = t.OfTable(metric.Table{TT: tt, TF: x - tt, FT: y - tt, FF: rest - (y - tt)})
		}
	}
}

// prepareBits takes a piece whose columns are words.
func (t *Tiler) prepareBits(dst gemm.Matrix, p piece) {
	if t.Packed {
		t.padWords(dst, p)
	} else {
		t.bits(dst, p, 64*p.k, min(64*(p.k+p.cols), t.D))
	}
	t.countOnes(dst, p)
}

// hasWholeWords reports whether a window's rows can be read as words where they lie.
func (t *Tiler) hasWholeWords(s *Window) bool { return t.Packed && t.D%64 == 0 && s.shown().Col == 1 }

// wordsInPlace is prepareBits without the copy.
func (t *Tiler) wordsInPlace(p piece) gemm.Matrix {
	words := p.window.shown().From(p.i, 8*p.k)
	words.Type, words.Col = array.Int64.Type(), 8
	t.countOnes(words, p)
	return words
}

// padWords copies a piece of packed rows, with zeros to fill the last word.
func (t *Tiler) padWords(dst gemm.Matrix, p piece) {
	for i := range p.rows {
		*(*uint64)(dst.At(i, p.cols-1)) = 0
	}
	dst.Type, dst.Col = array.Uint8.Type(), 1
	gemm.Convert(t.w, dst, p.window.shown().From(p.i, 8*p.k), p.rows, min(8*p.cols, t.Columns()-8*p.k), array.Auto)
}

// countOnes adds the ones of a piece's words to its rows' sums, which the first piece starts.
func (t *Tiler) countOnes(words gemm.Matrix, p piece) {
	defer t.w.Release(t.w.Mark())
	counts, sums := parallel.Make[int](t.w, p.rows), p.window.sums[p.i:][:p.rows]
	simd.Active().I64.Steps[simd.CommonBits].Dot(simd.Block{A: words.Data, B: unsafe.Pointer(&allOnes), C: unsafe.Pointer(&counts[0]),
		Batch: 1, M: p.rows, N: 1, K: p.cols, ARow: words.Row, CRow: 8})
	if p.k == 0 {
		clear(sums)
	}
	for i, count := range counts {
		sums[i] += float64(count)
	}
}

var allOnes = func() (words [maxDepth]int) {
	for i := range words {
		words[i] = -1
	}
	return words
}()

// bits writes the truth of coordinates [lo, hi) of a piece's rows to the rows of dst.
func (t *Tiler) bits(dst gemm.Matrix, p piece, lo, hi int) {
	src, width := p.window.shown().From(p.i, lo), hi-lo
	all := bitmap.Source{Test: bitmap.TestOf(src.Type), Data: src.Data,
		Nest: array.Nest{}.Push(array.Over(p.rows, 0, src.Row)).Push(array.Over(width, 0, src.Col))}
	defer t.w.Release(t.w.Mark())
	stream := parallel.Make[uint64](t.w, p.rows*width/64+2)
	all.Fill(t.w, stream, 0, p.rows*width)
	for i := range p.rows {
		row := unsafe.Slice((*uint64)(dst.At(i, 0)), array.Ceil(width, 64))
		for j := range row {
			row[j] = bitmap.WordAt(stream, i*width+64*j) & (1<<uint(width-64*j) - 1)
		}
	}
}
