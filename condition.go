package gokern

import (
	"cmp"
	"context"
	"slices"

	"gokern/pkg/array"
	"gokern/pkg/condition"
	"gokern/pkg/mask"
	"gokern/pkg/nonzero"
)

// A Condition is comparisons of arrays, joined by logical operators. The function that it is given
// to evaluates it a block at a time, with no array of bools. Its arrays broadcast together, and are
// not copied. It has at most 256 terms: each test and each operator is one.
type Condition struct {
	terms condition.Condition
	err   error
}

// Real is the set of types that can be compared.
type Real interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

// A Relation is one of the six comparisons. NaN is unequal to everything.
type Relation condition.Op

// The relations.
const (
	Less         = Relation(condition.Less)
	LessEqual    = Relation(condition.LessEqual)
	Equal        = Relation(condition.Equal)
	NotEqual     = Relation(condition.NotEqual)
	GreaterEqual = Relation(condition.GreaterEqual)
	Greater      = Relation(condition.Greater)
)

// Is returns the condition that an element of a stands in the relation to value.
func Is[T Real](a Array[T], relation Relation, value T) Condition {
	return Compare(a, relation, Array[T]{Data: []T{value}})
}

// Compare returns the condition that an element of a stands in the relation to that of b. Two
// integers are compared exactly, and anything else in the type that NumPy would promote to.
func Compare[A, B Real](a Array[A], relation Relation, b Array[B]) Condition {
	var c call
	if !condition.Op(relation).Compares() {
		c.fail(array.BadValue.Errorf("%d is not a relation", int(relation)))
	}
	term := condition.Term{Op: condition.Op(relation), A: a.view(&c, "a"), B: b.view(&c, "b")}
	return Condition{condition.Condition{term}, c.err}
}

// IsTrue returns the condition that an element of a is not zero.
func IsTrue[T Element](a Array[T]) Condition { return tested(condition.Nonzero, a) }

// IsNaN returns the condition that an element of a is NaN.
func IsNaN[T Float](a Array[T]) Condition { return tested(condition.IsNaN, a) }

// IsFinite returns the condition that an element of a is neither infinite nor NaN.
func IsFinite[T Float](a Array[T]) Condition { return tested(condition.IsFinite, a) }

func tested[T Element](op condition.Op, a Array[T]) Condition {
	var c call
	term := condition.Term{Op: op, A: a.view(&c, "a")}
	return Condition{condition.Condition{term}, c.err}
}

// And returns the condition that both hold.
func (c Condition) And(other Condition) Condition { return c.join(condition.And, other) }

// Or returns the condition that either holds.
func (c Condition) Or(other Condition) Condition { return c.join(condition.Or, other) }

// Xor returns the condition that just one holds.
func (c Condition) Xor(other Condition) Condition { return c.join(condition.Xor, other) }

// Not returns the opposite condition.
func (c Condition) Not() Condition { return c.join(condition.Not, Condition{}) }

func (c Condition) join(op condition.Op, other Condition) Condition {
	if c.err == nil {
		c.err = other.err
	}
	return Condition{slices.Concat(c.terms, other.terms, condition.Condition{{Op: op}}), c.err}
}

// view returns the terms of a condition, or fails the call if it is not valid.
func (c Condition) view(call *call) condition.Condition {
	call.fail(cmp.Or(c.err, condition.CheckLength(len(c.terms))))
	return c.terms
}

// CountIf counts the places where a condition holds, as [CountNonzeroAlong] does.
func CountIf(ctx context.Context, where Condition, axes ...int) (Array[int64], error) {
	c := begin(ctx)
	return perform[int64](c, nonzero.Count{Condition: where.view(c), Axes: allIfNone(axes)})
}

// ArgwhereIf is [Argwhere] for the places where a condition holds.
func ArgwhereIf(ctx context.Context, where Condition) (Array[int64], error) {
	c := begin(ctx)
	return perform[int64](c, nonzero.Find{Condition: where.view(c), Form: nonzero.ByElement})
}

// FlatNonzeroIf is [FlatNonzero] for the places where a condition holds.
func FlatNonzeroIf(ctx context.Context, where Condition) ([]int64, error) {
	c := begin(ctx)
	positions, err := perform[int64](c, nonzero.Find{Condition: where.view(c), Form: nonzero.Flat})
	return positions.Data, err
}

// BooleanMaskIf is [BooleanMask] with a condition for its mask.
func BooleanMaskIf[T Element](ctx context.Context, a Array[T], keep Condition, axis int) (Array[T], error) {
	c := begin(ctx)
	return perform[T](c, mask.Select{A: a.view(c, "a"), Condition: keep.view(c), Axis: axis})
}

// BooleanScatterIf is [BooleanScatter] with a condition for its mask.
func BooleanScatterIf[T Element](ctx context.Context, values Array[T], keep Condition, axis int) (Array[T], error) {
	c := begin(ctx)
	return perform[T](c, mask.Scatter{A: values.view(c, "values"), Condition: keep.view(c), Axis: axis})
}

// AssignIf sets the parts of a where a condition holds to value. The condition has the shape of the
// axes of a from axis on, and may read a.
func AssignIf[T Element](ctx context.Context, a Array[T], value T, where Condition, axis int) error {
	c := begin(ctx)
	c.out[0] = a.view(c, "a")
	c.prepare(mask.Scatter{A: Array[T]{Data: []T{value}}.view(c, "value"), Condition: where.view(c), Axis: axis})
	_, err := finish(c, a)
	return err
}
