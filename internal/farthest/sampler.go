package farthest

import (
	"math"
	"unsafe"

	"gokern/internal/gemm"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// A method holds a copy of a cloud, and knows which point is farthest from the samples it was given.
type method interface {
	load()
	loadOnAll(*parallel.Context) error

	// restart forgets the samples. Unless finite is nil, the points that it lacks score 0.
	restart(finite marks)
	add(index int)
	farthest() (score float64, index int)
}

// blockTerms are handled between two looks for an interruption.
const blockTerms = 4096

// scores is what both methods keep.
type scores struct {
	*Job
	w      *parallel.Worker
	points gemm.Matrix // the caller's

	scale gemm.Vector // one number, which multiplies each difference
	least gemm.Vector // each row's
	rows  int         // in a run
	ranks tournament
}

func (s *scores) layScores(m *memory, rows int) {
	s.rows, s.scale, s.least = rows, m.vector(s.Work, 1), m.vector(s.Work, s.N+leafSize)
	s.ranks.lay(m, s.Work, array.Ceil(s.N, rows))
}

// restartScores is a method's restart, for n rows that have those indices.
func (s *scores) restartScores(indices gemm.Vector, n int, finite marks) {
	padded := array.RoundUp(n, leafSize)
	for lo := 0; lo < n; lo += blockTerms {
		s.w.Pace(blockTerms)
		s.least.From(lo).Fill(min(blockTerms, n-lo), math.Inf(1))
	}
	s.least.From(n).Fill(padded-n, 0)
	for row := 0; finite != nil && row < n; row++ {
		if s.w.Pace(1); !finite.has(indices.Int(row)) {
			s.least.Set(row, 0)
		}
	}
	s.ranks.restart(s.w, s.least, indices, padded, s.rows)
}

// copyRow copies the first row of src, which has dst's dtype.
func copyRow(dst gemm.Vector, src gemm.Matrix, n int) {
	for k := range n {
		dst.SetInt(k, gemm.Vector{Data: src.At(0, k), Size: dst.Size}.Int(0))
	}
}

// marks has a bit for each point.
type marks []int32

func (m marks) has(i int) bool { return m[i>>5]>>(i&31)&1 != 0 }
func (m marks) set(i int)      { m[i>>5] |= 1 << (i & 31) }
func (m marks) unset(i int)    { m[i>>5] &^= 1 << (i & 31) }

// A sampler is one thread's means to sample a cloud at a time.
type sampler struct {
	scores
	method method
	tree   treeMethod
	scan   scanMethod
	shared memory // in which either method lies

	result        unsafe.Pointer
	chosen        []int32
	finite, taken marks
}

// lay finds a place for everything, and returns the bytes that takes.
func (s *sampler) lay(j *Job, m memory) int {
	s.Job, s.tree.scores, s.scan.scores = j, &s.scores, &s.scores
	words := array.Ceil(j.N, 32)
	s.chosen, s.finite, s.taken = m.integers(j.K), m.integers(words), m.integers(words)
	s.shared = m
	return max(s.use(false), s.use(j.byTree))
}

// use chooses a method, and returns where its memory ends.
func (s *sampler) use(byTree bool) int {
	m := s.shared
	if byTree {
		s.method = &s.tree
		s.tree.lay(&m)
	} else {
		s.method = &s.scan
		s.scan.lay(&m)
	}
	return m.used
}

// open turns to a cloud, which is then to be loaded.
func (s *sampler) open(w *parallel.Worker, at array.Offsets) {
	s.w, s.points, s.result, s.chosen = w, s.cloud.Moved(at.A), s.out.Moved(at.Out).Data, s.chosen[:0]
	if s.byTree {
		s.use(true)
	}
}

func (s *sampler) choose(index int) {
	*(*int64)(unsafe.Add(s.result, len(s.chosen)*s.out.Col)) = int64(index)
	s.chosen = append(s.chosen, int32(index))
}

func (s *sampler) done() bool { return len(s.chosen) == s.K }

func (s *sampler) run() {
	s.choose(s.Start)
	var stuck float64
	if !s.done() && s.D > 0 {
		stuck = s.sampleAt(0, nil)
	}
	if !s.done() {
		s.rescue(stuck)
	}
}

// sampleAt multiplies differences by 2^exponent, and goes on from the samples that there are for as
// long as scores can be trusted. If it stops short, it returns the score that could not.
func (s *sampler) sampleAt(exponent int, finite marks) (score float64) {
	s.scale.Set(0, math.Ldexp(1, exponent))
	s.method.restart(finite)
	for _, index := range s.chosen {
		s.method.add(int(index))
	}
	for least := rangeOf(s.Work).leastScore; ; {
		score, index := s.method.farthest()
		if score < least || score > math.MaxFloat64 {
			return score
		}
		if s.choose(index); s.done() {
			return 0
		}
		s.method.add(index)
	}
}
