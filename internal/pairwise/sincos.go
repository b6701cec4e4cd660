package pairwise

import "math"

// sinCos is math.Sincos, to within 2^-52, with no branch that an ordinary angle could mispredict.
func sinCos(x float64) (sin, cos float64) {
	const (
		// π/2 is the sum of these. The first has so few bits that its multiples are exact.
		coarse = 0x1.921fb544p0
		fine   = math.Pi/2 - coarse

		large = 0x1.8p52 // adding it rounds to an integer, which is then in the last bits
	)
	if !(math.Abs(x) < 1<<16) {
		return math.Sincos(x)
	}
	rounded := x*(2/math.Pi) + large
	quarters := rounded - large
	r := x - quarters*coarse - quarters*fine

	// Taylor's series, for |r| <= π/4.
	s := r * r
	sin = r + r*s*(-1./6+s*(1./120+s*(-1./5040+s*(1./362880+s*(-1./39916800+s*(1./6227020800-s*(1./1307674368000)))))))
	cos = 1 + s*(-1./2+s*(1./24+s*(-1./720+s*(1./40320+s*(-1./3628800+s*(1./479001600+s*(-1./87178291200+s*(1./20922789888000))))))))
	turned, quadrant := [...]float64{sin, cos, -sin, -cos}, math.Float64bits(rounded)
	return turned[quadrant&3], turned[(quadrant+1)&3]
}
