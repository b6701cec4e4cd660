package gokern

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"gokern/internal/files"
	"gokern/pkg/array"
	"gokern/pkg/distance"
	"gokern/pkg/operation"
)

// An Index holds a copy of some points, prepared for many searches with one metric. Its searches give
// the results of the functions of the same names on its live points, with their ids as the indices.
//
// Ids count from 0 in the order in which the points came, and are never used again. Many goroutines
// may use an Index at once: a search sees all of a change, or none of it.
type Index[T Float] struct {
	state    atomic.Pointer[indexState]
	changing sync.Mutex
}

// An indexState is never changed.
type indexState struct {
	parts       distance.Parts
	file        *files.Mapping // if set, it is the first part
	notes       []byte         // those of the file that it came from
	len, nextID int
}

// NewIndex prepares (n, d) points, of which there may be none. It takes the metrics that [Nearest] does.
func NewIndex[T Float](ctx context.Context, points Array[T], options ...Option) (*Index[T], error) {
	c, x := begin(ctx), new(Index[T])
	s := c.read(options, metricOptions)
	if err := x.change(c, new(indexState), distance.Index{Points: points.view(c, "points"), Metric: s.metric, Box: s.box}); err != nil {
		return nil, err
	}
	return x, nil
}

// LoadIndex opens a file that any of gokern's interfaces has saved, whose distances are of type T. On
// Unix it maps the file, so that processes share its memory. A damaged file is an [ErrValue].
func LoadIndex[T Float](ctx context.Context, path string) (*Index[T], error) {
	file, err := files.Map(path)
	if err != nil {
		return nil, err
	}
	c, x := begin(ctx), new(Index[T])
	old := &indexState{parts: distance.Parts{Of(file.Bytes).view(c, "file")}, file: file}
	if err := x.change(c, old, distance.IndexLoad{File: old.parts[0]}); err != nil {
		return nil, err
	}
	return x, nil
}

// Save writes x to a file that any CPU and every later release can load. It replaces an old file at
// once, and only when the new one is whole.
func (x *Index[T]) Save(ctx context.Context, path string) error {
	c := begin(ctx)
	state := x.read(c)
	c.prepare(distance.IndexSave{Index: state.parts, Notes: Of(state.notes).view(c, "notes")})
	bytes, err := finish(c, allocateAligned(c))
	if err != nil {
		return err
	}
	return files.Replace(path, bytes)
}

// Add adds a copy of (n, d) points. They get the ids from first on.
func (x *Index[T]) Add(ctx context.Context, points Array[T]) (first int64, err error) {
	x.changing.Lock()
	defer x.changing.Unlock()
	c := begin(ctx)
	old := x.read(c)
	return int64(old.nextID), x.change(c, old, distance.IndexAdd{Index: old.parts, Points: points.view(c, "points")})
}

// Remove removes the points of some ids. If one is not live, it removes none and returns an [ErrID].
func (x *Index[T]) Remove(ctx context.Context, ids ...int64) error {
	x.changing.Lock()
	defer x.changing.Unlock()
	c := begin(ctx)
	old := x.read(c)
	return x.change(c, old, distance.IndexRemove{Index: old.parts, IDs: Of(ids).view(c, "ids")})
}

// change runs an operation that makes a part, and moves x on from old.
func (x *Index[T]) change(c *call, old *indexState, op operation.Operation) error {
	next := *old
	c.reads = old
	if c.prepare(op); c.alive() && c.prepared.Result(1) != nil {
		next.notes = allocate[uint8](c, 1).Data
	}
	if _, err := finish(c, allocateAligned(c)); err != nil {
		return err
	}
	part, c := c.out[0], begin(context.Background())
	c.prepare(distance.IndexInfo{Last: part})
	info, summary := allocate[int64](c, 0).Data, allocate[uint8](c, 1).Data
	if _, err := finish(c, info); err != nil {
		return err
	}
	if want := array.Of([]T{}, 0).Type.DType; array.DType(info[distance.InfoDType]) != want {
		return array.BadValue.Errorf("the index is of %s, not of %v", summary, want)
	}
	kept := info[distance.InfoParts] - 1
	next.parts, next.len, next.nextID = append(slices.Clone(old.parts[:kept]), part), int(info[distance.InfoLen]), int(info[distance.InfoNextID])
	if kept == 0 {
		next.file = nil
	}
	x.state.Store(&next)
	return nil
}

// allocateAligned is allocate for a first result that is a part or a file.
func allocateAligned(c *call) (bytes []byte) {
	if c.alive() {
		bytes = alignedBytes(c.prepared.Result(0).Shape[0])
		c.out[0] = Of(bytes).view(c, "the result")
	}
	return bytes
}

// read returns the state of x for the rest of c, or fails c if it has none.
func (x *Index[T]) read(c *call) *indexState {
	if x == nil || x.state.Load() == nil {
		c.fail(array.BadValue.Errorf("the index did not come from NewIndex or LoadIndex"))
		return new(indexState)
	}
	state := x.state.Load()
	c.reads = state
	return state
}

// Len returns the number of live points.
func (x *Index[T]) Len() int { return x.read(new(call)).len }

// NextID returns the id of the next point to come, which is the length of a [Where].
func (x *Index[T]) NextID() int { return x.read(new(call)).nextID }

// IDs returns those of the live points, in order.
func (x *Index[T]) IDs(ctx context.Context) ([]int64, error) {
	c := begin(ctx)
	ids, err := perform[int64](c, distance.IndexIDs{Index: x.read(c).parts})
	return ids.Data, err
}

// Points returns a copy of the live points, in order of id.
func (x *Index[T]) Points(ctx context.Context) (Array[T], error) {
	c := begin(ctx)
	return perform[T](c, distance.IndexPoints{Index: x.read(c).parts, DType: array.Of([]T{}, 0).Type.DType})
}

// Nearest finds the k nearest points to each query.
func (x *Index[T]) Nearest(ctx context.Context, queries Array[T], k int, options ...Option) (Neighbors[T], error) {
	c := begin(ctx)
	return nearest[T](c, x.among(c, queries), k, options, 0)
}

// NearestOthers finds the k nearest other points to each live point.
func (x *Index[T]) NearestOthers(ctx context.Context, k int, options ...Option) (Neighbors[T], error) {
	c := begin(ctx)
	return nearest[T](c, x.amongOthers(c), k, options, 0)
}

// Within finds all the points whose distance from each query is at most radius.
func (x *Index[T]) Within(ctx context.Context, queries Array[T], radius T, options ...Option) (Matches[T], error) {
	c := begin(ctx)
	return within(c, x.among(c, queries), radius, options, 0)
}

// WithinOthers finds all the other points whose distance from each live point is at most radius.
func (x *Index[T]) WithinOthers(ctx context.Context, radius T, options ...Option) (Matches[T], error) {
	c := begin(ctx)
	return within(c, x.amongOthers(c), radius, options, 0)
}

// CountWithin returns how many points Within would find for each query.
func (x *Index[T]) CountWithin(ctx context.Context, queries Array[T], radius T, options ...Option) ([]int64, error) {
	c := begin(ctx)
	return countWithin(c, x.among(c, queries), radius, options, 0)
}

// among returns the search of x for some queries.
func (x *Index[T]) among(c *call, queries Array[T]) distance.Search {
	return distance.Search{Index: x.read(c).parts, Queries: queries.view(c, "queries")}
}

// amongOthers returns the search of the points of x for each other.
func (x *Index[T]) amongOthers(c *call) distance.Search {
	return distance.Search{Index: x.read(c).parts, Self: true}
}
