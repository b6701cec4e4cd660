// Package neighbors finds the points that are near each query: the best k, or all
// within a radius.
//
// A Strategy proposes pairs, and a keeper decides what to do with them. Whatever the
// strategy, a pair has the score that a pairwise.Tiler gives it, and equal scores go by
// index. So neither the strategy nor the threads can change a bit of a result.
package neighbors

import (
	"math"
	"math/bits"

	"gokern/internal/gemm"
	"gokern/internal/kdtree"
	"gokern/internal/metric"
	"gokern/internal/pairwise"
	"gokern/internal/simd"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// A Strategy is a way to propose pairs.
type Strategy int

// The strategies.
const (
	Choose    Strategy = iota // as a request: by cost
	Small                     // a few queries and points, many matrices at a time
	Direct                    // tiles of scores
	Dotted                    // a pairwise.DotScreen, whose candidates are reranked exactly
	Product                   // a pairwise.ProductScreen, likewise
	Coarse                    // a pairwise.CoarseScreen, likewise
	Powers                    // a pairwise.PowerScreen, likewise
	Quantised                 // a pairwise.QuantisedScreen, and a float strategy for the queries that it leaves in doubt
	Walk                      // a tree, a query at a time
	Packets                   // a tree, with neighbouring queries in the lanes
)

// A Search is what all searches have in common. The queries are X, and the points Y.
type Search struct {
	pairwise.Problem
	Batch array.Nest          // over the matrices of X and Y
	Self  bool                // the queries are the points, and each leaves out its own index
	Tree  *kdtree.Tree        // if set, it holds the points, in place of Y and for Self of X
	Codes *pairwise.Quantised // if set, it has the points in 8 bits

	// Strategy is what is to be used, where it can be. Plan replaces Choose.
	Strategy Strategy

	k      int       // the most points to keep for a query, its own included; 0 for any number
	limit  float64   // the largest score that is within the radius
	limits []float64 // that for each query, if they differ

	forced bool // the Strategy was requested
	cost   int  // on one thread
	scan   scan
}

const (
	// maxRanked is the largest k that is ranked in the lanes. That costs k² where
	// collecting costs k, but is eight or sixteen times as wide.
	maxRanked = 32

	// smallPoints is the most points for which a Tiler would be mostly overhead.
	smallPoints = 64

	// minLanes is the fewest queries that are worth putting across the lanes.
	minLanes = 8

	// minQuantisedDepth is the shortest row whose terms are few beside its codes.
	minQuantisedDepth = 32
)

// plan chooses the strategy, and adds its cost to p.
func (s *Search) plan(p *array.Plan) {
	s.fold()
	if s.forced = s.Strategy != Choose && s.can(s.Strategy); !s.forced {
		s.Strategy = s.strategy()
	}
	s.cost = s.scanCost()
	if s.walks() {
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

// strategy returns the cheapest way to search.
func (s *Search) strategy() Strategy {
	switch {
	case s.Tree != nil || s.can(Walk) && s.treeMayPay():
		return s.walkingStrategy()
	case s.can(Small) && !s.manyQueries():
		return Small
	}
	return s.scanningStrategy()
}

func (s *Search) walkingStrategy() Strategy {
	// The more dimensions, the more leaves a query visits, and its neighbours with it.
	points := simd.Active().PacketPoints << min(max(s.D-3, 0), 20)
	if !s.isNorm() || s.M >= minLanes && s.N/points <= s.M {
		return Packets
	}
	return Walk
}

func (s *Search) scanningStrategy() Strategy {
	if s.can(Quantised) && s.quantisingPays() {
		return Quantised
	}
	return s.floatStrategy()
}

// quantisingPays reports whether 8-bit rows save more than reranking their candidates costs.
func (s *Search) quantisingPays() bool {
	const (
		pointsPerPlace     = 8
		pointsPerNeighbour = 25  // whose bytes, if they need not be read, pay for its candidates
		depthPerCost       = 512 // each so many coordinates add that cost again, as longer rows leave more candidates
		moreCandidates     = 4   // than a screen in floats leaves, and dearer to keep
	)
	fastBytes := simd.Active().QuantisedQueries < math.MaxInt // they multiply faster than 16 bits
	switch {
	case s.D < minQuantisedDepth || s.N/pointsPerPlace < s.shortlistPlaces():
		return false
	case s.Y.Type.Size == 1 && s.Work == array.Float64: // the bytes would otherwise be widened to float64
		return true
	case s.Codes != nil && !fastBytes && s.floatStrategy() == Coarse: // only rounding the points is saved
		return array.Product(s.M, s.k, pointsPerNeighbour, array.Ceil(s.D, depthPerCost)) <= s.N
	case s.Codes != nil && s.k > sortedPlaces: // whose candidates are twice as dear again
		return array.Product(s.M, s.k, pointsPerNeighbour) <= s.N || s.repaysReranks(2*moreCandidates)
	case s.Codes != nil:
		return array.Product(s.M, s.k, pointsPerNeighbour) <= s.N || s.repaysReranks(moreCandidates)
	}
	return s.M >= simd.Active().QuantisedQueries && s.repaysReranks(moreCandidates)
}

// repaysReranks reports whether a screen for many queries saves more than its candidates cost,
// if they are so many times dearer than those of a screen in floats.
func (s *Search) repaysReranks(times int) bool {
	const deep = 128 // from here on a rerank grows with the depth as the scan does
	return array.Product(s.N, min(s.D, deep)) >= array.Product(times, s.k+extraPlaces, simd.Active().RerankWork)
}

func (s *Search) floatStrategy() Strategy {
	tuning, normalised := &simd.Active().Tuning, s.normalises()
	// A rerank costs as much as normalising about three points.
	sparesPoints := normalised && s.N/3 >= array.Product(s.M, max(s.k, 1))
	switch {
	case s.N/tuning.ScreenPoints < max(s.k, 1) && !sparesPoints:
		return Direct
	case s.Formula == metric.Minkowski:
		return s.orDirect(Powers)
	case s.M <= s.FewRows() || normalised && !s.manyQueries():
		return s.orDirect(Dotted)
	case !sparesPoints && !s.repaysReranks(1):
		return Direct
	case s.can(Coarse) && s.D >= tuning.CoarseDepth && s.M >= tuning.ScreenQueries:
		return Coarse
	case normalised || !s.Angular() && s.D >= tuning.ExpandDepth && s.M >= 2*tuning.ScreenQueries:
		return s.orDirect(Product)
	}
	return Direct
}

func (s *Search) orDirect(strategy Strategy) Strategy {
	if s.can(strategy) {
		return strategy
	}
	return Direct
}

// can reports whether a strategy serves the metric and the sizes, however slowly.
func (s *Search) can(strategy Strategy) bool {
	switch strategy {
	case Walk:
		return s.isNorm() && s.can(Packets)
	case Packets:
		return Treeable(&s.Problem) && s.M < kdtree.MaxPoints
	}
	switch {
	case s.Tree != nil:
		return false
	case strategy == Quantised:
		return s.Quantisable() && s.k <= maxScreened
	case strategy == Small:
		return s.OneRun() && s.N <= smallPoints && s.M <= smallPoints
	}
	return strategy == Direct || s.Screenable(screenOf(strategy)) && s.k <= maxScreened
}

// Treeable reports whether the points of p, which are Y, can be searched by a tree.
func Treeable(p *pairwise.Problem) bool {
	_, bounded := p.Norm()
	return bounded && p.D > 0 && p.D <= kdtree.MaxDepth && p.N < kdtree.MaxPoints
}

// isNorm reports whether the tree's own kernels give the scores.
func (s *Search) isNorm() bool { return s.Formula == metric.Fold }

// normalises reports whether an exact tile scales its rows in float64, which costs more than any screen.
func (s *Search) normalises() bool { return s.Angular() && s.Formula != metric.Dot }

func (s *Search) walks() bool { return s.Strategy == Walk || s.Strategy == Packets }

// manyQueries reports whether the queries should lie across the lanes.
func (s *Search) manyQueries() bool {
	return min(s.M, candidateBytes/entryBytes/s.room()) >= max(s.FewRows()+1, minLanes)
}

// scanCost estimates the nanoseconds for measuring every pair.
func (s *Search) scanCost() int {
	const perCandidate = 10
	count := s.Batch.Len()
	candidates := array.Product(count, s.M, max(s.k, 1), max(bits.Len(uint(s.N/max(s.k, 1)))/2, 2), perCandidate)
	return s.Cost(count) + min(candidates, 1<<60)
}

// buildCost estimates the nanoseconds for ordering the points and the queries of one matrix.
func (s *Search) buildCost() (cost int) {
	if s.Tree == nil {
		cost = s.pointsShape().BuildCost()
	}
	if !s.Self {
		cost += s.queriesShape().BuildCost()
	}
	return cost
}

// treeCost estimates the nanoseconds for a search by tree, if the points fill their space.
func (s *Search) treeCost() int {
	walk := float64(simd.Active().WalkCost*(4+min(s.k, s.N))) * math.Pow(1.6, float64(s.D-3)) * math.Sqrt(float64(s.Effort))
	return int(min(float64(s.Batch.Len())*(float64(s.buildCost())+float64(s.M)*walk), 1<<60))
}

// treeMayPay reports whether a tree beats a scan. In many dimensions that depends on how few
// of them the points really use, so it is enough that finding out costs little.
func (s *Search) treeMayPay() bool {
	// The most that is spent on it is this part of a scan. The more dimensions, the less hope.
	trial := float64(max(8, s.D))
	if s.N <= smallPoints {
		return false
	}
	// The estimate for a scan is that of a product, whose steps are half as long.
	scan := 2 * float64(s.scanCost())
	return float64(s.treeCost()) < scan || s.D > sureDepth && float64(s.Batch.Len())*float64(s.buildCost()) < scan/trial
}

// workspace returns the bytes that the strategy needs for so many threads.
func (s *Search) workspace(threads int) int {
	switch {
	case s.Strategy == Small:
		return 0
	case !s.walks():
		return s.scan.cut(s, threads)
	}
	return s.treeWorkspace(threads)
}

// fallback returns the search without a tree, for a batch that starts at an offset.
func (s *Search) fallback(at array.Offsets, batch array.Nest) *Search {
	other := &Search{Problem: s.Problem, Batch: batch, Self: s.Self, k: s.k, limit: s.limit, limits: s.limits}
	other.X, other.Y = s.X.Moved(at.A), s.Y.Moved(at.B)
	other.Strategy, other.cost = other.scanningStrategy(), other.scanCost()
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
	if needed > room && s.walks() && s.Tree == nil {
		return s.fallback(array.Offsets{}, s.Batch).run(ctx, g, offset, false)
	}
	if err := ctx.Check(offset + needed); err != nil || s.M == 0 || s.Batch.Len() == 0 {
		return err
	}
	workspace := ctx.Workspace[offset:]
	switch s.Strategy {
	case Small:
		return s.runSmall(ctx, g)
	case Walk, Packets:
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
