package main

import "math"

// A floatFormat has what the elementary functions need to know of a float. The
// numbers of terms leave each series short by less than a rounding error.
type floatFormat struct{ mantissa, bias, logTerms, expTerms int }

var formats = map[Elem]floatFormat{F32: {23, 127, 5, 8}, F64: {52, 1023, 10, 13}}

// polynomial sets dst to the sum of coefficient(i) x^i over i < terms.
func polynomial(v Vector, dst, x Vec, terms int, coefficient func(i int) float64) {
	v.Move(dst, number(v, coefficient(terms-1)))
	for i := terms - 2; i >= 0; i-- {
		v.Horner(dst, x, number(v, coefficient(i)))
	}
}

// log2 replaces x by its logarithm, if x is positive and normal, and otherwise
// by some finite number.
//
// It splits x into 2^e m with m in [√½, √2), and sums the series of
// ln m = 2 artanh s, where s = (m-1)/(m+1).
func log2(m Machine, v Vector, x Vec) {
	elem, f := v.Elem(), formats[v.Elem()]
	m.Scope(func() {
		e, s, p := m.Reg(), m.Reg(), m.Reg()
		low, integer := elem.bits(math.Sqrt(0.5)), math.Ldexp(1, f.mantissa)
		v.Do(AddBits, x, x, v.Const(elem.bits(1)-low))
		v.Shift(e, x, -f.mantissa)
		v.Do(Or, e, e, number(v, integer))
		v.Do(Sub, e, e, number(v, integer+float64(f.bias)))
		v.Do(And, x, x, v.Const(1<<f.mantissa-1))
		v.Do(AddBits, x, x, v.Const(low))

		v.Do(Sub, s, x, number(v, 1))
		v.Do(Add, x, x, number(v, 1))
		v.Do(Div, s, s, x)
		v.Do(Mul, x, s, s)
		polynomial(v, p, x, f.logTerms, func(i int) float64 { return 2 / math.Ln2 / float64(2*i+1) })
		v.MulAdd(e, p, s)
		v.Move(x, e)
	})
}

// exp2 replaces x by 2^x. Adding a large number rounds x to an integer, which
// then stands in the low bits, ready to be shifted into an exponent field.
func exp2(m Machine, v Vector, x Vec) {
	f := formats[v.Elem()]
	m.Scope(func() {
		n, p := m.Reg(), m.Reg()
		large := number(v, math.Ldexp(1.5, f.mantissa)+float64(f.bias))
		v.Do(Max, x, x, number(v, float64(-f.bias))) // the exponents of 0 and of infinity
		v.Do(Min, x, x, number(v, float64(f.bias+1)))
		v.Do(Add, n, x, large)
		v.Do(Sub, p, n, large)
		v.Do(Sub, x, x, p)
		polynomial(v, p, x, f.expTerms, func(i int) float64 {
			c := 1.0
			for k := range i {
				c *= math.Ln2 / float64(k+1)
			}
			return c
		})
		v.Shift(n, n, f.mantissa)
		v.Do(Mul, x, p, n)
	})
}

// pow replaces a finite x >= 0 by x^p, where 0^p is 0 for any p.
func pow(m Machine, v Vector, x, p Vec) {
	m.Scope(func() {
		positive := v.Compare(x, Greater, number(v, 0))
		log2(m, v, x)
		v.Do(Mul, x, x, p)
		exp2(m, v, x)
		v.Keep(x, positive, x)
	})
}
