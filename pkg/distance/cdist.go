// Package distance computes SciPy's distances between two sets of rows, and
// finds nearest neighbours without storing those distances.
//
// For the norms with p >= 1, equal rows are at distance 0, and every other
// distance has a relative error of at most 1e-5 in float32 and 1e-12 in float64,
// however far from the origin the rows lie.
package distance

import (
	"gokern/pkg/array"
	"gokern/pkg/internal/strided"
	"gokern/pkg/internal/tiled"
	"gokern/pkg/parallel"
)

// All is cdist: (..., m, d) and (..., n, d) give (..., m, n) distances.
type All struct {
	XA, XB *array.View
	Metric Metric
	DType  array.DType // Float32, Float64, or Auto: that of out, else the inputs'

	W  *array.View // (d,) weights, or nil
	V  *array.View // (d,) variances for seuclidean, or nil to estimate them
	VI *array.View // (d, d) inverse covariance for mahalanobis, likewise
}

// A layout is a planned All.
type layout struct {
	array.Plan
	pairing
	metric *metric
	params parameters
	detour strided.Detour
}

// A pairing is the sizes of two sets of rows.
type pairing struct{ count, m, n, d int }

// pair checks two arguments. It returns their sizes, the shape of their batch
// with room for two more lengths, and the dtype of their distances.
func pair(aName string, a *array.View, bName string, b *array.View) (p pairing, batch []int, dtype array.DType, err error) {
	dtype = array.Float32
	for i, v := range [...]*array.View{a, b} {
		name := [...]string{aName, bName}[i]
		switch err = checkReal(v, name); {
		case err != nil:
			return p, nil, 0, err
		case len(v.Shape) < 2:
			return p, nil, 0, array.BadValue.Errorf("%s is %s, but needs at least 2 dimensions", name, array.Tuple(v.Shape))
		case v.Type.DType.Kind() != array.Float || v.Type.DType == array.Float64:
			dtype = array.Float64
		}
	}
	i, j := len(a.Shape)-2, len(b.Shape)-2
	batch, clash, ok := array.Broadcast(make([]int, 0, max(i, j)+2), a.Shape[:i], b.Shape[:j])
	if a.Shape[i+1] != b.Shape[j+1] {
		clash, ok = [2]int{a.Shape[i+1], b.Shape[j+1]}, false
	}
	if !ok {
		return p, nil, 0, array.Mismatch(aName, a, bName, b, clash)
	}
	return pairing{array.Product(batch...), a.Shape[i], b.Shape[j], a.Shape[i+1]}, batch, dtype, nil
}

func checkReal(v *array.View, name string) error {
	err := v.CheckNumeric(name)
	if err == nil && v.Type.DType.Kind() == array.Complex {
		return array.BadType.Errorf("%s is %v, but distances need real numbers", name, v.Type.DType)
	}
	return err
}

// cost estimates the nanoseconds for all pairs, if a step takes effort times as long as a product's.
func (p pairing) cost(dtype array.DType, effort int) int {
	return min(array.Product(tiled.Cost(p.count, p.m, p.n, p.d+2, dtype), effort), 1<<60)
}

// Plan describes the result, and checks out unless it is nil.
func (a All) Plan(out *array.View) (array.Plan, error) {
	l, err := a.plan(out)
	return l.Plan, err
}

func (a All) plan(out *array.View) (l layout, err error) {
	var dtype array.DType
	if l.pairing, l.Shape, dtype, err = pair("XA", a.XA, "XB", a.XB); err != nil {
		return l, err
	}
	if l.metric, err = a.Metric.resolve(); err != nil {
		return l, err
	}
	float := func(d array.DType) bool { return d == array.Float32 || d == array.Float64 }
	switch {
	case a.DType != array.Auto && !float(a.DType):
		return l, array.BadType.Errorf("dtype must be float32 or float64, not %v", a.DType)
	case a.DType != array.Auto:
		dtype = a.DType
	case out != nil && float(out.Type.DType):
		dtype = out.Type.DType
	}
	l.Type, l.Shape, l.Cost = dtype.Type(), append(l.Shape, l.m, l.n), l.cost(dtype, l.metric.effort)
	if l.params, err = a.planParameters(&l.Plan, l.metric, l.pairing); err != nil {
		return l, err
	}
	if l.detour, err = strided.PlanDetour(&l.Plan, out, a.XA, a.XB); err != nil {
		if e := err.(*array.Error); e.Code == array.BadType {
			e.Code = array.BadValue // as in SciPy
		}
	}
	return l, err
}

// Run writes the distances to out.
func (a All) Run(ctx *parallel.Context, out *array.View) error {
	l, err := a.plan(out)
	if err == nil {
		err = ctx.Check(l.Workspace)
	}
	if err != nil {
		return err
	}
	p := newProblem(l.metric, a.Metric, a.XA, a.XB, l.pairing, l.Type.DType)
	if err := l.params.load(ctx, p); err != nil || out.Len() == 0 {
		return err
	}
	return l.detour.Run(ctx, out, false, func(out *array.View) error {
		c, batch := tiled.Of(out), tiled.Batch(out, a.XA, a.XB)
		if !l.params.estimated {
			return p.all(ctx, c, batch)
		}
		// Each set of rows has parameters of its own. A singular one must be found
		// before anything is written.
		passes := 1
		if l.count > 1 && l.params.name == "VI" {
			passes = 2
		}
		for pass := passes - 1; pass >= 0; pass-- {
			for i := range l.count {
				one, at := *p, batch.At(i)
				one.x, one.y, one.count = p.x.Moved(at.A), p.y.Moved(at.B), 1
				err := l.params.estimate(ctx, &one)
				if err == nil && pass == 0 {
					err = one.all(ctx, c.Moved(at.Out), nil)
				}
				if err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// maxStrips is the most strips in a task. The product form gives up for the
// rest of a task once a strip defeats it, so this bounds what it wastes.
const maxStrips = 8

// all computes every distance, for each offset of batch.
func (p *problem) all(ctx *parallel.Context, out tiled.Matrix, batch array.Nest) error {
	p.settle()
	whole := p.product(out, p.root)
	batch = whole.Fold(batch)
	p.x, p.y, out, p.m, p.n, p.count = whole.A, whole.B.T(), whole.C, whole.M, whole.N, batch.Len()
	expanded := p.expandable()
	if p.plain() && !expanded {
		return tiled.Run(ctx, &whole, batch)
	}
	if p.n < p.m && p.n < p.arith.Panel/2 {
		p.exchange(batch)
		out = out.T()
	}
	p.size(p.n)
	direct := out.Type == p.work.Type() && out.Col == out.Type.Size
	across, strips := array.Ceil(p.n, p.cols), array.Ceil(p.m, p.rows)
	height := min(max(p.count*across*strips/32, 1), maxStrips) * p.rows
	down := array.Ceil(p.m, height)
	return ctx.Split(p.count*across*down, 1, p.cost(p.work, p.effort()), func(w *parallel.Worker, lo, hi int) {
		e := engineOf(w, p)
		for task := lo; task < hi; task++ {
			at, left, top := batch.At(task/down/across), task/down%across*p.cols, task%down*height
			e.bind(at)
			e.y.show(left, min(p.cols, p.n-left))
			for i, expand := top, expanded; i < min(top+height, p.m) && !w.Stopped(); i += p.rows {
				e.x.show(i, min(p.rows, p.m-i))
				dst, c := out.Moved(at.Out).From(i, left), e.scores
				if direct {
					c = dst
				}
				if expand = expand && e.expand(c); !expand {
					e.distances(c, p.root)
				}
				if !direct {
					tiled.Convert(w, dst, c, e.x.n, e.y.n, array.Auto)
				}
			}
		}
	})
}
