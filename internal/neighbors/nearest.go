package neighbors

import (
	"math"
	"slices"
	"unsafe"

	"gokern/internal/gemm"
	"gokern/internal/pairwise"
	"gokern/internal/simd"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// Nearest is a search for the K nearest points to each query.
type Nearest struct {
	Search
	K      int
	Radius *float64 // may be nil

	distances, indices result
	mending            bool // only the rows that are marked wrong are written

	// With several segments, each query carries its best so far from one pass to the next.
	carriedAt, countsAt, limitsAt int
	carried                       []entry // width for each query
	counts                        []int
	width                         int
}

// wrongRow, as a row's first index, marks it to be searched again.
const wrongRow = -2

// A result has a row for each query, counting through the whole batch.
type result struct {
	data unsafe.Pointer
	rows array.Nest
	col  int
}

func resultIn(arena *array.Arena, v *array.View) result {
	last := len(v.Shape) - 1
	rows := array.View{Shape: v.Shape[:last], Strides: v.Strides[:last]}
	return result{v.Data, rows.Nest(arena.Nest(last)), v.Strides[last]}
}

func (r *result) row(i int) unsafe.Pointer {
	if len(r.rows) == 1 {
		return unsafe.Add(r.data, i*r.rows[0].A)
	}
	return unsafe.Add(r.data, r.rows.At(i).A)
}

// prefetch asks for n places from p on, or for as many as the hardware needs to find the rest itself.
func (r *result) prefetch(p unsafe.Pointer, n int) {
	const most = 512
	simd.Active().Prefetch(p, min(n*r.col, most))
}

// Plan adds the workspace and the cost to p.
func (n *Nearest) Plan(arena *array.Arena, p *array.Plan) error {
	if n.Radius != nil {
		if err := n.checkRadius(*n.Radius); err != nil {
			return err
		}
	}
	if n.wanted = min(n.K, n.N); n.Self {
		n.wanted++
	}
	n.ranks = n.Radius == nil
	n.plan(arena, p)
	rows := array.Product(n.Batch.Len(), n.M)
	p.Cost = max(p.Cost, min(array.Product(rows, n.K), 1<<60))
	if len(n.Segments) > 1 {
		n.width = n.wanted
		n.carriedAt, n.countsAt, n.limitsAt = p.Reserve(array.Product(rows, n.width), entryBytes), p.Reserve(rows, 8), p.Reserve(rows, 8)
	}
	n.reserve(p)
	return nil
}

// Run fills the results, whose last axis has K places.
func (n *Nearest) Run(ctx *parallel.Context, distances, indices *array.View) error {
	n.distances, n.indices = resultIn(ctx.Arena, distances), resultIn(ctx.Arena, indices)
	if err := n.open(ctx, false); err != nil {
		return err
	}
	if err := n.settleDoubts(ctx); err != nil {
		return err
	}
	if err := n.search(ctx); err != nil || !n.wrong.Load() {
		return err
	}
	n.rescale()
	n.mending = true
	return n.search(ctx)
}

func (n *Nearest) search(ctx *parallel.Context) error {
	n.setLimit()
	rows := n.Batch.Len() * n.M
	if n.width > 0 {
		n.carried, n.counts, n.limits = sliceAt[entry](ctx, n.carriedAt, rows*n.width), sliceAt[int](ctx, n.countsAt, rows), sliceAt[float64](ctx, n.limitsAt, rows)
		clear(n.counts)
		gemm.Vector{Data: unsafe.Pointer(&n.limits[0]), Size: 8}.Fill(rows, n.limit)
	}
	if found, err := n.run(ctx, n, 0, false); err != nil || found && n.width == 0 {
		return err
	}
	return parallel.SplitWith(ctx, rows, 1, array.Product(rows, n.K, 4), n, (*Nearest).finishRows)
}

// setLimit goes by the radius. If plain sums do not separate by that, it takes the next one by
// which they do, and finish drops what is too far.
func (n *Nearest) setLimit() {
	if n.limit = math.Inf(1); n.Radius == nil {
		return
	}
	radius := *n.Radius
	if n.doubts() && !n.separates(radius) {
		if radius > 1 {
			return
		}
		radius = 2 * n.least
	}
	n.limit = n.limitFor(radius)
}

func (n *Nearest) keeper(b *block) keeper { return newBest(b, n) }

func (n *Nearest) set(distances, indices unsafe.Pointer, place int, distance float64, index int) {
	gemm.Vector{Data: unsafe.Add(distances, place*n.distances.col), Size: n.Output.Size()}.Set(0, distance)
	*(*int)(unsafe.Add(indices, place*n.indices.col)) = index
}

// expect readies the cache for the results of a block whose queries lie far apart in their matrix.
func (n *Nearest) expect(b *block) {
	for _, query := range b.rows {
		row := b.matrix*n.M + query
		n.distances.prefetch(n.distances.row(row), n.K)
		n.indices.prefetch(n.indices.row(row), n.K)
	}
}

// store takes the sorted best of a query from a pass, and may change them.
func (n *Nearest) store(b *best, query int, list []entry) {
	if s := b.search; s.ids != nil || s.segment.First != 0 {
		for i := range parallel.Paced(b.w, list) {
			list[i].index = s.id(list[i].index)
		}
	}
	if n.Self {
		own := n.ownID(query)
		list = slices.DeleteFunc(list, func(e entry) bool { return e.index == own })
	}
	if list = list[:min(len(list), n.K)]; n.width > 0 {
		n.carry(b.w, b.matrix*n.M+query, list)
	} else {
		n.finish(b.w, b.matrix, query, list)
	}
}

// carry merges a list into a row's best so far, from the end, and lowers its limit.
func (n *Nearest) carry(w *parallel.Worker, row int, list []entry) {
	best, i := n.carried[row*n.width:][:n.width], n.counts[row]
	n.counts[row] = min(i+len(list), n.width)
	for j := len(list); j > 0; {
		w.Pace(1)
		last := list[j-1]
		if i > 0 && last.before(best[i-1]) {
			i--
			last = best[i]
		} else {
			j--
		}
		if i+j < n.width {
			best[i+j] = last
		}
	}
	if n.counts[row] == n.width {
		n.limits[row] = best[n.width-1].value()
	}
}

// finishRows writes rows [lo, hi) from what they have carried, if anything.
func (n *Nearest) finishRows(w *parallel.Worker, lo, hi int) {
	for row := lo; row < hi; row++ {
		var list []entry
		if n.width > 0 {
			list = n.carried[row*n.width:][:n.counts[row]]
		}
		n.finish(w, row/n.M, row%n.M, list)
	}
}

// finish writes the results of a query from its sorted best, which it may change.
func (n *Nearest) finish(w *parallel.Worker, matrix, query int, list []entry) {
	row := matrix*n.M + query
	distances, indices := n.distances.row(row), n.indices.row(row)
	if n.mending && *(*int)(indices) != wrongRow {
		return
	}
	first, last := 0.0, 0.0
	for place, e := range list {
		w.Pace(1)
		if last = n.distance(e.value()); place == 0 {
			first = last
		}
		n.set(distances, indices, place, last, e.index)
	}
	if n.doubts() && (first < n.least || last > n.most) &&
		!n.confirmsEnds(w, matrix, query, len(list), func(i int) (int, float64) { return list[i].index, n.distance(list[i].value()) }) {
		*(*int)(indices) = wrongRow
		n.wrong.Store(true)
		return
	}
	place := len(list)
	if n.Radius != nil {
		for radius := pairwise.RoundTo(n.Output, *n.Radius); place > 0 && n.distance(list[place-1].value()) > radius; {
			place--
		}
	} else if place < n.K && place < n.allowedCount() {
		place = n.addNaNs(w, matrix, query, list)
	}
	for ; place < n.K; place++ {
		w.Pace(1)
		n.set(distances, indices, place, math.Inf(1), -1)
	}
}

// addNaNs completes a list that has every point whose distance is a number, and returns the places
// that are then taken. No keeper ever holds the others, which follow in order of id.
func (n *Nearest) addNaNs(w *parallel.Worker, matrix, query int, list []entry) (place int) {
	distances, indices, own := n.distances.row(matrix*n.M+query), n.indices.row(matrix*n.M+query), n.ownID(query)
	slices.SortFunc(list, func(a, b entry) int {
		w.Pace(1)
		return a.index - b.index
	})
	place = len(list)
	for id := range n.allowedIDs(matrix) {
		if w.Pace(1); len(list) > 0 && list[0].index == id {
			list = list[1:]
		} else if id != own {
			n.set(distances, indices, place, math.NaN(), id)
			if place++; place == n.K {
				break
			}
		}
	}
	return place
}
