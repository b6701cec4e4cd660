package condition_test

import (
	"math"
	"slices"
	"testing"

	"gokern/internal/simd/simdtest"
	"gokern/internal/testkit"
	"gokern/pkg/array"
	"gokern/pkg/condition"
	"gokern/pkg/mask"
	"gokern/pkg/nonzero"
	"gokern/pkg/operation"
)

// Every dtype is given values that float64 holds, so one plain comparison is the truth for all.
var (
	integers = []float64{0, 1, 2, 127, -1, -128}
	floats   = append([]float64{0.5, math.Copysign(0, -1), 0x1p-149, math.Inf(1), math.Inf(-1), math.NaN()}, integers...)
)

type number interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

// operand returns an array that broadcasts to shape, and its values once it has.
func operand[T number](pool ...float64) func(a *testkit.Arena, shape []int, whole bool) (*array.View, []float64) {
	return func(a *testkit.Arena, shape []int, whole bool) (*array.View, []float64) {
		own := slices.Clone(shape)
		for axis := range own {
			if !whole && a.Rand.IntN(4) == 0 {
				own[axis] = 1
			}
		}
		v := testkit.Filled(a, func(int) T { return T(testkit.Pick(a, pool...)) }, own...)
		spread := array.View{Data: v.Data, Type: v.Type, Shape: shape, Strides: slices.Clone(v.Strides)}
		for axis, n := range own {
			if n == 1 {
				spread.Strides[axis] = 0
			}
		}
		values := make([]float64, spread.Len())
		for i, x := range testkit.Values[T](&spread) {
			values[i] = float64(x)
		}
		return v, values
	}
}

var operands = []func(*testkit.Arena, []int, bool) (*array.View, []float64){
	operand[int8](integers...), operand[int16](integers...), operand[int32](integers...), operand[int64](integers...),
	operand[uint8](0, 1, 127, 255), operand[uint16](0, 2, 1<<15), operand[uint32](0, 1, 1<<31), operand[uint64](0, 2, 1<<63),
	operand[float32](floats...), operand[float64](floats...),
}

func holds(op condition.Op, x, y float64) bool {
	return [...]bool{
		condition.Nonzero: x != 0, condition.IsNaN: math.IsNaN(x), condition.IsFinite: math.Abs(x) <= math.MaxFloat64,
		condition.Less: x < y, condition.LessEqual: x <= y, condition.Equal: x == y,
		condition.NotEqual: x != y, condition.GreaterEqual: x >= y, condition.Greater: x > y,
	}[op]
}

// tree returns a random condition and its truth. If whole, it has the whole shape.
func tree(a *testkit.Arena, shape []int, depth int, whole bool) (condition.Condition, []bool) {
	if depth == 0 {
		return leaf(a, shape, whole)
	}
	op := testkit.Pick(a, condition.And, condition.Or, condition.Xor, condition.Not)
	c, truth := tree(a, shape, depth-1, whole)
	other := truth
	if op != condition.Not {
		var right condition.Condition
		right, other = tree(a, shape, a.Rand.IntN(depth), false)
		c = append(c, right...)
	}
	for i, x := range truth {
		truth[i] = [...]bool{condition.And: x && other[i], condition.Or: x || other[i], condition.Xor: x != other[i], condition.Not: !x}[op]
	}
	return append(c, condition.Term{Op: op}), truth
}

func leaf(a *testkit.Arena, shape []int, whole bool) (condition.Condition, []bool) {
	term, draw := condition.Term{Op: condition.Op(a.Rand.IntN(int(condition.And))), Value: testkit.Pick(a, floats...)}, testkit.Pick(a, operands...)
	var x []float64
	term.A, x = draw(a, shape, whole)
	y := slices.Repeat([]float64{term.Value}, len(x))
	if term.Op.Compares() && a.Rand.IntN(2) == 0 {
		term.B, y = testkit.Pick(a, draw, testkit.Pick(a, operands...))(a, shape, false)
	}
	truth := make([]bool, len(x))
	for i := range truth {
		truth[i] = holds(term.Op, x[i], y[i])
	}
	return condition.Condition{term}, truth
}

func TestRandomTreesAreCountedFoundAndSelectedBy(t *testing.T) {
	simdtest.OnEverySet(t, func(t *testing.T, a *testkit.Arena) {
		for trial := range testkit.Trials(200) {
			shape := a.Shape(1+a.Rand.IntN(3), 40_000)
			c, truth := tree(a, shape, a.Rand.IntN(3), true)
			axis := a.Rand.IntN(len(shape))
			inner := array.Product(shape[axis+1:]...)
			counts, positions := make([]int64, len(truth)/shape[axis]), []int64{}
			for i, holds := range truth {
				if holds {
					counts[i/inner/shape[axis]*inner+i%inner]++
					positions = append(positions, int64(i))
				}
			}
			check := func(op operation.Operation, want []int64) {
				if !slices.Equal(testkit.Values[int64](a.Run(op)), want) {
					t.Fatalf("trial %d: %T is wrong on %v, for %+v", trial, op, shape, c)
				}
			}
			check(nonzero.Count{Condition: c, Axes: []int{axis}}, counts)
			check(nonzero.Find{Condition: c, Form: nonzero.Flat}, positions)
			check(mask.Select{A: testkit.Filled(a, func(i int) int64 { return int64(i) }, shape...), Condition: c}, positions)
			a.Free()
		}
	})
}
