package main

func init() {
	for mnemonic, word := range map[string]uint32{"umax": 0x2e206400, "uzp1": 0x0e001800, "uzp2": 0x0e005800} {
		opcodes[mnemonic] = opcode{word, integerSize}
	}
}

// makeKeys takes the maxima of the lower and the upper halves of 8-byte labels apart.
func (a *arm64) makeKeys(size int) {
	v, words := a.Vector(I32, 16), lanesOf(4)
	radix, greatest, upper := a.Reg(), a.Reg(), a.Reg()
	v.SplatBits(radix, a.Arg("radix"))
	v.Zero(greatest)
	v.Zero(upper)
	eachEight(a, size, func(keys, labels Mem) {
		read, digits, old := a.loaded(labels, 8*size), regs(a, 2), a.loaded(keys, 32)
		if size == 1 {
			a.mixed("uxtl", "wn", 1, 0, read[0], read[0])
		}
		for half := range digits {
			switch size {
			case 4:
				digits[half] = read[half]
			case 8:
				low, high := read[2*half], read[2*half+1]
				a.same("uzp1", words, digits[half], low, high)
				a.same("uzp2", words, high, low, high)
				v.Do(Or, upper, upper, high)
			default:
				a.mixed("uxtl", "wn", 2, half, digits[half], read[0])
			}
			a.same("umax", words, greatest, greatest, digits[half])
			v.MulAdd(digits[half], old[half], radix)
		}
		a.transferAll(storing, digits, keys, 32)
	})
	a.same("umaxp", words, greatest, greatest, upper)
	a.same("umaxp", words, greatest, greatest, greatest)
	a.Return(a.low64(greatest))
}

func (a *arm64) countEight() {
	v := a.Vector(I64, 16)
	counts, classes := regs(a, 8), regs(a, 8)
	a.op("VDUP %v, V%d.B16", a.read(a.Arg("first")), classes[0])
	for i, count := range counts {
		if v.Zero(count); i > 0 {
			a.same("add", bytes16, classes[i], classes[i-1], repeated(1, 1))
		}
	}
	eachVectorOfBytes(a, func(src Mem) {
		labels, t := a.loaded(src, 16)[0], a.Reg()
		for i, count := range counts {
			a.same("cmeq", bytes16, t, labels, classes[i])
			a.same("sub", bytes16, count, count, t)
		}
	})
	dst := a.Var(a.Arg("counts"))
	for i, count := range counts {
		a.addBytes(count, bytes16)
		v.StoreOne(at(dst, 8*i), count)
	}
}

func (a *arm64) loadKey(src Mem) Int { return a.loadScalar(src, 4) }

func (a *arm64) addPiece(dst, src Mem, e Elem, lanes int) {
	terms, sums := a.loaded(src, lanes*e.Size)[0], a.loaded(dst, lanes*F64.Size)[0]
	if e == F32 {
		a.mixed("fcvtl", "wn", 4, 0, terms, terms)
	}
	a.same("fadd", lanesOf(8), sums, sums, terms)
	a.transfer(storing, sums, dst, lanes*F64.Size)
}
