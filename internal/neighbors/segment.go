package neighbors

import (
	"math/bits"
	"slices"

	"gokern/internal/gemm"
	"gokern/internal/kdtree"
	"gokern/internal/pairwise"
	"gokern/internal/simd"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// A Segment is N points that are searched together, in order of id. It is never changed.
type Segment struct {
	Rows gemm.Matrix // the Tree's Points, if there is one
	N    int

	// If the metric embeds the points, Rows has what comes of that, and Source the points themselves.
	Embedded   bool
	Source     gemm.Matrix
	loops      array.Nest // over those, in the whole batch
	embeddedAt int        // in the workspace, if there is no Tree

	Tree      *kdtree.Tree
	Positions []int32             // the row of each point in the Tree
	Codes     *pairwise.Quantised // if set, the points in 8 bits

	First int   // is added to every id
	IDs   []int // nil if they count from 0

	Live  []uint64 // a bit for each point that has not been removed; nil if none has
	Count int      // of those

	// The same for the points that a search may find, in a row for each of its Where. With
	// several rows the count is only a bound.
	allowed      []uint64
	allowedCount int
}

// Words returns the length of a bitmap of n points.
func Words(n int) int { return array.Ceil(n, 64) }

func ones(words []uint64) int {
	if len(words) == 0 {
		return 0
	}
	return simd.Active().Ones(&words[0], len(words))
}

func (g *Segment) id(point int) int {
	if g.IDs != nil {
		point = g.IDs[point]
	}
	return g.First + point
}

// given returns the points as they came.
func (g *Segment) given() *gemm.Matrix {
	if g.Embedded {
		return &g.Source
	}
	return &g.Rows
}

// row returns Rows from that of a point on.
func (g *Segment) row(point int) gemm.Matrix {
	if g.Tree != nil {
		point = int(g.Positions[point])
	}
	return g.Rows.From(point, 0)
}

// Find returns the segment that has an id, live or not, and its point there. The first is -1 if none has.
func Find(segments []Segment, id int) (segment, point int) {
	for i := range segments {
		g, found := &segments[i], false
		switch point = id - g.First; {
		case id < g.First:
		case g.IDs == nil:
			found = point < g.N
		default:
			point, found = slices.BinarySearch(g.IDs, point)
		}
		if found {
			return i, point
		}
	}
	return -1, 0
}

// list stores, for the points from 64×word on that have a bit in words, their rows and their ids less
// First. rows and ids may be one slice where they are the same. It returns the number of points.
func (g *Segment) list(rows, ids []int, words []uint64, word int) (n int) {
	for i, w := range words {
		for base := 64 * (word + i); w != 0; w &= w - 1 {
			rows[n] = base + bits.TrailingZeros64(w)
			n++
		}
	}
	copy(ids, rows[:n])
	for i := 0; g.IDs != nil && i < n; i++ {
		ids[i] = g.IDs[ids[i]]
	}
	for i := 0; g.Tree != nil && i < n; i++ {
		rows[i] = int(g.Positions[rows[i]])
	}
	return n
}

// eachPart calls f on parts of a bitmap, on as many threads as suit a cost. word is a part's first,
// and before is the number of ones that precede it.
func eachPart(ctx *parallel.Context, words []uint64, cost int, f func(w *parallel.Worker, part []uint64, word, before int)) error {
	threads := ctx.Threads(cost)
	parts := min(8*threads-7, len(words))
	return ctx.Run(parts, threads, func(w *parallel.Worker, part int) {
		lo, hi := parallel.Cut(len(words), part, parts), parallel.Cut(len(words), part+1, parts)
		f(w, words[lo:hi], lo, ones(words[:lo]))
	})
}

// StoredType returns a dtype that holds the points of segments as far as a distance can tell: the
// given one, or else that of the distances.
func StoredType(segments []Segment, given, result array.DType) array.DType {
	for i := range segments {
		if !given.Holds(segments[i].given().Type.DType) {
			return result
		}
	}
	return given
}

// CopyLive writes the live points of segments to dst, which has cols columns, and their ids to ids.
// Either may have no data.
func CopyLive(ctx *parallel.Context, segments []Segment, dst gemm.Matrix, ids []int, cols int) error {
	if dst.Data == nil {
		cols = 0
	}
	done := 0
	for i := range segments {
		c := liveCopy{segments[i], dst, ids, cols, done}
		if c.Embedded {
			c.Rows, c.Tree = c.Source, nil
		}
		if err := c.run(ctx); err != nil {
			return err
		}
		done += c.Count
	}
	return nil
}

// A liveCopy is CopyLive for one segment, whose first live point goes to row start.
type liveCopy struct {
	Segment
	dst         gemm.Matrix
	ids         []int
	cols, start int
}

// copyWords of a bitmap are listed at a time.
const copyWords = 16

func (c *liveCopy) run(ctx *parallel.Context) error {
	cost := array.Product(c.Count, c.cols*c.dst.Type.Size/8+2)
	if c.Live != nil {
		return eachPart(ctx, c.Live, cost, c.copyListed)
	}
	return ctx.Split(c.N, 64, cost, func(w *parallel.Worker, lo, hi int) {
		if c.Tree == nil && c.cols > 0 {
			gemm.Convert(w, c.dst.From(c.start+lo, 0), c.Rows.From(lo, 0), hi-lo, c.cols, array.Auto)
		}
		for i := lo; i < hi && c.Tree != nil && c.cols > 0; i += 64 {
			c.copyListed(w, []uint64{1<<min(hi-i, 64) - 1}, i/64, i)
		}
		for i := lo; i < hi && c.ids != nil; i++ {
			c.ids[c.start+i] = c.id(i)
		}
	})
}

func (c *liveCopy) copyListed(w *parallel.Worker, live []uint64, word, before int) {
	defer w.Release(w.Mark())
	rows, ids, at := parallel.Make[int](w, 64*copyWords), parallel.Make[int](w, 64*copyWords), c.start+before
	for words := range slices.Chunk(live, copyWords) {
		n := c.list(rows, ids, words, word)
		if w.Pace(n * (c.cols + 1)); n > 0 && c.cols > 0 {
			gemm.Gather(w, c.dst.From(at, 0), c.Rows, rows[:n], c.cols, array.Auto)
		}
		for i := 0; i < n && c.ids != nil; i++ {
			c.ids[at+i] = c.First + ids[i]
		}
		word, at = word+len(words), at+n
	}
}
