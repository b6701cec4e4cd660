package gokern

import (
	"context"

	"gokern/pkg/array"
	"gokern/pkg/condition"
	"gokern/pkg/distance"
)

// Cdist returns the (..., m, n) distances between the rows of xa, (..., m, d), and those of
// xb, (..., n, d). The leading axes broadcast.
func Cdist[T Float](ctx context.Context, xa, xb Array[T], options ...Option) (Array[T], error) {
	c := begin(ctx)
	s := c.read(options, metricOptions|parameterOptions)
	return perform[T](c, distance.All{XA: xa.view(c, "XA"), XB: xb.view(c, "XB"), Metric: s.metric, W: s.w, V: s.v, VI: s.vi, Box: s.box})
}

// Pdist returns the (..., n(n-1)/2) distances between the rows of x, (..., n, d): from the first
// to each later one, then from the second, and so on.
func Pdist[T Float](ctx context.Context, x Array[T], options ...Option) (Array[T], error) {
	c := begin(ctx)
	s := c.read(options, metricOptions|parameterOptions)
	return perform[T](c, distance.Condensed{X: x.view(c, "X"), Metric: s.metric, W: s.w, V: s.v, VI: s.vi, Box: s.box})
}

// Bits is rows of bytes in which each bit is a coordinate. The functions that take them need the
// metric "hamming" or one of the boolean family, such as "jaccard".
type Bits = Array[uint8]

// PackedCdist is [Cdist] for bits.
func PackedCdist(ctx context.Context, xa, xb Bits, metric string) (Array[float64], error) {
	c := begin(ctx)
	return perform[float64](c, distance.All{XA: xa.view(c, "XA"), XB: xb.view(c, "XB"), Metric: distance.Metric{Name: metric}, Packed: true})
}

// PackedPdist is [Pdist] for bits.
func PackedPdist(ctx context.Context, x Bits, metric string) (Array[float64], error) {
	c := begin(ctx)
	return perform[float64](c, distance.Condensed{X: x.view(c, "X"), Metric: distance.Metric{Name: metric}, Packed: true})
}

// An Option adjusts a distance or a search. One that a call has no use for is an [ErrValue].
// The zero Option does nothing.
type Option struct {
	name  string
	kind  optionKind
	apply func(*call, *settings)
}

// An optionKind is a bit for each group of options that calls take or refuse together.
type optionKind int

const (
	metricOptions optionKind = 1 << iota
	parameterOptions
	radiusOptions
	filterOptions
)

// settings are what options come down to.
type settings struct {
	metric        distance.Metric
	w, v, vi, box *array.View
	radius        *float64
	where         *array.View
	condition     condition.Condition
}

// Metric chooses the distance by SciPy's name for it, "haversine" for the angle between two
// latitudes and longitudes in radians, or "dot" for the negated inner product.
// The default is "euclidean", and [distance.Names] lists them all.
func Metric(name string) Option {
	return Option{"Metric", metricOptions, func(_ *call, s *settings) { s.metric.Name = name }}
}

// Minkowski chooses the Minkowski distance of order p.
func Minkowski(p float64) Option {
	return Option{"Minkowski", metricOptions, func(_ *call, s *settings) { s.metric.P = &p }}
}

// Box makes space periodic, with one positive length, or one for each axis. +Inf leaves an axis open.
// A pair's distance is that of its nearest images. It is for the Minkowski family.
func Box(lengths ...float64) Option {
	box := Of(lengths)
	if len(lengths) == 1 {
		box.Shape = nil
	}
	return Option{"Box", metricOptions, func(c *call, s *settings) { s.box = box.view(c, "box") }}
}

// Weights gives [Cdist] or [Pdist] a weight for each coordinate.
func Weights[T Float](w []T) Option {
	return Option{"Weights", parameterOptions, func(c *call, s *settings) { s.w = Of(w).view(c, "w") }}
}

// Variances gives "seuclidean" the variance of each coordinate, which it otherwise estimates.
func Variances[T Float](v []T) Option {
	return Option{"Variances", parameterOptions, func(c *call, s *settings) { s.v = Of(v).view(c, "V") }}
}

// InverseCovariance gives "mahalanobis" its (d, d) matrix, which it otherwise estimates.
func InverseCovariance[T Float](vi Array[T]) Option {
	return Option{"InverseCovariance", parameterOptions, func(c *call, s *settings) { s.vi = vi.view(c, "VI") }}
}

// MaxDistance makes a search for the k nearest leave out the points beyond a radius. Their places
// have the distance +Inf and the index -1, and k may exceed the number of points.
func MaxDistance(radius float64) Option {
	return Option{"MaxDistance", radiusOptions, func(_ *call, s *settings) { s.radius = &radius }}
}

// Where has a search find only the points whose element of a (..., n) mask is true. For an [Index] the
// mask has an element for each id below [Index.NextID]. Places with no point are as for [MaxDistance].
func Where(mask Array[bool]) Option {
	return Option{"Where", filterOptions, func(c *call, s *settings) { s.where, s.condition = mask.view(c, "where"), nil }}
}

// WhereIf is [Where] for a condition.
func WhereIf(keep Condition) Option {
	return Option{"WhereIf", filterOptions, func(c *call, s *settings) { s.where, s.condition = nil, keep.view(c) }}
}

// read applies the options, and fails c if one is not of the kinds that it takes.
func (c *call) read(options []Option, takes optionKind) (s settings) {
	for _, o := range options {
		if o.kind&^takes != 0 {
			c.fail(array.BadValue.Errorf("the option %s does not apply to this call", o.name))
		} else if o.apply != nil {
			o.apply(c, &s)
		}
	}
	return s
}
