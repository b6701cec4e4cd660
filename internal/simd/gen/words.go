package main

import "fmt"

// This file has the kernels of simd.Words, whose lanes hold several terms each.

// byteProduct returns the step that adds four products of bytes to each lane.
func byteProduct(signedB bool, fold func(f *folder, sum, a, b Vec)) *step {
	name := map[bool]string{false: "ByUint8", true: "ByInt8"}[signedB]
	return &step{name: name, elems: []Elem{I32}, heights: evenHeights, dot: true, factor: true, addend: true, fold: fold}
}

// bytes emits the kernels for a B of either signedness. mixed says that A has the other one.
func (u *unit) bytes(mixed bool, fold func(signedB bool, sum, a, b Vec)) {
	for _, signedB := range []bool{false, true} {
		s := byteProduct(signedB, func(_ *folder, sum, a, b Vec) { fold(signedB, sum, a, b) })
		field := "Words." + s.name + "."
		u.assign(field+"SignedA", signedB != mixed)
		u.assign(field+"Rows", s.fullHeight(u, I32))
		u.kernel(field+"Tile", "tile"+s.name, "(b Block)", func() { tile(u, s, I32) })
		u.kernel(field+"Dot", "dot"+s.name, "(b Block)", func() { dot(u, s, I32) })
	}
	// The searches multiply their 8-bit rows by the same kernels, which cannot saturate.
	u.assign("Quantised.Tile", "s.Words.ByInt8.Tile")
	u.assign("Quantised.Dot", "s.Words.ByInt8.Dot")
	u.assign("Quantised.MostB", 127)
}

func (u *unit) flipSigns() {
	u.kernel("Words.FlipSigns", "flipSigns", "(s Elementwise)", func() {
		v := u.Vector(I32, u.Shape().Bytes)
		signs, t := u.Reg(), u.Reg()
		v.SplatBits(signs, u.Var(-0x7f7f7f80)) // 0x80808080
		s := newSweep(u, v, u.Arg("s.N"))
		elementwiseRows(u, "AC", func(row map[rune]Int) {
			s.row(func(part Tail) {
				coming := s.in(row['A'])
				coming.Disp += prefetchDistance
				u.Prefetch(coming)
				part.Load(t, s.in(row['A']))
				v.Do(Xor, t, t, signs)
				part.Store([]Mem{s.in(row['C'])}, []Vec{t})
			})
		})
	})
}

// words follows int16s, whose tile it shares where the unit has one.
func (x *x86) words(u *unit) {
	u.assign("Words.Int16.Rows", pairProduct.fullHeight(x, I32))
	if x.evex() && !x.has("AVX512VNNI") {
		u.kernel("Words.Int16.Tile", "tilePairProduct", "(b Block)", func() { tile(x, pairProduct, I32) })
	} else {
		u.assign("Words.Int16.Tile", "s.Int16Tile")
	}
	u.kernel("Words.Int16.Dot", "dotPairProduct", "(b Block)", func() { dot(x, pairProduct, I32) })
	if !x.has("AVX512VNNI") {
		u.flipSigns()
		return // VPMADDUBSW saturates
	}
	u.bytes(true, func(signedB bool, sum, a, b Vec) {
		if signedB {
			x.op("VPDPBUSD", b, a, sum)
		} else {
			x.op("VPDPBUSD", a, b, sum)
		}
	})
}

// dotProductUnit returns the kernels that need ARMv8.2's dot product of bytes.
func dotProductUnit() *unit {
	a := &arm64{tables: map[string]int{}}
	u := &unit{Machine: a, name: "DotProd", arch: "arm64"}
	u.flipSigns()
	u.bytes(false, func(signed bool, sum, x, y Vec) {
		mnemonic, sign := "udot", uint32(1<<29)
		if signed {
			mnemonic, sign = "sdot", 0
		}
		text := fmt.Sprintf("%s %s, %s, ", mnemonic, lanesOf(4).of(sum), bytes16.of(y))
		if factor, ok := x.(firstLane); ok {
			a.encode(0x4f80e000|sign, text+fmt.Sprintf("v%d.4b[0]", factor.r), sum, y, factor.r)
		} else {
			a.encode(0x4e809400|sign, text+bytes16.of(x), sum, y, x)
		}
	})
	return u
}
