package gemm

import (
	"cmp"
	"unsafe"

	"gokern/internal/simd"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

const (
	// sharedCost is the nanoseconds for each thread from which a matrix has B packed once for
	// all of them. They then meet twice for each slab.
	sharedCost = 150_000

	// sharedRows is the height of a task that reads shared panels: enough to hide fetching them.
	sharedRows = 2 * stripRows

	// slabBytes bounds the shared panels, which lie in the calling thread's scratch.
	slabBytes = parallel.ScratchBytes / 2
)

// panels is a block of B, packed.
type panels struct {
	data        unsafe.Pointer
	step, panel int
}

// blockBytes bounds the size of a packed block of B.
func (p *plan) blockBytes() int {
	return array.RoundUp(p.kc*p.parts*array.RoundUp(p.nc, p.arith.Panel)*p.size, 64)
}

// shares reports whether threads should share the packed B of each of count matrices.
func (p *plan) shares(count, threads int, each float64) bool {
	if simd.Active().DistantCores && p.N*p.parts >= 2*p.arith.Panel*threads { // each has columns of its own
		return false
	}
	return threads > 1 && count < 2*threads && each >= float64(sharedCost*threads) &&
		p.stageB && !p.dot && p.words.terms == 0 && p.kc > shallow && p.M >= 4*sharedRows &&
		array.Ceil(p.K, p.kc)*p.blockBytes() <= slabBytes
}

// runShared takes B a slab of columns at a time. The threads pack it together, and then take
// bands of rows. The blocks are those of runSplit, and so are the sums.
func (p *plan) runShared(ctx *parallel.Context, batch array.Nest, threads int) (err error) {
	deep, blockBytes := array.Ceil(p.K, p.kc), p.blockBytes()
	wide := min(slabBytes/(deep*blockBytes), array.Ceil(p.N, p.nc))
	packed := make([]panels, wide*deep)
	var slab unsafe.Pointer

	multiply := func(whole region) error {
		across := array.Ceil(whole.N, p.nc)
		err := ctx.Run(across*deep, threads, func(w *parallel.Worker, task int) {
			b, j, k := simd.Block{Batch: 1}, task/deep*p.nc, task%deep*p.kc
			p.bindPanels(w, &b, whole.B.From(k, j), min(p.kc, p.K-k), min(p.nc, whole.N-j), unsafe.Add(slab, task*blockBytes))
			packed[task] = panels{b.B, b.BStep, b.BPanel}
		})
		if err != nil {
			return err
		}
		rows := max(array.RoundUp(array.Ceil(p.M*across, tasksPerThread*threads), stripRows), sharedRows)
		rows = evenly(p.M, min(rows, packedRows), stripRows/4)
		down := array.Ceil(p.M, rows)
		return ctx.Run(across*down, threads, func(w *parallel.Worker, task int) {
			part := whole.window(task%down*rows, task/down*p.nc, rows, p.nc)
			part.packed = packed[task/down*deep:]
			p.serial(w, &part)
		})
	}
	outer := ctx.Alone(func(w *parallel.Worker) {
		slab = w.Alloc(len(packed) * blockBytes)
		for i := range batch.Len() {
			whole := p.matrices(batch, i, i+1)
			for j := 0; j < p.N && err == nil; j += wide * p.nc {
				err = multiply(whole.window(0, j, p.M, wide*p.nc))
			}
		}
	})
	return cmp.Or(outer, err)
}
