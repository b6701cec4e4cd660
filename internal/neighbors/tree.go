package neighbors

import (
	"cmp"
	"math"
	"sync/atomic"
	"unsafe"

	"gokern/internal/gemm"
	"gokern/internal/kdtree"
	"gokern/internal/pairwise"
	"gokern/internal/simd"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

const (
	// Up to sureDepth dimensions a tree prunes any cloud. Beyond, a few trial walks tell.
	sureDepth    = 4
	trialQueries = 16

	// Lone walks are ordered too, in runs of walkGranule, if the tree is larger than L2. Each
	// then finds in the cache the leaves of the last.
	walkGranule = 64
)

// A walk is a search by tree in one matrix.
type walk struct {
	search  *Search
	goal    goal
	matrix  int
	source  gemm.Matrix // the queries
	points  *kdtree.Tree
	queries *kdtree.Tree   // in the order in which they walk, or nil for that of source
	filter  *kdtree.Filter // nil if no point is hidden
	rooms   []byte

	trees [2]kdtree.Tree // those that it builds
}

func (s *Search) pointsShape() kdtree.Shape { return kdtree.Shape{N: s.N, D: s.D, DType: s.Work} }

// queriesShape has no rows if the queries are not to be ordered.
func (s *Search) queriesShape() kdtree.Shape {
	shape := kdtree.Shape{N: s.M, D: s.D, DType: s.Work, Granule: max(s.Arith.Lanes, minLanes)}
	if s.traversal == byTree && !s.packets {
		shape.Granule = walkGranule
		if s.M < 4*walkGranule || s.N*s.D*s.Work.Size() < simd.L2 {
			shape.N = 0
		}
	}
	return shape
}

// ordersQueries reports whether the queries are in no tree of the points.
func (s *Search) ordersQueries() bool { return !s.Self || s.gathers && s.segment.Tree == nil }

// filterBytes returns the workspace for the states and the counts of a kdtree.Filter.
func (s *Search) filterBytes() int {
	if s.gathers || s.Where == nil && s.segment.Live == nil {
		return 0
	}
	return 2 * 4 * s.pointsShape().Groups()
}

func (s *Search) walkers() int {
	if s.packets {
		return s.Arith.Lanes
	}
	return 1
}

// treeBytes returns the workspace for the trees of one matrix: that of the points, and then that of the queries.
func (s *Search) treeBytes() (points, queries int) {
	if s.tree == nil {
		points = s.pointsShape().Bytes()
	}
	if shape := s.queriesShape(); s.ordersQueries() && shape.N > 0 {
		queries = shape.Bytes()
	}
	return points, queries
}

// slots returns how many matrices are searched side by side, each by one thread. If that is 1,
// all threads share each matrix in turn.
func (s *Search) slots(threads int) int {
	if count := s.Batch.Len(); count >= 4*threads || count%threads == 0 {
		return threads
	}
	return 1
}

// slotBytes returns the workspace for one matrix on so many threads.
func (s *Search) slotBytes(threads int) int {
	points, queries := s.treeBytes()
	bytes := points + queries + s.filterBytes() + threads*s.roomsWorkspace(s.walkers())
	if s.mayGiveUp() {
		bytes = max(bytes, s.fallback(array.Offsets{}, nil).workspace(threads))
	}
	return bytes
}

func (s *Search) treeWorkspace(threads int) int {
	slots := s.slots(threads)
	return min(array.Product(slots, s.slotBytes(threads/slots)), 1<<50)
}

// mayGiveUp reports whether a tree is tried, and left for a scan if it does not prune.
func (s *Search) mayGiveUp() bool { return s.mayScan() && s.forced == nil && s.D > sureDepth }

func (s *Search) runTrees(ctx *parallel.Context, g goal, workspace []byte, threads int, built bool) error {
	count, slots := s.Batch.Len(), s.slots(threads)
	if slots > 1 {
		bytes := s.slotBytes(1)
		return ctx.Run(count, slots, func(w *parallel.Worker, matrix int) {
			alone := &parallel.Context{MaxThreads: 1, Poll: w.Stopped}
			if err := s.runTree(alone, g, matrix, workspace[w.Thread*bytes:], 1, false); err != nil {
				panic(err)
			}
		})
	}
	for matrix := range count {
		if err := s.runTree(ctx, g, matrix, workspace, threads, built); err != nil {
			return err
		}
	}
	return nil
}

func (s *Search) runTree(ctx *parallel.Context, g goal, matrix int, workspace []byte, threads int, built bool) error {
	at := s.Batch.At(matrix)
	j := array.New[walk](ctx.Arena)
	j.search, j.goal, j.matrix, j.source, j.points = s, g, matrix, s.X.Moved(at.A), s.tree
	pointBytes, queryBytes := s.treeBytes()
	j.rooms = workspace[pointBytes+queryBytes+s.filterBytes():]
	if s.allowed != nil {
		j.filter = array.New[kdtree.Filter](ctx.Arena)
		words := unsafe.Slice((*atomic.Uint32)(unsafe.Pointer(&workspace[pointBytes+queryBytes])), s.filterBytes()/4)
		clear(words)
		*j.filter = kdtree.Filter{Allowed: s.allowedFor(at), States: words[:len(words)/2], Counts: words[len(words)/2:]}
	}
	order := func(t *kdtree.Tree, offset int, shape kdtree.Shape, source gemm.Rows) error {
		if built {
			t.Open(unsafe.Pointer(&workspace[offset]), shape)
			return nil
		}
		return t.Build(ctx, unsafe.Pointer(&workspace[offset]), shape, source, s.Result)
	}
	if pointBytes > 0 {
		j.points = &j.trees[0]
		if err := order(j.points, 0, s.pointsShape(), gemm.Rows{Matrix: s.Y.Moved(at.B), Chosen: s.chosen}); err != nil {
			return err
		}
	}
	if s.mayGiveUp() {
		switch prunes, err := j.prunes(ctx); {
		case err != nil:
			return err
		case !prunes:
			other := s.fallback(at, nil)
			other.scan.cut(other, threads)
			return other.scan.run(ctx, g, workspace, matrix)
		}
	}
	if !s.ordersQueries() {
		j.queries = cmp.Or(s.segment.Tree, j.points)
	} else if queryBytes > 0 {
		j.queries = &j.trees[1]
		if err := order(j.queries, pointBytes, s.queriesShape(), gemm.Rows{Matrix: j.source}); err != nil {
			return err
		}
	}
	return j.run(ctx, threads)
}

// prunes reports whether, for a sample of the queries, walking is clearly cheaper than a scan.
func (j *walk) prunes(ctx *parallel.Context) (prunes bool, err error) {
	s := &Search{Problem: j.search.Problem, pass: j.search.pass}
	s.packets = false
	j = &walk{search: s, matrix: j.matrix, source: j.source, points: j.points, filter: j.filter, rooms: j.rooms}
	err = ctx.Alone(func(w *parallel.Worker) {
		t := j.newWalker(w, trial{})
		// A visit costs as much as some 40 more coordinates, and a scan may have a lower bound that is twice as fast.
		affordable := trialQueries * j.points.Leaves() * s.D / (s.D + 40) / 2
		for i := 0; i < trialQueries && t.walker.Visits <= affordable; i++ {
			t.walkSource(parallel.Cut(s.M, i, trialQueries))
		}
		prunes = t.walker.Visits <= affordable
	})
	return prunes, err
}

// trial is the goal of a walk whose results are not wanted.
type trial struct{}

func (trial) keeper(b *block) keeper {
	if b.search.k > 0 {
		return newBest(b, nil)
	}
	return discard{steady{b}}
}

type discard struct{ steady }

func (d discard) begin()                                     { d.resetLimits() }
func (discard) offer(int, int, float64)                      {}
func (discard) offerList(int, int, gemm.Vector, gemm.Vector) {}
func (discard) end()                                         {}

// run shares out the queries, in tasks that are long enough for each to stay in one region.
func (j *walk) run(ctx *parallel.Context, threads int) error {
	return parallel.RunWith(ctx, array.Ceil(j.search.M, j.taskQueries()), threads, j, (*walk).searchRun)
}

func (j *walk) taskQueries() int {
	s := j.search
	return array.RoundUp(min(array.Ceil(s.M, s.cost/s.Batch.Len()/smallTask+1), 1024), s.walkers())
}

func (j *walk) searchRun(w *parallel.Worker, task int) {
	t, ok := w.Memo.(*walker)
	if !ok {
		t = j.newWalker(w, j.goal)
		w.Memo = t
		w.Keep()
	}
	lo := task * j.taskQueries()
	hi := min(lo+j.taskQueries(), j.search.M)
	if j.queries == nil {
		for row := lo; row < hi; row++ {
			t.walkSource(row)
		}
		return
	}
	ordered, step := j.queries.Len(), j.search.walkers()
	for i := lo; i < min(hi, ordered); i += step {
		t.walkOrdered(i, min(step, ordered-i))
	}
	for i := max(lo, ordered); i < hi; i++ { // a query with a NaN finds nothing
		t.show(j.matrix, j.queries.Indices().Int(j.queries.Stray(i-ordered)), 1)
		t.keeper.begin()
		t.keeper.end()
	}
}

// A walker is one thread's part in a walk.
type walker struct {
	block
	job           *walk
	keeper        keeper
	walker        *kdtree.Walker
	visit         func(t *walker, rows int) // what Visit does
	query, packet gemm.Matrix               // room for one, and for it in every lane

	places    int             // of the ranking that a packet is filling
	tiler     *pairwise.Tiler // for the leaves that no tree kernel can take
	unlimited gemm.Vector
}

func (j *walk) newWalker(w *parallel.Worker, g goal) *walker {
	s := j.search
	t := array.New[walker](&w.Arena)
	t.init(w, s, s.walkers())
	t.job, t.rooms = j, j.rooms[w.Thread*s.roomsWorkspace(s.walkers()):]
	step, _ := s.Norm()
	t.keeper, t.walker = g.keeper(&t.block), kdtree.NewWalker(w, j.points, kdtree.Norm{Step: step, DType: s.Work, Periods: s.Box}, j.filter, t)
	t.query, t.packet = gemm.Scratch(w, s.Work, 1, s.D), gemm.Scratch(w, s.Work, s.D, s.Arith.Lanes)
	if s.packets || !s.isNorm() {
		t.tiler = pairwise.NewTiler(w, &s.Problem, s.LeafTiling())
		t.tiler.Down.InPlace = true
		t.unlimited = gemm.NewVector(w, s.Work, simd.LeafSize).Fill(simd.LeafSize, math.Inf(1))
	}
	return t
}

// Visit is that of kdtree.Visitor.
func (t *walker) Visit(rows int) { t.visit(t, rows) }

// walkSource walks for one query where the caller has it.
func (t *walker) walkSource(row int) {
	s := t.search
	query := gemm.Dense(t.w, t.query, t.job.source.From(row, 0), 1, s.D, s.Result)
	t.show(t.job.matrix, row, 1)
	t.keeper.begin()
	if !hasNaN(query.RowOf(0), s.D) {
		t.keeper.walk(t, query)
	}
	t.keeper.end()
}

func hasNaN(v gemm.Vector, n int) bool {
	for k := range n {
		if math.IsNaN(v.Get(k)) {
			return true
		}
	}
	return false
}

// walkOrdered walks for n rows of the ordered queries.
func (t *walker) walkOrdered(first, n int) {
	ordered := t.job.queries
	t.matrix, t.rows = t.job.matrix, t.rows[:n]
	for q := range t.rows {
		t.rows[q] = ordered.Indices().Int(first + q)
	}
	t.keeper.begin()
	t.keeper.walk(t, ordered.Points.From(first, 0))
	t.keeper.end()
}

// walkBy calls visit on each leaf that the block's queries reach, the nearest first.
func (t *walker) walkBy(queries gemm.Matrix, visit func(t *walker, rows int)) {
	t.visitWith(queries, visit)
	if t.search.packets {
		t.walker.Packet(t.asPacket(queries), len(t.rows), t.limits, t.ties)
	} else {
		t.walker.One(queries, t.limits, t.ties)
	}
}

// sweep is walkBy for limits that stay as they are.
func (t *walker) sweep(queries gemm.Matrix, visit func(t *walker, rows int)) {
	t.visitWith(queries, visit)
	t.walker.Sweep(t.asPacket(queries), len(t.rows), t.limits)
}

func (t *walker) visitWith(queries gemm.Matrix, visit func(t *walker, rows int)) {
	t.visit = visit
	if t.tiler != nil {
		t.tiler.Across.Bind(queries)
		t.tiler.Across.Show(0, len(t.rows))
	}
}

// asPacket closes the spare lanes. It copies a lone query to all.
func (t *walker) asPacket(queries gemm.Matrix) gemm.Matrix {
	s := t.search
	t.limits.From(len(t.rows)).Fill(s.Arith.Lanes-len(t.rows), math.Inf(-1))
	if s.packets {
		return queries
	}
	for k := range s.D {
		t.packet.RowOf(k).Fill(s.Arith.Lanes, gemm.Vector{Data: queries.At(0, k), Size: s.Work.Size()}.Get(0))
	}
	return t.packet.T()
}

// rankPacket keeps the best of each query in its lane.
func (t *walker) rankPacket(k *best, queries gemm.Matrix) {
	defer t.w.Release(t.w.Mark())
	r := k.newRanking(k.k, t.limits.Get)
	last := (r.places - 1) * r.pitch
	t.visit, t.places = (*walker).rankLeaf, r.places
	t.walker.Packet(queries, len(t.rows), r.scores.From(last), r.indices.From(last))
	k.conclude(r, 0)
}

func (t *walker) rankLeaf(int) { t.walker.Rank(t.places) }

// listLeaf measures a leaf only for those queries that reach it, and lets their lists grow.
func (t *walker) listLeaf(int) {
	if t.walker.List() {
		t.offerLists(simd.MaxPlaces)
	}
}

// offerLeaf is listLeaf for a keeper that lowers its limits.
func (t *walker) offerLeaf(int) {
	t.walker.List()
	t.offerLists(1)
}

// offerLists hands over those that have at least so many points.
func (t *walker) offerLists(least int) {
	for q := range t.rows {
		if t.walker.Listed(q) >= least {
			scores, indices, n := t.walker.Take(q)
			t.keeper.offerList(q, n, scores, indices)
		}
	}
}

// offerTile offers all the block's queries the points of a leaf.
func (t *walker) offerTile(rows int) {
	indices := t.walker.Indices()
	t.tiler.Down.Bind(t.walker.Leaf)
	t.tiler.Down.Show(0, rows)
	t.tiler.Score()
	hits, _ := t.tiler.AtMost(t.unlimited, t.limits, math.MaxInt)
	for _, hit := range hits {
		i, q := hit.Row(), hit.Col()
		if score := t.tiler.Scores.RowOf(i).Get(q); score <= t.limits.Get(q) {
			t.keeper.offer(q, indices.Int(i), score)
		}
	}
}
