package neighbors

import (
	"math"
	"slices"
	"unsafe"

	"gokern/internal/gemm"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// Nearest is a search for the K nearest points to each query.
type Nearest struct {
	Search
	K int

	bounded            bool // has a radius
	offset             int  // of the search's workspace
	distances, indices result
}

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

// Plan adds the workspace and the cost to p. radius may be nil.
func (n *Nearest) Plan(p *array.Plan, radius *float64) (err error) {
	n.k, n.limit, n.bounded = min(n.K, n.N), math.Inf(1), radius != nil
	if n.Self {
		n.k = min(n.k+1, n.N)
	}
	if n.bounded {
		if n.limit, err = n.limitFor(*radius); err != nil {
			return err
		}
	}
	n.plan(p)
	p.Cost = max(p.Cost, min(array.Product(n.Batch.Len(), n.M, n.K), 1<<60))
	n.offset = n.reserve(p)
	return nil
}

// Run fills the results, whose last axis has K places.
func (n *Nearest) Run(ctx *parallel.Context, distances, indices *array.View) error {
	n.distances, n.indices = resultIn(ctx.Arena, distances), resultIn(ctx.Arena, indices)
	if n.N > 0 {
		return n.run(ctx, n, n.offset, false)
	}
	return ctx.Split(n.Batch.Len()*n.M, 1, distances.Len(), func(w *parallel.Worker, lo, hi int) {
		for row := lo; row < hi; row++ {
			n.pad(w, row, 0)
		}
	})
}

func (n *Nearest) keeper(b *block) keeper { return newBest(b, n) }

func (n *Nearest) set(distances, indices unsafe.Pointer, place int, distance float64, index int) {
	gemm.Vector{Data: unsafe.Add(distances, place*n.distances.col), Size: n.Result.Size()}.Set(0, distance)
	*(*int)(unsafe.Add(indices, place*n.indices.col)) = index
}

// store writes the results of a query from its sorted best, which it may change.
func (n *Nearest) store(b *best, query int, list []entry) {
	if n.Self {
		list = slices.DeleteFunc(list, func(e entry) bool { return e.index == query })
	}
	list = list[:min(len(list), n.K)]
	row := b.matrix*n.M + query
	distances, indices := n.distances.row(row), n.indices.row(row)
	for place, e := range list {
		b.w.Pace(1)
		n.set(distances, indices, place, n.distance(e.value()), e.index)
	}
	switch {
	case len(list) == n.K:
	case n.bounded:
		n.pad(b.w, row, len(list))
	default:
		n.addNaNs(b, row, query, list)
	}
}

// pad marks the places from first on as having no point within the radius.
func (n *Nearest) pad(w *parallel.Worker, row, first int) {
	distances, indices := n.distances.row(row), n.indices.row(row)
	for place := first; place < n.K; place++ {
		w.Pace(1)
		n.set(distances, indices, place, math.Inf(1), -1)
	}
}

// addNaNs completes a list that has every point whose distance is a number. No keeper
// ever holds the others, which follow in order of index.
func (n *Nearest) addNaNs(b *best, row, query int, list []entry) {
	distances, indices, place := n.distances.row(row), n.indices.row(row), len(list)
	for i := range parallel.Paced(b.w, list) {
		list[i].key = 0
	}
	sortEntries(b.w, list, b.spare)
	for index := 0; place < n.K; index++ {
		b.w.Pace(1)
		if len(list) > 0 && list[0].index == index {
			list = list[1:]
		} else if !n.Self || index != query {
			n.set(distances, indices, place, math.NaN(), index)
			place++
		}
	}
}
