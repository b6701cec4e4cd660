package linalg

import (
	"math/bits"
	"strings"
	"unsafe"

	"gokern/internal/simd"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// factorise loads A, and returns the lanes that a kernel refuses. It reports those that had no NaN.
// Such lanes are rare, so it loads their tile again to find out.
func (t *tile) factorise(kernel func(simd.Tile) uint64) (refused uint64) {
	t.load(t.A, &t.a)
	if refused = kernel(t.Tile); refused == 0 {
		return 0
	}
	t.load(t.A, &t.a)
	if t.work == array.Float32 {
		t.report(refused &^ lanesWithNaN[float32](t))
	} else {
		t.report(refused &^ lanesWithNaN[float64](t))
	}
	return kernel(t.Tile)
}

// lanesWithNaN looks at the part of A that the routine reads. T is the type of a real part.
func lanesWithNaN[T float32 | float64](t *tile) (lanes uint64) {
	width := t.element(t.work) / t.work.Part().Size()
	a := unsafe.Slice((*T)(t.A), t.N*t.N*width)
	for i := range t.N {
		row := a[i*t.N*width:][:t.N*width]
		if !t.columns { // Cholesky's
			row = row[:(i+1)*width]
		}
		for j, x := range parallel.Paced(t.w, row) {
			if x != x {
				lanes |= 1 << (j % t.kernels.Lanes)
			}
		}
	}
	return lanes
}

// report records the first of some lanes, unless an earlier matrix has failed.
func (t *tile) report(lanes uint64) {
	if lanes == 0 {
		return
	}
	fromEnd := int64(t.nest.Len() - t.first - bits.TrailingZeros64(lanes))
	for known := t.failed.Load(); known < fromEnd && !t.failed.CompareAndSwap(known, fromEnd); {
		known = t.failed.Load()
	}
}

// spoil gives some lanes NaN for so many elements of a part.
func (t *tile) spoil(lanes uint64, part unsafe.Pointer, elements int) {
	if lanes == 0 {
		return
	}
	words := t.work.Size() / 4
	all := unsafe.Slice((*uint32)(part), elements*t.kernels.Lanes*words)
	for i := range parallel.Paced(t.w, all) {
		if lanes>>(i/words%t.kernels.Lanes)&1 != 0 {
			all[i] = 0x7fff_ffff // a NaN, and either half of one
		}
	}
}

// name returns how Python would index the matrix of a that is number i of the batch.
func (c *call) name(i int) string {
	own := c.source.Shape[:len(c.source.Shape)-2]
	if len(own) == 0 {
		return "a"
	}
	index := make([]int, len(own))
	for back := 1; back <= len(own); back++ {
		n := c.batch[len(c.batch)-back]
		index[len(own)-back], i = i%n%own[len(own)-back], i/n
	}
	return "a[" + strings.Trim(array.Tuple(index), "(,)") + "]"
}
