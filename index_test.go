package gokern_test

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"gokern"
	"gokern/internal/testkit"
)

// line returns n points on one, from first on.
func line(first, n int) gokern.Array[float32] {
	points := gokern.Of(make([]float32, n), n, 1)
	for i := range points.Data {
		points.Data[i] = float32(first + i)
	}
	return points
}

func TestASearchSeesAllOfAChangeOrNone(t *testing.T) {
	const added, rounds = 20, 60
	ctx, origin := t.Context(), gokern.Of([]float32{0}, 1, 1)
	index, err := gokern.NewIndex(ctx, line(1000, 500))
	testkit.Must(t, err)
	var changes, searches sync.WaitGroup
	var done atomic.Bool
	for range 2 {
		changes.Go(func() {
			for range rounds {
				first, err := index.Add(ctx, line(0, added))
				ids := make([]int64, added)
				for i := range ids {
					ids[i] = first + int64(i)
				}
				if err := errors.Join(err, index.Remove(ctx, ids...)); err != nil {
					t.Error(err)
				}
			}
		})
		searches.Go(func() {
			for !done.Load() {
				if found, err := index.Within(ctx, origin, added); err != nil || len(found.Indices)%added != 0 {
					t.Errorf("found %d points, with the error %v", len(found.Indices), err)
				}
			}
		})
	}
	changes.Wait()
	done.Store(true)
	if searches.Wait(); index.Len() != 500 || index.NextID() != 500+2*rounds*added {
		t.Errorf("%d points are left, and the next id is %d", index.Len(), index.NextID())
	}
}

func TestAnIndexIsSavedAndLoaded(t *testing.T) {
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "index")
	index, err := gokern.NewIndex(ctx, line(0, 1000))
	testkit.Must(t, err)
	testkit.Must(t, index.Remove(ctx, 7))
	if err := index.Remove(ctx, 8, 7); !errors.Is(err, gokern.ErrID) {
		t.Errorf("removing an id twice gives %v", err)
	}
	testkit.Must(t, index.Save(ctx, path))
	index, err = gokern.LoadIndex[float32](ctx, path)
	testkit.Must(t, err)
	testkit.Must(t, index.Save(ctx, path))
	runtime.GC()
	found, err := index.Nearest(ctx, gokern.Of([]float32{7}), 2, gokern.WhereIf(gokern.Is(gokern.Of(line(0, 1000).Data), gokern.Greater, 6)))
	if testkit.Must(t, err); !slices.Equal(found.Indices.Data, []int64{8, 9}) {
		t.Errorf("found %v", found)
	}
	if ids, err := index.IDs(ctx); err != nil || len(ids) != 999 || ids[7] != 8 {
		t.Errorf("it has %d ids, with the error %v", len(ids), err)
	}
	if files, _ := os.ReadDir(filepath.Dir(path)); len(files) != 1 {
		t.Errorf("the folder has %v", files)
	}
	if _, err := gokern.LoadIndex[float64](ctx, path); !errors.Is(err, gokern.ErrValue) {
		t.Errorf("loading it as float64 gives %v", err)
	}
}
