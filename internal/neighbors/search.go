// Package neighbors finds the points that are near each query: the best k, or all
// within a radius.
//
// A traversal proposes pairs, and a keeper decides what to do with them. Whatever the
// method, a pair has the score that a pairwise.Tiler gives it, and equal scores go by
// index. So neither the method nor the threads can change a bit of a result.
package neighbors

import (
	"sync/atomic"

	"gokern/internal/bitmap"
	"gokern/internal/gemm"
	"gokern/internal/kdtree"
	"gokern/internal/pairwise"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// A Search is what all searches have in common. The queries are X. It makes a pass over each
// segment of the points, for which that is Y.
type Search struct {
	pairwise.Problem
	Batch    array.Nest // over the matrices of X and Y; its Out counts the rows of Where
	Self     bool       // the queries are the points, and each leaves out its own id
	Segments []Segment  // those of an index, in order of id; or none, and the points are Y
	IDs      int        // the points' ids are less than this

	// Where, if set, has rows of IDs elements, which say what points may be found. Mask is for its bitmap.
	Where *array.View
	Mask  bitmap.Record

	Periods *array.View // if set, the Box of a Periodic search is read from this
	Output  array.DType // of the distances; plan sets it to the Result that the Problem came with

	pass
	scan     scan
	embedded embedded

	whole       [1]Segment  // the only one, unless an index has its own
	sources     []Segment   // if set, whole is a copy of their live points
	ranks       bool        // it is for the best k, at any distance
	replans     bool        // a pass is not as plan has left it
	scans       bool        // some pass may not use a tree
	least, most float64     // the distances that are trusted, or 0 if all are
	wrong       atomic.Bool // a distance that is not has proved wrong
	bytes       int         // the most workspace that a pass needs

	copyAt, copyIDsAt, allowedAt, chosenAt, passAt int // in the workspace
}

// A pass is the search of one segment. It numbers the points that it looks at from 0 to N.
type pass struct {
	method
	forced       *method // for tests: what to use where it serves, whatever it costs
	forcesGather bool    // likewise
	cost         int     // on one thread

	wanted int       // points to keep for a query, its own included; 0 for any number
	k      int       // as many of those as there are
	limit  float64   // the largest score that is within the radius
	limits []float64 // that for each query, if they differ

	segment *Segment
	tree    *kdtree.Tree // if set, it holds the points, in place of Y

	// A filter either hides some of the points, or has those that pass gathered.
	allowed []uint64 // a bit for each point, in a row for each of Where
	gathers bool
	chosen  []int // the rows of Y that are gathered
	ids     []int // of the points, less the segment's First; nil if they are their numbers
}

// plan chooses the methods, and adds their cost to p. It must make the first reservation.
func (s *Search) plan(arena *array.Arena, p *array.Plan) {
	if s.Output = s.Result; s.Where != nil {
		bitmap.Reserve(p, s.Where)
	}
	s.planSegments(p)
	s.planFilter(p)
	s.replans = len(s.Segments) > 1 || s.Where != nil || s.Segments[0].Live != nil
	s.planEmbedding(arena, p)
	s.fold()
	for i := range s.Segments {
		s.aim(&s.Segments[i])
		// How well a tree prunes is not known yet, and a call that turns out long must be interruptible.
		const mostPairs = 128 // for each nanosecond of the estimate
		p.Cost = min(p.Cost+max(s.cost, array.Product(s.Batch.Len(), s.M, s.N)/mostPairs), 1<<60)
		s.setTrusted()
		s.scans = s.scans || s.traversal != byTree || s.mayGiveUp()
		if s.measure(); s.mayGather() {
			s.measureGathered()
		}
	}
}

// planSegments makes one segment of Y. A search of an index that has changed, against itself, has
// one too: a copy of the live points, which are then the queries in their order.
func (s *Search) planSegments(p *array.Plan) {
	whole := &s.whole[0]
	switch whole.Rows, whole.N, whole.Count = s.Y, s.N, s.N; {
	case len(s.Segments) == 0:
	case s.Self && (len(s.Segments) > 1 || s.Segments[0].Live != nil):
		whole.Rows = gemm.Contiguous(nil, StoredType(s.Segments, s.Segments[0].given().Type.DType, s.Result), s.Columns())
		s.sources, s.X = s.Segments, whole.Rows
		s.copyAt, s.copyIDsAt = p.Reserve(s.N, max(whole.Rows.Row, 1)), p.Reserve(s.N, 8)
	default:
		return
	}
	s.Segments = s.whole[:]
}

// fold makes one matrix of the queries that share their points, where the
// strides allow. The queries keep their order.
func (s *Search) fold() {
	if outer, l := s.Batch.Pop(); !s.Self && l.N > 1 && l.B == 0 && l.Out == 0 && (s.M == 1 || l.A == s.M*s.X.Row) {
		s.X.Row = l.A / max(s.M, 1)
		s.Batch, s.M = outer, s.M*l.N
	}
}

// aim starts a pass over all of a segment.
func (s *Search) aim(g *Segment) {
	s.segment, s.Y, s.N, s.tree = g, g.Rows, g.N, g.Tree
	s.allowed, s.gathers, s.chosen, s.ids = g.allowed, false, nil, g.IDs
	if s.Self {
		s.X = s.Y
	}
	s.estimate()
}

// estimate chooses the method of a pass, and sets its cost.
func (s *Search) estimate() {
	s.k = min(s.wanted, s.N)
	s.choose()
	if s.cost = s.scanCost(); s.traversal == byTree {
		s.cost = min(s.cost, s.treeCost())
	} else if s.usesInt8() && s.segment.Codes != nil && !s.manyQueries() { // the time is that of reading them
		s.cost /= min(s.Y.Type.Size, 4)
	}
}

// id returns that of a point of the pass.
func (p *pass) id(point int) int {
	if p.ids != nil {
		point = p.ids[point]
	}
	return p.segment.First + point
}

// ownID returns the id that a query leaves out, or -1.
func (s *Search) ownID(row int) int {
	if !s.Self {
		return -1
	}
	return s.segment.id(row)
}

// workspace returns the bytes that the pass needs for so many threads.
func (s *Search) workspace(threads int) int {
	switch s.traversal {
	case bySmall:
		return 0
	case byScan:
		return s.scan.cut(s, threads)
	}
	return s.treeWorkspace(threads)
}

// measure makes bytes enough for the pass on all threads.
func (s *Search) measure() {
	threads := new(parallel.Context).Threads(s.cost)
	if s.bytes = max(s.bytes, s.workspace(threads)); threads > 1 { // a run may have fewer
		s.bytes = max(s.bytes, s.workspace(1))
	}
}

// reserve adds to p the workspace of the passes, which comes last.
func (s *Search) reserve(p *array.Plan) { s.passAt = p.Reserve(s.bytes, 1) }

// fallback returns the pass without a tree, for a batch that starts at an offset.
func (s *Search) fallback(at array.Offsets, batch array.Nest) *Search {
	other := &Search{Problem: s.Problem, Batch: batch, Self: s.Self, Output: s.Output, pass: s.pass}
	other.X, other.Y, other.allowed = s.X.Moved(at.A), s.Y.Moved(at.B), s.allowedFor(at)
	other.chooseScan()
	other.cost = other.scanCost()
	return other
}

// open finds what the search keeps in the workspace. It first fills that in, unless an earlier
// call has.
func (s *Search) open(ctx *parallel.Context, filled bool) error {
	if err := ctx.Check(s.passAt); err != nil {
		return err
	}
	if whole := &s.whole[0]; s.sources != nil && whole.N > 0 {
		whole.given().Data, whole.IDs, s.replans = ctx.At(s.copyAt), sliceAt[int](ctx, s.copyIDsAt, whole.N), true
		if !filled {
			if err := CopyLive(ctx, s.sources, *whole.given(), whole.IDs, whole.given().Row/whole.given().Col); err != nil {
				return err
			}
		}
	}
	if err := s.openEmbedding(ctx, filled); err != nil {
		return err
	}
	if err := s.openFilter(ctx, filled); err != nil || filled || !s.defersPlaces() {
		return err
	}
	return s.checkPlaces()
}

// run follows open, and hands every pair that may matter to the keepers of a goal. It reports
// whether there were any points. built says that an earlier run has left its trees in the workspace.
func (s *Search) run(ctx *parallel.Context, g goal, extraCost int, built bool) (found bool, err error) {
	for i := range s.Segments {
		if s.Segments[i].allowedCount == 0 {
			continue
		}
		if found = true; s.replans {
			s.aim(&s.Segments[i])
			if err := s.narrow(ctx); err != nil {
				return false, err
			}
		}
		s.cost += extraCost
		if err := s.traverse(ctx, g, ctx.Workspace[s.passAt:], built && len(s.Segments) == 1); err != nil {
			return false, err
		}
	}
	return found, nil
}

// traverse makes a pass. It makes do with fewer threads, or without a tree, if the workspace is too small.
func (s *Search) traverse(ctx *parallel.Context, g goal, workspace []byte, built bool) error {
	threads := ctx.Threads(s.cost)
	for threads > 1 && s.workspace(threads) > len(workspace) {
		threads--
	}
	needed := s.workspace(threads)
	if needed > len(workspace) && s.traversal == byTree && s.mayScan() {
		return s.fallback(array.Offsets{}, s.Batch).traverse(ctx, g, workspace, false)
	}
	if err := ctx.Check(len(ctx.Workspace) - len(workspace) + needed); err != nil || s.M == 0 || s.Batch.Len() == 0 {
		return err
	}
	switch s.traversal {
	case bySmall:
		return s.runSmall(ctx, g)
	case byTree:
		return s.runTrees(ctx, g, workspace, threads, built && !s.mayGiveUp())
	}
	return s.scan.run(ctx, g, workspace, 0)
}
