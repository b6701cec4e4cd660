package distance_test

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"testing"

	"gokern/internal/testkit"
	"gokern/pkg/array"
	"gokern/pkg/distance"
	"gokern/pkg/operation"
	"gokern/pkg/parallel"
)

// attempt takes op through its steps. Its buffers end at guard pages.
func attempt(a *testkit.Arena, op operation.Operation) (out operation.Results, err error) {
	call, err := op.Prepare(nil, out)
	if err != nil {
		return out, err
	}
	aligned := func(bytes int) *parallel.Context { return a.Context(array.Plan{Workspace: array.RoundUp(bytes+1, 8)}) }
	ctx := aligned(call.Result(0).Workspace)
	for i := 0; call.Result(i) != nil; i++ {
		plan := call.Result(i)
		out[i] = new(array.Contiguous(aligned(array.Product(plan.Shape...)*plan.Type.Size).At(0), plan.Type, plan.Shape))
	}
	return out, call.Run(ctx, out)
}

// seal gives a file the checksums that the manual describes.
func seal(file []byte) {
	const header = 128
	table := crc32.MakeTable(crc32.Castagnoli)
	var sums []byte
	for block := range slices.Chunk(file[header:], 1<<20) {
		sums = binary.LittleEndian.AppendUint32(sums, crc32.Checksum(block, table))
	}
	binary.LittleEndian.PutUint32(file[12:], crc32.Checksum(sums, table))
	binary.LittleEndian.PutUint32(file[8:], crc32.Checksum(file[12:header], table))
}

// savedIndexes returns files with a tree, with 8-bit rows where the CPU has those, and with neither.
func savedIndexes(t testing.TB) (files [][]byte) {
	a := testkit.NewArena(t)
	for _, shape := range [][]int{{300, 2}, {1700, 32}, {9, 5}} {
		points := testkit.Filled(a, func(int) float32 { return a.Rand.Float32() }, shape...)
		first, err := attempt(a, distance.Index{Points: points})
		testkit.Must(t, err)
		second, err := attempt(a, distance.IndexRemove{Index: first[:1], IDs: new(array.Of([]int64{1}, 1))})
		testkit.Must(t, err)
		file, err := attempt(a, distance.IndexSave{Index: distance.Parts{first[0], second[0]}})
		testkit.Must(t, err)
		files = append(files, slices.Clone(testkit.Values[uint8](file[0])))
	}
	return files
}

// loadAndSearch returns the first error.
func loadAndSearch(a *testkit.Arena, bytes []byte) error {
	defer a.Free()
	room := a.Context(array.Plan{Workspace: len(bytes)}).Workspace
	file := new(array.Of(room, copy(room, bytes)))
	loaded, err := attempt(a, distance.IndexLoad{File: file})
	if err != nil {
		return err
	}
	out, err := attempt(a, distance.IndexInfo{Last: loaded[0]})
	if err != nil {
		return err
	}
	info := testkit.Values[int](out[0])
	search := distance.Search{Index: append(distance.Parts{file}[:info[distance.InfoParts]-1], loaded[0]), Self: true}
	if info[distance.InfoNextID] < 1<<16 && a.Rand.IntN(2) == 0 {
		search.Where = testkit.Filled(a, func(i int) bool { return i%9 == 0 }, info[distance.InfoNextID])
	}
	if info[distance.InfoColumns] < 64 && info[distance.InfoLen] > 500 {
		search.Self, search.Queries = false, testkit.Filled(a, func(int) float32 { return 0.5 }, info[distance.InfoColumns])
	}
	_, err = attempt(a, distance.KNearest{Search: search, K: 3, Radius: new(9.0)})
	return err
}

// FuzzLoad changes one word of a file. The checksums must notice, and if they are made to fit, the
// file must still be refused, or else be searched within its memory.
func FuzzLoad(f *testing.F) {
	files, random := savedIndexes(f), testkit.NewArena(f).Rand
	for i := range testkit.Trials(300) {
		place := random.Uint32N([]uint32{30, 60, 1 << 20}[i%3])
		f.Add(uint8(random.Int()), place, []uint32{1 << random.IntN(32), random.Uint32N(20), random.Uint32()}[i/3%3])
	}
	f.Fuzz(func(t *testing.T, which uint8, place, flips uint32) {
		a, file := testkit.NewArena(t), slices.Clone(files[int(which)%len(files)])
		word := file[4*(int(place)%(len(file)/4)):]
		binary.LittleEndian.PutUint32(word, binary.LittleEndian.Uint32(word)^flips)
		if err := loadAndSearch(a, file); (flips != 0) != errors.Is(err, array.BadValue.Errorf("")) {
			t.Fatalf("with the flips %#x, the error is %v", flips, err)
		}
		seal(file)
		if err := loadAndSearch(a, file); err != nil && !errors.Is(err, array.BadValue.Errorf("")) {
			t.Fatalf("with checksums that fit, the error is %v", err)
		}
	})
}

func TestTheChecksumsAreThoseOfTheManual(t *testing.T) {
	for _, file := range savedIndexes(t) {
		sealed := slices.Clone(file)
		clear(sealed[8:16])
		if seal(sealed); !slices.Equal(sealed, file) {
			t.Errorf("the checksums are %x, want %x", file[8:16], sealed[8:16])
		}
	}
}
