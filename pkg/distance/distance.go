// Package distance computes SciPy's distances between rows, and finds the points that are
// near a query without storing those distances.
//
// For the norms with p >= 1, equal rows are at distance 0, and every other
// distance has a relative error of at most 1e-5 in float32 and 1e-12 in float64,
// however far from the origin the rows lie.
package distance

import (
	"gokern/internal/gemm"
	"gokern/internal/metric"
	"gokern/internal/pairwise"
	"gokern/pkg/array"
)

// A Metric names a distance.
type Metric struct {
	Name string   // one of Names, or an alias; empty means "euclidean"
	P    *float64 // Minkowski's order, or nil; it turns "euclidean" into "minkowski"
}

// Names lists the metrics, without their aliases.
func Names() []string { return metric.Names(false) }

// A Description is what a Metric comes down to.
type Description struct {
	Name string  // SciPy's
	P    float64 // its order as a Minkowski distance, or NaN

	// Error32 and Error64 bound how far a distance can be from the exact one: as a
	// fraction of that, or if Absolute as it is for rows of length 1.
	Error32, Error64 float64
	Absolute         bool

	Wide bool // it is computed, and searches choose, in float64 whatever the result's dtype

	WideColumns int // searches choose in float64 too if the rows are no longer than this
}

// Describe says what m comes down to.
func (m Metric) Describe() (Description, error) {
	found, err := metric.Resolve(m.Name, m.P, false)
	if err != nil {
		return Description{}, err
	}
	return Description{found.Name(), found.Order, found.Error(array.Float32), found.Error(array.Float64), found.Angular(), found.Wide(), found.MaxEmbedded()}, nil
}

// A pairing is the sizes of two sets of rows, and the dtype that their distances have by default.
type pairing struct {
	batch            []int // has room for two more lengths
	count, m, n, d   int
	dtype            array.DType
	packed, periodic bool
}

// checkRows checks an argument that is a stack of matrices.
func checkRows(v *array.View, name string) error {
	err := metric.CheckReal(v, name)
	if err == nil && len(v.Shape) < 2 {
		return array.BadValue.Errorf("%s is %s, but needs at least 2 dimensions", name, array.Tuple(v.Shape))
	}
	return err
}

// loneRow returns a vector as a matrix of one row, once it is as long as the rows of others.
func loneRow(arena *array.Arena, name string, v, others *array.View) (*array.View, error) {
	if err := v.Check(name); err != nil {
		return nil, err
	}
	if d := others.Shape[len(others.Shape)-1]; v.Shape[0] != d {
		return nil, array.BadValue.Errorf("%s is %s, but must be one point, (%d,), or any number of them, (n, %d)", name, array.Tuple(v.Shape), d, d)
	}
	return arena.WithAxis(v, 0), nil
}

// pair checks two arguments, and returns their sizes.
func pair(arena *array.Arena, aName string, a *array.View, bName string, b *array.View) (p pairing, err error) {
	if err := checkRows(a, aName); err != nil {
		return p, err
	}
	if err := checkRows(b, bName); err != nil {
		return p, err
	}
	i, j := len(a.Shape)-2, len(b.Shape)-2
	batch, clash, ok := arena.BroadcastBatch(a, b, [2]int{a.Shape[i+1], b.Shape[j+1]})
	if !ok {
		return p, array.Mismatch(aName, a, bName, b, clash)
	}
	return pairing{batch, array.Product(batch...), a.Shape[i], b.Shape[j], a.Shape[i+1], pairwise.DefaultDType(a.Type.DType, b.Type.DType), false, false}, nil
}

// unpack makes each bit of the rows a coordinate.
func (p *pairing) unpack(m metric.Metric, aName string, a *array.View, bName string, b *array.View) error {
	if b.Type.DType != array.Uint8 {
		a, aName = b, bName
	}
	if a.Type.DType != array.Uint8 {
		return array.BadType.Errorf("%s has dtype %v, but packed bits are uint8, as numpy.packbits makes them", aName, a.Type.DType)
	}
	p.d, p.packed = array.Product(p.d, 8), true
	return m.CheckPacked()
}

// place checks that the metric takes the rows, in a box unless that is nil.
func (p *pairing) place(m metric.Metric, box *array.View) error {
	p.periodic = p.periodic || box != nil
	return m.CheckRows(p.d, box)
}

// operands returns two matrices of the pairing.
func (p *pairing) operands(x, y gemm.Matrix) pairwise.Operands {
	return pairwise.Operands{X: x, Y: y, M: p.m, N: p.n, D: p.d, Result: p.dtype, Packed: p.packed, Periodic: p.periodic}
}

// chooseDType applies a DType option. Without one a float out, which may be nil, decides.
func (p *pairing) chooseDType(option array.DType, out *array.View) error {
	float := func(d array.DType) bool { return d == array.Float32 || d == array.Float64 }
	switch {
	case float(option):
		p.dtype = option
	case option != array.Auto:
		return array.BadType.Errorf("dtype must be float32 or float64, not %v", option)
	case out != nil && float(out.Type.DType):
		p.dtype = out.Type.DType
	}
	return nil
}
