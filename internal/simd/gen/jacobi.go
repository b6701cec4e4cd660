package main

// A jacobi emits Diagonalise. A lane that needs no rotation gets the identity while its neighbours
// get theirs. That can change only the sign of a zero, so no such sign may reach a result.
type jacobi struct {
	lanewise
	n, k, row                   Int
	rounding, least, negligible float64 // as in simd's jacobiLimits
}

func (t lanewise) diagonalise() {
	j := jacobi{t, t.Arg("t.N"), t.Arg("t.K"), t.bytes(t.Arg("t.N")), 0x1p-53, 0x1p-1022, 0x1p-480}
	if t.v.Elem() == F32 {
		j.rounding, j.least, j.negligible = 0x1p-24, 0x1p-126, 0x1p-50
	}
	t.Scope(j.normalise)
	rotated, sweeps, done := t.Local(0), t.Local(constantOf("MaxSweeps")), t.NewLabel()
	repeat(t, sweeps, func() {
		t.Set(rotated, 0)
		j.sweep(rotated)
		t.JumpIf(rotated, Equal, 0, done)
	})
	t.Label(done)
	t.Scope(j.finish)
	j.sort()
	t.Return(rotated)
}

func (j jacobi) diagonal(matrix string) cursor {
	return cursor{j.Arg(matrix), j.calc(j.row, Add, j.element)}
}

// update stores what change makes of each of n >= 0 elements.
func (j jacobi) update(n Int, c cursor, change func(u int, x Vec)) {
	j.walkAny(n, func(p []Int) {
		j.each(func(u int) {
			x := j.get(p[0], u)
			change(u, x)
			j.put(p[0], u, x)
		})
	}, c)
}

// lowerRows calls body with the length and the address of each row of the triangle.
func (j jacobi) lowerRows(body func(n, row Int)) {
	n := j.Var(0)
	j.walk(j.n, func(p []Int) {
		j.Do(Add, n, 1)
		body(n, p[0])
	}, cursor{j.Arg("t.A"), j.row})
}

// normalise scales the triangle, keeps the unit in Values[0], and starts the vectors.
func (j jacobi) normalise() {
	v, scale, one := j.v, regs(j, j.vectors), regs(j, j.vectors)
	j.each(func(u int) { v.Move(scale[u], number(v, j.least)) })
	j.lowerRows(func(n, row Int) {
		j.walk(n, func(p []Int) {
			j.each(func(u int) {
				size := j.get(p[0], u)
				j.abs(size, size)
				v.Do(MaxBits, scale[u], scale[u], size)
			})
		}, j.along(row))
	})
	values := j.Var(j.Arg("t.Values"))
	j.each(func(u int) {
		unit := j.Reg()
		v.Do(And, unit, scale[u], infinity(v))
		j.put(values, u, unit)
		v.Do(Div, scale[u], number(v, 1), unit)
		v.Do(Mul, one[u], scale[u], unit) // NaN if the unit is infinite
	})
	j.lowerRows(func(n, row Int) { j.update(n, j.along(row), func(u int, x Vec) { v.Do(Mul, x, x, scale[u]) }) })

	fill := func(n Int, c cursor, value []Vec) {
		j.walkAny(n, func(p []Int) { j.each(func(u int) { j.put(p[0], u, value[u]) }) }, c)
	}
	zero := scale
	j.each(func(u int) { v.Do(Sub, zero[u], one[u], one[u]) })
	fill(j.calc(j.k, Mul, j.k), j.along(j.Arg("t.B")), zero)
	fill(j.k, j.diagonal("t.B"), one)
}

// sweep visits the pairs p < q in the order of their sums, and notes the lanes that it rotates.
func (j jacobi) sweep(rotated Int) {
	firstP, firstQ := j.Local(0), j.Local(1)
	while(j, firstP, Less, firstQ, func() {
		when(j, firstQ, Less, j.n, func() {
			p, q := j.Local(firstP), j.Local(firstQ)
			while(j, p, Less, q, func() {
				j.Scope(func() { j.annihilate(p, q, rotated) })
				j.Do(Add, p, 1)
				j.Do(Sub, q, 1)
			})
		})
		j.Do(Add, firstQ, 1)
		when(j, firstQ, AtLeast, j.n, func() {
			j.Do(Sub, firstQ, 1)
			j.Do(Add, firstP, 1)
		})
	})
}

func (j jacobi) annihilate(p, q, rotated Int) {
	v, a := j.v, j.Arg("t.A")
	colP, colQ := j.bytes(p), j.bytes(q)
	rowP, rowQ := j.calc(j.calc(p, Mul, j.row), Add, a), j.calc(j.calc(q, Mul, j.row), Add, a)
	pp, qq, qp := j.calc(rowP, Add, colP), j.calc(rowQ, Add, colQ), j.calc(rowQ, Add, colP)

	b, lanes := j.getAll(qp), j.Var(0)
	j.each(func(u int) {
		size, sum, limit := j.get(pp, u), j.get(qq, u), held(j, v, number(v, j.negligible))
		j.abs(size, size)
		j.abs(sum, sum)
		v.Do(Add, sum, sum, size)
		v.MulAdd(limit, sum, number(v, j.rounding/2))
		j.abs(size, b[u])
		large := v.Compare(size, Greater, limit)
		v.Keep(b[u], large, b[u])
		j.note(lanes, u, large)
	})
	when(j, lanes, NotEqual, 0, func() {
		j.Do(Or, rotated, lanes)
		shear, sin := regs(j, j.vectors), regs(j, j.vectors)
		j.each(func(u int) { j.tangent(sin[u], j.get(pp, u), j.get(qq, u), b[u]) })
		j.each(func(u int) {
			tan, shift, sec := sin[u], j.Reg(), held(j, v, number(v, 1))
			v.MulAdd(sec, tan, tan)
			v.Sqrt(sec, sec)
			v.Do(Mul, shift, tan, b[u])
			v.Do(Sub, shear[u], number(v, -1), sec)
			v.Do(Div, shear[u], tan, shear[u])
			v.Do(Div, sin[u], tan, sec)
			change := func(place Int, op Op, by Vec) {
				j.Scope(func() {
					x := j.get(place, u)
					v.Do(op, x, x, by)
					j.put(place, u, x)
				})
			}
			change(pp, Sub, shift)
			change(qq, Add, shift)
			change(qp, Sub, b[u])
		})
		rotate := func(n Int, x, y cursor) {
			j.walkAny(n, func(p []Int) {
				j.each(func(u int) {
					x, y := j.get(p[0], u), j.get(p[1], u)
					v.MulAdd(x, y, shear[u])
					v.MulAdd(y, x, sin[u])
					v.MulAdd(x, y, shear[u])
					j.put(p[0], u, x)
					j.put(p[1], u, y)
				})
			}, x, y)
		}
		down := func(from Int) cursor { return cursor{from, j.row} }
		between := func(lo, hi Int) Int { return j.calc(j.calc(hi, Sub, lo), Sub, 1) }
		// In the triangle a row turns down at the diagonal.
		rotate(p, j.along(rowP), j.along(rowQ))
		rotate(between(p, q), j.after(down(pp)), j.after(j.along(qp)))
		rotate(between(q, j.n), j.after(down(qp)), j.after(down(qq)))
		rotate(j.k, down(j.calc(colP, Add, j.Arg("t.B"))), down(j.calc(colQ, Add, j.Arg("t.B"))))
	})
}

// tangent computes that of the smaller angle which annihilates b, or 0 if b is. It spoils app and aqq.
func (j jacobi) tangent(tan, app, aqq, b Vec) {
	v, d, root := j.v, tan, app
	v.Do(Sub, aqq, aqq, app)
	v.Zero(d)
	v.MulAdd(d, aqq, number(v, 0.5)) // never -0
	v.Move(root, number(v, j.least)) // lost beside any b but 0, where it prevents 0/0
	v.MulAdd(root, b, b)
	v.MulAdd(root, d, d)
	v.Sqrt(root, root)
	v.Do(And, aqq, d, v.Const(v.Elem().signBit()))
	v.Do(Or, root, root, aqq)
	v.Do(Add, root, root, d)
	v.Do(Div, tan, b, root)
}

// finish stores the eigenvalues at their own scale, and makes every zero positive.
func (j jacobi) finish() {
	unit := j.getAll(j.Var(j.Arg("t.Values")))
	j.walk(j.n, func(p []Int) {
		j.each(func(u int) {
			value := j.zeros(1)[0]
			j.v.MulAdd(value, unit[u], j.get(p[0], u))
			j.put(p[1], u, value)
		})
	}, j.diagonal("t.A"), j.along(j.Arg("t.Values")))
	j.update(j.calc(j.k, Mul, j.k), j.along(j.Arg("t.B")), func(_ int, x Vec) { j.v.Do(Add, x, x, number(j.v, 0)) })
}

// sort compares each value with every later one, and exchanges the vectors with them.
func (j jacobi) sort() {
	later := j.Local(j.n)
	j.walk(j.n, func(p []Int) {
		j.Do(Sub, later, 1)
		j.walkAny(later, func(q []Int) {
			var stay []Mask
			first, second := j.getAll(p[0]), j.getAll(q[0])
			for u := range j.vectors {
				stay = append(stay, j.v.Compare(first[u], AtMost, second[u]))
			}
			j.unlessAll(stay, func() {
				j.exchange(1, j.along(p[0]), j.along(q[0]), stay)
				when(j, j.k, Greater, 0, func() { j.exchange(j.k, cursor{p[1], j.row}, cursor{q[1], j.row}, stay) })
			})
		}, j.after(j.along(p[0])), j.after(j.along(p[1])))
	}, j.along(j.Arg("t.Values")), j.along(j.Arg("t.B")))
}
