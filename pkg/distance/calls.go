package distance

import (
	"math"

	"gokern/pkg/array"
	"gokern/pkg/operation"
	"gokern/pkg/parallel"
)

// A call is a plan, and the Run that it belongs to.
type call struct {
	operation.Single
	indices *array.Plan
	run     func(ctx *parallel.Context, out operation.Results) error
}

func (c *call) Result(i int) *array.Plan {
	if i == 1 {
		return c.indices
	}
	return c.Single.Result(i)
}

func (c *call) Run(ctx *parallel.Context, out operation.Results) error { return c.run(ctx, out) }

// Prepare is that of operation.Operation.
func (a All) Prepare(_ *array.Arena, out operation.Results) (operation.Call, error) {
	p, err := a.Plan(out[0])
	return &call{operation.Single{Plan: p}, nil, func(ctx *parallel.Context, out operation.Results) error { return a.Run(ctx, out[0]) }}, err
}

// Prepare is that of operation.Operation.
func (g Gradient) Prepare(_ *array.Arena, out operation.Results) (operation.Call, error) {
	p, err := g.Plan(out[0])
	return &call{operation.Single{Plan: p}, nil, func(ctx *parallel.Context, out operation.Results) error { return g.Run(ctx, out[0]) }}, err
}

// Prepare is that of operation.Operation.
func (n Nearest) Prepare(_ *array.Arena, out operation.Results) (operation.Call, error) {
	p, err := n.Plan(out[0], out[1])
	return &call{operation.Single{Plan: p}, &array.Plan{Type: array.Int64.Type(), Shape: p.Shape},
		func(ctx *parallel.Context, out operation.Results) error { return n.Run(ctx, out[0], out[1]) }}, err
}

// A Description is what a Metric comes down to.
type Description struct {
	Name string  // SciPy's
	P    float64 // its order as a Minkowski distance, or NaN

	// Error32 and Error64 bound how far a distance can be from the exact one: as a
	// fraction of that, or if Absolute as it is for rows of length 1.
	Error32, Error64 float64
	Absolute         bool
}

// Describe says what m comes down to.
func (m Metric) Describe() (Description, error) {
	found, err := m.resolve()
	if err != nil {
		return Description{}, err
	}
	d := Description{Name: found.names[0], P: math.NaN(), Error32: 1e-5, Error64: 1e-12}
	switch d.Name {
	case "sqeuclidean":
		d.Error32, d.Error64 = 2e-5, 2e-12
	case "cosine", "correlation":
		d.Absolute = true
	case "euclidean":
		d.P = 2
	case "cityblock":
		d.P = 1
	case "chebyshev":
		d.P = math.Inf(1)
	case "minkowski":
		d.P = *m.P
	}
	return d, nil
}
