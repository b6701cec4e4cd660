package gokern

import (
	"context"

	"gokern/pkg/mask"
	"gokern/pkg/nonzero"
)

// CountNonzero returns how many elements of a are not zero. -0.0 is zero, and NaN is not.
func CountNonzero[T Element](ctx context.Context, a Array[T]) (int, error) {
	total, err := CountNonzeroAlong(ctx, a)
	if err != nil {
		return 0, err
	}
	return int(total.Data[0]), nil
}

// CountNonzeroAlong counts along the given axes, which the result lacks, or along all if none
// is given. A negative axis counts from the end.
func CountNonzeroAlong[T Element](ctx context.Context, a Array[T], axes ...int) (Array[int64], error) {
	c := begin(ctx)
	return perform[int64](c, nonzero.Count{A: a.view(c, "a"), Axes: allIfNone(axes)})
}

// allIfNone returns axes as nonzero.Count takes them, to which an empty slice means no axis.
func allIfNone(axes []int) []int {
	if len(axes) == 0 {
		return nil
	}
	return axes
}

// Nonzero returns the indices of the n elements that are not zero, in row-major order. The
// result is (ndim, n), with a row for each axis, as from numpy.nonzero.
func Nonzero[T Element](ctx context.Context, a Array[T]) (Array[int64], error) {
	return find(ctx, a, nonzero.ByAxis)
}

// Argwhere is [Nonzero] with a row for each element: (n, ndim).
func Argwhere[T Element](ctx context.Context, a Array[T]) (Array[int64], error) {
	return find(ctx, a, nonzero.ByElement)
}

// FlatNonzero returns the positions in a.Data of the elements that are not zero.
func FlatNonzero[T Element](ctx context.Context, a Array[T]) ([]int64, error) {
	positions, err := find(ctx, a, nonzero.Flat)
	return positions.Data, err
}

func find[T Element](ctx context.Context, a Array[T], form nonzero.Form) (Array[int64], error) {
	c := begin(ctx)
	return perform[int64](c, nonzero.Find{A: a.view(c, "a"), Form: form})
}

// BooleanMask returns the parts of a where keep is true. keep has the shape of the axes of a from
// axis on, and in the result one axis replaces those.
func BooleanMask[T Element](ctx context.Context, a Array[T], keep Array[bool], axis int) (Array[T], error) {
	c := begin(ctx)
	return perform[T](c, mask.Select{A: a.view(c, "a"), Mask: keep.view(c, "mask"), Axis: axis})
}

// BooleanScatter undoes [BooleanMask]: it spreads an axis of values over the places where keep is
// true, and leaves zeros elsewhere.
func BooleanScatter[T Element](ctx context.Context, values Array[T], keep Array[bool], axis int) (Array[T], error) {
	c := begin(ctx)
	return perform[T](c, mask.Scatter{A: values.view(c, "values"), Mask: keep.view(c, "mask"), Axis: axis})
}
