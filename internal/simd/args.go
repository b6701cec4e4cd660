package simd

import "unsafe"

// The generator reads this file for its layouts and constants, so it imports
// nothing but unsafe.

// A Block is a batch of generalised products: C[i, j] folds a Step over the
// pairs A[i, k], B[k, j]. M, N, K and Batch are at least 1. C is only written,
// unless Flags has Accumulate.
//
// Tile reads B in panels of Arithmetic.Panel contiguous columns, BPanel apart,
// and folds in order of k. Tiny does the same, bit for bit, when K is at most
// TinyDepth and N at most Arithmetic.Lanes. Both need contiguous rows of C.
//
// Dot needs A and B contiguous along k. Columns of B are BPanel apart, and
// those of C are CCol apart. It folds in an order that depends only on K.
//
// Pairs folds row i of A with row i of B alone, bit for bit as Tile would, into the
// contiguous C[i]. Both have contiguous rows, ARow apart. M is a multiple of PairRows.
type Block struct {
	A, B, C unsafe.Pointer
	W       unsafe.Pointer // K weights, for the steps that take them
	P       unsafe.Pointer // the exponent, likewise

	Batch, M, N, K      int
	ABatch, ARow, AStep int
	BBatch, BPanel      int
	BStep               int
	CBatch, CRow, CCol  int
	Scales              int // from C[i, j] to the scale of that element, likewise

	// D, unless it is nil, is added to the fold of a Product. It may be C. Tile and Tiny
	// need its rows contiguous. Without it, its strides must be 0.
	D                  unsafe.Pointer
	DBatch, DRow, DCol int

	// Tile prefetches from the address Ahead on, unless that is 0, and moves on by
	// AheadStep bytes for each k of each tile. Tiles under four rows tall, which do
	// little with what they load, may instead prefetch BAhead bytes beyond it.
	Ahead, AheadStep, BAhead int

	Flags int
}

// Bits of Block.Flags.
const (
	Accumulate   = 1 << iota // merge the fold into what C holds
	TakeRoot                 // store the square root of the result
	SpareDivider             // take most of those roots by other means, to the same bits
	StreamB                  // B comes from memory: every tile prefetches it, BAhead further on
)

// TinyDepth is the largest K of a Tiny kernel, which keeps B in registers.
const TinyDepth = 8

// A Permuted is the operands of products so narrow that several share a vector. Each of
// Steps >= 1 steps reads a window of one or two whole Vectors at A, and another at B. It
// stores the first Lanes lanes of the sum, over k, of the product of their k-th permutations,
// bit for bit as Tile would. Then every address moves on by its step, which is not negative.
//
// Index holds K vectors for A, and then K for B. They are int32 that number the 4-byte items
// of a window, so a float64 takes two. D is added like Block.D.
type Permuted struct {
	A, B, C, D, Index          unsafe.Pointer
	Steps, K, Vectors, Lanes   int
	AStep, BStep, CStep, DStep int
}

// PermutedDepth is the largest K of a Permuted, whose indices stay in registers.
const PermutedDepth = 4

// PairRows is how many pairs a Pairs kernel folds side by side.
const PairRows = 8

// A leaf of a k-d tree has LeafSize points, and any other node up to Fanout children.
const (
	LeafSize = 32
	Fanout   = 16
)

// A Walk is the operands of a Tree kernel. The coordinates of the queries are QueryRow
// apart, and those of the points PointRow. Depth is at least 1.
type Walk struct {
	Queries, Points    unsafe.Pointer
	QueryRow, PointRow int
	Depth              int
	Span               int // for Gaps, from the low corner of the queries' box to its high one; the other kernels say what
	Limit, LimitIndex  unsafe.Pointer
	Scores             unsafe.Pointer
	Periods            unsafe.Pointer // of each coordinate, for the steps that wrap
}

// A WalkKernel takes the fields of a Walk one by one. A struct would be copied just after a
// field of it had been stored, and that stall takes longer than the kernel.
type WalkKernel func(queries, points unsafe.Pointer, queryRow, pointRow, depth, span int, limit, limitIndex, scores, periods unsafe.Pointer) int

// Call applies a kernel to w.
func (w *Walk) Call(kernel WalkKernel) int {
	return kernel(w.Queries, w.Points, w.QueryRow, w.PointRow, w.Depth, w.Span, w.Limit, w.LimitIndex, w.Scores, w.Periods)
}

// RunningTerms is the most that Farthest adds to one running sum, which bounds its error.
const RunningTerms = 128

// MaxPlaces is the most keys that Places orders. It is a power of two, and at least two of the widest vectors.
const MaxPlaces = 256

// ListRoom is the room in a list of ListLeaf: for one more leaf than MaxPlaces.
const ListRoom = MaxPlaces + LeafSize

// MaxPick is the most vectors from which Pick makes one.
const MaxPick = 6

// A Step folds one pair a, b into a sum. w is the weight of its k.
type Step int

// The steps. Integers have Product alone, and int64 CommonBits too. Entropy and the
// wrapped ones are for float64 alone.
const (
	Product         Step = iota // a b
	SqDiff                      // (a-b)²
	AbsDiff                     // |a-b|
	MaxDiff                     // the largest |a-b| instead of a sum; NaN is largest of all
	CommonBits                  // the number of ones in a&b
	WeightedSqDiff              // w (a-b)²
	WeightedAbsDiff             // w |a-b|
	WeightedMaxDiff             // MaxDiff over the k with w > 0
	WeightedAbsSum              // w |a+b|
	Unequal                     // w if a != b
	Canberra                    // w |a-b| / (|a|+|b|), where 0/0 is 0
	WrappedSqDiff               // SqDiff, for the lesser of |a-b| and w - |a-b|: w is a period, and may be infinite
	WrappedAbsDiff              // likewise
	WrappedMaxDiff              // likewise
	WrappedPower                // likewise, and unweighted
	Power                       // w min(|a-b|/scale, 1)^p; unspecified unless the ratio is a number
	ThreeHalves                 // |a-b|^1.5
	Cube                        // |a-b|³
	Fourth                      // (a-b)⁴
	Entropy                     // a log2(a/m) + b log2(b/m), with m their mean; a term counts if its factor is positive

	// These make the gradients of the norms. d is scale-b, and sign(d) is 0 for 0 and NaN.
	Gradient      // a d
	GradientSign  // a sign(d)
	GradientMax   // a sign(d) if |d| = w
	GradientPower // a sign(d) (|d|/w)^p

	NumSteps
)

// An Elementwise is an M×N operation on matrices a and b with contiguous
// rows, and on u, which has one value per row. M and N are at least 1. A row
// stride may be 0, and C may be A.
type Elementwise struct {
	A, B, C, U             unsafe.Pointer
	M, N                   int
	ARow, BRow, CRow, URow int
	P                      unsafe.Pointer // two constants, p and q
	Second                 int            // from each value of b and u to another, for Affine
}

// The places of the constants of the Terms kernel. The first three go with the powers -1, 0 and 1 of the length.
const (
	ScaleOverLength = iota
	PlainScale
	ScalePerLength
	Bias
	BiasPerLength
	BiasPerNorm
	Length
	Underflow
	NumTerms
)

// Bisections is how many thresholds a Threshold kernel tries.
const Bisections = 14

// A Map is a function that an Elementwise stores in C.
type Map int

// The maps.
const (
	Subtract   Map = iota // a - b
	Multiply              // a b
	Divide                // a / b
	Ratio                 // a / b, or 0 where b is 0
	Lesser                // the lesser of a and b, or b where a is NaN; b has no NaN
	Shift                 // a - u
	Scale                 // a u
	Fraction              // a / u
	Root                  // the square root of a
	Unscale               // b a^p for a >= 0, or b where that is 0, infinite or NaN
	Expand                // v = u + b + 2a where v >= p(u + b) + q and v is finite, else NaN
	ExpandRoot            // the square root of Expand, within an ulp; q is a positive normal number
	TimesI                // a's rows as complex numbers, times i; N is even
	Conjugate             // likewise, conjugated
	NumMaps
)

// An Indexed pairs item i of a packed array with item Index[i] of a full one, for
// N >= 1 items of Size >= 1 bytes in each of Rows >= 1 rows.
type Indexed struct {
	Packed, Full                 unsafe.Pointer
	Index                        *int
	N, Size, Rows                int
	PackedStep, PackedRow        int
	FullStart, FullStep, FullRow int // FullStart is added to every address
}

// A Tile is as many matrices as a Lanewise has lanes, interleaved: the same element of all of them
// lies together, and those groups follow each other in C order.
type Tile struct {
	A      unsafe.Pointer // N × N
	B      unsafe.Pointer // N × K
	Pivots unsafe.Pointer // N
	Values unsafe.Pointer // N
	N, K   int            // N is at least 1
}

// An Interleaving pairs the lanes of a tile with matrices that lie anywhere. Each has Lines >= 1
// lines of N >= 1 elements.
type Interleaving struct {
	Tile, Data         unsafe.Pointer
	Offsets            *int // from Data to each lane's matrix. Equal ones need equal lanes
	Lanes              int  // those of some Lanewise
	Lines, N           int
	Line, Step         int // between lines, and between elements
	TileLine, TileStep int
	Ahead              int // from Data to the memory that is worth prefetching
}

// MaxSweeps bounds Jacobi's method, which needs about ten.
const MaxSweeps = 60
