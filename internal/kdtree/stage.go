package kdtree

import (
	"math"
	"math/bits"
	"unsafe"

	"gokern/internal/gemm"
	"gokern/internal/simd"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// A stage has copies of the leaves and groups that a walker has lately seen, as its kernels need
// them: widened to float64, or with NaN for the points that a filter hides. Neighbouring queries
// visit the same ones, so most are copied once.
type stage struct {
	tree   *Tree
	filter *Filter
	set    *simd.Set
	widens bool

	leaves   gemm.Matrix // the first slot
	leafTags [leafSlots]int
	inPlace  [leafSlots]bool // the leaf needs no copy

	groups    unsafe.Pointer // each level has slots of its own, as a walk holds a group of each
	groupTags [maxHeight][groupSlots]int
}

// A slot's tag is one more than the number of what it has.
const leafSlots, groupSlots = 64, 8

func newStage(w *parallel.Worker, t *Tree, dtype array.DType, filter *Filter) *stage {
	s := array.New[stage](&w.Arena)
	s.tree, s.filter, s.set, s.widens = t, filter, simd.Active(), dtype != t.Points.Type.DType
	s.leaves = gemm.Scratch(w, dtype, leafSlots*(t.D+1), leafSize).T()
	s.groups = w.Alloc(t.height * groupSlots * groupBytes(t.D, dtype.Size()))
	return s
}

// group returns the boxes of one.
func (s *stage) group(level, group int) unsafe.Pointer {
	d, slot, src := s.tree.D, group%groupSlots, s.tree.box(level, group*fanout)
	if !s.widens {
		return src
	}
	dst := unsafe.Add(s.groups, (level*groupSlots+slot)*groupBytes(d, 8))
	if tag := &s.groupTags[level][slot]; *tag != group+1 {
		*tag = group + 1
		coordinates := 2 * d * fanout
		s.set.Convert[array.Float32][array.Float64](dst, src, coordinates)
		s.set.Convert[array.Int32][array.Int64](unsafe.Add(dst, 8*coordinates), unsafe.Add(src, 4*coordinates), fanout)
	}
	return dst
}

// leaf returns the one whose rows start at first.
func (s *stage) leaf(first int) gemm.Matrix {
	slot := first / leafSize % leafSlots
	dst, src := s.leaves.From(0, slot*(s.tree.D+1)), s.tree.Points.From(first, 0)
	if s.leafTags[slot] != first+1 {
		hidden := s.filter.hidden(s.tree, first)
		s.leafTags[slot], s.inPlace[slot] = first+1, hidden == 0 && !s.widens
		if !s.inPlace[slot] {
			s.copy(dst, src)
		}
		for column := (gemm.Vector{Data: dst.Data, Size: dst.Row}); hidden != 0; hidden &= hidden - 1 {
			column.Set(bits.TrailingZeros(hidden), math.NaN())
		}
	}
	if s.inPlace[slot] {
		return src
	}
	return dst
}

func (s *stage) copy(dst, src gemm.Matrix) {
	d := s.tree.D
	if !s.widens {
		s.set.CopyRows(dst.Data, src.Data, dst.Col, src.Col, d+1, dst.Col)
		return
	}
	for k := range d {
		s.set.Convert[array.Float32][array.Float64](dst.At(0, k), src.At(0, k), leafSize)
	}
	s.set.Convert[array.Int32][array.Int64](dst.At(0, d), src.At(0, d), leafSize)
}
