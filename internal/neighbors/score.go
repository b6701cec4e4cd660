package neighbors

import (
	"math"
	"sort"

	"gokern/internal/gemm"
	"gokern/internal/metric"
	"gokern/internal/pairwise"
	"gokern/internal/simd"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// distance returns what is reported for a score.
func (s *Search) distance(score float64) float64 {
	if s.Root {
		score = math.Sqrt(score)
	} else if s.Finish != nil {
		score = s.Finish(score)
	}
	return pairwise.RoundTo(s.Output, score)
}

// setDistances is distance for n >= 1 scores.
func (s *Search) setDistances(distances, scores gemm.Vector, n int) {
	if s.Root && s.Work == s.Output {
		s.Arith.Maps[simd.Root](simd.Elementwise{A: scores.Data, C: distances.Data, M: 1, N: n})
		return
	}
	for i := range n {
		distances.Set(i, s.distance(scores.Get(i)))
	}
}

func (s *Search) checkRadius(radius float64) error {
	if radius != radius || radius < 0 && s.Formula != metric.Dot {
		return array.BadValue.Errorf("radius must not be negative or NaN, but is %v", radius)
	}
	return nil
}

// limitFor returns the largest score whose distance is at most a radius, rounded as distances are.
func (s *Search) limitFor(radius float64) float64 {
	radius = pairwise.RoundTo(s.Output, radius) + 0 // -0 becomes 0
	if s.Finish != nil {                            // such scores are float64, and are in the order of their bits
		beyond := sort.Search(int(math.Float64bits(math.Inf(1))), func(bits int) bool { return s.distance(math.Float64frombits(uint64(bits))) > radius })
		return math.Float64frombits(uint64(beyond - 1))
	}
	up, scores, limit := math.Inf(1), gemm.Vector{Size: s.Work.Size()}, radius
	next := gemm.Vector{Size: s.Output.Size()}.Next(radius, up)
	if math.IsInf(radius, 0) || s.Work != s.Output && next == up {
		return radius
	}
	if s.Work != s.Output {
		limit = (radius + next) / 2
	}
	if s.Root {
		limit = pairwise.RoundTo(s.Work, limit*limit)
	}
	for s.distance(limit) > radius {
		limit = scores.Next(limit, -up)
	}
	for s.distance(scores.Next(limit, up)) <= radius {
		limit = scores.Next(limit, up)
	}
	return limit
}

// A Euclidean score is a sum of squares, which can be out of range where the distance is not, and a
// chord says little of an angle near π. Both are rare, so a search goes by the plain sums, and looks into
// the few results that cannot be trusted. If one is wrong, it runs again under the Exact metric.

// setTrusted narrows the distances that are trusted to those of the pass.
func (s *Search) setTrusted() {
	if s.MayRescale() {
		s.least, _ = s.Trusted()
		s.most = math.MaxFloat64
	} else if s.IsArc() && s.Output == array.Float64 {
		s.most = metric.TrustedArc
	}
}

// separates reports whether plain sums show which points are within a radius.
func (s *Search) separates(radius float64) bool {
	if s.IsArc() {
		return radius < s.most || radius >= math.Pi
	}
	least, most := s.Trusted()
	return 2*least <= radius && (radius <= most/2 || math.IsInf(radius, 1))
}

// confirmsEnds reports whether the n points that a query has found are all rightly measured. at gives
// their ids and distances, in order, so those that are not trusted are at the ends.
func (s *Search) confirmsEnds(w *parallel.Worker, matrix, query, n int, at func(i int) (id int, distance float64)) bool {
	for _, walk := range [...]struct{ first, step int }{{0, 1}, {n - 1, -1}} {
		for i := walk.first; 0 <= i && i < n; i += walk.step {
			id, distance := at(i)
			if walk.step > 0 && distance >= s.least || walk.step < 0 && distance <= s.most {
				break
			}
			if s.IsArc() || !s.confirms(w, matrix, query, id, distance) {
				return false
			}
		}
	}
	return true
}

// confirms is pairwise.Problem's Confirms for a query and the point of an id.
func (s *Search) confirms(w *parallel.Worker, matrix, query, id int, distance float64) bool {
	w.Pace(s.D)
	at := s.Batch.At(matrix)
	x := s.X.Moved(at.A).From(query, 0)
	if s.Self {
		x = s.segment.row(query).Moved(at.B)
	}
	segment, point := Find(s.Segments, id)
	return s.Confirms(w, x, s.Segments[segment].row(point).Moved(at.B), distance)
}

// settleDoubts trusts every plain sum if the coordinates are moderate. It looks at them only where that costs
// next to nothing beside the search. Each point that equals its query would otherwise have to be confirmed.
func (s *Search) settleDoubts(ctx *parallel.Context) error {
	const costPerCoordinate = 8
	const smallMatrix = 1024 // coordinates; a batch of such spends more on each query than on reading them
	each, cost := array.Product(s.M+s.Segments[0].N, s.D), s.cost
	if len(s.Batch) == 0 || each > smallMatrix {
		cost /= costPerCoordinate
	}
	if !s.doubts() || len(s.Segments) > 1 || cost < array.Product(s.Batch.Len(), each) {
		return nil
	}
	moderate, err := s.moderate(ctx)
	if moderate {
		s.trustAll()
	}
	return err
}

func (s *Search) trustAll() { s.least, s.most = 0, 0 }

// moderate reports whether the coordinates show that every plain sum is right.
func (s *Search) moderate(ctx *parallel.Context) (ok bool, err error) {
	if ok = !s.IsArc(); ok && !s.Self {
		ok, err = s.Moderate(ctx, s.X, s.M, pairwise.Steps(ctx.Arena, s.Batch, pairwise.StepOfX))
	}
	for i := 0; i < len(s.Segments) && ok && err == nil; i++ {
		const pointsPerWalk = 256 // for which looking costs more than a slower walk does
		g, n := &s.Segments[i], s.Segments[i].N
		if g.Tree != nil {
			n, ok = g.Tree.Len(), n/pointsPerWalk <= s.M
		}
		if ok {
			ok, err = s.Moderate(ctx, g.Rows, n, pairwise.Steps(ctx.Arena, s.Batch, pairwise.StepOfY))
		}
	}
	return ok, err
}

// rescale turns to the scores that are right over the whole range, unless the search has them.
func (s *Search) rescale() {
	if !s.doubts() {
		return
	}
	s.Init(s.Exact(), metric.Values{}, s.Operands)
	s.replans = true
	s.trustAll()
}

// doubts reports whether a plain sum can be wrong.
func (s *Search) doubts() bool { return s.most > 0 }
