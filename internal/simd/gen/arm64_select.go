package main

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
)

// bitOfByte gives each of eight bytes its own bit.
var bitOfByte = repeated(8, 0x8040201008040201)

// selection emits the kernels that make and count words of bits.
func (a *arm64) selection(u *unit) {
	for size := 1; size <= 16; size *= 2 {
		u.kernel(fmt.Sprintf("Bits[%d]", lg(size)), fmt.Sprintf("bits%d", 8*size),
			"(dst *uint64, src unsafe.Pointer, words int, mask uint64) (count int, last uint64)", func() { a.bits(size) })
	}
	u.kernel("Ones", "ones", "(src *uint64, words int) int", a.ones)
	u.kernel("CountColumns", "countColumns", "(counters *uint8, src *uint64, words, rows int)", a.countColumns)
	u.kernel("Fields", "fields", "(dst unsafe.Pointer, src *uint64, width, groups int)", a.fields)
}

// onesIn returns a new register with the number of ones in the given part of r.
func (a *arm64) onesIn(r Vec, t arrangement) Vec {
	n := a.Reg()
	a.same("cnt", t, n, r)
	a.addBytes(n, t)
	return n
}

func (a *arm64) bits(size int) {
	v := a.Vector(I64, 16)
	dst, src := a.Var(a.Arg("dst")), a.Var(a.Arg("src"))
	mask, count, word := a.Reg(), a.Reg(), a.Reg()
	v.SplatBits(mask, a.Arg("mask"))
	v.Zero(count)
	eachWord(a, size, []Int{src}, func() {
		a.packWord(word, size, func(disp int) []Vec {
			pair := a.loaded(at(src, disp), 32)
			for _, r := range pair {
				a.same("cmtst", bytes16, r, r, mask)
			}
			return pair
		})
		v.Do(Add, count, count, a.onesIn(word, bytes8))
		when(a, dst, NotEqual, 0, func() {
			v.StoreOne(at(dst, 0), word)
			a.Do(Add, dst, 8)
		})
	})
	a.Return(a.low64(count), a.low64(word))
}

// A pairTest tests the 32 bytes from disp on. It returns two new registers, whose bytes
// are all ones or zero.
type pairTest func(disp int) []Vec

// packWord sets word to the tests of 64 elements of size bytes. With no move-mask to use, it gives
// each element a byte, keeps a different bit of each, and adds neighbours until eight share a byte.
func (a *arm64) packWord(word Vec, size int, test pairTest) {
	low, high := a.testedBytes(0, size, test), a.testedBytes(32*size, size, test)
	for _, r := range slices.Concat(low, high) {
		a.same("and", bytes16, r, r, bitOfByte)
	}
	a.same("addp", bytes16, low[0], low[0], low[1])
	a.same("addp", bytes16, high[0], high[0], high[1])
	a.same("addp", bytes16, word, low[0], high[0])
	a.same("addp", bytes16, word, word, word)
}

// testedBytes returns two registers with a byte for each of 32 runs of size
// bytes: all ones where the test holds anywhere in the run.
func (a *arm64) testedBytes(disp, size int, test pairTest) []Vec {
	if size == 1 {
		return test(disp)
	}
	pair := a.testedBytes(disp, size/2, test)
	a.Scope(func() {
		next := a.testedBytes(disp+16*size, size/2, test)
		a.same("umaxp", bytes16, pair[0], pair[0], pair[1])
		a.same("umaxp", bytes16, pair[1], next[0], next[1])
	})
	return pair
}

func (a *arm64) ones() {
	v := a.Vector(I64, 16)
	src, words, count := a.Var(a.Arg("src")), a.Var(a.Arg("words")), a.Reg()
	v.Zero(count)
	for _, unroll := range []int{8, 1} {
		while(a, words, AtLeast, unroll, func() {
			rs := a.loaded(at(src, 0), 8*unroll)
			for i, r := range rs {
				if a.same("cnt", bytes16, r, r); i > 0 {
					a.same("add", bytes16, rs[0], rs[0], r)
				}
			}
			a.addBytes(rs[0], bytes16)
			v.Do(Add, count, count, rs[0])
			a.Do(Add, src, 8*unroll)
			a.Do(Sub, words, unroll)
		})
	}
	a.Return(a.low64(count))
}

// countColumns keeps a word's 64 counters in registers while it runs down the rows.
func (a *arm64) countColumns() {
	const everyByte = 0x0101010101010101
	counters, column, stride := a.Var(a.Arg("counters")), a.Var(a.Arg("src")), a.Var(a.Arg("words"))
	a.Do(ShiftLeft, stride, 3)
	repeat(a, a.Var(a.Arg("words")), func() {
		sums, src := a.loaded(at(counters, 0), 64), a.Var(column)
		repeat(a, a.Var(a.Arg("rows")), func() {
			word, t := a.loaded(at(src, 0), 8), a.Reg()
			for i, sum := range sums {
				a.lookUp(t, word, repeated(8, uint64(2*i)*everyByte, uint64(2*i+1)*everyByte))
				a.same("cmtst", bytes16, t, t, bitOfByte)
				a.same("sub", bytes16, sum, sum, t)
			}
			a.Do(Add, src, stride)
		})
		a.transferAll(storing, sums, at(counters, 0), 64)
		a.Do(Add, counters, 64)
		a.Do(Add, column, 8)
	})
}

// fields gives each lane a copy of the group, and shifts its own field down.
// USHL takes a signed count from the low byte of a lane.
func (a *arm64) fields() {
	v := a.Vector(I64, 16)
	dst, src, width := a.Var(a.Arg("dst")), a.Var(a.Arg("src")), a.Var(a.Arg("width"))
	shifts, counts, beyond, group := regs(a, 4), regs(a, 4), a.Reg(), a.Reg()
	v.SplatBits(beyond, width)
	for i, shift := range shifts {
		a.same("mul", bytes16, shift, beyond, v.Const(uint64(-2*i), uint64(-2*i-1)))
	}
	a.same("ushl", lanesOf(8), beyond, repeated(1, 0xff), beyond)
	repeat(a, a.Var(a.Arg("groups")), func() {
		v.Splat(group, at(src, 0))
		for i, t := range counts {
			a.same("ushl", lanesOf(8), t, group, shifts[i])
			a.same("bic", bytes16, t, t, beyond)
			a.same("cnt", bytes16, t, t)
		}
		a.transferAll(storing, counts, at(dst, 0), 64)
		a.Do(Add, src, width)
		a.Do(Add, dst, 64)
	})
}

// compaction emits Compress and Indices.
func (a *arm64) compaction(u *unit) {
	for size := 1; size <= 8; size *= 2 {
		u.kernel(fmt.Sprintf("Compress[%d]", lg(size)), fmt.Sprintf("compress%d", 8*size),
			"(packed, full unsafe.Pointer, mask *uint64, words, limit int) (done, count int)", func() { a.compress(size) })
	}
	u.kernel("Indices", "indices", "(dst unsafe.Pointer, src *uint64, words, base, limit int) (done, count int)", a.indices)
}

// A compactor stores an item for each one in some words.
type compactor struct {
	dst, bits string // the parameters
	size      int    // of an item
	group     int    // bits that index the table
	table     []byte

	one  func(dst Mem, position Int)
	many func(dst Mem, first int, row []Vec) // may store a whole group
	next func()                              // passes a word
}

// compact takes a word one by one if it has no more ones than groups, as a one
// and a group cost about the same, and else group by group.
func (a *arm64) compact(c compactor) {
	var ones []byte // NEON has no scalar count
	for i := range 256 {
		ones = append(ones, byte(bits.OnesCount(uint(i))))
	}
	table, onesOf, rowBytes := a.table(c.table), a.table(ones), len(c.table)>>c.group
	src, words, limit := a.Var(a.Arg(c.bits)), a.Var(a.Arg("words")), a.Var(a.Arg("limit"))
	done, count := a.Var(0), a.Var(0)
	dst := Mem{a.Var(a.Arg(c.dst)), count, c.size, 0}
	dense, next, end := a.NewLabel(), a.NewLabel(), a.NewLabel()
	while(a, done, Less, words, func() {
		a.JumpIf(count, AtLeast, limit, end)
		place := Mem{src, done, 8, 0}
		word := a.Load64(place)
		a.JumpIf(word, Equal, 0, next)
		a.JumpIf(a.low64(a.onesIn(a.loaded(place, 8)[0], bytes8)), Greater, 64/c.group, dense)
		while(a, word, NotEqual, 0, func() {
			position := a.scalar()
			a.PopLowest(position, word)
			c.one(dst, position)
			a.Do(Add, count, 1)
		})
		a.Jump(next)

		a.Label(dense)
		for first := 0; first < 64; first += c.group {
			group := a.compute("UBFX $%d, %v, $%d", first, word, c.group)
			a.Scope(func() { c.many(dst, first, a.loaded(Mem{table, group, rowBytes, 0}, rowBytes)) })
			a.Do(Add, count, a.loadScalar(Mem{onesOf, group, 1, 0}, 1))
		}
		a.Label(next)
		c.next()
		a.Do(Add, done, 1)
	})
	a.Label(end)
	a.Return(done, count)
}

func (a *arm64) compress(size int) {
	src, group := a.Var(a.Arg("full")), 8
	if size >= 4 {
		group = 4
	}
	a.compact(compactor{dst: "packed", bits: "mask", size: size, group: group, table: positions(group, size),
		one: func(dst Mem, position Int) { a.Copy(dst, Mem{src, position, size, 0}, size) },
		many: func(dst Mem, first int, order []Vec) {
			items := a.loaded(at(src, first*size), group*size)
			for _, r := range order {
				a.lookUp(r, items, r)
			}
			a.transferAll(storing, order, dst, group*size)
		},
		next: func() { a.Do(Add, src, 64*size) },
	})
}

func (v *arm64Vector) Compress(dst []Mem, m Mask, src []Vec) (count Int) {
	a := v.a
	a.Scope(func() {
		order, ones := a.loaded(Mem{a.table(positions(v.Lanes(), v.elem.Size)), v.MaskBits(m), 16, 0}, 16)[0], a.Reg()
		for i, items := range src {
			a.lookUp(items, []Vec{items}, order)
			v.Store(dst[i], items)
		}
		v.Keep(ones, m, v.Const(1))
		a.addBytes(ones, bytes16)
		count = a.low64(ones)
	})
	return count
}

// indices looks the positions up as 4 bytes each, which one instruction widens and adds.
func (a *arm64) indices() {
	var table []byte
	for _, position := range positions(8, 1) {
		table = binary.LittleEndian.AppendUint32(table, uint32(position))
	}
	v, base, start := a.Vector(I64, 16), a.Var(a.Arg("base")), a.Reg()
	a.compact(compactor{dst: "dst", bits: "src", size: 8, group: 8, table: table,
		one: func(dst Mem, position Int) {
			a.Do(Add, position, base)
			a.storeScalar(dst, position, 8)
		},
		many: func(dst Mem, first int, row []Vec) {
			if first == 0 {
				v.SplatBits(start, base)
			} else {
				v.Do(Add, start, start, v.Const(8))
			}
			found := regs(a, 4)
			for i, r := range found {
				a.mixed("uaddw", "wwn", 4, i%2, r, start, row[i/2])
			}
			a.transferAll(storing, found, dst, 64)
		},
		next: func() { a.Do(Add, base, 64) },
	})
}
