package main

// A permuter picks 4-byte items from a window of one or two consecutive registers.
type permuter interface {
	Machine
	prepareIndex(index Vec) // turns the numbers of items into what permute takes
	permute(dst, index Vec, window []Vec)
}

// permutedKernels emits Arithmetic.Permuted, with an unrolled loop for each depth and window.
func permutedKernels(u *unit, m permuter) {
	for _, e := range []Elem{F32, F64} {
		u.kernel(e.Name+".Permuted", "permuted"+e.Name, "(p Permuted)", func() {
			v := m.Vector(e, m.Shape().Bytes)
			tail := v.Tail(m.Var(m.Arg("p.Lanes")))
			choose(m, m.Arg("p.K"), multiples(1, constantOf("PermutedDepth")), func(k int) {
				choose(m, m.Arg("p.Vectors"), []int{1, 2}, func(i int) {
					choose(m, m.Arg("p.BStep"), []int{0, 1}, func(moves int) { permutedLoop(m, v, tail, k+1, i+1, moves == 0) })
				})
			})
		})
	}
}

// permutedLoop permutes a B that is shared only once, into the registers of its indices.
func permutedLoop(m permuter, v Vector, tail Tail, depth, vectors int, shared bool) {
	bytes := m.Shape().Bytes
	indices, windowA, windowB := regs(m, 2*depth), regs(m, vectors), regs(m, vectors)
	sum, x, y := m.Reg(), m.Reg(), m.Reg()
	table := m.Var(m.Arg("p.Index"))
	for i, index := range indices {
		v.Load(index, at(table, i*bytes))
		m.prepareIndex(index)
	}
	load := func(window []Vec, from Int) {
		for i, r := range window {
			v.Load(r, at(from, i*bytes))
		}
	}
	stream := func(window []Vec, from, step Int) {
		for line := 0; line < vectors*bytes; line += 64 {
			m.Prefetch(at(from, prefetchDistance+line))
		}
		load(window, from)
		m.Do(Add, from, step)
	}
	a, b, c, d := m.Var(m.Arg("p.A")), m.Var(m.Arg("p.B")), m.Var(m.Arg("p.C")), m.Var(m.Arg("p.D"))
	aStep, cStep := m.Var(m.Arg("p.AStep")), m.Var(m.Arg("p.CStep"))
	if shared {
		load(windowB, b)
		for _, index := range indices[depth:] {
			m.permute(y, index, windowB)
			v.Move(index, y)
		}
	}
	repeat(m, m.Var(m.Arg("p.Steps")), func() {
		stream(windowA, a, aStep)
		if !shared {
			stream(windowB, b, m.Arg("p.BStep"))
		}
		m.Prefetch(at(c, prefetchDistance))
		v.Zero(sum)
		for k := range depth {
			m.permute(x, indices[k], windowA)
			if shared {
				v.MulAdd(sum, x, indices[depth+k])
				continue
			}
			m.permute(y, indices[depth+k], windowB)
			v.MulAdd(sum, x, y)
		}
		when(m, d, NotEqual, 0, func() {
			tail.Load(x, at(d, 0))
			v.Do(Add, sum, sum, x)
			m.Do(Add, d, m.Arg("p.DStep"))
		})
		tail.Store([]Mem{at(c, 0)}, []Vec{sum})
		m.Do(Add, c, cStep)
	})
}

// prepareIndex, in AVX2, copies the bit that chooses the register to the sign, which a blend reads.
func (x *x86) prepareIndex(index Vec) {
	if x.evex() {
		return
	}
	x.Scope(func() {
		v, t := x.Vector(I32, x.shape.Bytes), x.Reg()
		v.Shift(t, index, 28)
		v.Do(Or, index, index, t)
	})
}

func (x *x86) permute(dst, index Vec, window []Vec) {
	switch {
	case len(window) == 1:
		x.op("VPERMPS", window[0], index, dst)
	case x.evex():
		x.op("VMOVAPS", index, dst)
		x.op("VPERMI2PS", window[1], window[0], dst)
	default:
		x.Scope(func() {
			second := x.Reg()
			x.op("VPERMPS", window[0], index, dst)
			x.op("VPERMPS", window[1], index, second)
			x.op("VBLENDVPS", index, second, dst, dst)
		})
	}
}

// triples emits Arithmetic.Triples for AVX2, whose permutations are dear. In three vectors of
// triples the k-th coordinates all lie in different lanes, so blends gather them for a single one.
func (x *x86) triples(u *unit) {
	const depth, items = 3, 8 // of 4 bytes, in a vector
	for _, e := range []Elem{F32, F64} {
		u.kernel(e.Name+".Triples", "triples"+e.Name, "(s Elementwise)", func() {
			v, parts := x.Vector(e, x.shape.Bytes), e.Size/4
			a, b, c := x.Var(x.Arg("s.A")), x.Var(x.Arg("s.B")), x.Var(x.Arg("s.C"))
			factors, indices, window, sum, t := regs(x, depth), regs(x, depth), regs(x, depth), x.Reg(), x.Reg()
			var blends [depth][depth]int
			for k := range depth {
				var index []uint64
				for i := range items {
					item := (i/parts*depth+k)*parts + i%parts
					index = append(index, uint64(item%items))
					blends[k][item/items] |= 1 << (item % items)
				}
				x.op("VMOVUPS", x.pattern(4, index...), indices[k])
				v.Splat(factors[k], at(b, 0))
				x.Do(Add, b, x.Arg("s.BRow"))
			}
			repeat(x, x.Var(x.Arg("s.M")), func() {
				x.Prefetch(at(a, prefetchDistance))
				x.Prefetch(at(a, prefetchDistance+64))
				for i, r := range window {
					v.Load(r, at(a, i*x.shape.Bytes))
				}
				v.Zero(sum)
				for k := range depth {
					x.op("VBLENDPS", imm(blends[k][1]), window[1], window[0], t)
					x.op("VBLENDPS", imm(blends[k][2]), window[2], t, t)
					x.op("VPERMPS", t, indices[k], t)
					v.MulAdd(sum, t, factors[k])
				}
				v.Store(at(c, 0), sum)
				x.Do(Add, a, depth*x.shape.Bytes)
				x.Do(Add, c, x.shape.Bytes)
			})
		})
	}
}

// prepareIndex gives the numbers of each item's four bytes.
func (a *arm64) prepareIndex(index Vec) {
	a.same("mul", lanesOf(4), index, index, repeated(4, 0x04040404))
	a.same("add", lanesOf(4), index, index, repeated(4, 0x03020100))
}

func (a *arm64) permute(dst, index Vec, window []Vec) { a.lookUp(dst, window, index) }
