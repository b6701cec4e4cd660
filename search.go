package gokern

import (
	"context"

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
	s := c.settle(options, metricOptions|radiusOptions)
	return nearest[T](c, distance.KNearest{Queries: queries.view(c, "queries"), Points: points.view(c, "points"),
		K: k, Metric: s.metric, Radius: s.radius})
}

// NearestOthers is [Nearest] with the points as the queries, each of which leaves out its own index.
func NearestOthers[T Float](ctx context.Context, points Array[T], k int, options ...Option) (Neighbors[T], error) {
	c := begin(ctx)
	s := c.settle(options, metricOptions|radiusOptions)
	return nearest[T](c, distance.KNearest{Self: true, Points: points.view(c, "points"), K: k, Metric: s.metric, Radius: s.radius})
}

// Within finds, for each of the (m, d) queries, all of the (n, d) points whose distance is at most
// radius. It takes the metrics that [Nearest] does.
func Within[T Float](ctx context.Context, queries, points Array[T], radius T, options ...Option) (Matches[T], error) {
	c := begin(ctx)
	return within[T](c, distance.Within{Queries: queries.view(c, "queries"), Points: points.view(c, "points"),
		Radius: float64(radius), Metric: c.settle(options, metricOptions).metric})
}

// WithinOthers is [Within] with the points as the queries, each of which leaves out its own index.
func WithinOthers[T Float](ctx context.Context, points Array[T], radius T, options ...Option) (Matches[T], error) {
	c := begin(ctx)
	return within[T](c, distance.Within{Self: true, Points: points.view(c, "points"),
		Radius: float64(radius), Metric: c.settle(options, metricOptions).metric})
}

// CountWithin returns how many points [Within] would find for each query, and stores no pair.
func CountWithin[T Float](ctx context.Context, queries, points Array[T], radius T, options ...Option) ([]int64, error) {
	c := begin(ctx)
	counts, err := perform[int64](c, distance.CountWithin{Queries: queries.view(c, "queries"), Points: points.view(c, "points"),
		Radius: float64(radius), Metric: c.settle(options, metricOptions).metric})
	return counts.Data, err
}

func nearest[T Float](c *call, op distance.KNearest) (Neighbors[T], error) {
	c.prepare(op)
	return finish(c, Neighbors[T]{allocate[T](c, 0), allocate[int64](c, 1)})
}

func within[T Float](c *call, op distance.Within) (Matches[T], error) {
	c.prepare(op)
	return finish(c, Matches[T]{allocate[T](c, 0).Data, allocate[int64](c, 1).Data, allocate[int64](c, 2).Data})
}
