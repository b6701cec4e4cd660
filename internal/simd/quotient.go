package simd

// A Quotient is a ratio of two sums, each of a multiple of a, a multiple of b + u, and a constant.
type Quotient struct {
	Over, Under [3]float64
	Least       float64 // the denominator is raised to this
}

// quotient stores the Quotient at P in float64. a is int64 counts, and b one row. All the terms
// must be integers, so that only the division rounds, and a constant denominator under 2^48.
func quotient(s Elementwise) {
	q := (*Quotient)(s.P)
	for i := range s.M {
		a, b, c := span[int](s.A, i*s.ARow, s.N), span[float64](s.B, 0, s.N), span[float64](s.C, i*s.CRow, s.N)
		u := *at[float64](s.U, i*s.URow)
		for j := range c {
			x, y := float64(a[j]), b[j]+u
			c[j] = (q.Over[0]*x + q.Over[1]*y + q.Over[2]) / max(q.Under[0]*x+q.Under[1]*y+q.Under[2], q.Least)
		}
	}
}
