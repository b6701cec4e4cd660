package simd

import (
	"math"
	"unsafe"
)

// rows returns row i of a, and that of b and the value of u where s has them.
func rows[T float](s *Elementwise, i int) (a, b []T, u T) {
	a = span[T](s.A, i*s.ARow, s.N)
	if s.B != nil {
		b = span[T](s.B, i*s.BRow, s.N)
	}
	if s.U != nil {
		u = *at[T](s.U, i*s.URow)
	}
	return a, b, u
}

func apply[T float](m Map, s Elementwise) {
	var p, q T
	if s.P != nil {
		p, q = *(*T)(s.P), *at[T](s.P, sizeOf[T]())
	}
	for i := range s.M {
		a, b, u := rows[T](&s, i)
		c := span[T](s.C, i*s.CRow, s.N)
		if m == TimesI {
			for j := 0; j < s.N; j += 2 {
				c[j], c[j+1] = -a[j+1], a[j]
			}
			continue
		}
		for j, x := range a {
			switch m {
			case Subtract:
				x -= b[j]
			case Multiply:
				x *= b[j]
			case Divide:
				x /= b[j]
			case Ratio:
				if x /= b[j]; b[j] == 0 {
					x = 0
				}
			case Lesser:
				if !(x < b[j]) {
					x = b[j]
				}
			case Shift:
				x -= u
			case Scale:
				x *= u
			case Fraction:
				x /= u
			case Conjugate:
				if j%2 == 1 {
					x = -x
				}
			case Unscale:
				if x = b[j] * pow(x, p); !(b[j] > 0) || math.IsInf(float64(b[j]), 0) {
					x = b[j]
				}
			case Expand, ExpandRoot:
				if x = u + b[j] + 2*x; !(x >= p*(u+b[j])+q) || math.IsInf(float64(x), 0) {
					x = T(math.NaN())
				}
			}
			if m == Root || m == ExpandRoot {
				x = T(math.Sqrt(float64(x)))
			}
			c[j] = x
		}
	}
}

// below lists the places where a+u >= b is false, so NaN too, in row order, each
// as i<<16 | j. It returns their number, or -1 if that is more than room.
func below[T float](s Elementwise, hits *uint32, room int) int {
	return listHits(&s, hits, room, func(a, b, u T) bool { return !(a+u >= b) })
}

// atMost is below for the places where a is at most both b and u, so never NaN.
func atMost[T float](s Elementwise, hits *uint32, room int) int {
	return listHits(&s, hits, room, func(a, b, u T) bool { return a <= b && a <= u })
}

// outside is below for the places where |a| is above q, or is between u and p. It does not read b.
func outside[T float](s Elementwise, hits *uint32, room int) int {
	p, q := *(*T)(s.P), *at[T](s.P, sizeOf[T]())
	s.B, s.BRow = s.A, s.ARow
	return listHits(&s, hits, room, func(a, _, u T) bool { return abs(a) > q || u < abs(a) && abs(a) < p })
}

// complement stores 1 - a, clipped to [0, 2] unless it is NaN. It is below for the places where
// that is less than u, and needs room for them all.
func complement[T float](s Elementwise, hits *uint32, room int) int {
	for i := range s.M {
		c := span[T](s.C, i*s.CRow, s.N)
		for j, a := range span[T](s.A, i*s.ARow, s.N) {
			c[j] = min(max(1-a, 0), 2)
		}
	}
	s.B, s.BRow = s.C, s.CRow
	return listHits(&s, hits, room, func(_, c, u T) bool { return c < u })
}

func listHits[T float](s *Elementwise, hits *uint32, room int, isHit func(a, b, u T) bool) int {
	found := unsafe.Slice(hits, room)[:0]
	for i := range s.M {
		a, b, u := rows[T](s, i)
		for j, x := range a {
			if isHit(x, b[j], u) {
				if len(found) == room {
					return -1
				}
				found = append(found, uint32(i<<16|j))
			}
		}
	}
	return len(found)
}

// affine stores a u b + u' + b', where u' and b' lie Second bytes beyond u and b, or the
// constant p if that is less. BRow is 0, and N a multiple of Arithmetic.Lanes.
func affine[T float](s Elementwise) {
	for i := range s.M {
		a, b, u := rows[T](&s, i)
		c, bias := span[T](s.C, i*s.CRow, s.N), *at[T](s.U, i*s.URow+s.Second)
		for j, other := range span[T](s.B, s.Second, s.N) {
			c[j] = min(a[j]*u*b[j]+(bias+other), *(*T)(s.P))
		}
	}
}

// rank keeps, for each column, its least values of a+u in ascending order. They
// are in the first places rows of B, and base plus the row of each is in C, as an
// integer as wide as T. Both have the stride BRow. A value enters behind its
// equals, and NaN never does. N is a multiple of Arithmetic.Lanes, and the values
// of u are contiguous.
func rank[T float](s Elementwise, places, base int) {
	if sizeOf[T]() == 4 {
		rankAs[T, int32](s, places, base)
	} else {
		rankAs[T, int64](s, places, base)
	}
}

func rankAs[T float, I integer](s Elementwise, places, base int) {
	size := sizeOf[T]()
	for i := range s.M {
		u := *at[T](s.U, i*s.URow)
		for j, x := range span[T](s.A, i*s.ARow, s.N) {
			x += u
			place := (places-1)*s.BRow + j*size
			if !(x < *at[T](s.B, place)) {
				continue
			}
			for ; place >= s.BRow && x < *at[T](s.B, place-s.BRow); place -= s.BRow {
				*at[T](s.B, place), *at[I](s.C, place) = *at[T](s.B, place-s.BRow), *at[I](s.C, place-s.BRow)
			}
			*at[T](s.B, place), *at[I](s.C, place) = x, I(base+i)
		}
	}
}

// threshold lowers each of the N values at C to one that count elements of that column of a do not
// exceed, if it finds one by bisection. a has no NaN, and N is a multiple of Arithmetic.Lanes.
func threshold[T float](s Elementwise, count int) {
	infinity, limits := T(math.Inf(1)), span[T](s.C, 0, s.N)
	for j := range limits {
		element := func(i int) T { return *at[T](s.A, i*s.ARow+j*sizeOf[T]()) }
		low, high := infinity, -infinity
		for i := range s.M {
			if x := element(i); x < infinity {
				low, high = min(low, x), max(high, x)
			}
		}
		high = min(high, limits[j])
		for round, middle := 0, high; round < Bisections; round, middle = round+1, (low+high)/2 {
			within := 0
			for i := range s.M {
				if element(i) <= middle {
					within++
				}
			}
			if within < count {
				low = middle
			} else {
				high, limits[j] = middle, min(middle, limits[j])
			}
		}
	}
}
