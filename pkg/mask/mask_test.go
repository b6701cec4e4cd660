package mask_test

import (
	"bytes"
	"slices"
	"testing"
	"unsafe"

	"gokern/internal/simd/simdtest"
	"gokern/internal/testkit"
	"gokern/pkg/array"
	"gokern/pkg/mask"
)

func items(v *array.View) (all [][]byte) {
	testkit.Each(v, func(_ int, p unsafe.Pointer) { all = append(all, slices.Clone(unsafe.Slice((*byte)(p), v.Type.Size))) })
	return all
}

func TestScatterUndoesSelect(t *testing.T) {
	simdtest.OnEverySet(t, func(t *testing.T, a *testkit.Arena) {
		for range testkit.Trials(200) {
			item := array.Type{DType: array.Opaque, Size: testkit.Pick(a, 1, 2, 4, 4, 5, 7, 8, 16, 20, a.Length(5000))}
			shape := a.Shape(1+a.Rand.IntN(4), min(60_000, 500_000/item.Size))
			axis := a.Rand.IntN(len(shape))
			end := axis + 1 + a.Rand.IntN(len(shape)-axis)
			density, blob, on := testkit.Pick(a, 0.01, 0.5, 0.5, 0.98), testkit.Pick(a, 1, 1, 300), false
			marks := testkit.Filled(a, func(i int) bool {
				if i%blob == 0 {
					on = a.Rand.Float64() < density
				}
				return on
			}, shape[axis:end]...)
			full, truth, inner := a.View(item, shape...), testkit.Values[bool](marks), array.Product(shape[end:]...)

			op := mask.Select{A: full, Mask: marks, Axis: axis}
			back := a.View(item, shape...)
			wantPacked, wantBack := [][]byte{}, items(back)
			if a.Rand.IntN(2) == 0 {
				fill := a.Bytes(item.Size)
				op.Fill, wantBack = testkit.Pointer(fill), slices.Repeat([][]byte{fill}, len(wantBack))
			}
			for i, item := range items(full) {
				if truth[i/inner%len(truth)] {
					wantPacked, wantBack[i] = append(wantPacked, item), item
				}
			}

			packed := a.Run(op)
			if !slices.EqualFunc(items(packed), wantPacked, bytes.Equal) {
				t.Fatalf("the selection from %+v by %v at %d into %+v is wrong", full, marks.Shape, axis, packed)
			}
			op.A = packed
			a.Perform(mask.Scatter(op), 0, back)
			if !slices.EqualFunc(items(back), wantBack, bytes.Equal) {
				t.Fatalf("the scatter from %+v by %v at %d into %+v is wrong", packed, marks.Shape, axis, back)
			}
			a.Free()
		}
	})
}

func TestTheFillMayLieInTheResult(t *testing.T) {
	kept := []int32{-1, 0, 0}
	full, marks, out := array.Of([]int32{1, 2, 3}, 3), array.Of([]bool{false, true, false}, 3), array.Of(kept, 3)
	testkit.NewArena(t).Perform(mask.Select{A: &full, Mask: &marks, Size: array.Size{Fixed: true, N: 3}, Fill: out.Data}, 0, &out)
	if want := []int32{2, -1, -1}; !slices.Equal(kept, want) {
		t.Errorf("got %v, want %v", kept, want)
	}
}
