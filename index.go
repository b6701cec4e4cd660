package gokern

import (
	"context"

	"gokern/pkg/array"
	"gokern/pkg/distance"
)

// An Index holds a copy of some points, prepared for many searches with one metric. Its searches
// give the results of the functions of the same names, and may run in many goroutines at once.
type Index[T Float] struct {
	bytes *array.View
}

// NewIndex prepares (n, d) points. It takes the metrics that [Nearest] does.
func NewIndex[T Float](ctx context.Context, points Array[T], options ...Option) (*Index[T], error) {
	c := begin(ctx)
	c.prepare(distance.Index{Points: points.view(c, "points"), Metric: c.settle(options, metricOptions).metric})
	if c.alive() {
		c.out[0] = Of(alignedBytes(c.prepared.Result(0).Shape[0])).view(c, "the index")
	}
	return finish(c, &Index[T]{c.out[0]})
}

// view returns the bytes of x, or fails c if it has none.
func (x *Index[T]) view(c *call) *array.View {
	if x == nil || x.bytes == nil {
		c.fail(array.BadValue.Errorf("the index did not come from NewIndex"))
		return nil
	}
	return x.bytes
}

// Nearest finds the k nearest points to each query. Its only option is [MaxDistance].
func (x *Index[T]) Nearest(ctx context.Context, queries Array[T], k int, options ...Option) (Neighbors[T], error) {
	c := begin(ctx)
	return nearest[T](c, distance.KNearest{Index: x.view(c), Queries: queries.view(c, "queries"),
		K: k, Radius: c.settle(options, radiusOptions).radius})
}

// NearestOthers finds the k nearest other points to each point. Its only option is [MaxDistance].
func (x *Index[T]) NearestOthers(ctx context.Context, k int, options ...Option) (Neighbors[T], error) {
	c := begin(ctx)
	return nearest[T](c, distance.KNearest{Index: x.view(c), Self: true, K: k, Radius: c.settle(options, radiusOptions).radius})
}

// Within finds all the points whose distance from each query is at most radius.
func (x *Index[T]) Within(ctx context.Context, queries Array[T], radius T) (Matches[T], error) {
	c := begin(ctx)
	return within[T](c, distance.Within{Index: x.view(c), Queries: queries.view(c, "queries"), Radius: float64(radius)})
}

// WithinOthers finds all the other points whose distance from each point is at most radius.
func (x *Index[T]) WithinOthers(ctx context.Context, radius T) (Matches[T], error) {
	c := begin(ctx)
	return within[T](c, distance.Within{Index: x.view(c), Self: true, Radius: float64(radius)})
}

// CountWithin returns how many points Within would find for each query.
func (x *Index[T]) CountWithin(ctx context.Context, queries Array[T], radius T) ([]int64, error) {
	c := begin(ctx)
	counts, err := perform[int64](c, distance.CountWithin{Index: x.view(c), Queries: queries.view(c, "queries"), Radius: float64(radius)})
	return counts.Data, err
}

// Points returns a copy of the points, in their first order. To store an index, store these.
func (x *Index[T]) Points(ctx context.Context) (Array[T], error) {
	c := begin(ctx)
	return perform[T](c, distance.IndexPoints{Index: x.view(c)})
}
