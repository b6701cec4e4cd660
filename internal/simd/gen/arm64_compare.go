package main

func init() {
	for mnemonic, word := range map[string]uint32{"cmeq": 0x2e208c00, "cmgt": 0x0e203400, "cmge": 0x0e203c00, "cmhs": 0x2e203c00} {
		opcodes[mnemonic] = opcode{word, integerSize}
	}
}

func (a *arm64) comparisons(u *unit) { u.comparisons(a.between, a.compare) }

func (a *arm64) splatArg(name string) Vec {
	r := a.Reg()
	a.Vector(I64, 16).SplatBits(r, a.Arg(name))
	return r
}

// storeWords is the loop of a comparison.
func (a *arm64) storeWords(e Elem, sources []Int, test pairTest) {
	v, dst, count, word := a.Vector(I64, 16), a.Var(a.Arg("dst")), a.Reg(), a.Reg()
	v.Zero(count)
	eachWord(a, e.Size, sources, func() {
		a.packWord(word, e.Size, test)
		v.Do(Add, count, count, a.onesIn(word, bytes8))
		v.StoreOne(at(dst, 0), word)
		a.Do(Add, dst, 8)
	})
	a.Return(a.low64(count))
}

func (a *arm64) between(e Elem) {
	src, low, high, t := a.Var(a.Arg("src")), a.splatArg("low"), a.splatArg("high"), lanesOf(e.Size)
	above := a.Reg()
	if !e.Float {
		a.same("sub", t, high, high, low)
	}
	a.storeWords(e, []Int{src}, func(disp int) []Vec {
		pair := a.loaded(at(src, disp), 32)
		for _, r := range pair {
			if e.Float {
				a.same("fcmge", t, above, r, low)
				a.same("fcmge", t, r, high, r)
				a.same("and", bytes16, r, r, above)
			} else {
				a.same("sub", t, r, r, low)
				a.same("cmhs", t, r, high, r)
			}
		}
		return pair
	})
}

// compare asks whether b is greater, since NEON has no "less".
func (a *arm64) compare(e Elem, c Cond) {
	left, right := a.Var(a.Arg("a")), a.Var(a.Arg("b"))
	mnemonic := map[Cond]string{Less: "cmgt", AtMost: "cmge", Equal: "cmeq"}[c]
	var flip Vec
	if e.Float {
		mnemonic = "f" + mnemonic
	} else if c != Equal {
		flip = a.splatArg("flip")
	}
	a.storeWords(e, []Int{left, right}, func(disp int) []Vec {
		pair := a.loaded(at(left, disp), 32)
		a.Scope(func() {
			for i, other := range a.loaded(at(right, disp), 32) {
				if flip != nil {
					a.same("eor", bytes16, pair[i], pair[i], flip)
					a.same("eor", bytes16, other, other, flip)
				}
				a.same(mnemonic, lanesOf(e.Size), pair[i], other, pair[i])
			}
		})
		return pair
	})
}
