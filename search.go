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
// one of shape (d,). It is exact, whether it uses a tree, lower bounds or all pairs. It takes every
// metric but "seuclidean" and "mahalanobis".
func Nearest[T Float](ctx context.Context, queries, points Array[T], k int, options ...Option) (Neighbors[T], error) {
	c := begin(ctx)
	return nearest[T](c, among(c, queries, points), k, options, metricOptions)
}

// NearestOthers is [Nearest] with the points as the queries, each of which leaves out its own index.
func NearestOthers[T Float](ctx context.Context, points Array[T], k int, options ...Option) (Neighbors[T], error) {
	c := begin(ctx)
	return nearest[T](c, amongOthers(c, points), k, options, metricOptions)
}

// Within finds, for each of the (m, d) queries, all of the (n, d) points whose distance is at most
// radius. It takes the metrics that [Nearest] does.
func Within[T Float](ctx context.Context, queries, points Array[T], radius T, options ...Option) (Matches[T], error) {
	c := begin(ctx)
	return within(c, among(c, queries, points), radius, options, metricOptions)
}

// WithinOthers is [Within] with the points as the queries, each of which leaves out its own index.
func WithinOthers[T Float](ctx context.Context, points Array[T], radius T, options ...Option) (Matches[T], error) {
	c := begin(ctx)
	return within(c, amongOthers(c, points), radius, options, metricOptions)
}

// CountWithin returns how many points [Within] would find for each query, and stores no pair.
func CountWithin[T Float](ctx context.Context, queries, points Array[T], radius T, options ...Option) ([]int64, error) {
	c := begin(ctx)
	return countWithin(c, among(c, queries, points), radius, options, metricOptions)
}

// PackedNearest is [Nearest] for bits. No option chooses its metric.
func PackedNearest(ctx context.Context, queries, points Bits, k int, metric string, options ...Option) (Neighbors[float64], error) {
	c := begin(ctx)
	return nearest[float64](c, amongBits(c, queries, points, metric), k, options, 0)
}

// PackedWithin is [Within] for bits.
func PackedWithin(ctx context.Context, queries, points Bits, radius float64, metric string, options ...Option) (Matches[float64], error) {
	c := begin(ctx)
	return within(c, amongBits(c, queries, points, metric), radius, options, 0)
}

// among returns the search of the points for some queries.
func among[T Element](c *call, queries, points Array[T]) distance.Search {
	return distance.Search{Queries: queries.view(c, "queries"), Points: points.view(c, "points")}
}

// amongBits is among for rows of bits.
func amongBits(c *call, queries, points Bits, metric string) distance.Search {
	s := among(c, queries, points)
	s.Metric.Name, s.Packed = metric, true
	return s
}

// amongOthers returns the search of the points for each other.
func amongOthers[T Float](c *call, points Array[T]) distance.Search {
	return distance.Search{Self: true, Points: points.view(c, "points")}
}

// adjust applies the options of a search, which takes a filter beside those of some kinds. It returns the radius.
func (c *call) adjust(s *distance.Search, options []Option, takes optionKind) *float64 {
	given := c.read(options, takes|filterOptions)
	if s.Where, s.Condition = given.where, given.condition; takes&metricOptions != 0 {
		s.Metric, s.Box = given.metric, given.box
	}
	return given.radius
}

func nearest[T Float](c *call, s distance.Search, k int, options []Option, takes optionKind) (Neighbors[T], error) {
	radius := c.adjust(&s, options, takes|radiusOptions)
	c.prepare(distance.KNearest{Search: s, K: k, Radius: radius})
	return finish(c, Neighbors[T]{allocate[T](c, 0), allocate[int64](c, 1)})
}

func within[T Float](c *call, s distance.Search, radius T, options []Option, takes optionKind) (Matches[T], error) {
	c.adjust(&s, options, takes)
	c.prepare(distance.Within{Search: s, Radius: float64(radius)})
	return finish(c, Matches[T]{allocate[T](c, 0).Data, allocate[int64](c, 1).Data, allocate[int64](c, 2).Data})
}

func countWithin[T Float](c *call, s distance.Search, radius T, options []Option, takes optionKind) ([]int64, error) {
	c.adjust(&s, options, takes)
	counts, err := perform[int64](c, distance.CountWithin{Search: s, Radius: float64(radius)})
	return counts.Data, err
}
