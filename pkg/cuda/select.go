//go:build cgo

package cuda

import (
	"cmp"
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
	return scan{q.workspace, q.workspace + uintptr(8*(tiles+1)), mask.Len(), tiles}
}

// total returns the address of the number of ones.
func (s scan) total() uintptr { return s.words - 8 }

func flag(b bool) int {
	if b {
		return 1
	}
	return 0
}

// planScan has the call's Count record which elements of a are not zero. If check is not nil, it
// then waits for their number and has that checked; refusal says why a capture cannot have it.
// It must be the plan's first reservation.
func (c *call) planScan(a input, check func(count int) error, refusal string) error {
	c.Reserve(scanBytes(a.View), 1)
	c.count = func(q *queue) (count int) {
		if check != nil && q.capturing() {
			q.fail(array.Driver.Errorf("%s", refusal))
		}
		s := q.scanOf(a.View)
		launch(q, "mark_"+strconv.Itoa(a.Type.Size), s.tiles, &markArgs{s, address(a.View), bitmap.TestOf(a.Type).Mask(),
			flag(a.Contiguous() && address(a.View)%16 == 0), q.nest(a.Nest(nil))})
		launch(q, "accumulate", 1, &s)
		if check != nil && q.err == nil {
			if count, q.err = q.device.read(q.stream, s.total()); q.err == nil {
				q.err = check(count)
			}
		}
		return count
	}
	return checkLayout(a.View, a.name)
}

// planLength is planScan for a result with an entry for each one, unless its size is fixed.
func (c *call) planLength(a input) error {
	if !c.Scanned {
		return c.planScan(a, nil, "")
	}
	fits := func(count int) error {
		if c.out[0] == nil {
			return nil
		}
		return c.Resolve(count, c.out[0])
	}
	return c.planScan(a, fits, "the size of the result depends on the data, "+
		"which cannot be waited for while a CUDA graph is captured; give size=")
}

func (q *queue) capturing() bool {
	capturing, err := q.device.capturing(q.stream)
	q.fail(err)
	return capturing
}

type find nonzero.Find

func (op find) plan(c *call) error {
	c.deliver(false, func(q *queue, out *array.View) {
		s, axis := q.scanOf(op.A), c.ScanAxis
		args := indexArgs{scan: s, out: address(out), limit: out.Shape[axis], step: out.Strides[axis], ndim: 1}
		if op.Form != nonzero.Flat {
			args.axisStep, args.ndim = out.Strides[1-axis], len(op.A.Shape)
			for i, n := range op.A.Shape {
				args.shape[i] = by(n)
			}
		}
		launch(q, "emit_indices", s.tiles, &args)
		if fill := op.Fill; op.Size.Fixed {
			q.fillFrom(out, unsafe.Pointer(&fill), axis, s.total())
		}
	})
	return cmp.Or(c.planLength(input{op.A, "a"}), c.accept())
}

type selection mask.Select

func (op selection) plan(c *call) error {
	c.deliver(op.Size.Fixed && op.Fill == nil, func(q *queue, out *array.View) {
		marks := q.scanOf(op.Mask)
		q.transfer(marks, out, op.A, c.ScanAxis, false)
		if op.Size.Fixed && op.Fill != nil {
			q.fillFrom(out, op.Fill, c.ScanAxis, marks.total())
		}
	})
	return cmp.Or(c.planLength(input{op.Mask, "mask"}), c.accept(input{op.A, "a"}))
}

type scatter mask.Scatter

func (op scatter) plan(c *call) error {
	if len(op.A.Shape) == 0 {
		return refuse(true, "a scalar as values has no CUDA kernel; broadcast it, and give a size")
	}
	c.deliver(op.Fill == nil, func(q *queue, out *array.View) {
		if op.Fill != nil {
			q.fill(out, op.Fill)
		}
		q.transfer(q.scanOf(op.Mask), op.A, out, c.ScanAxis, true)
	})
	var fits func(count int) error
	if !op.Size.Fixed {
		fits = func(count int) error { return (*mask.Scatter)(&op).CheckCount(c.ScanAxis, count) }
	}
	const refusal = "the number of values cannot be checked against the mask while a CUDA graph is captured; " +
		"assign them at the indices that nonzero gives with size="
	return cmp.Or(c.planScan(input{op.Mask, "mask"}, fits, refusal), c.accept(input{op.A, "values"}))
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
