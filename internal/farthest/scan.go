package farthest

import (
	"unsafe"

	"gokern/internal/gemm"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

const (
	// runTerms is about how many coordinates a run has: enough to outweigh its way up the tournament.
	runTerms = 2048

	// catchUp is the most samples that a run meets before it is asked whether it still leads.
	catchUp = 16

	// callTerms keeps a kernel's call, which cannot be interrupted, to about a millisecond.
	callTerms = 1 << 23
)

// A scanMethod is lazy. Scores only fall, so a run that has missed some samples has a standing
// that is at least its true one, and it need not meet them until it leads the tournament. Many runs
// never do, and the others meet several samples while they are in the cache. A small cloud is one run.
type scanMethod struct {
	*scores
	runs    unsafe.Pointer // each has a contiguous column for each coordinate
	indices gemm.Vector
	met     []int32 // how many samples each run has

	samples gemm.Vector // their rows
	count   int
}

func (s *scanMethod) lay(m *memory) {
	s.layScores(m, array.RoundUp(min(array.Ceil(runTerms, max(s.D, 1)), s.N), leafSize))
	runs := array.Ceil(s.N, s.rows)
	s.runs, s.indices, s.met = m.take(runs, s.rows, s.D, s.Work.Size()), m.vector(s.Work, s.N+leafSize), m.integers(runs)
	s.samples = m.vector(s.Work, array.Product(s.K, s.D))
}

func (s *scanMethod) run(i int) gemm.Matrix {
	size := s.least.Size
	return gemm.Matrix{Data: unsafe.Add(s.runs, i*s.rows*s.D*size), Type: s.Work.Type(), Row: size, Col: s.rows * size}
}

func (s *scanMethod) load() { s.loadRuns(s.w, 0, len(s.met)) }

func (s *scanMethod) loadOnAll(ctx *parallel.Context) error {
	return parallel.SplitWith(ctx, len(s.met), 1, s.N*(s.D+1)/2, s, (*scanMethod).loadRuns)
}

func (s *scanMethod) loadRuns(w *parallel.Worker, lo, hi int) {
	for i := lo; i < hi; i++ {
		first, run := i*s.rows, s.run(i)
		n := min(s.rows, s.N-first)
		w.Pace(s.rows * (s.D + 1))
		for k := 0; n < s.rows && k < s.D; k++ { // junk could be subnormal, and so slow
			w.Pace(leafSize)
			clear(unsafe.Slice((*byte)(run.At(n, k)), (s.rows-n)*run.Row))
		}
		if s.D > 0 {
			gemm.Convert(w, run, s.points.From(first, 0), n, s.D, s.Work)
		}
		for row := first; row < first+array.RoundUp(n, leafSize); row++ {
			s.indices.SetInt(row, row)
		}
	}
}

// halve is for coordinates so large that their differences would overflow.
func (s *scanMethod) halve() {
	all := gemm.Vector{Data: s.runs, Size: s.least.Size}
	for i := range len(s.met) * s.rows * s.D {
		s.w.Pace(1)
		all.Set(i, all.Get(i)/2)
	}
}

func (s *scanMethod) restart(finite marks) {
	s.restartScores(s.indices, s.N, finite)
	s.count = 0
	clear(s.met)
}

func (s *scanMethod) add(index int) {
	s.w.Pace(s.D)
	copyRow(s.samples.From(s.count*s.D), s.run(index/s.rows).From(index%s.rows, 0), s.D)
	s.count++
}

func (s *scanMethod) farthest() (score float64, index int) {
	for {
		if score, index = s.ranks.winner(); score == 0 || int(s.met[index/s.rows]) == s.count {
			return score, index
		}
		s.advance(index / s.rows)
	}
}

// advance has a run meet some of the samples that it has missed.
func (s *scanMethod) advance(i int) {
	first, run, met := i*s.rows, s.run(i), int(s.met[i])
	rows, count := min(s.rows, array.RoundUp(s.N-first, leafSize)), min(s.count-met, catchUp)
	if rows*s.D*count > callTerms {
		count = 1
	}
	s.w.Pace(rows * s.D * count / 8)
	s.ranks.kernels.Relax(s.ranks.standing(0, i), s.least.At(first), s.indices.At(first), run.Data, run.Col, s.D, rows, 1, s.samples.At(met*s.D), count, s.scale.Data)
	s.met[i] += int32(count)
	for level := range s.ranks.top {
		i /= fanout
		s.ranks.play(level, i)
	}
}
