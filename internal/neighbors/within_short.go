package neighbors

import (
	"unsafe"

	"gokern/internal/gemm"
	"gokern/internal/simd"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// A shortRow is a few results on their way to their places. It is sorted by comparing all its pairs
// in float32, which has no branch to mispredict.
type shortRow struct {
	n         int
	distances gemm.Vector
	ids       []int
	keys      unsafe.Pointer
	places    *order
}

// An order has a place for each result of a shortRow.
type order [simd.ListRoom]int32

var inOrder = func() (places order) {
	for i := range places {
		places[i] = int32(i)
	}
	return places
}()

// mostPlaces returns the longest row for which all the pairs cost less than sortEntries.
func mostPlaces() int { return min(16*simd.Active().F32.Lanes, simd.MaxPlaces) }

func (r *Within) newShortRow(w *parallel.Worker) (row shortRow) {
	row.distances, row.ids = gemm.NewVector(w, r.Output, simd.ListRoom), parallel.Make[int](w, simd.ListRoom)
	row.keys, row.places = w.Alloc(4*simd.MaxPlaces), &parallel.Make[order](w, 1)[0]
	return row
}

// putSorted writes a row to the results from start on, in order of distance and id.
func (r *Within) putSorted(w *parallel.Worker, row *shortRow, start int) {
	set, keys := simd.Active(), row.distances.Data
	if r.Output == array.Float64 {
		keys = row.keys
		set.Convert[array.Float64][array.Float32](keys, row.distances.Data, row.n)
	}
	w.Pace(row.n)
	set.Places(&row.places[0], keys, row.n)
	sum := r.put(row, start, row.places)
	if allDiffer := sum == row.n*(row.n-1)/2; allDiffer {
		return
	}
	// Equal keys have shared a place. Side by side, they leave little for an insertion sort.
	defer w.Release(w.Mark())
	list, taken := parallel.Make[entry](w, row.n), parallel.Make[int32](w, row.n)
	clear(taken)
	for i, place := range row.places[:row.n] {
		list[place+taken[place]] = entryOf(row.distances.Get(i), row.ids[i])
		taken[place]++
	}
	insert(w, list, list)
	for i, e := range list {
		r.set(start+i, e.value(), e.index)
	}
}

// put writes a row to the results, at start plus places, and returns the sum of those.
func (r *Within) put(row *shortRow, start int, places *order) (sum int) {
	distances, indices := r.distanceAt(start).Data, unsafe.Pointer(r.indexAt(start))
	scatter(indices, r.indices.col, row.ids[:row.n], places)
	if r.Output == array.Float32 {
		return scatter(distances, r.distances.col, unsafe.Slice((*float32)(row.distances.Data), row.n), places)
	}
	return scatter(distances, r.distances.col, unsafe.Slice((*float64)(row.distances.Data), row.n), places)
}

func scatter[T any](dst unsafe.Pointer, stride int, src []T, places *order) (sum int) {
	for i, place := range places[:len(src)] {
		*(*T)(unsafe.Add(dst, int(place)*stride)) = src[i]
		sum += int(place)
	}
	return sum
}
