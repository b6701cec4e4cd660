package linalg

import (
	"unsafe"

	"gokern/internal/simd"
	"gokern/internal/strided"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// An operand is one of the three places in array.Offsets.
type operand int

const (
	inOut operand = iota
	inA
	inB
)

func (o operand) of(at array.Offsets) int {
	switch o {
	case inA:
		return at.A
	case inB:
		return at.B
	}
	return at.Out
}

// matrices describes those of one array. A vector is a column, and a number has one row too.
type matrices struct {
	operand
	data       unsafe.Pointer
	typ        array.Type
	rows, cols axis
}

type axis struct{ n, stride int }

// matricesOf returns what v has after so many axes of its batch.
func matricesOf(v *array.View, batch int, o operand) matrices {
	axes := [2]axis{{n: 1}, {n: 1}}
	for i, n := range v.Shape[batch:] {
		axes[i] = axis{n, v.Strides[batch+i]}
	}
	return matrices{o, v.Data, v.Type, axes[0], axes[1]}
}

func (m matrices) transposed() matrices {
	m.rows, m.cols = m.cols, m.rows
	return m
}

func (m matrices) columns(first, n int) matrices {
	m.data, m.cols.n = unsafe.Add(m.data, first*m.cols.stride), n
	return m
}

// A tile is one thread's matrices in the kernels' layout, and where they came from. Lanes beyond
// the end of the batch repeat its last matrix, so no kernel has a case for them.
type tile struct {
	*call
	simd.Tile
	w       *parallel.Worker
	kernels *simd.Lanewise
	ones    unsafe.Pointer // an element that is 1 in every lane

	first, count int // of the batch
	column       int // the first of B
	base, ahead  array.Offsets
	offsets      [3][]int // from base to each lane, by operand
	regular      bool     // they are those of consecutive steps of the innermost loop
	shared       bool     // every lane has the same a
	sameA        bool     // and, or else, each has the one that it had in the last step
	singular     uint64
	copying      simd.Interleaving
}

// sizes returns the bytes of a tile's A, B, Pivots and Values.
func (c *call) sizes() [4]int {
	element, cols := c.lanes()*c.work.Size(), c.block
	if c.spread {
		cols = array.Ceil(cols, c.lanes())
	}
	vector := array.Product(c.n, element)
	return [...]int{array.Product(vector, c.n), array.Product(vector, cols), array.Product(vector, spareVectors), vector}
}

func (c *call) tileBytes() (total int) {
	for _, size := range c.sizes() {
		total += min(size, 1<<56)
	}
	return total
}

// newTile returns a tile that lasts for all the tasks of a thread.
func (c *call) newTile(w *parallel.Worker) *tile {
	t := array.New[tile](&w.Arena)
	t.call, t.w, t.kernels, t.N, t.first = c, w, c.lanewise, c.n, -1
	if t.kernels == nil {
		t.kernels = stepwiseKernels(w, c.work)
	}
	memory, used := c.workspace, 0
	if memory == nil {
		memory = w.Alloc(c.tileBytes())
	}
	var parts [4]unsafe.Pointer
	for i, size := range c.sizes() {
		parts[i], used = unsafe.Add(memory, used), used+size
	}
	t.A, t.B, t.Pivots, t.Values = parts[0], parts[1], parts[2], parts[3]
	for i := range t.offsets {
		t.offsets[i] = parallel.Make[int](w, c.lanes())
	}
	if c.routine == &solving && c.b == nil {
		t.ones = w.Alloc(t.element(c.work))
		strided.Repeat(t.ones, one(c.work), c.work.Size(), c.lanes())
	}
	w.Keep()
	return t
}

// element returns the bytes of one number in every lane.
func (t *tile) element(d array.DType) int { return t.kernels.Lanes * d.Size() }

// take does the steps from lo to hi. A step is one block of columns of one group of matrices.
func (c *call) take(w *parallel.Worker, lo, hi int) {
	t, ok := w.Memo.(*tile)
	if !ok {
		t = c.newTile(w)
		w.Memo = t
	}
	first, block, total := lo/c.blocks*c.group, lo%c.blocks, c.nest.Len()
	for range hi - lo {
		t.moveTo(first, min(c.group, total-first))
		t.column = block * c.block
		c.compute(t)
		if block++; block == c.blocks {
			first, block = first+c.group, 0
		}
	}
}

// moveTo gives the lanes count matrices of the batch.
func (t *tile) moveTo(first, count int) {
	if t.sameA = first == t.first; t.sameA {
		return
	}
	base, run := t.nest.Run(first, first+count)
	shared, regular := run.N == count && (count == 1 || run.A == 0), run.N == t.group
	t.sameA = shared && t.shared && base.A == t.base.A
	known := regular && t.regular
	t.first, t.count, t.base, t.shared, t.regular = first, count, base, shared, regular
	if known {
		return
	}
	t.ahead = array.Offsets{}.Plus(t.group, run.Offsets)
	t.eachRun(func(lane int, at array.Offsets, run array.Loop) {
		at = at.Plus(-1, base)
		for i := lane; i < lane+run.N; i++ {
			t.offsets[inOut][i], t.offsets[inA][i], t.offsets[inB][i] = at.Out, at.A, at.B
			at = at.Plus(1, run.Offsets)
		}
	})
}

// eachRun calls f for the runs of lanes whose matrices are evenly spaced.
func (t *tile) eachRun(f func(lane int, at array.Offsets, run array.Loop)) {
	var last array.Offsets
	for lane := 0; lane < t.count; {
		at, run := t.nest.Run(t.first+lane, t.first+t.count)
		f(lane, at, run)
		lane, last = lane+run.N, at.Plus(run.N-1, run.Offsets)
	}
	if rest := t.kernels.Lanes - t.count; rest > 0 {
		f(t.count, last, array.Loop{N: rest})
	}
}

// load copies the lanes' matrices to a part of the tile.
func (t *tile) load(part unsafe.Pointer, m *matrices) {
	element := t.element(t.work)
	switch {
	case t.lanewise == nil:
		t.convert(part, m, t.work, into, m.cols.n*element, element)
	case m.typ == t.work.Type():
		simd.Active().In(t.work).Matrices.Interleave(*t.interleaving(part, m))
	default:
		size := t.work.Size()
		t.eachRun(func(lane int, at array.Offsets, run array.Loop) {
			strided.Conversion{From: m.typ, To: t.work}.Apply(t.w, unsafe.Add(part, lane*size), unsafe.Add(m.data, m.of(at)), array.Nest{
				array.Over(run.N, size, m.of(run.Offsets)),
				array.Over(m.rows.n, m.cols.n*element, m.rows.stride),
				array.Over(m.cols.n, element, m.cols.stride)})
		})
	}
}

// store copies a part of the tile, whose dtype is d, to the lanes' results.
func (t *tile) store(m *matrices, part unsafe.Pointer, d array.DType) {
	if t.lanewise == nil {
		t.convert(part, m, d, outOf, m.cols.n*d.Size(), d.Size())
	} else {
		simd.Active().In(d).Matrices.Deinterleave(*t.interleaving(part, m))
	}
}

// interleaving lays the longest contiguous lines that it can through the matrices.
func (t *tile) interleaving(part unsafe.Pointer, m *matrices) *simd.Interleaving {
	x, element := &t.copying, t.element(t.work)
	x.Tile, x.Data, x.Ahead = part, unsafe.Add(m.data, m.of(t.base)), m.of(t.ahead)
	x.Offsets, x.Lanes = &t.offsets[m.operand][0], t.kernels.Lanes
	x.Lines, x.Line, x.TileLine = m.rows.n, m.rows.stride, m.cols.n*element
	x.N, x.Step, x.TileStep = m.cols.n, m.cols.stride, element
	switch {
	case x.Line == x.N*x.Step:
		x.Lines, x.N = 1, x.Lines*x.N
	case x.N == 1 || x.Line == m.typ.Size:
		x.Lines, x.Line, x.TileLine, x.N, x.Step, x.TileStep = x.N, x.Step, x.TileStep, x.Lines, x.Line, x.TileLine
	}
	return x
}

// A direction is that of a copy, seen from the tile.
type direction bool

const into, outOf direction = true, false

// convert copies the first lane's matrix, of any size, to or from a part with the given dtype and strides.
func (t *tile) convert(part unsafe.Pointer, m *matrices, d array.DType, way direction, row, col int) {
	const pacedElements = 1 << 16
	for i, rows := 0, array.Ceil(pacedElements, m.cols.n); i < m.rows.n; i += rows {
		rows = min(rows, m.rows.n-i)
		t.w.Pace(rows * m.cols.n)
		inside, outside := unsafe.Add(part, i*row), unsafe.Add(m.data, m.of(t.base)+i*m.rows.stride)
		if way == into {
			strided.Conversion{From: m.typ, To: d}.Apply(t.w, inside, outside,
				array.Nest{array.Over(rows, row, m.rows.stride), array.Over(m.cols.n, col, m.cols.stride)})
		} else {
			strided.Conversion{From: d.Type(), To: m.typ.DType}.Apply(t.w, outside, inside,
				array.Nest{array.Over(rows, m.rows.stride, row), array.Over(m.cols.n, m.cols.stride, col)})
		}
	}
}
