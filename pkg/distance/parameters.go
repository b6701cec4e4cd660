package distance

import (
	"math"
	"slices"
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/internal/tiled"
	"gokern/pkg/parallel"
)

// parameters is a metric's w, V or VI. They are kept in the workspace, as
// float64: vectorCount vectors of d, and for VI a d×d matrix.
type parameters struct {
	name      string
	given     *array.View
	estimated bool // from the rows, as none was given
	offset    int
}

// vectorCount is for the weights, and for their roots or the coordinates' means.
const vectorCount = 2

func (a All) planParameters(plan *array.Plan, m *metric, sizes pairing) (p parameters, err error) {
	for i, v := range [...]*array.View{a.W, a.V, a.VI} {
		if v == nil {
			continue
		}
		name, shape := [...]string{"w", "V", "VI"}[i], []int{sizes.d, sizes.d}[:1+i/2]
		switch err := checkReal(v, name); {
		case err != nil:
			return p, err
		case name != m.takes:
			return p, array.BadType.Errorf("the %s metric does not take %s", m.names[0], name)
		case !slices.Equal(v.Shape, shape):
			return p, array.BadValue.Errorf("%s is %s, but must be %s for rows of length %d",
				name, array.Tuple(v.Shape), array.Tuple(shape), sizes.d)
		}
		p.given = v
	}
	p.name = m.takes
	p.estimated = p.given == nil && (p.name == "V" || p.name == "VI") && sizes.d > 0
	if p.given != nil || p.estimated {
		p.offset = plan.Reserve(sizes.d, 8*vectorCount)
		plan.Cost = max(plan.Cost, sizes.d)
	}
	if p.name == "VI" {
		if p.estimated && sizes.m+sizes.n <= sizes.d {
			return p, array.Singular.Errorf("the covariance of %d rows of length %d is singular; give more rows, or VI",
				sizes.m+sizes.n, sizes.d)
		}
		plan.Reserve(array.Product(sizes.d, sizes.d), 8)
		plan.Cost = max(plan.Cost, array.Product(sizes.count, sizes.m, sizes.n, sizes.d, sizes.d)/32, array.Product(sizes.d, sizes.d)/4)
	}
	return p, nil
}

// memory returns the parameters' place in the workspace.
func (p parameters) memory(ctx *parallel.Context, d int) (vectors, matrix []float64) {
	vectors = unsafe.Slice((*float64)(ctx.At(p.offset)), vectorCount*d)
	if p.name == "VI" {
		matrix = unsafe.Slice((*float64)(ctx.At(p.offset+8*len(vectors))), d*d)
	}
	return vectors, matrix
}

// load checks the values that were given, and hands them to the problem.
func (p parameters) load(ctx *parallel.Context, to *problem) error {
	d := to.d
	if p.given == nil || d == 0 {
		return nil
	}
	vectors, matrix := p.memory(ctx, d)
	return ctx.Alone(func(w *parallel.Worker) {
		if p.name == "VI" {
			to.factorInverse(w, matrix, tiled.Of(p.given))
			return
		}
		values := vectors[:d]
		readRow(w, values, tiled.Matrix{Data: p.given.Data, Type: p.given.Type, Col: p.given.Strides[0]})
		if p.name == "V" {
			to.weights = reciprocals(w, values)
		} else {
			to.weigh(w, values, vectors[d:2*d])
		}
	})
}

// readRow converts the first row of src.
func readRow(w *parallel.Worker, dst []float64, src tiled.Matrix) {
	for k := 0; k < len(dst); k += maxDepth {
		n := min(maxDepth, len(dst)-k)
		w.Pace(n)
		tiled.Convert(w, contiguous(unsafe.Pointer(&dst[k]), array.Float64, n), src.From(0, k), 1, n, array.Auto)
	}
}

// weigh gives the problem its weights. It panics with an error if one is bad.
func (p *problem) weigh(w *parallel.Worker, weights, roots []float64) {
	p.weights, p.roots, p.total = weights, roots, 0
	for k, weight := range parallel.Paced(w, weights) {
		if !(weight >= 0) {
			panic(array.BadValue.Errorf("weights must not be negative or NaN, but w[%d] is %v", k, weight))
		}
		roots[k] = math.Sqrt(weight)
		p.total += weight
		p.ignores = p.ignores || weight == 0
		if weight > weights[p.heaviest] {
			p.heaviest = k
		}
	}
}

func reciprocals(w *parallel.Worker, values []float64) []float64 {
	for k, v := range parallel.Paced(w, values) {
		values[k] = 1 / v
	}
	return values
}

// estimate derives V or VI from the rows of both inputs, as SciPy does.
func (p parameters) estimate(ctx *parallel.Context, to *problem) error {
	vectors, matrix := p.memory(ctx, to.d)
	variances, mean := vectors[:to.d], vectors[to.d:2*to.d]
	if err := to.moments(ctx, mean, variances); err != nil {
		return err
	}
	if p.name == "V" {
		return ctx.Alone(func(w *parallel.Worker) { to.weights = reciprocals(w, variances) })
	}
	if err := to.covariance(ctx, matrix, mean); err != nil {
		return err
	}
	return ctx.Alone(func(w *parallel.Worker) { to.factorCovariance(w, matrix, variances) })
}
