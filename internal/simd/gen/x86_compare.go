package main

// The predicates of VCMPPS and of VPCMPD. Those of floats are quiet, and false of NaN.
var (
	floatPredicates   = map[Cond]int{Less: 0x11, AtMost: 0x12, Equal: 0x00}
	integerPredicates = map[Cond]int{Less: 1, AtMost: 2, Equal: 0}
)

func (x *x86) comparisons(u *unit) { u.comparisons(x.between, x.compare) }

func (x *x86) splatArg(name string) Vec {
	r := x.Reg()
	x.Vector(I64, x.shape.Bytes).SplatBits(r, x.Arg(name))
	return r
}

func floatComparison(e Elem) string { return map[int]string{4: "VCMPPS", 8: "VCMPPD"}[e.Size] }

// storeWords is the loop of a comparison. AVX2's tests give the opposite truth if inverted.
func (x *x86) storeWords(e Elem, sources []Int, inverted bool, test laneTest) {
	dst, count, word := x.Var(x.Arg("dst")), x.Var(0), x.Var(0)
	eachWord(x, e.Size, sources, func() {
		x.packWord(word, e.Size, inverted, test)
		x.op("MOVQ", word, at(dst, 0))
		x.Do(Add, count, x.popcount(word))
		x.Do(Add, dst, 8)
	})
	x.Return(count)
}

func (x *x86) between(e Elem) {
	src, low, high := x.Var(x.Arg("src")), x.splatArg("low"), x.splatArg("high")
	letter, atMost := widthLetters[e.Size], imm(floatPredicates[AtMost])
	if !e.Float {
		x.op("VPSUB"+letter, low, high, high)
	}
	if !e.Float && !x.evex() { // which compares only signed integers
		x.op("VPXOR", x.pattern(e.Size, e.signBit()), low, low)
		x.op("VPXOR", x.pattern(e.Size, e.signBit()), high, high)
	}
	x.storeWords(e, []Int{src}, !e.Float, func(first int, result any) {
		t := x.Reg()
		x.op("VMOVUPS", at(src, first*e.Size), t)
		switch {
		case e.Float && x.evex():
			above := x.avo.K()
			x.op(floatComparison(e), atMost, t, low, above)
			x.op(floatComparison(e), atMost, high, t, above, result)
		case e.Float:
			x.op(floatComparison(e), atMost, t, low, result)
			x.op(floatComparison(e), atMost, high, t, t)
			x.op("VPAND", t, result, result)
		case x.evex():
			x.op("VPSUB"+letter, low, t, t)
			x.op("VPCMPU"+letter, imm(integerPredicates[AtMost]), high, t, result)
		default:
			x.op("VPSUB"+letter, low, t, t)
			x.op("VPCMPGT"+letter, high, t, result)
		}
	})
}

func (x *x86) compare(e Elem, c Cond) {
	a, b, letter := x.Var(x.Arg("a")), x.Var(x.Arg("b")), widthLetters[e.Size]
	var flip Vec
	if !e.Float && c != Equal {
		flip = x.splatArg("flip")
	}
	x.storeWords(e, []Int{a, b}, !e.Float && c == AtMost, func(first int, result any) {
		left, right := x.Reg(), any(at(b, first*e.Size))
		if flip == nil {
			x.op("VMOVUPS", at(a, first*e.Size), left)
		} else {
			right = x.Reg()
			x.op("VXORPS", at(a, first*e.Size), flip, left)
			x.op("VXORPS", at(b, first*e.Size), flip, right)
		}
		switch {
		case e.Float:
			x.op(floatComparison(e), imm(floatPredicates[c]), right, left, result)
		case x.evex():
			x.op("VPCMP"+letter, imm(integerPredicates[c]), right, left, result)
		case c == Equal:
			x.op("VPCMPEQ"+letter, right, left, result)
		case c == Less:
			x.op("VPCMPGT"+letter, left, right, result)
		default:
			x.op("VPCMPGT"+letter, right, left, result)
		}
	})
}
