package gokern_test

import (
	"errors"
	"math"
	"path/filepath"
	"slices"
	"testing"

	"gokern"
	"gokern/internal/testkit"
)

// The points lie on the equator, which is a ring of length 2π in each geometry.
func TestGeometriesHoldInEveryCall(t *testing.T) {
	points := gokern.Of([]float64{0, 0, 0, -3, 0, 2, 0, 3, 0, 3.1}, 5, 2)
	query, across := gokern.Of([]float64{0, 3}, 1, 2), 2*math.Pi-6
	near := func(a, b float64) bool { return math.Abs(a-b) < 1e-12 }
	for name, geometry := range map[string]gokern.Option{
		"one length":   gokern.Box(2 * math.Pi),
		"an open axis": gokern.Box(math.Inf(1), 2*math.Pi),
		"the globe":    gokern.Metric("haversine"),
	} {
		t.Run(name, func(t *testing.T) {
			ctx, path := t.Context(), filepath.Join(t.TempDir(), "index")
			all, err := gokern.Cdist(ctx, query, points, geometry)
			if err != nil || !slices.EqualFunc(all.Data, []float64{3, across, 1, 0, 0.1}, near) {
				t.Errorf("Cdist gives %v, %v", all.Data, err)
			}
			if pairs, err := gokern.Pdist(ctx, points, geometry); err != nil || !near(pairs.Data[5], across) {
				t.Errorf("Pdist gives %v, %v", pairs.Data, err)
			}
			if counts, err := gokern.CountWithin(ctx, query, points, 0.5, geometry); err != nil || counts[0] != 3 {
				t.Errorf("CountWithin gives %v, %v", counts, err)
			}

			index, err := gokern.NewIndex(ctx, gokern.Of(points.Data[:2], 1, 2), geometry)
			testkit.Must(t, err)
			_, err = index.Add(ctx, gokern.Of(points.Data[2:], 4, 2))
			testkit.Must(t, errors.Join(err, index.Remove(ctx, 3), index.Save(ctx, path)))
			index, err = gokern.LoadIndex[float64](ctx, path)
			testkit.Must(t, err)
			found, err := index.Nearest(ctx, query, 4, gokern.Where(gokern.Of([]bool{true, true, true, true, false})))
			if err != nil || !slices.Equal(found.Indices.Data, []int64{1, 2, 0, -1}) || !near(found.Distances.Data[0], across) {
				t.Errorf("the loaded index finds %v, %v", found, err)
			}
			if _, err := index.Nearest(ctx, query, 1, geometry); !errors.Is(err, gokern.ErrValue) {
				t.Errorf("a search with a geometry of its own gives %v", err)
			}
		})
	}
}
