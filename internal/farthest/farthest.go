// Package farthest samples clouds of points: each sample is the point that is farthest from
// those before it.
//
// Every point keeps its least score, a squared distance, from the samples. Points lie in runs, and
// a tournament of the runs' greatest scores names the next sample. Two methods spare most runs
// from most samples: a tree, and a lazy scan. A pair has the same score in both, and a minimum is
// exact, so the choice never changes a result.
package farthest

import (
	"math/bits"
	"unsafe"

	"gokern/internal/gemm"
	"gokern/internal/kdtree"
	"gokern/internal/simd"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// MaxPoints is the most that a cloud may have.
const MaxPoints = kdtree.MaxPoints

// A tree pays in at most treeDepth dimensions, from treePoints points and treeSamples samples on.
// BenchmarkMethods times both sides of each.
const (
	treeDepth   = 6
	treePoints  = 1536
	treeSamples = 256
)

const (
	// scratchBytes is the most that a cloud takes of its thread's scratch memory.
	scratchBytes = parallel.ScratchBytes / 2

	// maxSlots is how many larger clouds are sampled at once, each in its part of the workspace.
	maxSlots = 16

	// sharedTerms is how many coordinates a lone cloud needs for all threads to load it.
	sharedTerms = 1 << 15
)

// A Job takes K samples, the first of which is Start, from each of some clouds of N × D.
type Job struct {
	Clouds, N, D, K, Start int
	Work                   array.DType // of the scores

	byTree        bool
	bytes, cost   int // for one cloud
	slots, offset int // in the workspace

	ctx        *parallel.Context
	cloud, out gemm.Matrix // the first
	batch      array.Nest
}

// Plan chooses the method, and adds its needs to p.
func (j *Job) Plan(p *array.Plan, arena *array.Arena) {
	j.plan(p, arena, j.D >= 1 && j.D <= treeDepth && j.N >= treePoints && j.K >= treeSamples)
}

func (j *Job) plan(p *array.Plan, arena *array.Arena, byTree bool) {
	if j.byTree = byTree; j.Clouds == 0 || j.K == 0 {
		return
	}
	j.bytes = array.New[sampler](arena).lay(j, memory{}) + alignment
	if j.bytes > scratchBytes || j.loadsOnAll() {
		j.slots = min(j.Clouds, maxSlots)
		j.offset = p.Reserve(j.slots, j.bytes)
	}
	const sampleCost, termsPerNanosecond = 150, 16
	if byTree {
		j.cost = j.treeShape().BuildCost() + j.N*j.D*bits.Len(uint(j.K))/2 + j.K*sampleCost
	} else {
		j.cost = array.Product(j.N, j.D+1, j.K+termsPerNanosecond)/termsPerNanosecond + (j.K+4)*sampleCost/4
	}
	p.Cost = array.Product(j.Clouds, j.cost)
}

func (j *Job) loadsOnAll() bool { return j.Clouds == 1 && array.Product(j.N, j.D) >= sharedTerms }

func (j *Job) treeShape() kdtree.Shape { return kdtree.Shape{N: j.N, D: j.D, DType: j.Work} }

// Run stores each cloud's samples in a row of out. The batch has points as its A, and is not empty.
func (j *Job) Run(ctx *parallel.Context, out, points gemm.Matrix, batch array.Nest) error {
	j.ctx, j.out, j.cloud, j.batch = ctx, out, points, batch
	threads := ctx.Threads(array.Product(j.Clouds, j.cost))
	switch {
	case j.loadsOnAll():
		return j.runShared()
	case j.slots > 0:
		return parallel.RunWith(ctx, j.Clouds, min(threads, j.slots), j, func(j *Job, w *parallel.Worker, i int) { j.sample(w, i, i+1) })
	}
	return parallel.SplitWith(ctx, j.Clouds, 1, array.Product(j.Clouds, j.cost), j, (*Job).sample)
}

// sample does clouds [lo, hi).
func (j *Job) sample(w *parallel.Worker, lo, hi int) {
	s, ok := w.Memo.(*sampler)
	if !ok {
		s = array.New[sampler](&w.Arena)
		s.lay(j, j.memoryOf(w))
		w.Memo = s
	}
	for i := lo; i < hi; i++ {
		s.open(w, j.batch.At(i))
		s.method.load()
		s.run()
	}
}

// runShared has all threads load a lone cloud, and then one sample it.
func (j *Job) runShared() error {
	s := array.New[sampler](j.ctx.Arena)
	s.lay(j, j.memoryOf(nil))
	s.open(nil, array.Offsets{})
	if err := s.method.loadOnAll(j.ctx); err != nil {
		return err
	}
	return j.ctx.Alone(func(w *parallel.Worker) {
		s.w = w
		s.run()
	})
}

func (j *Job) memoryOf(w *parallel.Worker) memory {
	if j.slots == 0 {
		defer w.Keep()
		return memory{base: w.Alloc(j.bytes)}
	}
	base := j.ctx.At(j.offset)
	if w != nil {
		base = unsafe.Add(base, w.Thread*j.bytes)
	}
	return memory{base: unsafe.Add(base, -uintptr(base)%alignment)}
}

const (
	alignment = 64
	leafSize  = simd.LeafSize
	fanout    = simd.Fanout
)

// A memory hands out the parts of a cloud's. Without a base it only counts them.
type memory struct {
	base unsafe.Pointer
	used int
}

func (m *memory) take(sizes ...int) (part unsafe.Pointer) {
	const tooLarge = 1 << 50 // for any plan, and yet far from overflow
	if m.base != nil {
		part = unsafe.Add(m.base, m.used)
	}
	m.used += array.RoundUp(min(array.Product(sizes...), tooLarge), alignment)
	return part
}

func (m *memory) vector(dtype array.DType, n int) gemm.Vector {
	return gemm.Vector{Data: m.take(n, dtype.Size()), Size: dtype.Size()}
}

func (m *memory) integers(n int) []int32 {
	if part := m.take(n, 4); part != nil {
		return unsafe.Slice((*int32)(part), n)
	}
	return nil
}
