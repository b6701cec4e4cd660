package nonzero

import (
	"math"
	"sync"
	"unsafe"

	"gokern/internal/bitmap"
	"gokern/internal/strided"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// A reduction is a count with its loops in memory order. Loops that are counted
// along have no step in the output.
type reduction struct {
	bitmap.Source
	out    unsafe.Pointer
	kept   array.Nest
	factor int // for the broadcast axes that are counted along

	// A method counts, for the outputs from first on, over steps [lo, hi) of depth.
	method func(r *reduction, w *parallel.Worker, sums []int, first, lo, hi int)
	depth  int
	block  int // the most outputs that method takes at once; its ranges start at multiples

	// How the method walks the array: it moves along outer, and at each step reads inner.
	outer, inner array.Nest
	each         int // the consecutive elements of inner that belong to one output
}

func newReduction(arena *array.Arena, a, out *array.View, counted array.AxisSet, keepDims bool) *reduction {
	r := array.New[reduction](arena)
	r.Test, r.Data, r.Nest = bitmap.TestOf(a.Type), a.Data, arena.Nest(len(a.Shape))
	r.out, r.factor = out.Data, 1
	outStrides := out.Strides
	for i, n := range a.Shape {
		l := array.Over(n, 0, a.Strides[i])
		if !counted.Has(i) {
			l.Out = outStrides[0]
		}
		if !counted.Has(i) || keepDims {
			outStrides = outStrides[1:]
		}
		if l.Offsets == (array.Offsets{}) {
			r.factor *= n
			continue
		}
		if l.A < 0 {
			r.Data, r.out = unsafe.Add(r.Data, (n-1)*l.A), unsafe.Add(r.out, (n-1)*l.Out)
			l = array.Over(n, -l.Out, -l.A)
		}
		r.Nest = append(r.Nest, l)
	}
	r.Nest = r.Nest.Sorted(func(l array.Loop) int {
		if l.A == 0 {
			return math.MaxInt
		}
		return l.A
	})
	r.kept = keptLoops(arena, r.Nest)
	r.chooseMethod(arena)
	return r
}

func keptLoops(arena *array.Arena, nest array.Nest) array.Nest {
	kept := arena.Nest(len(nest))
	for _, l := range nest {
		if l.Out != 0 {
			kept = kept.Push(l)
		}
	}
	return kept
}

// reading joins two nests into one that only reads, and so may merge further.
func reading(arena *array.Arena, outer, inner array.Nest) array.Nest {
	joined := arena.Nest(len(outer) + len(inner))
	for _, nest := range [...]array.Nest{outer, inner} {
		for _, l := range nest {
			joined = joined.Push(array.Over(l.N, 0, l.A))
		}
	}
	return joined
}

func countedLoops(arena *array.Arena, nest array.Nest) array.Nest {
	counted := arena.Nest(len(nest))
	for _, l := range nest {
		if l.Out == 0 {
			counted = counted.Push(l)
		}
	}
	return counted
}

// maxTaskCost keeps tasks short enough for a prompt interruption.
const maxTaskCost = 2_000_000

// run splits the outputs into blocks, and the depth too if they are few.
func (r *reduction) run(ctx *parallel.Context, out *array.View) error {
	outputs := r.kept.Len()
	cost := r.Cost(r.Nest.Len()) + outputs/4
	threads, wanted := ctx.Threads(cost), cost/maxTaskCost
	if threads > 1 {
		wanted = max(wanted, min(8*threads, cost/8000))
	}
	if wanted > 1 {
		blocks := array.Ceil(outputs, r.block)
		if parts := min(array.Ceil(wanted, blocks), array.Ceil(r.depth, minDepth)); parts > 1 {
			return r.runInParts(ctx, out, parts, threads)
		}
	}
	return parallel.SplitWith(ctx, outputs, r.block, cost, r, (*reduction).storeBlocks)
}

// runInParts adds up the counts of some parts of the depth.
func (r *reduction) runInParts(ctx *parallel.Context, out *array.View, parts, threads int) error {
	outputs := r.kept.Len()
	if err := strided.Clear(ctx, out); err != nil {
		return err
	}
	var lock sync.Mutex
	part := array.RoundUp(array.Ceil(r.depth, parts), minDepth)
	parts = array.Ceil(r.depth, part)
	return ctx.Run(array.Ceil(outputs, r.block)*parts, threads, func(w *parallel.Worker, task int) {
		first, lo := task/parts*r.block, task%parts*part
		sums := parallel.Make[int](w, min(r.block, outputs-first))
		r.method(r, w, sums, first, lo, min(lo+part, r.depth))
		parallel.Lock(&lock)
		defer lock.Unlock()
		r.add(sums, first)
	})
}

// minDepth is the least part of the depth that is worth adding to the output.
const minDepth = 64

func (r *reduction) storeBlocks(w *parallel.Worker, lo, hi int) {
	for ; lo < hi; lo += r.block {
		r.store(w, lo, min(r.block, hi-lo))
	}
}

// store computes n outputs whole.
func (r *reduction) store(w *parallel.Worker, first, n int) {
	defer w.Release(w.Mark())
	at, run := r.kept.Run(first, first+n)
	inPlace := run.N == n && (run.Out == 8 || n == 1)
	var sums []int
	if inPlace {
		sums = unsafe.Slice((*int)(unsafe.Add(r.out, at.Out)), n)
	} else {
		sums = parallel.Make[int](w, n)
	}
	r.method(r, w, sums, first, 0, r.depth)
	if r.factor != 1 {
		for i := range sums {
			sums[i] *= r.factor
		}
	}
	if !inPlace {
		strided.Write(r.out, unsafe.Pointer(&sums[0]), 8, r.kept, first, first+n)
	}
}

func (r *reduction) add(sums []int, first int) {
	for len(sums) > 0 {
		at, run := r.kept.Run(first, first+len(sums))
		for i, sum := range sums[:run.N] {
			*(*int)(unsafe.Add(r.out, at.Out+i*run.Out)) += sum * r.factor
		}
		sums, first = sums[run.N:], first+run.N
	}
}
