package pairwise

import (
	"unsafe"

	"gokern/internal/gemm"
	"gokern/internal/metric"
	"gokern/internal/simd"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// An int8Bounder is the Scorer of Int8Bound.
type int8Bounder struct {
	t               *Tiler
	z               quantiser
	inLanes         bool // the queries are on Y
	ownCodes        bool // of the points
	queries, points *Window

	stored    *Quantised // all the points, if an index has them
	scratch   Quantised  // room for a window of them
	shown     Quantised  // those of the window
	centredAt unsafe.Pointer

	asked   Quantised // the queries
	version int       // of their window
	panels  gemm.Matrix
	sums    gemm.Matrix

	// A lower bound is sum × step × step' + bias + bias', and then three more products that
	// take out the offset and the errors. These have a row for each term.
	queryTerms, pointTerms gemm.Matrix
}

// The rows of queryTerms. The last three multiply a point's step, error and reach, which
// follow its bias in pointTerms.
const (
	queryBias = iota
	queryStep
	queryOffset
	queryReach
	queryError
	numQueryTerms
)

func newInt8Bounder(t *Tiler, inLanes bool, stored *Quantised) *int8Bounder {
	s := array.New[int8Bounder](&t.w.Arena)
	s.t, s.inLanes, s.stored, s.version = t, inLanes, stored, -1
	s.z.init(t.w, t.Problem)
	queries, points := t.Rows, t.Cols
	s.queries, s.points, s.ownCodes = &t.Down, &t.Across, t.OwnCodes(t.Y)
	if inLanes {
		s.queries, s.points, s.ownCodes = &t.Across, &t.Down, t.OwnCodes(t.X)
		queries, points = points, queries
	}
	room := func(n int) Quantised { return QuantisedIn(t.w.Alloc(QuantisedBytes(n, t.D, false)), n, t.D, false) }
	s.asked, s.sums = room(queries), t.matrix(array.Int32, t.Rows, t.Cols)
	s.scratch = room(points)
	if stored != nil {
		s.z.setCentre(stored.centre)
	}
	s.panels = t.matrix(array.Int32, array.RoundUp(queries, simd.Active().I32.Panel), array.Ceil(t.D, 4))
	pitch := array.RoundUp(max(t.Rows, t.Cols), t.Arith.Lanes)
	for _, terms := range [...]*gemm.Matrix{&s.queryTerms, &s.pointTerms} {
		*terms = t.matrix(t.Work, numQueryTerms, pitch)
		terms.RowOf(0).Fill(numQueryTerms*pitch, 0)
	}
	return s
}

// Score fills Scores with the lower bounds. One is NaN only if the score is.
func (s *int8Bounder) Score() {
	t, kernels := s.t, s.z.kernels
	s.preparePoints()
	if s.version != s.queries.version {
		s.prepareQueries()
	}
	t.w.Pace(t.Down.Len * t.Across.Len * t.D / 32)
	block := simd.Block{A: s.shown.codes.Data, ARow: s.shown.codes.Row, C: s.sums.Data,
		Batch: 1, M: s.points.Len, N: s.queries.Len, K: array.Ceil(t.D, 4)}
	if s.inLanes {
		block.AStep, block.CRow = 4, s.sums.Row
		block.B, block.BStep, block.BPanel = s.panels.Data, s.panels.Row, block.K*s.panels.Row
		kernels.Tile(block)
	} else {
		block.B, block.BPanel, block.CRow, block.CCol = s.asked.codes.Data, s.asked.codes.Row, s.sums.Col, s.sums.Row
		simd.Streamed(kernels.Dot, block)
	}
	s.bound()
}

// bound turns the sums into lower bounds.
func (s *int8Bounder) bound() {
	t := s.t
	down, across := s.queryTerms.From(queryStep, 0), s.pointTerms.From(1, 0)
	moreDown, moreAcross := s.queryTerms.From(queryOffset, 0), across
	if s.inLanes {
		down, across, moreDown, moreAcross = across, down, moreAcross, moreDown
	}
	size, lanes := t.Work.Size(), array.RoundUp(t.Across.Len, t.Arith.Lanes)
	t.constants.Set(0, 4*mostNorm) // which no bound exceeds
	t.Arith.IntegerAffine(simd.Elementwise{A: s.sums.Data, B: across.Data, C: t.Scores.Data, U: down.Data, P: t.constants.Data,
		M: t.Down.Len, N: lanes, ARow: s.sums.Row, CRow: t.Scores.Row, URow: size, Second: -down.Row})
	t.Arith.Steps[simd.Product].Tile(simd.Block{A: moreDown.Data, B: moreAcross.Data, C: t.Scores.Data,
		Batch: 1, M: t.Down.Len, N: lanes, K: 3, ARow: size, AStep: down.Row,
		BStep: across.Row, BPanel: t.Arith.Panel * size, CRow: t.Scores.Row, Flags: simd.Accumulate})
}

// Width is that of TwoSided.
func (s *int8Bounder) Width(query, point int) float64 {
	q, x, z := &s.asked.terms, &s.shown.terms, &s.z
	queryReach, pointReach := q[reachTerm][query].value(), x[reachTerm][point].value()
	product := queryReach*x[errorTerm][point].value() + q[errorTerm][query].value()*pointReach
	return 2.001 * float64(z.weight*product+z.slack(queryReach)+z.slack(pointReach))
}

func (s *int8Bounder) preparePoints() {
	const samples = 32
	window, n := s.points, s.points.Len
	switch {
	case s.stored != nil && window.Rows.Chosen == nil:
		s.shown = s.stored.from(window.First)
	case s.stored != nil:
		s.scratch.gather(s.t.w, s.stored, window.Rows.Chosen[window.First:][:n])
		s.shown = s.scratch
	default:
		if s.centredAt != window.Rows.Data {
			all := s.t.N
			if s.inLanes {
				all = s.t.M
			}
			s.z.findCentre(s.scratch.centre, window.Rows.Matrix, all, samples)
			s.z.setCentre(s.scratch.centre)
			s.centredAt, s.version = window.Rows.Data, -1
		}
		s.z.points(&s.scratch, window.shown(), n)
		s.shown = s.scratch
	}
	if s.ownCodes {
		s.shown.codes = s.asCodes(window.shown(), n)
	}
	biases, terms := s.shown.bounds()
	gemm.Convert(s.t.w, s.pointTerms, biases, 1, n, array.Auto)
	gemm.Convert(s.t.w, s.pointTerms.From(1, 0), terms, numTerms, n, array.Auto)
}

// asCodes returns n rows of int8 as the kernels take them. What pads a row meets zeros.
func (s *int8Bounder) asCodes(rows gemm.Matrix, n int) gemm.Matrix {
	codes, d := s.scratch.codes, s.t.D
	if rows.Col != 1 || d%4 != 0 {
		bytes := gemm.Matrix{Data: codes.Data, Type: rows.Type, Row: codes.Row, Col: 1}
		gemm.Convert(s.t.w, bytes, rows, n, d, array.Auto)
		rows = bytes
	}
	if s.z.kernels.OffsetA == 0 {
		codes.Data, codes.Row = rows.Data, rows.Row
		return codes
	}
	simd.Active().Words.FlipSigns(simd.Elementwise{A: rows.Data, C: codes.Data, M: n, N: array.Ceil(d, 4), ARow: rows.Row, CRow: codes.Row})
	return codes
}

// straighten puts the codes of n queries in the order of their coordinates, in which own codes are.
func (s *int8Bounder) straighten(n int) {
	words := array.Ceil(s.t.D, 4)
	interleaved := parallel.Make[byte](s.t.w, 4*words)
	for i := range n {
		row := unsafe.Slice((*byte)(s.asked.codes.At(i, 0)), 4*words)
		copy(interleaved, row)
		for part := range 4 {
			for j := range words {
				row[part*words+j] = interleaved[4*j+part]
			}
		}
	}
}

func (s *int8Bounder) prepareQueries() {
	z, window, asked := &s.z, s.queries, &s.asked
	s.version = window.version
	for first := 0; first < window.Len; first += z.group {
		s.quantiseQueries(first, min(z.group, window.Len-first))
	}
	defer s.t.w.Release(s.t.w.Mark())
	if s.ownCodes {
		s.straighten(window.Len)
	}
	// The offset of a point's codes adds to each sum in proportion to the sum of the query's.
	words := array.Ceil(z.D, 4)
	offsets, excess := parallel.Make[uint32](s.t.w, words), parallel.Make[int32](s.t.w, window.Len)
	for k := range offsets {
		offsets[k] = uint32(z.kernels.OffsetA) * 0x01010101
	}
	z.kernels.Dot(simd.Block{A: unsafe.Pointer(&offsets[0]), B: asked.codes.Data, C: unsafe.Pointer(&excess[0]),
		Batch: 1, M: 1, N: window.Len, K: words, BPanel: asked.codes.Row, CCol: 4})
	for i := range window.Len {
		set := func(term int, value float32) { s.queryTerms.RowOf(term).Set(i, float64(value)) }
		step := z.weight * asked.terms[stepTerm][i].value()
		set(queryBias, asked.biases[i])
		set(queryStep, -step)
		set(queryOffset, step*float32(excess[i]))
		set(queryReach, -z.weight*asked.terms[reachTerm][i].value())
		set(queryError, -z.weight*asked.terms[errorTerm][i].value())
	}
	if s.inLanes {
		s.panels = gemm.Contiguous(s.panels.Data, array.Int32, simd.Active().I32.Panel)
		gemm.Pack(s.t.w, s.panels, asked.codes.T(), words, window.Len, array.Auto)
	}
}

// quantiseQueries does n rows of the window, from first on.
func (s *int8Bounder) quantiseQueries(first, n int) {
	z, centre := &s.z, s.z.centre
	if z.Formula == metric.Dot {
		centre = z.zeros
	}
	z.centreGroup(s.queries.shown().From(first, 0), n, centre)
	z.round(&s.asked, first, n, float32(z.kernels.MostB), signed)
	if z.Formula != metric.Dot {
		return
	}
	z.dots(z.spare, z.centred, rowOf(z.centre), n)
	for i, product := range z.spare[:n] {
		if !z.unbounded[i] {
			s.asked.biases[first+i] -= product
		}
	}
}
