package kdtree

import (
	"math"
	"math/bits"
	"slices"
	"sync/atomic"
	"unsafe"

	"gokern/internal/gemm"
	"gokern/internal/simd"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// blockRows are loaded, or classified, at a time: their bits and a column of them stay in L1.
const blockRows = 2048

// BuildCost estimates the nanoseconds that Build takes on one thread.
func (s Shape) BuildCost() int {
	levels := bits.Len(uint(s.N / max(s.Granule, leafSize)))
	return array.Product(s.N, (s.D+1)*(levels+2)*simd.Active().BuildCost+8000) / 1000
}

// A builder fills one tree.
type builder struct {
	*Tree
	arith   *simd.Arithmetic
	granule int
	source  gemm.Rows
	via     array.DType
	hasNaN  atomic.Bool
}

// A node is rows [lo, hi), which are some consecutive boxes of a level.
type node struct{ lo, hi, level int }

// Build makes t a tree over the rows of source, rounded to via, in memory of s.Bytes.
// The result does not depend on the number of threads.
func (t *Tree) Build(ctx *parallel.Context, memory unsafe.Pointer, s Shape, source gemm.Rows, via array.DType) error {
	b := t.startBuild(memory, s, source, via)
	if err := ctx.Split(t.N, blockRows, t.N*(t.D+1), b.load); err != nil {
		return err
	}
	if b.hasNaN.Load() {
		if err := ctx.Alone(b.moveStrays); err != nil {
			return err
		}
	}
	if t.Len() == 0 {
		return nil
	}
	return b.divide(ctx, ctx.Threads(s.BuildCost()))
}

// startBuild writes the header and the padding.
func (t *Tree) startBuild(memory unsafe.Pointer, s Shape, source gemm.Rows, via array.DType) *builder {
	address := uintptr(memory)
	if s.Aligned {
		address = 0
	}
	*(*[2]int)(memory) = [2]int{s.N, int(-(address + 16) % alignment)}
	t.Open(memory, s)
	for k := range t.D + 1 {
		t.column(k).From(t.N).Fill(3*leafSize, math.NaN())
	}
	return &builder{Tree: t, arith: simd.Active().In(s.DType), granule: s.Granule, source: source, via: via}
}

func (b *builder) load(w *parallel.Worker, lo, hi int) {
	indices, infinity := b.Indices(), gemm.NewVector(w, b.Points.Type.DType, 1).Fill(1, math.Inf(1))
	for ; lo < hi; lo += blockRows {
		n := min(blockRows, hi-lo)
		w.Pace(n * b.D)
		b.source.Read(w, b.Points.From(lo, 0), lo, n, b.D, b.via)
		for i := lo; i < lo+n; i++ {
			indices.SetInt(i, i)
		}
		for k := range b.D {
			if b.countAtMost(w, b.column(k), lo, lo+n, infinity) < n {
				b.hasNaN.Store(true)
			}
		}
	}
}

// moveStrays puts the rows that have a NaN after the others, and pads the last leaf in between.
func (b *builder) moveStrays(w *parallel.Worker) {
	n := 0
	for i := range b.N {
		w.Pace(b.D)
		if !b.isStray(i) {
			b.swap([]int32{int32(i)}, []int32{int32(n)})
			n++
		}
	}
	*b.ordered = n
	padding := b.Stray(0) - n
	for i := range min(padding, b.N-n) {
		b.swap([]int32{int32(n + i)}, []int32{int32(max(b.N, n+padding) + i)})
	}
}

func (b *builder) isStray(i int) bool {
	for k := range b.D {
		if math.IsNaN(b.column(k).Get(i)) {
			return true
		}
	}
	return false
}

// divide cuts a level at a time until each thread has several subtrees, and then builds those whole.
func (b *builder) divide(ctx *parallel.Context, threads int) error {
	nodes := []node{{0, b.Len(), max(b.height-1, 0)}}
	for threads > 1 && len(nodes) > 0 && len(nodes) < 8*threads {
		halves := make([]node, 2*len(nodes))
		err := ctx.Run(len(nodes), threads, func(w *parallel.Worker, i int) {
			halves[2*i], halves[2*i+1] = b.cutter(w).cut(nodes[i])
		})
		if err != nil {
			return err
		}
		nodes = slices.DeleteFunc(halves, func(n node) bool { return n.lo == n.hi })
	}
	return ctx.Run(len(nodes), threads, func(w *parallel.Worker, i int) { b.cutter(w).build(nodes[i]) })
}

// A cutter is one thread's means to cut nodes.
type cutter struct {
	*builder
	w     *parallel.Worker
	spare unsafe.Pointer // a group, for the boxes that are not kept
	pivot gemm.Vector
	moves [2][]int32 // the rows that wait to leave each side
}

func (b *builder) cutter(w *parallel.Worker) *cutter {
	return &cutter{b, w, w.Alloc(groupBytes(b.D, b.Points.Row)), gemm.NewVector(w, b.Points.Type.DType, 1),
		[2][]int32{parallel.Make[int32](w, blockRows), parallel.Make[int32](w, blockRows)}}
}

func (c *cutter) build(n node) {
	if left, right := c.cut(n); left.hi > left.lo {
		c.build(left)
		c.build(right)
	}
}

// cut stores the box of a node if that is kept, and returns its halves. A leaf's are empty.
func (c *cutter) cut(n node) (left, right node) {
	rows := n.hi - n.lo
	c.w.Pace(rows * c.D)
	span, box := c.granule, c.spare
	if c.granule == 0 {
		for ; n.level >= 0 && rows <= spanOf(n.level); n.level-- {
			box = c.box(n.level, n.lo/spanOf(n.level))
			c.measure(box, n, c.D+1)
		}
		span = spanOf(max(n.level, 0))
	}
	if rows <= span {
		return node{}, node{}
	}
	if box == c.spare {
		c.measure(box, n, c.D)
	}
	middle := n.lo + (array.Ceil(rows, span)+1)/2*span
	if axis, low, high := c.widest(box); axis >= 0 {
		c.partition(c.column(axis), n.lo, middle, n.hi, low, high)
	}
	return node{n.lo, middle, n.level}, node{middle, n.hi, n.level}
}

func (c *cutter) measure(box unsafe.Pointer, n node, columns int) {
	c.arith.Extent(box, c.Points.At(n.lo, 0), array.RoundUp(n.hi-n.lo, c.arith.Lanes), columns, c.Points.Col)
}

// widest returns the axis along which a box is longest, or -1 if it is a point.
func (c *cutter) widest(box unsafe.Pointer) (axis int, low, high float64) {
	axis = -1
	for k := range c.D {
		if from, to := c.bounds(box, k); to-from > high-low {
			axis, low, high = k, from, to
		}
	}
	return axis, low, high
}
