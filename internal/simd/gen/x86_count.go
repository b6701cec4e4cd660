package main

import "fmt"

// widthLetters are the suffixes of integer instructions, by lane size.
var widthLetters = map[int]string{1: "B", 2: "W", 4: "D", 8: "Q"}

// selection emits the kernels that make and count words of bits.
func (x *x86) selection(u *unit) {
	for size := 1; size <= 16; size *= 2 {
		u.kernel(fmt.Sprintf("Bits[%d]", lg(size)), fmt.Sprintf("bits%d", 8*size),
			"(dst *uint64, src unsafe.Pointer, words int, mask uint64) (count int, last uint64)", func() { x.bits(size) })
	}
	u.kernel("Ones", "ones", "(src *uint64, words int) int", x.ones)
	u.kernel("CountColumns", "countColumns", "(counters *uint8, src *uint64, words, rows int)", x.countColumns)
	u.kernel("Fields", "fields", "(dst unsafe.Pointer, src *uint64, width, groups int)", x.fields)
}

func (x *x86) popcount(src any) Int {
	n := x.avo.GP64()
	x.op("POPCNTQ", src, n)
	return n
}

func (x *x86) bits(size int) {
	v := x.Vector(I64, x.shape.Bytes)
	dst, src, count, word := x.Var(x.Arg("dst")), x.Var(x.Arg("src")), x.Var(0), x.Var(0)
	mask, zero := x.Reg(), x.Reg()
	v.SplatBits(mask, x.Arg("mask"))
	v.Zero(zero)
	eachWord(x, size, []Int{src}, func() {
		lane := min(size, 8)
		x.packWord(word, lane, true, func(first int, result any) {
			if x.evex() {
				x.op("VPTESTM"+widthLetters[lane], x.testable(src, first, size), mask, result)
				return
			}
			x.op("VPAND", x.testable(src, first, size), mask, result)
			x.op("VPCMPEQ"+widthLetters[lane], zero, result, result)
		})
		x.Do(Add, count, x.popcount(word))
		when(x, dst, NotEqual, 0, func() {
			x.op("MOVQ", word, at(dst, 0))
			x.Do(Add, dst, 8)
		})
	})
	x.Return(count, word)
}

// testable returns a vector of the elements from first on. An element of 16
// bytes is folded into a lane of 8.
func (x *x86) testable(src Int, first, size int) any {
	if size < 16 {
		return at(src, first*size)
	}
	low := x.Reg()
	x.Scope(func() {
		high, next := x.Reg(), at(src, first*size+x.shape.Bytes)
		x.op("VMOVUPS", at(src, first*size), low)
		x.op("VUNPCKHPD", next, low, high)
		x.op("VUNPCKLPD", next, low, low)
		x.op("VORPD", high, low, low)
		if x.evex() {
			x.op("VMOVUPS", x.pattern(8, 0, 2, 4, 6, 1, 3, 5, 7), high)
			x.op("VPERMQ", low, high, low)
		} else {
			x.op("VPERMQ", imm(0xd8), low, low)
		}
	})
	return low
}

// A laneTest tests a vector of elements, from first on. result is a mask register with
// AVX-512, and a vector with AVX2.
type laneTest func(first int, result any)

// packWord sets word to the tests of 64 lanes of size bytes. AVX2's give the opposite truth if inverted.
func (x *x86) packWord(word Int, size int, inverted bool, test laneTest) {
	if x.evex() {
		x.op("KMOVQ", x.joinedMask(0, 64, size, test), word)
		return
	}
	high := x.avo.GP64()
	x.op("VPMOVMSKB", x.testedBytes(0, size, test), low32(word))
	x.op("VPMOVMSKB", x.testedBytes(32, size, test), low32(high))
	x.Do(ShiftLeft, high, 32)
	x.Do(Or, word, high)
	if inverted {
		x.op("NOTQ", word)
	}
}

// joinedMask returns a mask register for n elements from first on.
func (x *x86) joinedMask(first, n, size int, test laneTest) Mask {
	k := x.avo.K()
	if n*size == 64 {
		x.Scope(func() { test(first, k) })
		return k
	}
	low, high := x.joinedMask(first, n/2, size, test), x.joinedMask(first+n/2, n/2, size, test)
	x.op("KUNPCK"+widthLetters[n/16]+widthLetters[n/8], low, high, k)
	return k
}

// testedBytes returns a vector with a byte for each of the elements from first on: all
// ones where the test holds. It puts them in order once, since crossing the
// halves of a register after every pack would take longer than the packs.
func (x *x86) testedBytes(first, size int, test laneTest) Vec {
	r, run := x.testedLanes(first, 1, size, test), 16/size
	if run < 16 {
		x.op("VPERMQ", imm(0xd8), r, r)
	}
	if run < 8 {
		var order []uint64
		for i := range 16 {
			order = append(order, uint64(i/run%2*8+i/run/2*run+i%run))
		}
		x.op("VPSHUFB", x.pattern(1, order...), r, r)
	}
	return r
}

// testedLanes is testedBytes for lanes of any size, but each half of the result has the
// elements from that half of every vector loaded.
func (x *x86) testedLanes(first, lane, size int, test laneTest) (r Vec) {
	if lane == size {
		r = x.Reg()
		x.Scope(func() { test(first, r) })
		return r
	}
	r = x.testedLanes(first, 2*lane, size, test)
	x.Scope(func() {
		pack := "VPACKSSDW"
		if lane == 1 {
			pack = "VPACKSSWB"
		}
		x.op(pack, x.testedLanes(first+16/lane, 2*lane, size, test), r, r)
	})
	return r
}

func (x *x86) ones() {
	src, words, count := x.Var(x.Arg("src")), x.Var(x.Arg("words")), x.Var(0)
	for _, unroll := range []int{4, 1} {
		while(x, words, AtLeast, unroll, func() {
			for i := range unroll {
				x.Do(Add, count, x.popcount(at(src, 8*i)))
			}
			x.Do(Add, src, 8*unroll)
			x.Do(Sub, words, unroll)
		})
	}
	x.Return(count)
}

// countColumns keeps a word's 64 counters in registers while it runs down the rows.
func (x *x86) countColumns() {
	v := x.Vector(I64, x.shape.Bytes)
	counters, column, stride := x.Var(x.Arg("counters")), x.Var(x.Arg("src")), x.Var(x.Arg("words"))
	x.Do(ShiftLeft, stride, 3)
	sums, t := regs(x, 64/x.shape.Bytes), x.Reg()
	var add func(src Int)
	if x.evex() {
		one, k := held(x, v, x.pattern(1, 1)), x.avo.K()
		add = func(src Int) {
			x.op("KMOVQ", at(src, 0), k)
			x.op("VPADDB", one, sums[0], k, sums[0])
		}
	} else {
		const everyByte = 0x0101010101010101
		spread := held(x, v, v.Const(0, everyByte, 2*everyByte, 3*everyByte))
		bit := held(x, v, v.Const(0x8040201008040201))
		add = func(src Int) {
			for half, sum := range sums {
				x.op("VPBROADCASTD", at(src, 4*half), t)
				x.op("VPSHUFB", spread, t, t)
				x.op("VPAND", bit, t, t)
				x.op("VPCMPEQB", bit, t, t)
				x.op("VPSUBB", t, sum, sum)
			}
		}
	}
	repeat(x, x.Var(x.Arg("words")), func() {
		for i, sum := range sums {
			v.Load(sum, at(counters, 32*i))
		}
		src := x.Var(column)
		repeat(x, x.Var(x.Arg("rows")), func() {
			add(src)
			x.Do(Add, src, stride)
		})
		for i, sum := range sums {
			v.Store(at(counters, 32*i), sum)
		}
		x.Do(Add, counters, 64)
		x.Do(Add, column, 8)
	})
}

// fields gives each lane a copy of the group, and shifts its own field down.
func (x *x86) fields() {
	v := x.Vector(I64, x.shape.Bytes)
	dst, src, width := x.Var(x.Arg("dst")), x.Var(x.Arg("src")), x.Var(x.Arg("width"))
	shifts, field, group, t := regs(x, 8/v.Lanes()), x.Reg(), x.Reg(), x.Reg()
	lanes := []uint64{0, 1, 2, 3, 4, 5, 6, 7}
	v.SplatBits(t, width)
	for i, shift := range shifts {
		x.op("VPMULUDQ", v.Const(lanes[i*v.Lanes():]...), t, shift)
	}
	ones := x.Var(-1)
	x.op("BZHIQ", width, ones, ones)
	v.SplatBits(field, ones)
	repeat(x, x.Var(x.Arg("groups")), func() {
		v.Splat(group, at(src, 0))
		for i, shift := range shifts {
			x.op("VPSRLVQ", shift, group, t)
			v.Do(And, t, t, field)
			v.CountOnes(t, t)
			v.Store(at(dst, i*x.shape.Bytes), t)
		}
		x.Do(Add, src, width)
		x.Do(Add, dst, 64)
	})
}
