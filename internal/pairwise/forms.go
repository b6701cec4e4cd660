package pairwise

import (
	"math"
	"unsafe"

	"gokern/internal/gemm"
	"gokern/internal/simd"
	"gokern/pkg/array"
)

// A form is what a step sees of the rows. Two forms that one metric uses on the
// same side have different slots, so that both stay prepared.
type form struct {
	slot    int
	prepare func(t *Tiler, dst gemm.Matrix, p piece)
}

var (
	raw        = &form{} // the rows as they are
	centred    = &form{1, (*Tiler).prepareCentred}
	scaled     = &form{0, func(t *Tiler, dst gemm.Matrix, p piece) { t.prepareScaled(dst, p, 0) }}
	standard   = &form{0, func(t *Tiler, dst gemm.Matrix, p piece) { t.prepareScaled(dst, p, 2) }}
	whitened   = &form{0, (*Tiler).prepareWhitened}
	packedBits = &form{0, (*Tiler).prepareBits}
	isTrue     = &form{1, func(t *Tiler, dst gemm.Matrix, p piece) { t.prepareTruth(dst, p, true) }}
	isFalse    = &form{0, func(t *Tiler, dst gemm.Matrix, p piece) { t.prepareTruth(dst, p, false) }}
)

// elementwise returns the operands for a map from a piece in src to dst.
func (p piece) elementwise(dst, src gemm.Matrix) simd.Elementwise {
	return simd.Elementwise{A: src.Data, C: dst.Data, M: p.rows, N: p.cols, ARow: src.Row, CRow: dst.Row}
}

// rowSums stores in sums, or adds to them if p does not start its rows, the dot
// product of each row of a with that row of b.
func (p piece) rowSums(arith *simd.Arithmetic, sums unsafe.Pointer, a, b gemm.Matrix, depth int) {
	for k := 0; k < p.cols; k += depth {
		block := simd.Block{A: a.At(0, k), B: b.At(0, k), C: sums, Batch: p.rows, M: 1, N: 1, K: min(depth, p.cols-k),
			ABatch: a.Row, BBatch: b.Row, CBatch: a.Col}
		if p.k+k > 0 {
			block.Flags = simd.Accumulate
		}
		arith.Steps[simd.Product].Dot(block)
	}
}

// wide returns a piece in float64, less the first few of its rows' pivot and mean,
// and then multiplied by columns unless that is nil. Each map gets new scratch: in
// place, a short row's load would wait for the masked store before it.
func (t *Tiler) wide(p piece, shifts int, columns []float64) gemm.Matrix {
	next := func() gemm.Matrix { return t.matrix(array.Float64, p.rows, array.RoundUp(p.cols, 8)) }
	rows, maps := t.read(t.matrix(array.Float64, p.rows, p.cols), p), &simd.Active().F64.Maps
	for _, shift := range [][]float64{p.window.pivots, p.window.means}[:shifts] {
		shifted := next()
		s := p.elementwise(shifted, rows)
		s.U, s.URow, rows = unsafe.Pointer(&shift[p.i]), 8, shifted
		maps[simd.Shift](s)
	}
	if columns != nil {
		weighted := next()
		s := p.elementwise(weighted, rows)
		s.B, rows = unsafe.Pointer(&columns[p.k]), weighted
		maps[simd.Multiply](s)
	}
	return rows
}

// widensInPassing reports whether wide would only convert float32, which kernels can do in their registers.
func (t *Tiler) widensInPassing(shifts int) bool { return t.Work == array.Float32 && shifts == 0 }

// eachPiece calls f on each piece of a window, and frees the scratch that it takes.
func (t *Tiler) eachPiece(s *Window, f func(p piece)) {
	depth, mark := min(t.depth, dotDepth), t.w.Mark()
	group := max(simd.L1/4/(8*depth), 4)
	for i := 0; i < s.Len; i += group {
		for k := 0; k < t.D; k += depth {
			f(piece{s, i, min(group, s.Len-i), k, min(depth, t.D-k)})
			t.w.Release(mark)
		}
	}
}

// measure calls f on each window that has moved, with its values cleared.
func (t *Tiler) measure(f func(s *Window)) {
	for _, s := range [...]*Window{&t.Down, &t.Across} {
		if !s.measured {
			clear(s.sums[:s.Len])
			clear(s.scales[:s.Len])
			f(s)
			s.measured = true
		}
	}
}

// unit is 1 for as many coordinates as eachPiece takes at a time.
var unit = func() (ones [dotDepth]float64) {
	for i := range ones {
		ones[i] = 1
	}
	return ones
}()

// sumRows sets s.sums to the weighted sum of each row, after as many shifts as wide takes.
func (t *Tiler) sumRows(s *Window, shifts int) {
	t.eachPiece(s, func(p piece) {
		weights := &unit[0]
		if t.Weights != nil {
			weights = &t.Weights[p.k]
		}
		p.rowSums(&simd.Active().F64, unsafe.Pointer(&s.sums[p.i]), t.wide(p, shifts, nil), gemm.Matrix{Data: unsafe.Pointer(weights)}, dotDepth)
	})
}

// measureLengths sets s.scales to what gives each row the weighted length 1, about
// its mean if there are shifts. One coordinate, the pivot, comes off first: the
// mean of a row far from the origin would have too few digits.
func (t *Tiler) measureLengths(s *Window, shifts int) {
	f64 := &simd.Active().F64
	if shifts > 0 && t.D > 0 {
		gemm.Convert(t.w, gemm.Contiguous(unsafe.Pointer(&s.pivots[0]), array.Float64, 1), s.shown().From(0, t.Heaviest), s.Len, 1, t.Result)
		t.sumRows(s, 1)
		for i, sum := range s.sums[:s.Len] {
			s.means[i] = sum / t.Total
		}
	}
	t.eachPiece(s, func(p piece) {
		if t.widensInPassing(shifts) {
			sums := gemm.Contiguous(unsafe.Pointer(&s.scales[p.i]), array.Float64, 1)
			simd.Active().WideSquares(p.elementwise(sums, t.read(t.matrix(t.Work, p.rows, p.cols), p)))
			return
		}
		rows := t.wide(p, shifts, t.Roots)
		p.rowSums(f64, unsafe.Pointer(&s.scales[p.i]), rows, rows, dotDepth)
	})
	scale := unsafe.Pointer(&s.scales[0])
	f64.Maps[simd.Root](simd.Elementwise{A: scale, C: scale, M: 1, N: s.Len})
	for i := 0; i < s.Len; i += len(unit) {
		part := unsafe.Pointer(&s.scales[i])
		f64.Maps[simd.Divide](simd.Elementwise{A: unsafe.Pointer(&unit), B: part, C: part, M: 1, N: min(len(unit), s.Len-i)})
	}
	if t.D > 0 && (s.Rows.Type.DType == array.Float64 || t.Weights != nil) {
		t.mendScales(s, shifts)
	}
}

// mendScales measures again, times a power of two, the rows whose squares are out of range.
func (t *Tiler) mendScales(s *Window, shifts int) {
	f64, mark := &simd.Active().F64, t.w.Mark()
	for i, scale := range s.scales[:s.Len] {
		if 0x1p-450 <= scale && scale <= 0x1p450 {
			continue
		}
		by, sum := factorFor(1/(scale*scale)), &s.scales[i]
		for k := 0; k < t.D; k += dotDepth {
			p := piece{s, i, 1, k, min(dotDepth, t.D-k)}
			row := t.matrix(array.Float64, 1, p.cols)
			elementwise := p.elementwise(row, t.wide(p, shifts, t.Roots))
			elementwise.U = gemm.NewVector(t.w, array.Float64, 1).Fill(1, by).Data
			f64.Maps[simd.Scale](elementwise)
			p.rowSums(f64, unsafe.Pointer(sum), row, row, dotDepth)
			t.w.Release(mark)
		}
		*sum = by / math.Sqrt(*sum)
	}
}

// prepareScaled multiplies each row by its scale. It works in float64, where no
// float32 row's scale is out of range.
func (t *Tiler) prepareScaled(dst gemm.Matrix, p piece, shifts int) {
	if t.widensInPassing(shifts) {
		s := p.elementwise(dst, t.read(dst, p))
		s.U, s.URow = unsafe.Pointer(&p.window.scales[p.i]), 8
		simd.Active().WideScale(s)
		return
	}
	defer t.w.Release(t.w.Mark())
	buf := dst
	if t.Work != array.Float64 {
		buf = t.matrix(array.Float64, p.rows, p.cols)
	}
	s := p.elementwise(buf, t.wide(p, shifts, t.Roots))
	s.U, s.URow = unsafe.Pointer(&p.window.scales[p.i]), 8
	simd.Active().F64.Maps[simd.Scale](s)
	if buf != dst {
		gemm.Convert(t.w, dst, buf, p.rows, p.cols, array.Auto)
	}
}

// subtract stores each row less origin, or the opposite of that.
func (t *Tiler) subtract(dst gemm.Matrix, p piece, origin unsafe.Pointer, opposite bool) {
	s := p.elementwise(dst, t.read(dst, p))
	if s.B = origin; opposite {
		s.A, s.ARow, s.B, s.BRow = s.B, 0, s.A, s.ARow
	}
	t.Arith.Maps[simd.Subtract](s)
}

// prepareCentred also finds the norms. It negates y, so that the products come
// out with the sign that they have in a distance.
func (t *Tiler) prepareCentred(dst gemm.Matrix, p piece) {
	t.subtract(dst, p, t.centreFor(p.k, p.cols), p.window.lanes)
	p.rowSums(t.Arith, p.window.norms.At(p.i), dst, dst, normDepth)
}

// prepareTruth stores, where a coordinate has the given truth, its weight for x
// and 1 for y, and elsewhere 0.
func (t *Tiler) prepareTruth(dst gemm.Matrix, p piece, truth bool) {
	defer t.w.Release(t.w.Mark())
	words, flip := t.matrix(array.Int64, p.rows, array.Ceil(p.cols, 64)), uint64(1)
	if t.bits(words, p, p.k, p.k+p.cols); truth {
		flip = 0
	}
	for i := range p.rows {
		row, values := unsafe.Slice((*uint64)(words.At(i, 0)), array.Ceil(p.cols, 64)), floats(dst, i, p.cols)
		for j := range values {
			values[j] = float64(int(row[j/64]>>(j%64)&1 ^ flip))
		}
	}
	if !p.window.lanes {
		s := p.elementwise(dst, dst)
		s.B = unsafe.Pointer(&t.Weights[p.k])
		t.Arith.Maps[simd.Multiply](s)
	}
}
