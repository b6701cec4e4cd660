package distance

import (
	"cmp"
	"unsafe"

	"gokern/internal/gemm"
	"gokern/internal/index"
	"gokern/internal/metric"
	"gokern/internal/pairwise"
	"gokern/pkg/array"
	"gokern/pkg/operation"
	"gokern/pkg/parallel"
)

// Parts are an index: points that are ready for any number of searches. Each part is contiguous bytes,
// aligned to 8. Nothing writes to one once it is made, so they serve many goroutines.
//
// Index makes the first. IndexAdd, IndexRemove and IndexLoad each make one more, for which IndexInfo
// gives a count: the changed index is one less than so many of the old parts, and then the new one.
// Parts are for this build of gokern on this CPU. To store an index, use IndexSave.
type Parts []*array.View

// MaxParts is the most that an index has.
const MaxParts = index.MaxParts

// Index prepares a copy of (n, d) points, whose ids are 0 to n-1.
type Index struct {
	Points *array.View
	Metric Metric      // any that a Search takes
	DType  array.DType // that of the distances; Auto leaves it to the points and the queries, as in a Search
	Packed bool        // as in All
	Box    *array.View // likewise
}

// IndexAdd adds a copy of (n, d) points, or of one, which get the next ids. Unless the index has a DType, it then
// gives the distances of the dtype to which all its points promote.
type IndexAdd struct {
	Index  Parts
	Points *array.View
}

// IndexRemove removes the points of one id, or of a list. It fails with array.BadKey unless all are live.
type IndexRemove struct {
	Index Parts
	IDs   *array.View
}

// standIn returns a view with the shape and the dtype of an index's points, whose elements are not to be read.
func standIn(arena *array.Arena, x *index.Index, parts Parts) *array.View {
	v := array.New[array.View](arena)
	*v = array.View{Data: parts[0].Data, Type: x.Given.Type(), Shape: append(arena.Ints(2), x.Len, x.Columns), Strides: append(arena.Ints(2), 0, 0)}
	return v
}

// checkApart returns an error if a result overlaps another, a part, or one of the other inputs, which may be nil.
func (parts Parts) checkApart(out operation.Results, inputs ...*array.View) error {
	for i, result := range out {
		if result == nil {
			continue
		}
		for _, others := range [...][]*array.View{out[:i], parts, inputs} {
			for _, other := range others {
				if other != nil && result.Overlaps(other) {
					return array.BadValue.Errorf("the results may not overlap each other or an input")
				}
			}
		}
	}
	return nil
}

// checkBuffer finishes the plan of a first result that is a part or a file.
func (parts Parts) checkBuffer(p *array.Plan, out operation.Results, input *array.View) error {
	if err := p.Finish(out[0]); err != nil {
		return err
	}
	if v := out[0]; v != nil && (!v.Contiguous() || uintptr(v.Data)%8 != 0) {
		return array.BadValue.Errorf("out must be contiguous, and aligned to 8 bytes")
	}
	return parts.checkApart(out, input)
}

// A changeCall is a prepared Index, IndexAdd or IndexRemove.
type changeCall struct {
	operation.Single
	change index.Change
	box    *array.View // of a new index
	boxAt  int
}

func newChange(arena *array.Arena) *changeCall {
	c := array.New[changeCall](arena)
	c.Shape = arena.Ints(1)
	return c
}

func (c *changeCall) Run(ctx *parallel.Context, out operation.Results) error {
	if c.box != nil && ctx.Check(c.Workspace) == nil {
		c.change.Box = unsafe.Slice((*float64)(ctx.At(c.boxAt)), c.change.Columns)
		if err := pairwise.ReadBox(ctx, c.change.Box, c.box); err != nil {
			return err
		}
	}
	return runInto(ctx, &c.Plan, out, c.change.Run)
}

func runInto(ctx *parallel.Context, p *array.Plan, out operation.Results, run func(*parallel.Context, unsafe.Pointer) error) error {
	if err := ctx.Check(p.Workspace); err != nil {
		return err
	}
	return run(ctx, out[0].Data)
}

// checkPoints checks those that go into an index, against the ones that it has.
func checkPoints(arena *array.Arena, points, others *array.View, m metric.Metric, packed bool) (pairing, error) {
	p, err := pair(arena, "points", points, "the index", others)
	switch {
	case err != nil:
		return p, err
	case len(p.batch) > 0:
		return p, array.BadValue.Errorf("points is %s, but an index takes no batch", array.Tuple(points.Shape))
	case packed:
		return p, p.unpack(m, "points", points, "points", points)
	}
	return p, nil
}

// Prepare is that of operation.Operation.
func (x Index) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	m, err := metric.Resolve(x.Metric.Name, x.Metric.P, true)
	if err != nil {
		return nil, err
	}
	p, err := checkPoints(arena, x.Points, x.Points, m, x.Packed)
	if err == nil {
		err = cmp.Or(p.chooseDType(x.DType, nil), p.place(m, x.Box))
	}
	if err != nil {
		return nil, err
	}
	c, empty := newChange(arena), array.New[index.Index](arena)
	empty.Options = index.Options{Metric: m, Columns: x.Points.Shape[1], Packed: x.Packed, Periodic: p.periodic, Given: x.Points.Type.DType, Fixed: x.DType}
	if c.box = x.Box; c.box != nil {
		c.boxAt = c.Reserve(p.d+1, 8)
	}
	c.change.Add(arena, &c.Plan, empty, gemm.Of(x.Points), p.m)
	return c, Parts{}.checkBuffer(&c.Plan, out, x.Points)
}

// Prepare is that of operation.Operation.
func (a IndexAdd) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	x, err := index.Open(arena, a.Index)
	if err != nil {
		return nil, err
	}
	held := standIn(arena, x, a.Index)
	if a.Points != nil && len(a.Points.Shape) == 1 {
		if a.Points, err = loneRow(arena, "points", a.Points, held); err != nil {
			return nil, err
		}
	}
	p, err := checkPoints(arena, a.Points, held, x.Metric, x.Packed)
	if err != nil {
		return nil, err
	}
	c := newChange(arena)
	c.change.Add(arena, &c.Plan, x, gemm.Of(a.Points), p.m)
	return c, a.Index.checkBuffer(&c.Plan, out, a.Points)
}

// Prepare is that of operation.Operation.
func (r IndexRemove) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	x, err := index.Open(arena, r.Index)
	if err == nil {
		err = r.IDs.CheckNumeric("ids")
	}
	switch ids := r.IDs; {
	case err != nil:
		return nil, err
	case !ids.Type.DType.Integer() && ids.Len() > 0:
		return nil, array.BadType.Errorf("ids has dtype %v, but must hold integers", ids.Type.DType)
	case len(ids.Shape) > 1:
		return nil, array.BadValue.Errorf("ids is %s, but must be one id or a list of them", array.Tuple(ids.Shape))
	case len(ids.Shape) == 0:
		r.IDs = arena.WithAxis(ids, 0)
	}
	c := newChange(arena)
	c.change.Remove(arena, &c.Plan, x, r.IDs)
	return c, r.Index.checkBuffer(&c.Plan, out, r.IDs)
}
