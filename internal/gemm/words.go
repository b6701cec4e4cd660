package gemm

import (
	"unsafe"

	"gokern/internal/simd"
	"gokern/internal/strided"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// This file multiplies bools and narrow integers a word of several terms at a time.

const (
	// Words pay for their making in a matrix of wordWork multiply-adds, from a depth of
	// byteDepth for integers, and of bitDepth for bools.
	wordWork  = 1 << 14
	byteDepth = 16
	bitDepth  = 48

	// wordReuse is how often an operand must be used to pay for transposing it into words.
	wordReuse = 4

	// exactBytes is how many products of two bytes an int32 can sum.
	exactBytes = (1<<31 - 1) / (255 * 255)

	// dotWordBytes is the length of a row of words in one call of a Dot kernel.
	dotWordBytes = 2 << 10

	// A bool result takes one word of terms first, and then this many times more in each block.
	settleGrowth = 8
)

// A wording is the way that terms are grouped into the words of a plan.
type wording struct {
	terms   int         // in a word, or 0 if the plan has no words
	term    array.DType // Bool, Int8 or Int16; signedness is the kernel's affair
	flip    bool        // A has the wrong signedness, so 128 is added to it or taken from it
	settles bool        // the result is bool, so a sum that is not 0 is final
}

// chooseWords switches the plan to words if that pays, and reports whether it has.
func (p *plan) chooseWords(batch array.Nest) bool {
	if p.K < byteDepth || p.Step != simd.Product || p.Flags != 0 || p.Depth != 0 || array.Product(p.M, p.N, p.K) < wordWork {
		return false
	}
	words, work := p.wording()
	if words.terms == 0 {
		return false
	}
	turnsA, turnsB := p.A.Col != p.A.Type.Size, p.B.Row != p.B.Type.Size
	if !words.settles && (turnsA && p.N < wordReuse || turnsB && p.M < wordReuse) {
		return false
	}
	p.words, p.Via, p.Work = words, array.Auto, work
	p.init()

	depth, turned := array.Ceil(p.K, words.terms), p.C.T()
	straight, across := p.wordTileCost(&p.C, p.M, p.N, depth), p.wordTileCost(&turned, p.N, p.M, depth)
	dotted := float64(p.M) * float64(p.N) * p.dotCycles(depth)
	if p.dot = dotted < min(straight, across); p.dot && p.N > p.M || !p.dot && across < straight {
		p.transpose(batch)
	}
	p.cost = min(straight, across, dotted)
	p.bindWordKernels()
	p.blockWords()
	return true
}

// wording returns the densest words that keep the product exact, and the dtype of their sums.
func (p *plan) wording() (wording, array.DType) {
	a, b, c := p.A.Type.DType, p.B.Type.DType, p.C.Type.DType
	if a == array.Bool && b == array.Bool {
		if p.K < bitDepth || c.Kind() >= array.Float && p.Add.Data != nil {
			return wording{}, p.Work
		}
		return wording{terms: 64, term: array.Bool, settles: c == array.Bool}, array.Int64
	}
	bytes := max(a.Size(), b.Size()) == 1
	if !c.Integer() || c.Size() == 8 && !(bytes && p.K <= exactBytes && p.Add.Data == nil) {
		return wording{}, p.Work
	}
	// A result that wraps at some width depends on no more bits of the operands.
	switch kernels := &simd.Active().Words; {
	case kernels.ByInt8.Tile != nil && (bytes || c.Size() == 1):
		return wording{terms: 4, term: array.Int8}, array.Int32
	case kernels.Int16.Tile != nil && (array.Int16.Holds(a) && array.Int16.Holds(b) || c.Size() <= 2):
		return wording{terms: 2, term: array.Int16}, array.Int32
	}
	return wording{}, p.Work
}

func (p *plan) wordTileCost(c *Matrix, rows, cols, depth int) float64 {
	steps := float64(rows) * float64(array.Ceil(cols, p.arith.Lanes)) * (float64(depth)/2 + 1)
	packing := float64(depth) * float64(cols) * float64(p.size) / 8
	return steps + packing + p.turnCost(c, rows, cols, false)
}

func (p *plan) bindWordKernels() {
	switch words := &simd.Active().Words; p.words.term {
	case array.Bool:
		p.kernels = &p.arith.Steps[simd.CommonBits]
	case array.Int16:
		p.kernels = &words.Int16
	default:
		bytes := &words.ByUint8
		if p.B.Type.DType == array.Int8 {
			bytes = &words.ByInt8
		}
		p.kernels = &bytes.Kernels
		p.words.flip = p.C.Type.Size > 1 && bytes.SignedA != (p.A.Type.DType == array.Int8)
	}
}

// blockWords is block for words. kc still counts terms.
func (p *plan) blockWords() {
	terms, columns := p.words.terms, p.B.T()
	p.stageA = p.words.flip || !p.holdsWords(&p.A, p.K)
	p.stageB = !p.dot || !p.holdsWords(&columns, p.K)
	p.stageC = !p.writing().Trivial() || !p.dot && p.C.Col != p.size

	depth, panel, rowsRoom := simd.L1/24/p.size&^15, p.arith.Panel, simd.L2/4
	if p.dot {
		depth, panel, rowsRoom = dotWordBytes/p.size, 1, simd.L1/2
	}
	p.kc = evenly(p.K, depth*terms, terms)
	rowBytes := array.Ceil(p.kc, terms) * p.size
	p.nc = evenly(p.N, max(min(simd.L2/2/rowBytes, 8<<10/p.size)/panel, 1)*panel, panel)
	rows := min(callSteps/(rowBytes/p.size*array.Ceil(p.nc, p.arith.Lanes)), rowsRoom/rowBytes)
	switch {
	case p.dot:
		p.mc = max(rows&^3, 4)
	case p.words.settles:
		p.mc = stripRows
	default:
		p.mc = max(rows/stripRows, 1) * stripRows
	}
	p.group = 1
}

// foldWords computes a part of one matrix into c, which is in Work. It reports whether to go on.
func (p *plan) foldWords(w *parallel.Worker, part *region, c Matrix) bool {
	b := simd.Block{Batch: 1, N: part.N, AStep: p.size, CRow: c.Row, CCol: c.Col}
	if part.Add.Data != nil {
		if part.Add.Data != c.Data { // or else it is C
			convert(w, p.reading(&part.Add), c, part.Add, 1, part.M, part.N)
		}
		b.Flags = simd.Accumulate
	}
	kernel, terms := p.kernels.Tile, p.kc
	if p.dot {
		kernel = p.kernels.Dot
	}
	if p.words.settles && part.K > settleGrowth*p.words.terms {
		terms = p.words.terms
	}
	for k := 0; k < part.K; k, terms = k+terms, min(terms*settleGrowth, p.kc) {
		depth, mark := min(terms, part.K-k), w.Mark()
		b.K = array.Ceil(depth, p.words.terms)
		columns := p.toWords(w, part.B.From(k, 0).T(), part.N, depth, false)
		if p.dot {
			b.B, b.BPanel = columns.Data, columns.Row
		} else {
			p.bindPanels(w, &b, columns.T(), b.K, part.N, nil)
		}
		if p.words.flip {
			b.D, b.DCol = flipCorrection(w, kernel, b), p.size
		}
		settled := p.words.settles
		for i := 0; i < part.M; i += p.mc {
			b.M, b.C = min(p.mc, part.M-i), c.At(i, 0)
			if p.words.settles && k > 0 && allNonzero(c.From(i, 0), b.M, b.N) {
				continue
			}
			mark := w.Mark()
			a := p.toWords(w, part.A.From(i, k), b.M, depth, p.words.flip)
			b.A, b.ARow = a.Data, a.Row
			kernel(b)
			if w.Release(mark); w.Stopped() {
				return false
			}
			settled = settled && k+depth < part.K && allNonzero(c.From(i, 0), b.M, b.N)
		}
		if w.Release(mark); settled {
			break
		}
		b.Flags = simd.Accumulate
	}
	return true
}

// flipCorrection returns the row that undoes the flipping of A: minus what a flipped row
// of zeros gives with the B of b.
func flipCorrection(w *parallel.Worker, kernel func(simd.Block), b simd.Block) unsafe.Pointer {
	flipped, sums := parallel.Make[uint32](w, b.K), parallel.Make[int32](w, b.N)
	for k := range flipped {
		flipped[k] = 0x80808080
	}
	b.A, b.C, b.D = unsafe.Pointer(&flipped[0]), unsafe.Pointer(&sums[0]), nil
	b.M, b.CCol, b.Flags = 1, 4, 0
	kernel(b)
	for j, sum := range sums {
		sums[j] = -sum
	}
	return b.C
}

// allNonzero takes contiguous rows of int64.
func allNonzero(m Matrix, rows, cols int) bool {
	for i := range rows {
		for _, count := range unsafe.Slice((*int64)(m.At(i, 0)), cols) {
			if count == 0 {
				return false
			}
		}
	}
	return true
}

// holdsWords reports whether the rows of m, of so many terms, are words as they lie.
func (p *plan) holdsWords(m *Matrix, terms int) bool {
	term := p.words.term
	return term != array.Bool && m.Col == term.Size() && terms%p.words.terms == 0 &&
		strided.Conversion{From: m.Type, To: term}.Trivial()
}

// toWords returns the rows of m as contiguous rows of words, the last of which is padded with zeros.
func (p *plan) toWords(w *parallel.Worker, m Matrix, rows, terms int, flip bool) Matrix {
	n, inPlace := array.Ceil(terms, p.words.terms), p.holdsWords(&m, terms)
	if inPlace && !flip {
		return Matrix{Data: m.Data, Type: p.Work.Type(), Row: m.Row, Col: p.size}
	}
	words := p.scratch(w, 1, rows, p.pitch(n))
	switch term := p.words.term; {
	case term == array.Bool:
		packBits(w, words, m, rows, terms)
	case !inPlace:
		if terms%p.words.terms != 0 {
			for i := range rows {
				*(*int32)(words.At(i, n-1)) = 0
			}
		}
		Convert(w, Matrix{Data: words.Data, Type: term.Type(), Row: words.Row, Col: term.Size()}, m, rows, terms, array.Auto)
		m = words
	}
	if flip {
		simd.Active().Words.FlipSigns(simd.Elementwise{A: m.Data, C: words.Data, M: rows, N: n, ARow: m.Row, CRow: words.Row})
	}
	return words
}

// packBits gives each bool of src a bit in the same row of dst.
func packBits(w *parallel.Worker, dst, src Matrix, rows, terms int) {
	const (
		band   = 64 // rows, which use whole cache lines of a transposed src
		anyBit = 1<<64 - 1
	)
	defer w.Release(w.Mark())
	bits, whole, rest := simd.Active().Bits[0], terms/64, terms%64
	buf := Scratch(w, array.Bool, band, (array.Ceil(terms, 64)|1)*64)
	for first := 0; first < rows; first += band {
		height := min(band, rows-first)
		bools := Dense(w, buf, src.From(first, 0), height, terms, array.Auto)
		for i := range height {
			if whole > 0 {
				bits((*uint64)(dst.At(first+i, 0)), bools.At(i, 0), whole, anyBit)
			}
			if rest == 0 {
				continue
			}
			last := (*uint64)(dst.At(first+i, whole))
			if whole == 0 {
				*last = simd.Word(bools.At(i, 0), rest, 1, anyBit)
			} else { // the last 64, less those that are done
				_, word := bits(nil, bools.At(i, terms-64), 1, anyBit)
				*last = word >> (64 - rest)
			}
		}
	}
}
