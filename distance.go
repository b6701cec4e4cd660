package gokern

import (
	"context"

	"gokern/pkg/distance"
)

// Cdist returns the (..., m, n) distances between the rows of xa, (..., m, d), and those of
// xb, (..., n, d). The leading axes broadcast.
func Cdist[T Float](ctx context.Context, xa, xb Array[T], options ...Option) (Array[T], error) {
	c := begin(ctx)
	s := c.settle(options, metricOptions|parameterOptions)
	return perform[T](c, distance.All{XA: xa.view(c, "XA"), XB: xb.view(c, "XB"), Metric: s.metric, W: s.w, V: s.v, VI: s.vi})
}

// Pdist returns the (..., n(n-1)/2) distances between the rows of x, (..., n, d): from the first
// to each later one, then from the second, and so on.
func Pdist[T Float](ctx context.Context, x Array[T], options ...Option) (Array[T], error) {
	c := begin(ctx)
	s := c.settle(options, metricOptions|parameterOptions)
	return perform[T](c, distance.Condensed{X: x.view(c, "X"), Metric: s.metric, W: s.w, V: s.v, VI: s.vi})
}
