package neighbors

import (
	"sync/atomic"
	"unsafe"

	"gokern/internal/gemm"
	"gokern/internal/strided"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// Within is a search for all the points within a radius of each query. It has no batch.
//
// The caller owns the results, so a first pass counts them and a second writes them. A scan
// logs its pairs during the first, and if they are few enough the second only copies those.
// A tree is cheap to walk again, and stays in the workspace.
type Within struct {
	Search
	Radii *array.View // if set, a radius for each query, or a scalar for all

	// The parts of the workspace.
	stateAt, limitsAt, endsAt, cursorsAt, logAt, searchAt int
	logRoom                                               int

	state              *withinState
	ends, cursors      []int64 // of each query's results; ends are counts during the first pass
	log                []pair
	distances, indices result
}

// withinState is what the first pass leaves for the second.
type withinState struct {
	seal   int64 // follows from the sizes, once the pass is complete
	logged atomic.Int64
}

type pair struct {
	query, point int
	score        float64
}

const (
	// The log holds one pair in logShare, and at most maxLog. With more, finding them is the
	// lesser part of the work.
	logShare = 32
	maxLog   = 1 << 20

	// logChunk pairs are logged at a time.
	logChunk = 256
)

// Plan adds the workspace and the cost to p. It uses radius unless there are Radii.
// lists says that Run is to follow Count.
func (r *Within) Plan(p *array.Plan, radius float64, lists bool) (err error) {
	if r.Radii == nil {
		if r.limit, err = r.limitFor(radius); err != nil {
			return err
		}
	}
	r.plan(p)
	r.stateAt, r.endsAt = p.Reserve(1, int(unsafe.Sizeof(withinState{}))), p.Reserve(r.M, 8)
	if r.Radii != nil {
		r.limitsAt = p.Reserve(r.M, 8)
	}
	if lists {
		r.cursorsAt = p.Reserve(r.M, 8)
		if r.traversal != byTree || r.mayGiveUp() {
			r.logRoom = min(array.Product(r.M, r.N)/logShare, maxLog)
		}
		r.logAt = p.Reserve(r.logRoom, int(unsafe.Sizeof(pair{})))
	}
	r.searchAt = r.reserve(p)
	return nil
}

func sliceAt[T any](ctx *parallel.Context, offset, n int) []T {
	if n == 0 {
		return nil
	}
	return unsafe.Slice((*T)(ctx.At(offset)), n)
}

func (r *Within) open(ctx *parallel.Context) error {
	if err := ctx.Check(r.searchAt); err != nil {
		return err
	}
	r.state, r.ends, r.log = (*withinState)(ctx.At(r.stateAt)), sliceAt[int64](ctx, r.endsAt, r.M), sliceAt[pair](ctx, r.logAt, r.logRoom)
	if r.Radii != nil {
		r.limits = sliceAt[float64](ctx, r.limitsAt, r.M)
	}
	return nil
}

func (r *Within) seal() int64 { return int64(r.M)<<32 ^ int64(r.N) ^ 0x676f6b65726e2132 }

// Count finds how many points each query has, and returns their total.
func (r *Within) Count(ctx *parallel.Context) (total int, err error) {
	if err := r.open(ctx); err != nil {
		return 0, err
	}
	r.state.seal = 0
	r.state.logged.Store(0)
	err = parallel.SplitWith(ctx, r.M, 1, r.M*(1+20*min(len(r.limits), 1)), r, (*Within).startCounts)
	if err == nil && r.N > 0 {
		err = r.run(ctx, (*counting)(r), r.searchAt, false)
	}
	if err != nil {
		return 0, err
	}
	for _, n := range r.ends {
		total += int(n)
	}
	r.state.seal = r.seal()
	return total, nil
}

// startCounts clears the counts of queries [lo, hi), and turns their radii into limits.
// It panics with an error if one is bad.
func (r *Within) startCounts(w *parallel.Worker, lo, hi int) {
	clear(r.ends[lo:hi])
	if r.limits == nil {
		return
	}
	radii := gemm.Matrix{Data: r.Radii.Data, Type: r.Radii.Type}
	if len(r.Radii.Strides) > 0 {
		radii.Col = r.Radii.Strides[0]
	}
	gemm.Convert(w, gemm.Contiguous(unsafe.Pointer(&r.limits[lo]), array.Float64, hi-lo), radii.From(0, lo), 1, hi-lo, array.Auto)
	for row := lo; row < hi; row++ {
		var err error
		if r.limits[row], err = r.limitFor(r.limits[row]); err != nil {
			panic(err)
		}
	}
}

func (r *Within) reopen(ctx *parallel.Context) error {
	if err := r.open(ctx); err != nil {
		return err
	}
	if r.state.seal != r.seal() {
		return array.BadValue.Errorf("the workspace does not hold the counts of this search; count first")
	}
	return nil
}

// Counts writes what Count found for each query to out, which has M elements.
func (r *Within) Counts(ctx *parallel.Context, out *array.View) error {
	if err := r.reopen(ctx); err != nil || r.M == 0 {
		return err
	}
	return strided.Copy(ctx, out, ctx.Arena.Contiguous(unsafe.Pointer(&r.ends[0]), out.Type, out.Shape))
}

// Total returns what Count did.
func (r *Within) Total(ctx *parallel.Context) (total int, err error) {
	if err := r.reopen(ctx); err != nil {
		return 0, err
	}
	for _, n := range r.ends {
		total += int(n)
	}
	return total, nil
}

// ListingCost estimates the nanoseconds for writing and sorting so many pairs.
func ListingCost(pairs int) int { return min(array.Product(pairs, 30), 1<<60) }

// Run follows Count, once. The first two results have Total elements, and the third M+1.
func (r *Within) Run(ctx *parallel.Context, distances, indices, offsets *array.View) error {
	if err := r.reopen(ctx); err != nil {
		return err
	}
	r.state.seal = 0
	r.cursors = sliceAt[int64](ctx, r.cursorsAt, r.M)
	r.distances, r.indices = resultIn(ctx.Arena, distances), resultIn(ctx.Arena, indices)
	end := int64(0)
	*(*int64)(offsets.Data) = 0
	for row, n := range r.ends {
		r.cursors[row], end = end, end+n
		r.ends[row], *(*int64)(unsafe.Add(offsets.Data, (row+1)*offsets.Strides[0])) = end, end
	}
	var err error
	switch logged := int(r.state.logged.Load()); {
	case end == 0:
		return nil
	case r.logRoom > 0 && logged <= r.logRoom:
		err = parallel.SplitWith(ctx, logged, 1, 10*logged, r, (*Within).replay)
	default:
		r.cost += ListingCost(int(end)) / 2
		err = r.run(ctx, (*listing)(r), r.searchAt, !r.mayGiveUp())
	}
	if err != nil {
		return err
	}
	return parallel.SplitWith(ctx, r.M, 1, ListingCost(int(end))/2+r.M, r, (*Within).sortRows)
}

// errChanged ends a second pass that does not find what the first did.
var errChanged = array.BadValue.Errorf("an input has changed during the call")

// place writes a pair at a cursor, which it has taken.
func (r *Within) place(cursor int64, p pair) {
	if cursor >= r.ends[p.query] {
		panic(errChanged)
	}
	r.set(int(cursor), r.distance(p.score), p.point)
}

func (r *Within) distanceAt(i int) gemm.Vector {
	return gemm.Vector{Data: unsafe.Add(r.distances.data, i*r.distances.col), Size: r.Result.Size()}
}

func (r *Within) indexAt(i int) *int { return (*int)(unsafe.Add(r.indices.data, i*r.indices.col)) }

func (r *Within) get(i int) entry { return entryOf(r.distanceAt(i).Get(0), *r.indexAt(i)) }

func (r *Within) set(i int, distance float64, index int) {
	r.distanceAt(i).Set(0, distance)
	*r.indexAt(i) = index
}

func (r *Within) replay(_ *parallel.Worker, lo, hi int) {
	for _, p := range r.log[lo:hi] {
		r.place(atomic.AddInt64(&r.cursors[p.query], 1)-1, p)
	}
}
