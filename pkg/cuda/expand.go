//go:build cgo

package cuda

import "gokern/pkg/array"

// The product form of a squared distance is |x|² + |y|² - 2 x·y, for centred x and y. cuBLAS
// computes it in half the operations of direct differences, but its error is a fraction of
// S = |x|² + |y|². Nothing here depends on the order in which cuBLAS sums one product.

const (
	// sumDepth is the most float32 terms in one running sum, as in distance.cuh.
	sumDepth = 128

	// Beyond maxExpandDepth coordinates the error bound leaves most pairs unverified.
	maxExpandDepth = 4096
)

type expandArgs struct {
	distanceArgs
	centre, packed, norms, wild uintptr
	pitch                       int
	relative, absolute          float64
}

// An expansion is a planned product form. It takes windows of height rows of x and width of y.
type expansion struct {
	measure
	height, width                              int
	centre, packed, norms, wild, redo, scratch buffer
}

func (m *measure) expandable() bool {
	return m.formula == squares && min(m.m, m.n) >= m.expandRows && m.d >= m.expandDepth &&
		m.d <= maxExpandDepth && array.Product(m.m, m.n, m.d) >= m.expandTerms
}

// pitch is the length of a packed row: two more columns, and then the alignment that cuBLAS likes.
func (m *measure) pitch() int { return array.RoundUp(m.d+2, 8) }

// slabRows returns how many rows of that length fit a slab.
func (m *measure) slabRows(length int) int { return max(m.slabBytes/m.work.Size()/length, 1) }

func (m *measure) planExpansion(height, width, redo int) *expansion {
	size := m.work.Size()
	return &expansion{measure: *m, height: height, width: width,
		centre: m.buffer(m.d, size), packed: m.buffer((height+width)*m.pitch(), size), norms: m.buffer(height+width, size),
		wild: m.buffer(1, 4), redo: m.buffer(redo, 4), scratch: m.buffer(blasWorkspace, 1)}
}

// roundoff returns the unit roundoff and the least normal number of the working dtype.
func (m *measure) roundoff() (unit, least float64) {
	if m.work == array.Float32 {
		return 0x1p-24, 0x1p-126
	}
	return 0x1p-53, 0x1p-1022
}

// otherRoundings counts the error outside the product, in units of roundoff×S: centring,
// the last few operations, and the norms, which a warp sums in float64.
func (m *measure) otherRoundings() int { return 12 + flag(m.work == array.Float64)*(m.d/32+6) }

// begin queues the choice of a centre for one matrix, and returns the arguments for its windows.
// Their margin is scale times the error of so many roundings, and of underflow.
func (e *expansion) begin(q *queue, matrix distanceArgs, roundings int, scale float64) expandArgs {
	unit, least := e.roundoff()
	args := expandArgs{matrix, q.at(e.centre), q.at(e.packed), q.at(e.norms), q.at(e.wild), e.pitch(),
		scale * float64(roundings) * unit, scale * float64(4*e.pitch()) * least}
	args.redo = q.at(e.redo)
	launch(q, e.typed("find_centre"), array.Ceil(e.d, warps), &args)
	return args
}

// multiply packs a window, and has cuBLAS write to its out the products of the first depth
// columns, run columns at a time. It reports whether cuBLAS has taken them.
func (e *expansion) multiply(q *queue, window *expandArgs, depth, run int) bool {
	launch(q, e.typed("pack_rows"), array.Ceil(window.m+window.n, warps), window)
	product, packed := window.pairing, denseMatrix(window.packed, e.work, window.pitch)
	for k := 0; k < depth; k += run {
		product.x, product.y, product.d = packed.from(0, k), packed.from(window.m, k), min(run, depth-k)
		g, ok := product.asGemm(array.Offsets{}, array.Loop{N: 1})
		if g.accumulate = k > 0; !ok || !q.gemm(&g, e.scratch) {
			return false
		}
	}
	return true
}

// planRefining plans the product form of cdist.
func (m *measure) planRefining() *expansion {
	side := m.slabRows(2 * m.pitch())
	height, width := min(m.m, side), min(m.n, side)
	return m.planExpansion(height, width, array.Ceil(height, wide.height)*array.Ceil(width, wide.width))
}

// refine queues cdist by the product form. A result is kept only where its worst-case error is
// within the promise, and the others are redone directly.
func (e *expansion) refine(q *queue, all distanceArgs, batch array.Nest) {
	run, promise := e.d, 1.8e-12 // for the square, less a tenth
	if e.work == array.Float32 {
		run, promise = min(e.d, sumDepth), 1.8e-5
	}
	roundings := run + 2*array.Ceil(e.d, run) + e.otherRoundings()
	for matrix := range e.matrices {
		whole := all
		whole.pairing = all.single(batch.At(matrix))
		args := e.begin(q, whole, roundings, 1/promise)
		for i := 0; i < e.m; i += e.height {
			for j := 0; j < e.n; j += e.width {
				window := args
				window.pairing = whole.window(i, j, e.height, e.width)
				if e.multiply(q, &window, e.d, run) {
					launch(q, e.typed("refine"), window.cover(wide), &window)
				} else {
					window.redo = 0
				}
				e.direct(q, window.distanceArgs, wide)
			}
		}
	}
}

// boundRoundings counts, in units of roundoff×S, by how much the product of whole packed
// rows can exceed what direct differences give.
func (m *measure) boundRoundings() int {
	direct := m.d + 3
	if m.work == array.Float32 {
		direct = min(m.d, sumDepth) + m.d/sumDepth + 4
	}
	// The magnitudes of the product's terms add up to at most 2S, and so does the distance.
	return 2*m.pitch() + 2*direct + m.otherRoundings()
}
