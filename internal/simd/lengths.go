package simd

import "math"

func portableLengths(s *Set) {
	s.WideSquares, s.WideScale = wideSquares, wideScale
	s.F32.ColumnSums, s.F64.ColumnSums = columnSums[float32], columnSums[float64]
	s.F32.Terms, s.F64.Terms = terms[float32], terms[float64]
}

// wideSquares adds to the float64 at each row of C the squares of that row of A, which is float32.
// Their order depends only on N.
func wideSquares(s Elementwise) {
	for i := range s.M {
		sum := at[float64](s.C, i*s.CRow)
		for _, x := range span[float32](s.A, i*s.ARow, s.N) {
			*sum += float64(x) * float64(x)
		}
	}
}

// wideScale stores a u, where u is float64 and the matrices are float32.
func wideScale(s Elementwise) {
	for i := range s.M {
		c, u := span[float32](s.C, i*s.CRow, s.N), *at[float64](s.U, i*s.URow)
		for j, x := range span[float32](s.A, i*s.ARow, s.N) {
			c[j] = float32(float64(x) * u)
		}
	}
}

// columnSums adds to the N values at C the sums of a u down each column, and to those at B the sums of a².
func columnSums[T float](s Elementwise) {
	for j := range s.N {
		var product, square T
		for i := range s.M {
			x := span[T](s.A, i*s.ARow, s.N)[j]
			product += x * *at[T](s.U, i*s.URow)
			square += x * x
		}
		span[T](s.C, 0, s.N)[j] += product
		span[T](s.B, 0, s.N)[j] += square
	}
}

// terms turns the N norms at A, which are squared lengths, into scales at C and biases at B, by the
// constants at P. At U it stores the factors that give the rows a set Length.
func terms[T float](s Elementwise) {
	p := span[T](s.P, 0, NumTerms)
	for j, norm := range span[T](s.A, 0, s.N) {
		length := T(math.Sqrt(float64(norm + p[Underflow])))
		inverse := 1 / length
		span[T](s.C, 0, s.N)[j] = p[PlainScale] + p[ScalePerLength]*length + p[ScaleOverLength]*inverse
		span[T](s.B, 0, s.N)[j] = p[Bias] + p[BiasPerLength]*length + p[BiasPerNorm]*norm
		span[T](s.U, 0, s.N)[j] = p[Length] * inverse
	}
}
