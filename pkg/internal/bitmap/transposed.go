package bitmap

import (
	"slices"
	"sync/atomic"
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// An array that is dense along an outer axis, as one in Fortran order is, would
// cost a cache line per element in C order. So it is read along that axis, and
// the bits are transposed instead, 64 by 64.

// tileWords is a tile's length along the dense axis: long enough to stream.
const tileWords = 32

// denseAxis returns the loop to read along, or -1 to read in C order.
func (s *Source) denseAxis() int {
	outer, last := s.Nest.Pop()
	axis, step := -1, array.Abs(last.A)
	for i, l := range outer {
		if l.A != 0 && array.Abs(l.A) < step && l.N >= 16 && s.Nest[i+1:].Len() >= 16 {
			axis, step = i, array.Abs(l.A)
		}
	}
	return axis
}

func (s *Source) fillTransposed(ctx *parallel.Context, dst []uint64, axis int) error {
	outer, dense, inner := s.Nest[:axis], s.Nest[axis], s.Nest[axis+1:]
	width := inner.Len()
	across, down := array.Ceil(width, 64), array.Ceil(dense.N, 64*tileWords)
	aligned := width%64 == 0
	if !aligned {
		err := ctx.Split(len(dst), 1, len(dst)/4, func(_ *parallel.Worker, lo, hi int) { clear(dst[lo:hi]) })
		if err != nil {
			return err
		}
	}
	line := Source{s.Test, nil, s.Nest[axis : axis+1]}
	lines := append(slices.Clone(inner), dense)
	return ctx.Split(outer.Len()*down*across, 1, line.Cost(s.Nest.Len())+4*len(dst), func(w *parallel.Worker, lo, hi int) {
		line, tile := line, parallel.Make[uint64](w, 64*tileWords+1)
		for t := lo; t < hi; t++ {
			o, top, left := t/across/down, t/across%down*64*tileWords, t%across*64
			rows, cols := min(64*tileWords, dense.N-top), min(64, width-left)
			data, pitch := unsafe.Add(s.Data, outer.At(o).A), 64*tileWords
			if dense.N < longRow { // gathered together, short lines overlap their cache misses
				pitch = dense.N
				(&Source{s.Test, data, lines}).Fill(w, tile, left*pitch, (left+cols)*pitch)
			} else {
				for j := range cols {
					line.Data = unsafe.Add(data, inner.At(left+j).A)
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
					if bit := (o*dense.N+top+i+k)*width + left; aligned {
						dst[bit/64] = word
					} else {
						deposit(dst, bit, word)
					}
				}
			}
		}
	})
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
