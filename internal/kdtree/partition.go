package kdtree

import (
	"math"
	"math/bits"
	"unsafe"

	"gokern/internal/gemm"
	"gokern/pkg/parallel"
)

// A partition finds its pivots by counting, which is one vector pass over one column, and
// only then moves rows. It need not be exact, since boxes are measured afterwards: it
// brackets the median, and rows within the bracket may end up on either side.

const (
	// bracketShare is the part of a node that the bracket may hold. The halves
	// overlap by about as much of its width.
	bracketShare = 32

	// maxRounds ends the search for a bracket on data that defeats it.
	maxRounds = 40
)

// A bound is a pivot, and how many values are at most that.
type bound struct {
	pivot float64
	count int
}

// partition moves the rows of [lo, hi) that have the least values of a column, which lie
// from low to high, to before middle.
func (c *cutter) partition(column gemm.Vector, lo, middle, hi int, low, high float64) {
	below, above := c.bracket(column, lo, hi, middle-lo, low, high)
	if below.count < middle-lo && above.count < hi-lo {
		c.exchange(column, lo, middle, hi, above.pivot)
	}
	if above.count > middle-lo && below.count > 0 {
		c.exchange(column, lo, middle, hi, below.pivot)
	}
}

// bracket returns bounds whose counts enclose rank. It interpolates, and whenever
// that does badly takes a random value as quickselect would.
func (c *cutter) bracket(column gemm.Vector, lo, hi, rank int, low, high float64) (below, above bound) {
	below, above = bound{column.Next(low, math.Inf(-1)), 0}, bound{high, hi - lo}
	tolerance, random := (hi-lo)/bracketShare, uint64(lo)
	for round, stalled := 0, 0; round < maxRounds; round++ {
		width := above.count - below.count
		if width <= tolerance || below.count == rank || above.count == rank {
			break
		}
		// Aiming past the rank, toward the farther bound, brings that one in.
		aim := float64(rank-below.count) + math.Copysign(float64(tolerance)/2, float64(above.count+below.count-2*rank))
		c.pivot.Set(0, below.pivot+(above.pivot-below.pivot)*aim/float64(width))
		if stalled >= 2 || !between(c.pivot.Get(0), below, above) {
			c.pivot.Set(0, sample(column, lo, hi, below, above, &random))
			if !between(c.pivot.Get(0), below, above) { // the bracket holds one value
				break
			}
		}
		next := bound{c.pivot.Get(0), c.countAtMost(c.w, column, lo, hi, c.pivot)}
		if next.count <= rank {
			below = next
		} else {
			above = next
		}
		if 4*(above.count-below.count) > 3*width {
			stalled++
		}
	}
	return below, above
}

func between(x float64, below, above bound) bool {
	return x < above.pivot && (x > below.pivot || below.count == 0 && x == below.pivot && math.IsInf(x, -1))
}

// sample returns a random value within the bracket. For the upper bound it returns the
// number just under that, which shows how many values are equal to it.
func sample(column gemm.Vector, lo, hi int, below, above bound, state *uint64) float64 {
	for range 16 * bracketShare {
		*state = *state*6364136223846793005 + 1442695040888963407
		i, _ := bits.Mul64(*state, uint64(hi-lo))
		x := column.Get(lo + int(i))
		if between(x, below, above) {
			return x
		}
		if x == above.pivot {
			break
		}
	}
	return column.Next(above.pivot, math.Inf(-1))
}

// A blockBits has a bit for each row of a block.
type blockBits [blockRows / 64]uint64

// classify returns a bit for each of n rows from lo on: whether its value is at most pivot, or if
// flip has all ones, whether it is not.
func (b *builder) classify(room *blockBits, column gemm.Vector, lo, n int, pivot gemm.Vector, flip uint64) []uint64 {
	b.arith.Classify((*uint32)(unsafe.Pointer(room)), column.At(lo), (n+31)/32, pivot.Data)
	words := room[:(n+63)/64]
	for i := range words {
		words[i] ^= flip
	}
	words[len(words)-1] &= math.MaxUint64 >> (-n & 63)
	return words
}

func (b *builder) countAtMost(w *parallel.Worker, column gemm.Vector, lo, hi int, pivot gemm.Vector) (count int) {
	defer w.Release(w.Mark())
	room := (*blockBits)(w.Alloc(blockRows / 8))
	for ; lo < hi; lo += blockRows {
		for _, word := range b.classify(room, column, lo, min(blockRows, hi-lo), pivot, 0) {
			count += bits.OnesCount64(word)
		}
	}
	return count
}

// exchange swaps rows before middle that are above pivot with later ones that are not, until
// either side has none left.
func (c *cutter) exchange(column gemm.Vector, lo, middle, hi int, pivot float64) {
	defer c.w.Release(c.w.Mark())
	c.pivot.Set(0, pivot)
	room := (*blockBits)(c.w.Alloc(blockRows / 8))
	next, end := [2]int{lo, middle}, [2]int{middle, hi}
	var waiting [2][]int32
	for {
		for side, flip := range [2]uint64{math.MaxUint64, 0} {
			for len(waiting[side]) == 0 {
				n := min(blockRows, end[side]-next[side])
				if n == 0 {
					return
				}
				waiting[side] = positions(c.moves[side], c.classify(room, column, next[side], n, c.pivot, flip), next[side])
				next[side] += n
			}
		}
		n := min(len(waiting[0]), len(waiting[1]))
		c.w.Pace(n * c.D)
		c.swap(waiting[0][:n], waiting[1][:n])
		waiting[0], waiting[1] = waiting[0][n:], waiting[1][n:]
	}
}

// positions stores first plus the position of each one.
func positions(room []int32, words []uint64, first int) []int32 {
	n := 0
	for i, word := range words {
		for base := int32(first + 64*i); word != 0; word &= word - 1 {
			room[n] = base + int32(bits.TrailingZeros64(word))
			n++
		}
	}
	return room[:n]
}

// swap exchanges each row of a with that row of b.
func (t *Tree) swap(a, b []int32) {
	for k := range t.D + 1 {
		if t.Points.Row == 4 {
			swapItems[uint32](t.Points.At(0, k), a, b)
		} else {
			swapItems[uint64](t.Points.At(0, k), a, b)
		}
	}
}

func swapItems[T uint32 | uint64](column unsafe.Pointer, a, b []int32) {
	size := int(unsafe.Sizeof(T(0)))
	for n, i := range a {
		x, y := (*T)(unsafe.Add(column, int(i)*size)), (*T)(unsafe.Add(column, int(b[n])*size))
		*x, *y = *y, *x
	}
}
