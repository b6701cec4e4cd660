package linalg

import (
	"sync/atomic"
	"unsafe"

	"gokern/internal/simd"
	"gokern/internal/strided"
	"gokern/pkg/array"
	"gokern/pkg/operation"
	"gokern/pkg/parallel"
)

// None of these changes a result.
const (
	// wideTile is the most bytes of matrices in any tile but the narrowest.
	wideTile = 32 << 10

	// laneColumns is the most right-hand sides that a lane takes at a time.
	laneColumns = 32

	// spreadBlock is the bytes of right-hand sides that are spread over the lanes at a time, and
	// spreadColumns the fewest columns.
	spreadBlock, spreadColumns = 16 << 10, 64

	// spreadFrom is how many right-hand sides for each lane make up for factoring one matrix at a time.
	spreadFrom = 32
)

// A call is a prepared operation.
type call struct {
	*routine
	plans   [2]array.Plan
	staging strided.Staging

	source, b *array.View // b may be nil
	upper     bool
	batch     []int
	n, k      int         // k counts the columns of B
	work      array.DType // what is computed in

	lanewise *simd.Lanewise // or nil, if the matrices go one by one
	spread   bool           // the lanes share one matrix, and each takes some of its right-hand sides
	group    int            // the matrices in a tile
	block    int            // the columns of B in a tile
	blocks   int
	room     int // the offset of the one tile in the workspace, or -1 if each thread has its own

	// For Run:
	workspace unsafe.Pointer
	nest      array.Nest // over the batch. Its B is the second result, if there is one
	a, rhs    matrices
	out       [2]matrices
	failed    atomic.Int64 // how far the first matrix that failed is from the end of the batch
}

func (r *routine) prepare(arena *array.Arena, out operation.Results, a, b *array.View, upper bool) (operation.Call, error) {
	c := array.New[call](arena)
	c.routine, c.source, c.b, c.upper = r, a, b, upper
	dtype, err := c.measure(arena)
	if err != nil {
		return nil, err
	}
	for i, result := range r.results {
		tail := []int{c.n, c.n}[:result.axes]
		if b != nil {
			tail = b.Shape[max(len(b.Shape)-2, 0):]
		}
		c.plans[i].Type, c.plans[i].Shape = dtype.Type(), arena.Concat(c.batch, tail)
		if result.real {
			c.plans[i].Type = dtype.Part().Type()
		}
	}
	c.arrange(dtype)
	if len(r.results) == 1 {
		c.staging, err = strided.PlanStaging(&c.plans[0], out[0], a, b)
		return c, err
	}
	for i, result := range out[:2] {
		if err := c.plans[i].Finish(result); err != nil {
			return nil, err
		}
		if other := out[1-i]; result != nil && (result.Overlaps(a) || other != nil && result.Overlaps(other)) {
			return nil, array.BadValue.Errorf("out[%d] overlaps a or the other result", i)
		}
	}
	return c, nil
}

// measure checks the arguments, finds the batch and the sides, and returns the dtype of the results.
func (c *call) measure(arena *array.Arena) (array.DType, error) {
	a, b := c.source, c.b
	if err := a.CheckNumeric("a"); err != nil {
		return 0, err
	}
	last := len(a.Shape) - 1
	if last < 1 || a.Shape[last-1] != a.Shape[last] {
		return 0, array.BadValue.Errorf("a is %s, but its last 2 dimensions must be square", array.Tuple(a.Shape))
	}
	c.batch, c.n = a.Shape[:last-1], a.Shape[last]
	if c.columns {
		c.k = c.n
	}
	dtype, err := inexact(a, "a")
	if b == nil || err != nil {
		return dtype, err
	}
	switch len(b.Shape) {
	case 0:
		return 0, array.BadValue.Errorf("b is 0-dimensional, but needs at least 1 dimension")
	case 1:
		b = arena.WithAxis(b, 1)
	}
	batch, clash, ok := arena.BroadcastBatch(a, b, [2]int{c.n, b.Shape[len(b.Shape)-2]})
	if !ok {
		return 0, array.Mismatch("a", a, "b", c.b, clash)
	}
	c.batch, c.k = batch, b.Shape[len(b.Shape)-1]
	other, err := inexact(b, "b")
	return array.Promote(dtype, other), err
}

// inexact returns the dtype for which numpy.linalg takes an argument.
func inexact(v *array.View, name string) (array.DType, error) {
	switch d := v.Type.DType; {
	case d.Kind() < array.Float:
		return array.Float64, nil
	case d.Size() == 2:
		return array.Float32, array.BadType.Errorf("%s is %v: convert it to float32", name, d)
	default:
		return d, nil
	}
}

// arrange chooses the kernels and the shape of a tile. Only n and the dtype decide the arithmetic.
func (c *call) arrange(dtype array.DType) {
	count, widths := array.Product(c.batch...), &simd.Active().In(dtype).Matrices.Widths
	c.work, c.spread = dtype, true
	if dtype.Kind() == array.Float && c.n <= c.maxSide {
		c.lanewise = &widths[0]
		c.spread = c.routine == &solving && c.k >= c.lanewise.Lanes*min(count, spreadFrom)
	} else {
		c.work = array.Promote(dtype, array.Float64)
	}
	switch {
	case c.routine != &solving:
		c.block = c.k
	case c.spread:
		c.block = min(c.k, max(spreadBlock/spreadColumns/c.work.Size()/max(c.n, 1), 1)*spreadColumns)
	default:
		c.block = min(c.k, laneColumns)
	}
	c.group, c.blocks = 1, 1+max(c.k-1, 0)/max(c.block, 1)
	if !c.spread {
		for i := range widths {
			if lanes := widths[i].Lanes; lanes <= count && c.n*(c.n+c.block)*lanes*dtype.Size() <= wideTile {
				c.lanewise = &widths[i]
			}
		}
		c.group = c.lanewise.Lanes
	}
	c.plans[0].Cost = int(min(c.nanoseconds()*float64(max(count, c.group)), 1<<60))
	if c.room = -1; c.lanewise == nil && count > 0 && c.tileBytes() > parallel.ScratchBytes/2 {
		c.room = c.plans[0].Reserve(c.tileBytes(), 1)
	}
}

// nanoseconds estimates the time for one matrix.
func (c *call) nanoseconds() float64 {
	n, k := float64(c.n), float64(c.k)
	products, moves := n*n*(n*float64(c.cubes)/3+k), 4*n*(n+k)
	if c.lanewise == nil {
		return products + moves + 100
	}
	return (products+moves)*float64(c.work.Size())/64 + 2
}

func (c *call) lanes() int {
	if c.lanewise == nil {
		return 1
	}
	return c.lanewise.Lanes
}

// Result is that of operation.Call.
func (c *call) Result(i int) *array.Plan {
	if i >= len(c.results) {
		return nil
	}
	return &c.plans[i]
}

// Count is that of operation.Call.
func (*call) Count(*parallel.Context) (int, error) { return 0, nil }

// Run is that of operation.Call.
func (c *call) Run(ctx *parallel.Context, out operation.Results) error {
	switch err := ctx.Check(c.plans[0].Workspace); {
	case err != nil || out[0].Len() == 0:
		return err
	case c.n == 0: // the determinant of no rows is 1
		if err := strided.Fill(ctx, out[0], one(out[0].Type.DType)); err != nil || len(c.results) == 1 {
			return err
		}
		return strided.Clear(ctx, out[1])
	}
	return c.staging.Run(ctx, out[0], false, func(first *array.View) error {
		c.connect(ctx.Arena, [2]*array.View{first, out[1]})
		count := c.nest.Len()
		steps := array.Ceil(count, c.group) * c.blocks
		var err error
		if c.room < 0 {
			err = parallel.SplitWith(ctx, steps, 1, c.plans[0].Cost, c, (*call).take)
		} else {
			c.workspace = ctx.At(c.room)
			err = ctx.Alone(func(w *parallel.Worker) { c.take(w, 0, steps) })
		}
		if failed := int(c.failed.Load()); err == nil && failed > 0 {
			return array.Singular.Errorf("%s: %s", c.failure, c.name(count-failed))
		}
		return err
	})
}

// connect finds the matrices in the arrays, and the loops over them.
func (c *call) connect(arena *array.Arena, out [2]*array.View) {
	axes := len(c.batch)
	c.a = matricesOf(c.source, len(c.source.Shape)-2, inA)
	for i := range c.results {
		c.out[i] = matricesOf(out[i], axes, [...]operand{inOut, inB}[i])
	}
	if c.b != nil {
		c.rhs = matricesOf(c.b, max(len(c.b.Shape)-2, 0), inB)
	}
	if c.upper {
		if c.a = c.a.transposed(); c.routine == &cholesky {
			c.out[0] = c.out[0].transposed()
		}
	}
	c.nest = arena.Nest(axes)
	for i, n := range c.batch {
		l := array.Over(n, out[0].Strides[i], c.source.BatchStride(i, axes))
		if len(c.results) > 1 {
			l.B = out[1].Strides[i]
		} else if c.b != nil && len(c.b.Shape) > 2 {
			l.B = c.b.BatchStride(i, axes)
		}
		c.nest = c.nest.Push(l)
	}
}

var ones = struct {
	single complex64
	double complex128
}{1, 1}

// one points to a 1 of a real or complex dtype.
func one(d array.DType) unsafe.Pointer {
	if d.Part() == array.Float32 {
		return unsafe.Pointer(&ones.single)
	}
	return unsafe.Pointer(&ones.double)
}
