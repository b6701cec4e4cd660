// Package simd holds the micro-kernels: a portable set, which is also their
// specification, and a generated set for each instruction set.
//
// Kernels accept any alignment, count strides in bytes, and touch no memory
// that their contract does not name. They cannot be preempted, so a call should
// cover one cache-sized block.
package simd

//go:generate go run -C gen . ..

import (
	"strings"
	"sync/atomic"
	"unsafe"

	"gokern/pkg/array"
)

// A Set is the kernels of one instruction set. Each field's contract is on the
// portable function of the same name. Arrays of kernels for items of 1, 2, 4, 8
// and 16 bytes are indexed by the logarithm of that size.
type Set struct {
	Name string

	Bits         [5]func(dst *uint64, src unsafe.Pointer, words int, mask uint64) (count int, last uint64)
	Ones         func(src *uint64, words int) int
	CountColumns func(counters *uint8, src *uint64, words, rows int)
	Fields       func(dst unsafe.Pointer, src *uint64, width, groups int)
	Indices      func(dst unsafe.Pointer, src *uint64, words, base, limit int) (done, count int)
	DivMod       func(quo, rem, src unsafe.Pointer, n int, divisor float64)
	Compress     [4]Compressor
	Take, Put    func(Indexed)
	Places       func(places *int32, keys unsafe.Pointer, n int)
	Prefetch     func(p unsafe.Pointer, bytes int) // asks for memory that is soon to be used
	CopyRows     func(dst, src unsafe.Pointer, dstRow, srcRow, rows, bytes int)

	// The portable set lacks these six: its callers' plain loops do as well.

	// Expand is Compress in reverse: it writes only the true items of full, and
	// may read packed up to limit+Slack.
	Expand [4]Compressor
	// Shuffle reads 16 bytes and writes 16, n >= 1 times. Byte i of what it writes
	// is the byte read whose index is byte i of the pattern lo, hi.
	Shuffle func(dst, src unsafe.Pointer, dstStep, srcStep, n int, lo, hi uint64)
	// Pick stores n >= 1 contiguous vectors of Arithmetic.Lanes items of 4 or 8
	// bytes. For each it loads vectors >= 1 vectors, from srcStep after the last, and
	// takes every step-th item of them, counting from item first.
	Pick [4]func(dst, src unsafe.Pointer, srcStep, n, vectors, first, step int)
	// Broadcast fills each row of C with the one item, of 4 or 8 bytes, in that row of A.
	Broadcast [4]func(Elementwise)
	// Transpose makes the rows of src the columns of dst. rows and cols are those
	// of src, and at least TransposeMin.
	Transpose [4]func(dst, src unsafe.Pointer, dstRow, srcRow, rows, cols int)
	// TransposeNarrow is Transpose for rows of 16 to 31 bytes, such as points have,
	// with items of 4 or 8 bytes.
	TransposeNarrow [4]func(dst, src unsafe.Pointer, dstRow, srcRow, rows, cols int)

	// Convert is indexed by source and destination. It holds the conversions that
	// take one step, and no others.
	Convert [array.Opaque][array.Opaque]func(dst, src unsafe.Pointer, n int)

	// Int16Tile is I32's Product tile, but each element is two int16, and a step adds the
	// products of the two pairs. AVX2 has it, and AVX-512 with VNNI.
	Int16Tile func(Block)

	F32, F64, I32, I64     Arithmetic
	Quantised              Quantised
	Quotient               func(Elementwise)
	WideSquares, WideScale func(Elementwise)
	Words                  Words
	Comparisons            Comparisons
	Labels                 Labels

	Tuning
}

// A Compressor moves the true items of some words between their places and a packed run.
type Compressor func(packed, full unsafe.Pointer, mask *uint64, words, limit int) (done, count int)

// TransposeMin returns the shortest side that Transpose takes for items of size bytes.
func TransposeMin(size int) int { return min(32/size, 8) }

// Arithmetic is the kernels that compute in one dtype. They share Lanes and
// Panel, so a set that changes those replaces them all.
type Arithmetic struct {
	Lanes int // elements in a vector
	Panel int // columns in a full tile

	Steps [NumSteps]Kernels
	Maps  [NumMaps]func(Elementwise)

	// DotAndSquare is the Dot of Product for an N of 2, whose second column is the row of A itself.
	DotAndSquare      func(Block)
	ColumnSums, Terms func(Elementwise)

	Permuted func(Permuted) // for floats; the portable set lacks it

	// Triples stores M >= 1 whole vectors at C: the products of A's contiguous rows of three with
	// the three elements of B, BRow apart, bit for bit as Tile would. Only AVX2 needs it.
	Triples func(Elementwise)

	Below, AtMost, Outside, Complement func(s Elementwise, hits *uint32, room int) int
	Affine                             func(Elementwise)
	Rank                               func(s Elementwise, places, base int)
	Threshold                          func(s Elementwise, count int)

	// IntegerAffine is Affine for an a of int32. A set has it if it has Quantised.
	IntegerAffine func(Elementwise)
	// Round16 stores a u as the nearest int16, which must exist. It writes zeros beyond N, to the
	// next multiple of Lanes. A set has it if it has Int16Tile.
	Round16 func(Elementwise)

	// RankShallow is Rank on squared distances that it computes itself, bit for bit
	// as a SqDiff tile would: from the rows of the contiguous M × depth matrix A to the
	// columns of the depth × N matrix U, whose stride is URow. depth is at most
	// TinyDepth. The portable set lacks it, as it would gain nothing.
	RankShallow func(s Elementwise, places, base, depth int)

	Classify func(dst *uint32, src unsafe.Pointer, groups int, pivot unsafe.Pointer)
	Extent   func(box, src unsafe.Pointer, n, columns, column int)
	Trees    [WrappedMaxDiff + 1]Tree // for the steps of the norms
	Farthest Farthest

	Matrices Matrices // for floats
}

// StripRows is a multiple of every tile's height.
const StripRows = 24

// Kernels are the ways to compute a Block with one Step. See Block.
type Kernels struct {
	Rows  int // in a full tile
	Tile  func(Block)
	Dot   func(Block) // nil for the rarer steps
	Tiny  func(Block) // likewise
	Pairs func(Block) // likewise, and for integers
}

// In returns the kernels that compute in d: float32, float64, int32 or int64.
func (s *Set) In(d array.DType) *Arithmetic {
	switch d {
	case array.Float32:
		return &s.F32
	case array.Float64:
		return &s.F64
	case array.Int32:
		return &s.I32
	}
	return &s.I64
}

var (
	supported = hostSets(portable())
	active    atomic.Pointer[Set]
)

func init() { active.Store(supported[len(supported)-1]) }

// Supported returns the sets that this CPU can run, slowest first.
func Supported() []*Set { return supported }

// Names returns the names of the supported sets.
func Names() (names []string) {
	for _, s := range supported {
		names = append(names, s.Name)
	}
	return names
}

// Active returns the set in use: the fastest one, unless Use chose another.
func Active() *Set { return active.Load() }

// Use selects a set by name. No operation may be under way.
func Use(name string) error {
	for _, s := range supported {
		if s.Name == name {
			active.Store(s)
			return nil
		}
	}
	return array.BadValue.Errorf("%q is not a kernel set that this CPU can run; choose from %s",
		name, strings.Join(Names(), ", "))
}

// extend returns a set that has the kernels of s, but for those that the
// installers replace.
func (s *Set) extend(name string, installers ...func(*Set)) *Set {
	next := *s
	next.Name = name
	for _, install := range installers {
		install(&next)
	}
	return &next
}

func portable() *Set {
	return new(Set).extend("portable", portableSelection, portableComparisons, portableConversions, portableLabels, portableLengths, func(s *Set) {
		s.Tuning, s.Quotient, s.Places, s.Prefetch = defaultTuning, quotient, places, func(unsafe.Pointer, int) {}
		portableFloat[float32](&s.F32)
		portableFloat[float64](&s.F64)
		s.F32.Farthest, s.F64.Farthest = portableFarthest[float32](), portableFarthest[float64]()
		s.F32.Matrices, s.F64.Matrices = portableMatrices[float32](), portableMatrices[float64]()
		portableInteger[int32](&s.I32)
		portableInteger[int64](&s.I64)
		s.I64.Steps[CommonBits] = portableKernels(CommonBits, foldInteger[int64])
	})
}

// at returns the address of the T that lies offset bytes from p.
func at[T any](p unsafe.Pointer, offset int) *T { return (*T)(unsafe.Add(p, offset)) }

// span returns the n values of T that start offset bytes from p.
func span[T any](p unsafe.Pointer, offset, n int) []T { return unsafe.Slice(at[T](p, offset), n) }

func sizeOf[T any]() int {
	var t T
	return int(unsafe.Sizeof(t))
}
