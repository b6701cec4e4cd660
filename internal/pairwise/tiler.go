package pairwise

import (
	"math"
	"slices"
	"unsafe"

	"gokern/internal/gemm"
	"gokern/internal/simd"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// A Tiler is one thread's means to compute tiles: the distances from a window
// of X, whose rows are broadcast, to a window of Y, whose rows lie across the
// lanes. It keeps what it has prepared for as long as a window stays.
type Tiler struct {
	*Problem
	Tiling
	Down, Across Window // on X and on Y
	Scores       gemm.Matrix

	w         *parallel.Worker
	at        array.Offsets  // of the current pair of matrices
	spare     [4]gemm.Matrix // laid out as Scores is
	constants gemm.Vector    // two, for a kernel
	ones      gemm.Vector    // sumDepth of them
	zeros     gemm.Vector    // one per row or column of a tile
	hits      []Hit
	quotient  simd.Quotient

	centre   gemm.Vector // depth coordinates from centreAt on, or from nowhere if that is -1
	centreAt int
}

// NewTiler returns a Tiler in w's scratch memory, of which what the metric never touches
// costs nothing. It has no matrices until Bind.
func NewTiler(w *parallel.Worker, p *Problem, tiling Tiling) *Tiler {
	t := array.New[Tiler](&w.Arena)
	t.Problem, t.Tiling, t.w, t.at.Out = p, tiling, w, -1
	t.Scores = t.matrix(p.Work, t.Rows, t.Cols)
	for i := range t.spare {
		t.spare[i] = t.matrix(p.Work, t.Rows, t.Cols)
	}
	t.constants, t.ones = t.vector(2), t.vector(sumDepth).Fill(min(sumDepth, t.depth), 1)
	t.zeros = t.vector(max(t.Rows, t.Cols)).Fill(max(t.Rows, t.Cols), 0)
	t.centre, t.hits = t.vector(t.depth), parallel.Make[Hit](w, t.Rows*t.Cols)
	t.Down.allocate(t, t.Rows)
	t.Across.allocate(t, t.Cols)
	t.Across.lanes = true
	return t
}

func (t *Tiler) vector(n int) gemm.Vector { return gemm.NewVector(t.w, t.Work, n) }

func (t *Tiler) matrix(d array.DType, rows, cols int) gemm.Matrix {
	return gemm.Scratch(t.w, d, rows, cols)
}

// floats returns a row of a float64 matrix.
func floats(m gemm.Matrix, i, n int) []float64 { return unsafe.Slice((*float64)(m.At(i, 0)), n) }

// Bind moves to a pair of matrices of the batch.
func (t *Tiler) Bind(at array.Offsets) {
	if at != t.at {
		t.at, t.centreAt = at, -1
		t.Down.Bind(t.X.Moved(at.A))
		t.Across.Bind(t.Y.Moved(at.B))
	}
}

// height returns the number of rows in the tile.
func (t *Tiler) height() int {
	if t.kernel == pairsKernel {
		return 1
	}
	return t.Down.Len
}

// Score fills Scores with the distances, or with their squares if the metric takes a root.
func (t *Tiler) Score() { t.distances(t.Scores, false) }

// fold folds step over the rows of the two windows, in the given forms.
func (t *Tiler) fold(c gemm.Matrix, step simd.Step, x, y *form, root bool) {
	arith, size, length := t.Arith, t.Work.Size(), t.D
	if x == packedBits {
		arith, length = &simd.Active().I64, array.Ceil(t.D, 64)
	}
	if length == 0 {
		for i := range t.height() {
			c.RowOf(i).Fill(t.Across.Len, 0)
		}
	}
	block := simd.Block{C: c.Data, Batch: 1, M: t.Down.Len, N: t.Across.Len, CRow: c.Row, W: t.ones.Data, P: t.constants.Data,
		Scales: int(uintptr(t.spare[0].Data) - uintptr(c.Data))}
	kernel, run := arith.Steps[step].Tile, sumDepth
	switch t.kernel {
	case dotKernel:
		kernel, run = arith.Steps[step].Dot, dotDepth
		block.M, block.N, block.CRow, block.CCol = t.Across.Len, t.Down.Len, size, c.Row
	case pairsKernel:
		kernel, block.N = arith.Steps[step].Pairs, 1
	}
	stride := t.lookAhead(&block, arith.Steps[step].Rows, length)
	for first := 0; first < length; first += t.depth {
		n := min(t.depth, length-first)
		a, b := t.fetch(&t.Down, x, first, n), t.fetch(&t.Across, y, first, n)
		for k := 0; k < n; k += run {
			t.point(&block, a, b, k)
			if t.Weights != nil {
				block.W = unsafe.Pointer(&t.Weights[first+k])
			} else if step.Wraps() {
				block.W = unsafe.Pointer(&t.Box[first+k])
			}
			block.K = min(run, n-k)
			if root && first+k+block.K == length {
				block.Flags |= simd.Active().RootFlags
			}
			t.w.Pace(block.M * block.N * block.K / 8)
			if t.kernel == dotKernel {
				simd.Streamed(kernel, block)
			} else {
				kernel(block)
			}
			block.Flags, block.Ahead = simd.Accumulate, block.Ahead+stride*block.K
		}
	}
}

// lookAhead sets block to prefetch the rows that a sliding window will show next, which would
// otherwise come from memory while nothing is computed. The kernel takes height rows at a time,
// and folds steps terms in all. It returns the bytes by which Ahead advances for each term.
func (t *Tiler) lookAhead(block *simd.Block, height, steps int) int {
	const line = 64
	s := &t.Down
	if !s.sliding {
		s = &t.Across
	}
	m, sliding := &s.Rows.Matrix, s.sliding && s.Rows.Chosen == nil
	t.Down.sliding, t.Across.sliding = false, false
	if !sliding || t.kernel != tileKernel || steps == 0 || m.Row != t.D*m.Type.Size {
		return 0
	}
	tiles := array.Ceil(t.Down.Len, height) * array.Ceil(t.Across.Len, t.Arith.Panel)
	block.Ahead = int(uintptr(m.Data)) + (s.First+s.Len)*m.Row
	block.AheadStep = min(array.Ceil(s.Len*m.Row, tiles*steps), line)
	return tiles * block.AheadStep
}

// point gives block its operands, from coordinate k on.
func (t *Tiler) point(block *simd.Block, down, across *prepared, k int) {
	switch t.kernel {
	case tileKernel:
		block.A, block.ARow, block.AStep = down.At(0, k), down.Row, down.Col
		block.B, block.BStep, block.BPanel = across.At(k, 0), across.Row, across.panel
	default:
		block.A, block.ARow = across.At(0, k), across.Row
		block.B, block.BPanel = down.At(0, k), down.Row
	}
}

// fetch returns n coordinates of a window from k on: as rows, or for the tile's
// lanes as panels.
func (t *Tiler) fetch(s *Window, f *form, k, n int) *prepared {
	p := &s.cache[f.slot]
	if p.form == f && p.k == k {
		return p
	}
	p.form, p.k = f, k
	dtype := t.Work
	if f == packedBits {
		dtype = array.Int64
	}
	switch whole := (piece{s, 0, s.Len, k, n}); {
	case s.lanes && t.kernel == tileKernel:
		t.pack(p, whole, dtype)
	case f == raw && s.InPlace:
		p.Matrix = whole.source()
	case f == raw:
		p.Matrix = t.read(gemm.Contiguous(p.memory, dtype, n), whole)
	case f == packedBits && t.hasWholeWords(s):
		p.Matrix = t.wordsInPlace(whole)
	default:
		p.Matrix = gemm.Contiguous(p.memory, dtype, n)
		for i, group := 0, t.group(); i < s.Len; i += group {
			f.prepare(t, p.From(i, 0), piece{s, i, min(group, s.Len-i), k, n})
		}
	}
	return p
}

// pack fills p with panels of a piece that has all its window's rows.
func (t *Tiler) pack(p *prepared, whole piece, dtype array.DType) {
	panel := t.Arith.Panel
	p.Matrix, p.panel = gemm.Contiguous(p.memory, dtype, panel), whole.cols*panel*dtype.Size()
	if p.form == raw {
		if whole.cols <= simd.TinyDepth { // one wide panel, whose rows are long enough to copy well
			p.Row, p.panel = t.Cols*p.Col, p.Row
		}
		gemm.Pack(t.w, p.Matrix, whole.source().T(), whole.cols, whole.rows, t.Result)
		return
	}
	defer t.w.Release(t.w.Mark())
	group := min(t.group(), whole.rows)
	rows, part := t.matrix(dtype, group, whole.cols), whole
	for ; part.i < whole.rows; part.i += group {
		part.rows = min(group, whole.rows-part.i)
		p.form.prepare(t, rows, part)
		gemm.Pack(t.w, p.From(part.i/panel*part.cols, part.i%panel), rows.T(), part.cols, part.rows, array.Auto)
	}
}

// read is gemm.Dense for a piece.
func (t *Tiler) read(buf gemm.Matrix, p piece) gemm.Matrix {
	t.w.Pace(p.rows * p.cols)
	return gemm.Dense(t.w, buf, p.source(), p.rows, p.cols, t.Result)
}

// apply stores a map of the tile a, and of b if it takes that, in the tile c.
func (t *Tiler) apply(m simd.Map, c, a, b gemm.Matrix) {
	t.Arith.Maps[m](simd.Elementwise{A: a.Data, B: b.Data, C: c.Data, U: t.constants.Data, P: t.constants.Data,
		M: t.height(), N: t.Across.Len, ARow: a.Row, BRow: b.Row, CRow: c.Row})
}

// A Hit is a place in a tile.
type Hit uint32

// Row and Col are its coordinates.
func (h Hit) Row() int { return int(h >> 16) }
func (h Hit) Col() int { return int(h & 0xffff) }

// below lists in t.hits the places of the tile c where c + rows >= cols is false.
// It returns their number, or -1 if there are more than room.
func (t *Tiler) below(c gemm.Matrix, rows, cols gemm.Vector, room int) int {
	return t.Arith.Below(simd.Elementwise{A: c.Data, B: cols.Data, U: rows.Data, M: t.height(), N: t.Across.Len, ARow: c.Row, URow: rows.Size},
		(*uint32)(&t.hits[0]), room)
}

// outside lists the places of the tile c that are infinite, or between floor and least.
func (t *Tiler) outside(c gemm.Matrix, floor, least float64) []Hit {
	defer t.w.Release(t.w.Mark())
	s := interval{floor, least, t.largest()}.elementwise(&parallel.Make[constants](t.w, 1)[0], t.Work)
	s.A, s.ARow, s.M, s.N = c.Data, c.Row, t.height(), t.Across.Len
	return t.hits[:t.Arith.Outside(s, (*uint32)(&t.hits[0]), len(t.hits))]
}

// zeroCopies sets those places of the tile c to 0 whose two rows are the same, and returns the
// others. It leaves alone a list so long that a fold of the whole tile costs less.
func (t *Tiler) zeroCopies(c gemm.Matrix, hits []Hit) []Hit {
	const comparisonCost = 8 // in pairs of a tile
	if len(hits) == 0 || len(hits)*comparisonCost > t.height()*t.Across.Len && t.kernel != pairsKernel {
		return hits
	}
	return slices.DeleteFunc(hits, func(hit Hit) bool {
		i, j := hit.Row(), hit.Col()
		place := c.RowOf(i).From(j)
		if t.kernel == pairsKernel {
			i = j
		}
		same := gemm.SameRows(piece{window: &t.Down, i: i}.source(), piece{window: &t.Across, i: j}.source(), t.D)
		if same {
			place.Set(0, 0)
		}
		return same
	})
}

// AtMost lists the places where Scores is at most the limit of its row, and that of its
// column. ok is false if there are more than room. The list lasts until the next tile.
func (t *Tiler) AtMost(rows, cols gemm.Vector, room int) (hits []Hit, ok bool) {
	n := t.Arith.AtMost(simd.Elementwise{A: t.Scores.Data, B: cols.Data, U: rows.Data, M: t.Down.Len, N: t.Across.Len,
		ARow: t.Scores.Row, URow: rows.Size}, (*uint32)(&t.hits[0]), min(room, len(t.hits)))
	return t.hits[:max(n, 0)], n >= 0
}

// Subtract takes from each score the value of its row, or else that of its column.
func (t *Tiler) Subtract(values gemm.Vector, byRow bool) {
	c := t.Scores
	s, m := simd.Elementwise{A: c.Data, B: values.Data, C: c.Data, M: t.Down.Len, N: t.Across.Len, ARow: c.Row, CRow: c.Row}, simd.Subtract
	if byRow {
		s.B, s.U, s.URow, m = nil, values.Data, values.Size, simd.Shift
	}
	t.Arith.Maps[m](s)
}

// HasNaN reports whether a row of a window has a coordinate that is NaN.
func (t *Tiler) HasNaN(s *Window, row int) bool {
	defer t.w.Release(t.w.Mark())
	buf := t.matrix(t.Work, 1, t.depth)
	for k := 0; k < t.D; k += t.depth {
		n := min(t.depth, t.D-k)
		values := t.read(buf, piece{s, row, 1, k, n})
		for j := range n {
			if math.IsNaN(values.RowOf(0).Get(j)) {
				return true
			}
		}
	}
	return false
}
