package distance

import (
	"fmt"
	"unsafe"

	"gokern/internal/gemm"
	"gokern/internal/index"
	"gokern/internal/metric"
	"gokern/internal/neighbors"
	"gokern/internal/strided"
	"gokern/pkg/array"
	"gokern/pkg/operation"
	"gokern/pkg/parallel"
)

// IndexPoints gives the live points of an index, in order of id.
type IndexPoints struct {
	Index Parts
	DType array.DType // Float32, Float64, or Auto: that in which they are kept, but float32 for bfloat16
}

// IndexIDs gives their int64 ids.
type IndexIDs struct{ Index Parts }

// IndexInfo describes the index whose last part is given. Its results are int64 numbers, in the
// order of the constants below, and the bytes of a summary for people to read.
type IndexInfo struct{ Last *array.View }

// The numbers of IndexInfo.
const (
	InfoParts = iota
	InfoLen
	InfoNextID
	InfoColumns
	InfoDType // of the distances among the points
	numInfo
)

// A contentsCall is a prepared IndexPoints or IndexIDs.
type contentsCall struct {
	operation.Single
	index *index.Index
	idsAt int
}

// Prepare is that of operation.Operation.
func (p IndexPoints) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	x, err := index.Open(arena, p.Index)
	if err != nil {
		return nil, err
	}
	c := array.New[contentsCall](arena)
	c.index, c.Shape, c.Cost = x, append(arena.Ints(2), x.Len, x.Columns), array.Product(x.Len, x.Columns)
	rows := pairing{dtype: x.Rows()}
	if rows.dtype == array.BFloat16 { // which not every reader has
		rows.dtype = array.Float32
	}
	if err := rows.chooseDType(p.DType, nil); err != nil {
		return nil, err
	}
	c.Type = rows.dtype.Type()
	return c, c.finish(p.Index, out)
}

// Prepare is that of operation.Operation.
func (p IndexIDs) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	x, err := index.Open(arena, p.Index)
	if err != nil {
		return nil, err
	}
	c := array.New[contentsCall](arena)
	c.index, c.Type, c.Shape, c.Cost, c.idsAt = x, array.Int64.Type(), append(arena.Ints(1), x.Len), x.Len, -1
	if out[0] != nil && !out[0].Contiguous() {
		c.idsAt = c.Reserve(x.Len, 8)
	}
	return c, c.finish(p.Index, out)
}

func (c *contentsCall) finish(parts Parts, out operation.Results) error {
	if err := c.Finish(out[0]); err != nil {
		return err
	}
	return parts.checkApart(out)
}

func (c *contentsCall) Run(ctx *parallel.Context, out operation.Results) error {
	x, result := c.index, out[0]
	switch err := ctx.Check(c.Workspace); {
	case err != nil || result.Len() == 0:
		return err
	case len(result.Shape) == 2:
		return neighbors.CopyLive(ctx, x.Segments, gemm.Of(result), nil, x.Columns)
	case c.idsAt < 0:
		return neighbors.CopyLive(ctx, x.Segments, gemm.Matrix{}, unsafe.Slice((*int)(result.Data), x.Len), 0)
	}
	if err := neighbors.CopyLive(ctx, x.Segments, gemm.Matrix{}, unsafe.Slice((*int)(ctx.At(c.idsAt)), x.Len), 0); err != nil {
		return err
	}
	return strided.Copy(ctx, result, ctx.Arena.Contiguous(ctx.At(c.idsAt), c.Type, c.Shape))
}

// An infoCall is a prepared IndexInfo.
type infoCall struct {
	plans   [2]array.Plan
	numbers [numInfo]int64
	summary []byte
}

// Prepare is that of operation.Operation.
func (i IndexInfo) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	x, err := index.OpenHead(arena, i.Last)
	if err != nil {
		return nil, err
	}
	c := &infoCall{numbers: [...]int64{InfoParts: int64(x.Parts), InfoLen: int64(x.Len), InfoNextID: int64(x.NextID),
		InfoColumns: int64(x.Columns), InfoDType: int64(x.Result())}}
	if c.summary = fmt.Appendf(nil, "%d points in %d dimensions: ", x.Len, x.Columns); x.Packed {
		c.summary = fmt.Appendf(nil, "%d points of %d packed bits: ", x.Len, 8*x.Columns)
	}
	if c.summary = append(c.summary, x.Metric.Name()...); x.Metric.Formula == metric.Minkowski || x.Metric.Order == 0 {
		c.summary = fmt.Appendf(c.summary, " with p=%.6g", x.Metric.Order)
	}
	if x.Periodic {
		c.summary = append(c.summary, " in a box"...)
	}
	c.summary = fmt.Appendf(c.summary, ", %v", x.Result())
	c.plans[0] = array.Plan{Type: array.Int64.Type(), Shape: []int{numInfo}}
	c.plans[1] = array.Plan{Type: array.Uint8.Type(), Shape: []int{len(c.summary)}}
	for i := range c.plans {
		if err := c.plans[i].Finish(out[i]); err != nil {
			return nil, err
		}
	}
	return c, Parts{i.Last}.checkApart(out)
}

func (c *infoCall) Result(i int) *array.Plan { return resultOf(c.plans[:], i) }

func (c *infoCall) Count(*parallel.Context) (int, error) { return 0, nil }

func (c *infoCall) Run(ctx *parallel.Context, out operation.Results) error {
	if err := strided.Copy(ctx, out[0], new(array.Of(c.numbers[:], numInfo))); err != nil {
		return err
	}
	return strided.Copy(ctx, out[1], new(array.Of(c.summary, len(c.summary))))
}
