package simd_test

import (
	"math"
	"testing"
	"unsafe"

	"gokern/internal/simd"
	"gokern/internal/testkit"
)

// edgeLanes returns n lanes, drawn from few enough values that many are equal.
func edgeLanes(a *testkit.Arena, lane, size, n int) []byte {
	sign := uint64(1) << (8*size - 1)
	values := []uint64{0, 1, sign, sign - 1, sign + 1, math.MaxUint64, a.Rand.Uint64(), a.Rand.Uint64()}
	switch lane {
	case simd.Float32Lane:
		values = append(values, 0x7f800000, 0xff800000)
	case simd.Float64Lane:
		values = append(values, math.Float64bits(math.Inf(1)), math.Float64bits(math.Inf(-1)))
	}
	data := a.Bytes(n * size)
	for i := range n {
		value := testkit.Pick(a, values...)
		copy(data[i*size:][:size], unsafe.Slice((*byte)(unsafe.Pointer(&value)), size))
	}
	return data
}

// repeatedLane returns the first lane of data in all 8 bytes.
func repeatedLane(data []byte, size int) (word uint64) {
	for i := range 8 {
		word |= uint64(data[i%size]) << (8 * i)
	}
	return word
}

func TestComparisonsMatchThePortableOnes(t *testing.T) {
	eachSet(t, func(t *testing.T, set *simd.Set, a *testkit.Arena) {
		for range testkit.Trials(60) {
			for lane, size := range [simd.NumLanes]int{1, 2, 4, 8, 4, 8} {
				words := 1 + a.Rand.IntN(4)
				x, y := edgeLanes(a, lane, size, 64*words), edgeLanes(a, lane, size, 64*words)
				low, high, flip := repeatedLane(x, size), repeatedLane(y, size), uint64(0)
				if lane < simd.Float32Lane && a.Rand.IntN(2) == 0 {
					flip = repeatedLane(append(make([]byte, size-1), 0x80), size)
				}
				run := func(c *simd.Comparisons) []uint64 {
					dst := testkit.Slice[uint64](a, words)
					results := append([]uint64{uint64(c.Between[lane](&dst[0], testkit.Pointer(x), words, low, high))}, dst...)
					for _, compare := range []simd.Comparer{c.Less[lane], c.AtMost[lane], c.Equal[lane]} {
						results = append(results, uint64(compare(&dst[0], testkit.Pointer(x), testkit.Pointer(y), words, flip)))
						results = append(results, dst...)
					}
					return results
				}
				same(t, run(&set.Comparisons), run(&portable.Comparisons), "lane %d", lane)
			}
			a.Free()
		}
	})
}
