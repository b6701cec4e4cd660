package kdtree

import (
	"math"
	"math/bits"
	"unsafe"

	"gokern/internal/gemm"
	"gokern/internal/simd"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// NoIndex, as the index of a limit, lets in every point that has the limit's score.
const NoIndex = MaxPoints

// A Visitor takes in the leaves that a walk reaches, and may lower the walk's limits meanwhile.
type Visitor interface {
	Visit(rows int) // of the Walker's Leaf
}

// A Walker is one thread's means to visit, nearest first, the leaves that may hold a point
// within the limit of a query: one whose score and index come before the limit's.
type Walker struct {
	Visits  int         // counts the leaves
	Leaf    gemm.Matrix // the current one, laid out as a Tree's Points are
	Reached uint        // a bit for each query that the current leaf may serve

	tree    *Tree
	norm    Norm
	kernels *simd.Tree
	plain   *simd.Tree // those that do not wrap
	arith   *simd.Arithmetic
	w       *parallel.Worker
	visitor Visitor
	filter  *Filter
	stage   *stage // nil if the kernels read the tree where it lies

	// The operands for the queries themselves, for their lists, and for the box around them.
	queries, lists, around simd.Walk
	limits, ties           gemm.Vector
	lanes                  int // the queries in the packet, or 0 for a lone one

	reach    gemm.Vector    // the largest limit
	gaps     gemm.Vector    // a group's, for each level
	verdicts []simd.Verdict // likewise, in a sweep
	scores   gemm.Vector    // a leaf's
	lengths  []int          // of the lists
	box      unsafe.Pointer
}

// A Norm is how a Walker measures.
type Norm struct {
	Step    simd.Step
	DType   array.DType // the tree's, or wider
	Periods []float64   // if the step wraps
}

// NewWalker returns a walker in w's scratch memory. filter may be nil.
func NewWalker(w *parallel.Worker, t *Tree, norm Norm, filter *Filter, visitor Visitor) *Walker {
	dtype := norm.DType
	k := array.New[Walker](&w.Arena)
	k.tree, k.norm, k.w, k.visitor, k.arith = t, norm, w, visitor, simd.Active().In(dtype)
	k.plain, k.box = &k.arith.Trees[norm.Step.Unwrapped()], w.Alloc(groupBytes(t.D, dtype.Size()))
	k.reach, k.gaps = gemm.NewVector(w, dtype, 1), gemm.NewVector(w, dtype, maxHeight*fanout)
	k.scores = gemm.NewVector(w, dtype, leafSize*k.arith.Lanes)
	if k.Leaf, k.filter = t.Points, filter; filter != nil || dtype != t.Points.Type.DType {
		k.stage = newStage(w, t, dtype, filter)
	}
	k.queries = simd.Walk{PointRow: t.Points.Col, Depth: t.D, Periods: unsafe.Pointer(unsafe.SliceData(norm.Periods))}
	k.lists, k.around, k.lengths = k.queries, k.queries, parallel.Make[int](w, k.arith.Lanes)
	k.lists.Scores, k.lists.LimitIndex = w.Alloc(k.arith.Lanes*2*simd.ListRoom*dtype.Size()), unsafe.Pointer(&k.lengths[0])
	k.verdicts = parallel.Make[simd.Verdict](w, maxHeight*fanout)
	clear(k.lengths)
	return k
}

func (k *Walker) start(queries gemm.Matrix, limits, ties gemm.Vector) {
	k.queries.Queries, k.queries.QueryRow, k.queries.Limit, k.queries.LimitIndex = queries.Data, queries.Col, limits.Data, ties.Data
	k.lists.Queries, k.lists.QueryRow, k.lists.Limit = queries.Data, queries.Col, limits.Data
	k.limits, k.ties = limits, ties
}

// One walks for the first row of queries, which has the walker's dtype and no NaN.
func (k *Walker) One(queries gemm.Matrix, limit, tie gemm.Vector) {
	k.start(queries, limit, tie)
	k.around.Queries, k.around.QueryRow, k.around.Span, k.around.Limit = queries.Data, queries.Col, 0, limit.Data
	k.lanes, k.Reached, k.kernels = 0, 1, &k.arith.Trees[k.norm.Step]
	k.descend(k.tree.height-1, 0)
}

// Packet walks for the first n rows of a tree's Points, up to Arithmetic.Lanes. The limits
// of the spare lanes must be negative.
func (k *Walker) Packet(queries gemm.Matrix, n int, limits, ties gemm.Vector) {
	k.startPacket(queries, n, limits, ties)
	k.descend(k.tree.height-1, 0)
}

func (k *Walker) startPacket(queries gemm.Matrix, n int, limits, ties gemm.Vector) {
	k.start(queries, limits, ties)
	k.arith.Extent(k.box, queries.Data, k.arith.Lanes, k.tree.D, queries.Col)
	row := fanout * k.reach.Size
	k.around.Queries, k.around.QueryRow, k.around.Span, k.around.Limit = k.box, 2*row, row, k.reach.Data
	k.lanes, k.kernels = n, &k.arith.Trees[k.norm.Step]
	if k.findReach(); k.norm.Step.Wraps() && k.clearOfFaces() {
		k.kernels = k.plain
	}
}

// clearOfFaces reports whether the packet's reach ends inside the periodic box, which is centred
// on 0. No pair that matters goes round it then, and the plain step gives each the same score.
func (k *Walker) clearOfFaces() bool {
	const rounding = 0x1p-20
	reach, box := k.reach.Get(0), gemm.Vector{Data: k.box, Size: k.reach.Size}
	if k.norm.Step == simd.WrappedSqDiff {
		reach = math.Sqrt(reach)
	}
	for axis, period := range k.norm.Periods {
		if !(max(-box.Get(2*axis*fanout), box.Get((2*axis+1)*fanout))+reach < (1-rounding)*period/2) {
			return false
		}
	}
	return true
}

func (k *Walker) findReach() {
	reach := 0 // scores are not negative, so they are in the order of their bits
	for i := range k.lanes {
		reach = max(reach, k.limits.Int(i))
	}
	k.reach.SetInt(0, reach)
}

// open returns where a group's boxes lie, their gaps, and a bit for each that is within reach.
func (k *Walker) open(level, group int) (base unsafe.Pointer, gaps gemm.Vector, boxes int) {
	first := group * fanout
	base, gaps, boxes = k.tree.box(level, first), k.gaps.From(level*fanout), 1<<min(k.tree.boxes(level)-first, fanout)-1
	if k.stage != nil {
		base = k.stage.group(level, group)
	}
	if k.filter != nil {
		boxes &^= k.filter.knownEmpty(k.tree, level, group)
	}
	k.around.Points, k.around.Scores = base, gaps.Data
	return base, gaps, k.around.Call(k.kernels.Gaps) & boxes
}

// descend visits the boxes of a group that are within reach, the nearest first.
func (k *Walker) descend(level, group int) {
	base, gaps, open := k.open(level, group)
	for first, reach := group*fanout, (gemm.Vector{Data: k.around.Limit, Size: gaps.Size}); open != 0; {
		var i int
		switch i, open = nearest(gaps, open, reach.Int(0)); {
		case i < 0:
			return
		case !k.reaches(unsafe.Add(base, i*gaps.Size), gaps.Int(i)):
		case k.filter != nil && k.filter.isEmpty(k.w, k.tree, level, first+i):
		case level > 0:
			k.descend(level-1, first+i)
		default:
			if k.visit(first + i); k.lanes > 0 {
				k.findReach()
			}
		}
	}
}

// nearest returns the open box with the least gap, or -1 if that is beyond reach, and the others
// that are within it. It works on the bits of the floats, and has no branch to mispredict.
func nearest(gaps gemm.Vector, open, reach int) (box, rest int) {
	const boxBits = 4
	least := math.MaxInt
	for left := uint(open); left != 0; left &= left - 1 {
		i := bits.TrailingZeros(left)
		gap := gaps.Int(i)
		beyond := (reach - gap) >> 63
		open &^= beyond & (1 << i)
		if gaps.Size == 4 {
			gap <<= boxBits
		}
		least = min(least, (gap&^(fanout-1)|i)|beyond&math.MaxInt)
	}
	if open == 0 {
		return -1, 0
	}
	box = least % fanout
	return box, open &^ (1 << box)
}

// reaches reports whether a box that is within reach may hold a point that matters.
func (k *Walker) reaches(box unsafe.Pointer, gap int) bool {
	if k.lanes == 0 {
		lowestIndex := gemm.Vector{Data: box, Size: k.ties.Size}.From(2 * k.tree.D * fanout)
		return gap < k.limits.Int(0) || lowestIndex.Int(0) < k.ties.Int(0)
	}
	k.queries.Points = box
	k.Reached = uint(k.queries.Call(k.kernels.Reaches))
	return k.Reached != 0
}

// show turns to a leaf.
func (k *Walker) show(leaf int) {
	first := leaf * leafSize
	k.Visits++
	k.w.Pace(leafSize * k.tree.D)
	if k.Leaf.Data = k.tree.Points.At(first, 0); k.stage != nil {
		k.Leaf = k.stage.leaf(first)
		k.queries.PointRow, k.lists.PointRow = k.Leaf.Col, k.Leaf.Col
	}
}

func (k *Walker) visit(leaf int) {
	k.show(leaf)
	k.visitor.Visit(min(k.tree.Len()-leaf*leafSize, leafSize))
}

// Indices returns the original index of each row of the leaf.
func (k *Walker) Indices() gemm.Vector {
	return gemm.Vector{Data: k.Leaf.At(0, k.tree.D), Size: k.Leaf.Row}
}

// List adds to the list of each query that has Reached the leaf the points that are within its limit.
// It reports whether a list is full, and must be taken. That is from simd.MaxPlaces points on.
func (k *Walker) List() (full bool) {
	k.lists.Points, k.lists.Span = k.Leaf.Data, int(k.Reached)
	return k.lists.Call(k.kernels.ListLeaf) >= simd.MaxPlaces
}

// Listed returns the length of a query's list.
func (k *Walker) Listed(query int) int { return k.lengths[query] }

// Take empties the list of a query. What it returns is the caller's until the next List.
func (k *Walker) Take(query int) (scores, indices gemm.Vector, n int) {
	scores = gemm.Vector{Data: k.lists.Scores, Size: k.scores.Size}.From(2 * query * simd.ListRoom)
	n, k.lengths[query] = k.lengths[query], 0
	return scores, scores.From(simd.ListRoom), n
}

// Rank is simd.Tree's RankLeaf for the queries of Packet, whose limits are the last of so many places.
func (k *Walker) Rank(places int) {
	k.queries.Points, k.queries.Span, k.queries.Scores = k.Leaf.Data, places, k.scores.Data
	k.queries.Call(k.kernels.RankLeaf)
}
