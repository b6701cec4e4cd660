package main

import "fmt"

// conversions emits the common conversions, eight elements at a time. AVX-512
// inherits them.
func (x *x86) conversions(u *unit) {
	v := x.Vector(F32, 32)
	emit := func(from, to string, srcSize, dstSize int, body func(dst, src Mem, t Vec)) {
		name := u.function("convert"+from+"To"+to, "(dst, src unsafe.Pointer, n int)", func() {
			dst, src := x.Var(x.Arg("dst")), x.Var(x.Arg("src"))
			overlapped(x, x.Arg("n"), 8, func(i Int) { body(Mem{dst, i, dstSize, 0}, Mem{src, i, srcSize, 0}, x.Reg()) })
		})
		field := fmt.Sprintf("Convert[array.%s][array.%s]", from, to)
		u.assign(field, fmt.Sprintf("unlessShort(8, %s, s.%s)", name, field))
	}
	// one emits a conversion that is one instruction, for eight elements or for four.
	one := func(from, to string, srcSize, dstSize int, mnemonic string) {
		emit(from, to, srcSize, dstSize, func(dst, src Mem, t Vec) {
			n := 32 / max(srcSize, dstSize)
			for i := 0; i < 8; i += n {
				src.Disp, dst.Disp = i*srcSize, i*dstSize
				x.op(mnemonic, src, t.(vreg).as(n*dstSize))
				x.op("VMOVUPS", t.(vreg).as(n*dstSize), dst)
			}
		})
	}
	// narrow stores the low size bytes of each lane.
	narrow := func(dst Mem, t Vec, size int) {
		high := x.Reg()
		v.Do(And, t, t, v.Const(1<<(8*size)-1))
		v.Upper(high, t, 16)
		x.op("VPACKUSDW", xmm(high), xmm(t), xmm(t))
		if size == 1 {
			x.op("VPACKUSWB", xmm(t), xmm(t), xmm(t))
			x.op("VMOVQ", xmm(t), dst)
		} else {
			x.op("VMOVUPS", xmm(t), dst)
		}
	}

	one("Int8", "Int32", 1, 4, "VPMOVSXBD")
	one("Int16", "Int32", 2, 4, "VPMOVSXWD")
	one("Uint8", "Int32", 1, 4, "VPMOVZXBD")
	one("Uint8", "Int64", 1, 8, "VPMOVZXBQ")
	one("Uint16", "Int32", 2, 4, "VPMOVZXWD")
	one("Uint32", "Int64", 4, 8, "VPMOVZXDQ")
	one("Int32", "Int64", 4, 8, "VPMOVSXDQ")
	for _, c := range [][2]string{{"Int8", "VPMOVSXBD"}, {"Uint8", "VPMOVZXBD"}} {
		emit(c[0], "Float32", 1, 4, func(dst, src Mem, t Vec) {
			x.op(c[1], src, t)
			x.op("VCVTDQ2PS", t, t)
			v.Store(dst, t)
		})
	}
	one("Int32", "Float32", 4, 4, "VCVTDQ2PS")
	one("Int32", "Float64", 4, 8, "VCVTDQ2PD")
	one("Float16", "Float32", 2, 4, "VCVTPH2PS")
	one("Float32", "Float64", 4, 8, "VCVTPS2PD")
	one("Float32", "Complex64", 4, 8, "VPMOVZXDQ")
	one("Float64", "Float32", 8, 4, "VCVTPD2PSY")
	for _, c := range [][2]string{{"Int8", "VPMOVSXBW"}, {"Uint8", "VPMOVZXBW"}} {
		emit(c[0], "Int16", 1, 2, func(dst, src Mem, t Vec) {
			x.op(c[1], src, xmm(t))
			x.op("VMOVUPS", xmm(t), dst)
		})
	}
	// halves loads the low or the high halves of eight int64.
	halves := func(t Vec, src Mem, high bool) {
		v.Load(t, src)
		src.Disp = 32
		x.op("VSHUFPS", imm(map[bool]int{false: 0x88, true: 0xdd}[high]), src, t, t)
		x.op("VPERMPD", imm(0xd8), t, t)
	}
	emit("Int64", "Int32", 8, 4, func(dst, src Mem, t Vec) {
		halves(t, src, false)
		v.Store(dst, t)
	})
	emit("Int64", "Bool", 8, 1, func(dst, src Mem, t Vec) {
		high := x.Reg()
		halves(t, src, false)
		halves(high, src, true)
		v.Do(Or, t, t, high)
		x.op("VPMINUD", v.Const(1), t, t)
		narrow(dst, t, 1)
	})
	emit("Bool", "Int32", 1, 4, func(dst, src Mem, t Vec) {
		x.op("VPMOVZXBD", src, t)
		x.op("VPMINUD", v.Const(1), t, t)
		v.Store(dst, t)
	})
	emit("BFloat16", "Float32", 2, 4, func(dst, src Mem, t Vec) {
		x.op("VPMOVZXWD", src, t)
		v.Shift(t, t, 16)
		v.Store(dst, t)
	})
	for _, size := range []int{1, 2} {
		emit("Int32", fmt.Sprintf("Int%d", 8*size), 4, size, func(dst, src Mem, t Vec) {
			v.Load(t, src)
			narrow(dst, t, size)
		})
	}
	emit("Float32", "Bool", 4, 1, func(dst, src Mem, t Vec) {
		v.Load(t, src)
		v.Shift(t, v.Compare(t, NotEqual, number(v, 0)), -31)
		narrow(dst, t, 1)
	})
	emit("Float32", "Float16", 4, 2, func(dst, src Mem, t Vec) {
		v.Load(t, src)
		x.op("VCVTPS2PH", imm(0), t, xmm(t))
		x.op("VMOVUPS", xmm(t), dst)
	})
	emit("Float32", "BFloat16", 4, 2, func(dst, src Mem, t Vec) {
		v.Load(t, src)
		nan, odd := v.Compare(t, NotEqual, t), x.Reg()
		v.Shift(odd, t, -16)
		v.Do(And, odd, odd, v.Const(1))
		v.Do(AddBits, t, t, v.Const(0x7fff))
		v.Do(AddBits, t, t, odd)
		v.Shift(t, t, -16)
		v.Select(t, nan, v.Const(0x7fc0), t)
		narrow(dst, t, 2)
	})
}

// streamedConversions emits those through which whole arrays of points pass. They take
// several full vectors at a time, and prefetch.
func (x *x86) streamedConversions(u *unit) {
	const step = 32
	emit := func(from, to string, srcSize, dstSize int, load func(t Vec, src Mem)) {
		name := u.function("stream"+from+"To"+to, "(dst, src unsafe.Pointer, n int)", func() {
			dst, src := x.Var(x.Arg("dst")), x.Var(x.Arg("src"))
			overlapped(x, x.Arg("n"), step, func(i Int) {
				for line := 0; line < step*srcSize; line += 64 {
					x.Prefetch(Mem{src, i, srcSize, prefetchDistance + line})
				}
				for j := 0; j < step; j += x.shape.Bytes / dstSize {
					t := x.Reg()
					load(t, Mem{src, i, srcSize, j * srcSize})
					x.op("VMOVUPS", t, Mem{dst, i, dstSize, j * dstSize})
				}
			})
		})
		field := fmt.Sprintf("Convert[array.%s][array.%s]", from, to)
		u.assign(field, fmt.Sprintf("unlessShort(%d, %s, s.%s)", step, name, field))
	}
	for _, c := range [][2]string{{"Int8", "VPMOVSXBD"}, {"Uint8", "VPMOVZXBD"}} {
		emit(c[0], "Float32", 1, 4, func(t Vec, src Mem) {
			x.op(c[1], src, t)
			x.op("VCVTDQ2PS", t, t)
		})
	}
	emit("Float16", "Float32", 2, 4, func(t Vec, src Mem) { x.op("VCVTPH2PS", src, t) })
	emit("BFloat16", "Float32", 2, 4, func(t Vec, src Mem) {
		x.op("VPMOVZXWD", src, t)
		x.op("VPSLLD", imm(16), t, t)
	})
	emit("Float32", "Float64", 4, 8, func(t Vec, src Mem) { x.op("VCVTPS2PD", src, t) })
}
