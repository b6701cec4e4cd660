package main

import "fmt"

// matrices emits simd.Matrices. The portable kernels of the same names say what each computes.
func (u *unit) matrices(e Elem) {
	widths := []int{1, 2, 4} // in vectors
	if u.Shape().Bytes == 64 {
		widths = []int{1, 4} // AVX2's narrowest stays, for a lone matrix. So do its interleavings
	} else {
		u.interleavings(e)
	}
	for i, vectors := range widths {
		v := u.Vector(e, u.Shape().Bytes)
		t := lanewise{u, v, vectors, vectors * u.Shape().Bytes}
		field := fmt.Sprintf("%s.Matrices.Widths[%d].", e.Name, 3-len(widths)+i)
		name := fmt.Sprintf("%sx%d", e.Name, vectors*v.Lanes())
		u.assign(field+"Lanes", vectors*v.Lanes())
		u.kernel(field+"Factor", "factor"+name, "(t Tile) uint64", t.factor)
		u.kernel(field+"Substitute", "substitute"+name, "(t Tile)", t.substitute)
		u.kernel(field+"Cholesky", "cholesky"+name, "(t Tile) uint64", t.cholesky)
		u.kernel(field+"Diagonalise", "diagonalise"+name, "(t Tile) uint64", t.diagonalise)
	}
}

// A lanewise emits textbook algorithms whose every number is a few vectors, with a matrix to each
// lane. The vectors are independent, so they hide each other's divisions and share a loop's overhead.
type lanewise struct {
	Machine
	v       Vector
	vectors int
	element int // bytes
}

// A cursor is the address of an element, and the step to the next.
type cursor struct{ at, step Int }

// along returns the cursor that goes along a row.
func (t lanewise) along(p Int) cursor { return cursor{p, t.element} }

// each calls body for each vector of an element.
func (t lanewise) each(body func(u int)) {
	for u := range t.vectors {
		t.Scope(func() { body(u) })
	}
}

func (t lanewise) part(p Int, u int) Mem { return at(p, u*t.Shape().Bytes) }

// get returns a new register that holds vector u of the element at p.
func (t lanewise) get(p Int, u int) Vec {
	r := t.Reg()
	t.v.Load(r, t.part(p, u))
	return r
}

func (t lanewise) put(p Int, u int, r Vec) { t.v.Store(t.part(p, u), r) }

// getAll returns new registers that hold the element at p.
func (t lanewise) getAll(p Int) (all []Vec) {
	for u := range t.vectors {
		all = append(all, t.get(p, u))
	}
	return all
}

func (t lanewise) zeros(n int) []Vec {
	all := regs(t, n)
	for _, r := range all {
		t.v.Zero(r)
	}
	return all
}

func (t lanewise) abs(dst, src Vec)    { t.v.Do(And, dst, src, t.v.Const(t.v.Elem().signBit()-1)) }
func (t lanewise) negate(dst, src Vec) { t.v.Do(Xor, dst, src, t.v.Const(t.v.Elem().signBit())) }

// note sets in lanes the bits of the mask of vector u.
func (t lanewise) note(lanes Int, u int, mask Mask) {
	bits := t.v.MaskBits(mask)
	if u > 0 {
		t.Do(ShiftLeft, bits, u*t.v.Lanes())
	}
	t.Do(Or, lanes, bits)
}

// calc returns a new register that holds a op b.
func (t lanewise) calc(a Int, op Op, b Int) Int {
	r := t.Var(a)
	t.Do(op, r, b)
	return r
}

// bytes returns the size of n elements.
func (t lanewise) bytes(n Int) Int { return t.Local(t.calc(n, Mul, t.element)) }

// walk calls body with the first n >= 1 addresses of the cursors, in registers of its own.
func (t lanewise) walk(n Int, body func(p []Int), cursors ...cursor) {
	var p []Int
	for _, c := range cursors {
		p = append(p, t.Var(c.at))
	}
	repeat(t, t.Var(n), func() {
		body(p)
		for i, c := range cursors {
			t.Do(Add, p[i], c.step)
		}
	})
}

// walkAny is walk for an n that may be 0.
func (t lanewise) walkAny(n Int, body func(p []Int), cursors ...cursor) {
	when(t, n, Greater, 0, func() { t.walk(n, body, cursors...) })
}

// after returns c without its first element.
func (t lanewise) after(c cursor) cursor { return cursor{t.calc(c.at, Add, c.step), c.step} }

// exchange swaps n >= 1 elements of x and y, but in the lanes that stay.
func (t lanewise) exchange(n Int, x, y cursor, stay []Mask) {
	t.walk(n, func(p []Int) {
		t.each(func(u int) {
			a, b, first := t.get(p[0], u), t.get(p[1], u), t.Reg()
			t.v.Select(first, stay[u], a, b)
			t.v.Select(b, stay[u], b, a)
			t.put(p[0], u, first)
			t.put(p[1], u, b)
		})
	}, x, y)
}

// unlessAll calls body unless every lane of the masks is true.
func (t lanewise) unlessAll(masks []Mask, body func()) {
	all := t.v.MaskBits(masks[0])
	for _, mask := range masks[1:] {
		t.Do(And, all, t.v.MaskBits(mask))
	}
	when(t, all, NotEqual, 1<<t.v.Lanes()-1, body)
}

// pivot swaps n elements of the first of rows with those of the row that each lane has chosen,
// among the below >= 1 others. It skips the rows that no lane has.
func (t lanewise) pivot(choice Int, rows cursor, below, n Int) {
	t.Scope(func() {
		distance, chosen := t.zeros(1)[0], t.getAll(t.Var(choice))
		t.walk(below, func(p []Int) {
			t.v.Do(Add, distance, distance, number(t.v, 1))
			var stay []Mask
			for _, r := range chosen {
				stay = append(stay, t.v.Compare(r, NotEqual, distance))
			}
			t.unlessAll(stay, func() { t.exchange(n, t.along(rows.at), t.along(p[0]), stay) })
		}, t.after(rows))
	})
}

// addMultiple adds factor times the row x to the row y, for n >= 1 elements. Nearly all the time of
// large matrices goes here, so the narrowest tile takes four elements a turn.
func (t lanewise) addMultiple(n, y Int, factor []Vec, x Int) {
	n, y, x = t.Var(n), t.Var(y), t.Var(x)
	turn := func(elements int) {
		for u := range elements * t.vectors {
			t.Scope(func() {
				sum := t.get(y, u)
				t.v.MulAdd(sum, factor[u%t.vectors], t.get(x, u))
				t.put(y, u, sum)
			})
		}
		t.Do(Add, y, elements*t.element)
		t.Do(Add, x, elements*t.element)
	}
	if t.vectors == 1 {
		while(t, n, Greater, 4, func() {
			turn(4)
			t.Do(Sub, n, 4)
		})
	}
	repeat(t, n, func() { turn(1) })
}

func (t lanewise) factor() {
	v, n, pivots := t.v, t.Arg("t.N"), t.Arg("t.Pivots")
	row, diagonal, sign := t.bytes(n), t.Var(t.Arg("t.A")), t.Var(t.Arg("t.Values"))
	column, below := cursor{diagonal, row}, t.Var(n)
	t.each(func(u int) { t.put(sign, u, held(t, v, number(v, 1))) })
	repeat(t, n, func() {
		t.Do(Sub, below, 1)
		t.Scope(func() { t.choosePivot(column, below, t.Var(pivots), sign) })
		when(t, below, Greater, 0, func() {
			t.pivot(pivots, column, below, n)
			divisor, right := t.getAll(diagonal), t.calc(diagonal, Add, t.element)
			t.each(func(u int) { t.negate(divisor[u], divisor[u]) })
			t.walk(below, func(p []Int) {
				multiplier := t.getAll(p[0])
				t.each(func(u int) {
					v.Do(Div, multiplier[u], multiplier[u], divisor[u])
					t.put(p[0], u, multiplier[u])
				})
				t.addMultiple(below, t.calc(p[0], Add, t.element), multiplier, right)
			}, t.after(column))
		})
		t.Do(Add, diagonal, row)
		t.Do(Add, diagonal, t.element)
		t.Do(Add, pivots, t.element)
	})
	singular := t.Var(0)
	t.each(func(u int) {
		size := t.get(sign, u)
		t.abs(size, size)
		t.note(singular, u, v.Compare(size, Less, number(v, 1)))
	})
	t.Return(singular)
}

// choosePivot stores at choice how far down the column its largest element is, and updates the sign.
func (t lanewise) choosePivot(column cursor, below, choice, sign Int) {
	v, largest, chosen, distance := t.v, t.getAll(column.at), t.zeros(t.vectors), t.zeros(1)[0]
	t.each(func(u int) { t.abs(largest[u], largest[u]) })
	t.walkAny(below, func(p []Int) {
		v.Do(Add, distance, distance, number(v, 1))
		t.each(func(u int) {
			size := t.get(p[0], u)
			t.abs(size, size)
			v.Select(chosen[u], v.Compare(size, Greater, largest[u]), distance, chosen[u])
			v.Do(MaxBits, largest[u], largest[u], size)
		})
	}, t.after(column))
	t.each(func(u int) {
		t.put(choice, u, chosen[u])
		s, flip := t.get(sign, u), t.Reg()
		v.Keep(flip, v.Compare(chosen[u], Greater, number(v, 0)), v.Const(v.Elem().signBit()))
		v.Do(Xor, s, s, flip)
		v.Keep(s, v.Compare(largest[u], NotEqual, number(v, 0)), s)
		t.put(sign, u, s)
	})
}

func (t lanewise) substitute() {
	n, k, pivots := t.Arg("t.N"), t.Arg("t.K"), t.Arg("t.Pivots")
	a, b := cursor{t.Var(t.Arg("t.A")), t.bytes(n)}, cursor{t.Var(t.Arg("t.B")), t.bytes(k)}
	diagonalStep, others := t.Local(t.calc(a.step, Add, t.element)), t.calc(n, Sub, 1)
	when(t, others, Greater, 0, func() {
		repeat(t, others, func() {
			t.pivot(pivots, b, others, k)
			t.walk(others, func(p []Int) { t.addMultiple(k, p[1], t.getAll(p[0]), b.at) }, t.after(a), t.after(b))
			t.Do(Add, a.at, diagonalStep)
			t.Do(Add, b.at, b.step)
			t.Do(Add, pivots, t.element)
		})
	})
	// Upward, so that the row which is divided next is the first to be ready.
	a.step, b.step = t.Local(t.calc(0, Sub, a.step)), t.Local(t.calc(0, Sub, b.step))
	repeat(t, n, func() {
		divisor := t.getAll(a.at)
		t.walk(k, func(p []Int) {
			t.each(func(u int) {
				x := t.get(p[0], u)
				t.v.Do(Div, x, x, divisor[u])
				t.put(p[0], u, x)
			})
		}, t.along(b.at))
		t.walkAny(t.calc(n, Sub, 1), func(p []Int) {
			factor := t.getAll(p[0])
			t.each(func(u int) { t.negate(factor[u], factor[u]) })
			t.addMultiple(k, p[1], factor, b.at)
		}, t.after(a), t.after(b))
		t.Do(Sub, a.at, diagonalStep)
		t.Do(Add, b.at, b.step)
	})
}

func (t lanewise) cholesky() {
	v, n := t.v, t.Arg("t.N")
	rows, j, indefinite := cursor{t.Var(t.Arg("t.A")), t.bytes(n)}, t.Var(0), t.Local(0)
	// rest returns the address of a row's element j, and what the earlier columns leave of it.
	rest := func(row Int) (Int, []Vec) {
		sums, place := t.zeros(t.vectors), t.calc(t.calc(j, Mul, t.element), Add, row)
		t.walkAny(j, func(p []Int) {
			t.each(func(u int) { v.MulAdd(sums[u], t.get(p[0], u), t.get(p[1], u)) })
		}, t.along(row), t.along(rows.at))
		t.each(func(u int) { v.Do(Sub, sums[u], t.get(place, u), sums[u]) })
		return place, sums
	}
	repeat(t, n, func() {
		diagonal, root := rest(rows.at)
		t.each(func(u int) {
			t.note(indefinite, u, v.Compare(root[u], AtMost, number(v, 0)))
			v.Sqrt(root[u], root[u])
			t.put(diagonal, u, root[u])
		})
		t.walkAny(t.calc(n, Sub, 1), func(p []Int) {
			place, x := rest(p[0])
			zero := t.zeros(1)[0]
			t.each(func(u int) {
				v.Do(Div, x[u], x[u], root[u])
				t.put(place, u, x[u])
				t.put(p[1], u, zero)
			})
		}, t.after(rows), t.after(t.along(diagonal)))
		t.Do(Add, rows.at, rows.step)
		t.Do(Add, j, 1)
	})
	t.Return(indefinite)
}
