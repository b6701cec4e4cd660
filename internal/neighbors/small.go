package neighbors

import (
	"math"
	"unsafe"

	"gokern/internal/gemm"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// smallBytes of scores are computed at a time.
const smallBytes = 16 << 10

// A smallJob is a search bySmall. One kernel call scores many matrices.
type smallJob struct {
	*Search
	goal goal
}

// A smallWorker is one thread's part in a smallJob.
type smallWorker struct {
	block
	keeper keeper
}

func (s *Search) runSmall(ctx *parallel.Context, g goal) error {
	j := array.New[smallJob](ctx.Arena)
	j.Search, j.goal = s, g
	return parallel.SplitWith(ctx, s.Batch.Len(), 1, s.cost, j, (*smallJob).search)
}

// search does matrices [lo, hi).
func (j *smallJob) search(w *parallel.Worker, lo, hi int) {
	t, ok := w.Memo.(*smallWorker)
	if !ok {
		t = array.New[smallWorker](&w.Arena)
		t.init(w, j.Search, j.M)
		t.keeper, w.Memo = j.goal.keeper(&t.block), t
		w.Keep()
	}
	bytes := j.M * j.N * j.Work.Size()
	group := min(smallBytes/bytes+1, hi-lo)
	scores := gemm.Contiguous(w.Alloc(group*bytes), j.Work, j.N)
	for lo < hi {
		at, run := j.Batch.Run(lo, min(lo+group, hi))
		where, whereStep := at, array.Offsets{Out: run.Out}
		at.Out, run.Out = 0, bytes
		gemm.Serial(w, j.Product(scores, false), at, run)
		ranked := j.rank(w, scores, lo, run.N)
		for i := 0; i < run.N && !ranked; i++ {
			t.show(lo+i, 0, j.M)
			t.keeper.begin()
			allowed := j.allowedFor(where.Plus(i, whereStep))
			for q := range j.M {
				for hidden := range eachHidden(allowed, 0, j.N) {
					scores.RowOf(i*j.M+q).Set(hidden, math.NaN())
				}
				t.offerRow(q, scores.RowOf(i*j.M+q))
			}
			t.keeper.end()
		}
		lo += run.N
	}
}

// ranksSmall reports whether a search bySmall can rank the queries of many matrices together.
func (s *Search) ranksSmall() bool {
	return s.ranks && !s.Self && s.Where == nil && s.k <= sortedPlaces
}

// rank stores the best of so many matrices from first on, with all their queries across the lanes.
// It declines a search that needs more than that.
func (j *smallJob) rank(w *parallel.Worker, scores gemm.Matrix, first, matrices int) bool {
	out, ok := j.goal.(*Nearest)
	if !ok || !j.ranksSmall() || j.allowed != nil || matrices*j.M < minLanes || !out.storesRankings(j.k) {
		return false
	}
	defer w.Release(w.Mark())
	b := block{search: j.Search, w: w, rows: parallel.Make[int](w, matrices*j.M)}
	b.show(first, 0, len(b.rows))
	r := b.newRanking(j.k, func(int) float64 { return math.Inf(1) })
	turned := gemm.Scratch(w, j.Work, j.N, r.pitch)
	gemm.Convert(w, turned, scores.T(), j.N, len(b.rows), array.Auto)
	r.add(j.Arith, turned, gemm.NewVector(w, j.Work, j.N).Fill(j.N, 0), j.N, 0)
	return out.storeRanking(&b, &r, 0)
}

func (t *smallWorker) offerRow(q int, scores gemm.Vector) {
	if scores.Size == 4 {
		offerScores(t, q, unsafe.Slice((*float32)(scores.Data), t.search.N), unsafe.Slice((*uint32)(scores.Data), t.search.N))
	} else {
		offerScores(t, q, unsafe.Slice((*float64)(scores.Data), t.search.N), unsafe.Slice((*uint64)(scores.Data), t.search.N))
	}
}

// offerScores takes them twice: as numbers, and as their bits.
func offerScores[T float32 | float64, B uint32 | uint64](t *smallWorker, q int, scores []T, bits []B) {
	limit := (*T)(t.limits.At(q))
	if t.search.k == 1 { // the least is found without a branch, which shuts out the rest
		least := *(*B)(unsafe.Pointer(limit))
		for _, b := range bits {
			least = min(least, b) // the bits of a NaN are above all, whatever its sign
		}
		*(*B)(unsafe.Pointer(limit)) = least
	}
	for j, score := range scores {
		if score <= *limit {
			t.keeper.offer(q, j, float64(score))
		}
	}
}
