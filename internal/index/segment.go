package index

import (
	"unsafe"

	"gokern/internal/gemm"
	"gokern/internal/kdtree"
	"gokern/internal/metric"
	"gokern/internal/neighbors"
	"gokern/internal/pairwise"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// A segmentRecord says where a part has a neighbors.Segment. An offset is 0 for what it lacks.
type segmentRecord struct {
	bytes int // of the part
	stamp uint64

	n, live, first int
	liveAt         int // in the last part

	idsAt, rowsAt, codesAt, treeAt, positionsAt int
	depth                                       int  // of the tree
	embedded                                    bool // the tree has the embedded points, and the rows stay beside it
	rows, tree                                  array.DType
	codesKey                                    uint32 // the cacheKey of the kernel set that made them
	ownCodes                                    bool
}

const (
	recordBytes = int(unsafe.Sizeof(segmentRecord{}))
	alignment   = 64 // of each section
)

func (r *segmentRecord) treeShape() kdtree.Shape {
	return kdtree.Shape{N: r.n, D: r.depth, DType: r.tree, Aligned: true}
}

func (r *segmentRecord) rowsIn(part unsafe.Pointer, columns int) gemm.Matrix {
	return gemm.Contiguous(unsafe.Add(part, r.rowsAt), r.rows, columns)
}

func (r *segmentRecord) open(arena *array.Arena, g *neighbors.Segment, part unsafe.Pointer, columns int) {
	*g = neighbors.Segment{Rows: r.rowsIn(part, columns), N: r.n, Count: r.live, First: r.first}
	if r.idsAt != 0 {
		g.IDs = sliceIn[int](part, r.idsAt, r.n)
	}
	if r.codesAt != 0 && r.codesKey == cacheKey(codesCache) {
		g.Codes = array.New[pairwise.Quantised](arena)
		*g.Codes = pairwise.QuantisedIn(unsafe.Add(part, r.codesAt), r.n, columns, r.ownCodes)
	}
	if r.treeAt != 0 {
		g.Tree, g.Positions = array.New[kdtree.Tree](arena), sliceIn[int32](part, r.positionsAt, r.n)
		g.Tree.Open(unsafe.Add(part, r.treeAt), r.treeShape())
		g.Embedded, g.Source, g.Rows = r.embedded, g.Rows, g.Tree.Points
	}
}

// A builder makes one segment of the live points of others.
type builder struct {
	segmentRecord
	problem   pairwise.Problem // whose Y stands for the segment's rows, or for their embedded copy
	embedding pairwise.Embedding
	columns   int
	sources   []neighbors.Segment
	end       int // of the last section

	// In memory a tree of the points themselves shares its place with the rows, which take it if it does not prune.
	inFile    bool
	stagingAt int // in the workspace, for the rows that a tree is built from; or -1
}

// init readies b for n points. It has no sections yet.
func (b *builder) init(o *Options, rows array.DType, n, start int) {
	d := o.Columns
	if o.Packed {
		d = array.Product(d, 8)
	}
	b.problem.Init(o.Metric, metric.Values{}, pairwise.Operands{Y: gemm.Contiguous(nil, rows, o.Columns), N: n, D: d, Result: o.Result(), Packed: o.Packed, Periodic: o.Periodic})
	b.embedding, b.columns = b.problem.Embed(true), o.Columns
	b.embedded, b.depth = b.embedding.Kind != metric.AsTheyAre, b.problem.D
	b.n, b.live, b.rows, b.tree, b.end, b.stagingAt = n, n, rows, b.problem.Work, start, -1
}

// section returns the offset of a new one.
func (b *builder) section(bytes int) int {
	at := array.RoundUp(b.end, alignment)
	b.end = at + array.RoundUp(min(bytes, 1<<56), 8)
	return at
}

func (b *builder) rowBytes() int { return array.Product(b.n, b.columns, b.rows.Size()) }

func (b *builder) addRows() { b.rowsAt = b.section(max(b.rowBytes(), 1)) }

func (b *builder) addCodes() {
	b.ownCodes, b.codesKey = b.problem.OwnCodes(b.problem.Y), cacheKey(codesCache)
	b.codesAt = b.section(pairwise.QuantisedBytes(b.n, b.problem.D, b.ownCodes))
}

func (b *builder) addTree() {
	b.treeAt = b.section(b.treeShape().Bytes())
	b.positionsAt = b.section(4 * b.n)
}

func (b *builder) wantsTree() bool  { return neighbors.WantsTree(&b.problem, b.embedded) }
func (b *builder) wantsCodes() bool { return !b.embedded && neighbors.WantsCodes(&b.problem) }

// numberAsSources has the ids count from the first if they do so in the sources, and otherwise lists them.
func (b *builder) numberAsSources() {
	b.first = b.sources[0].First
	next := b.first
	for i := range b.sources {
		if g := &b.sources[i]; g.IDs != nil || g.First != next {
			break
		}
		next += b.sources[i].N
	}
	if last := &b.sources[len(b.sources)-1]; next != last.First+last.N || next-b.first != b.n {
		b.first, b.idsAt = 0, b.section(array.Product(b.n, 8))
	}
}

// layOut gives a segment in memory its sections, and adds its workspace and cost to p.
func (b *builder) layOut(p *array.Plan) {
	b.numberAsSources()
	start := b.end
	if b.addRows(); b.wantsCodes() {
		b.addCodes()
	}
	switch scanned := b.end; {
	case !b.wantsTree():
	case b.embedded:
		b.addTree()
	default:
		b.end = start
		b.addTree()
		b.end = max(b.end, scanned)
		if g := &b.sources[0]; len(b.sources) > 1 || g.Tree != nil || g.N != b.n {
			b.stagingAt = p.Reserve(b.rowBytes(), 1)
		}
	}
	b.reserve(p)
}

func (b *builder) reserve(p *array.Plan) {
	if b.embedded {
		b.stagingAt = b.embedding.Reserve(p, b.n)
	}
	if p.Cost += b.end / 8; b.treeAt != 0 {
		p.Cost += b.treeShape().BuildCost()
	}
}

// shift moves every section on by some bytes.
func (b *builder) shift(bytes int) {
	for _, at := range [...]*int{&b.idsAt, &b.rowsAt, &b.codesAt, &b.treeAt, &b.positionsAt} {
		if *at != 0 {
			*at += bytes
		}
	}
}

// build fills the sections of a part.
func (b *builder) build(ctx *parallel.Context, part unsafe.Pointer, box []float64) error {
	p, columns := &b.problem, b.columns
	rows, ids := b.rowsIn(part, columns), []int(nil)
	if b.idsAt != 0 {
		ids = sliceIn[int](part, b.idsAt, b.n)
	}
	copied := rows
	switch p.Y = rows; {
	case b.embedded:
	case b.stagingAt >= 0:
		copied.Data, p.Y.Data = ctx.At(b.stagingAt), ctx.At(b.stagingAt)
	case b.treeAt != 0 && !b.inFile:
		copied.Data, p.Y = nil, b.sources[0].Rows
	}
	if err := neighbors.CopyLive(ctx, b.sources, copied, ids, columns); err != nil {
		return err
	}
	if b.embedded { // which checks the points, tree or not
		p.Y, p.Box = b.embedding.Rows(ctx.At(b.stagingAt)), box
		if err := b.embedding.Apply(ctx, p.Y.Data, rows, array.Nest{array.Over(b.n, 0, rows.Row)}, box, "points"); err != nil {
			return err
		}
	}
	if b.treeAt != 0 {
		if planted, err := b.plant(ctx, part); planted || err != nil {
			return err
		}
		b.treeAt = 0
		if err := neighbors.CopyLive(ctx, b.sources, rows, nil, columns); err != nil {
			return err
		}
	}
	if p.Y = rows; b.codesAt == 0 {
		return nil
	}
	return p.Quantise(ctx, new(pairwise.QuantisedIn(unsafe.Add(part, b.codesAt), b.n, columns, b.ownCodes)))
}

// plant builds the tree, and reports whether that is kept.
func (b *builder) plant(ctx *parallel.Context, part unsafe.Pointer) (kept bool, err error) {
	p, t := &b.problem, new(kdtree.Tree)
	if err := t.Build(ctx, unsafe.Add(part, b.treeAt), b.treeShape(), gemm.Rows{Matrix: p.Y}, p.Result); err != nil {
		return false, err
	}
	if !b.inFile {
		if prunes, err := neighbors.Prunes(ctx, p, t); !prunes || err != nil {
			return false, err
		}
	}
	b.codesAt = 0
	return true, t.Locate(ctx, sliceIn[int32](part, b.positionsAt, b.n))
}
