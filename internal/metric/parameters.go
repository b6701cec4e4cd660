package metric

import (
	"math"
	"slices"
	"unsafe"

	"gokern/internal/gemm"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// Values are a metric's parameters, ready for use. The zero value stands for none.
type Values struct {
	Weights, Roots []float64 // Roots are the square roots of the weights
	Total          float64   // of the weights
	Ignores        bool      // some weight is 0
	Heaviest       int       // the coordinate with the largest weight

	Mixing   []float64 // d×d, for Mahalanobis: VI, or if Factored an F for which VI is FFᵀ
	Factored bool
}

// Parameters is a metric's planned w, V or VI. They are kept in the workspace, as
// float64: vectorCount vectors of d, and for VI a d×d matrix.
type Parameters struct {
	Estimated bool // from the rows, as none was given

	name      string
	given     *array.View
	d, offset int
}

// vectorCount is for the weights, and for their roots or the coordinates' means.
const vectorCount = 2

// CheckReal is array.View's Check for an argument that must hold real numbers.
func CheckReal(v *array.View, name string) error {
	err := v.CheckNumeric(name)
	if err == nil && v.Type.DType.Kind() == array.Complex {
		return array.BadType.Errorf("%s is %v, but distances need real numbers", name, v.Type.DType)
	}
	return err
}

// Plan checks given, which is w, V and VI, for so many pairs from rows of length d, and
// adds what they need to plan. An estimate would have so many rows.
func (m Metric) Plan(plan *array.Plan, given [3]*array.View, pairs, rows, d int) (p Parameters, err error) {
	for i, v := range given {
		if v == nil {
			continue
		}
		name, shape := [...]string{"w", "V", "VI"}[i], []int{d, d}[:1+i/2]
		switch err := CheckReal(v, name); {
		case err != nil:
			return p, err
		case name != m.Takes:
			return p, array.BadType.Errorf("the %s metric does not take %s", m.Name(), name)
		case !slices.Equal(v.Shape, shape):
			return p, array.BadValue.Errorf("%s is %s, but must be %s for rows of length %d",
				name, array.Tuple(v.Shape), array.Tuple(shape), d)
		}
		p.given = v
	}
	p.name, p.d = m.Takes, d
	p.Estimated = p.given == nil && m.NeedsStatistics() && d > 0
	if p.given != nil || p.Estimated {
		p.offset = plan.Reserve(d, 8*vectorCount)
		plan.Cost = max(plan.Cost, d)
	}
	if p.name == "VI" {
		if p.Estimated && rows <= d {
			return p, array.Singular.Errorf("the covariance of %d rows of length %d is singular; give more rows, or VI", rows, d)
		}
		plan.Reserve(array.Product(d, d), 8)
		plan.Cost = max(plan.Cost, array.Product(pairs, d, d)/32, array.Product(d, d)/4)
	}
	return p, nil
}

// memory returns the parameters' place in the workspace.
func (p *Parameters) memory(ctx *parallel.Context) (vectors []float64, matrix square) {
	vectors = unsafe.Slice((*float64)(ctx.At(p.offset)), vectorCount*p.d)
	if p.name == "VI" {
		matrix = square{unsafe.Slice((*float64)(ctx.At(p.offset+8*len(vectors))), p.d*p.d), p.d}
	}
	return vectors, matrix
}

// Load checks the values that were given, if any, and readies them for so many pairs.
func (p *Parameters) Load(ctx *parallel.Context, pairs int) (v Values, err error) {
	if p.given == nil || p.d == 0 {
		return v, nil
	}
	vectors, matrix := p.memory(ctx)
	err = ctx.Alone(func(w *parallel.Worker) {
		if p.name == "VI" {
			v.Mixing, v.Factored = matrix.values, matrix.load(w, gemm.Of(p.given), pairs)
			return
		}
		values := vectors[:p.d]
		readRow(w, values, gemm.Matrix{Data: p.given.Data, Type: p.given.Type, Col: p.given.Strides[0]})
		if p.name == "V" {
			v.Weights = reciprocals(w, values)
		} else {
			v = weigh(w, values, vectors[p.d:])
		}
	})
	return v, err
}

// readRow converts the first row of src.
func readRow(w *parallel.Worker, dst []float64, src gemm.Matrix) {
	const piece = 4096
	for k := 0; k < len(dst); k += piece {
		n := min(piece, len(dst)-k)
		w.Pace(n)
		gemm.Convert(w, gemm.Contiguous(unsafe.Pointer(&dst[k]), array.Float64, n), src.From(0, k), 1, n, array.Auto)
	}
}

// weigh panics with an error if a weight is bad.
func weigh(w *parallel.Worker, weights, roots []float64) Values {
	v := Values{Weights: weights, Roots: roots}
	for k, weight := range parallel.Paced(w, weights) {
		if !(weight >= 0) {
			panic(array.BadValue.Errorf("weights must not be negative or NaN, but w[%d] is %v", k, weight))
		}
		roots[k] = math.Sqrt(weight)
		v.Total += weight
		v.Ignores = v.Ignores || weight == 0
		if weight > weights[v.Heaviest] {
			v.Heaviest = k
		}
	}
	return v
}

func reciprocals(w *parallel.Worker, values []float64) []float64 {
	for k, v := range parallel.Paced(w, values) {
		values[k] = 1 / v
	}
	return values
}

// Estimate derives V or VI from a sample, as SciPy does.
func (p *Parameters) Estimate(ctx *parallel.Context, s Sample) (v Values, err error) {
	vectors, matrix := p.memory(ctx)
	variances, mean := vectors[:p.d], vectors[p.d:]
	if err := s.moments(ctx, mean, variances); err != nil {
		return v, err
	}
	if p.name == "V" {
		err = ctx.Alone(func(w *parallel.Worker) { v.Weights = reciprocals(w, variances) })
		return v, err
	}
	if err := s.covariance(ctx, matrix, mean); err != nil {
		return v, err
	}
	err = ctx.Alone(func(w *parallel.Worker) { v.Mixing, v.Factored = matrix.values, matrix.factorCovariance(w, variances) })
	return v, err
}
