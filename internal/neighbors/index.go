package neighbors

import (
	"math"
	"slices"
	"unsafe"

	"gokern/internal/gemm"
	"gokern/internal/kdtree"
	"gokern/internal/metric"
	"gokern/internal/pairwise"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// An Index is points that are ready to be searched, in a flat buffer: a header, and then a
// tree over the points or, where that would not prune, their rows, and perhaps those again in
// 8 bits. The buffer holds no
// address, so it serves a forked child, but its format belongs to one build on one CPU.
type Index struct {
	*header
	data unsafe.Pointer
}

type header struct {
	magic, bytes   int64
	n, d           int64
	result, stored int64 // dtypes
	isTree         int64
	codes          int64 // from the rows to their 8-bit copy, or 0
	ownCodes       int64
	packed         int64
	order          float64
	name           [32]byte
}

const (
	indexMagic  = 0x676f6b65726e2134
	headerBytes = int(unsafe.Sizeof(header{}))
	rowsAlign   = 64

	// An Index is tried on indexPlaces neighbours, to see whether its tree prunes.
	indexPlaces = 8
)

// storedType returns the dtype in which the rows of p.Y are kept. Rounding them to the
// result changes no distance, but widening them would waste memory, and a truth is not rounded.
func storedType(p *pairwise.Problem) array.DType {
	if own := p.Y.Type.DType; own.Size() <= p.Result.Size() || p.OfTable != nil {
		return own
	}
	return p.Result
}

// hasTree reports whether an index tries a tree, which holds the points in the working dtype.
func hasTree(p *pairwise.Problem) bool {
	const mostGrowth = 16 // bytes a point, on top of a quarter
	shape := kdtree.Shape{N: p.N, D: p.D, DType: p.Work}
	rows := p.D * storedType(p).Size()
	return Treeable(p) && p.N > smallPoints && (p.D <= sureDepth || shape.Bytes()/p.N <= rows+rows/4+mostGrowth)
}

// hasCodes reports whether an index without a tree keeps its rows in 8 bits too, or the bounds of
// rows that are their own codes. Other rows of bytes are quantised as they are searched.
func hasCodes(p *pairwise.Problem) bool {
	smallest := Search{Problem: *p, Codes: new(pairwise.Quantised), k: 1}
	smallest.M = 1
	return p.Has(pairwise.Int8Bound) && smallest.int8Pays() && (storedType(p).Size() > 1 || p.OwnCodes(p.Y))
}

func rowBytes(p *pairwise.Problem) int {
	return array.RoundUp(min(array.Product(p.N, p.Columns(), storedType(p).Size()), 1<<60), rowsAlign)
}

// IndexBytes returns the size of an index of the points of p, which are Y, and the cost of building it.
func IndexBytes(p *pairwise.Problem) (bytes, cost int) {
	bytes = rowBytes(p) + rowsAlign
	if hasCodes(p) {
		bytes += pairwise.QuantisedBytes(p.N, p.D, p.OwnCodes(p.Y))
	}
	cost = bytes / 8
	if hasTree(p) {
		shape := kdtree.Shape{N: p.N, D: p.D, DType: p.Work}
		bytes, cost = max(bytes, shape.Bytes()), shape.BuildCost()
	}
	return headerBytes + array.RoundUp(bytes, 8), cost
}

// BuildIndex fills memory of IndexBytes, which is aligned to 8 bytes.
func BuildIndex(ctx *parallel.Context, p *pairwise.Problem, memory unsafe.Pointer) error {
	bytes, _ := IndexBytes(p)
	x := Index{(*header)(memory), unsafe.Add(memory, headerBytes)}
	*x.header = header{bytes: int64(bytes), n: int64(p.N), d: int64(p.Columns()), result: int64(p.Result), order: p.Order}
	copy(x.name[:], p.Name())
	if p.Packed {
		x.packed = 1
	}
	if hasTree(p) {
		if err := x.plant(ctx, p); err != nil {
			return err
		}
	}
	if x.isTree == 0 {
		if err := x.copyRows(ctx, p); err != nil {
			return err
		}
	}
	x.magic = indexMagic
	return nil
}

func (x Index) copyRows(ctx *parallel.Context, p *pairwise.Problem) error {
	x.stored = int64(storedType(p))
	*(*int64)(x.data) = int64(rowsAlign - uintptr(x.data)%rowsAlign)
	copied := *p
	copied.Y = x.rows()
	err := ctx.Split(p.N, 1, rowBytes(p)/8, func(w *parallel.Worker, lo, hi int) {
		if p.D > 0 {
			gemm.Convert(w, copied.Y.From(lo, 0), p.Y.From(lo, 0), hi-lo, p.Columns(), array.Auto)
		}
	})
	if err != nil || !hasCodes(p) {
		return err
	}
	x.codes = int64(rowBytes(p))
	if p.OwnCodes(p.Y) {
		x.ownCodes = 1
	}
	return copied.Quantise(ctx, x.Codes(nil))
}

// Codes returns the rows in 8 bits, or nil.
func (x Index) Codes(arena *array.Arena) *pairwise.Quantised {
	if x.codes == 0 {
		return nil
	}
	q := array.New[pairwise.Quantised](arena)
	*q = pairwise.QuantisedIn(unsafe.Add(x.rows().Data, x.codes), int(x.n), int(x.d), x.ownCodes != 0)
	return q
}

// Packed reports whether each byte of a row is eight coordinates.
func (x Index) Packed() bool { return x.packed != 0 }

// plant builds the tree, and keeps it if it prunes for queries like the points themselves.
func (x Index) plant(ctx *parallel.Context, p *pairwise.Problem) error {
	s := &Search{Problem: *p, method: method{traversal: byTree, packets: true}, k: indexPlaces, limit: math.Inf(1)}
	s.X, s.M = p.Y, p.N
	j := &walk{search: s, source: p.Y, points: new(kdtree.Tree)}
	err := j.points.Build(ctx, x.data, s.pointsShape(), p.Y, p.Result)
	prunes := true
	if err == nil && p.D > sureDepth {
		prunes, err = j.prunes(ctx)
	}
	if prunes {
		x.isTree, x.stored = 1, int64(p.Work)
	}
	return err
}

func (x Index) rows() gemm.Matrix {
	return gemm.Contiguous(unsafe.Add(x.data, *(*int64)(x.data)), array.DType(x.stored), int(x.d))
}

// OpenIndex views what BuildIndex wrote.
func OpenIndex(v *array.View) (Index, error) {
	if err := v.Check("index"); err != nil {
		return Index{}, err
	}
	h := (*header)(v.Data)
	if v.Type.DType != array.Uint8 || len(v.Shape) != 1 || !v.Contiguous() || uintptr(v.Data)%8 != 0 ||
		v.Len() <= headerBytes || h.magic != indexMagic || h.bytes != int64(v.Len()) {
		return Index{}, array.BadValue.Errorf("index is not the whole, aligned result of building an index")
	}
	return Index{h, unsafe.Add(v.Data, headerBytes)}, nil
}

// Shape returns the number of points, and their length.
func (x Index) Shape() (n, d int) { return int(x.n), int(x.d) }

// Stored returns the dtype in which the points are kept, and Result that of the distances.
func (x Index) Stored() array.DType { return array.DType(x.stored) }
func (x Index) Result() array.DType { return array.DType(x.result) }

// Metric returns the one that it was built for.
func (x Index) Metric() (metric.Metric, error) {
	name := unsafe.String(&x.name[0], max(slices.Index(x.name[:], 0), 0))
	if math.IsNaN(x.order) {
		return metric.Resolve(name, nil, true)
	}
	return metric.Resolve("", &x.order, true)
}

// Points returns the rows, or else the tree that has them.
func (x Index) Points(arena *array.Arena) (gemm.Matrix, *kdtree.Tree) {
	if x.isTree == 0 {
		return x.rows(), nil
	}
	t := array.New[kdtree.Tree](arena)
	t.Open(x.data, kdtree.Shape{N: int(x.n), D: int(x.d), DType: x.Stored()})
	return t.Points, t
}

// Restore writes the points to out, in their original order.
func (x Index) Restore(ctx *parallel.Context, out gemm.Matrix) error {
	n, d := x.Shape()
	rows, t := x.Points(nil)
	return ctx.Split(n, 1, n*d, func(w *parallel.Worker, lo, hi int) {
		if t == nil {
			gemm.Convert(w, out.From(lo, 0), rows.From(lo, 0), hi-lo, d, array.Auto)
			return
		}
		for i := lo; i < hi; i++ {
			row := i
			if i >= t.Len() {
				row = t.Stray(i - t.Len())
			}
			for k := range d {
				value := gemm.Vector{Data: rows.At(row, k), Size: rows.Row}.Int(0)
				gemm.Vector{Data: out.At(t.Indices().Int(row), k), Size: rows.Row}.SetInt(0, value)
			}
		}
	})
}
