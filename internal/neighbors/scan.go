package neighbors

import (
	"sync/atomic"

	"gokern/internal/pairwise"
	"gokern/internal/simd"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

const (
	// maxBlock is the most queries in a block, and maxPart the most points that
	// a Rank kernel can number.
	maxBlock = 256
	maxPart  = 1<<30 - 1

	// Every part starts its candidates anew, so it needs minPart points, or else minPartTerms coordinates. For
	// each place it needs partPerPlace coordinates, but between fewestPerPlace and mostPerPlace points.
	minPart, minPartTerms        = 1024, 128 << 10
	partPerPlace                 = 4096
	fewestPerPlace, mostPerPlace = 8, 64

	// A task that bounds, normalises or counts bits prepares all its points, whatever its queries.
	// So the points are cut first, into parts of at least preparedPart. Bits are cheaper to prepare,
	// and a part of them also needs countedPerPlace points for each place.
	preparedPart    = 8192
	countedPerPlace = 1024

	// smallTask is the cost, in nanoseconds, up to which tasks are claimed in groups.
	smallTask = 20_000
)

// A scan looks at every pair. Its tasks pair a block of queries with
// a part of the points.
type scan struct {
	search  *Search
	problem pairwise.Problem // with the queries as Y if they are inLanes
	tiling  pairwise.Tiling
	inLanes bool

	block, blocks, parts int // the queries in a block, and the blocks and parts in a matrix
	threads, grain       int

	goal         goal
	lists, rooms []byte
	first        int            // the number, among the results, of the first matrix
	defeated     [2]atomic.Bool // each bound leaves too many queries unverified
}

// cut chooses the tasks for a number of threads, and returns the bytes of workspace that they need.
func (c *scan) cut(s *Search, threads int) int {
	c.search, c.problem = s, s.Problem
	side := s.bounds[1].Queries()
	c.inLanes = side == pairwise.AcrossSide || side == pairwise.EitherSide && s.manyQueries()
	c.block = max(min(s.M, candidateBytes/entryBytes/s.room(), maxBlock), 1)
	if c.inLanes {
		c.problem.Exchange(nil)
		c.block = min(c.block, c.problem.Tiling(max(s.N, 1), c.block).Cols)
	} else { // each block prepares all the points, so it is not made small to save room
		c.block = max(min(max(c.block, simd.StripRows/2), simd.StripRows, s.M), 1)
	}
	c.share(threads)
	if c.inLanes {
		c.tiling = c.problem.Tiling(max(s.N, 1), c.block)
	} else {
		c.tiling = c.problem.Tiling(c.block, max(s.N, 1))
	}
	return c.listBytes() + array.Product(c.threads, s.roomsWorkspace(c.block))
}

// share makes enough tasks to keep the threads evenly busy.
func (c *scan) share(threads int) {
	s, panel := c.search, c.search.Arith.Panel
	perPlace := min(max(partPerPlace/max(s.D, 1), fewestPerPlace), mostPerPlace)
	wanted, mostParts := 8*threads, s.N/max(perPlace*s.places(s.bounds[1]), min(minPart, minPartTerms/max(s.D, 1)), 1)
	if c.inLanes && c.prepares() && c.block >= threads*panel/2 && c.reranksOutweighPoints() {
		wanted, mostParts, panel = threads, 1, panel/2
	}
	if threads == 1 {
		wanted = 1
	}
	c.parts = max(min(c.preparedParts(threads, wanted), mostParts), 1)
	if c.parts > threads {
		c.parts -= c.parts % threads
	}
	if c.inLanes && c.block > panel {
		// Every further block prepares the points again, so such a scan stops cutting once
		// its tasks keep the threads seven eighths busy.
		enough := func(n int) bool { return n >= wanted || c.prepares() && 8*n >= 7*array.RoundUp(n, threads) }
		for c.block > panel && !enough(c.allBlocks()*c.parts) {
			c.block = (c.block - 1) / panel * panel
		}
		c.block = min(c.block, array.RoundUp(array.Ceil(s.M, array.Ceil(s.M, c.block)), s.Arith.Lanes)) // even them out
	}
	if c.parts == 1 && c.allBlocks() < wanted/2 && c.allBlocks()%threads != 0 {
		c.parts = max(min(threads, mostParts), 1)
	}
	c.parts = max(c.parts, array.Ceil(s.N, maxPart))
	c.blocks, c.threads = array.Ceil(s.M, c.block), min(threads, array.Product(c.allBlocks(), c.parts))
}

// allBlocks returns the blocks of the whole batch.
func (c *scan) allBlocks() int {
	return max(array.Product(c.search.Batch.Len(), array.Ceil(c.search.M, c.block)), 1)
}

// prepares reports whether a task does much work on each point, however few its queries.
func (c *scan) prepares() bool { return c.search.hasBound() || c.search.normalises() }

// preparedParts returns the parts into which the points are cut before any block is.
func (c *scan) preparedParts(threads, wanted int) int {
	s, blocks, least := c.search, c.allBlocks(), preparedPart
	switch {
	case !s.hasBound():
		least = max(least, array.Product(s.k, countedPerPlace))
	case s.usesInt8() && c.inLanes: // every part reranks its own candidates
		wanted = threads
	case array.Abs(s.Y.Col) > array.Abs(s.Y.Row): // likewise, and each coordinate of those is a miss of the cache
		wanted = min(wanted, 2*threads)
	case c.inLanes: // likewise, but the first half shows whether the bound helps
		wanted = min(wanted, 2*threads)
	}
	if !c.prepares() && !s.CountsBits() || blocks >= wanted {
		return 1
	}
	most := s.N / least
	if c.prepares() { // smaller parts cost less than preparing the points twice
		most = max(most, threads/blocks)
	}
	return min(array.RoundUp(array.Ceil(wanted, blocks), threads), most)
}

// reranksOutweighPoints reports whether threads should each prepare all the points, for some
// of the queries, rather than each rerank a part's candidates for all of them.
func (c *scan) reranksOutweighPoints() bool {
	s, pointsPerNeighbour := c.search, 8
	if s.normalises() {
		pointsPerNeighbour *= 2
	}
	if s.usesInt8() { // which reranks more
		pointsPerNeighbour *= 2
	}
	if s.usesInt8() && s.segment.Codes != nil { // and then has little to prepare
		pointsPerNeighbour *= 2
	}
	return array.Product(c.block, s.k, pointsPerNeighbour) > s.N
}

// listBytes returns the workspace in which each part leaves its best.
func (c *scan) listBytes() int {
	if c.parts == 1 {
		return 0
	}
	s := c.search
	return min(array.Product(s.Batch.Len(), s.M, c.parts, s.k, entryBytes), 1<<50)
}

// A list is k entries, of which those that are not used have a negative index.
type list []entry

func (c *scan) list(lists []byte, matrix, row, part int) list {
	k := c.search.k
	return entriesIn(lists)[(((matrix-c.first)*c.search.M+row)*c.parts+part)*k:][:k]
}

func (l list) set(entries []entry) {
	for i := copy(l, entries); i < len(l); i++ {
		l[i].index = -1
	}
}

// run follows cut. The search's first matrix is number first among the results.
func (c *scan) run(ctx *parallel.Context, g goal, workspace []byte, first int) error {
	s := c.search
	c.goal, c.first, c.lists, c.rooms = g, first, workspace[:c.listBytes()], workspace[c.listBytes():]
	blocks := s.Batch.Len() * c.blocks
	c.grain = array.Ceil(blocks*c.parts, s.cost/smallTask+1)
	err := parallel.RunWith(ctx, array.Ceil(blocks*c.parts, c.grain), c.threads, c, (*scan).searchGroup)
	if err != nil || len(c.lists) == 0 {
		return err
	}
	return parallel.RunWith(ctx, blocks, min(c.threads, ctx.Threads(len(c.lists))), c, (*scan).merge)
}

// initBlock readies a thread's block.
func (c *scan) initBlock(b *block, w *parallel.Worker) {
	b.init(w, c.search, c.block)
	b.lists, b.rooms = c.lists, c.rooms[w.Thread*c.search.roomsWorkspace(c.block):]
}

// show turns b to a block of the whole batch.
func (c *scan) show(b *block, number int) {
	first := number % c.blocks * c.block
	b.show(c.first+number/c.blocks, first, min(c.block, c.search.M-first))
}

func (c *scan) searchGroup(w *parallel.Worker, group int) {
	s, t := c.search, c.scannerOf(w)
	for task := group * c.grain; task < min((group+1)*c.grain, s.Batch.Len()*c.blocks*c.parts); task++ {
		number := task / c.parts
		t.part = task % c.parts
		c.show(&t.block, number)
		t.bind(s.Batch.At(number / c.blocks))
		t.queries.Show(t.rows[0], len(t.rows))
		t.keeper.scan(t, parallel.Cut(s.N, t.part, c.parts), parallel.Cut(s.N, t.part+1, c.parts))
	}
}

// A merger is one thread's part in merging the lists.
type merger struct {
	block
	keeper keeper
}

// merge offers a block what its parts have found.
func (c *scan) merge(w *parallel.Worker, number int) {
	m, ok := w.Memo.(*merger)
	if !ok {
		m = array.New[merger](&w.Arena)
		c.initBlock(&m.block, w)
		m.keeper, w.Memo = c.goal.keeper(&m.block), m
		w.Keep()
	}
	c.show(&m.block, number)
	m.keeper.begin()
	for q, row := range m.rows {
		for part := range c.parts {
			for _, e := range parallel.Paced(w, c.list(c.lists, m.matrix, row, part)) {
				if e.index < 0 || e.value() > m.limits.Get(q) {
					break
				}
				m.keeper.offer(q, e.index, e.value())
			}
		}
	}
	m.keeper.end()
}
