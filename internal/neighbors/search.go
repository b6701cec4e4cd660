// Package neighbors finds the points that are near each query: the best k, or all
// within a radius.
//
// A traversal proposes pairs, and a keeper decides what to do with them. Whatever the
// method, a pair has the score that a pairwise.Tiler gives it, and equal scores go by
// index. So neither the method nor the threads can change a bit of a result.
package neighbors

import (
	"math"

	"gokern/internal/gemm"
	"gokern/internal/kdtree"
	"gokern/internal/metric"
	"gokern/internal/pairwise"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// A Search is what all searches have in common. The queries are X, and the points Y.
type Search struct {
	pairwise.Problem
	Batch array.Nest          // over the matrices of X and Y
	Self  bool                // the queries are the points, and each leaves out its own index
	Tree  *kdtree.Tree        // if set, it holds the points, in place of Y and for Self of X
	Codes *pairwise.Quantised // if set, it has the points in 8 bits

	k      int       // the most points to keep for a query, its own included; 0 for any number
	limit  float64   // the largest score that is within the radius
	limits []float64 // that for each query, if they differ

	method
	forced *method // for tests: what to use where it serves, whatever it costs
	cost   int     // on one thread
	scan   scan
}

// plan chooses the method, and adds its cost to p.
func (s *Search) plan(p *array.Plan) {
	s.fold()
	s.choose()
	s.cost = s.scanCost()
	if s.traversal == byTree {
		s.cost = min(s.cost, s.treeCost())
	}
	// How well a tree prunes is not known yet, and a call that turns out long must be interruptible.
	const mostPairs = 128 // for each nanosecond of the estimate
	p.Cost = max(s.cost, array.Product(s.Batch.Len(), s.M, s.N)/mostPairs)
}

// fold makes one matrix of the queries that share their points, where the
// strides allow. The queries keep their order.
func (s *Search) fold() {
	if outer, l := s.Batch.Pop(); !s.Self && l.N > 1 && l.B == 0 && (s.M == 1 || l.A == s.M*s.X.Row) {
		s.X.Row = l.A / max(s.M, 1)
		s.Batch, s.M = outer, s.M*l.N
	}
}

// workspace returns the bytes that the method needs for so many threads.
func (s *Search) workspace(threads int) int {
	switch s.traversal {
	case bySmall:
		return 0
	case byScan:
		return s.scan.cut(s, threads)
	}
	return s.treeWorkspace(threads)
}

// fallback returns the search without a tree, for a batch that starts at an offset.
func (s *Search) fallback(at array.Offsets, batch array.Nest) *Search {
	other := &Search{Problem: s.Problem, Batch: batch, Self: s.Self, k: s.k, limit: s.limit, limits: s.limits}
	other.X, other.Y = s.X.Moved(at.A), s.Y.Moved(at.B)
	other.chooseScan()
	other.cost = other.scanCost()
	return other
}

// reserve adds to p the workspace for all threads, and returns where it starts.
func (s *Search) reserve(p *array.Plan) int {
	threads := new(parallel.Context).Threads(s.cost)
	bytes := s.workspace(threads)
	if threads > 1 { // a run may have fewer
		bytes = max(bytes, s.workspace(1))
	}
	return p.Reserve(bytes, 1)
}

// run hands every pair that may matter to the keepers of a goal. It makes do with fewer threads,
// or without a tree, if the workspace from offset on is too small. built says that an earlier
// run has left its trees there.
func (s *Search) run(ctx *parallel.Context, g goal, offset int, built bool) error {
	threads, room := ctx.Threads(s.cost), len(ctx.Workspace)-offset
	for threads > 1 && s.workspace(threads) > room {
		threads--
	}
	needed := s.workspace(threads)
	if needed > room && s.traversal == byTree && s.Tree == nil {
		return s.fallback(array.Offsets{}, s.Batch).run(ctx, g, offset, false)
	}
	if err := ctx.Check(offset + needed); err != nil || s.M == 0 || s.Batch.Len() == 0 {
		return err
	}
	workspace := ctx.Workspace[offset:]
	switch s.traversal {
	case bySmall:
		return s.runSmall(ctx, g)
	case byTree:
		return s.runTrees(ctx, g, workspace, threads, built)
	}
	return s.scan.run(ctx, g, workspace, 0)
}

// distance returns what is reported for a score.
func (s *Search) distance(score float64) float64 {
	if s.Root {
		score = math.Sqrt(score)
	}
	return roundTo(s.Result, score)
}

func roundTo(dtype array.DType, x float64) float64 {
	if dtype == array.Float32 {
		return float64(float32(x))
	}
	return x
}

// limitFor returns the largest score whose distance is at most a radius, rounded as distances are.
func (s *Search) limitFor(radius float64) (float64, error) {
	if radius != radius || radius < 0 && s.Formula != metric.Dot {
		return 0, array.BadValue.Errorf("radius must not be negative or NaN, but is %v", radius)
	}
	radius = roundTo(s.Result, radius) + 0 // -0 becomes 0
	up, scores, limit := math.Inf(1), gemm.Vector{Size: s.Work.Size()}, radius
	next := gemm.Vector{Size: s.Result.Size()}.Next(radius, up)
	if math.IsInf(radius, 0) || s.Work != s.Result && next == up {
		return radius, nil
	}
	if s.Work != s.Result {
		limit = (radius + next) / 2
	}
	if s.Root {
		limit = roundTo(s.Work, limit*limit)
	}
	for s.distance(limit) > radius {
		limit = scores.Next(limit, -up)
	}
	for s.distance(scores.Next(limit, up)) <= radius {
		limit = scores.Next(limit, up)
	}
	return limit, nil
}
