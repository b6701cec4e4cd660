package strided

import (
	"slices"
	"testing"
	"unsafe"

	"gokern/internal/simd/simdtest"
	"gokern/internal/testkit"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// transposed returns a (rows, cols) view in Fortran order, whose memory holds 0, 1, 2 and so on.
func transposed[T uint8 | int16 | float32 | int64](rows, cols int) *array.View {
	data := make([]T, rows*cols)
	for i := range data {
		data[i] = T(i)
	}
	v := array.Of(data, cols, rows)
	slices.Reverse(v.Shape)
	slices.Reverse(v.Strides)
	return &v
}

func checkTransposes[T uint8 | int16 | float32 | int64](t *testing.T) {
	for _, shape := range [][2]int{{1, 1}, {3, 70}, {70, 3}, {33, 17}, {515, 301}} {
		rows, cols := shape[0], shape[1]
		got := make([]T, rows*cols)
		dst := array.Of(got, rows, cols)
		testkit.Must(t, Copy(new(parallel.Context), &dst, transposed[T](rows, cols)))
		for i, x := range got {
			if want := T(i%cols*rows + i/cols); x != want {
				t.Fatalf("%T %v: element %d is %v, want %v", x, shape, i, x, want)
			}
		}
	}
}

func TestCopyTransposesItemsOfEverySize(t *testing.T) {
	simdtest.OnEverySet(t, func(t *testing.T, _ *testkit.Arena) {
		checkTransposes[uint8](t)
		checkTransposes[int16](t)
		checkTransposes[float32](t)
		checkTransposes[int64](t)
	})
}

func checkBroadcasts[T uint8 | int16 | float32 | int64](t *testing.T) {
	column := []T{3, 0, 101}
	for _, cols := range []int{2, 7, 8, 9, 63, 100, 256, 257, 513} {
		got := make([]T, len(column)*cols)
		dst, src := array.Of(got, len(column), cols), array.Of(column, len(column), 1)
		src.Shape[1], src.Strides[1] = cols, 0
		testkit.Must(t, Copy(new(parallel.Context), &dst, &src))
		for i, x := range got {
			if x != column[i/cols] {
				t.Fatalf("%T in rows of %d: element %d is %v, want %v", x, cols, i, x, column[i/cols])
			}
		}
	}
}

func TestCopyBroadcastsAColumnOfEverySize(t *testing.T) {
	simdtest.OnEverySet(t, func(t *testing.T, _ *testkit.Arena) {
		checkBroadcasts[uint8](t)
		checkBroadcasts[int16](t)
		checkBroadcasts[float32](t)
		checkBroadcasts[int64](t)
	})
}

func TestFillLeavesTheGaps(t *testing.T) {
	data, value := make([]int16, 8), int16(7)
	corners := array.View{Data: unsafe.Pointer(&data[2]), Type: array.Int16.Type(), Shape: []int{2, 2}, Strides: []int{8, -4}}
	testkit.Must(t, Fill(new(parallel.Context), &corners, unsafe.Pointer(&value)))
	if want := []int16{7, 0, 7, 0, 7, 0, 7, 0}; !slices.Equal(data, want) {
		t.Errorf("got %v, want %v", data, want)
	}
}

func BenchmarkTranspose(b *testing.B) {
	const n = 1000
	src, dst := transposed[float32](n, n), array.Of(make([]float32, n*n), n, n)
	b.SetBytes(4 * n * n)
	for b.Loop() {
		if err := Copy(new(parallel.Context), &dst, src); err != nil {
			b.Fatal(err)
		}
	}
}
