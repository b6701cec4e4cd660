package simd_test

import (
	"encoding/binary"
	"math"
	"slices"
	"testing"

	"gokern/internal/simd"
	"gokern/internal/testkit"
	"gokern/pkg/array"
)

var ptr = testkit.Pointer[byte]

func TestItemsOfEverySizeAreCopiedExactly(t *testing.T) {
	eachSet(t, func(t *testing.T, set *simd.Set, a *testkit.Arena) {
		for size := 1; size <= 300; size++ {
			n, packedStep, fullStep := 1+a.Rand.IntN(12), size+a.Rand.IntN(3), size+a.Rand.IntN(3)
			index := testkit.Clone(a, a.Rand.Perm(n))
			packedRow, fullRow := (n-1)*packedStep+size, (n-1)*fullStep+size
			for _, kernel := range []string{"Take", "Put", "CopyRows"} {
				packed, full := a.Bytes(2*packedRow), a.Bytes(5+2*fullRow)
				wantPacked, wantFull := slices.Clone(packed), slices.Clone(full)
				x := simd.Indexed{Packed: ptr(packed), Full: ptr(full), Index: &index[0], N: n, Size: size, Rows: 2,
					PackedStep: packedStep, PackedRow: packedRow, FullStart: 5, FullStep: fullStep, FullRow: fullRow}
				for r := range 2 {
					for i, j := range index {
						p := wantPacked[r*packedRow+i*packedStep:][:size]
						switch kernel {
						case "Take":
							copy(p, full[5+r*fullRow+j*fullStep:])
						case "Put":
							copy(wantFull[5+r*fullRow+j*fullStep:], p)
						default:
							copy(p, full[5+r*fullRow+i*fullStep:])
						}
					}
					if kernel == "CopyRows" {
						set.CopyRows(ptr(packed[r*packedRow:]), ptr(full[5+r*fullRow:]), packedStep, fullStep, n, size)
					}
				}
				if f := map[string]func(simd.Indexed){"Take": set.Take, "Put": set.Put}[kernel]; f != nil {
					f(x)
				}
				same(t, packed, wantPacked, "%s of size %d, packed", kernel, size)
				same(t, full, wantFull, "%s of size %d, full", kernel, size)
			}
			a.Free()
		}
	})
}

func TestRearrangements(t *testing.T) {
	eachSet(t, func(t *testing.T, set *simd.Set, a *testkit.Arena) {
		for range testkit.Trials(300) {
			class := a.Rand.IntN(4)
			size := 1 << class
			transpose := set.Transpose[class]
			rows, cols := simd.TransposeMin(size)+a.Rand.IntN(36), simd.TransposeMin(size)+a.Rand.IntN(36)
			if narrow := set.TransposeNarrow[class]; narrow != nil && a.Rand.IntN(2) == 0 {
				transpose, cols = narrow, 16/size+a.Rand.IntN(16/size)
			}
			if transpose != nil {
				srcRow, dstRow := cols*size+a.Rand.IntN(3), rows*size+a.Rand.IntN(3)
				src, got := a.Bytes((rows-1)*srcRow+cols*size), a.Bytes((cols-1)*dstRow+rows*size)
				want := slices.Clone(got)
				for i := range rows * cols {
					copy(want[i%cols*dstRow+i/cols*size:], src[i/cols*srcRow+i%cols*size:][:size])
				}
				transpose(ptr(got), ptr(src), dstRow, srcRow, rows, cols)
				same(t, got, want, "Transpose of %d×%d×%d", rows, cols, size)
			}
			if pick := set.Pick[class]; pick != nil {
				lanes, vectors, n := set.F32.Lanes*4/size, 1+a.Rand.IntN(simd.MaxPick), 1+a.Rand.IntN(3)
				step, first := vectors, a.Rand.IntN(vectors)
				if a.Rand.IntN(2) == 0 {
					step, first = -step, vectors*lanes-1-first
				}
				src, got := a.Bytes(n*vectors*lanes*size), a.Bytes(n*lanes*size)
				pick(ptr(got), ptr(src), vectors*lanes*size, n, vectors, first, step)
				for i := range n * lanes {
					same(t, got[i*size:][:size], src[(i/lanes*vectors*lanes+first+i%lanes*step)*size:][:size], "Pick by %d, item %d", step, i)
				}
			}
			if set.Shuffle != nil {
				n, order := 1+a.Rand.IntN(4), a.Bytes(16)
				src, got, want := a.Bytes(16+5*(n-1)), a.Bytes(16*n), make([]byte, 16*n)
				for i := range want {
					order[i%16] %= 16
					want[i] = src[i/16*5+int(order[i%16])]
				}
				set.Shuffle(ptr(got), ptr(src), 16, 5, n, binary.LittleEndian.Uint64(order), binary.LittleEndian.Uint64(order[8:]))
				same(t, got, want, "Shuffle")
			}
			a.Free()
		}
	})
}

// isNaN reports whether the bytes are a float, or a complex number, that is NaN.
func isNaN(d array.DType, b []byte) bool {
	switch d.Part() {
	case array.Float16:
		return binary.LittleEndian.Uint16(b)&0x7fff > 0x7c00
	case array.BFloat16:
		return binary.LittleEndian.Uint16(b)&0x7fff > 0x7f80
	case array.Float32:
		return math.IsNaN(float64(math.Float32frombits(binary.LittleEndian.Uint32(b))))
	case array.Float64:
		return math.IsNaN(math.Float64frombits(binary.LittleEndian.Uint64(b)))
	}
	return false
}

func TestConversionsAgreeOnRandomBitsAndTies(t *testing.T) {
	eachSet(t, func(t *testing.T, set *simd.Set, a *testkit.Arena) {
		for from := array.Bool; from.Numeric(); from++ {
			for to := array.Bool; to.Numeric(); to++ {
				if (set.Convert[from][to] == nil) != (portable.Convert[from][to] == nil) {
					t.Fatalf("%v to %v is in only one of the sets", from, to)
				}
				for n := 1; n <= 4000 && set.Convert[from][to] != nil; n += 1 + n/40*3959 {
					src, got, want := a.Bytes(n*from.Size()), a.Bytes(n*to.Size()), make([]byte, n*to.Size())
					for i := 0; i+4 < len(src); i += 3 * from.Size() { // zeros, and halfway cases of the 16-bit floats
						copy(src[i:], testkit.Pick(a, []byte{0, 0, 0, 0}, []byte{0, 0, 0, 0x80}, []byte{0, 0x10}, []byte{0, 0x30}, []byte{0, 0x80}))
					}
					set.Convert[from][to](ptr(got), ptr(src), n)
					portable.Convert[from][to](ptr(want), ptr(src), n)
					for i, size := 0, to.Part().Size(); i < len(got); i += size {
						if !isNaN(to, got[i:]) || !isNaN(to, want[i:]) {
							same(t, got[i:i+size], want[i:i+size], "%v to %v, byte %d of %d elements", from, to, i, n)
						}
					}
					a.Free()
				}
			}
		}
	})
}

func TestEveryFloat16SurvivesTheRoundTrip(t *testing.T) {
	eachSet(t, func(t *testing.T, set *simd.Set, _ *testkit.Arena) {
		halves, wide, back := make([]uint16, 0x7c01), make([]float32, 0x7c01), make([]uint16, 0x7c01)
		for i := range halves {
			halves[i] = uint16(i)
		}
		set.Convert[array.Float16][array.Float32](testkit.Pointer(wide), testkit.Pointer(halves), len(halves))
		set.Convert[array.Float32][array.Float16](testkit.Pointer(back), testkit.Pointer(wide), len(halves))
		same(t, back, halves, "round trip")
		same(t, []float32{wide[1], wide[0x3c00], wide[0x7bff]}, []float32{0x1p-24, 1, 65504}, "landmarks")
	})
}

func TestFloat64RoundsToFloat16Once(t *testing.T) {
	// By way of the nearest float32, the first and last would be ties, and go to even.
	wide, got := []float64{1 + 0x1p-11 + 0x1p-40, 1 + 0x1p-11, 1 + 3*0x1p-11 - 0x1p-40}, make([]uint16, 3)
	portable.Convert[array.Float64][array.Float16](testkit.Pointer(got), testkit.Pointer(wide), 3)
	same(t, got, []uint16{0x3c01, 0x3c00, 0x3c01}, "halves")
}

func TestBroadcastFillsEachRowWithItsItem(t *testing.T) {
	eachSet(t, func(t *testing.T, set *simd.Set, a *testkit.Arena) {
		for class, broadcast := range set.Broadcast {
			for size, n := 1<<class, 1; broadcast != nil && n <= 50; n++ {
				row := n*size + a.Rand.IntN(3)
				items, got := a.Bytes(3*size), a.Bytes(2*row+n*size)
				want := slices.Clone(got)
				for i := range 3 * n {
					copy(want[i/n*row+i%n*size:], items[i/n*size:][:size])
				}
				broadcast(simd.Elementwise{A: ptr(items), C: ptr(got), M: 3, N: n, ARow: size, CRow: row})
				same(t, got, want, "%d items of size %d", n, size)
				a.Free()
			}
		}
	})
}
