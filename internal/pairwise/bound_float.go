package pairwise

import (
	"math"
	"unsafe"

	"gokern/internal/gemm"
	"gokern/internal/metric"
	"gokern/internal/simd"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// A floatBounder turns a sum s with a bounded error into a lower bound on the score:
// s × scale × scale' + bias + bias', with a scale and a bias for each of the two rows.

// int16Length is the length to which a row is scaled. No coordinate then overflows
// 16 bits, and by Cauchy and Schwarz no sum of products 32.
const int16Length = 32700

// A floatBounder is the Scorer of every Bound but Int8Bound.
type floatBounder struct {
	*Tiler
	kind         Bound
	down, across boundedRows
	queries      *boundedRows // the side whose window moves least
	sums         gemm.Matrix
	summed       int  // the queries whose sums came with the points' norms
	band         band // for points in Fortran order

	relative, absolute float64          // the bounds on the errors; see setTerms
	safe               simd.Elementwise // tests for the squared lengths for which those hold
	rule               gemm.Vector      // room for the constants of the Terms kernel
}

// boundedRows is what a floatBounder has made of a window.
type boundedRows struct {
	window  *Window
	version int
	prepared

	terms   gemm.Vector // the scales, and floatBounder.pitch further on the biases
	longest float64     // of the queries, under the dot product
	unsafe  bool        // some row is too long or too short to be bounded
}

// newFloatBounder returns one for the tiles of t.
func newFloatBounder(t *Tiler, kind Bound) *floatBounder {
	s := array.New[floatBounder](&t.w.Arena)
	s.Tiler, s.kind, s.sums, s.queries = t, kind, t.Scores, &s.across
	s.down.allocate(s, &t.Down, t.Rows)
	s.across.allocate(s, &t.Across, t.Cols)
	switch kind {
	case GEMVBound:
		if s.queries = &s.down; t.sumsColumns() {
			s.band.Matrix = t.matrix(t.Work, t.Rows+1, bandBytes()/t.Work.Size())
		}
	case Int16Bound:
		s.sums = t.matrix(array.Int32, t.Rows, t.Cols)
	}
	s.boundErrors()
	return s
}

func (side *boundedRows) allocate(s *floatBounder, window *Window, rows int) {
	side.window, side.version = window, -1
	side.memory = s.w.Alloc(rows * array.RoundUp(s.D, 2*s.Arith.Lanes) * s.Work.Size())
	side.terms = s.vector(2*s.pitch()).Fill(2*s.pitch(), 0)
}

func (s *floatBounder) pitch() int { return max(s.Rows, s.Cols) }

// boundErrors adds up what can separate the bound's sum from the exact score, as a
// fraction of |x||y|, or for differences of |x|² + |y|².
func (s *floatBounder) boundErrors() {
	unit, _ := s.roundoff()
	s.relative, s.absolute = s.productError()
	// The exact score has a sum of its own, which for differences can be twice that size.
	// Centring, scaling and the bound's own arithmetic take a few roundings more.
	s.relative += float64(2*s.sumRoundings()+32) * unit
	if s.kind == Int16Bound { // each coordinate moves by at most a half, and so a row by √d/2
		moved := math.Sqrt(float64(s.D)) / 2 / int16Length
		s.relative += moved * (2 + moved)
	}
	if s.band.Data != nil { // the sum and the norm each have one more rounding for every few columns
		s.relative += float64(2*(s.D/bandColumns+bandColumns)) * unit
	}
	s.absolute *= 2
	safe := interval{-1, 0x1p-80, 0x1p80}
	if s.Work == array.Float64 {
		safe = interval{-1, 0x1p-800, 0x1p800}
	}
	if !s.Angular() {
		safe.least = 0
	}
	s.safe, s.rule = safe.elementwise(&parallel.Make[constants](s.w, 1)[0], s.Work), s.vector(simd.NumTerms)
}

// Score fills Scores with the bounds. If it cannot, it fills in the scores themselves.
func (s *floatBounder) Score() {
	if s.kind == PowerBound {
		s.boundMinkowski()
		return
	}
	if s.summed = 0; s.inBands() { // which leave no rows for other queries
		s.across.version = -1
	}
	s.prepare(s.queries)
	s.prepare(&s.down)
	s.prepare(&s.across)
	if s.down.unsafe || s.across.unsafe {
		s.Tiler.Score()
		return
	}
	s.w.Pace(s.Down.Len * s.Across.Len * s.D / 16)
	affine := s.Arith.Affine
	switch s.kind {
	case GEMVBound:
		s.foldAlongRows()
	case GEMMBound:
		s.multiply(s.Arith.Steps[simd.Product].Tile, s.D)
	case Int16Bound:
		s.multiply(simd.Active().Int16Tile, array.Ceil(s.D, 2))
		affine = s.Arith.IntegerAffine
	}
	s.bound(affine, s.sums)
}

// bound applies the rows' scales and biases to sums.
func (s *floatBounder) bound(affine func(simd.Elementwise), sums gemm.Matrix) {
	// A sum that overflows says only that the score is very large.
	s.constants.Set(0, s.constants.Next(math.Inf(1), 0)/2)
	affine(simd.Elementwise{A: sums.Data, B: s.across.terms.Data, C: s.Scores.Data, U: s.down.terms.Data, P: s.constants.Data,
		M: s.Down.Len, N: array.RoundUp(s.Across.Len, s.Arith.Lanes), ARow: sums.Row, CRow: s.Scores.Row,
		URow: s.Work.Size(), Second: s.pitch() * s.Work.Size()})
}

// summedStep returns the step of a GEMVBound.
func (s *floatBounder) summedStep() simd.Step {
	if s.Angular() {
		return simd.Product
	}
	return s.step
}

func (s *floatBounder) foldAlongRows() {
	if s.summed < s.Down.Len {
		s.dots(s.Arith.Steps[s.summedStep()].Dot, s.across.Matrix, s.summed, s.Down.Len-s.summed, s.sums.Row)
	}
}

// dots runs a kernel on the rows of points and n queries from first on. Their sums lie pitch apart.
func (s *floatBounder) dots(kernel func(simd.Block), points gemm.Matrix, first, n, pitch int) {
	block := simd.Block{A: points.Data, B: s.down.At(first, 0), C: s.sums.At(first, 0), Batch: 1, M: s.Across.Len, N: n, K: s.D,
		ARow: points.Row, BPanel: s.down.Row, CRow: s.sums.Col, CCol: pitch}
	if s.D <= dotDepth {
		simd.Streamed(kernel, block)
		return
	}
	// Longer rows are summed in several runs. Each group of rows is finished before the next
	// begins, so that every stream is read in order.
	simd.Streamed(func(b simd.Block) {
		for g := range b.Batch {
			run := b
			run.Batch, run.C = 1, unsafe.Add(b.C, g*b.CBatch)
			for k := 0; k < b.K; k += dotDepth {
				run.A, run.B, run.K = unsafe.Add(b.A, g*b.ABatch+k*points.Col), s.down.At(first, k), min(dotDepth, b.K-k)
				kernel(run)
				run.Flags = simd.Accumulate
			}
		}
	}, block)
}

func (s *floatBounder) multiply(tile func(simd.Block), depth int) {
	block, run := simd.Block{C: s.sums.Data, Batch: 1, M: s.Down.Len, N: s.Across.Len, CRow: s.sums.Row}, sumDepth
	if s.kind == Int16Bound { // integers do not round
		run *= 2
	}
	stride := s.lookAhead(&block, s.Arith.Steps[simd.Product].Rows, depth)
	for k := 0; k < depth; k += run {
		s.point(&block, &s.down.prepared, &s.across.prepared, k)
		block.K = min(run, depth-k)
		tile(block)
		block.Flags, block.Ahead = simd.Accumulate, block.Ahead+stride*block.K
	}
}

// prepare readies the rows of a window that has moved, a few at a time so that they stay in L1.
func (s *floatBounder) prepare(side *boundedRows) {
	window := side.window
	if side.version == window.version {
		return
	}
	side.version, side.unsafe, side.longest = window.version, false, 0
	defer s.w.Release(s.w.Mark())
	dtype, depth, padded := s.Work, s.D, s.D
	if s.kind == Int16Bound { // an element is two coordinates
		dtype, depth, padded = array.Int32, array.Ceil(s.D, 2), array.RoundUp(s.D, 2*s.Arith.Lanes)/2
	}
	side.Matrix = gemm.Contiguous(side.memory, dtype, padded)
	packed := window.lanes && s.kind != GEMVBound
	if packed {
		side.Matrix = s.matrix(dtype, window.Len, padded)
	}
	if s.kind == Int16Bound {
		group := min(s.group(), window.Len)
		buf, factors := s.matrix(s.Work, group, s.D), s.vector(group)
		for i := 0; i < window.Len; i += group {
			part := piece{window, i, min(group, window.Len-i), 0, s.D}
			rows := s.measure(side, buf, part, factors)
			s.Arith.Round16(simd.Elementwise{A: rows.Data, C: side.At(i, 0), U: factors.Data,
				M: part.rows, N: s.D, ARow: rows.Row, CRow: side.Row, URow: factors.Size})
		}
	} else {
		side.Matrix = s.measure(side, side.Matrix, piece{window, 0, window.Len, 0, s.D}, s.vector(window.Len))
	}
	if packed {
		rows, panel := side.Matrix, simd.Active().In(dtype).Panel
		side.Matrix, side.panel = gemm.Contiguous(side.memory, dtype, panel), depth*panel*dtype.Size()
		gemm.Pack(s.w, side.Matrix, rows.T(), depth, window.Len, array.Auto)
	}
}

// measure returns a piece's rows as they are to be summed, in buf or where they lie. It sets
// their terms, and the factors that scale them to int16Length.
func (s *floatBounder) measure(side *boundedRows, buf gemm.Matrix, p piece, factors gemm.Vector) gemm.Matrix {
	terms, norms := side.terms.From(p.i), p.window.norms.From(p.i)
	inBand := side != s.queries && s.inBands()
	if inBand {
		s.readBand()
	}
	switch {
	case !s.Angular() && s.kind == GEMVBound: // the same terms in another order
		scale, bias := 1.0, 0.0
		if side == s.queries {
			scale, bias = 1-s.relative, -s.absolute
		}
		if terms.Fill(p.rows, scale).From(s.pitch()).Fill(p.rows, bias); inBand {
			return buf
		}
		return s.read(buf, p)
	case inBand:
	case !s.Angular():
		s.prepareCentred(buf, p)
	case s.Formula == metric.Correlation:
		s.subtractMeans(side, buf, p)
	case s.kind == GEMVBound && side != s.queries: // a second pass would leave the memory idle
		buf, s.summed = s.read(buf, p), 1
		s.dots(s.Arith.DotAndSquare, buf, 0, 2, int(uintptr(norms.Data)-uintptr(s.sums.Data)))
	default:
		buf = s.read(buf, p)
		// Memory is read in order. These norms only scale a sum, so boundErrors covers their longer runs.
		p.rowSums(s.Arith, norms.Data, buf, buf, dotDepth)
	}
	s.setTerms(side, terms, norms, factors, p.rows)
	return buf
}

// subtractMeans also finds the norms. A mean's rounding error turns a row only by its square,
// which is negligible unless the mean is far larger than what is left of the row.
func (s *floatBounder) subtractMeans(side *boundedRows, dst gemm.Matrix, p piece) {
	const mostMean = 1e4 // squared, and relative to the variance
	rows, means, norms := s.read(dst, p), s.vector(p.rows), p.window.norms.From(p.i)
	p.rowSums(s.Arith, means.Data, rows, gemm.Matrix{Data: s.ones.Data}, sumDepth)
	s.Arith.Maps[simd.Fraction](simd.Elementwise{A: means.Data, C: means.Data, U: s.constants.Fill(1, float64(s.D)).Data, M: 1, N: p.rows})
	shift := p.elementwise(dst, rows)
	shift.U, shift.URow = means.Data, means.Size
	s.Arith.Maps[simd.Shift](shift)
	p.rowSums(s.Arith, norms.Data, dst, dst, normDepth)
	for i := range p.rows {
		mean := means.Get(i)
		side.unsafe = side.unsafe || mean*mean*float64(s.D) > mostMean*norms.Get(i) || !finite(mean)
	}
}

// setTerms sets the scales and biases of n rows from their squared lengths. A NaN passes
// through to the bounds.
func (s *floatBounder) setTerms(side *boundedRows, terms, norms, factors gemm.Vector, n int) {
	rule := s.rule.Fill(simd.NumTerms, 0)
	scale, power, isQuery := 1.0, 0, side == s.queries // the power is that of the length
	switch {
	case !s.Angular() && isQuery: // |x|² + |y|² - 2x·y; the centred queries are negated
		scale = 2
		rule.Set(simd.BiasPerNorm, 1-s.relative)
		rule.Set(simd.Bias, -s.absolute)
	case !s.Angular():
		rule.Set(simd.BiasPerNorm, 1-s.relative)
	case s.Formula == metric.Dot && isQuery:
		scale = -1
		for i := range n {
			if length := math.Sqrt(norms.Get(i) + s.absolute); length > side.longest {
				side.longest = length
			}
		}
	case s.Formula == metric.Dot:
		rule.Set(simd.BiasPerLength, -s.relative*s.queries.longest)
	case isQuery: // 1 - x·y/|x||y|
		scale, power = -1, -1
		rule.Set(simd.Bias, 1-s.relative)
	default:
		power = -1
	}
	if s.kind == Int16Bound {
		scale, power = scale/int16Length, power+1
	}
	rule.Set(simd.PlainScale+power, scale)
	rule.Set(simd.Length, int16Length)
	rule.Set(simd.Underflow, s.absolute)
	s.Arith.Terms(simd.Elementwise{A: norms.Data, C: terms.Data, B: terms.At(s.pitch()), U: factors.Data, P: rule.Data, M: 1, N: n})

	test := s.safe
	test.A, test.M, test.N = norms.Data, 1, n
	side.unsafe = side.unsafe || s.Arith.Outside(test, (*uint32)(&s.hits[0]), 0) < 0
}
