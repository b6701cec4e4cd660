package farthest

import (
	"math"

	"gokern/internal/gemm"
	"gokern/pkg/array"
)

// Ordinary clouds are sampled with no look at their range. Any other shows itself by a greatest
// score that is infinite or tiny, and is taken up here. That score only falls, so a cloud of any
// range is covered by a few scales, from the coarsest on: at each, the scores that overflow belong
// to pairs too far apart to matter.

// A floatRange describes a dtype by powers of two.
type floatRange struct {
	leastScore float64 // 2^-(2 trusted): terms that underflow are lost in the rounding of such a sum
	trusted    int
	digits     int
	smallest   int // 2^-smallest is the least subnormal number
	largest    int // every number is under 2^largest
}

func rangeOf(dtype array.DType) floatRange {
	if dtype == array.Float32 {
		return floatRange{0x1p-100, 50, 24, 149, 128}
	}
	return floatRange{0x1p-960, 480, 53, 1074, 1024}
}

// roomyExponent is that of coordinates whose score overflows in no number of dimensions.
const roomyExponent = 36

// rescue goes on from a score at which sampling has stuck.
func (s *sampler) rescue(stuck float64) {
	r, exponent := rangeOf(s.Work), 0
	smallest, largest := s.survey()
	if math.IsInf(stuck, 1) {
		if !s.finite.has(s.Start) { // it is near to nothing, so all the others tie
			s.chooseInOrder(1, true)
		}
		if exponent = min(roomyExponent-largest, 0); !s.done() {
			s.sampleLarge(exponent, largest == r.largest)
		}
	}
	// At this exponent even the closest of distinct points have a trusted score.
	finest := min(r.digits-smallest, r.smallest) - r.trusted
	for !s.done() && exponent < finest {
		exponent = min(exponent+2*r.trusted, finest)
		s.sampleAt(exponent, s.finite)
	}
	s.chooseInOrder(s.K, true) // these are duplicates of samples
	s.chooseInOrder(s.K, false)
}

// sampleLarge is sampleAt for a cloud whose very differences may overflow.
func (s *sampler) sampleLarge(exponent int, overflows bool) {
	if !overflows {
		s.sampleAt(exponent, s.finite)
		return
	}
	s.use(false)
	s.scan.load()
	s.scan.halve()
	if s.sampleAt(exponent+1, s.finite); !s.done() {
		s.use(s.byTree)
		s.method.load()
	}
}

// survey marks the points that are finite. It returns the least and the greatest exponent, as
// math.Frexp has them, of the finite coordinates that are not 0.
func (s *sampler) survey() (smallest, largest int) {
	defer s.w.Release(s.w.Mark())
	for i := range s.finite {
		s.finite[i] = -1
	}
	low, high := math.MaxFloat64, 0.0
	width := max(min(s.D, blockTerms), 1)
	height, room := blockTerms/width, gemm.NewVector(s.w, array.Float64, blockTerms)
	for i := 0; i < s.N; i += height {
		for k := 0; k < s.D; k += width {
			rows, cols := min(height, s.N-i), min(width, s.D-k)
			s.w.Pace(rows * cols)
			gemm.Convert(s.w, gemm.Contiguous(room.Data, array.Float64, cols), s.points.From(i, k), rows, cols, s.Work)
			for at := range rows * cols {
				switch x := math.Abs(room.Get(at)); {
				case !(x <= math.MaxFloat64):
					s.finite.unset(i + at/cols)
				case x > high || x < low && x > 0:
					low, high = min(low, x), max(high, x)
				}
			}
		}
	}
	_, smallest = math.Frexp(low)
	_, largest = math.Frexp(high)
	return smallest, largest
}

// chooseInOrder chooses up to n more points, by index, of those that are finite or those that are not.
func (s *sampler) chooseInOrder(n int, finite bool) {
	clear(s.taken)
	for _, index := range s.chosen {
		s.taken.set(int(index))
	}
	for i := 0; i < s.N && n > 0 && !s.done(); i++ {
		if s.w.Pace(1); s.finite.has(i) == finite && !s.taken.has(i) {
			s.choose(i)
			n--
		}
	}
}
