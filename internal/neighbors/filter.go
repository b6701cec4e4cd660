package neighbors

import (
	"iter"
	"math"
	"math/bits"

	"gokern/internal/bitmap"
	"gokern/internal/pairwise"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// A filter is the search's Where, and the points that an index has removed. A pass hides what is not
// allowed behind NaN scores, which no keeper sees and which set no limit. If few points are left, it
// lists their rows instead, and searches those as if they were all.

// whereRows returns how many rows Where has.
func (s *Search) whereRows() int { return array.Product(s.Where.Shape[:len(s.Where.Shape)-1]...) }

// planFilter reserves each segment's bitmap, and room to list the points of any.
func (s *Search) planFilter(p *array.Plan) {
	if s.Where == nil {
		return
	}
	words, most := 0, 0
	for i := range s.Segments {
		words, most = words+Words(s.Segments[i].N), max(most, s.Segments[i].N)
	}
	s.allowedAt, p.Cost = p.Reserve(array.Product(s.whereRows(), words), 8), p.Cost+min(s.Where.Len()/16, 1<<60)
	if s.whereRows() == 1 {
		s.chosenAt = p.Reserve(most, 2*8)
	}
}

// openFilter gives each segment its allowed points.
func (s *Search) openFilter(ctx *parallel.Context, filled bool) error {
	if s.Where != nil && !filled {
		if _, err := s.Mask.Scan(ctx, s.Where); err != nil {
			return err
		}
	}
	at := s.allowedAt
	for i := range s.Segments {
		g := &s.Segments[i]
		if g.allowed, g.allowedCount = g.Live, g.Count; s.Where == nil {
			continue
		}
		g.allowed = sliceAt[uint64](ctx, at, s.whereRows()*Words(g.N))
		if at += 8 * len(g.allowed); !filled {
			cost := len(g.allowed) * (2 + 64*min(len(g.IDs), 1))
			s.segment = g
			if err := parallel.SplitWith(ctx, len(g.allowed), 1, cost, s, (*Search).intersect); err != nil {
				return err
			}
		}
		if s.whereRows() == 1 {
			g.allowedCount = ones(g.allowed)
		}
	}
	return nil
}

// intersect fills words [lo, hi) of the current segment's allowed points.
func (s *Search) intersect(_ *parallel.Worker, lo, hi int) {
	g := s.segment
	mask, words := s.Mask.Words, Words(g.N)
	if whole := min(hi, g.N/64); g.IDs == nil && g.Live == nil && g.First == 0 && lo < whole { // the bits are in place
		lo += copy(g.allowed[lo:whole], mask[lo:])
	}
	for row, word := lo/words, lo%words; lo < hi; lo++ {
		first, n, set := row*s.IDs+g.First, min(g.N-64*word, 64), uint64(0)
		if g.IDs == nil {
			set = bitmap.WordAt(mask, first+64*word) & (1<<n - 1)
		} else {
			for i, id := range g.IDs[64*word:][:n] {
				set |= mask[(first+id)>>6] >> ((first + id) & 63) & 1 << (i & 63)
			}
		}
		if g.Live != nil {
			set &= g.Live[word]
		}
		g.allowed[lo] = set
		if word++; word == words {
			row, word = row+1, 0
		}
	}
}

// allowedFor returns the bitmap of the pass for a matrix, or nil.
func (s *Search) allowedFor(at array.Offsets) []uint64 {
	if s.allowed == nil {
		return nil
	}
	return s.allowed[at.Out*Words(s.N):]
}

// nextAllowed returns the first point from lo on that has a bit, or else hi.
func nextAllowed(allowed []uint64, lo, hi int) int {
	for ; allowed != nil && lo < hi; lo = lo | 63 + 1 {
		if word := allowed[lo>>6] >> (lo & 63); word != 0 {
			return min(lo+bits.TrailingZeros64(word), hi)
		}
	}
	return min(lo, hi)
}

// eachHidden yields, counting from lo, those of points [lo, lo+n) that have no bit.
func eachHidden(allowed []uint64, lo, n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 0; allowed != nil && i < n; i += 64 {
			for word := ^bitmap.WordAt(allowed, lo+i) & (1<<min(n-i, 64) - 1); word != 0; word &= word - 1 {
				if !yield(i + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// allowedIDs yields those of all segments for a matrix, in order.
func (s *Search) allowedIDs(matrix int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range s.Segments {
			g := &s.Segments[i]
			allowed := g.allowed
			if allowed != nil {
				allowed = allowed[s.Batch.At(matrix).Out*Words(g.N):]
			}
			for point := nextAllowed(allowed, 0, g.N); point < g.N; point = nextAllowed(allowed, point+1, g.N) {
				if !yield(g.id(point)) {
					return
				}
			}
		}
	}
}

// allowedCount returns the most points that a query may find.
func (s *Search) allowedCount() (count int) {
	for i := range s.Segments {
		count += s.Segments[i].allowedCount
	}
	return count
}

// mayGather reports whether the pass could look at a list of its points.
func (s *Search) mayGather() bool {
	return s.Where != nil && s.whereRows() == 1 && s.traversal != bySmall && s.Columns() <= pairwise.MaxGathered
}

// gather turns the pass to a list of so many points, which is still to be filled.
func (s *Search) gather(count int) {
	s.N, s.tree, s.allowed, s.gathers = count, nil, nil, true
	s.estimate()
}

// measureGathered is measure for the passes that narrow may make. It leaves the pass unusable.
func (s *Search) measureGathered() {
	const fewer = 8
	n := s.N
	if s.tree == nil {
		s.gather(n)
		s.measure()
	}
	s.gather(array.Ceil(n, fewer))
	s.measure()
}

// narrow has a pass gather the points that are allowed, if that costs less than hiding the others.
func (s *Search) narrow(ctx *parallel.Context) error {
	g := s.segment
	if g.allowedCount == g.N && (s.Where == nil || s.whereRows() == 1) {
		s.allowed = nil
	}
	if s.allowed == nil || !s.mayGather() {
		return nil
	}
	hiding := s.hidingCost()
	s.gather(g.allowedCount)
	if s.workspace(1) > s.bytes || float64(s.cost+s.gatheringCost()) > hiding && !s.forcesGather {
		s.aim(g)
		s.cost = int(min(hiding, 1<<60))
		return nil
	}
	s.chosen = sliceAt[int](ctx, s.chosenAt, s.N)
	if s.ids = s.chosen; g.Tree != nil || g.IDs != nil {
		s.ids = sliceAt[int](ctx, s.chosenAt+8*s.N, s.N)
	}
	return eachPart(ctx, g.allowed, s.N+g.N/32, func(_ *parallel.Worker, part []uint64, word, before int) {
		g.list(s.chosen[before:], s.ids[before:], part, word)
	})
}

// hidingCost estimates the nanoseconds for a pass over the whole segment. A walk must go further
// to find its neighbours.
func (s *Search) hidingCost() float64 {
	if s.traversal != byTree {
		return float64(s.cost)
	}
	const sparseLeaves = 6 // the thinning at which it takes twice as long
	building := math.Min(float64(s.Batch.Len())*float64(s.buildCost()), float64(s.cost))
	thinning := float64(s.N) / float64(s.segment.allowedCount)
	return building + (float64(s.cost)-building)*(1+(thinning-1)/sparseLeaves)
}

// gatheringCost estimates the nanoseconds for listing the points, and copying them as often as the pass does.
func (s *Search) gatheringCost() int {
	const perPoint = 3
	copies := s.Batch.Len()
	if s.traversal == byScan {
		copies = array.Product(copies, array.Ceil(s.M, maxBlock))
	}
	return min(array.Product(s.N, perPoint+s.Columns()*s.Y.Type.Size/32, copies), 1<<60)
}
