// Package histogram counts elements, or sums their weights, in tables that their labels index.
//
// The elements are read a block at a time. A block's labels become keys, the numbers of their cells,
// in scratch memory, where they are checked. Only keys ever index a table, so a thread that rewrites
// the labels cannot cause an overrun.
package histogram

import (
	"math"
	"slices"
	"unsafe"

	"gokern/internal/bitmap"
	"gokern/pkg/array"
	"gokern/pkg/condition"
)

const (
	// MaxArrays is the most arrays of labels.
	MaxArrays = 4

	// MaxCells is the most cells in a table. A key has 32 bits, and no negative label looks like one.
	MaxCells = 1 << 31

	// Slices interleave if so many lie side by side, if they are so long, and if their tables are so small.
	minInterleaved, minInterleavedLength, maxInterleavedBytes = 8, 128, 8 << 20

	cacheLine = 64
)

// Lengths are those of a table's axes, one for each array of labels. Those that it lacks are 1.
type Lengths [MaxArrays]int

// Cells returns the product of the lengths.
func (l *Lengths) Cells() int { return array.Product(l[:]...) }

// A Problem is checked arguments. Its elements fall into Slices of one Length, each with a table, and
// each cell of that has Columns.
type Problem struct {
	Labels  []*array.View
	Weights *array.View         // or nil
	Where   condition.Condition // or nil
	Counted array.AxisSet

	Slices, Length, Columns int
}

// Name returns what messages call array i of the labels.
func (p *Problem) Name(i int) string {
	if len(p.Labels) == 1 {
		return "labels"
	}
	return [MaxArrays]string{"labels[0]", "labels[1]", "labels[2]", "labels[3]"}[i]
}

// Bound returns one more than the greatest label that a dtype holds, or MaxCells if that is less.
func Bound(d array.DType) int {
	switch bits := 8 * d.Size(); {
	case d == array.Bool:
		return 2
	case bits >= 32:
		return MaxCells
	case d.Kind() == array.Signed:
		return 1 << (bits - 1)
	default:
		return 1 << bits
	}
}

// Bytes returns the size of the labels and the weights.
func (p *Problem) Bytes() int {
	each := 0
	for _, v := range p.Labels {
		each += v.Type.Size
	}
	if p.Weights != nil {
		each += array.Product(p.Columns, p.Weights.Type.Size)
	}
	return min(array.Product(p.Slices, p.Length, each), 1<<50)
}

// Cost estimates the nanoseconds that filling tables of so many cells takes.
func (p *Problem) Cost(cells int) int {
	return min(p.Slices*p.Length, 1<<50)/4 + p.Bytes()/16 + min(array.Product(p.Slices, cells, p.Columns), 1<<50)/2
}

// largest returns the array whose layout matters most.
func (p *Problem) largest() *array.View {
	if p.Weights != nil && p.Columns*p.Weights.Type.Size > p.Labels[0].Type.Size {
		return p.Weights
	}
	return p.Labels[0]
}

// flat returns the same elements as one slice.
func (p *Problem) flat() Problem {
	flat := *p
	flat.Counted, flat.Slices, flat.Length = ^array.AxisSet(0), 1, p.Slices*p.Length
	return flat
}

// interleaves reports whether the slices are long, and lie side by side in memory, as columns do. One
// after another, they would each fetch all of it. So they are read as one, with the number of an
// element's slice as its first label.
func (p *Problem) interleaves(l *Lengths) bool {
	if p.Slices > len(everyRow) || p.Length < minInterleavedLength || p.TableBytes(l) > maxInterleavedBytes {
		return false
	}
	strides := p.largest().Strides
	for axis, n := range p.Labels[0].Shape {
		if !p.Counted.Has(axis) && n >= minInterleaved && array.Abs(strides[axis]) < cacheLine {
			return true
		}
	}
	return false
}

// sliceNumbers returns those labels, which take no memory of their own.
func (p *Problem) sliceNumbers(arena *array.Arena) *array.View {
	shape := p.Labels[0].Shape
	v, step := arena.Contiguous(unsafe.Pointer(&everyRow), array.Int64.Type(), shape), 8
	for axis, n := range slices.Backward(shape) {
		if v.Strides[axis] = 0; !p.Counted.Has(axis) {
			v.Strides[axis], step = step, step*n
		}
	}
	return v
}

// An operand is an array as a sequence: what nest visits, as input A.
type operand struct {
	data unsafe.Pointer
	typ  array.Type
	nest array.Nest
}

// A sequence is the elements of a Problem, slice after slice.
type sequence struct {
	Problem
	slices *array.View // if set, a leading array of labels: see interleaves
	leader operand     // of slices
	labels [MaxArrays]operand
	where  bitmap.Source

	weights     operand    // has a step for each row
	everyWeight array.Nest // has one for each column too
	inPlace     bool       // AddRows can read them where they lie
}

// arrange orders the elements of a slice as the largest operand stores them.
func (s *sequence) arrange(arena *array.Arena) {
	p := &s.Problem
	shape, largest := p.Labels[0].Shape, p.largest()
	order := arena.Ints(len(shape))
	for axis := range shape {
		order = append(order, axis)
	}
	if len(order) > 1 {
		step := func(axis int) int {
			if !p.Counted.Has(axis) {
				return math.MaxInt
			}
			return array.Abs(largest.Strides[axis])
		}
		slices.SortStableFunc(order, func(a, b int) int { return step(b) - step(a) })
	}
	read := func(v *array.View) operand {
		nest := arena.Nest(len(order))
		for _, axis := range order {
			nest = nest.Push(array.Over(shape[axis], 0, v.Strides[axis]))
		}
		return operand{v.Data, v.Type, nest}
	}

	if s.slices != nil {
		s.leader = read(s.slices)
	}
	for i, v := range p.Labels {
		s.labels[i] = read(v)
	}
	if v := p.Weights; v != nil {
		row := array.View{Type: v.Type, Shape: v.Shape[len(shape):], Strides: v.Strides[len(shape):]}
		s.weights = read(v)
		s.everyWeight = row.Nest(append(arena.Nest(len(v.Shape)), s.weights.nest...))
		outer, rows := s.weights.nest.Pop()
		s.inPlace = (v.Type == array.Float32.Type() || v.Type == array.Float64.Type()) && row.Contiguous() &&
			(len(outer) == 0 || rows.N*p.Columns >= longRun)
	}
	if p.Where != nil {
		s.where.Nest = arena.Nest(1).Push(array.Over(p.Slices*p.Length, 0, 1))
		s.where.Program = bitmap.Compile(arena, p.Where, shape, order)
	}
}
