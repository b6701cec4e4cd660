package neighbors

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// A span is the results from start to end.
type span struct{ start, end int }

// pieceLength is the most results that are sorted in scratch memory, and in the cache.
const pieceLength = 1 << 14

func (r *Within) rowAt(row int) span {
	if row == 0 {
		return span{0, int(r.ends[0])}
	}
	return span{int(r.ends[row-1]), int(r.ends[row])}
}

// sort puts the points of each query in order of distance and id.
func (r *Within) sort(ctx *parallel.Context, cost int) error {
	if r.longRow = math.MaxInt; ctx.Threads(cost) > 1 {
		if err := r.sortLongRows(ctx, ctx.Threads(cost)); err != nil {
			return err
		}
	}
	return parallel.SplitWith(ctx, r.M, 1, cost+r.M, r, (*Within).sortRows)
}

// sortLongRows does those that are a large share of the work. It cuts them into pieces that follow
// each other, for all threads to sort.
func (r *Within) sortLongRows(ctx *parallel.Context, threads int) error {
	r.longRow = max(int(r.ends[r.M-1])/(4*threads), pieceLength)
	var pieces []span
	for row := range r.M {
		if s := r.rowAt(row); s.end-s.start > r.longRow {
			pieces = append(pieces, s)
		}
	}
	for len(pieces) > 0 && len(pieces) < 8*threads {
		halves := make([]span, 2*len(pieces))
		if err := ctx.Run(len(pieces), threads, func(w *parallel.Worker, i int) { halves[2*i], halves[2*i+1] = r.partition(w, pieces[i]) }); err != nil {
			return err
		}
		pieces = halves
	}
	return ctx.Run(len(pieces), threads, func(w *parallel.Worker, i int) { r.sortSpan(w, pieces[i]) })
}

// sortedMark is added to the cursor of a row that is complete, in order and confirmed.
const sortedMark = 1

// sortRows does queries [lo, hi), but for the long rows.
func (r *Within) sortRows(w *parallel.Worker, lo, hi int) {
	for row := lo; row < hi; row++ {
		switch s := r.rowAt(row); r.cursors[row] {
		case r.ends[row] + sortedMark:
		case r.ends[row]:
			if s.end-s.start <= r.longRow {
				r.sortSpan(w, s)
			}
			r.confirm(w, row)
		default:
			panic(errChanged)
		}
	}
}

// confirm looks into the distances of a sorted row that cannot be trusted.
func (r *Within) confirm(w *parallel.Worker, row int) {
	s := r.rowAt(row)
	at := func(i int) (int, float64) { return *r.indexAt(s.start + i), r.distanceAt(s.start + i).Get(0) }
	if r.doubts() && !r.confirmsEnds(w, 0, row, s.end-s.start, at) {
		r.wrong.Store(true)
	}
}

func (r *Within) sortSpan(w *parallel.Worker, s span) {
	defer w.Release(w.Mark())
	switch n := s.end - s.start; {
	case n < 2:
	case n <= mostPlaces():
		row := r.newShortRow(w)
		for row.n = 0; row.n < n; row.n++ {
			row.distances.Set(row.n, r.distanceAt(s.start+row.n).Get(0))
			row.ids[row.n] = *r.indexAt(s.start + row.n)
		}
		r.putSorted(w, &row, s.start)
	case n > pieceLength:
		first, second := r.partition(w, s)
		r.sortSpan(w, first)
		r.sortSpan(w, second)
	default:
		list, spare := parallel.Make[entry](w, n), parallel.Make[entry](w, n)
		for i := range list {
			list[i] = r.get(s.start + i)
		}
		sortEntries(w, list, spare)
		for i, e := range list {
			r.set(s.start+i, e.value(), e.index)
		}
	}
}

// partition moves about half of a long span before the rest. Its pivot is the median of a random sample.
func (r *Within) partition(w *parallel.Worker, s span) (first, second span) {
	var sample [63]entry
	if s.end-s.start < len(sample) {
		return s, span{}
	}
	for i := range sample {
		sample[i] = r.get(s.start + rand.IntN(s.end-s.start))
	}
	slices.SortFunc(sample[:], func(a, b entry) int { return cmp.Or(cmp.Compare(a.key, b.key), a.index-b.index) })
	middle, pivot := s.start, sample[len(sample)/2]
	for i := s.start; i < s.end; i += pieceLength {
		n := min(pieceLength, s.end-i)
		w.Pace(n)
		if r.Output == array.Float32 {
			middle = moveLess[float32](r, middle, i, n, pivot)
		} else {
			middle = moveLess[float64](r, middle, i, n, pivot)
		}
	}
	return span{s.start, middle}, span{middle, s.end}
}

// moveLess swaps those of n results from start on that come before a pivot to middle, which it moves on
// and returns. It has no branch to mispredict.
func moveLess[T float32 | float64](r *Within, middle, start, n int, pivot entry) int {
	distances, indices := r.distances, r.indices
	for i := start; i < start+n; i++ {
		x, id := (*T)(unsafe.Add(distances.data, i*distances.col)), (*int)(unsafe.Add(indices.data, i*indices.col))
		y, other := (*T)(unsafe.Add(distances.data, middle*distances.col)), (*int)(unsafe.Add(indices.data, middle*indices.col))
		e := entryOf(float64(*x), *id)
		*x, *y, *id, *other = *y, *x, *other, *id
		middle += e.borrow(pivot)
	}
	return middle
}
