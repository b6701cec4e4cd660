package operation_test

import (
	"errors"
	"slices"
	"testing"

	"gokern/internal/testkit"
	"gokern/pkg/array"
	"gokern/pkg/bincount"
	"gokern/pkg/condition"
	"gokern/pkg/distance"
	"gokern/pkg/linalg"
	"gokern/pkg/mask"
	"gokern/pkg/matmul"
	"gokern/pkg/nonzero"
	"gokern/pkg/operation"
	"gokern/pkg/parallel"
)

func view[T array.Element](data []T, shape ...int) *array.View {
	v := array.Of(data, shape...)
	return &v
}

func square() *array.View { return view([]float64{1, 0, 3, 4}, 2, 2) }

// operations returns every operation that takes two arrays. Two squares suit them all.
func operations(a, b *array.View) map[string]operation.Operation {
	return map[string]operation.Operation{
		"Select":                 mask.Select{A: a, Mask: b},
		"Scatter":                mask.Scatter{A: a, Mask: b, Size: array.Size{Fixed: true, N: 2}},
		"Product":                matmul.Product{A: a, B: b},
		"Select by a condition":  mask.Select{A: a, Condition: condition.Condition{{Op: condition.Greater, A: b}}},
		"Product with an addend": matmul.Product{A: a, B: b, Add: square()},
		"Solve":                  linalg.Solve{A: a, B: b},
		"All":                    distance.All{XA: a, XB: b},
		"Gradient":               distance.Gradient{XA: a, XB: a, Weights: b, P: 1},
		"Nearest":                distance.KNearest{Search: distance.Search{Queries: a, Points: b}, K: 1},
		"Nearest by a filter":    distance.KNearest{Search: distance.Search{Queries: a, Points: a, Where: b}, K: 3},
		"Within":                 distance.Within{Search: distance.Search{Queries: a, Points: b}, Radius: 1},
		"CountWithin":            distance.CountWithin{Search: distance.Search{Queries: a, Points: b}, Radius: 1},
	}
}

// allOperations adds those that take one array.
func allOperations(a *array.View) map[string]operation.Operation {
	all := operations(a, square())
	all["Count"], all["Find"] = nonzero.Count{A: a}, nonzero.Find{A: a}
	all["Condensed"], all["Index"] = distance.Condensed{X: a}, distance.Index{Points: a}
	labels := view([]int8{2, 0}, 2)
	if a == nil {
		labels = nil
	}
	all["Table"] = bincount.Table{Labels: [4]*array.View{labels}, Weights: a, Where: labels}
	all["Farthest"] = distance.Farthest{Points: a, K: 2}
	all["Inverse"], all["Determinant"], all["LogDeterminant"] = linalg.Inverse{A: a}, linalg.Determinant{A: a}, linalg.LogDeterminant{A: a}
	all["Cholesky"], all["Eigen"], all["Eigenvalues"] = linalg.Cholesky{A: a, Upper: true}, linalg.Eigen{A: a}, linalg.Eigenvalues{A: a}
	return all
}

// equip returns a context that holds the count of op, and arrays for its results.
func equip(t testing.TB, op operation.Operation) (*parallel.Context, operation.Results) {
	var out operation.Results
	call, err := op.Prepare(nil, out)
	if err != nil {
		t.Fatal(err)
	}
	ctx := &parallel.Context{Workspace: make([]byte, call.Result(0).Workspace), Arena: new(array.Arena)}
	count, err := call.Count(ctx)
	if err != nil {
		t.Fatal(err)
	}
	for i := 0; call.Result(i) != nil; i++ {
		plan := call.Result(i)
		shape := slices.Clone(plan.Shape)
		if plan.Scanned {
			shape[plan.ScanAxis] = count
		}
		v := array.Contiguous(view(make([]int64, 1<<12), 1<<12).Data, plan.Type, shape)
		out[i] = &v
	}
	return ctx, out
}

// repeat takes op through all its steps again, in the context's arena.
func repeat[Op operation.Operation](t testing.TB, ctx *parallel.Context, op Op, out operation.Results) {
	ctx.Arena.Reset()
	call, err := op.Prepare(ctx.Arena, out)
	if err == nil {
		_, err = call.Count(ctx)
	}
	if err == nil {
		err = call.Run(ctx, out)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func wantBadValue(t *testing.T, what string, err error) {
	t.Helper()
	if !errors.Is(err, array.BadValue.Errorf("")) {
		t.Errorf("%s: got %v, want a BadValue", what, err)
	}
}

func TestASmallCallAllocatesNothing(t *testing.T) {
	for name, op := range allOperations(square()) {
		if name == "Index" || name == "Gradient" {
			continue // each allocates once
		}
		ctx, out := equip(t, op)
		if n := testing.AllocsPerRun(100, func() { repeat(t, ctx, op, out) }); n != 0 {
			t.Errorf("%s makes %v allocations", name, n)
		}
	}
}

func TestANilArgumentIsAnError(t *testing.T) {
	first := allOperations(nil)
	first["IndexPoints"] = distance.IndexPoints{}
	first["Nearest of itself"] = distance.KNearest{Search: distance.Search{Self: true}, K: 1}
	for _, all := range []map[string]operation.Operation{first, operations(square(), nil)} {
		for name, op := range all {
			_, err := op.Prepare(nil, operation.Results{})
			wantBadValue(t, name+" of nil", err)
		}
	}
}

func TestASelectionRefusesTheScanOfAnotherMask(t *testing.T) {
	values, a, b := view([]int32{1, 2}, 2), view([]bool{true, true, false}, 3), view([]bool{false, true, true}, 3)
	full := view([]int32{1, 2, 3}, 3)
	for name, ops := range map[string][2]operation.Operation{
		"Select":  {mask.Select{A: full, Mask: a}, mask.Select{A: full, Mask: b}},
		"Scatter": {mask.Scatter{A: values, Mask: a}, mask.Scatter{A: values, Mask: b}},
		"Find":    {nonzero.Find{A: a}, nonzero.Find{A: b}},
	} {
		ctx, out := equip(t, ops[0])
		run := func(op operation.Operation) error {
			call, err := op.Prepare(nil, out)
			testkit.Must(t, err)
			return call.Run(ctx, out)
		}
		wantBadValue(t, name, run(ops[1]))
		testkit.Must(t, run(ops[0]))
	}
}

func BenchmarkSmallCall(b *testing.B) {
	for name, op := range allOperations(square()) {
		b.Run(name, func(b *testing.B) {
			ctx, out := equip(b, op)
			for b.Loop() {
				repeat(b, ctx, op, out)
			}
		})
	}
}
