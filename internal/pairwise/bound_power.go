package pairwise

import (
	"math"

	"gokern/internal/gemm"
	"gokern/internal/simd"
	"gokern/pkg/array"
)

// powerSteps has the orders whose powers take a few multiplications or one square root.
var powerSteps = map[float64]simd.Step{1.5: simd.ThreeHalves, 3: simd.Cube, 4: simd.Fourth}

// boundMinkowski is Score for a PowerBound.
func (s *floatBounder) boundMinkowski() {
	// The root goes through a logarithm, which is as large as the exponent. A power that
	// underflows is off by less than the least normal number.
	relative, least := 0x1p-13, 0x1p-126
	if s.Work == array.Float64 {
		relative, least = 0x1p-36, 0x1p-1022
	}
	scales, biases := s.down.terms, s.down.terms.From(s.pitch())
	ones := gemm.Matrix{Data: s.across.terms.Fill(s.Cols, 1).Data}
	s.fold(s.Scores, powerSteps[s.Order], raw, raw, false)
	scales.Fill(s.Down.Len, 1)
	biases.Fill(s.Down.Len, 0)
	s.bound(s.Arith.Affine, s.Scores)

	s.constants.Set(0, 1/s.Order)
	s.apply(simd.Unscale, s.Scores, s.Scores, ones)
	scales.Fill(s.Down.Len, 1-relative)
	biases.Fill(s.Down.Len, -math.Pow(2*float64(s.D)*least, 1/s.Order))
	s.bound(s.Arith.Affine, s.Scores)
}
