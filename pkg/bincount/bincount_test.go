package bincount_test

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"gokern/internal/simd/simdtest"
	"gokern/internal/testkit"
	"gokern/pkg/array"
	"gokern/pkg/bincount"
	"gokern/pkg/condition"
	"gokern/pkg/operation"
	"gokern/pkg/parallel"
)

// stored returns values as an array of some integer type and byte order that holds them.
func stored(a *testkit.Arena, values []int, shape []int) *array.View {
	top := slices.Max(values)
	var types []array.DType
	for d := array.Bool; d <= array.Uint64; d++ {
		if d == array.Bool && top < 2 || d != array.Bool && (d.Size() >= 4 || top < 1<<(8*d.Size()-1)) {
			types = append(types, d)
		}
	}
	t := testkit.Pick(a, types...).Type()
	t.Swapped = t.Size > 1 && a.Rand.IntN(8) == 0
	v := a.View(t, shape...)
	testkit.Each(v, func(i int, p unsafe.Pointer) {
		element := unsafe.Slice((*byte)(p), t.Size)
		copy(element, unsafe.Slice((*byte)(unsafe.Pointer(&values[i])), t.Size))
		if t.DType == array.Bool {
			element[0] *= byte(1 + i%255)
		} else if t.Swapped {
			slices.Reverse(element)
		}
	})
	return v
}

// inRuns returns n values below classes, in runs of some mean length.
func inRuns(a *testkit.Arena, n, classes int) []int {
	values, run := make([]int, n), testkit.Pick(a, 1, 1, 3, 40, 5000)
	for i := range values {
		if i == 0 || a.Rand.IntN(run) == 0 {
			values[i] = a.Rand.IntN(classes)
		} else {
			values[i] = values[i-1]
		}
	}
	return values
}

// drawn returns a random call, and its result by the plainest loop. The weights are whole numbers, so
// their sums are exact in any order.
func drawn(a *testkit.Arena) (t bincount.Table, want []float64, resultShape []int) {
	shape := a.Shape(1+a.Rand.IntN(3), testkit.Pick(a, 300, 20_000, 200_000))
	n, columns, further := array.Product(shape...), 1, []int(nil)
	counted := slices.Repeat([]bool{true}, len(shape))
	if a.Rand.IntN(2) == 0 {
		t.Axes = []int{}
		for axis := range shape {
			if counted[axis] = a.Rand.IntN(2) == 0; counted[axis] {
				t.Axes = append(t.Axes, axis)
			} else {
				resultShape = append(resultShape, shape[axis])
			}
		}
	}
	weights := slices.Repeat([]int{1}, n)
	if a.Rand.IntN(2) == 0 {
		further = a.Shape(a.Rand.IntN(3), min(300_000/n, 3000))
		columns = array.Product(further...)
		weights = make([]int, n*columns)
		for i := range weights {
			weights[i] = a.Rand.IntN(100)
		}
		full := slices.Concat(shape, further)
		t.Weights = testkit.Pick(a,
			func() *array.View { return stored(a, weights, full) },
			func() *array.View {
				return testkit.Filled(a, func(i int) float32 { return float32(weights[i]) }, full...)
			},
			func() *array.View {
				return testkit.Filled(a, func(i int) float64 { return float64(weights[i]) }, full...)
			})()
	}
	kept := slices.Repeat([]int{1}, n)
	switch a.Rand.IntN(4) {
	case 0:
		kept = inRuns(a, n, testkit.Pick(a, 2, 30))
		t.Where = stored(a, kept, shape)
	case 1:
		kept = inRuns(a, n, 2)
		t.Condition = condition.Condition{{Op: condition.Greater, A: stored(a, kept, shape)}}
	}

	// An element's cell starts as its slice, and gains a digit for each array of labels.
	cells := make([]int, n)
	for i := range cells {
		for axis, rest, step := len(shape)-1, i, 1; axis >= 0; axis, rest = axis-1, rest/shape[axis] {
			if !counted[axis] {
				cells[i], step = cells[i]+rest%shape[axis]*step, step*shape[axis]
			}
		}
	}
	for j := range testkit.Pick(a, 1, 1, 1, 2, 2, 4) {
		classes := a.Length(400_000 / columns / array.Product(resultShape...))
		labels := inRuns(a, n, testkit.Pick(a, classes, min(classes, 30)))
		t.Labels[j], t.MinLength[j] = stored(a, labels, shape), testkit.Pick(a, 0, 0, classes/2, classes)
		length := t.MinLength[j]
		for i, label := range labels {
			if kept[i] != 0 {
				length = max(length, label+1)
			}
		}
		for i, label := range labels {
			cells[i] = cells[i]*length + label
		}
		if resultShape = append(resultShape, length); length == 0 {
			break
		}
	}
	resultShape = append(resultShape, further...)
	want = make([]float64, array.Product(resultShape...))
	for i, cell := range cells {
		for j := range columns * min(kept[i], 1) {
			want[cell*columns+j] += float64(weights[i*columns+j])
		}
	}
	return t, want, resultShape
}

func resultType(t bincount.Table) array.Type {
	if t.Weights != nil {
		return array.Float64.Type()
	}
	return array.Int64.Type()
}

func TestTablesMatchThePlainestLoop(t *testing.T) {
	simdtest.OnEverySet(t, func(t *testing.T, a *testkit.Arena) {
		for trial := range testkit.Trials(150) {
			op, want, shape := drawn(a)
			out := a.View(resultType(op), shape...)
			a.Perform(op, testkit.Pick(a, 1, 2, 3), out)
			got := testkit.Values[float64](out)
			if op.Weights == nil {
				for i, count := range testkit.Values[int64](out) {
					got[i] = float64(count)
				}
			}
			if !slices.Equal(got, want) {
				t.Fatalf("trial %d: the table of %v from labels %v is wrong", trial, shape, op.Labels[0])
			}
			a.Free()
		}
	})
}

func TestSumsDoNotDependOnTheThreads(t *testing.T) {
	defer parallel.SetThreads(parallel.Threads())
	testkit.Must(t, parallel.SetThreads(16))
	a := testkit.NewArena(t)
	for trial := range testkit.Trials(24) {
		columns := [...]int{1, 1, 1, 3, 40, 1500}[trial/2%6]
		n, classes := 300_000/columns, a.Length(200_000/columns)
		if trial%2 == 0 { // threads share the table
			classes = 100_000 / columns
		}
		op := bincount.Table{Weights: testkit.Filled(a, func(int) float64 { return a.Rand.NormFloat64() }, n, columns)}
		op.Labels[0], op.MinLength[0] = stored(a, inRuns(a, n, classes), []int{n}), classes
		run := func(threads int) []uint64 {
			return testkit.Values[uint64](a.Perform(op, threads, a.View(array.Float64.Type(), classes, columns))[0])
		}
		for one, threads := run(1), 2; threads <= 16; threads += 7 {
			if !slices.Equal(run(threads), one) {
				t.Fatalf("%d threads change the sums of %d × %d in %d cells", threads, n, columns, classes)
			}
		}
		a.Free()
	}
}

func vector[T array.Element](data ...T) *array.View {
	v := array.Of(data, len(data))
	return &v
}

// attempt takes op through its steps, into memory between guard pages.
func attempt(a *testkit.Arena, op bincount.Table, between func()) error {
	call, err := op.Prepare(nil, operation.Results{})
	if err != nil {
		return err
	}
	plan := call.Result(0)
	ctx := a.Context(*plan)
	if plan.Shape[plan.ScanAxis], err = call.Count(ctx); err != nil {
		return err
	}
	between()
	out := array.Contiguous(testkit.Pointer(a.Bytes(8*array.Product(plan.Shape...))), plan.Type, plan.Shape)
	return call.Run(ctx, operation.Results{&out})
}

func TestErrorsNameTheValue(t *testing.T) {
	type labels = [bincount.MaxArrays]*array.View
	pair, long := vector[int32](0, 1), make([]int64, 100_000)
	long[77_777] = math.MinInt64
	for message, c := range map[string]struct {
		code array.Code
		op   bincount.Table
	}{
		"negative label -3":                   {array.BadValue, bincount.Table{Labels: labels{vector[int8](1, -3)}}},
		"labels[1] holds the negative":        {array.BadValue, bincount.Table{Labels: labels{pair, vector[int16](1, -1)}}},
		"negative label -9223372036854775808": {array.BadValue, bincount.Table{Labels: labels{vector(long...)}}},
		"label 18446744073709551615":          {array.NoMemory, bincount.Table{Labels: labels{vector[uint64](math.MaxUint64)}}},
		"label 2147483648":                    {array.NoMemory, bincount.Table{Labels: labels{vector[uint32](1 << 31)}}},
		"a table of (70001, 70001)":           {array.NoMemory, bincount.Table{Labels: labels{vector[int32](70_000), vector[int32](70_000)}}},
		"minlength asks for":                  {array.NoMemory, bincount.Table{Labels: labels{pair}, MinLength: [4]int{1 << 40}}},
		"but is -1":                           {array.BadValue, bincount.Table{Labels: labels{pair}, MinLength: [4]int{-1}}},
		"not float32":                         {array.BadType, bincount.Table{Labels: labels{vector[float32](1)}}},
		"labels[1] is nil":                    {array.BadValue, bincount.Table{Labels: labels{pair, nil, pair}}},
		"labels[1] is (1,)":                   {array.BadValue, bincount.Table{Labels: labels{pair, vector[int32](0)}}},
		"weights is (1,)":                     {array.BadValue, bincount.Table{Labels: labels{pair}, Weights: vector(1.0)}},
		"not complex128":                      {array.BadType, bincount.Table{Labels: labels{pair}, Weights: vector(1i, 1i)}},
		"where is (3,)":                       {array.BadMask, bincount.Table{Labels: labels{pair}, Where: vector(true, true, true)}},
		"axis 1":                              {array.BadAxis, bincount.Table{Labels: labels{pair}, Axes: []int{1}}},
	} {
		err := attempt(testkit.NewArena(t), c.op, func() {})
		if !errors.Is(err, c.code.Errorf("")) || !strings.Contains(err.Error(), message) {
			t.Errorf("got %v, want code %d with %q", err, c.code, message)
		}
	}
}

func TestLabelsThatGrowAfterTheCountAreAnError(t *testing.T) {
	a := testkit.NewArena(t)
	for run, n := range map[int]int{1: 3000, 100: 3000, 2: 200} {
		labels := make([]uint8, n)
		for i := range labels {
			labels[i] = uint8(i / run % 3)
		}
		op := bincount.Table{Labels: [4]*array.View{vector(labels...)}}
		if err := attempt(a, op, func() { labels[n/3] = 3 }); err == nil || !strings.Contains(err.Error(), "changed") {
			t.Errorf("runs of %d: got %v", run, err)
		}
	}
}

func TestTheResultMayOverlapTheLabels(t *testing.T) {
	labels := vector[int64](2, 2, 0)
	testkit.NewArena(t).Perform(bincount.Table{Labels: [4]*array.View{labels}}, 0, labels)
	if got := testkit.Values[int64](labels); !slices.Equal(got, []int64{1, 0, 2}) {
		t.Errorf("got %v", got)
	}
}
