package distance

import (
	"math"
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/internal/tiled"
	"gokern/pkg/parallel"
)

// Nearest finds the K nearest points to each query. Both results are (..., m, K),
// nearest first. Equal points come lowest index first, and NaN ranks last.
type Nearest struct {
	Queries, Points *array.View // (..., m, d) and (..., n, d)
	K               int
	Metric          Metric // any that needs no V or VI
}

const (
	// heapBytes of candidates belong to one block of queries, unless one query needs more.
	heapBytes = 512 << 10

	// maxBlock is the most queries in a block, and maxPart the most points that
	// an arg-min kernel can number.
	maxBlock = 256
	maxPart  = 1 << 30
)

// A search is a planned Nearest. Its tasks pair a block of queries with a part
// of the points. How it is cut never changes the result.
type search struct {
	array.Plan
	*problem
	k            int
	queries      int  // in a matrix
	points       int  // likewise
	inLanes      bool // the queries are y, and the points x
	block, parts int
	threads      int
}

// Plan describes the distances; the indices have the same shape, in int64. It
// checks the two unless they are nil.
func (n Nearest) Plan(distances, indices *array.View) (array.Plan, error) {
	s, err := n.plan(distances, indices)
	if err != nil {
		return array.Plan{}, err
	}
	s.cut(new(parallel.Context).Threads(s.Cost))
	return s.Plan, s.Finish(nil)
}

func (n Nearest) plan(distances, indices *array.View) (*search, error) {
	sizes, batch, dtype, err := pair("queries", n.Queries, "points", n.Points)
	if err != nil {
		return nil, err
	}
	m, err := n.Metric.resolve()
	switch {
	case err != nil:
		return nil, err
	case m.takes == "V" || m.takes == "VI":
		return nil, array.BadValue.Errorf("the %s metric needs %s, which only cdist takes", m.names[0], m.takes)
	case n.K < 1 || n.K > sizes.n:
		return nil, array.BadValue.Errorf("k must be from 1 to the number of points, %d, but is %d", sizes.n, n.K)
	}
	s := &search{problem: newProblem(m, n.Metric, n.Queries, n.Points, sizes, dtype), k: n.K, queries: sizes.m, points: sizes.n}
	s.Shape = append(batch, sizes.m, n.K)
	s.Cost = sizes.cost(dtype, m.effort) + min(array.Product(sizes.count, sizes.m, n.K, 20), 1<<60)
	s.Type = array.Int64.Type()
	if err := s.Finish(indices); err != nil {
		return nil, err
	}
	s.Type = dtype.Type()
	if err := s.Finish(distances); err != nil {
		return nil, err
	}
	if distances != nil {
		for _, v := range [...]*array.View{n.Queries, n.Points} {
			if distances.Overlaps(v) || indices.Overlaps(v) || distances.Overlaps(indices) {
				return nil, array.BadValue.Errorf("the distances and indices may not overlap each other or an input")
			}
		}
	}
	s.settle()
	s.inLanes = min(s.queries, heapBytes/entryBytes/s.k) >= max(s.arith.Lanes, 8)
	return s, nil
}

// cut chooses the tasks for a number of threads, and sizes the workspace.
func (s *search) cut(threads int) {
	s.block = max(min(s.queries, heapBytes/entryBytes/s.k, maxBlock), 1)
	tasks := func() int { return max(s.count*array.Ceil(s.queries, s.block), 1) }
	if unit := s.arith.Panel; s.inLanes && s.block > unit {
		// Whole panels, in as many blocks as keep the threads even.
		s.block -= s.block % unit
		for threads > 1 && s.block > unit && tasks() < 4*threads {
			s.block -= unit
		}
	} else if !s.inLanes {
		s.block = min(s.block, stripRows)
	}
	// Every part starts its candidates anew, so it should have many more points than k.
	s.parts = array.Ceil(s.points, maxPart)
	if n := tasks(); n < 4*threads && n%threads != 0 {
		s.parts = max(min(threads, s.points/max(64*s.k, 1024)), s.parts)
	}
	s.threads = min(threads, tasks()*s.parts)
	heaps := s.threads
	if s.parts > 1 {
		heaps = tasks() * s.parts
	}
	s.Workspace = 0
	s.Reserve(array.Product(heaps, s.block, s.k), entryBytes)
}

// Run writes the results.
func (n Nearest) Run(ctx *parallel.Context, distances, indices *array.View) error {
	s, err := n.plan(distances, indices)
	if err != nil || distances.Len() == 0 {
		return err
	}
	// The number of threads may have grown since the plan.
	threads := ctx.Threads(s.Cost)
	for s.cut(threads); threads > 1 && s.Workspace > len(ctx.Workspace); s.cut(threads) {
		threads--
	}
	if err := ctx.Check(s.Workspace); err != nil {
		return err
	}
	batch := tiled.Batch(distances, n.Queries, n.Points)
	out := results{tiled.Of(distances), tiled.Of(indices), batch, tiled.Batch(indices, n.Queries, n.Points)}
	if s.inLanes {
		s.exchange(batch)
		s.size(s.block)
	} else {
		s.size(s.points)
	}

	blocks, part := array.Ceil(s.queries, s.block), array.Ceil(s.points, s.parts)
	heaps := func(slot, block int) candidates {
		queries := min(s.block, s.queries-block%blocks*s.block)
		return candidates{unsafe.Slice((*entry)(ctx.At(slot*s.block*s.k*entryBytes)), queries*s.k), s.k}
	}
	tasks := s.count * blocks * s.parts
	grain := array.Ceil(tasks, s.Cost/smallTask+1)
	err = ctx.Run(array.Ceil(tasks, grain), s.threads, func(w *parallel.Worker, group int) {
		e := engineOf(w, s.problem)
		for task := group * grain; task < min(group*grain+grain, tasks); task++ {
			block, lo, slot := task/s.parts, task%s.parts*part, task
			if s.parts == 1 {
				slot = w.Seat
			}
			best, first := heaps(slot, block), block%blocks*s.block
			e.bind(batch.At(block / blocks))
			if s.find(e, best, first, lo, min(lo+part, s.points)); s.parts == 1 {
				s.store(&out, best, block/blocks, first)
			}
		}
	})
	if err != nil || s.parts == 1 {
		return err
	}
	return ctx.Split(s.count*blocks, 1, distances.Len()*s.parts*20, func(_ *parallel.Worker, lo, hi int) {
		for block := lo; block < hi; block++ {
			best := heaps(block*s.parts, block)
			for i := 1; i < s.parts; i++ {
				best.merge(heaps(block*s.parts+i, block))
			}
			s.store(&out, best, block/blocks, block%blocks*s.block)
		}
	})
}

// smallTask is the cost, in nanoseconds, up to which tasks are claimed in groups.
const smallTask = 20_000

// results is where a search writes.
type results struct {
	distances, indices        tiled.Matrix
	distanceBatch, indexBatch array.Nest
}

// store sorts the candidates of the queries from first on, and writes them.
func (s *search) store(out *results, best candidates, matrix, first int) {
	distances, indices := out.distances.From(first, 0), out.indices.From(first, 0)
	distances.Data = unsafe.Add(distances.Data, out.distanceBatch.At(matrix).Out)
	indices.Data = unsafe.Add(indices.Data, out.indexBatch.At(matrix).Out)
	for q := range best.queries() {
		h := best.of(q)
		h.sort()
		for i, e := range h {
			d := e.value()
			if s.root {
				d = math.Sqrt(d)
			}
			vector{distances.At(q, i), distances.Type.Size}.set(0, d)
			*(*int)(indices.At(q, i)) = e.index
		}
	}
}
