// Package simdtest repeats a test on each set of kernels.
package simdtest

import (
	"slices"
	"testing"

	"gokern/internal/simd"
	"gokern/internal/testkit"
	"gokern/pkg/isa"
	"gokern/pkg/parallel"
)

// OnEverySet runs test with each kernel set that the CPU has, on three threads.
// The fastest set keeps this CPU's cache sizes, and the others get extreme ones.
func OnEverySet(t *testing.T, test func(t *testing.T, a *testkit.Arena)) {
	defer func(set string, threads, l1, l2 int) {
		simd.L1, simd.L2 = l1, l2
		testkit.Must(t, isa.Use(set))
		testkit.Must(t, parallel.SetThreads(threads))
	}(isa.Active(), parallel.Threads(), simd.L1, simd.L2)
	testkit.Must(t, parallel.SetThreads(3))
	caches := [][2]int{{simd.L1, simd.L2}, {32 << 10, 256 << 10}, {64 << 10, 2 << 20}}
	for _, set := range slices.Backward(isa.Supported()) {
		simd.L1, simd.L2, caches = caches[0][0], caches[0][1], caches[1:]
		testkit.Must(t, isa.Use(set))
		t.Run(set, func(t *testing.T) { test(t, testkit.NewArena(t)) })
	}
}
