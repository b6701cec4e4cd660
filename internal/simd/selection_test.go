package simd_test

import (
	"math"
	"slices"
	"testing"
	"unsafe"

	"gokern/internal/simd"
	"gokern/internal/testkit"
)

var portable = simd.Supported()[0]

// eachSet runs test on every set. The portable one is its own twin there, but
// still has to keep within the guard pages.
func eachSet(t *testing.T, test func(t *testing.T, set *simd.Set, a *testkit.Arena)) {
	for _, set := range slices.Concat(simd.Supported(), simd.Extra) {
		t.Run(set.Name, func(t *testing.T) { test(t, set, testkit.NewArena(t)) })
	}
}

func same[T comparable](t *testing.T, got, want []T, format string, args ...any) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf(format+": %d values, want %d", append(args, len(got), len(want))...)
	}
	for i := range want {
		if got[i] != want[i] {
			t.Fatalf(format+": [%d] is %v, want %v", append(args, i, got[i], want[i])...)
		}
	}
}

// randomWords returns words of one density, with some stretches of zeros.
func randomWords(a *testkit.Arena, n int) []uint64 {
	words, density := testkit.Slice[uint64](a, n), testkit.Pick(a, 0, 0.01, 0.1, 0.2, 0.5, 0.7, 1)
	clear(words)
	for bit := range 64 * n {
		if a.Rand.Float64() < density {
			words[bit/64] |= 1 << (bit % 64)
		}
	}
	if start := a.Rand.IntN(2*n + 1); start < n {
		clear(words[start:min(start+9, n)])
	}
	return words
}

func TestBitsSeeEveryBitThatTheMaskHas(t *testing.T) {
	eachSet(t, func(t *testing.T, set *simd.Set, a *testkit.Arena) {
		for range testkit.Trials(400) {
			class, words := a.Rand.IntN(5), 1+a.Rand.IntN(5)
			size := 1 << class
			mask := testkit.Pick(a, math.MaxUint64, [...]uint64{math.MaxUint64, 0x7fff7fff7fff7fff, 0x7fffffff7fffffff, 1<<63 - 1, 1<<63 - 1}[class])
			src, want, ones := a.Bytes(64*words*size), make([]uint64, words), 0
			clear(src)
			for i := range 64 * words { // at most one bit in an element
				if bit := a.Rand.IntN(16 * size); bit < 8*size {
					src[i*size+bit/8] = 1 << (bit % 8)
					want[i/64] |= mask >> (bit % 64) & 1 << (i % 64)
					ones += int(mask >> (bit % 64) & 1)
				}
			}
			got := testkit.Slice[uint64](a, words)
			for _, dst := range []*uint64{&got[0], nil} {
				if count, last := set.Bits[class](dst, testkit.Pointer(src), words, mask); count != ones || last != want[words-1] {
					t.Fatalf("size %d: got %d, %#x, want %d, %#x", size, count, last, ones, want[words-1])
				}
			}
			same(t, got, want, "size %d", size)
		}
	})
}

func TestCountingKernels(t *testing.T) {
	eachSet(t, func(t *testing.T, set *simd.Set, a *testkit.Arena) {
		for n := 1; n < 40; n++ {
			words := randomWords(a, n)
			if got, want := set.Ones(&words[0], n), portable.Ones(&words[0], n); got != want || set.Ones(&words[0], 0) != 0 {
				t.Fatalf("Ones of %d words is %d, want %d", n, got, want)
			}

			rows := testkit.Pick(a, 1, 2, 7, 255)
			words, got := randomWords(a, n*rows), a.Bytes(64*n)
			for i := range got {
				got[i] = byte(a.Rand.IntN(256 - rows))
			}
			want := slices.Clone(got)
			set.CountColumns(&got[0], &words[0], n, rows)
			portable.CountColumns(&want[0], &words[0], n, rows)
			same(t, got, want, "CountColumns of %d×%d", rows, n)

			for width := 1; width <= 8; width++ {
				src := (*uint64)(testkit.Pointer(a.Bytes(n*width + 7)))
				got, want := testkit.Slice[int](a, 8*n), make([]int, 8*n)
				set.Fields(testkit.Pointer(got), src, width, n)
				portable.Fields(testkit.Pointer(want), src, width, n)
				same(t, got, want, "Fields of width %d", width)
			}
		}
	})
}

// A kernel may pass over zeros after its limit, so only the count must agree, and
// the words done must account for it.
func checkProgress(t *testing.T, words []uint64, done, count, wantCount int) {
	t.Helper()
	if count != wantCount || done > len(words) || portable.Ones(&words[0], done) != count {
		t.Fatalf("%d of %d words gave %d items, want %d", done, len(words), count, wantCount)
	}
}

func TestCompactionStopsAtItsLimit(t *testing.T) {
	eachSet(t, func(t *testing.T, set *simd.Set, a *testkit.Arena) {
		for range testkit.Trials(600) {
			n := 1 + a.Rand.IntN(20)
			words, limit, base := randomWords(a, n), 1+a.Rand.IntN(64*n), a.Rand.IntN(1<<40)
			got, want := testkit.Slice[int](a, limit+simd.Slack), make([]int, 64*n)
			done, count := set.Indices(testkit.Pointer(got), &words[0], n, base, limit)
			_, wantCount := portable.Indices(testkit.Pointer(want), &words[0], n, base, limit)
			checkProgress(t, words, done, count, wantCount)
			same(t, got[:count], want[:count], "Indices")

			class := a.Rand.IntN(4)
			size := 1 << class
			full, packed := a.Bytes(64*n*size), a.Bytes((limit+simd.Slack)*size)
			done, count = set.Compress[class](testkit.Pointer(packed), testkit.Pointer(full), &words[0], n, limit)
			checkProgress(t, words, done, count, wantCount)
			for i, index := range want[:count] {
				same(t, packed[i*size:][:size], full[(index-base)*size:][:size], "Compress of size %d, item %d", size, i)
			}

			if expand := set.Expand[class]; expand != nil {
				packed, expanded := a.Bytes((limit+simd.Slack)*size), slices.Clone(full)
				for i, index := range want[:count] {
					copy(expanded[(index-base)*size:], packed[i*size:][:size])
				}
				done, count = expand(testkit.Pointer(packed), testkit.Pointer(full), &words[0], n, limit)
				checkProgress(t, words, done, count, wantCount)
				same(t, full, expanded, "Expand of size %d", size)
			}
			a.Free()
		}
	})
}

func TestDivModIsExactAroundMultiples(t *testing.T) {
	eachSet(t, func(t *testing.T, set *simd.Set, a *testkit.Arena) {
		for trial := range testkit.Trials(1000) {
			n, d := 1+trial%40, a.Length(1<<49)
			x, rem := testkit.Slice[int](a, n), testkit.Slice[int](a, n)
			wantQuo, wantRem := make([]int, n), make([]int, n)
			for i := range x {
				x[i] = min(max(testkit.Pick(a, a.Length(1<<50), 1<<50-a.Length(1<<30))/d*d+a.Rand.IntN(3)-1, 0), 1<<50-1)
				wantQuo[i], wantRem[i] = x[i]/d, x[i]%d
			}
			set.DivMod(unsafe.Pointer(&x[0]), unsafe.Pointer(&rem[0]), unsafe.Pointer(&x[0]), n, float64(d))
			same(t, x, wantQuo, "quotients by %d", d)
			same(t, rem, wantRem, "remainders by %d", d)
			a.Free()
		}
	})
}
