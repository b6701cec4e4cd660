package neighbors

import (
	"math"

	"gokern/internal/bitmap"
	"gokern/internal/pairwise"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// score fills the tile, with NaN for the points that are hidden.
func (t *scanner) score(s pairwise.Scorer) {
	if s.Score(); t.allowed == nil {
		return
	}
	hides := false
	for i := 0; i < t.points.Len; i += 64 {
		word := ^bitmap.WordAt(t.allowed, t.points.First+i) & (1<<min(t.points.Len-i, 64) - 1)
		if hides = hides || word != 0; t.hiding.Size == 4 {
			spread((*[16][4]float32)(t.hiding.At(i)), word, &nibbles32)
		} else {
			spread((*[16][4]float64)(t.hiding.At(i)), word, &nibbles64)
		}
	}
	if hides {
		t.tiler.Subtract(t.hiding, t.scan.inLanes)
	}
}

// These have NaN for each one of four bits, and 0 for each zero.
var nibbles32, nibbles64 = nibbles[float32](), nibbles[float64]()

func nibbles[T float32 | float64]() (table [16][4]T) {
	for nibble := range table {
		for i := range 4 {
			table[nibble][i] = [...]T{0, T(math.NaN())}[nibble>>i&1]
		}
	}
	return table
}

func spread[T float32 | float64](dst *[16][4]T, word uint64, table *[16][4]T) {
	for i := range dst {
		dst[i], word = table[word&15], word>>4
	}
}

// listSample returns the rows of some allowed points of [lo, hi), as far as a tile can gather them.
func (t *scanner) listSample(lo, hi int) []int {
	const most = 1 << 14
	rows, step := parallel.Make[int](t.w, most)[:0], max(sampleStep, array.Ceil(hi-lo, most))
	for i := nextAllowed(t.allowed, lo, hi); i < hi && t.gatherable > 0; i = nextAllowed(t.allowed, i+step, hi) {
		if rows = append(rows, i); t.search.gathers {
			rows[len(rows)-1] = t.search.chosen[i]
		}
	}
	return rows
}
