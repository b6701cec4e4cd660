package gokern

import (
	"context"

	"gokern/pkg/distance"
)

// FarthestPoints returns the (..., k) indices of well spread samples of points, (..., n, d): start,
// and then each time the point whose Euclidean distance to the chosen ones is greatest. Ties go to
// the lowest index, and no index comes twice. Points with a NaN or an infinity come last.
func FarthestPoints[T Float](ctx context.Context, points Array[T], k, start int) (Array[int64], error) {
	c := begin(ctx)
	return perform[int64](c, distance.Farthest{Points: points.view(c, "points"), K: k, Start: start})
}
