package main

// makeKeys leaves the upper halves of 8-byte labels out of the maximum, and reports any bit of them.
func (x *x86) makeKeys(size int) {
	v, wide := x.Vector(I32, 32), x.Vector(I64, 32)
	radix, greatest, upper, label, t := x.Reg(), x.Reg(), x.Reg(), x.Reg(), x.Reg()
	v.SplatBits(radix, x.Arg("radix"))
	v.Zero(greatest)
	v.Zero(upper)
	eachEight(x, size, func(keys, labels Mem) {
		x.op(map[int]string{1: "VPMOVZXBD", 2: "VPMOVZXWD", 4: "VMOVDQU", 8: "VMOVDQU"}[size], labels, label)
		if size == 8 {
			v.Load(t, at(labels.Base, 32))
			v.Do(Or, upper, upper, label)
			v.Do(Or, upper, upper, t)
			x.op("VSHUFPS", imm(0x88), t, label, label)
			x.op("VPERMPD", imm(0xd8), label, label)
		}
		x.op("VPMAXUD", label, greatest, greatest)
		x.op("VPMULLD", keys, radix, t)
		v.Do(Add, t, t, label)
		v.Store(keys, t)
	})
	// Each lane of 8 bytes gets its greater label below, and the upper bits above.
	wide.Shift(t, greatest, -32)
	x.op("VPMAXUD", t, greatest, greatest)
	x.op("VPBLENDD", imm(0xaa), upper, greatest, greatest)
	for _, bytes := range []int{16, 8} {
		v.Upper(t, greatest, bytes)
		x.op("VPMAXUD", t, greatest, greatest)
	}
	result := x.avo.GP64()
	x.op("VMOVQ", xmm(greatest), result)
	x.Return(result)
}

// countEight has no registers for eight classes beside their counts. It compares with four, lowers
// the labels by four, and compares again.
func (x *x86) countEight() {
	v := x.Vector(I64, 32)
	counts, classes, labels, t := regs(x, 8), regs(x, 4), x.Reg(), x.Reg()
	x.op("VMOVQ", x.Arg("first"), xmm(t))
	x.op("VPBROADCASTB", xmm(t), t)
	for i, class := range classes {
		x.op("VPADDB", x.pattern(1, uint64(i)), t, class)
	}
	for _, count := range counts {
		v.Zero(count)
	}
	four := held(x, v, x.pattern(1, 4))
	eachVectorOfBytes(x, func(src Mem) {
		v.Load(labels, src)
		for i, count := range counts {
			if i == len(classes) {
				x.op("VPSUBB", four, labels, labels)
			}
			x.op("VPCMPEQB", classes[i%len(classes)], labels, t)
			x.op("VPSUBB", t, count, count)
		}
	})
	dst := x.Var(x.Arg("counts"))
	for i, count := range counts {
		x.op("VPSADBW", v.Const(0), count, count)
		for _, bytes := range []int{16, 8} {
			v.Upper(t, count, bytes)
			v.Do(Add, count, count, t)
		}
		v.StoreOne(at(dst, 8*i), count)
	}
}

func (x *x86) loadKey(src Mem) Int {
	key := x.avo.GP64()
	x.op("MOVLQZX", src, key)
	return key
}

func (x *x86) addPiece(dst, src Mem, e Elem, lanes int) {
	r := x.Reg().(vreg).as(max(8*lanes, 16))
	if lanes > 1 {
		x.op(map[Elem]string{F32: "VCVTPS2PD", F64: "VMOVUPD"}[e], src, r)
		x.op("VADDPD", dst, r, r)
		x.op("VMOVUPD", r, dst)
		return
	}
	if x.op(map[Elem]string{F32: "VMOVSS", F64: "VMOVSD"}[e], src, r); e == F32 {
		x.op("VCVTSS2SD", r, r, r)
	}
	x.op("VADDSD", dst, r, r)
	x.op("VMOVSD", r, dst)
}
