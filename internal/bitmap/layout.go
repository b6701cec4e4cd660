package bitmap

import (
	"math"
	"slices"
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/condition"
)

// The arrays of a condition have layouts of their own. To the loops that count and scan, it is
// one contiguous array of bytes that has no memory: an offset into that is a position for a
// Program to evaluate. The order of its axes is chosen to suit the largest of the real arrays.

// noElements is the memory of every stand-in.
var (
	noElements bool
	noStrides  [array.MaxDims]int
)

// Subject checks an argument that is the array v or else the condition c. It returns v, or a
// stand-in for c: an array of its shape, whose elements mean nothing.
func Subject(arena *array.Arena, v *array.View, c condition.Condition, name string) (*array.View, error) {
	switch {
	case c == nil:
		return v, v.CheckNumeric(name)
	case v != nil:
		return nil, array.BadValue.Errorf("both %s and condition are set", name)
	}
	shape, err := c.Shape(arena)
	if err != nil {
		return nil, err
	}
	v = array.New[array.View](arena)
	v.Data, v.Type, v.Shape, v.Strides = unsafe.Pointer(&noElements), array.Bool.Type(), shape, noStrides[:len(shape)]
	return v, v.Check("the condition")
}

// ConditionCost is Cost for the n elements of c, beyond that of its stand-in.
func ConditionCost(c condition.Condition, n int) (cost int) {
	for v := range c.Arrays {
		if len(v.Shape) > 0 {
			cost += min(n, 1<<50) / 64 * v.Type.Size
		}
	}
	return cost
}

// storedBytes leaves out the elements that v repeats.
func storedBytes(v *array.View) int {
	bytes := v.Type.Size
	for i, n := range v.Shape {
		if v.Strides[i] != 0 {
			bytes *= n
		}
	}
	return bytes
}

func largest(c condition.Condition) *array.View {
	most := c[0].A
	for v := range c.Arrays {
		if storedBytes(v) > storedBytes(most) {
			most = v
		}
	}
	return most
}

func cOrder(arena *array.Arena, ndim int) []int {
	order := arena.Ints(ndim)
	for axis := range ndim {
		order = append(order, axis)
	}
	return order
}

// MemoryOrder returns the ndim axes of c, outermost first, as its largest array stores them.
func MemoryOrder(arena *array.Arena, c condition.Condition, ndim int) []int {
	order := cOrder(arena, ndim)
	if ndim < 2 {
		return order
	}
	v := largest(c)
	step := func(axis int) int {
		if stride := v.BroadcastStride(axis, ndim); stride != 0 {
			return array.Abs(stride)
		}
		return math.MaxInt
	}
	slices.SortStableFunc(order, func(a, b int) int { return step(b) - step(a) })
	return order
}

// Positions returns the array without memory, with its axes in order.
func Positions(arena *array.Arena, shape, order []int) *array.View {
	v := array.New[array.View](arena)
	v.Type, v.Shape, v.Strides = array.Bool.Type(), shape, arena.Ints(len(shape))[:len(shape)]
	step := 1
	for _, axis := range slices.Backward(order) {
		v.Strides[axis] = step
		step *= shape[axis]
	}
	return v
}

// inCOrder returns the source of c for a scan. If that will transpose, the dense axis is innermost.
func inCOrder(arena *array.Arena, c condition.Condition, shape []int) Source {
	order := cOrder(arena, len(shape))
	if len(shape) > 1 {
		v, loops, axes := largest(c), arena.Nest(len(shape)), arena.Ints(len(shape))
		for axis, n := range shape {
			if n > 1 {
				loops, axes = append(loops, array.Over(n, 0, v.BroadcastStride(axis, len(shape)))), append(axes, axis)
			}
		}
		if dense := denseAxis(loops); dense >= 0 {
			order = append(slices.Delete(order, axes[dense], axes[dense]+1), axes[dense])
		}
	}
	return Source{Nest: Positions(arena, shape, order).Nest(arena.Nest(len(shape))), Program: Compile(arena, c, shape, order)}
}
