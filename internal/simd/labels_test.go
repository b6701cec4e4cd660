package simd_test

import (
	"testing"
	"unsafe"

	"gokern/internal/simd"
	"gokern/internal/testkit"
)

func TestLabelsBecomeKeys(t *testing.T) {
	eachSet(t, func(t *testing.T, set *simd.Set, a *testkit.Arena) {
		for range testkit.Trials(200) {
			for class := range set.Labels.Keys {
				size, n, radix := 1<<class, 1+a.Rand.IntN(70), a.Rand.IntN(1000)
				labels, keys := a.Bytes(n*size), testkit.Slice[uint32](a, n)
				for i := range labels { // small labels, but for a byte anywhere
					if i%size > 0 {
						labels[i] = 0
					}
				}
				labels[a.Rand.IntN(len(labels))] = byte(a.Rand.Uint32())
				run := func(s *simd.Set) []uint64 {
					dst := testkit.Clone(a, keys)
					results := []uint64{min(s.Labels.Keys[class](&dst[0], testkit.Pointer(labels), n, radix), 1<<32)}
					for _, key := range dst {
						results = append(results, uint64(key))
					}
					return results
				}
				same(t, run(set), run(portable), "%d labels of %d bytes", n, size)
			}
			a.Free()
		}
	})
}

func TestLabelsAreCountedEightAtATime(t *testing.T) {
	eachSet(t, func(t *testing.T, set *simd.Set, a *testkit.Arena) {
		for trial := range testkit.Trials(100) {
			n, classes, first := simd.CountEightStep*a.Length(simd.CountEightMost/simd.CountEightStep), a.Length(20), 8*a.Rand.IntN(32)
			if trial == 0 { // the counters fill up
				n, classes = simd.CountEightMost, 1
			}
			labels := a.Bytes(n)
			for i := range labels {
				labels[i] = byte(first + a.Rand.IntN(classes) - classes/4)
			}
			got, want := testkit.Slice[int](a, 8), make([]int, 8)
			set.Labels.CountEight((*[8]int)(got), testkit.Pointer(labels), n, first)
			portable.Labels.CountEight((*[8]int)(want), testkit.Pointer(labels), n, first)
			same(t, got, want, "%d labels from %d", n, first)
			a.Free()
		}
	})
}

func TestLabelsHaveTheirRowsAdded(t *testing.T) {
	eachSet(t, func(t *testing.T, set *simd.Set, a *testkit.Arena) {
		for range testkit.Trials(200) {
			addsRows[float32](t, set, a)
			addsRows[float64](t, set, a)
			a.Free()
		}
	})
}

func addsRows[T float32 | float64](t *testing.T, set *simd.Set, a *testkit.Arena) {
	size := int(unsafe.Sizeof(T(0)))
	n, columns, cells, gap := a.Length(30), a.Length(45), a.Length(5), a.Rand.IntN(3)
	src, keys, rows := testkit.Slice[T](a, n*(columns+gap)-gap), testkit.Slice[uint32](a, n+simd.Slack), testkit.Slice[int](a, n)
	for i := range src {
		src[i] = T(a.Rand.NormFloat64())
	}
	for i := range rows {
		keys[i], rows[i] = a.Rand.Uint32N(uint32(cells)), a.Rand.IntN(n)
	}
	run := func(s *simd.Set) []float64 {
		table := testkit.Slice[float64](a, cells*(columns+gap)-gap)
		clear(table)
		s.Labels.AddRows[size/8](testkit.Pointer(table), testkit.Pointer(src), &keys[0], &rows[0], n, columns, 8*(columns+gap), size*(columns+gap))
		return table
	}
	same(t, run(set), run(portable), "%d rows of %d × %d bytes", n, columns, size)
}
