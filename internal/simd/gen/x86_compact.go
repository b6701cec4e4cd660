package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/operand"
)

// compaction emits Compress and Expand for the given sizes, and Indices where that can
// work as Compress does on bytes.
func (x *x86) compaction(u *unit, sizes ...int) {
	const signature = "(packed, full unsafe.Pointer, mask *uint64, words, limit int) (done, count int)"
	for _, size := range sizes {
		u.kernel(fmt.Sprintf("Compress[%d]", lg(size)), fmt.Sprintf("compress%d", 8*size),
			signature, func() { x.compress(size) })
		if x.evex() {
			u.kernel(fmt.Sprintf("Expand[%d]", lg(size)), fmt.Sprintf("expand%d", 8*size), signature, func() { x.expand(size) })
		}
	}
	if sizes[0] == 1 {
		u.kernel("Indices", "indices", "(dst unsafe.Pointer, src *uint64, words, base, limit int) (done, count int)", x.indices)
	}
}

// A wordLoop is the frame of Indices and Compress.
type wordLoop struct {
	x                      *x86
	dst, bits, done, count Int
}

func (x *x86) newWordLoop(dst, bits string) *wordLoop {
	return &wordLoop{x, x.Var(x.Arg(dst)), x.Var(x.Arg(bits)), x.Var(0), x.Var(0)}
}

// word addresses a byte of the current word.
func (l *wordLoop) word(disp int) Mem { return Mem{l.bits, l.done, 8, disp} }

// slot addresses item i after those stored.
func (l *wordLoop) slot(i, size int) Mem { return Mem{l.dst, l.count, size, i * size} }

// run calls body on each word, and next with the number of words it passes.
// It skips zeros four words at a time, where the branch is predictable.
func (l *wordLoop) run(body func(), next func(words int)) {
	x := l.x
	words, limit := x.Var(x.Arg("words")), x.Var(x.Arg("limit"))
	top, one, end, group := x.NewLabel(), x.NewLabel(), x.NewLabel(), x.Var(0)
	x.Label(top)
	x.op("LEAQ", at(l.done, 4), group)
	when(x, group, AtMost, words, func() {
		t := x.Reg()
		x.op("VMOVUPS", l.word(0), ymm(t))
		x.op("VPTEST", ymm(t), ymm(t))
		x.op("JNE", operand.LabelRef(one))
		x.Set(l.done, group)
		next(4)
		x.Jump(top)
	})
	x.Set(group, words)
	x.JumpIf(l.done, AtLeast, words, end)
	x.Label(one)
	x.JumpIf(l.count, AtLeast, limit, end)
	x.Scope(body)
	next(1)
	x.Do(Add, l.done, 1)
	x.JumpIf(l.done, Less, group, one)
	x.Jump(top)
	x.Label(end)
	x.Return(l.done, l.count)
}

// positions returns a table with a row for each mask of n bits. The row lists
// the positions of its ones, each as the indices of its parts.
func positions(n, parts int) (table []byte) {
	for mask := range 1 << n {
		row := make([]byte, 0, n*parts)
		for i := range n * parts {
			if mask>>(i/parts)&1 != 0 {
				row = append(row, byte(i))
			}
		}
		table = append(table, row[:n*parts]...)
	}
	return table
}

func (x *x86) compress(size int) {
	l, src := x.newWordLoop("packed", "mask"), x.Var(x.Arg("full"))
	var body func()
	if x.evex() {
		body = func() { x.compressByMask(l, src, size) }
	} else {
		shape := map[int][2]int{1: {8, 1}, 2: {8, 2}, 4: {8, 1}, 8: {4, 2}}[size]
		table := x.address(x.table(positions(shape[0], shape[1])))
		body = func() { x.compressByTable(l, src, table, size, shape[0]) }
	}
	l.run(body, func(words int) { x.Do(Add, src, 64*size*words) })
}

// byMask calls body for each vector of a word's items, with its mask.
func (x *x86) byMask(l *wordLoop, full Int, size int, body func(items Mem, k Mask, t Vec)) {
	t, k := x.Reg(), x.avo.K()
	for i := range size {
		bits := x.avo.GP64()
		x.op(map[int]string{1: "MOVQ", 2: "MOVLQZX", 4: "MOVWQZX", 8: "MOVBQZX"}[size], l.word(8*i/size), bits)
		x.op("KMOVQ", bits, k)
		x.Prefetch(at(full, prefetchDistance+64*i))
		body(at(full, 64*i), k, t)
		x.Do(Add, l.count, x.popcount(bits))
	}
}

// compressByMask compresses in a register: the store form is microcoded on Zen 4.
func (x *x86) compressByMask(l *wordLoop, src Int, size int) {
	x.byMask(l, src, size, func(items Mem, k Mask, t Vec) {
		x.op("VMOVUPS", items, t)
		x.op("VPCOMPRESS"+widthLetters[size], t, k, t)
		x.op("VMOVUPS", t, l.slot(0, size))
	})
}

func (x *x86) expand(size int) {
	l, dst := x.newWordLoop("packed", "mask"), x.Var(x.Arg("full"))
	l.run(func() {
		x.byMask(l, dst, size, func(items Mem, k Mask, t Vec) {
			x.op("VMOVUPS", l.slot(0, size), t)
			x.op("VPEXPAND"+widthLetters[size], t, k, t)
			x.op(fmt.Sprint("VMOVDQU", 8*size), t, k, items)
		})
	}, func(words int) { x.Do(Add, dst, 64*size*words) })
}

// compressByTable shuffles n items at a time. It looks the shuffle up: PEXT
// could compute it, but is slow before Zen 3.
func (x *x86) compressByTable(l *wordLoop, src, table Int, size, n int) {
	t, order := x.Reg(), x.Reg()
	for i := 0; i < 64; i += n {
		bits, items := x.avo.GP64(), at(src, i*size)
		if i*size%64 == 0 {
			x.Prefetch(at(src, prefetchDistance+i*size))
		}
		x.op("MOVBQZX", l.word(i/8), bits)
		if n == 4 {
			if i%8 == 0 {
				x.Do(And, bits, 15)
			} else {
				x.Do(ShiftLeft, bits, -4)
			}
		}
		ones, row := x.popcount(bits), Mem{Base: table, Index: bits, Scale: 8}
		switch size {
		case 1:
			x.op("VMOVQ", items, xmm(t))
			x.op("VMOVQ", row, xmm(order))
			x.op("VPSHUFB", xmm(order), xmm(t), xmm(t))
			x.op("VMOVQ", xmm(t), l.slot(0, size))
		case 2:
			x.Do(Add, bits, bits)
			x.op("VMOVUPS", items, xmm(t))
			x.op("VPSHUFB", row, xmm(t), xmm(t))
			x.op("VMOVUPS", xmm(t), l.slot(0, size))
		default:
			x.op("VPMOVZXBD", row, order)
			x.op("VPERMD", items, order, t)
			x.op("VMOVUPS", t, l.slot(0, size))
		}
		x.Do(Add, l.count, ones)
	}
}

func (v *x86Vector) Compress(dst []Mem, m Mask, src []Vec) Int {
	x, bits := v.x, v.MaskBits(m)
	x.Scope(func() {
		order := x.Reg()
		if !x.evex() {
			x.op("VPMOVZXBD", Mem{x.address(x.table(positions(v.Lanes(), v.elem.Size/4))), bits, 8, 0}, order)
		}
		for i, items := range src {
			if x.evex() {
				v.op(v.dq("VPCOMPRESS"), items, m, items)
			} else {
				v.op("VPERMD", items, order, items)
			}
			v.Store(dst[i], items)
		}
	})
	return x.popcount(bits)
}

// indices stores more than a word has, in a few large stages. A loop over its
// ones would mispredict once a word.
func (x *x86) indices() {
	v, l := x.Vector(I64, x.shape.Bytes), x.newWordLoop("dst", "src")
	base, t := x.Reg(), x.Reg()
	v.SplatBits(base, x.Arg("base"))
	advance := func(words int) { v.Do(Add, base, base, v.Const(uint64(64*words))) }
	stages := func(ones Int, end string, each int, limits []int, store func(i int)) {
		i := 0
		for _, limit := range limits {
			if i > 0 {
				x.JumpIf(ones, AtMost, i, end)
			}
			for ; i < limit; i += each {
				store(i)
			}
		}
	}
	if x.evex() {
		all := make([]uint64, 64)
		for i := range all {
			all[i] = uint64(i)
		}
		every, found, k := held(x, v, x.pattern(1, all...)), x.Reg(), x.avo.K()
		l.run(func() {
			ones, end := x.popcount(l.word(0)), x.NewLabel()
			x.op("KMOVQ", l.word(0), k)
			v.Move(found, every)
			x.op("VPCOMPRESSB", every, k, found)
			stages(ones, end, 8, []int{8, 16, 40, 64}, func(i int) {
				if i > 0 {
					x.op("VALIGNQ", imm(i/8), found, found, t)
					x.op("VPMOVZXBQ", xmm(t), t)
				} else {
					x.op("VPMOVZXBQ", xmm(found), t)
				}
				v.Do(Add, t, t, base)
				v.Store(l.slot(i, 8), t)
			})
			x.Label(end)
			x.Do(Add, l.count, ones)
		}, advance)
		return
	}

	table, first, eight := x.address(x.table(positions(8, 1))), x.Var(x.Arg("base")), held(x, v, v.Const(8))
	l.run(func() {
		const sparse = 12 // the most ones for which the table is the slower way
		word, dense, counted, end := x.avo.GP64(), x.NewLabel(), x.NewLabel(), x.NewLabel()
		x.op("MOVQ", l.word(0), word)
		ones := x.popcount(word)
		x.JumpIf(ones, Greater, sparse, dense)
		stages(ones, counted, 1, []int{3, 8, sparse}, func(i int) {
			index := x.avo.GP64()
			x.PopLowest(index, word)
			x.Do(Add, index, first)
			x.op("MOVQ", index, l.slot(i, 8))
		})
		x.Label(counted)
		x.Do(Add, l.count, ones)
		x.Jump(end)

		x.Label(dense)
		start := held(x, v, base)
		for i := range 8 {
			bits := x.avo.GP64()
			x.op("MOVBQZX", l.word(i), bits)
			for half := range 2 {
				x.op("VPMOVZXBQ", Mem{table, bits, 8, 4 * half}, t)
				v.Do(Add, t, t, start)
				v.Store(l.slot(4*half, 8), t)
			}
			v.Do(Add, start, start, eight)
			x.Do(Add, l.count, x.popcount(bits))
		}
		x.Label(end)
	}, func(words int) {
		advance(words)
		x.Do(Add, first, 64*words)
	})
}
