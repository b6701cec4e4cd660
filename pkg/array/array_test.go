package array_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"gokern/pkg/array"
)

func TestBoxesCoverARangeOfANestInOrder(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var nest, merged array.Nest
		for range r.IntN(5) {
			l := array.Over(1+r.IntN(4), 0, r.IntN(5)-1)
			nest, merged = append(nest, l), merged.Push(l)
		}
		lo := r.IntN(nest.Len())
		hi := lo + 1 + r.IntN(nest.Len()-lo)
		var got, want []int
		for i := lo; i < hi; i++ {
			want = append(want, nest.At(i).A)
		}
		for i := lo; i < hi; i = lo + len(got) {
			at, box := merged.Box(nil, i, hi)
			for j := range box.Len() {
				got = append(got, at.A+box.At(j).A)
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("[%d, %d) of %v: got %v, want %v", lo, hi, nest, got, want)
		}
	}
}

func TestCheckNamesWhatIsWrong(t *testing.T) {
	data, f32 := unsafe.Pointer(new(int)), array.Float32.Type()
	for _, c := range []struct {
		view array.View
		want string
	}{
		{array.View{Data: data, Type: array.Type{DType: 99}}, "unknown dtype 99"},
		{array.View{Data: data, Type: array.Type{DType: array.Opaque, Size: -1}}, "items of -1 bytes"},
		{array.View{Data: data, Type: f32, Shape: []int{2}}, "1 lengths and 0 strides"},
		{array.View{Data: data, Type: f32, Shape: []int{-2}, Strides: []int{4}}, "negative length"},
		{array.View{Data: data, Type: f32, Shape: []int{1 << 40, 1 << 40}, Strides: []int{0, 0}}, "overflows"},
		{array.View{Data: data, Type: f32, Shape: []int{3}, Strides: []int{math.MaxInt/2 + 1}}, "overflows"},
		{array.View{Data: data, Type: f32, Shape: []int{2}, Strides: []int{math.MinInt}}, "overflows"},
		{array.View{Type: f32}, "null data"},
	} {
		if err := c.view.Check("x"); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v, want %q", c.view, err, c.want)
		}
	}
}

func TestOverlapGoesByAddresses(t *testing.T) {
	data := make([]int32, 8)
	low, high, middle := array.Of(data[:4], 4), array.Of(data[4:], 4), array.Of(data[4:5], 1)
	middle.Shape, middle.Strides = []int{2}, []int{-4}
	empty := array.Of(data[2:2], 0)
	got := []bool{low.Overlaps(&high), middle.Overlaps(&low), high.Overlaps(&middle), empty.Overlaps(&low)}
	if want := []bool{false, true, true, false}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAResultWhoseElementsOverlapIsRefused(t *testing.T) {
	plan := array.Plan{Type: array.Int32.Type(), Shape: []int{3, 1, 2}}
	for strides, apart := range map[[3]int]bool{
		{8, 0, 4}: true, {4, 1, 12}: true, {-16, 8, 8}: true, {9, 2, -5}: true,
		{4, 0, 4}: false, {4, 0, 8}: false, {-4, 0, 4}: false, {8, 0, 2}: false, {7, 0, 4}: false, {0, 0, 4}: false,
	} {
		out := array.View{Data: unsafe.Pointer(new(int)), Type: plan.Type, Shape: plan.Shape, Strides: strides[:]}
		if err := plan.Finish(&out); (err == nil) != apart {
			t.Errorf("the strides %v gave %v", strides, err)
		}
	}
}
