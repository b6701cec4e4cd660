package histogram

import (
	"math/bits"
	"unsafe"

	"gokern/pkg/array"
)

// smallLength is the most elements for which plain loops are done before a pass has been set up.
const smallLength = 1536

// A plainLoops serves a small problem: a call as NumPy has them, on a short vector.
type plainLoops struct {
	greatest func(p *Problem) uint64
	fill     func(p *Problem, table unsafe.Pointer, length int) (fit bool)
}

var plain = [...]plainLoops{
	{greatest[uint8], fill[uint8]}, {greatest[uint16], fill[uint16]}, {greatest[uint32], fill[uint32]}, {greatest[uint64], fill[uint64]},
}

// small returns the loops for the problem, or nil if it is not small.
func (p *Problem) small() *plainLoops {
	labels, weights := p.Labels[0], p.Weights
	if p.Length > smallLength || p.Slices != 1 || len(p.Labels) > 1 || p.Where != nil ||
		!labels.Type.DType.Integer() || labels.Type.Swapped || !labels.Contiguous() ||
		weights != nil && (p.Columns != 1 || weights.Type != array.Float64.Type() || !weights.Contiguous()) {
		return nil
	}
	return &plain[bits.TrailingZeros(uint(labels.Type.Size))]
}

type unsigned interface {
	uint8 | uint16 | uint32 | uint64
}

func greatest[T unsigned](p *Problem) (most uint64) {
	labels := unsafe.Slice((*T)(p.Labels[0].Data), p.Length)
	for ; len(labels) >= 4; labels = labels[4:] { // a shorter chain of comparisons
		most = max(most, max(max(uint64(labels[0]), uint64(labels[1])), max(uint64(labels[2]), uint64(labels[3]))))
	}
	for _, label := range labels {
		most = max(most, uint64(label))
	}
	return most
}

func fill[T unsigned](p *Problem, table unsafe.Pointer, length int) (fit bool) {
	labels, counts := unsafe.Slice((*T)(p.Labels[0].Data), p.Length), unsafe.Slice((*int)(table), length)
	if clear(counts); p.Weights != nil {
		return sumEach(unsafe.Slice((*float64)(table), length), labels, unsafe.Slice((*float64)(p.Weights.Data), p.Length))
	}
	for _, label := range labels {
		if uint(label) >= uint(len(counts)) {
			return false
		}
		counts[uint(label)]++
	}
	return true
}

func sumEach[T unsigned](sums []float64, labels []T, weights []float64) (fit bool) {
	for i, label := range labels[:len(weights)] {
		if uint(label) >= uint(len(sums)) {
			return false
		}
		sums[uint(label)] += weights[i]
	}
	return true
}
