// Package kdtree is a k-d tree in a flat buffer, for the kernels of simd.Tree.
//
// Each cut halves a node along its widest axis, at a multiple of the leaf size. So every leaf
// but the last is full, a node is known by its place alone, and no input can unbalance the
// tree. Boxes are kept for every fourth level, sixteen to a group, which one kernel call tests.
package kdtree

import (
	"math/bits"
	"unsafe"

	"gokern/internal/gemm"
	"gokern/internal/simd"
	"gokern/pkg/array"
)

const (
	leafSize = simd.LeafSize
	fanout   = simd.Fanout

	// MaxPoints keeps an index, read as a float32, a finite number.
	MaxPoints = 1 << 30

	// MaxDepth is the most coordinates that a point may have.
	MaxDepth = 64

	maxHeight = 7 // 32 × 16^7 > MaxPoints
	alignment = 64
)

// A Tree views memory that holds one. The zero value is not usable.
type Tree struct {
	// Points has a row for each point, in the tree's order, and contiguous columns. Column D
	// has the row's original index. Rows with a NaN are not in the tree: see Stray.
	Points gemm.Matrix
	N, D   int

	ordered *int // how many rows have no NaN
	height  int
	groups  [maxHeight]unsafe.Pointer // of boxes, from those of the leaves up
	below   [maxHeight]int            // the groups under each level
}

// A Shape says what memory a tree needs.
type Shape struct {
	N, D  int
	DType array.DType

	// Granule, unless it is 0, asks for no boxes, but only for an order in which each run of
	// so many rows is compact. It is a power of two, and at least Arithmetic.Lanes.
	Granule int

	// Aligned says that the tree will be read at a multiple of 64 bytes, wherever it is built.
	Aligned bool
}

// columnBytes leaves room for padding after the ordered rows, and for a kernel's last load.
// It is an odd number of pairs of cache lines, so that the columns do not crowd one set.
func (s Shape) columnBytes() int {
	return (array.Ceil((s.N+3*leafSize)*s.DType.Size(), 128) | 1) * 128
}

func groupBytes(d, size int) int { return 2 * (d + 1) * fanout * size }

// levels calls f with the number of groups on each level.
func (s Shape) levels(f func(groups int)) {
	for boxes := array.Ceil(s.N, leafSize); s.Granule == 0; {
		boxes = max(array.Ceil(boxes, fanout), 1)
		f(boxes)
		if boxes == 1 {
			return
		}
	}
}

// Bytes returns the size of the memory, which may have any alignment to 8 bytes.
func (s Shape) Bytes() int {
	return 16 + alignment + (s.D+1)*s.columnBytes() + s.Groups()*groupBytes(s.D, s.DType.Size())
}

// Groups returns the number of groups of boxes.
func (s Shape) Groups() (all int) {
	s.levels(func(groups int) { all += groups })
	return all
}

// Open makes t a view of the tree that Build left in memory, or in memory that was copied here.
func (t *Tree) Open(memory unsafe.Pointer, s Shape) {
	header := (*[2]int)(memory)
	next, size := unsafe.Add(memory, 16+header[1]&(alignment-1)), s.DType.Size()
	*t = Tree{Points: gemm.Matrix{Data: next, Type: s.DType.Type(), Row: size, Col: s.columnBytes()}, N: s.N, D: s.D, ordered: &header[0]}
	below := 0
	s.levels(func(groups int) {
		t.groups[t.height], t.below[t.height] = unsafe.Add(next, (s.D+1)*t.Points.Col+below*groupBytes(s.D, size)), below
		t.height++
		below += groups
	})
}

// Len returns the number of rows that are in the tree. They come first.
func (t *Tree) Len() int { return *t.ordered }

// Stray returns the row of Points that has the i-th of the N - Len rows with a NaN.
func (t *Tree) Stray(i int) int { return array.RoundUp(t.Len(), leafSize) + i }

// Row returns the row of Points that has the i-th of all N, the strays last.
func (t *Tree) Row(i int) int {
	if i < t.Len() {
		return i
	}
	return t.Stray(i - t.Len())
}

// Leaves returns their number.
func (t *Tree) Leaves() int { return array.Ceil(t.Len(), leafSize) }

func (t *Tree) column(k int) gemm.Vector {
	return gemm.Vector{Data: t.Points.At(0, k), Size: t.Points.Row}
}

// Indices returns the original index of each row.
func (t *Tree) Indices() gemm.Vector { return t.column(t.D) }

// spanOf returns the most rows under a box of a level.
func spanOf(level int) int { return leafSize << (4 * level) }

// boxes returns their number on a level.
func (t *Tree) boxes(level int) int {
	return (t.Len() + spanOf(level) - 1) >> bits.TrailingZeros(uint(spanOf(level)))
}

// box returns the place of a box in its group.
func (t *Tree) box(level, i int) unsafe.Pointer {
	return unsafe.Add(t.groups[level], i/fanout*groupBytes(t.D, t.Points.Row)+i%fanout*t.Points.Row)
}

// bounds returns the least and the greatest value of a box along an axis.
func (t *Tree) bounds(box unsafe.Pointer, axis int) (low, high float64) {
	v := gemm.Vector{Data: box, Size: t.Points.Row}
	return v.Get(2 * axis * fanout), v.Get((2*axis + 1) * fanout)
}
