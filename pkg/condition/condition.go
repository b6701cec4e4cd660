// Package condition describes comparisons of arrays, joined by logical operators.
// Packages nonzero and mask evaluate them a block at a time, with no array of bools.
//
// The truth of a comparison is NumPy 2's. Two arrays are compared in the dtype that they
// promote to, but integers always exactly. NaN is unequal to everything.
package condition

import (
	"slices"

	"gokern/pkg/array"
)

// An Op is what a Term does. The values are the C ABI's.
type Op int32

// The first three test A, and the next six compare it with B or Value. The last four take
// the truths of the terms before them.
const (
	Nonzero Op = iota
	IsNaN
	IsFinite

	Less
	LessEqual
	Equal
	NotEqual
	GreaterEqual
	Greater

	And
	Or
	Xor
	Not
)

// Compares reports whether op is one of the six comparisons.
func (op Op) Compares() bool { return Less <= op && op <= Greater }

// Logical reports whether op works on truths, and not on arrays.
func (op Op) Logical() bool { return And <= op && op <= Not }

// Mirrored returns the comparison that has the same truth when its sides are exchanged.
func (op Op) Mirrored() Op {
	if op == Equal || op == NotEqual {
		return op
	}
	return Less + Greater - op
}

// A Term is one step of a Condition.
type Term struct {
	Op   Op
	A, B *array.View // of real dtypes, but for Nonzero's A

	// Value stands for a B that is nil. Like a Python scalar, it is first rounded to the
	// dtype of an A of floats.
	Value float64

	// Times says that A and B are int64 datetimes of one unit. The least int64 is then NaT,
	// which behaves as NaN does.
	Times bool
}

// A Condition is terms in postfix order: x > 0 and x < y is {Greater, Less, And}. All its
// arrays broadcast together.
type Condition []Term

// MaxTerms is the most terms in a Condition, counting the logical ones.
const MaxTerms = 256

// Arrays yields the arrays that c reads.
func (c Condition) Arrays(yield func(*array.View) bool) {
	for i := range c {
		t := &c[i]
		if !t.Op.Logical() && !yield(t.A) {
			return
		}
		if t.Op.Compares() && t.B != nil && !yield(t.B) {
			return
		}
	}
}

// Shape checks c, and returns the shape that its arrays broadcast to. arena may be nil.
func (c Condition) Shape(arena *array.Arena) ([]int, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	var shape []int
	for v := range c.Arrays {
		if slices.Equal(shape, v.Shape) {
			continue
		}
		both, clash, ok := array.Broadcast(arena.Ints(max(len(shape), len(v.Shape))), shape, v.Shape)
		if !ok {
			return nil, array.BadValue.Errorf("the condition's shapes %s and %s do not broadcast: %d != %d",
				array.Tuple(shape), array.Tuple(v.Shape), clash[0], clash[1])
		}
		shape = both
	}
	return shape, nil
}

// CheckLength returns an error unless a Condition may have n terms.
func CheckLength(n int) error {
	if n < 1 || n > MaxTerms {
		return array.BadValue.Errorf("the condition has %d terms, not 1 to %d", n, MaxTerms)
	}
	return nil
}

func (c Condition) check() error {
	if err := CheckLength(len(c)); err != nil {
		return err
	}
	truths := 0
	for i := range c {
		switch t := &c[i]; {
		case t.Op < Nonzero || t.Op > Not:
			return array.BadValue.Errorf("term %d of the condition has the unknown op %d", i, int(t.Op))
		case !t.Op.Logical():
			if err := t.checkArrays(); err != nil {
				return err
			}
			truths++
		case truths == 0 || truths == 1 && t.Op != Not:
			return array.BadValue.Errorf("term %d of the condition has too few truths before it", i)
		case t.Op != Not:
			truths--
		}
	}
	if truths != 1 {
		return array.BadValue.Errorf("the condition leaves %d truths that no term joins", truths)
	}
	return nil
}

func (t *Term) checkArrays() error {
	if err := t.checkArray(t.A, "a term's a"); err != nil || !t.Op.Compares() || t.B == nil {
		return err
	}
	return t.checkArray(t.B, "a term's b")
}

func (t *Term) checkArray(v *array.View, name string) error {
	switch err := v.CheckNumeric(name); {
	case err != nil:
		return err
	case t.Op != Nonzero && v.Type.DType.Kind() == array.Complex:
		return array.BadType.Errorf("%s is %v, and only real dtypes are compared", name, v.Type.DType)
	case t.Times && v.Type.DType != array.Int64:
		return array.BadType.Errorf("%s is %v, but times are int64", name, v.Type.DType)
	}
	return nil
}
