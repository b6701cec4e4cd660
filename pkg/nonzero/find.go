package nonzero

import (
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/internal/bitmap"
	"gokern/pkg/internal/strided"
	"gokern/pkg/parallel"
)

// Scan records in the workspace which elements of a are not zero, and returns
// their number. It comes between the Plan and the Run of Find, mask.Select and
// mask.Scatter.
func Scan(ctx *parallel.Context, a *array.View) (int, error) { return bitmap.Scan(ctx, a) }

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
	A    *array.View
	Form Form
	Size array.Size
	Fill int // pads a result that Size makes longer
}

// Plan describes the result, and checks out unless it is nil.
func (f Find) Plan(out *array.View) (array.Plan, error) { return f.plan(out, new([2]int)) }

// plan keeps the result's shape in room, which Run has on its stack.
func (f Find) plan(out *array.View, room *[2]int) (p array.Plan, err error) {
	if err := f.A.CheckNumeric("a"); err != nil {
		return p, err
	}
	ndim := len(f.A.Shape)
	switch {
	case f.Form == ByAxis && ndim == 0:
		return p, array.BadValue.Errorf("a is 0-dimensional; use argwhere or flatnonzero, or make it 1-dimensional")
	case f.Form == ByAxis:
		p.Shape, p.ScanAxis, room[0] = room[:], 1, ndim
	case f.Form == ByElement:
		p.Shape, room[1] = room[:], ndim
	case f.Form == Flat:
		p.Shape = room[:1]
	default:
		return p, array.BadValue.Errorf("%d is not a form of indices", int(f.Form))
	}
	if err := p.Limit(f.Size); err != nil {
		return p, err
	}
	bitmap.Reserve(&p, f.A)
	p.Type, p.Cost = array.Int64.Type(), max(f.A.Len(), f.Size.N)
	return p, p.Finish(out)
}

// Run writes the indices to out. It follows a Scan of A, and does not read A again.
func (f Find) Run(ctx *parallel.Context, out *array.View) error {
	p, err := f.plan(out, new([2]int))
	if err != nil {
		return err
	}
	b, err := bitmap.Open(ctx, f.A)
	if err == nil {
		err = p.Resolve(b.Count(), out)
	}
	if err != nil || out.Len() == 0 {
		return err
	}
	e := emitter{out: out.Data, shape: f.A.Shape, step: out.Strides[p.ScanAxis], n: min(b.Count(), out.Shape[p.ScanAxis])}
	if f.Form == Flat {
		e.shape = out.Shape
	} else {
		e.axisStep = out.Strides[1-p.ScanAxis]
	}
	if err := e.run(ctx, b); err != nil || e.n == out.Shape[p.ScanAxis] {
		return err
	}
	rest, fill := out.From(p.ScanAxis, e.n), f.Fill
	return strided.Fill(ctx, &rest, unsafe.Pointer(&fill))
}

// An emitter writes the first n indices.
type emitter struct {
	out            unsafe.Pointer
	shape          []int // the first length is not used
	step, axisStep int
	n              int
}

func (e emitter) run(ctx *parallel.Context, b bitmap.Bitmap) error {
	if len(e.shape) == 1 && e.step == 8 && len(b.Words) <= bitmap.ChunkWords {
		all := b.Range(0, len(b.Words), e.n)
		all.Drain(e.out)
		return nil
	}
	cost := len(b.Words)/2 + e.n*len(e.shape)/4
	if ctx.Threads(cost) == 1 && len(b.Words) <= bitmap.ChunkWords {
		return ctx.Alone(func(w *parallel.Worker) { e.emit(w, b.Range(0, len(b.Words), e.n)) })
	}
	shared, words := e, b // copies, so that the small case allocates nothing
	return ctx.Split(len(b.Words), bitmap.ChunkWords/4, cost, func(w *parallel.Worker, lo, hi int) {
		shared.emit(w, words.Range(lo, hi, shared.n))
	})
}

// emit finds flat positions a block at a time and divides them into
// coordinates. Vectorised, that keeps up with the stores, whatever the length
// of a row.
func (e *emitter) emit(w *parallel.Worker, c bitmap.Cursor) {
	contiguous := e.step == 8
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
