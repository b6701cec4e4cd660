package gokern

import (
	"context"

	"gokern/pkg/array"
	"gokern/pkg/distance"
)

// Neighbors are the k nearest points of each query: nearest first, then by index, with NaN last.
type Neighbors[T Float] struct {
	Distances Array[T]     // (..., m, k)
	Indices   Array[int64] // likewise
}

// Matches are the points within a radius of each query, as a sparse matrix in CSR form.
type Matches[T Float] struct {
	Distances []T
	Indices   []int64
	Offsets   []int64 // where each query's start, and then where the last one's end
}

// Row returns the matches of query i: nearest first, then by index.
func (m Matches[T]) Row(i int) (distances []T, indices []int64) {
	lo, hi := m.Offsets[i], m.Offsets[i+1]
	return m.Distances[lo:hi:hi], m.Indices[lo:hi:hi]
}

// Nearest finds the k nearest of the (..., n, d) points to each of the (..., m, d) queries, or to
// one of shape (d,). It is exact, whether it uses a tree, a filter or all pairs. It takes every
// metric but "seuclidean" and "mahalanobis".
func Nearest[T Float](ctx context.Context, queries, points Array[T], k int, options ...Option) (Neighbors[T], error) {
	c := begin(ctx)
	s := c.read(options, metricOptions|radiusOptions)
	return nearest[T](c, among(c, queries, points, s.metric), k, s.radius)
}

// NearestOthers is [Nearest] with the points as the queries, each of which leaves out its own index.
func NearestOthers[T Float](ctx context.Context, points Array[T], k int, options ...Option) (Neighbors[T], error) {
	c := begin(ctx)
	s := c.read(options, metricOptions|radiusOptions)
	return nearest[T](c, amongOthers(c, points, s.metric), k, s.radius)
}

// Within finds, for each of the (m, d) queries, all of the (n, d) points whose distance is at most
// radius. It takes the metrics that [Nearest] does.
func Within[T Float](ctx context.Context, queries, points Array[T], radius T, options ...Option) (Matches[T], error) {
	c := begin(ctx)
	return within(c, among(c, queries, points, c.read(options, metricOptions).metric), radius)
}

// WithinOthers is [Within] with the points as the queries, each of which leaves out its own index.
func WithinOthers[T Float](ctx context.Context, points Array[T], radius T, options ...Option) (Matches[T], error) {
	c := begin(ctx)
	return within(c, amongOthers(c, points, c.read(options, metricOptions).metric), radius)
}

// CountWithin returns how many points [Within] would find for each query, and stores no pair.
func CountWithin[T Float](ctx context.Context, queries, points Array[T], radius T, options ...Option) ([]int64, error) {
	c := begin(ctx)
	return countWithin(c, among(c, queries, points, c.read(options, metricOptions).metric), radius)
}

// PackedNearest is [Nearest] for bits. Its only option is [MaxDistance].
func PackedNearest(ctx context.Context, queries, points Bits, k int, metric string, options ...Option) (Neighbors[float64], error) {
	c := begin(ctx)
	return nearest[float64](c, amongBits(c, queries, points, metric), k, c.read(options, radiusOptions).radius)
}

// PackedWithin is [Within] for bits.
func PackedWithin(ctx context.Context, queries, points Bits, radius float64, metric string) (Matches[float64], error) {
	c := begin(ctx)
	return within(c, amongBits(c, queries, points, metric), radius)
}

// An Index holds a copy of some points, prepared for many searches with one metric. Its searches
// give the results of the functions of the same names, and may run in many goroutines at once.
type Index[T Float] struct {
	bytes *array.View
}

// NewIndex prepares (n, d) points. It takes the metrics that [Nearest] does.
func NewIndex[T Float](ctx context.Context, points Array[T], options ...Option) (*Index[T], error) {
	c := begin(ctx)
	c.prepare(distance.Index{Points: points.view(c, "points"), Metric: c.read(options, metricOptions).metric})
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
	return nearest[T](c, x.among(c, queries), k, c.read(options, radiusOptions).radius)
}

// NearestOthers finds the k nearest other points to each point. Its only option is [MaxDistance].
func (x *Index[T]) NearestOthers(ctx context.Context, k int, options ...Option) (Neighbors[T], error) {
	c := begin(ctx)
	return nearest[T](c, x.amongOthers(c), k, c.read(options, radiusOptions).radius)
}

// Within finds all the points whose distance from each query is at most radius.
func (x *Index[T]) Within(ctx context.Context, queries Array[T], radius T) (Matches[T], error) {
	c := begin(ctx)
	return within(c, x.among(c, queries), radius)
}

// WithinOthers finds all the other points whose distance from each point is at most radius.
func (x *Index[T]) WithinOthers(ctx context.Context, radius T) (Matches[T], error) {
	c := begin(ctx)
	return within(c, x.amongOthers(c), radius)
}

// CountWithin returns how many points Within would find for each query.
func (x *Index[T]) CountWithin(ctx context.Context, queries Array[T], radius T) ([]int64, error) {
	c := begin(ctx)
	return countWithin(c, x.among(c, queries), radius)
}

// Points returns a copy of the points, in their first order. To store an index, store these.
func (x *Index[T]) Points(ctx context.Context) (Array[T], error) {
	c := begin(ctx)
	return perform[T](c, distance.IndexPoints{Index: x.view(c)})
}

// among returns the search of the points for some queries.
func among[T Element](c *call, queries, points Array[T], metric distance.Metric) distance.Search {
	return distance.Search{Queries: queries.view(c, "queries"), Points: points.view(c, "points"), Metric: metric}
}

// amongBits is among for rows of bits.
func amongBits(c *call, queries, points Bits, metric string) distance.Search {
	s := among(c, queries, points, distance.Metric{Name: metric})
	s.Packed = true
	return s
}

// amongOthers returns the search of the points for each other.
func amongOthers[T Float](c *call, points Array[T], metric distance.Metric) distance.Search {
	return distance.Search{Self: true, Points: points.view(c, "points"), Metric: metric}
}

// among returns the search of x for some queries.
func (x *Index[T]) among(c *call, queries Array[T]) distance.Search {
	return distance.Search{Index: x.view(c), Queries: queries.view(c, "queries")}
}

// amongOthers returns the search of the points of x for each other.
func (x *Index[T]) amongOthers(c *call) distance.Search {
	return distance.Search{Index: x.view(c), Self: true}
}

func nearest[T Float](c *call, s distance.Search, k int, radius *float64) (Neighbors[T], error) {
	c.prepare(distance.KNearest{Search: s, K: k, Radius: radius})
	return finish(c, Neighbors[T]{allocate[T](c, 0), allocate[int64](c, 1)})
}

func within[T Float](c *call, s distance.Search, radius T) (Matches[T], error) {
	c.prepare(distance.Within{Search: s, Radius: float64(radius)})
	return finish(c, Matches[T]{allocate[T](c, 0).Data, allocate[int64](c, 1).Data, allocate[int64](c, 2).Data})
}

func countWithin[T Float](c *call, s distance.Search, radius T) ([]int64, error) {
	counts, err := perform[int64](c, distance.CountWithin{Search: s, Radius: float64(radius)})
	return counts.Data, err
}
