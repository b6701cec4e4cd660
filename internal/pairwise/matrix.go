package pairwise

import (
	"gokern/internal/gemm"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// maxStrips is the most strips in a task. The product form gives up for the
// rest of a task once a strip defeats it, so this bounds what it wastes.
const maxStrips = 8

// sampledCost is the nanoseconds from which a matrix has time to try the product form on a sample.
const sampledCost = 500_000

// A matrixJob computes a batch of matrices of distances. Each task is a column of tiles.
type matrixJob struct {
	problem Problem
	tiling  Tiling
	out     gemm.Matrix
	batch   array.Nest

	condensed    bool // out is a row that takes the pairs above the diagonal
	rescales     bool // some distance may need that
	computed     bool // out has the distances, and only that is left to do
	height       int  // of a task
	down, across int  // the tasks in a matrix
}

// All writes every distance to out, for each offset of batch, which it may change.
func All(ctx *parallel.Context, problem *Problem, out gemm.Matrix, batch array.Nest) error {
	whole := problem.Product(out, problem.Root)
	batch = whole.Fold(batch)
	j := array.New[matrixJob](ctx.Arena)
	j.problem, j.out, j.batch = *problem, whole.C, batch
	p := &j.problem
	p.X, p.Y, p.M, p.N = whole.A, whole.B.T(), whole.M, whole.N
	if err := j.checkInputs(ctx, 2); err != nil {
		return err
	}
	if p.plain() && !p.expandable() {
		if err := j.runProduct(ctx, &whole); err != nil || !j.rescales {
			return err
		}
	}
	if p.N < p.M && p.N < p.Arith.Panel/2 {
		p.Exchange(batch)
		j.out = j.out.T()
	}
	return j.run(ctx)
}

// Condensed writes the distances between the rows of X, which must also be Y, to the first
// row of out: from the first row to each later one, then from the second, and so on.
func Condensed(ctx *parallel.Context, problem *Problem, out gemm.Matrix, batch array.Nest) error {
	j := array.New[matrixJob](ctx.Arena)
	j.problem, j.out, j.batch, j.condensed = *problem, out, batch, true
	if err := j.checkInputs(ctx, 1); err != nil {
		return err
	}
	return j.run(ctx)
}

// checkInputs sets rescales, unless the rows show that no distance needs it. It looks at them only
// if they have at most so many coordinates for each distance.
func (j *matrixJob) checkInputs(ctx *parallel.Context, perDistance int) error {
	p := &j.problem
	if j.rescales = p.MayRescale(); !j.rescales || p.Weights != nil || array.Product(p.M+p.N, p.D)/perDistance > array.Product(p.M, p.N) {
		return nil
	}
	moderate, err := p.Moderate(ctx, p.X, p.M, Steps(ctx.Arena, j.batch, StepOfX))
	if moderate && err == nil && (p.X != p.Y || p.M < p.N || len(j.batch) > 0 && !j.condensed) {
		moderate, err = p.Moderate(ctx, p.Y, p.N, Steps(ctx.Arena, j.batch, StepOfY))
	}
	j.rescales = !moderate
	return err
}

// runProduct computes a plain problem, and leaves rescales set if a distance may still need that.
func (j *matrixJob) runProduct(ctx *parallel.Context, whole *gemm.Product) error {
	p := &j.problem
	if err := gemm.Run(ctx, whole, append(ctx.Arena.Nest(len(j.batch)), j.batch...)); err != nil || !j.rescales {
		return err
	}
	least, _ := p.Trusted()
	trusted, err := p.allIn(ctx, interval{-1, least, p.largest()}, j.out, p.M, p.N, Steps(ctx.Arena, j.batch, func(l *array.Loop) *int { return &l.Out }))
	if j.computed, j.rescales = true, !trusted; trusted || err != nil {
		return err
	}
	return j.checkInputs(ctx, 32) // mostly the cause is equal rows, and short ones are soon read
}

func (j *matrixJob) run(ctx *parallel.Context) error {
	p, count, kernel := &j.problem, j.batch.Len(), tileKernel
	if p.HasDot && p.Weights == nil && !p.Periodic && p.M <= p.FewRows() {
		kernel = dotKernel
	}
	rows := p.M
	if j.condensed { // tiles are copied out, and long rows let the writes stream
		rows = min(rows, stripRows/3)
	}
	j.tiling = p.tiling(rows, p.N, kernel)
	j.tiling.expands = p.expandable()
	if j.tiling.expands && count == 1 && p.Cost(1) >= sampledCost { // in tight clusters every task would try it in vain
		if err := ctx.Alone(func(w *parallel.Worker) { j.tiling.expands = NewTiler(w, p, j.tiling).sampleExpands() }); err != nil {
			return err
		}
	}
	j.across = array.Ceil(p.N, j.tiling.Cols)
	strips := array.Ceil(p.M, j.tiling.Rows)
	j.height = min(max(count*j.across*strips/32, 1), maxStrips) * j.tiling.Rows
	j.down = array.Ceil(p.M, j.height)
	return parallel.SplitWith(ctx, count*j.across*j.down, 1, p.Cost(count), j, (*matrixJob).compute)
}

// compute does tasks [lo, hi).
func (j *matrixJob) compute(w *parallel.Worker, lo, hi int) {
	t, ok := w.Memo.(*Tiler)
	if !ok {
		t = NewTiler(w, &j.problem, j.tiling)
		w.Memo = t
		w.Keep()
	}
	for task := lo; task < hi; task++ {
		at := j.batch.At(task / j.down / j.across)
		left, top := task/j.down%j.across*t.Cols, task%j.down*j.height
		t.Bind(at)
		t.Across.Show(left, min(t.Cols, t.N-left))
		bottom := min(top+j.height, t.M)
		if j.condensed {
			bottom = min(bottom, left+t.Across.Len-1)
		}
		expanded := t.expands
		for i := top; i < bottom && !w.Stopped(); i += t.Rows {
			t.Down.Show(i, min(t.Rows, bottom-i))
			expanded = j.tile(t, j.out.Moved(at.Out), expanded)
		}
	}
}

// tile computes one tile into its place. It tries the product form if expanded, and
// reports whether that served.
func (j *matrixJob) tile(t *Tiler, out gemm.Matrix, expanded bool) bool {
	inPlace := !j.condensed && out.Type == t.Work.Type() && out.Col == out.Type.Size
	c := t.Scores
	if inPlace {
		c = out.From(t.Down.First, t.Across.First)
	}
	switch {
	case j.computed:
		c = gemm.Dense(t.w, c, out.From(t.Down.First, t.Across.First), t.Down.Len, t.Across.Len, array.Auto)
	case !expanded || !t.expand(c):
		expanded = false
		t.distances(c, t.Root)
	}
	if j.rescales {
		t.rescale(c)
	}
	switch {
	case j.condensed:
		t.condense(out)
	case !inPlace:
		gemm.Convert(t.w, out.From(t.Down.First, t.Across.First), c, t.Down.Len, t.Across.Len, array.Auto)
	}
	return expanded
}

// condense copies the part of Scores that is above the diagonal.
func (t *Tiler) condense(out gemm.Matrix) {
	left, end := t.Across.First, t.Across.First+t.Across.Len
	for row := range t.Down.Len {
		i := t.Down.First + row
		first := max(left, i+1)
		dst, src := out.From(0, i*t.N-i*(i+1)/2+first-i-1), t.Scores.From(row, first-left)
		if dst.Type == src.Type && dst.Col == src.Col {
			dst.Row, src.Row = (end-first)*dst.Col, (end-first)*dst.Col
			copy(rowBytes(dst, 0), rowBytes(src, 0))
		} else {
			gemm.Convert(t.w, dst, src, 1, end-first, array.Auto)
		}
	}
}
