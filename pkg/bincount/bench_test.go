package bincount_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"gokern/internal/testkit"
	"gokern/pkg/array"
	"gokern/pkg/bincount"
	"gokern/pkg/operation"
	"gokern/pkg/parallel"
)

// Each benchmark crosses one of the thresholds of package histogram.

const elements = 1 << 21

func runsOf[T uint8 | int64](run, classes int, shape ...int) *array.View {
	labels := make([]T, array.Product(shape...))
	for i := range labels {
		if labels[i] = labels[max(i-1, 0)]; rand.IntN(run) == 0 {
			labels[i] = T(rand.IntN(classes))
		}
	}
	v := array.Of(labels, shape...)
	return &v
}

// measure times all the steps of a call, as a driver with an arena takes them.
func measure(b *testing.B, labels *array.View, op bincount.Table, format string, args ...any) {
	b.Run(fmt.Sprintf(format, args...), func(b *testing.B) {
		op.Labels[0] = labels
		ctx := &parallel.Context{Arena: new(array.Arena)}
		var out operation.Results
		for b.Loop() {
			ctx.Arena.Reset()
			call, err := op.Prepare(ctx.Arena, operation.Results{})
			testkit.Must(b, err)
			plan := call.Result(0)
			if ctx.Workspace == nil {
				ctx.Workspace = make([]byte, plan.Workspace)
			}
			plan.Shape[plan.ScanAxis], err = call.Count(ctx)
			if testkit.Must(b, err); out[0] == nil {
				v := array.Contiguous(testkit.Pointer(make([]int, array.Product(plan.Shape...))), plan.Type, append([]int(nil), plan.Shape...))
				out[0] = &v
			}
			testkit.Must(b, call.Run(ctx, out))
		}
	})
}

func BenchmarkRuns(b *testing.B) {
	for _, run := range []int{4, 8, 12, 16, 24, 40, 1000} {
		measure(b, runsOf[uint8](run, 21, elements), bincount.Table{}, "uint8/%d", run)
		measure(b, runsOf[int64](run, 1000, elements), bincount.Table{}, "int64/%d", run)
	}
}

func BenchmarkClasses(b *testing.B) {
	for _, classes := range []int{2, 24, 32, 40, 48, 64, 256} {
		measure(b, runsOf[uint8](1, classes, elements), bincount.Table{}, "uint8/%d", classes)
	}
	for _, classes := range []int{40, 48, 1000, 2000, 4000, 30_000, 100_000, 300_000, 1_000_000, 10_000_000} {
		measure(b, runsOf[int64](1, classes, elements), bincount.Table{}, "int64/%d", classes)
	}
}

func BenchmarkColumns(b *testing.B) {
	for _, columns := range []int{1, 3, 4, 8, 9, 64, 1000, 3000} {
		weights := array.Of(make([]float32, elements/columns*columns), elements/columns, columns)
		for _, classes := range []int{2, 256, 50_000 / columns} {
			measure(b, runsOf[int64](1, classes, elements/columns), bincount.Table{Weights: &weights}, "%d/%d", columns, classes)
		}
	}
}

func BenchmarkSlices(b *testing.B) {
	for _, width := range []int{4, 8, 100, 4000, 5000, 100_000} {
		for axis := range 2 {
			measure(b, runsOf[uint8](1, 10, elements/width, width), bincount.Table{Axes: []int{axis}}, "%d/axis%d", width, axis)
		}
	}
}

func BenchmarkSmall(b *testing.B) {
	for _, n := range []int{10, 100, 300, 500, 1000, 10_000} {
		measure(b, runsOf[int64](1, 10, n), bincount.Table{}, "%d", n)
	}
}
