package distance

import (
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/internal/simd"
	"gokern/pkg/internal/strided"
	"gokern/pkg/internal/tiled"
	"gokern/pkg/parallel"
)

// An engine is one thread's means to compute tiles: the distances from a window
// of x, whose rows are broadcast, to a window of y, whose rows lie across the
// lanes. It keeps what it has prepared for as long as a window stays.
type engine struct {
	*problem
	w    *parallel.Worker
	at   array.Offsets // of the current pair of matrices
	x, y side

	scores    tiled.Matrix
	spare     [4]tiled.Matrix // laid out as scores is
	constants vector          // two, for a kernel
	ones      vector          // sumDepth of them
	hits      []hit

	centre   vector // kc coordinates from centreAt on, or from nowhere if that is -1
	centreAt int
	zeros    vector // one per row or column of a tile
}

// A side is a window of rows, with what has been prepared of them.
type side struct {
	matrix tiled.Matrix // all the rows
	lo, n  int
	lanes  bool
	cache  [2]prepared

	measured           bool // pivot, mean and scale hold the metric's values for these rows
	pivot, mean, scale []float64
	norms              vector // the squared lengths of the centred rows
}

// prepared is the coordinates from k on of a window's rows, in some form.
type prepared struct {
	form   *form
	k      int
	memory unsafe.Pointer
	panel  int // the bytes from one to the next, if it is in panels
	tiled.Matrix
}

// A vector is floats in the working dtype.
type vector struct {
	data unsafe.Pointer
	size int
}

func (v vector) get(i int) float64 {
	if v.size == 4 {
		return float64(*(*float32)(unsafe.Add(v.data, 4*i)))
	}
	return *(*float64)(unsafe.Add(v.data, 8*i))
}

func (v vector) set(i int, x float64) {
	if v.size == 4 {
		*(*float32)(unsafe.Add(v.data, 4*i)) = float32(x)
	} else {
		*(*float64)(unsafe.Add(v.data, 8*i)) = x
	}
}

func (v vector) fill(n int, x float64) vector {
	v.set(0, x)
	strided.Repeat(v.data, v.data, v.size, n)
	return v
}

func (v vector) at(i int) unsafe.Pointer { return unsafe.Add(v.data, i*v.size) }

func rowOf(m *tiled.Matrix, i int) vector { return vector{m.At(i, 0), m.Col} }

// floats returns a row of a float64 matrix.
func floats(m tiled.Matrix, i, n int) []float64 { return unsafe.Slice((*float64)(m.At(i, 0)), n) }

// engineOf returns the thread's engine for p. Scratch that the metric never touches costs nothing.
func engineOf(w *parallel.Worker, p *problem) *engine {
	if e, ok := w.Memo.(*engine); ok {
		return e
	}
	e := &engine{problem: p, w: w, at: array.Offsets{Out: -1}}
	e.scores = e.matrix(p.work, p.rows, p.cols)
	e.constants, e.ones = e.vector(2), e.vector(sumDepth).fill(min(sumDepth, p.kc), 1)
	e.zeros = e.vector(max(p.rows, p.cols))
	clear(unsafe.Slice((*byte)(e.zeros.data), max(p.rows, p.cols)*e.zeros.size))
	e.centre, e.hits = e.vector(p.kc), parallel.Make[hit](w, p.rows*p.cols)
	for i := range e.spare {
		e.spare[i] = e.matrix(p.work, p.rows, p.cols)
	}
	for i, s := range [...]*side{&e.x, &e.y} {
		n := [...]int{p.rows, p.cols}[i]
		s.lanes = i == 1
		s.pivot, s.mean, s.scale = parallel.Make[float64](w, n), parallel.Make[float64](w, n), parallel.Make[float64](w, n)
		s.norms = e.vector(n)
		for j := range s.cache {
			s.cache[j].memory = w.Alloc(n * p.kc * p.work.Size())
		}
	}
	w.Keep()
	w.Memo = e
	return e
}

func (e *engine) vector(n int) vector { return vector{e.w.Alloc(n * e.work.Size()), e.work.Size()} }

func (e *engine) matrix(d array.DType, rows, cols int) tiled.Matrix {
	return scratch(e.w, d, rows, cols)
}

func scratch(w *parallel.Worker, d array.DType, rows, cols int) tiled.Matrix {
	return contiguous(w.Alloc(rows*cols*d.Size()), d, cols)
}

func contiguous(data unsafe.Pointer, d array.DType, cols int) tiled.Matrix {
	return tiled.Matrix{Data: data, Type: d.Type(), Row: cols * d.Size(), Col: d.Size()}
}

// bind moves to another pair of matrices of the batch.
func (e *engine) bind(at array.Offsets) {
	if at == e.at {
		return
	}
	e.at, e.centreAt, e.x.n, e.y.n = at, -1, 0, 0
	e.x.matrix, e.y.matrix = e.problem.x.Moved(at.A), e.problem.y.Moved(at.B)
}

// show moves the window to the n rows from lo on.
func (s *side) show(lo, n int) {
	if lo != s.lo || n != s.n {
		s.lo, s.n, s.measured, s.cache[0].form, s.cache[1].form = lo, n, false, nil, nil
	}
}

// distances fills c with the metric, or with its square unless root.
func (e *engine) distances(c tiled.Matrix, root bool) {
	if e.compute != nil {
		e.compute(e, c)
		return
	}
	if e.sum(c, e.step, raw, raw, root); e.mayUnderflow() {
		e.mendUnderflow(c, root)
	}
}

// sum folds step over the rows of the two windows, in the given forms.
func (e *engine) sum(c tiled.Matrix, step simd.Step, x, y *form, root bool) {
	arith, size, length := e.arith, e.work.Size(), e.d
	if x == packedBits {
		arith, length = &simd.Active().I64, array.Ceil(e.d, 64)
	}
	if length == 0 {
		for i := range e.x.n {
			clear(unsafe.Slice((*byte)(c.At(i, 0)), e.y.n*size))
		}
	}
	block := simd.Block{C: c.Data, Batch: 1, M: e.x.n, N: e.y.n, CRow: c.Row, W: e.ones.data, P: e.constants.data,
		Scales: int(uintptr(e.spare[0].Data) - uintptr(c.Data))}
	kernel, depth := arith.Steps[step].Tile, sumDepth
	if e.dot {
		kernel, depth = arith.Steps[step].Dot, dotDepth
		block.M, block.N, block.CRow, block.CCol = e.y.n, e.x.n, size, c.Row
	}
	for first := 0; first < length; first += e.kc {
		n := min(e.kc, length-first)
		a, b := e.fetch(&e.x, x, first, n), e.fetch(&e.y, y, first, n)
		for k := 0; k < n; k += depth {
			if e.dot {
				block.A, block.ARow, block.B, block.BPanel = b.At(0, k), b.Row, a.At(0, k), a.Row
			} else {
				block.A, block.ARow, block.AStep = a.At(0, k), a.Row, a.Col
				block.B, block.BStep, block.BPanel = b.At(k, 0), b.Row, b.panel
			}
			if e.weights != nil {
				block.W = unsafe.Pointer(&e.weights[first+k])
			}
			if block.K = min(depth, n-k); root && first+k+block.K == length {
				block.Flags |= simd.TakeRoot
			}
			e.w.Pace(block.M * block.N * block.K / e.arith.Lanes)
			kernel(block)
			block.Flags = simd.Accumulate
		}
	}
}

// fetch returns n coordinates of a window from k on: as rows, or for the tile's
// lanes as panels.
func (e *engine) fetch(s *side, f *form, k, n int) *prepared {
	p := &s.cache[f.slot]
	if p.form == f && p.k == k {
		return p
	}
	p.form, p.k = f, k
	dtype := e.work
	if f == packedBits {
		dtype = array.Int64
	}
	switch {
	case s.lanes && !e.dot:
		p.Matrix, p.panel = contiguous(p.memory, dtype, e.arith.Panel), n*e.arith.Panel*dtype.Size()
		if f == raw && n <= simd.TinyDepth { // one wide panel, whose rows are long enough to copy well
			p.Row, p.panel = e.cols*p.Col, p.Row
		}
		if f == raw {
			tiled.Pack(e.w, p.Matrix, s.matrix.From(s.lo, k).T(), n, s.n, e.result)
			break
		}
		mark, group, panel := e.w.Mark(), min(e.group(), s.n), e.arith.Panel
		rows := e.matrix(dtype, group, n)
		for i := 0; i < s.n; i += group {
			count := min(group, s.n-i)
			f.prepare(e, rows, piece{s, i, count, k, n})
			tiled.Pack(e.w, p.From(i/panel*n, i%panel), rows.T(), n, count, array.Auto)
		}
		e.w.Release(mark)
	case f == raw:
		p.Matrix = e.read(contiguous(p.memory, dtype, n), piece{s, 0, s.n, k, n})
	default:
		p.Matrix = contiguous(p.memory, dtype, n)
		for i, group := 0, e.group(); i < s.n; i += group {
			f.prepare(e, p.From(i, 0), piece{s, i, min(group, s.n-i), k, n})
		}
	}
	return p
}

// A piece is cols coordinates, from k on, of rows rows of a window, from i on.
type piece struct {
	side             *side
	i, rows, k, cols int
}

func (p piece) source() tiled.Matrix { return p.side.matrix.From(p.side.lo+p.i, p.k) }

// read is tiled.Dense for a piece.
func (e *engine) read(buf tiled.Matrix, p piece) tiled.Matrix {
	e.w.Pace(p.rows * p.cols)
	return tiled.Dense(e.w, buf, p.source(), p.rows, p.cols, e.result)
}

// apply stores a map of the tile a, and of b if it takes that, in the tile c.
func (e *engine) apply(m simd.Map, c, a, b tiled.Matrix) {
	e.arith.Maps[m](simd.Sheet{A: a.Data, B: b.Data, C: c.Data, U: e.constants.data, P: e.constants.data,
		M: e.x.n, N: e.y.n, ARow: a.Row, BRow: b.Row, CRow: c.Row})
}

// A hit is a place in a tile.
type hit uint32

func (h hit) row() int { return int(h >> 16) }
func (h hit) col() int { return int(h & 0xffff) }

// below lists in e.hits the places of the tile c where c + rows >= cols is false.
// It returns their number, or -1 if there are more than room.
func (e *engine) below(c tiled.Matrix, rows, cols vector, room int) int {
	return e.arith.Below(simd.Sheet{A: c.Data, B: cols.data, U: rows.data, M: e.x.n, N: e.y.n, ARow: c.Row, URow: rows.size},
		(*uint32)(&e.hits[0]), room)
}
