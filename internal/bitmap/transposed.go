package bitmap

import (
	"sync/atomic"

	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// An array that is dense along an outer axis, as one in Fortran order is, would
// cost a cache line per element in C order. So it is read along that axis, and
// the bits are transposed instead, 64 by 64.

// tileWords is a tile's length along the dense axis: long enough to stream.
const tileWords = 32

// denseAxis returns the loop to read along, or -1 to read in C order.
func denseAxis(nest array.Nest) int {
	outer, last := nest.Pop()
	axis, step := -1, array.Abs(last.A)
	for i, l := range outer {
		if l.A != 0 && array.Abs(l.A) < step && l.N >= 16 && nest[i+1:].Len() >= 16 {
			axis, step = i, array.Abs(l.A)
		}
	}
	return axis
}

// A transposition fills dst in tiles of 64 lines, which run along the dense loop.
type transposition struct {
	*Source
	dst          []uint64
	outer, inner array.Nest // the loops around the dense one, and within it
	dense        array.Nest // that loop alone
	lines        array.Nest // inner, and then dense
	width        int        // the length of inner
	across, down int        // in tiles
}

func (s *Source) fillTransposed(ctx *parallel.Context, dst []uint64, axis int) error {
	t := array.New[transposition](ctx.Arena)
	*t = transposition{Source: s, dst: dst, outer: s.Nest[:axis], dense: s.Nest[axis : axis+1], inner: s.Nest[axis+1:]}
	t.lines = append(append(ctx.Arena.Nest(len(t.inner)+1), t.inner...), t.dense...)
	t.width = t.inner.Len()
	t.across, t.down = array.Ceil(t.width, 64), array.Ceil(t.dense.Len(), 64*tileWords)
	if t.width%64 != 0 {
		if err := parallel.SplitWith(ctx, len(dst), 1, len(dst)/4, t, (*transposition).clear); err != nil {
			return err
		}
	}
	line := s.Part(0, t.dense)
	cost := line.Cost(s.Nest.Len()) + 4*len(dst)
	return parallel.SplitWith(ctx, t.outer.Len()*t.down*t.across, 1, cost, t, (*transposition).fill)
}

func (t *transposition) clear(_ *parallel.Worker, lo, hi int) { clear(t.dst[lo:hi]) }

// fill does tiles [lo, hi).
func (t *transposition) fill(w *parallel.Worker, lo, hi int) {
	length := t.dense.Len()
	tile := parallel.Make[uint64](w, 64*tileWords+1)
	for n := lo; n < hi; n++ {
		o, top, left := n/t.across/t.down, n/t.across%t.down*64*tileWords, n%t.across*64
		rows, cols := min(64*tileWords, length-top), min(64, t.width-left)
		offset, pitch := t.outer.At(o).A, 64*tileWords
		if length < longRow { // gathered together, short lines overlap their cache misses
			pitch = length
			lines := t.Part(offset, t.lines)
			lines.Fill(w, tile, left*pitch, (left+cols)*pitch)
		} else {
			for j := range cols {
				line := t.Part(offset+t.inner.At(left+j).A, t.dense)
				line.Fill(w, tile[j*tileWords:], top, top+rows)
			}
		}
		for i := 0; i < rows; i += 64 {
			var square [64]uint64
			for j := range cols {
				square[j] = WordAt(tile, j*pitch+i)
			}
			transpose(&square)
			for k, word := range square[:min(64, rows-i)] {
				if bit := (o*length+top+i+k)*t.width + left; t.width%64 == 0 {
					t.dst[bit/64] = word
				} else {
					deposit(t.dst, bit, word)
				}
			}
		}
	}
}

// deposit adds word to dst at any bit. Neighbouring tiles share words.
func deposit(dst []uint64, bit int, word uint64) {
	if low := word << (bit % 64); low != 0 {
		atomic.OrUint64(&dst[bit/64], low)
	}
	if high := word >> (64 - bit%64); high != 0 {
		atomic.OrUint64(&dst[bit/64+1], high)
	}
}

// transpose swaps the off-diagonal quarters of a bit matrix, then of each
// quarter, and so on.
func transpose(m *[64]uint64) {
	swapQuarters(m, 32, 0x00000000ffffffff)
	swapQuarters(m, 16, 0x0000ffff0000ffff)
	swapQuarters(m, 8, 0x00ff00ff00ff00ff)
	swapQuarters(m, 4, 0x0f0f0f0f0f0f0f0f)
	swapQuarters(m, 2, 0x3333333333333333)
	swapQuarters(m, 1, 0x5555555555555555)
}

func swapQuarters(m *[64]uint64, side uint, left uint64) {
	for i := uint(0); i < 64; i = (i + side + 1) &^ side {
		j := (i + side) % 64
		t := (m[i]>>side ^ m[j]) & left
		m[i] ^= t << side
		m[j] ^= t
	}
}
