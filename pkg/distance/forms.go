package distance

import (
	"math"
	"math/bits"
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/internal/bitmap"
	"gokern/pkg/internal/simd"
	"gokern/pkg/internal/tiled"
	"gokern/pkg/parallel"
)

// A form is what a step sees of the rows. Two forms that one metric uses on the
// same side have different slots, so that both stay prepared.
type form struct {
	slot    int
	prepare func(e *engine, dst tiled.Matrix, p piece)
}

var (
	raw        = &form{} // the rows as they are
	centred    = &form{1, (*engine).prepareCentred}
	scaled     = &form{0, func(e *engine, dst tiled.Matrix, p piece) { e.prepareScaled(dst, p, 0) }}
	standard   = &form{0, func(e *engine, dst tiled.Matrix, p piece) { e.prepareScaled(dst, p, 2) }}
	whitened   = &form{0, (*engine).prepareWhitened}
	packedBits = &form{0, (*engine).prepareBits}
	isTrue     = &form{1, func(e *engine, dst tiled.Matrix, p piece) { e.prepareTruth(dst, p, true) }}
	isFalse    = &form{0, func(e *engine, dst tiled.Matrix, p piece) { e.prepareTruth(dst, p, false) }}
)

// sheet returns the operands for a map from a piece in src to dst.
func (p piece) sheet(dst, src tiled.Matrix) simd.Sheet {
	return simd.Sheet{A: src.Data, C: dst.Data, M: p.rows, N: p.cols, ARow: src.Row, CRow: dst.Row}
}

// rowSums stores in sums, or adds to them if p does not start its rows, the dot
// product of each row of a with that row of b.
func (p piece) rowSums(arith *simd.Arithmetic, sums unsafe.Pointer, a, b tiled.Matrix, depth int) {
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
func (e *engine) wide(p piece, shifts int, columns []float64) tiled.Matrix {
	next := func() tiled.Matrix { return e.matrix(array.Float64, p.rows, array.RoundUp(p.cols, 8)) }
	rows, maps := e.read(e.matrix(array.Float64, p.rows, p.cols), p), &simd.Active().F64.Maps
	for _, shift := range [][]float64{p.side.pivot, p.side.mean}[:shifts] {
		shifted := next()
		s := p.sheet(shifted, rows)
		s.U, s.URow, rows = unsafe.Pointer(&shift[p.i]), 8, shifted
		maps[simd.Shift](s)
	}
	if columns != nil {
		weighted := next()
		s := p.sheet(weighted, rows)
		s.B, rows = unsafe.Pointer(&columns[p.k]), weighted
		maps[simd.Multiply](s)
	}
	return rows
}

// scan calls f on each piece of a window, and frees the scratch that it takes.
func (e *engine) scan(s *side, f func(p piece)) {
	depth, mark := min(e.kc, dotDepth), e.w.Mark()
	group := max(simd.L1/4/(8*depth), 4)
	for i := 0; i < s.n; i += group {
		for k := 0; k < e.d; k += depth {
			f(piece{s, i, min(group, s.n-i), k, min(depth, e.d-k)})
			e.w.Release(mark)
		}
	}
}

// measure calls f on each side whose window has moved, with its values cleared.
func (e *engine) measure(f func(s *side)) {
	for _, s := range [...]*side{&e.x, &e.y} {
		if !s.measured {
			clear(s.mean[:s.n])
			clear(s.scale[:s.n])
			f(s)
			s.measured = true
		}
	}
}

// unit is 1 for as many coordinates as scan takes at a time.
var unit = func() (ones [dotDepth]float64) {
	for i := range ones {
		ones[i] = 1
	}
	return ones
}()

// sumRows sets s.mean to the weighted sum of each row, after as many shifts as wide takes.
func (e *engine) sumRows(s *side, shifts int) {
	e.scan(s, func(p piece) {
		weights := &unit[0]
		if e.weights != nil {
			weights = &e.weights[p.k]
		}
		p.rowSums(&simd.Active().F64, unsafe.Pointer(&s.mean[p.i]), e.wide(p, shifts, nil), tiled.Matrix{Data: unsafe.Pointer(weights)}, dotDepth)
	})
}

// measureLengths sets s.scale to what gives each row the weighted length 1, about
// its mean if there are shifts. One coordinate, the pivot, comes off first: the
// mean of a row far from the origin would have too few digits.
func (e *engine) measureLengths(s *side, shifts int) {
	f64 := &simd.Active().F64
	if shifts > 0 && e.d > 0 {
		tiled.Convert(e.w, contiguous(unsafe.Pointer(&s.pivot[0]), array.Float64, 1), s.matrix.From(s.lo, e.heaviest), s.n, 1, e.result)
		e.sumRows(s, 1)
		for i := range s.mean[:s.n] {
			s.mean[i] /= e.total
		}
	}
	e.scan(s, func(p piece) {
		rows := e.wide(p, shifts, e.roots)
		p.rowSums(f64, unsafe.Pointer(&s.scale[p.i]), rows, rows, dotDepth)
	})
	scale := unsafe.Pointer(&s.scale[0])
	f64.Maps[simd.Root](simd.Sheet{A: scale, C: scale, M: 1, N: s.n})
	for i := 0; i < s.n; i += len(unit) {
		part := unsafe.Pointer(&s.scale[i])
		f64.Maps[simd.Divide](simd.Sheet{A: unsafe.Pointer(&unit), B: part, C: part, M: 1, N: min(len(unit), s.n-i)})
	}
}

// prepareScaled multiplies each row by its scale. It works in float64, where no
// float32 row's scale is out of range.
func (e *engine) prepareScaled(dst tiled.Matrix, p piece, shifts int) {
	defer e.w.Release(e.w.Mark())
	buf := dst
	if e.work != array.Float64 {
		buf = e.matrix(array.Float64, p.rows, p.cols)
	}
	s := p.sheet(buf, e.wide(p, shifts, e.roots))
	s.U, s.URow = unsafe.Pointer(&p.side.scale[p.i]), 8
	simd.Active().F64.Maps[simd.Scale](s)
	if buf != dst {
		tiled.Convert(e.w, dst, buf, p.rows, p.cols, array.Auto)
	}
}

// centreSamples rows make a centre that adds about 6% to the squared lengths.
const centreSamples = 16

// centreFor returns cols coordinates, from k on, of a point amid the rows of x.
func (e *engine) centreFor(k, cols int) unsafe.Pointer {
	if e.centreAt == k {
		return e.centre.data
	}
	defer e.w.Release(e.w.Mark())
	n := min(centreSamples, e.m)
	every := side{matrix: e.x.matrix}
	every.matrix.Row *= e.m / n
	samples := e.read(e.matrix(e.work, n, cols), piece{&every, 0, n, k, cols})
	e.arith.Steps[simd.Product].Tile(simd.Block{A: e.vector(1).fill(1, 1/float64(n)).data, B: samples.Data, C: e.centre.data,
		Batch: 1, M: 1, N: cols, K: n, BStep: samples.Row, BPanel: e.arith.Panel * e.centre.size})
	for j := range cols {
		// Where the mean is not finite, any sample that is will do.
		for i := 0; !finite(e.centre.get(j)); i++ {
			if e.centre.set(j, 0); i < n {
				e.centre.set(j, rowOf(&samples, i).get(j))
			}
		}
	}
	e.centreAt = k
	return e.centre.data
}

func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// subtract stores each row less origin, or the opposite of that.
func (e *engine) subtract(dst tiled.Matrix, p piece, origin unsafe.Pointer, opposite bool) {
	s := p.sheet(dst, e.read(dst, p))
	if s.B = origin; opposite {
		s.A, s.ARow, s.B, s.BRow = s.B, 0, s.A, s.ARow
	}
	e.arith.Maps[simd.Subtract](s)
}

// prepareCentred also finds the norms. It negates y, so that the products come
// out with the sign that they have in a distance.
func (e *engine) prepareCentred(dst tiled.Matrix, p piece) {
	e.subtract(dst, p, e.centreFor(p.k, p.cols), p.side.lanes)
	p.rowSums(e.arith, p.side.norms.at(p.i), dst, dst, normDepth)
}

// bits writes the truth of coordinates [lo, hi) of a piece's rows to the rows of
// dst, and adds their ones to counts unless that is nil.
func (e *engine) bits(dst tiled.Matrix, p piece, lo, hi int, counts []float64) {
	src, width := p.side.matrix.From(p.side.lo+p.i, lo), hi-lo
	all := bitmap.Source{Test: bitmap.TestOf(src.Type), Data: src.Data,
		Nest: array.Nest{}.Push(array.Over(p.rows, 0, src.Row)).Push(array.Over(width, 0, src.Col))}
	defer e.w.Release(e.w.Mark())
	stream := parallel.Make[uint64](e.w, p.rows*width/64+2)
	all.Fill(e.w, stream, 0, p.rows*width)
	for i := range p.rows {
		row, ones := unsafe.Slice((*uint64)(dst.At(i, 0)), array.Ceil(width, 64)), 0
		for j := range row {
			row[j] = bitmap.WordAt(stream, i*width+64*j) & (1<<uint(width-64*j) - 1)
			ones += bits.OnesCount64(row[j])
		}
		if counts != nil {
			counts[i] += float64(ones)
		}
	}
}

// prepareBits takes a piece whose columns are words. It counts each row's ones in mean.
func (e *engine) prepareBits(dst tiled.Matrix, p piece) {
	counts := p.side.mean[p.i:][:p.rows]
	if p.k == 0 {
		clear(counts)
	}
	e.bits(dst, p, 64*p.k, min(64*(p.k+p.cols), e.d), counts)
}

// prepareTruth stores, where a coordinate has the given truth, its weight for x
// and 1 for y, and elsewhere 0.
func (e *engine) prepareTruth(dst tiled.Matrix, p piece, truth bool) {
	defer e.w.Release(e.w.Mark())
	words, flip := e.matrix(array.Int64, p.rows, array.Ceil(p.cols, 64)), uint64(1)
	if e.bits(words, p, p.k, p.k+p.cols, nil); truth {
		flip = 0
	}
	for i := range p.rows {
		row, values := unsafe.Slice((*uint64)(words.At(i, 0)), array.Ceil(p.cols, 64)), floats(dst, i, p.cols)
		for j := range values {
			values[j] = float64(int(row[j/64]>>(j%64)&1 ^ flip))
		}
	}
	if !p.side.lanes {
		s := p.sheet(dst, dst)
		s.B = unsafe.Pointer(&e.weights[p.k])
		e.arith.Maps[simd.Multiply](s)
	}
}
