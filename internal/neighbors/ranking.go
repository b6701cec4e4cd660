package neighbors

import (
	"math"
	"unsafe"

	"gokern/internal/gemm"
	"gokern/internal/kdtree"
	"gokern/internal/simd"
	"gokern/pkg/array"
)

// A ranking is the least few scores of each query in the lanes, in order, and the points
// that have them. A place that is not taken has the index kdtree.NoIndex.
type ranking struct {
	scores, indices      gemm.Vector
	places, width, pitch int
}

// newRanking returns one in which every place starts as limit(q), in scratch memory.
func (b *block) newRanking(places int, limit func(q int) float64) ranking {
	s := b.search
	width, pitch := b.lanes()
	r := ranking{gemm.NewVector(b.w, s.Work, places*pitch), gemm.NewVector(b.w, s.Work, places*pitch), places, width, pitch}
	for q := range pitch {
		r.scores.Set(q, math.Inf(-1))
		r.indices.SetInt(q, kdtree.NoIndex)
		if q < len(b.rows) {
			r.scores.Set(q, limit(q))
		}
	}
	for _, v := range [...]gemm.Vector{r.scores, r.indices} {
		row := pitch * v.Size
		all := unsafe.Slice((*byte)(v.Data), places*row)
		for done := row; done < len(all); done *= 2 {
			copy(all[done:], all[:done])
		}
	}
	return r
}

// add ranks the first n rows of scores, each plus its bias, as the points from base on.
func (r *ranking) add(arith *simd.Arithmetic, scores gemm.Matrix, biases gemm.Vector, n, base int) {
	arith.Rank(simd.Elementwise{A: scores.Data, B: r.scores.Data, C: r.indices.Data, U: biases.Data, M: n, N: r.width,
		ARow: scores.Row, BRow: r.pitch * r.scores.Size, URow: biases.Size}, r.places, base)
}

// conclude is adopt for a ranking of the exact scores of all the points. Mostly those can be stored as they are.
func (b *best) conclude(r ranking, base int) {
	if b.delivered = b.out != nil && !b.shared && b.out.storesRankings(r.places) && b.out.storeRanking(b.block, &r, base); !b.delivered {
		b.adopt(r, base)
	}
}

// adopt makes a ranking, whose indices count from base, the candidates.
func (b *best) adopt(r ranking, base int) {
	for q := range b.rows {
		list, n := b.entries[q*b.room:][:r.places], 0
		for at := q; n < len(list) && r.indices.Int(at) != kdtree.NoIndex; at += r.pitch {
			list[n] = entryOf(r.scores.Get(at), base+r.indices.Int(at))
			n++
		}
		b.counts[q] = n
	}
}

// storesRankings reports whether the best of so many places are all that the results are made of.
func (n *Nearest) storesRankings(places int) bool {
	return n.width == 0 && n.Radius == nil && !n.mending && places == n.wanted && n.K <= n.N
}

// storeRanking is store for every query of a block, with the roots taken in the lanes. It declines a
// ranking that has an empty place or a doubtful distance.
func (n *Nearest) storeRanking(b *block, r *ranking, base int) bool {
	defer b.w.Release(b.w.Mark())
	distances := r.scores
	if n.Root || n.Finish != nil || n.Work != n.Output {
		distances = gemm.NewVector(b.w, n.Output, r.places*r.pitch)
		n.setDistances(distances, r.scores, r.places*r.pitch)
	}
	switch {
	case n.Work == array.Float32:
		return storeColumns[float32, int32](n, b, r, distances.Data, base)
	case n.Output == array.Float32:
		return storeColumns[float32, int64](n, b, r, distances.Data, base)
	}
	return storeColumns[float64, int64](n, b, r, distances.Data, base)
}

func storeColumns[T float32 | float64, I int32 | int64](n *Nearest, b *block, r *ranking, data unsafe.Pointer, base int) bool {
	distances, indices := unsafe.Slice((*T)(data), r.places*r.pitch), unsafe.Slice((*I)(r.indices.Data), r.places*r.pitch)
	last := (r.places - 1) * r.pitch
	for q := range b.rows {
		if indices[last+q] == kdtree.NoIndex {
			return false
		}
		first := q
		if n.Self && b.search.id(base+int(indices[q])) == n.ownID(b.rows[q]) {
			first = min(q+r.pitch, last+q)
		}
		if n.doubts() && (float64(distances[first]) < n.least || float64(distances[last+q]) > n.most) {
			return false
		}
	}
	ids, offset := b.search.ids, b.search.segment.First
	for q, query := range b.rows {
		row, own := b.matrix*n.M+query, n.ownID(query)
		to, toIndex := n.distances.row(row), n.indices.row(row)
		for at, place := q, 0; place < n.K; at += r.pitch {
			id := base + int(indices[at])
			if ids != nil {
				id = ids[id]
			}
			if id += offset; id != own {
				*(*T)(unsafe.Add(to, place*n.distances.col)), *(*int)(unsafe.Add(toIndex, place*n.indices.col)) = distances[at]+0, id // -0 becomes 0
				place++
			}
		}
	}
	return true
}
