package gokern

import (
	"context"

	"gokern/pkg/distance"
)

// Bits is rows of bytes in which each bit is a coordinate. The functions that take them need the
// metric "hamming" or one of the boolean family, such as "jaccard".
type Bits = Array[uint8]

// PackedCdist is [Cdist] for bits.
func PackedCdist(ctx context.Context, xa, xb Bits, metric string) (Array[float64], error) {
	c := begin(ctx)
	return perform[float64](c, distance.PackedAll{XA: xa.view(c, "XA"), XB: xb.view(c, "XB"), Metric: distance.Metric{Name: metric}})
}

// PackedPdist is [Pdist] for bits.
func PackedPdist(ctx context.Context, x Bits, metric string) (Array[float64], error) {
	c := begin(ctx)
	return perform[float64](c, distance.Condensed{X: x.view(c, "X"), Metric: distance.Metric{Name: metric}, Packed: true})
}

// PackedNearest is [Nearest] for bits. Its only option is [MaxDistance].
func PackedNearest(ctx context.Context, queries, points Bits, k int, metric string, options ...Option) (Neighbors[float64], error) {
	c := begin(ctx)
	return nearest[float64](c, distance.KNearest{Queries: queries.view(c, "queries"), Points: points.view(c, "points"),
		K: k, Metric: distance.Metric{Name: metric}, Radius: c.settle(options, radiusOptions).radius, Packed: true})
}

// PackedWithin is [Within] for bits.
func PackedWithin(ctx context.Context, queries, points Bits, radius float64, metric string) (Matches[float64], error) {
	c := begin(ctx)
	return within[float64](c, distance.Within{Queries: queries.view(c, "queries"), Points: points.view(c, "points"),
		Radius: radius, Metric: distance.Metric{Name: metric}, Packed: true})
}
