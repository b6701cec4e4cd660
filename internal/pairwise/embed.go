package pairwise

import (
	"math"
	"unsafe"

	"gokern/internal/gemm"
	"gokern/internal/metric"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// An Embedding moves rows to where the metric of a Problem measures them. It has its own copy of
// them, in float64 whatever the result, so that one copy serves queries of any dtype.
type Embedding struct {
	Kind           metric.Embed
	Columns, Depth int         // of a row, before and after
	Via            array.DType // the rows are rounded to this first
	Lenient        bool        // a place that is off the globe is marked for CheckPlace, and is no error yet
}

// Embed turns p to the embedded rows, if its metric has any. Its caller then sets X, Y and Box.
func (p *Problem) Embed(searching bool) Embedding {
	kind, m := p.Embedding(p.D, p.Periodic, searching)
	e, o := Embedding{Kind: kind, Columns: p.D, Depth: p.D, Via: p.Result}, p.Operands
	if kind == metric.AsTheyAre {
		return e
	}
	if kind == metric.OntoSphere {
		e.Depth = 3
	}
	o.D, o.Result, o.X, o.Y = e.Depth, array.Float64, e.Rows(nil), e.Rows(nil)
	p.Init(m, metric.Values{}, o)
	return e
}

// Rows returns the embedded rows at data.
func (e *Embedding) Rows(data unsafe.Pointer) gemm.Matrix {
	return gemm.Contiguous(data, array.Float64, e.Depth)
}

// Reserve adds to p the workspace for so many embedded rows, and returns where it starts.
func (e *Embedding) Reserve(p *array.Plan, rows int) int {
	cost := 2
	if e.Kind == metric.OntoSphere {
		cost = 20
	}
	p.Cost = min(p.Cost+min(array.Product(rows, e.Depth, cost), 1<<60), 1<<60)
	return p.Reserve(max(array.Product(rows, e.Depth), 1), 8)
}

// Loops returns those over all the distinct rows of one operand, which has n in each matrix. step
// picks its step in a loop of batch, which then becomes that of the embedded rows.
func (e *Embedding) Loops(arena *array.Arena, m gemm.Matrix, n int, batch array.Nest, step func(*array.Loop) *int) array.Nest {
	loops := arena.Nest(len(batch) + 1)
	for i := range batch {
		if l := &batch[i]; *step(l) != 0 {
			loops = loops.Push(array.Over(l.N, 0, *step(l)))
		}
	}
	for i, bytes := len(batch)-1, n*e.Depth*8; i >= 0; i-- {
		if l := &batch[i]; *step(l) != 0 {
			*step(l), bytes = bytes, array.Product(bytes, l.N)
		}
	}
	return loops.Push(array.Over(n, 0, m.Row))
}

// StepOfX and StepOfY are for Loops and Steps.
func StepOfX(l *array.Loop) *int { return &l.A }
func StepOfY(l *array.Loop) *int { return &l.B }

// Apply embeds the rows of src that loops visit, one after another. It fails on a bad one of that name.
func (e *Embedding) Apply(ctx *parallel.Context, dst unsafe.Pointer, src gemm.Matrix, loops array.Nest, box []float64, name string) error {
	if e.Depth == 0 {
		return nil
	}
	var p array.Plan
	e.Reserve(&p, loops.Len())
	j := array.New[embedJob](ctx.Arena)
	*j = embedJob{*e, e.Rows(dst), src, loops, box, name}
	return parallel.SplitWith(ctx, loops.Len(), 1, p.Cost, j, (*embedJob).embed)
}

type embedJob struct {
	Embedding
	dst, src gemm.Matrix
	loops    array.Nest
	box      []float64
	name     string
}

func (j *embedJob) embed(w *parallel.Worker, lo, hi int) {
	for group := max(2048/j.Depth, 1); lo < hi; {
		at, run := j.loops.Run(lo, min(lo+group, hi))
		src := j.src.Moved(at.A)
		src.Row = run.A
		gemm.Convert(w, j.dst.From(lo, 0), src, run.N, j.Columns, j.Via)
		w.Pace(run.N * j.Depth)
		for end := lo + run.N; lo < end; lo++ {
			switch row := floats(j.dst, lo, j.Depth); j.Kind {
			case metric.Wrap:
				wrap(row, j.box)
			case metric.OntoSphere:
				j.ontoSphere(row)
			case metric.Standardise:
				centre(row)
				fallthrough
			default:
				normalise(row)
			}
		}
	}
}

// wrap leaves a coordinate that is near 0 as it is, so that it keeps its digits in a large box.
func wrap(row, box []float64) {
	for k, x := range row {
		size, period := math.Abs(x), box[k]
		if !(size <= period) {
			row[k] = math.Remainder(x, period)
			continue
		}
		shift := math.Float64bits(math.Copysign(period, x)) // as an integer, it is dropped without a branch
		if size <= period/2 {
			shift = 0
		}
		row[k] = x - math.Float64frombits(shift)
	}
}

func (j *embedJob) ontoSphere(row []float64) {
	const most = math.Pi / 2 * (1 + 0x1p-22) // which allows for rounding to float32
	if math.Abs(row[0]) > most {
		if !j.Lenient {
			panic(badLatitude(j.name, row[0]))
		}
		row[0], row[1], row[2] = math.NaN(), math.NaN(), row[0]
		return
	}
	height, radius := sinCos(row[0])
	sine, cosine := sinCos(row[1])
	row[0], row[1], row[2] = radius*cosine, radius*sine, height
}

// CheckPlace returns the error that a Lenient embedding has put off for row i, if there is one.
func CheckPlace(embedded gemm.Matrix, i int, name string) error {
	if height := floats(embedded, i, 3)[2]; math.Abs(height) > 1 {
		return badLatitude(name, height)
	}
	return nil
}

func badLatitude(name string, latitude float64) error {
	return array.BadValue.Errorf("%s has the latitude %v, which is beyond ±π/2. The haversine metric takes a latitude and then "+
		"a longitude, in radians: convert degrees with np.radians", name, latitude)
}

// centre takes one coordinate off first: the mean of a row far from the origin would have too few digits.
func centre(row []float64) {
	pivot, mean := row[0], 0.0
	for k := range row {
		row[k] -= pivot
		mean += row[k] / float64(len(row))
	}
	for k := range row {
		row[k] -= mean
	}
}

// normalise makes NaN of a row that has no direction.
func normalise(row []float64) {
	sum := 0.0
	for _, x := range row {
		sum += x * x
	}
	if by := factorFor(sum); by != 1 {
		sum = 0
		for k := range row {
			row[k] *= by
			sum += row[k] * row[k]
		}
	}
	scale := 1 / math.Sqrt(sum)
	for k := range row {
		row[k] *= scale
	}
}

// factorFor returns a power of two that brings into range the squares of a row with that sum of them.
func factorFor(sum float64) float64 {
	switch {
	case sum < 0x1p-900:
		return 0x1p600
	case sum > 0x1p900:
		return 0x1p-600
	}
	return 1
}

// ReadBox converts one length, or one for each of box's. It returns an error unless all are positive.
func ReadBox(ctx *parallel.Context, box []float64, v *array.View) error {
	if len(box) == 0 {
		return nil
	}
	src := gemm.Matrix{Data: v.Data, Type: v.Type}
	if len(v.Strides) > 0 {
		src.Col = v.Strides[0]
	}
	err := ctx.Alone(func(w *parallel.Worker) {
		gemm.Convert(w, gemm.Contiguous(unsafe.Pointer(&box[0]), array.Float64, len(box)), src, 1, len(box), array.Auto)
	})
	if err != nil {
		return err
	}
	return CheckBox(box)
}

// CheckBox returns an error unless all of its lengths are positive.
func CheckBox(box []float64) error {
	for _, length := range box {
		if !(length > 0) {
			return array.BadValue.Errorf("box must hold positive lengths, or inf for an open axis, but has %v", length)
		}
	}
	return nil
}
