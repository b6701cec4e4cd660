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
	// candidateBytes of candidates belong to one block of queries, unless one query needs more.
	candidateBytes = 1 << 20

	// maxBlock is the most queries in a block, and maxPart the most points that
	// a Rank kernel can number.
	maxBlock = 256
	maxPart  = 1 << 30

	// filteredTasks is how many tasks the product form aims for.
	filteredTasks = 16

	// smallTask is the cost, in nanoseconds, up to which tasks are claimed in groups.
	smallTask = 20_000
)

// A search is a planned Nearest. Its tasks pair a block of queries with a part
// of the points.
type search struct {
	array.Plan
	*problem
	batch        array.Nest // over the matrices of the inputs
	k, room      int
	queries      int  // in a matrix
	points       int  // likewise
	inLanes      bool // the queries are y, and the points x
	filtered     bool // by the product form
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
	// Run may have other threads than there are now. It can always fall back on one.
	s.cut(1)
	alone := s.Workspace
	s.cut(new(parallel.Context).Threads(s.Cost))
	s.Workspace = max(s.Workspace, alone)
	return s.Plan, s.Finish(nil)
}

func (n Nearest) plan(distances, indices *array.View) (*search, error) {
	sizes, batch, dtype, err := pair("queries", n.Queries, "points", n.Points)
	if err != nil {
		return nil, err
	}
	m, err := n.Metric.resolveSuggesting(searchableNames)
	switch {
	case err != nil:
		return nil, err
	case !m.searchable():
		return nil, array.BadValue.Errorf("the %s metric needs %s, which only cdist takes", m.names[0], m.takes)
	case n.K < 1 || n.K > sizes.n:
		return nil, array.BadValue.Errorf("k must be from 1 to the number of points, %d, but is %d", sizes.n, n.K)
	}
	s := &search{problem: newProblem(m, n.Metric, n.Queries, n.Points, sizes, dtype), k: n.K, points: sizes.n}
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
	s.fold(n.Queries, n.Points)
	s.room = roomFor(s.k, s.points)
	s.inLanes = min(s.queries, candidateBytes/entryBytes/s.room) >= max(s.fewRows()+1, 8)
	s.filtered = s.inLanes && s.filterable(s.k)
	return s, nil
}

// fold makes one matrix of the queries that share their points, where the
// strides allow. The queries keep their order.
func (s *search) fold(queries, points *array.View) {
	s.batch = tiled.Batch(&array.View{Shape: s.Shape, Strides: make([]int, len(s.Shape))}, queries, points)
	if outer, l := s.batch.Pop(); l.N > 1 && l.B == 0 && (s.m == 1 || l.A == s.m*s.x.Row) {
		s.x.Row = l.A / max(s.m, 1)
		s.batch, s.count, s.m = outer, s.count/l.N, s.m*l.N
	}
	s.queries = s.m
}

// cut chooses the tasks for a number of threads, and sizes the workspace. That
// does not change the results of the direct form. What the product form falls
// back on depends on a task as a whole, so its tasks follow from the shape alone.
func (s *search) cut(threads int) {
	s.block = max(min(s.queries, candidateBytes/entryBytes/s.room, maxBlock), 1)
	tasks := func() int { return max(s.count*array.Ceil(s.queries, s.block), 1) }
	wanted, least := 4*threads, s.arith.Panel
	if threads == 1 {
		wanted = 1
	} else if s.isShallow() { // a block costs next to nothing to start
		wanted *= 2
	}
	if s.filtered {
		wanted, least = filteredTasks, maxBlock/2 // each task centres all its points
	}
	if !s.inLanes {
		// Each block prepares all the points, so it is not made small to save room.
		s.block = max(min(max(s.block, stripRows/2), stripRows, s.queries), 1)
	} else if s.block > s.arith.Panel {
		s.block = array.RoundUp(s.block, s.arith.Panel)
		for s.block > least && tasks() < wanted {
			s.block -= s.arith.Panel
		}
	}
	// Every part starts its candidates anew, so it needs many more points than k.
	parts := threads
	if s.filtered {
		parts = min(filteredTasks/tasks(), s.points/8192)
	} else if tasks() >= wanted || tasks()%threads == 0 {
		parts = 1
	}
	s.parts = max(min(parts, s.points/max(64*s.k, 1024)), array.Ceil(s.points, maxPart))
	s.threads = min(threads, tasks()*s.parts)
	blocks := s.threads
	if s.parts > 1 {
		blocks = tasks() * s.parts
	}
	s.Workspace = 0
	s.Reserve(array.Product(s.threads+array.Product(blocks, s.block), s.room), entryBytes)
}

// Run writes the results.
func (n Nearest) Run(ctx *parallel.Context, distances, indices *array.View) error {
	s, err := n.plan(distances, indices)
	if err != nil || distances.Len() == 0 {
		return err
	}
	threads := ctx.Threads(s.Cost)
	for s.cut(threads); threads > 1 && s.Workspace > len(ctx.Workspace); s.cut(threads) {
		threads--
	}
	if err := ctx.Check(s.Workspace); err != nil {
		return err
	}
	batch, out := s.batch, [2]result{resultIn(distances), resultIn(indices)}
	switch {
	case s.inLanes:
		s.exchange(batch)
		s.size(s.block)
	case s.plain() && s.points <= shortList:
		return s.runSmall(ctx, &out, batch)
	default:
		s.size(s.points)
	}

	blocks := array.Ceil(s.queries, s.block)
	tasks := s.count * blocks * s.parts
	grain := array.Ceil(tasks, s.Cost/smallTask+1)
	err = ctx.Run(array.Ceil(tasks, grain), s.threads, func(w *parallel.Worker, group int) {
		e := engineOf(w, s.problem)
		for task := group * grain; task < min(group*grain+grain, tasks); task++ {
			block, part, slot := task/s.parts, task%s.parts, task
			if s.parts == 1 {
				slot = w.Seat
			}
			first := block % blocks * s.block
			best := s.candidates(ctx, w, slot, first)
			e.bind(batch.At(block / blocks))
			s.find(e, best, first, parallel.Cut(s.points, part, s.parts), parallel.Cut(s.points, part+1, s.parts))
			if s.parts == 1 {
				s.store(w, &out, best, block/blocks, first)
			}
		}
	})
	if err != nil || s.parts == 1 {
		return err
	}
	return ctx.Run(s.count*blocks, min(s.threads, ctx.Threads(5*distances.Len()*s.parts)), func(w *parallel.Worker, block int) {
		first := block % blocks * s.block
		best := s.candidates(ctx, w, block*s.parts, first)
		for part := 1; part < s.parts; part++ {
			best.merge(w, s.candidates(ctx, w, block*s.parts+part, first))
		}
		s.store(w, &out, best, block/blocks, first)
	})
}

// candidates returns a slot of the workspace, for the block of queries from first on.
func (s *search) candidates(ctx *parallel.Context, w *parallel.Worker, slot, first int) candidates {
	rooms := func(i, n int) []entry { return unsafe.Slice((*entry)(ctx.At(i*s.room*entryBytes)), n*s.room) }
	return candidates{rooms(s.threads+slot*s.block, min(s.block, s.queries-first)), s.k, s.room, rooms(w.Seat, 1)}
}

// runSmall serves a few queries and a few points, where a search would be all
// overhead. It computes the distances of many matrices at once, and sorts them.
func (s *search) runSmall(ctx *parallel.Context, out *[2]result, batch array.Nest) error {
	const group = 64
	return ctx.Split(s.count, 1, s.Cost+50*s.count*s.queries, func(w *parallel.Worker, lo, hi int) {
		scores := contiguous(w.Alloc(group*s.m*s.n*s.work.Size()), s.work, s.n)
		scores.Batch = s.m * scores.Row
		best := candidates{entries: parallel.Make[entry](w, s.m*s.n), k: s.k, room: s.n}
		for lo < hi {
			at, run := batch.Run(lo, min(lo+group, hi))
			at.Out, run.Out = 0, scores.Batch
			tiled.Serial(w, s.product(scores, false), at, run)
			for g := range run.N {
				for q := range s.m {
					list, row := best.of(q), rowOf(&scores, g*s.m+q)
					for j := range list {
						list[j] = entryOf(row.get(j), j)
					}
					if s.k > 1 {
						insert(w, list, list)
					} else {
						list[0] = bestOf(list)
					}
				}
				s.store(w, out, best, lo+g, 0)
			}
			lo += run.N
		}
	})
}

// A result has a row for each query, counting through the whole batch.
type result struct {
	data      unsafe.Pointer
	rows      array.Nest
	col, size int
}

func resultIn(v *array.View) result {
	last := len(v.Shape) - 1
	rows := array.View{Shape: v.Shape[:last], Strides: v.Strides[:last]}
	return result{v.Data, rows.Nest(nil), v.Strides[last], v.Type.Size}
}

// store writes the results of a matrix's queries from first on.
func (s *search) store(w *parallel.Worker, out *[2]result, best candidates, matrix, first int) {
	distances, indices := &out[0], &out[1]
	start, end := matrix*s.queries+first, matrix*s.queries+first+best.queries()
	for row := start; row < end; {
		toDistance, down := distances.rows.Run(row, end)
		toIndex, indexDown := indices.rows.Run(row, row+down.N)
		for q := range indexDown.N {
			distance := unsafe.Add(distances.data, toDistance.A+q*down.A)
			index := unsafe.Add(indices.data, toIndex.A+q*indexDown.A)
			for i, e := range parallel.Paced(w, best.of(row - start + q)[:s.k]) {
				d := e.value()
				if s.root {
					d = math.Sqrt(d)
				}
				vector{unsafe.Add(distance, i*distances.col), distances.size}.set(0, d)
				*(*int)(unsafe.Add(index, i*indices.col)) = e.index
			}
		}
		row += indexDown.N
	}
}
