package nonzero

import (
	"unsafe"

	"gokern/internal/bitmap"
	"gokern/internal/strided"
	"gokern/pkg/array"
	"gokern/pkg/condition"
	"gokern/pkg/operation"
	"gokern/pkg/parallel"
)

// A Form is a way to lay out the indices of n elements.
type Form int

// The forms. The values are the C ABI's.
const (
	ByAxis    Form = iota // (ndim, n), as numpy.nonzero
	ByElement             // (n, ndim), as numpy.argwhere
	Flat                  // (n,), as numpy.flatnonzero
)

// Find lists the int64 indices of the nonzero elements, in C order. It is
// fastest when the result is contiguous along its axis of n.
type Find struct {
	A         *array.View
	Condition condition.Condition // if set, in place of A: the places where it holds are listed
	Form      Form
	Size      array.Size
	Fill      int // pads a result that Size makes longer
}

// A findCall is a prepared Find.
type findCall struct {
	operation.Single
	Find
	emitter
}

// Prepare is that of operation.Operation. The call's Count reads A, and its Run does not.
func (f Find) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	var err error
	if f.A, err = bitmap.Subject(arena, f.A, f.Condition, "a"); err != nil {
		return nil, err
	}
	c, ndim := array.New[findCall](arena), len(f.A.Shape)
	c.Find, c.bitmap.Condition = f, f.Condition
	p := &c.Plan
	switch {
	case f.Form == ByAxis && ndim == 0:
		return nil, array.BadValue.Errorf("a is 0-dimensional; use argwhere or flatnonzero, or make it 1-dimensional")
	case f.Form == ByAxis:
		p.Shape, p.ScanAxis = append(arena.Ints(2), ndim, 0), 1
	case f.Form == ByElement:
		p.Shape, p.Fortran = append(arena.Ints(2), 0, ndim), true
	case f.Form == Flat:
		p.Shape = append(arena.Ints(1), 0)
	default:
		return nil, array.BadValue.Errorf("%d is not a form of indices", int(f.Form))
	}
	if err := p.Limit(f.Size); err != nil {
		return nil, err
	}
	bitmap.Reserve(p, f.A)
	p.Type, p.Cost = array.Int64.Type(), max(f.A.Len(), f.Size.N)
	if f.Condition != nil {
		p.Cost += bitmap.ConditionCost(f.Condition, f.A.Len())
	}
	return c, p.Finish(out[0])
}

func (c *findCall) Count(ctx *parallel.Context) (int, error) { return c.bitmap.Scan(ctx, c.A) }

func (c *findCall) Run(ctx *parallel.Context, results operation.Results) error {
	p, out := &c.Plan, results[0]
	err := c.bitmap.Open(ctx, c.A)
	if err == nil {
		err = p.Resolve(c.bitmap.Count(), out)
	}
	if err != nil || out.Len() == 0 {
		return err
	}
	length := out.Shape[p.ScanAxis]
	c.out, c.step, c.n = out.Data, out.Strides[p.ScanAxis], min(c.bitmap.Count(), length)
	if c.Form == Flat {
		c.shape = out.Shape
	} else {
		c.shape, c.axisStep = c.A.Shape, out.Strides[1-p.ScanAxis]
	}
	if err := c.run(ctx); err != nil || c.n == length {
		return err
	}
	return strided.Fill(ctx, ctx.Arena.From(out, p.ScanAxis, c.n), unsafe.Pointer(&c.Fill))
}

// An emitter writes the first n indices of a bitmap.
type emitter struct {
	bitmap         bitmap.Record
	out            unsafe.Pointer
	shape          []int // the first length is not used
	step, axisStep int
	n              int
}

func (e *emitter) run(ctx *parallel.Context) error {
	words := len(e.bitmap.Words)
	if len(e.shape) == 1 && e.step == 8 && words <= bitmap.ChunkWords {
		all := e.bitmap.Range(0, words, e.n)
		all.Drain(e.out)
		return nil
	}
	return parallel.SplitWith(ctx, words, bitmap.ChunkWords/4, words/2+e.n*len(e.shape)/4, e, (*emitter).emit)
}

// emit finds the flat positions in words [lo, hi) a block at a time, and divides them
// into coordinates. Vectorised, that keeps up with the stores, whatever the length
// of a row.
func (e *emitter) emit(w *parallel.Worker, lo, hi int) {
	c, contiguous := e.bitmap.Range(lo, hi, e.n), e.step == 8
	if contiguous && len(e.shape) == 1 {
		c.Spill(e.out)
	}
	buf, spare := bitmap.Buffer(w), unsafe.Pointer(&bitmap.Buffer(w)[0])
	for {
		positions, rank := c.Take(buf)
		if len(positions) == 0 {
			return
		}
		rest := unsafe.Pointer(&positions[0])
		column := func(axis int) unsafe.Pointer { return unsafe.Add(e.out, rank*e.step+axis*e.axisStep) }
		put := func(axis int, src unsafe.Pointer) {
			if contiguous {
				strided.Bytes(column(axis), src, 8*len(positions))
			} else {
				strided.Move(column(axis), src, 8, array.Nest{array.Over(len(positions), e.step, 8)})
			}
		}
		for axis := len(e.shape) - 1; axis > 0; axis-- {
			if !contiguous {
				bitmap.Unravel(rest, spare, positions, e.shape[axis])
				put(axis, spare)
				continue
			}
			if axis == 1 {
				rest = column(0)
			}
			bitmap.Unravel(rest, column(axis), positions, e.shape[axis])
		}
		if rest != column(0) {
			put(0, rest)
		}
	}
}
