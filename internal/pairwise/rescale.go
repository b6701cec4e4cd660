package pairwise

import (
	"math"
	"slices"
	"sync/atomic"
	"unsafe"

	"gokern/internal/gemm"
	"gokern/internal/metric"
	"gokern/internal/simd"
	"gokern/internal/strided"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// A Euclidean distance can be a normal number while its square is not. The plain sum then gives
// a root that is 0, inexact or infinite. Such roots are rare, so they are found afterwards, and
// redone as Minkowski's distances are: from differences that are divided by their largest.

// MayRescale reports whether the metric is such a root, and the dtypes can put its sum out of range.
func (p *Problem) MayRescale() bool {
	reaches := func(d array.DType) bool {
		return d == array.Float64 || p.Work == array.Float32 && (d == array.Float32 || d == array.BFloat16 || d.Size() == 8)
	}
	return p.Root && p.Formula == metric.Fold && p.D > 0 && (p.Weights != nil || reaches(p.X.Type.DType) || reaches(p.Y.Type.DType))
}

// Trusted returns the range in which the root of a plain sum keeps the promised bound.
func (p *Problem) Trusted() (least, most float64) {
	return RoundTo(p.Work, math.Sqrt(p.leastSum())), math.Sqrt(p.largest())
}

// largest returns the largest finite number of the working dtype.
func (p *Problem) largest() float64 {
	if p.Work == array.Float32 {
		return math.MaxFloat32
	}
	return math.MaxFloat64
}

// rescale redoes the roots of the tile c that are not trusted.
func (t *Tiler) rescale(c gemm.Matrix) {
	least, _ := t.Trusted()
	hits := t.zeroCopies(c, t.outside(c, -1, least))
	if len(hits) == 0 {
		return
	}
	defer t.use(t.kernel)
	t.use(tileKernel) // the only one that has all the steps
	largest, redone := t.spare[0], t.spare[2]
	t.fold(largest, t.maxStep(), raw, raw, false)
	hits = slices.DeleteFunc(hits, func(hit Hit) bool { // which are truly 0 or infinite
		difference := largest.RowOf(hit.Row()).Get(hit.Col())
		return difference == 0 || difference > t.largest()
	})
	if len(hits) > 0 {
		t.powers(redone, 2)
	}
	for _, hit := range hits {
		c.RowOf(hit.Row()).Set(hit.Col(), redone.RowOf(hit.Row()).Get(hit.Col()))
	}
}

// use turns to another kernel, which needs the windows prepared in its own way.
func (t *Tiler) use(k kernel) {
	if k != t.kernel {
		t.kernel = k
		t.Down.forget()
		t.Across.forget()
	}
}

// Confirms reports whether a distance that is not trusted is right all the same: it is 0 between
// equal rows, or infinite as a difference is. The two rows are the first of x and y.
func (p *Problem) Confirms(w *parallel.Worker, x, y gemm.Matrix, distance float64) bool {
	if gemm.SameRows(x, y, p.D) {
		return true
	}
	defer w.Release(w.Mark())
	depth, largest := min(p.D, dotDepth), gemm.NewVector(w, p.Work, 1)
	buffers, block := gemm.Scratch(w, p.Work, 2, depth), simd.Block{C: largest.Data, Batch: 1, M: 1, N: 1}
	for k := 0; k < p.D; k += depth {
		block.K = min(depth, p.D-k)
		w.Pace(block.K)
		block.A = gemm.Dense(w, buffers, x.From(0, k), 1, block.K, p.Result).Data
		block.B = gemm.Dense(w, buffers.From(1, 0), y.From(0, k), 1, block.K, p.Result).Data
		p.Arith.Steps[simd.MaxDiff].Dot(block)
		block.Flags = simd.Accumulate
	}
	return largest.Get(0) == distance && (distance == 0 || !finite(distance))
}

// Moderate reports whether every coordinate of some rows is 0, NaN, or of such a size that all
// distances among moderate rows are trusted or truly 0. batch has the matrices' steps as its A.
func (p *Problem) Moderate(ctx *parallel.Context, rows gemm.Matrix, n int, batch array.Nest) (bool, error) {
	unit, _ := p.roundoff()
	least, most := p.Trusted()
	return p.allIn(ctx, interval{0, 4 * least / unit, most / 8 / math.Sqrt(float64(p.D))}, rows, n, p.D, batch)
}

// Steps returns a batch with the step that pick gives as its A.
func Steps(arena *array.Arena, batch array.Nest, pick func(*array.Loop) *int) array.Nest {
	if len(batch) == 0 {
		return nil
	}
	nest := arena.Nest(len(batch))
	for i, l := range batch {
		nest = append(nest, array.Over(l.N, 0, *pick(&batch[i])))
	}
	return nest
}

// An interval is the magnitudes from least to most, and those up to floor.
type interval struct{ floor, least, most float64 }

// constants are room for those of a kernel.
type constants struct {
	values [3]float64
	hit    uint32
}

// elementwise returns the operands with which the Outside kernel tests v.
func (v interval) elementwise(room *constants, dtype array.DType) simd.Elementwise {
	values := gemm.Vector{Data: unsafe.Pointer(&room.values), Size: dtype.Size()}
	values.Set(0, v.least)
	values.Set(1, v.most)
	values.Set(2, v.floor)
	return simd.Elementwise{P: values.Data, U: values.At(2)}
}

// An intervalJob looks for an element that is outside an interval.
type intervalJob struct {
	interval
	source     gemm.Matrix
	nest       array.Nest
	conversion strided.Conversion
	found      atomic.Bool
}

// intervalPiece elements are tested at a time.
const intervalPiece = 4096

// allIn reports whether all elements of a batch of matrices are in v, or NaN.
func (p *Problem) allIn(ctx *parallel.Context, v interval, m gemm.Matrix, rows, cols int, batch array.Nest) (bool, error) {
	if len(batch) == 0 && m.Type == p.Work.Type() && m.Col == m.Type.Size && p.Result == p.Work && 0 < rows*cols && rows*cols <= intervalPiece {
		room := array.New[constants](ctx.Arena)
		s := v.elementwise(room, p.Work)
		if s.A, s.ARow, s.M, s.N = m.Data, m.Row, rows, cols; m.Row == cols*m.Col {
			s.M, s.N = 1, rows*cols
		}
		return p.Arith.Outside(s, &room.hit, 0) == 0, nil
	}
	j := array.New[intervalJob](ctx.Arena)
	j.interval, j.source, j.conversion = v, m, strided.Conversion{From: m.Type, Via: p.Result, To: p.Work}
	j.nest = append(append(ctx.Arena.Nest(len(batch)+2), batch...), array.Over(rows, 0, m.Row), array.Over(cols, 0, m.Col))
	for i, l := range j.nest {
		if j.nest[i] = array.Over(l.N, 0, l.A); l.A == 0 { // it is broadcast
			j.nest[i].N = min(l.N, 1)
		}
	}
	j.nest = j.nest.Sorted(func(l array.Loop) int { return array.Abs(l.A) })
	n := j.nest.Len()
	err := parallel.SplitWith(ctx, n, 1, n*p.Work.Size()/32, j, (*intervalJob).test)
	return !j.found.Load(), err
}

// test does elements [lo, hi).
func (j *intervalJob) test(w *parallel.Worker, lo, hi int) {
	work := j.conversion.To
	own := &parallel.Make[constants](w, 1)[0]
	s, buffer := j.elementwise(own, work), w.Alloc(intervalPiece*work.Size())
	var room [4]array.Loop
	for ; lo < hi && !j.found.Load(); lo += s.N {
		at, box := j.nest.Box(room[:0], lo, min(lo+intervalPiece, hi))
		s.A, s.M, s.N = j.source.Moved(at.A).Data, 1, box.Len()
		if _, row := box.Pop(); row.N < s.N || row.A != work.Size() || !j.conversion.Trivial() {
			for i, step := len(box)-1, work.Size(); i >= 0; i, step = i-1, step*box[i].N {
				box[i].Out = step
			}
			j.conversion.Apply(w, buffer, s.A, box)
			s.A = buffer
		}
		if w.Pace(s.N); simd.Active().In(work).Outside(s, &own.hit, 0) < 0 {
			j.found.Store(true)
		}
	}
}

// RoundTo rounds x to float32 or float64.
func RoundTo(dtype array.DType, x float64) float64 {
	if dtype == array.Float32 {
		return float64(float32(x))
	}
	return x
}
