//go:build cgo

package cuda

import (
	"strconv"
	"unsafe"

	"gokern/internal/bitmap"
	"gokern/pkg/array"
	"gokern/pkg/mask"
	"gokern/pkg/nonzero"
)

const (
	tileBits = threads * 32

	// partUnits is how many units a block moves, if a tile has more: enough to
	// outweigh listing the tile, which each of its blocks does.
	partUnits = 16 * threads
)

// A scan is the bitmap of a mask, at the start of the workspace.
type scan struct {
	ranks, words  uintptr
	length, tiles int
}

type markArgs struct {
	scan
	a        uintptr
	mask     uint64
	dense    int
	elements nest
}

type indexArgs struct {
	scan
	out                         uintptr
	limit, step, axisStep, ndim int
	shape                       [array.MaxDims]divisor
}

type transferArgs struct {
	scan
	packed, full         uintptr
	limit, step, scatter int
	parts, width         divisor
	outer, masked, inner nest
}

func tilesOf(mask *array.View) int { return mask.Len()/tileBits + min(mask.Len()%tileBits, 1) }

func scanBytes(mask *array.View) int { return 8 + tilesOf(mask)*(8+tileBits/8) }

func (q *queue) scanOf(mask *array.View) scan {
	tiles := tilesOf(mask)
	return scan{q.Workspace, q.Workspace + uintptr(8*(tiles+1)), mask.Len(), tiles}
}

// total returns the address of the number of ones.
func (s scan) total() uintptr { return s.words - 8 }

func flag(b bool) int {
	if b {
		return 1
	}
	return 0
}

// Scan queues the work that records in the workspace which elements of a are not
// zero. Unless count is nil, it then waits for the stream and stores their number.
func Scan(ctx *Context, a *array.View, count *int) error {
	err := a.CheckNumeric("mask")
	if err == nil {
		err = checkLayout(a, "mask")
	}
	if err != nil {
		return err
	}
	return ctx.run(scanBytes(a), func(q *queue) {
		if count != nil {
			q.mustNotCapture()
		}
		s := q.scanOf(a)
		launch(q, "mark_"+strconv.Itoa(a.Type.Size), s.tiles, &markArgs{s, address(a), bitmap.TestOf(a.Type).Mask(),
			flag(a.Contiguous() && address(a)%16 == 0), q.nest(a.Nest(nil))})
		launch(q, "accumulate", 1, &s)
		if count != nil && q.err == nil {
			*count, q.err = q.device.read(q.Stream, s.total())
		}
	})
}

func (q *queue) capturing() bool {
	capturing, err := q.device.capturing(q.Stream)
	q.fail(err)
	return capturing
}

func (q *queue) mustNotCapture() {
	if q.capturing() {
		q.fail(array.Driver.Errorf("the size of the result depends on the data, " +
			"which cannot be waited for while a CUDA graph is captured; give size="))
	}
}

// count returns the number of ones in a scan, and waits for it if the caller does not have it.
func (q *queue) count(s scan) (n int) {
	if q.Scanned != nil {
		return *q.Scanned
	}
	if q.mustNotCapture(); q.err == nil {
		n, q.err = q.device.read(q.Stream, s.total())
	}
	return n
}

// resolve checks out against the scan, if that decides its length.
func (q *queue) resolve(p *plan, s scan, out *array.View) {
	if p.Scanned {
		q.fail(p.Resolve(q.count(s), out))
	}
}

// Find is nonzero, argwhere and flatnonzero.
type Find nonzero.Find

// Plan describes the result, and checks out unless it is nil.
func (f Find) Plan(out *array.View) (array.Plan, error) {
	p, err := f.plan(out)
	return p.Plan, err
}

func (f Find) plan(out *array.View) (plan, error) {
	cpu, err := nonzero.Find(f).Plan(out)
	if err == nil {
		err = checkLayout(f.A, "a")
	}
	if err != nil {
		return plan{}, err
	}
	return adopt(cpu, scanBytes(f.A), out)
}

// Run queues the work that writes the indices to out. It follows a Scan of A.
func (f Find) Run(ctx *Context, out *array.View) error {
	p, err := f.plan(out)
	if err != nil {
		return err
	}
	return ctx.run(p.Workspace, func(q *queue) {
		s, axis := q.scanOf(f.A), p.ScanAxis
		if q.resolve(&p, s, out); out.Len() == 0 {
			return
		}
		args := indexArgs{scan: s, out: address(out), limit: out.Shape[axis], step: out.Strides[axis], ndim: 1}
		if f.Form != nonzero.Flat {
			args.axisStep, args.ndim = out.Strides[1-axis], len(f.A.Shape)
			for i, n := range f.A.Shape {
				args.shape[i] = by(n)
			}
		}
		launch(q, "emit_indices", s.tiles, &args)
		if fill := f.Fill; f.Size.Fixed {
			q.fillFrom(out, unsafe.Pointer(&fill), axis, s.total())
		}
	})
}

// Select is boolean_mask. Its Fill is in host memory.
type Select mask.Select

// Scatter is boolean_scatter. Its Fill is in host memory.
//
// Unless Size is fixed it waits for the stream, to check the number of values.
// While a graph is captured it cannot, and so acts as if Size were fixed.
type Scatter mask.Scatter

// Plan describes the result, and checks out unless it is nil.
func (s Select) Plan(out *array.View) (array.Plan, error) {
	p, err := s.plan(mask.Select(s).Plan, "a", out)
	return p.Plan, err
}

// Plan describes the result, and checks out unless it is nil.
func (s Scatter) Plan(out *array.View) (array.Plan, error) {
	p, err := Select(s).plan(mask.Scatter(s).Plan, "values", out)
	return p.Plan, err
}

func (s Select) plan(planCPU func(*array.View) (array.Plan, error), name string, out *array.View) (plan, error) {
	cpu, err := planCPU(out)
	if err == nil {
		err = checkLayout(s.Mask, "mask")
	}
	if err != nil {
		return plan{}, err
	}
	return adopt(cpu, scanBytes(s.Mask), out, input{s.A, name})
}

// Run queues the work that writes the selection to out. It follows a Scan of Mask.
func (s Select) Run(ctx *Context, out *array.View) error {
	p, err := s.plan(mask.Select(s).Plan, "a", out)
	if err != nil {
		return err
	}
	return ctx.run(p.Workspace, func(q *queue) {
		marks := q.scanOf(s.Mask)
		q.resolve(&p, marks, out)
		q.deliver(p, out, s.Size.Fixed && s.Fill == nil, func(out *array.View) {
			q.transfer(marks, out, s.A, p.ScanAxis, false)
			if s.Size.Fixed && s.Fill != nil {
				q.fillFrom(out, s.Fill, p.ScanAxis, marks.total())
			}
		})
	})
}

// Run queues the work that writes the values to the true places of out. It follows a Scan of Mask.
func (s Scatter) Run(ctx *Context, out *array.View) error {
	p, err := Select(s).plan(mask.Scatter(s).Plan, "values", out)
	if err != nil {
		return err
	}
	return ctx.run(p.Workspace, func(q *queue) {
		marks := q.scanOf(s.Mask)
		if !s.Size.Fixed && !q.capturing() {
			q.fail(mask.Scatter(s).CheckCount(p.ScanAxis, q.count(marks)))
		}
		q.deliver(p, out, s.Fill == nil, func(out *array.View) {
			if s.Fill != nil {
				q.fill(out, s.Fill)
			}
			q.transfer(marks, s.A, out, p.ScanAxis, true)
		})
	})
}

// transfer moves the marked parts of full to packed, or back.
func (q *queue) transfer(s scan, packed, full *array.View, axis int, scatter bool) {
	if packed.Len() == 0 || full.Len() == 0 {
		return
	}
	end := axis + len(full.Shape) - len(packed.Shape) + 1
	outer := along(packed, 0, full, 0, axis)
	masked := (&array.View{Shape: full.Shape[axis:end], Strides: full.Strides[axis:end]}).Nest(nil)
	args := transferArgs{scan: s, packed: address(packed), full: address(full), limit: packed.Shape[axis],
		scatter: flag(scatter), outer: q.nest(outer), masked: q.nest(masked)}
	if args.limit > 1 {
		args.step = packed.Strides[axis]
	}
	inner, unit := inUnits(along(packed, axis+1, full, end, len(full.Shape)), full.Type.Size,
		int(args.packed|args.full)|args.step|strides(outer)|strides(masked))
	args.width, args.inner = by(inner.Len()), q.nest(inner)
	units := outer.Len() * min(args.limit, tileBits) * inner.Len()
	args.parts = by(min(array.Ceil(units, partUnits), array.Ceil(8*busyBlocks, s.tiles)))
	kernel := "transfer_nested_"
	_, place := masked.Pop()
	_, row := inner.Pop()
	largest := max(units, array.Abs(args.step), array.Abs(place.A), array.Abs(row.A), array.Abs(row.Out))
	if len(outer) == 0 && len(masked) <= 1 && len(inner) <= 1 && largest < 1<<30 {
		kernel = "transfer_flat_"
	}
	launch(q, kernel+strconv.Itoa(unit), s.tiles*args.parts.n, &args)
}
