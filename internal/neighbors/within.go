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
	Radius float64
	Radii  *array.View // if set, a radius for each query, or a scalar for all, in its place

	// The parts of the workspace.
	stateAt, limitsAt, endsAt, cursorsAt, logAt int
	logRoom                                     int

	longRow            int // from this length on all threads sort a row
	lists              bool
	counted            atomic.Int64 // the pairs so far
	state              *withinState
	ends, cursors      []int64 // of each query's results; ends are counts during the first pass
	log                []pair
	distances, indices result
}

// withinState is what the first pass leaves for the second.
type withinState struct {
	seal             int64 // follows from the sizes, once the pass is complete
	rescaled, doubts bool
	limit            float64
	logged           atomic.Int64
}

type pair struct {
	query, point int
	distance     float64
}

const (
	// The log holds one pair in logShare, and at most maxLog. With more, finding them is the
	// lesser part of the work.
	logShare = 32
	maxLog   = 1 << 20

	// logChunk pairs are logged at a time.
	logChunk = 256
)

// Plan adds the workspace and the cost to p. lists says that Run is to follow Count.
func (r *Within) Plan(arena *array.Arena, p *array.Plan, lists bool) error {
	if r.Radii == nil {
		if err := r.checkRadius(r.Radius); err != nil {
			return err
		}
	}
	points := r.N
	r.plan(arena, p)
	r.stateAt, r.endsAt = p.Reserve(1, int(unsafe.Sizeof(withinState{}))), p.Reserve(r.M, 8)
	if r.radiiDiffer() {
		r.limitsAt = p.Reserve(r.M, 8)
	}
	if r.lists = lists; lists {
		r.cursorsAt = p.Reserve(r.M, 8)
		if r.scans {
			r.logRoom = min(array.Product(r.M, points)/logShare, maxLog)
		}
		r.logAt = p.Reserve(r.logRoom, int(unsafe.Sizeof(pair{})))
	}
	r.reserve(p)
	return nil
}

func (r *Within) radiiDiffer() bool { return r.Radii != nil && len(r.Radii.Strides) > 0 }

func sliceAt[T any](ctx *parallel.Context, offset, n int) []T {
	if n == 0 {
		return nil
	}
	return unsafe.Slice((*T)(ctx.At(offset)), n)
}

func (r *Within) locate(ctx *parallel.Context) error {
	if err := ctx.Check(r.passAt); err != nil {
		return err
	}
	r.state, r.ends, r.log = (*withinState)(ctx.At(r.stateAt)), sliceAt[int64](ctx, r.endsAt, r.M), sliceAt[pair](ctx, r.logAt, r.logRoom)
	if r.radiiDiffer() {
		r.limits = sliceAt[float64](ctx, r.limitsAt, r.M)
	}
	return nil
}

func (r *Within) seal() int64 { return int64(r.M)<<32 ^ int64(r.IDs) ^ 0x676f6b65726e2132 }

// Count finds how many points each query has, and returns their total.
func (r *Within) Count(ctx *parallel.Context) (total int, err error) {
	if err := r.locate(ctx); err != nil {
		return 0, err
	}
	r.state.seal = 0
	r.state.logged.Store(0)
	clear(r.ends)
	if err = r.open(ctx, false); err == nil {
		err = r.chooseScores(ctx)
	}
	if err == nil {
		_, err = r.run(ctx, (*counting)(r), 0, false)
	}
	if err != nil {
		return 0, err
	}
	for _, n := range r.ends {
		total += int(n)
	}
	r.state.seal, r.state.limit = r.seal(), r.limit
	return total, nil
}

// chooseScores sets the limits. It rescales if plain sums may not show what is within them.
func (r *Within) chooseScores(ctx *parallel.Context) error {
	if err := r.settleDoubts(ctx); err != nil {
		return err
	}
	r.state.rescaled, r.state.doubts = false, r.doubts()
	if err := r.setLimits(ctx); err != nil || !r.wrong.Swap(false) {
		return err
	}
	if moderate, err := r.moderate(ctx); moderate || err != nil {
		return err
	}
	r.rescale()
	r.state.rescaled = true
	return r.setLimits(ctx)
}

// setLimits turns the radii into limits. It sets wrong if plain sums do not separate by one.
func (r *Within) setLimits(ctx *parallel.Context) error {
	switch {
	case r.radiiDiffer():
		return parallel.SplitWith(ctx, r.M, 1, 20*r.M, r, (*Within).convertRadii)
	case r.Radii != nil:
		return parallel.RunWith(ctx, 1, 1, r, (*Within).convertRadius)
	}
	r.limit = r.checkedLimit(r.Radius)
	return nil
}

func (r *Within) convertRadius(w *parallel.Worker, _ int) {
	gemm.Convert(w, gemm.Contiguous(unsafe.Pointer(&r.limit), array.Float64, 1), gemm.Matrix{Data: r.Radii.Data, Type: r.Radii.Type}, 1, 1, array.Auto)
	r.limit = r.checkedLimit(r.limit)
}

// checkedLimit panics with an error if a radius is bad.
func (r *Within) checkedLimit(radius float64) float64 {
	if err := r.checkRadius(radius); err != nil {
		panic(err)
	}
	if r.doubts() && !r.separates(radius) {
		r.wrong.Store(true)
	}
	return r.limitFor(radius)
}

// convertRadii does queries [lo, hi).
func (r *Within) convertRadii(w *parallel.Worker, lo, hi int) {
	radii := gemm.Matrix{Data: r.Radii.Data, Type: r.Radii.Type, Col: r.Radii.Strides[0]}
	gemm.Convert(w, gemm.Contiguous(unsafe.Pointer(&r.limits[lo]), array.Float64, hi-lo), radii.From(0, lo), 1, hi-lo, array.Auto)
	for row := lo; row < hi; row++ {
		r.limits[row] = r.checkedLimit(r.limits[row])
	}
}

func (r *Within) reopen(ctx *parallel.Context) error {
	if err := r.locate(ctx); err != nil {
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
		end += n
		r.ends[row], *(*int64)(unsafe.Add(offsets.Data, (row+1)*offsets.Strides[0])) = end, end
	}
	if end == 0 {
		return nil
	}
	if err := r.open(ctx, true); err != nil {
		return err
	}
	if r.state.rescaled {
		r.rescale()
	} else if !r.state.doubts {
		r.trustAll()
	}
	r.limit = r.state.limit
	if err := r.list(ctx, true); err != nil || !r.wrong.Load() {
		return err
	}
	// The same points are within the radius, but some distances are not right.
	r.rescale()
	if err := r.setLimits(ctx); err != nil {
		return err
	}
	return r.list(ctx, false)
}

// list writes and sorts the results. follows says that the workspace is as Count has left it.
func (r *Within) list(ctx *parallel.Context, follows bool) (err error) {
	r.cursors[0] = 0
	copy(r.cursors[1:], r.ends)
	cost := ListingCost(int(r.ends[r.M-1])) / 2
	if logged := int(r.state.logged.Load()); follows && r.logRoom > 0 && logged <= r.logRoom {
		err = parallel.SplitWith(ctx, logged, 1, 10*logged, r, (*Within).replay)
	} else {
		_, err = r.run(ctx, (*listing)(r), cost, follows)
	}
	if err != nil {
		return err
	}
	return r.sort(ctx, cost)
}

// errChanged ends a second pass that does not find what the first did.
var errChanged = array.BadValue.Errorf("an input has changed during the call")

// place writes a pair at a cursor, which it has taken.
func (r *Within) place(cursor int64, p pair) {
	if cursor >= r.ends[p.query] {
		panic(errChanged)
	}
	r.set(int(cursor), p.distance, p.point)
}

func (r *Within) distanceAt(i int) gemm.Vector {
	return gemm.Vector{Data: unsafe.Add(r.distances.data, i*r.distances.col), Size: r.Output.Size()}
}

func (r *Within) indexAt(i int) *int { return (*int)(unsafe.Add(r.indices.data, i*r.indices.col)) }

func (r *Within) get(i int) entry { return entryOf(r.distanceAt(i).Get(0), *r.indexAt(i)) }

func (r *Within) set(i int, distance float64, index int) {
	r.distanceAt(i).Set(0, distance)
	*r.indexAt(i) = index
}

func (r *Within) replay(_ *parallel.Worker, lo, hi int) { r.placeAll(r.log[lo:hi]) }

// placeAll writes pairs whose queries other threads may have too. Each run of one query takes its places at once.
func (r *Within) placeAll(pairs []pair) {
	for len(pairs) > 0 {
		n := 1
		for n < len(pairs) && pairs[n].query == pairs[0].query {
			n++
		}
		cursor := atomic.AddInt64(&r.cursors[pairs[0].query], int64(n)) - int64(n)
		for i, p := range pairs[:n] {
			r.place(cursor+int64(i), p)
		}
		pairs = pairs[n:]
	}
}

// checkMemory panics with an error once so many pairs are more than the machine could hold.
func (r *Within) checkMemory(pairs int64) {
	if bytes, most := float64(pairs)*float64(r.Output.Size()+8), float64(parallel.MemoryBytes()); bytes > most {
		panic(array.NoMemory.Errorf("more than %d pairs are within the radius, and would not fit in this machine's %.1f GB of memory; "+
			"use a smaller radius, fewer queries at a time, or count_within", pairs, most/1e9))
	}
}
