package neighbors

import (
	"math"

	"gokern/internal/gemm"
	"gokern/internal/metric"
	"gokern/internal/pairwise"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// distance returns what is reported for a score.
func (s *Search) distance(score float64) float64 {
	if s.Root {
		score = math.Sqrt(score)
	}
	return pairwise.RoundTo(s.Result, score)
}

// limitFor returns the largest score whose distance is at most a radius, rounded as distances are.
func (s *Search) limitFor(radius float64) (float64, error) {
	if radius != radius || radius < 0 && s.Formula != metric.Dot {
		return 0, array.BadValue.Errorf("radius must not be negative or NaN, but is %v", radius)
	}
	radius = pairwise.RoundTo(s.Result, radius) + 0 // -0 becomes 0
	up, scores, limit := math.Inf(1), gemm.Vector{Size: s.Work.Size()}, radius
	next := gemm.Vector{Size: s.Result.Size()}.Next(radius, up)
	if math.IsInf(radius, 0) || s.Work != s.Result && next == up {
		return radius, nil
	}
	if s.Work != s.Result {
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
	return limit, nil
}

// A Euclidean score is a sum of squares, which can be out of range where the distance is not. That is
// rare, so a search goes by the plain sums, and looks into the few results that cannot be trusted. If
// one is wrong, it runs again under metric.RescaledEuclidean.

// separates reports whether plain sums show which points are within a radius.
func (s *Search) separates(radius float64) bool {
	least, most := s.Trusted()
	return 2*least <= radius && (radius <= most/2 || math.IsInf(radius, 1))
}

// confirmsEnds reports whether the n points that a query has found are all rightly measured. at gives
// their ids and distances, in order, so those that are not trusted are at the ends.
func (s *Search) confirmsEnds(w *parallel.Worker, matrix, query, n int, at func(i int) (id int, distance float64)) bool {
	for _, walk := range [...]struct{ first, step int }{{0, 1}, {n - 1, -1}} {
		for i := walk.first; 0 <= i && i < n; i += walk.step {
			id, distance := at(i)
			if walk.step > 0 && distance >= s.least || walk.step < 0 && distance <= math.MaxFloat64 {
				break
			}
			if !s.confirms(w, matrix, query, id, distance) {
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

// moderate reports whether the coordinates show that every plain sum is right. There is no batch.
func (s *Search) moderate(ctx *parallel.Context) (ok bool, err error) {
	if ok = true; !s.Self {
		ok, err = s.Moderate(ctx, s.X, s.M, nil)
	}
	for i := 0; i < len(s.Segments) && ok && err == nil; i++ {
		const pointsPerWalk = 256 // for which looking costs more than a slower walk does
		g, n := &s.Segments[i], s.Segments[i].N
		if g.Tree != nil {
			n, ok = g.Tree.Len(), n/pointsPerWalk <= s.M
		}
		if ok {
			ok, err = s.Moderate(ctx, g.Rows, n, nil)
		}
	}
	return ok, err
}

// rescale turns to the scores that are right over the whole range.
func (s *Search) rescale() {
	s.Init(metric.RescaledEuclidean, metric.Values{}, s.Operands)
	s.least, s.replans = 0, true
}

// doubts reports whether a plain sum can be wrong.
func (s *Search) doubts() bool { return s.least > 0 }
