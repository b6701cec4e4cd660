package neighbors

import (
	"math"
	"math/bits"

	"gokern/internal/kdtree"
	"gokern/internal/metric"
	"gokern/internal/pairwise"
	"gokern/internal/simd"
	"gokern/pkg/array"
)

// A traversal is a way to propose pairs.
type traversal int

const (
	byScan  traversal = iota // tiles of every pair
	bySmall                  // a few queries and points, many matrices at a time
	byTree                   // the leaves of a k-d tree that are near
)

// A method is a traversal with its options.
type method struct {
	traversal traversal
	packets   bool // a tree is walked by neighbouring queries together, in the lanes

	// A scan scores only the pairs that its lower bounds leave. The first is Int8Bound or none, and
	// the second serves the queries for which that is too wide.
	bounds [2]pairwise.Bound
}

const (
	// maxRanked is the largest k that a tree ranks in the lanes. That costs k² where
	// collecting costs k, but is eight or sixteen times as wide.
	maxRanked = 32

	// smallPoints is the most points for which a Tiler would be mostly overhead.
	smallPoints = 64

	// minLanes is the fewest queries that are worth putting across the lanes.
	minLanes = 8

	// minInt8Depth is the shortest row whose terms are few beside its codes.
	minInt8Depth = 32

	// longRow is the depth from which a pair's coordinates cost more than all else about it.
	longRow = 128
)

// choose sets the cheapest method.
func (s *Search) choose() {
	switch s.method = (method{}); {
	case s.forced != nil && s.can(*s.forced):
		s.method = *s.forced
	case !s.mayScan() || s.canWalk() && s.treeMayPay():
		s.method = method{traversal: byTree, packets: s.packetsPay()}
	case s.can(method{traversal: bySmall}) && (!s.manyQueries() || s.ranksSmall() && s.Batch.Len() > 1 && s.N <= smallPoints/2):
		s.traversal = bySmall
	default:
		s.chooseScan()
	}
}

func (s *Search) packetsPay() bool {
	// The more dimensions, the more leaves a query visits, and its neighbours with it.
	points := simd.Active().PacketPoints << min(max(s.D-3, 0), 20)
	return s.Formula == metric.Minkowski || s.M >= minLanes && s.N/points <= s.M
}

func (s *Search) chooseScan() {
	if s.method = (method{}); s.canBound(pairwise.Int8Bound) && s.int8Pays() {
		s.bounds[0] = pairwise.Int8Bound
	}
	s.bounds[1] = s.floatBound()
}

func (s *Search) hasBound() bool { return s.bounds != [2]pairwise.Bound{} }
func (s *Search) usesInt8() bool { return s.bounds[0] == pairwise.Int8Bound }

// int8Pays reports whether 8-bit rows save more than reranking their candidates costs.
func (s *Search) int8Pays() bool {
	const (
		pointsPerPlace     = 8
		pointsPerNeighbour = 25 // whose bytes, if they need not be read, pay for its candidates
		moreCandidates     = 4  // than a bound in floats leaves, and dearer to keep
	)
	tuning, longer := &simd.Active().Tuning, s.widening()
	// Longer rows leave more candidates, and each of those costs more, so longer counts twice.
	few := array.Product(s.M, s.k, pointsPerNeighbour, longer, longer) <= s.N // neighbours, beside the points
	dearer := array.Product(moreCandidates, longer, longer)
	fastBytes := tuning.Int8Queries < math.MaxInt // they multiply faster than 16 bits
	switch {
	case s.D < minInt8Depth || s.N/pointsPerPlace < s.shortlistPlaces():
		return false
	case s.Y.Type.Size == 1 && s.Work == array.Float64: // the bytes would otherwise be widened to float64
		return true
	case s.segment.Codes != nil && !fastBytes && s.floatBound() == pairwise.Int16Bound: // only rounding the points is saved
		return few
	case s.segment.Codes != nil && s.k > sortedPlaces: // whose candidates are twice as dear again
		return few || s.repaysReranks(2*dearer, longRow)
	case s.segment.Codes != nil:
		return few || s.repaysReranks(dearer, longRow)
	}
	return s.M >= tuning.Int8Queries && s.D >= tuning.Int8Depth && s.repaysReranks(dearer, longRow)
}

// repaysReranks reports whether a bound for many queries saves more than its candidates cost,
// if they are so many times dearer than those of a bound in floats. From the depth deep on, a
// rerank grows with the depth as the scan does.
func (s *Search) repaysReranks(times, deep int) bool {
	return array.Product(s.N, min(s.D, deep)) >= array.Product(times, s.k+extraPlaces, simd.Active().RerankWork)
}

// floatBound returns the best of the bounds that leave few candidates, if any pays.
func (s *Search) floatBound() pairwise.Bound {
	tuning, normalised, best := &simd.Active().Tuning, s.normalises(), pairwise.NoBound
	pointsPerRerank, queries := 10, tuning.BoundQueries // normalising so many costs as much
	if !s.manyQueries() {                               // they would be packed too
		pointsPerRerank = 3
	}
	packs := !normalised && s.M <= s.FewRows() && s.D >= longRow // packing the points is most of an exact tile's time
	if packs {
		pointsPerRerank = 16
	}
	sparesPoints := (normalised || packs) && s.N/pointsPerRerank >= array.Product(s.M, max(s.k, 1))
	deep := longRow
	if !s.Angular() && s.D >= tuning.ExpandDepth { // differences make the exact tile dearer
		deep *= 3
	}
	if s.Formula == metric.Dot { // whose exact tile has the cheapest step
		queries *= 2
	}
	switch {
	case s.N/tuning.BoundPoints < max(s.k, 1) && !sparesPoints:
	case s.Formula == metric.Minkowski:
		best = pairwise.PowerBound
	case s.M <= s.FewRows() || normalised && !s.manyQueries():
		best = pairwise.GEMVBound
	case !sparesPoints && !s.repaysReranks(1, deep):
	case s.canBound(pairwise.Int16Bound) && s.D >= tuning.Int16Depth && s.M >= queries:
		best = pairwise.Int16Bound
	case normalised || !s.Angular() && s.D >= tuning.ExpandDepth && s.M >= 2*queries:
		best = pairwise.GEMMBound
	}
	if !s.canBound(best) {
		return pairwise.NoBound
	}
	return best
}

// can reports whether a method serves the metric and the sizes, however slowly.
func (s *Search) can(m method) bool {
	switch {
	case m.traversal == byTree:
		return s.canWalk()
	case !s.mayScan():
		return false
	case m.traversal == bySmall:
		return s.OneRun() && !s.gathers && s.N <= smallPoints && s.M <= smallPoints
	}
	return s.canBound(m.bounds[0]) && s.canBound(m.bounds[1])
}

func (s *Search) canBound(b pairwise.Bound) bool {
	return b == pairwise.NoBound || s.Has(b) && s.k <= maxBounded
}

func (s *Search) canWalk() bool { return Treeable(&s.Problem) && s.M < kdtree.MaxPoints }

// mayScan reports whether the points and the queries have rows in their order, and not only a tree.
func (s *Search) mayScan() bool { return s.tree == nil && !(s.Self && s.segment.Tree != nil) }

// Treeable reports whether the points of p, which are Y, can be searched by a tree.
func Treeable(p *pairwise.Problem) bool {
	_, bounded := p.Norm()
	return bounded && p.D > 0 && p.D <= kdtree.MaxDepth && p.N < kdtree.MaxPoints
}

// isNorm reports whether the tree's own kernels give the scores.
func (s *Search) isNorm() bool { return s.Formula == metric.Fold }

// normalises reports whether an exact tile scales its rows in float64, which costs more than any bound.
func (s *Search) normalises() bool { return s.Angular() && s.Formula != metric.Dot }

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
	if s.tree == nil {
		cost = s.pointsShape().BuildCost()
	}
	if s.ordersQueries() {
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
