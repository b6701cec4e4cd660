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

// A row is quantised in three steps. It is scaled to length 1 if the metric asks for that. A centre
// is subtracted, since embeddings share a direction that would use up the bits. What is left, x, is
// rounded to X, a multiple of 8-bit integers. Then for two such rows
//
//	|q·x - Q·X| <= |q| |x - X| + |q - Q| |X|,
//
// which bounds the score: on unit rows the cosine distance is |q - x|²/2, and the dot metric
// leaves its queries uncentred. All of this is in float32, whatever the dtype of the scores.

// The terms of a quantised row, beside its bias.
const (
	stepTerm  = iota // between two codes
	errorTerm        // at least |x - X|
	reachTerm        // at least |x| and |X|
	numTerms
)

// A term is a bfloat16. It may be rounded up, so it needs few digits.
type term uint16

// termAbove rounds up x, which is not negative. NaN stays NaN.
func termAbove(x float32) term {
	if x != x {
		return 0x7fc0
	}
	return term((math.Float32bits(x) + 0xffff) >> 16)
}

func (t term) value() float32 { return math.Float32frombits(uint32(t) << 16) }

// Quantised is rows in 8 bits, with their error bounds.
type Quantised struct {
	centre []float32
	codes  gemm.Matrix // of words; absent if the rows are their own codes
	biases []float32   // a row's part of the score, rounded down; -Inf if the row cannot be bounded
	terms  [numTerms][]term
	pitch  int // from one kind of term to the next
}

// OwnCodes reports whether rows need no rounding: they are int8, and the metric takes no mean from them.
// Such rows are not centred.
func (p *Problem) OwnCodes(rows gemm.Matrix) bool {
	return rows.Type.DType == array.Int8 && p.Formula != metric.Correlation
}

func codeWords(d int, ownCodes bool) int {
	if ownCodes {
		return 0
	}
	return array.Ceil(d, 4)
}

// QuantisedBytes returns the size of n rows of length d.
func QuantisedBytes(n, d int, ownCodes bool) int {
	return array.RoundUp(4*d, 64) + min(array.Product(n, 4*codeWords(d, ownCodes)+4+2*numTerms), 1<<60)
}

// QuantisedIn views memory of QuantisedBytes, which is aligned to 4 bytes or better 64.
func QuantisedIn(memory unsafe.Pointer, n, d int, ownCodes bool) (q Quantised) {
	q.centre, q.pitch = unsafe.Slice((*float32)(memory), d), n
	q.codes = gemm.Contiguous(unsafe.Add(memory, array.RoundUp(4*d, 64)), array.Int32, codeWords(d, ownCodes))
	q.biases = unsafe.Slice((*float32)(q.codes.At(n, 0)), n)
	terms := unsafe.Slice((*term)(unsafe.Add(q.codes.At(n, 0), 4*n)), numTerms*n)
	for i := range q.terms {
		q.terms[i] = terms[i*n:][:n]
	}
	return q
}

// from returns the rows from i on.
func (q *Quantised) from(i int) Quantised {
	rest := *q
	rest.codes, rest.biases = q.codes.From(i, 0), q.biases[i:]
	for t, terms := range q.terms {
		rest.terms[t] = terms[i:]
	}
	return rest
}

// bounds returns the biases as one row, and the terms as a row each.
func (q *Quantised) bounds() (biases, terms gemm.Matrix) {
	return gemm.Contiguous(unsafe.Pointer(&q.biases[0]), array.Float32, q.pitch), gemm.Contiguous(unsafe.Pointer(&q.terms[0][0]), array.BFloat16, q.pitch)
}

// gather copies the listed rows of src.
func (q *Quantised) gather(w *parallel.Worker, src *Quantised, rows []int) {
	biases, terms := q.bounds()
	allBiases, allTerms := src.bounds()
	gemm.Gather(w, biases.T(), allBiases.T(), rows, 1, array.Auto)
	gemm.Gather(w, terms.T(), allTerms.T(), rows, numTerms, array.Auto)
	gemm.Gather(w, q.codes, src.codes, rows, src.codes.Row/src.codes.Col, array.Auto)
}

// Quantise fills q from the rows of Y.
func (p *Problem) Quantise(ctx *parallel.Context, q *Quantised) error {
	const samples = 256
	err := ctx.Alone(func(w *parallel.Worker) { newQuantiser(w, p).findCentre(q.centre, p.Y, p.N, samples) })
	if err != nil {
		return err
	}
	return ctx.Split(p.N, 16, p.N*p.D/4, func(w *parallel.Worker, lo, hi int) {
		z, part := newQuantiser(w, p), q.from(lo)
		z.setCentre(q.centre)
		z.points(&part, p.Y.From(lo, 0), hi-lo)
	})
}

// Squared lengths from leastNorm to mostNorm neither overflow nor lose digits in any product.
const leastNorm, mostNorm = 0x1p-80, 0x1p80

// A quantiser is one thread's means to quantise, a group of rows at a time so that they stay in L1.
type quantiser struct {
	*Problem
	w       *parallel.Worker
	kernels *simd.Quantised

	centre       []float32
	centreLength float32
	weight       float32 // of the product in a score
	relative     float32 // bounds what the roundings of any sum, the exact score's too, add up to
	absolute     float32 // likewise for underflow

	group                 int
	rows, centred         gemm.Matrix
	factors, norms, spare []float32
	unbounded             []bool
	zeros, ones           []float32 // a row of each
}

func newQuantiser(w *parallel.Worker, p *Problem) *quantiser {
	z := &quantiser{}
	z.init(w, p)
	return z
}

func (z *quantiser) init(w *parallel.Worker, p *Problem) {
	z.Problem, z.w, z.kernels, z.weight = p, w, &simd.Active().Quantised, 1
	if !p.Angular() {
		z.weight = 2
	}
	z.relative, z.absolute = float32(4*min(p.D, 2*sumDepth)+64)*0x1p-24, float32(4*p.D)*0x1p-126
	padded := array.RoundUp(p.D, 16)
	z.group = min(max(simd.L1/4/(4*padded), 2), 32)
	z.rows, z.centred = gemm.Scratch(w, array.Float32, z.group, p.D), gemm.Scratch(w, array.Float32, z.group, padded)
	clear(unsafe.Slice((*float32)(z.centred.Data), z.group*padded))
	z.factors, z.norms, z.spare = parallel.Make[float32](w, z.group), parallel.Make[float32](w, z.group), parallel.Make[float32](w, z.group)
	z.unbounded, z.zeros, z.ones = parallel.Make[bool](w, z.group), parallel.Make[float32](w, p.D), parallel.Make[float32](w, p.D)
	clear(z.zeros)
	vectorOf(z.ones).Fill(p.D, 1)
}

func vectorOf(values []float32) gemm.Vector {
	return gemm.Vector{Data: unsafe.Pointer(&values[0]), Size: 4}
}

func sqrt32(x float32) float32 { return float32(math.Sqrt(float64(x))) }

// dots stores the product of each of n rows of a with that row of b.
func (z *quantiser) dots(dst []float32, a, b gemm.Matrix, n int) {
	piece{rows: n, cols: z.D}.rowSums(&simd.Active().F32, unsafe.Pointer(&dst[0]), a, b, dotDepth)
}

// rowOf returns a matrix whose every row is values.
func rowOf(values []float32) gemm.Matrix {
	return gemm.Matrix{Data: unsafe.Pointer(&values[0]), Col: 4}
}

// centreGroup leaves the first n rows of src in z.centred, with their largest magnitudes in
// z.spare and their squared lengths in z.norms.
func (z *quantiser) centreGroup(src gemm.Matrix, n int, centre []float32) {
	z.w.Pace(n * z.D / 4)
	rows := gemm.Dense(z.w, z.rows, src, n, z.D, array.Auto)
	clear(z.unbounded)
	if z.Formula == metric.Correlation {
		rows = z.subtractMeans(rows, n)
	}
	factors := z.ones[:1]
	s := simd.Elementwise{A: rows.Data, B: unsafe.Pointer(&centre[0]), C: z.centred.Data, M: n, N: z.D, ARow: rows.Row, CRow: z.centred.Row}
	if z.scalesRows() {
		factors, s.URow = z.factors[:n], 4
		z.dots(factors, rows, rows, n)
		for i, norm := range factors {
			z.unbounded[i] = z.unbounded[i] || norm < leastNorm || norm > mostNorm
			factors[i] = 1 / sqrt32(norm)
		}
	}
	s.U = unsafe.Pointer(&factors[0])
	z.kernels.Centre(s, &z.spare[0], &z.norms[0])
	for i, norm := range z.norms[:n] {
		z.unbounded[i] = z.unbounded[i] || norm > mostNorm
	}
}

// subtractMeans gives up on a row whose mean is so large that its rounding errors would matter.
func (z *quantiser) subtractMeans(rows gemm.Matrix, n int) gemm.Matrix {
	const mostMean = 16 // squared, and relative to the variance
	means := z.spare[:n]
	z.dots(means, rows, rowOf(z.ones), n)
	for i := range means {
		means[i] /= float32(z.D)
	}
	simd.Active().F32.Maps[simd.Shift](simd.Elementwise{A: rows.Data, C: z.rows.Data, U: unsafe.Pointer(&means[0]),
		M: n, N: z.D, ARow: rows.Row, CRow: z.rows.Row, URow: 4})
	z.dots(z.norms, z.rows, z.rows, n)
	for i, mean := range means {
		z.unbounded[i] = !(mean*mean*float32(z.D) <= mostMean*z.norms[i])
	}
	return z.rows
}

// findCentre stores the mean of some of the n rows of src. Any centre gives true bounds.
func (z *quantiser) findCentre(centre []float32, src gemm.Matrix, n, samples int) {
	if clear(centre); z.OwnCodes(src) {
		return
	}
	samples = min(samples, n)
	src.Row *= n / samples
	used := 0
	for first := 0; first < samples; first += z.group {
		count := min(z.group, samples-first)
		z.centreGroup(src.From(first, 0), count, z.zeros)
		for i, norm := range z.norms[:count] {
			if z.unbounded[i] || norm != norm {
				continue
			}
			used++
			for k, x := range unsafe.Slice((*float32)(z.centred.At(i, 0)), z.D) {
				centre[k] += x
			}
		}
	}
	for k := range centre {
		centre[k] /= float32(max(used, 1))
	}
}

func (z *quantiser) setCentre(centre []float32) {
	z.dots(z.norms, rowOf(centre), rowOf(centre), 1)
	z.centre, z.centreLength = centre, sqrt32(z.norms[0]+z.absolute)
}

// signed is what makes simd.Quantised.Round's codes signed.
const signed = 0x80808080

// points quantises the first n rows of src as points. Of their own codes it stores only the terms.
func (z *quantiser) points(dst *Quantised, src gemm.Matrix, n int) {
	flip := signed
	if z.kernels.OffsetA != 0 {
		flip = 0
	}
	for i := 0; i < n; i += z.group {
		count := min(z.group, n-i)
		if z.OwnCodes(src) {
			z.measureCodes(dst, i, src.From(i, 0), count)
			continue
		}
		z.centreGroup(src.From(i, 0), count, z.centre)
		z.round(dst, i, count, 127, flip)
	}
}

// round stores n rows of z.centred in dst, from row first on, with codes up to most.
func (z *quantiser) round(dst *Quantised, first, n int, most float32, flip int) {
	steps := dst.terms[stepTerm][first:][:n]
	for i, largest := range z.spare[:n] {
		if largest < 0x1p-40 {
			largest = 0x1p-40
		}
		steps[i] = termAbove(largest * (1 / most))
		z.factors[i] = 1 / steps[i].value()
	}
	z.kernels.Round(simd.Elementwise{A: z.centred.Data, C: dst.codes.At(first, 0), U: unsafe.Pointer(&z.factors[0]),
		M: n, N: array.Ceil(z.D, 4), ARow: z.centred.Row, CRow: dst.codes.Row, URow: 4}, &z.spare[0], flip)
	for i, loss := range z.spare[:n] {
		z.spare[i] = steps[i].value() * sqrt32(loss)
	}
	z.setBounds(dst, first, n)
}

// measureCodes stores in dst, from row first on, the terms of n rows that are their own codes.
// One that is scaled to length 1 errs only by the rounding of its step.
func (z *quantiser) measureCodes(dst *Quantised, first int, src gemm.Matrix, n int) {
	z.w.Pace(n * z.D / 4)
	rows := gemm.Dense(z.w, z.rows, src, n, z.D, array.Auto)
	z.dots(z.norms, rows, rows, n)
	for i, norm := range z.norms[:n] {
		step := &dst.terms[stepTerm][first+i]
		*step, z.spare[i], z.unbounded[i] = termAbove(1), 0, false
		if z.scalesRows() {
			length := sqrt32(norm)
			*step, z.norms[i], z.unbounded[i] = termAbove(1/length), 1, norm == 0
			z.spare[i] = step.value()*length - 1
		}
	}
	z.setBounds(dst, first, n)
}

func (z *quantiser) scalesRows() bool { return z.Angular() && z.Formula != metric.Dot }

// setBounds completes n rows of dst that have their steps. It takes their squared lengths from
// z.norms, and the lengths of what they have lost from z.spare.
func (z *quantiser) setBounds(dst *Quantised, first, n int) {
	biases, steps := dst.biases[first:][:n], dst.terms[stepTerm][first:][:n]
	errors, reaches := dst.terms[errorTerm][first:][:n], dst.terms[reachTerm][first:][:n]
	// The sum of the codes' products is rounded too, before their offset is taken out of it.
	margin := sqrt32(float32(z.D)) * 0x1p-10
	for i, norm := range z.norms[:n] {
		length := sqrt32(norm + z.absolute)
		errors[i] = termAbove(z.spare[i] + steps[i].value()*margin + z.drift(length))
		reaches[i] = termAbove(length + errors[i].value())
		biases[i] = -z.slack(reaches[i].value())
		if z.Formula != metric.Dot {
			biases[i] += norm * z.weight / 2
		}
		if z.unbounded[i] {
			biases[i], steps[i], errors[i], reaches[i] = float32(math.Inf(-1)), 0, 0, 0
		}
	}
}

// drift bounds how far a centred row has moved by rounding. The dot metric's exact score
// errs in proportion to the uncentred row, which is counted here too.
func (z *quantiser) drift(length float32) float32 {
	if z.Formula == metric.Dot {
		return 2 * z.relative * (length + z.centreLength)
	}
	return 0x1p-22*z.centreLength + z.relative*length
}

// slack bounds the error of a row's own part of the score.
func (z *quantiser) slack(reach float32) float32 {
	switch {
	case z.Formula == metric.Dot:
		return z.absolute
	case z.Angular():
		return z.relative * (1 + reach*reach)
	}
	return 3*reach*z.drift(reach) + z.absolute
}
