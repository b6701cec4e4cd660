package gokern_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"slices"
	"testing"

	"gokern"
)

func ExampleCountIf() {
	scores := gokern.Of([]float32{0.9, 0.2, 0.7, 0.1, 0.6, 0.3}, 2, 3)
	areas, err := gokern.CountIf(context.Background(), gokern.Is(scores, gokern.Greater, 0.5), 1)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(areas.Data)
	// Output: [2 1]
}

func ExampleBooleanMaskIf() {
	x, limits := gokern.Of([]float64{1, -4, 3, 8}), gokern.Of([]int32{2, 2, 5, 5})
	inside := gokern.Is(x, gokern.Greater, 0).And(gokern.Compare(x, gokern.Less, limits))
	kept, err := gokern.BooleanMaskIf(context.Background(), x, inside, 0)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(kept.Data)
	// Output: [1 3]
}

func ExampleAssignIf() {
	x := gokern.Of([]float64{1, math.NaN(), math.Inf(1)})
	if err := gokern.AssignIf(context.Background(), x, 0, gokern.IsFinite(x).Not(), 0); err != nil {
		log.Fatal(err)
	}
	fmt.Println(x.Data)
	// Output: [1 0 0]
}

func TestConditionsFindAndScatter(t *testing.T) {
	ctx, x := t.Context(), gokern.Of([]float32{1, float32(math.NaN()), 3, 4}, 2, 2)
	where := gokern.IsNaN(x).Or(gokern.Is(x, gokern.Equal, 3)).Xor(gokern.IsTrue(gokern.Of([]bool{false, true})))
	flat, err1 := gokern.FlatNonzeroIf(ctx, where)
	rows, err2 := gokern.ArgwhereIf(ctx, where)
	full, err3 := gokern.BooleanScatterIf(ctx, gokern.Of([]int8{7, 8}), where, 0)
	if err := errors.Join(err1, err2, err3); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(flat, []int64{2, 3}) || !slices.Equal(rows.Data, []int64{1, 0, 1, 1}) || !slices.Equal(full.Data, []int8{0, 0, 7, 8}) {
		t.Errorf("got %v, %v and %v", flat, rows.Data, full.Data)
	}
}

func TestBadConditionsAreErrors(t *testing.T) {
	x := gokern.Of([]int32{1, 2, 3})
	good := gokern.Is(x, gokern.Less, 2)
	long := good
	for range 128 {
		long = long.Or(good)
	}
	for name, bad := range map[string]gokern.Condition{
		"zero":     {},
		"half":     good.And(gokern.Condition{}),
		"shape":    good.And(gokern.Is(gokern.Of(x.Data, 2), gokern.Less, 2)),
		"clash":    gokern.Compare(x, gokern.Less, gokern.Of([]int8{1, 2})),
		"relation": gokern.Is(x, 0, 2),
		"long":     long,
	} {
		_, err := gokern.CountIf(t.Context(), bad)
		for _, err := range []error{err, gokern.AssignIf(t.Context(), x, 0, bad, 0)} {
			if !errors.Is(err, gokern.ErrValue) {
				t.Errorf("%s: got %v", name, err)
			}
		}
	}
}
