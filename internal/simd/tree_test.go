package simd_test

import (
	"math"
	"slices"
	"testing"
	"unsafe"

	"gokern/internal/simd"
	"gokern/internal/testkit"
)

func TestPlaces(t *testing.T) {
	eachSet(t, func(t *testing.T, set *simd.Set, a *testkit.Arena) {
		for n := 1; n <= simd.MaxPlaces; n += 1 + n/40 {
			keys, got, want := testkit.Pointer(values[float32](a, simd.MaxPlaces, -3, true)), testkit.Slice[int32](a, simd.MaxPlaces), make([]int32, n)
			set.Places(&got[0], keys, n)
			portable.Places(&want[0], keys, n)
			same(t, got[:n], want, "Places of %d", n)
		}
	})
}

func testBuilding[T float32 | float64](t *testing.T, set *simd.Set, a *testkit.Arena) {
	arith, twin, size := set.In(dtypeOf[T]()), portable.In(dtypeOf[T]()), int(unsafe.Sizeof(T(0)))
	for n := 1; n <= 4; n++ {
		src, pivot := testkit.Pointer(values[T](a, 32*n, -3, true)), testkit.Pointer(values[T](a, 1, -3, false))
		got, want := testkit.Slice[uint32](a, n), make([]uint32, n)
		arith.Classify(&got[0], src, n, pivot)
		twin.Classify(&want[0], src, n, pivot)
		same(t, got, want, "Classify of %d groups", n)

		columns, length := 1+a.Rand.IntN(3), n*arith.Lanes
		src = testkit.Pointer(values[T](a, columns*length, -3, true))
		box := values[T](a, 2*columns*simd.Fanout, 0, false)
		wantBox := slices.Clone(box)
		arith.Extent(testkit.Pointer(box), src, length, columns, length*size)
		twin.Extent(testkit.Pointer(wantBox), src, length, columns, length*size)
		same(t, box, wantBox, "Extent of %d×%d", length, columns)
	}
}

// boxes returns a group whose boxes have so many columns.
func boxes[T float32 | float64](a *testkit.Arena, columns int) []T {
	group := values[T](a, 2*columns*simd.Fanout, 0, false)
	for i := range group {
		if i/simd.Fanout%2 == 1 {
			group[i] += group[i-simd.Fanout]
		}
	}
	return group
}

// checkGaps compares the scores that Gaps stores, and its result.
func checkGaps[T float32 | float64](t *testing.T, a *testkit.Arena, w simd.Walk, kernel, twin simd.WalkKernel) {
	t.Helper()
	got, want := testkit.Slice[T](a, simd.Fanout), make([]T, simd.Fanout)
	w.Scores = testkit.Pointer(got)
	within := w.Call(kernel)
	w.Scores = testkit.Pointer(want)
	same(t, []int{within}, []int{w.Call(twin)}, "bits at depth %d", w.Depth)
	same(t, got, want, "scores at depth %d", w.Depth)
}

// lane returns every so many of s, from the one at first.
func lane[T any](s []T, first, lanes int) (picked []T) {
	for i := first; i < len(s); i += lanes {
		picked = append(picked, s[i])
	}
	return picked
}

// checkWalk compares each query of a packet with what the portable kernels make of it alone.
func checkWalk[T float32 | float64](t *testing.T, set *simd.Set, a *testkit.Arena, step simd.Step, depth, places int) {
	defer a.Free()
	kernels, twin := set.In(dtypeOf[T]()).Trees[step], portable.In(dtypeOf[T]()).Trees[step]
	lanes, size := set.In(dtypeOf[T]()).Lanes, int(unsafe.Sizeof(T(0)))
	queries, points := values[T](a, depth*lanes, -2, false), values[T](a, (depth+1)*simd.LeafSize, 0, false)
	for i, index := range a.Rand.Perm(simd.LeafSize) {
		points[depth*simd.LeafSize+i] = T(index)
	}
	leaf, group := testkit.Pointer(points), testkit.Pointer(boxes[T](a, depth+1))
	limits, ties := values[T](a, lanes, 0, false), values[T](a, lanes, 0, false)

	w := simd.Walk{Queries: testkit.Pointer(boxes[T](a, depth)), QueryRow: 2 * simd.Fanout * size, Span: simd.Fanout * size,
		Points: group, PointRow: simd.LeafSize * size, Depth: depth, Limit: testkit.Pointer(limits), LimitIndex: testkit.Pointer(ties)}
	periods := testkit.Slice[T](a, depth)
	for k := range periods {
		periods[k] = testkit.Pick(a, 20, 24, T(math.Inf(1)))
	}
	w.Periods = testkit.Pointer(periods)
	checkGaps[T](t, a, w, kernels.Gaps, twin.Gaps)
	w.Queries, w.QueryRow, w.Points = testkit.Pointer(queries), lanes*size, leaf

	alone := func(q int) simd.Walk {
		one := w
		one.Queries, one.Limit, one.LimitIndex = unsafe.Pointer(&queries[q]), unsafe.Pointer(&limits[q]), unsafe.Pointer(&ties[q])
		return one
	}
	for q := range limits { // so that some boxes are covered
		limits[q] *= testkit.Pick[T](a, 1, 4, 30)
	}
	w.Points = group
	reached := 0
	for q := range lanes {
		reached |= new(alone(q)).Call(twin.Reaches) << q
	}
	same(t, []int{w.Call(kernels.Reaches)}, []int{reached}, "Reaches of step %d", step)

	verdicts, wantVerdicts := testkit.Clone(a, make([]uint16, 2*simd.Fanout)), make([]uint16, 2*simd.Fanout)
	w.Span, w.Scores = a.Rand.IntN(1<<simd.Fanout), testkit.Pointer(verdicts)
	w.Call(kernels.Survey)
	for q := range lanes {
		one, halves := alone(q), make([]uint16, 2*simd.Fanout)
		one.Scores = testkit.Pointer(halves)
		one.Call(twin.Survey)
		for i, bit := range halves {
			wantVerdicts[i] |= bit << q
		}
	}
	same(t, verdicts, wantVerdicts, "Survey of step %d", step)

	counts := values[T](a, lanes, 0, false) // whose bits are taken for integers
	wantCounts := slices.Clone(counts)
	w.Points, w.Span, w.Scores = leaf, a.Rand.IntN(1<<lanes), testkit.Pointer(counts)
	w.Call(kernels.CountLeaf)
	for q := range lanes {
		one := alone(q)
		one.Span, one.Scores = w.Span>>q&1, unsafe.Pointer(&wantCounts[q])
		one.Call(twin.CountLeaf)
	}
	same(t, counts, wantCounts, "CountLeaf of step %d", step)

	lists, lengths := values[T](a, lanes*2*simd.ListRoom, 0, false), testkit.Slice[int](a, lanes)
	for q := range lengths {
		lengths[q] = testkit.Pick(a, 0, 5, simd.MaxPlaces)
	}
	wantLists, wantLengths, longest := slices.Clone(lists), slices.Clone(lengths), 0
	w.Span, w.Scores, w.LimitIndex = 1+a.Rand.IntN(1<<lanes-1), testkit.Pointer(lists), testkit.Pointer(lengths)
	result := w.Call(kernels.ListLeaf)
	for q := range lanes {
		if one := alone(q); w.Span>>q&1 != 0 {
			one.Span, one.Scores, one.LimitIndex = 1, unsafe.Pointer(&wantLists[2*q*simd.ListRoom]), unsafe.Pointer(&wantLengths[q])
			longest |= one.Call(twin.ListLeaf)
		}
		for _, first := range []int{2 * q * simd.ListRoom, (2*q + 1) * simd.ListRoom} {
			same(t, lists[first:][:wantLengths[q]], wantLists[first:][:wantLengths[q]], "ListLeaf of step %d", step)
		}
	}
	same(t, append(wantLengths, longest), append(slices.Clone(lengths), result), "ListLeaf's lengths, step %d", step)

	empty, last := slices.Repeat([]T{T(math.Inf(1))}, places*lanes), (places-1)*lanes
	scores, indices := testkit.Clone(a, empty), testkit.Clone(a, empty)
	w.Points, w.Span, w.Scores = leaf, places, testkit.Pointer(testkit.Slice[T](a, simd.LeafSize*lanes))
	w.Limit, w.LimitIndex = unsafe.Pointer(&scores[last]), unsafe.Pointer(&indices[last])
	w.Call(kernels.RankLeaf)
	for q := range lanes {
		wantScores, wantIndices := lane(empty, q, lanes), lane(empty, q, lanes)
		w.Queries, w.Limit, w.LimitIndex = unsafe.Pointer(&queries[q]), unsafe.Pointer(&wantScores[places-1]), unsafe.Pointer(&wantIndices[places-1])
		w.Call(twin.RankLeaf)
		same(t, lane(scores, q, lanes), wantScores, "RankLeaf's scores, step %d", step)
		same(t, lane(indices, q, lanes), wantIndices, "RankLeaf's indices, step %d", step)
	}
}

func TestTreeKernels(t *testing.T) {
	eachSet(t, func(t *testing.T, set *simd.Set, a *testkit.Arena) {
		testBuilding[float32](t, set, a)
		testBuilding[float64](t, set, a)
		for _, step := range []simd.Step{simd.SqDiff, simd.AbsDiff, simd.MaxDiff, simd.WrappedSqDiff, simd.WrappedAbsDiff, simd.WrappedMaxDiff} {
			for trial := range testkit.Trials(60) {
				depth, places := 1+a.Rand.IntN(5), []int{1, 2, 9}[trial%3]
				if !step.Wraps() {
					checkWalk[float32](t, set, a, step, depth, places)
				}
				checkWalk[float64](t, set, a, step, depth, places)
			}
		}
	})
}
