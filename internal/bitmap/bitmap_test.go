package bitmap

import (
	"math/rand/v2"
	"testing"

	"gokern/internal/simd/simdtest"
	"gokern/internal/testkit"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// randomMask returns n elements of which one in every is true, their positions, and a context to scan them in.
func randomMask(n, every int) (v array.View, positions []int, ctx *parallel.Context) {
	r, data := rand.New(rand.NewPCG(1, 2)), make([]bool, n)
	for i := range data {
		if data[i] = r.IntN(every) == 0; data[i] {
			positions = append(positions, i)
		}
	}
	v = array.Of(data, n)
	var plan array.Plan
	Reserve(&plan, &v)
	return v, positions, &parallel.Context{Workspace: make([]byte, plan.Workspace)}
}

func TestRankSelectAndNextFindTheOnesAcrossChunks(t *testing.T) {
	simdtest.OnEverySet(t, func(t *testing.T, _ *testkit.Arena) {
		for _, c := range [][2]int{{0, 1}, {65, 1}, {64 * ChunkWords, 50}, {3*64*ChunkWords + 7, 300}} {
			v, positions, ctx := randomMask(c[0], c[1])
			var b Record
			_, err := b.Scan(ctx, &v)
			testkit.Must(t, err)
			if b.Count() != len(positions) {
				t.Fatalf("%d elements: Count is %d, want %d", c[0], b.Count(), len(positions))
			}
			for rank, p := range positions {
				if got := b.Select(rank); got != p {
					t.Fatalf("Select(%d) is %d, want %d", rank, got, p)
				}
				if rank > 0 && b.Next(positions[rank-1]) != p {
					t.Fatalf("Next(%d) is not %d", positions[rank-1], p)
				}
				firstInWord := rank == 0 || positions[rank-1]/64 != p/64
				if got := b.Rank(p / 64); firstInWord && got != rank {
					t.Fatalf("Rank(%d) is %d, want %d", p/64, got, rank)
				}
			}
		}
	})
}

func BenchmarkScan(b *testing.B) {
	v, _, ctx := randomMask(1<<22, 2)
	b.SetBytes(int64(v.Len()))
	for b.Loop() {
		if _, err := new(Record).Scan(ctx, &v); err != nil {
			b.Fatal(err)
		}
	}
}
