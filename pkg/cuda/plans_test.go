//go:build cgo

package cuda

import (
	"errors"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"gokern/internal/testkit"
	"gokern/pkg/array"
	"gokern/pkg/condition"
	"gokern/pkg/distance"
	"gokern/pkg/mask"
	"gokern/pkg/nonzero"
	"gokern/pkg/operation"
	"gokern/pkg/parallel"
)

// A launched is a kernel, or "gemm", with the steps that one of its threads takes in turn.
type launched struct {
	kernel        string
	blocks, steps int
}

// A recorder is a driver that runs nothing.
type recorder struct{ launches []launched }

func (r *recorder) capturing(uintptr) (bool, error)    { return false, nil }
func (r *recorder) read(uintptr, uintptr) (int, error) { return 0, nil }
func (r *recorder) startBLAS(uintptr) (bool, error)    { return true, nil }

func (r *recorder) gemm(uintptr, *blasProduct) (bool, error) {
	r.launches = append(r.launches, launched{kernel: "gemm"})
	return true, nil
}

func (r *recorder) launch(_ uintptr, kernel string, blocks int, args unsafe.Pointer, _ uintptr) error {
	steps := 0
	switch is := func(prefix string) bool { return strings.HasPrefix(kernel, prefix) }; {
	case is("search"):
		steps = (*searchArgs)(args).span / wide.width
	case is("rank_few"):
		steps = (*rankArgs)(args).span / 32
	case is("rank_many"):
		steps = (*rankArgs)(args).span / threads
	case is("gradient"):
		steps = (*gradientArgs)(args).span
	case is("sum_parts"):
		steps = (*sumArgs)(args).parts
	case is("count_columns"), is("count_elements"):
		count := (*countArgs)(args)
		steps = count.counted.length / count.parts
	}
	r.launches = append(r.launches, launched{kernel, blocks, steps})
	_, err := module(kernel)
	return err
}

// A memory hands out views of addresses that nothing reads.
type memory struct{ next uintptr }

func (m *memory) view(dtype array.DType, shape ...int) *array.View {
	m.next += 1 << 40
	return dense(m.next, dtype.Type(), shape)
}

// A problem makes an operation on arrays in that memory.
type problem func(mem *memory) operation.Operation

// record takes a problem through its steps, and returns its plan and what it has launched.
func record(t *testing.T, p problem) (*array.Plan, []launched) {
	var r recorder
	var mem memory
	var out operation.Results
	call, err := Operation{Of: p(&mem), recorder: &r}.Prepare(nil, out)
	testkit.Must(t, err)
	for i := 0; call.Result(i) != nil; i++ {
		out[i] = mem.view(call.Result(i).Type.DType, call.Result(i).Shape...)
	}
	plan := call.Result(0)
	workspace := unsafe.Slice((*byte)(mem.view(array.Uint8).Data), plan.Workspace)
	testkit.Must(t, call.Run(&parallel.Context{Workspace: workspace}, out))
	return plan, r.launches
}

func cdistOf(m, n, d int) problem {
	return func(mem *memory) operation.Operation {
		return distance.All{XA: mem.view(array.Float32, m, d), XB: mem.view(array.Float32, n, d)}
	}
}

func gradientOf(m, n, d int) problem {
	return func(mem *memory) operation.Operation {
		return distance.Gradient{XA: mem.view(array.Float32, m, d), XB: mem.view(array.Float32, n, d),
			Weights: mem.view(array.Float32, m, n), Distances: mem.view(array.Float32, m, n), P: 2}
	}
}

func countOf(axis int, shape ...int) problem {
	return func(mem *memory) operation.Operation {
		return nonzero.Count{A: mem.view(array.Float32, shape...), Axes: []int{axis}}
	}
}

func nearestOf(m, n, d, k int, metric string) problem {
	return func(mem *memory) operation.Operation {
		return distance.KNearest{K: k, Search: distance.Search{Queries: mem.view(array.Float32, m, d),
			Points: mem.view(array.Float32, n, d), Metric: distance.Metric{Name: metric}}}
	}
}

func TestLargeProblemsFillTheDevice(t *testing.T) {
	const (
		leastBlocks   = 264 // two for each multiprocessor of an H100
		mostSteps     = 4096
		mostWorkspace = 512 << 20
	)
	// The first launch of each kernel in main carries the work. Later ones merge, or take a remainder.
	cases := map[string]struct {
		problem problem
		main    []string
	}{
		"count, all":           {countOf(0, 1<<28), []string{"count_rows_4"}},
		"count, columns":       {countOf(0, 4096, 4096), []string{"count_columns_4"}},
		"count, three columns": {countOf(0, 1<<24, 3), []string{"count_elements_4"}},
		"count, short rows":    {countOf(1, 1<<24, 3), []string{"count_elements_4"}},
		"cdist":                {cdistOf(8192, 16384, 8), []string{"cdist_wide_squares_float32"}},
		"cdist, one row":       {cdistOf(1, 1<<20, 64), []string{"cdist_thin_squares_float32"}},
		"cdist, one column":    {cdistOf(1<<20, 1, 64), []string{"cdist_thin_squares_float32"}},
		"cdist, long rows":     {cdistOf(8192, 8192, 256), []string{"gemm", "pack_rows_float32", "refine_float32"}},
		"gradient":             {gradientOf(4096, 4096, 128), []string{"gradient_wide_squares_float32"}},
		"gradient, few rows":   {gradientOf(16, 1<<20, 128), []string{"gradient_wide_squares_float32"}},
		"gradient, short rows": {gradientOf(8192, 8192, 3), []string{"gradient_thin_squares_float32"}},
		"nearest":              {nearestOf(16384, 16384, 8, 1, ""), []string{"search_squares_float32"}},
		"nearest, few queries": {nearestOf(64, 1<<20, 8, 10, "cosine"), []string{"search_cosine_float32"}},
		"nearest, many points": {nearestOf(1<<16, 1<<22, 3, 1, ""), []string{"search_squares_float32"}},
		"nearest, one query":   {nearestOf(1, 1<<22, 64, 10, ""), []string{"cdist_thin_squares_float32", "rank_few_float32"}},
		"nearest, large k":     {nearestOf(4096, 100_000, 16, 1000, ""), []string{"cdist_wide_squares_float32", "rank_many_float32"}},
		"nearest, long rows":   {nearestOf(8192, 1<<20, 256, 10, ""), []string{"gemm", "rank_few_float32", "rerank_float32"}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			p, launches := record(t, c.problem)
			if p.Workspace > mostWorkspace {
				t.Errorf("the workspace has %d bytes", p.Workspace)
			}
			for _, l := range launches {
				if l.steps > mostSteps {
					t.Errorf("a thread of %s takes %d steps", l.kernel, l.steps)
				}
			}
			for _, kernel := range c.main {
				i := slices.IndexFunc(launches, func(l launched) bool { return l.kernel == kernel })
				if i < 0 || kernel != "gemm" && launches[i].blocks < leastBlocks {
					t.Errorf("%s is missing or has too few blocks: %v", kernel, launches[:min(len(launches), 8)])
				}
			}
		})
	}
}

// Nothing is mapped at these addresses, so a refusal that came after a read would fault.
func TestOptionsThatHaveNoKernelAreRefused(t *testing.T) {
	var mem memory
	x, bytes := mem.view(array.Float32, 5, 2), mem.view(array.Uint8, 5, 2)
	where := condition.Condition{{Op: condition.IsNaN, A: x}}
	for _, op := range []operation.Operation{
		nonzero.Count{Condition: where},
		nonzero.Find{Condition: where},
		mask.Select{A: x, Condition: where},
		mask.Scatter{A: mem.view(array.Float32, 3), Condition: where},
		mask.Scatter{A: mem.view(array.Float32), Mask: x},
		distance.All{XA: bytes, XB: bytes, Metric: distance.Metric{Name: "hamming"}, Packed: true},
		distance.Condensed{X: x},
		distance.KNearest{Search: distance.Search{Points: x, Self: true}, K: 1},
		distance.KNearest{Search: distance.Search{Queries: x, Index: distance.Parts{mem.view(array.Uint8, 4096)}}, K: 1},
		distance.KNearest{Search: distance.Search{Queries: x, Points: x, Box: mem.view(array.Float32)}, K: 1},
		distance.All{XA: x, XB: x, Box: mem.view(array.Float32)},
		distance.KNearest{Search: distance.Search{Queries: x, Points: x, Where: mem.view(array.Bool, x.Shape[0])}, K: 1},
	} {
		if _, err := (Operation{Of: op}).Prepare(nil, operation.Results{}); !errors.Is(err, array.Unsupported.Errorf("")) {
			t.Errorf("%+v gave %v", op, err)
		}
	}
}

func TestDivisorsAreExact(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100_000 {
		n := max(random.Int()>>random.IntN(63), 1)
		d, multiple := by(n), random.Int()/n*n
		for _, i := range [...]int{0, n - 1, n, multiple, max(multiple-1, 0), math.MaxInt} {
			high, _ := bits.Mul64(uint64(i), d.magic)
			if got := int((high + uint64(i)) >> d.shift); got != i/n {
				t.Fatalf("%d / %d gave %d", i, n, got)
			}
			i &= math.MaxInt32
			narrow := uint32((d.magic-1)>>32) + 1
			if high, _ := bits.Mul32(uint32(i), narrow); n <= math.MaxInt32 && int((high+uint32(i))>>d.shift) != i/n {
				t.Fatalf("%d / %d is wrong in 32 bits", i, n)
			}
		}
	}
}

func TestTuning(t *testing.T) {
	if got, err := parseTuning("thin_rows=8,slab_bytes=4096"); err != nil || got.thinRows != 8 || got.slabBytes != 4096 {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, bad := range []string{"rows=8", "thin_rows", "thin_rows=0", "thin_rows=x"} {
		if _, err := parseTuning(bad); err == nil || !strings.Contains(err.Error(), bad) {
			t.Errorf("%q gave %v", bad, err)
		}
	}
}
