package main

import (
	"bytes"

	"github.com/mmcloughlin/avo/operand"
)

// x86Vector is the Vector for AVX2 and AVX-512. Constants are memory operands,
// and masks are vectors in the one and mask registers in the other.
type x86Vector struct {
	x     *x86
	elem  Elem
	bytes int
}

func (x *x86) Vector(e Elem, bytes int) Vector { return &x86Vector{x, e, bytes} }

func (v *x86Vector) Elem() Elem { return v.elem }

func (v *x86Vector) Lanes() int { return v.bytes / v.elem.Size }

func (v *x86Vector) Const(lanes ...uint64) Vec { return v.x.pattern(v.elem.Size, lanes...) }

// by picks between the forms for 4 and 8 bytes.
func (v *x86Vector) by(four, eight string) string {
	if v.elem.Size == 4 {
		return four
	}
	return eight
}

func (v *x86Vector) ps(stem string) string { return stem + v.by("PS", "PD") }

func (v *x86Vector) dq(stem string) string { return stem + v.by("D", "Q") }

// op is x86.op with registers at this vector's width.
func (v *x86Vector) op(mnemonic string, operands ...any) {
	for i, o := range operands {
		if r, ok := o.(vreg); ok {
			operands[i] = r.as(v.bytes)
		}
	}
	v.x.op(mnemonic, operands...)
}

// inReg returns a register that holds a, which lasts for the current scope.
func (v *x86Vector) inReg(a Vec) Vec {
	if _, ok := a.(vreg); ok {
		return a
	}
	return held(v.x, v, a)
}

func xmm(r Vec) operand.Op { return r.(vreg).as(16) }
func ymm(r Vec) operand.Op { return r.(vreg).as(32) }

func (v *x86Vector) Zero(dst Vec)              { v.x.op("VXORPS", xmm(dst), xmm(dst), xmm(dst)) }
func (v *x86Vector) Move(dst, src Vec)         { v.op("VMOVUPS", src, dst) }
func (v *x86Vector) Load(dst Vec, src Mem)     { v.op("VMOVUPS", src, dst) }
func (v *x86Vector) Store(dst Mem, src Vec)    { v.op("VMOVUPS", src, dst) }
func (v *x86Vector) LoadOne(dst Vec, src Mem)  { v.op(v.by("VMOVSS", "VMOVSD"), src, xmm(dst)) }
func (v *x86Vector) StoreOne(dst Mem, src Vec) { v.op(v.by("VMOVSS", "VMOVSD"), xmm(src), dst) }
func (v *x86Vector) Sqrt(dst, src Vec)         { v.op(v.ps("VSQRT"), src, dst) }

// SqrtByNewton serves float64 in AVX-512, whose divider is the slowest. Goldschmidt's step doubles the 14 bits
// of an estimate, and Newton's doubles them again. To be exact it takes one more, a little too long and a little
// too short, and the root is rightly rounded if the two agree. Otherwise the divider takes the vector, as it
// does for 0, infinity, NaN and numbers whose residual could underflow.
func (v *x86Vector) SqrtByNewton(x Vec, exact bool) {
	if !v.x.evex() || v.elem.Size == 4 {
		v.Sqrt(x, x)
		return
	}
	v.x.Scope(func() {
		root, slope, rest := v.x.Reg(), v.x.Reg(), v.x.Reg()
		residual := func() Vec {
			v.Move(rest, x)
			v.op("VFNMADD231PD", root, root, rest)
			return rest
		}
		v.op("VRSQRT14PD", x, slope)
		v.Do(Mul, root, x, slope)
		v.Do(Mul, slope, slope, number(v, 0.5))
		v.Move(rest, number(v, 0.5))
		v.op("VFNMADD231PD", root, slope, rest)
		v.MulAdd(root, root, rest)
		v.MulAdd(slope, slope, rest)
		v.MulAdd(root, residual(), slope)
		if exact {
			long := v.x.Reg()
			v.Do(Mul, long, slope, number(v, 1+0x1p-20))
			v.Do(Mul, slope, slope, number(v, 1-0x1p-20))
			v.Horner(long, residual(), root)
			v.MulAdd(root, rest, slope)
			doubts := v.Join(Or, v.Compare(root, NotEqual, long), v.Compare(x, Less, number(v, 0x1p-900)))
			when(v.x, v.MaskBits(doubts), NotEqual, 0, func() { v.Sqrt(root, x) })
		}
		v.Move(x, root)
	})
}

func (v *x86Vector) Splat(dst Vec, src Mem) {
	if v.elem.Size == 8 && v.bytes == 16 {
		v.op("VMOVDDUP", src, dst)
	} else {
		v.op(v.by("VBROADCASTSS", "VBROADCASTSD"), src, dst)
	}
}

func (v *x86Vector) Factor(dst Vec, src Mem) Vec {
	v.Splat(dst, src)
	return dst
}

func (v *x86Vector) SplatBits(dst Vec, src Int) {
	v.op("VMOVQ", src, xmm(dst))
	v.op(v.dq("VPBROADCAST"), xmm(dst), dst)
}

func (v *x86Vector) Temporaries(op Op) int {
	emulated := v.elem.Size == 8 && !v.x.evex()
	switch {
	case op == Mul && !v.elem.Float && emulated:
		return 2
	case op == Mul && !v.elem.Float, op == MaxBits && emulated:
		return 1
	}
	return 0
}

func (v *x86Vector) Do(op Op, dst, a, b Vec) {
	if op == Add && !v.elem.Float {
		op = AddBits
	}
	v.x.Scope(func() {
		a = v.inReg(a)
		if op == MaxBits && v.Temporaries(op) > 0 {
			greater := v.x.Reg()
			v.op("VPCMPGTQ", b, a, greater)
			v.op("VBLENDVPD", greater, a, b, dst)
			return
		}
		v.op(map[Op]string{
			Add: v.ps("VADD"), Sub: v.ps("VSUB"), Mul: v.ps("VMUL"), Div: v.ps("VDIV"),
			And: v.ps("VAND"), Or: v.ps("VOR"), Xor: v.ps("VXOR"),
			Min: v.ps("VMIN"), Max: v.ps("VMAX"), MinNumber: v.ps("VMIN"),
			AddBits: v.dq("VPADD"), SubBits: v.dq("VPSUB"), MaxBits: v.dq("VPMAXS"),
		}[op], b, a, dst)
	})
}

func (v *x86Vector) MulAdd(sum, a, b Vec) {
	if v.elem.Float {
		v.op(v.ps("VFMADD231"), b, a, sum)
		return
	}
	v.x.Scope(func() {
		t := v.x.Reg()
		if v.Temporaries(Mul) == 1 {
			v.Zero(t) // Golden Cove's VPMULLQ waits for its destination
			v.op(v.dq("VPMULL"), b, a, t)
		} else {
			// The two cross products, added in the upper half, and the low product.
			cross := v.x.Reg()
			v.op("VPSHUFD", imm(0xb1), b, t)
			v.op("VPMULLD", t, a, t)
			v.op("VPSLLQ", imm(32), t, cross)
			v.op("VPADDD", t, cross, cross)
			v.op("VPAND", v.Const(0xffffffff<<32), cross, cross)
			v.op("VPMULUDQ", b, a, t)
			v.op("VPADDQ", cross, t, t)
		}
		v.Do(AddBits, sum, sum, t)
	})
}

func (v *x86Vector) Horner(p, x, c Vec) {
	if _, ok := x.(vreg); ok {
		v.op(v.ps("VFMADD213"), c, x, p)
	} else {
		v.op(v.ps("VFMADD132"), x, c, p)
	}
}

func (v *x86Vector) Shift(dst, src Vec, left int) {
	if left < 0 {
		v.op(v.dq("VPSRL"), imm(-left), src, dst)
	} else {
		v.op(v.dq("VPSLL"), imm(left), src, dst)
	}
}

// CountOnes takes 8-byte lanes. Without VPOPCNTQ it looks each nibble up.
func (v *x86Vector) CountOnes(dst, src Vec) {
	x := v.x
	if x.has("AVX512VPOPCNTDQ") {
		v.op("VPOPCNTQ", src, dst)
		return
	}
	x.Scope(func() {
		counts, high := held(x, v, x.pattern(1, 0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4)), x.Reg()
		v.Shift(high, src, -4)
		v.Do(And, high, high, x.pattern(1, 15))
		v.Do(And, dst, src, x.pattern(1, 15))
		v.op("VPSHUFB", high, counts, high)
		v.op("VPSHUFB", dst, counts, dst)
		v.op("VPADDB", high, dst, dst)
		v.op("VPSADBW", v.Const(0), dst, dst)
	})
}

func (v *x86Vector) SwapPairs(dst, src Vec) {
	v.op("VPSHUFD", imm(map[int]int{4: 0xb1, 8: 0x4e}[v.elem.Size]), src, dst)
}

func (v *x86Vector) Upper(dst, src Vec, bytes int) {
	switch {
	case bytes == 32:
		v.op("VEXTRACTF64X4", imm(1), src.(vreg).as(64), ymm(dst))
	case bytes == 16 && v.x.evex():
		v.op("VEXTRACTF32X4", imm(1), ymm(src), xmm(dst))
	case bytes == 16:
		v.op("VEXTRACTF128", imm(1), ymm(src), xmm(dst))
	case bytes == 8:
		v.op("VMOVHLPS", xmm(src), xmm(src), xmm(dst))
	default:
		v.op("VMOVSHDUP", xmm(src), xmm(dst))
	}
}

func (v *x86Vector) Widen(low, high, src Vec) {
	v.Upper(high, src, v.bytes/2)
	v.op("VCVTPS2PD", src.(vreg).as(v.bytes/2), low)
	v.op("VCVTPS2PD", high.(vreg).as(v.bytes/2), high)
}

func (v *x86Vector) Narrow(dst, low, high Vec) {
	convert, insert := "VCVTPD2PSY", "VINSERTF128"
	if v.x.evex() {
		convert, insert = "VCVTPD2PS", "VINSERTF64X4"
	}
	v.op(convert, low, dst.(vreg).as(v.bytes/2))
	v.op(convert, high, high.(vreg).as(v.bytes/2))
	v.op(insert, imm(1), high.(vreg).as(v.bytes/2), dst, dst)
}

func (v *x86Vector) Compare(a Vec, c Cond, b Vec) (m Mask) {
	if v.x.evex() {
		m = v.x.avo.K()
	} else {
		m = v.x.Reg()
	}
	predicate := map[Cond]int{Less: 0x11, AtMost: 0x12, Greater: 0x1e, NotEqual: 0x04, NotAtLeast: 0x19}[c]
	v.op(v.ps("VCMP"), imm(predicate), b, a, m)
	return m
}

func (v *x86Vector) Join(op Op, a, b Mask) Mask {
	if v.x.evex() {
		v.op(map[Op]string{And: "KANDW", Or: "KORW"}[op], a, b, a)
	} else {
		v.Do(op, a, a, b)
	}
	return a
}

func (v *x86Vector) Select(dst Vec, m Mask, yes, no Vec) {
	if v.x.evex() {
		v.op(v.ps("VBLENDM"), yes, no, m, dst)
	} else {
		v.op(v.ps("VBLENDV"), m, yes, no, dst)
	}
}

func (v *x86Vector) Keep(dst Vec, m Mask, src Vec) {
	if v.x.evex() {
		v.op(v.ps("VMOVU")+"_Z", src, m, dst)
	} else {
		v.Do(And, dst, m, src)
	}
}

func (v *x86Vector) MaskBits(m Mask) Int {
	r := v.x.avo.GP64()
	if v.x.evex() {
		v.op("KMOVQ", m, r)
	} else {
		v.op(v.ps("VMOVMSK"), m, low32(r))
	}
	return r
}

// x86Tail is a mask register in AVX-512. In AVX2 the mask waits on the stack,
// as the tiles have no register to spare.
type x86Tail struct {
	v     *x86Vector
	lanes Int
	mask  operand.Op
}

func (v *x86Vector) Tail(lanes Int) Tail {
	x := v.x
	t := &x86Tail{v: v, lanes: x.Local(lanes)}
	if x.evex() {
		t.mask = x.avo.K()
		x.op("KMOVQ", t.Bits(), t.mask)
		return t
	}
	t.mask = x.avo.AllocLocal(32)
	window, back := x.address(x.table(append(bytes.Repeat([]byte{0xff}, 32), make([]byte, 32)...))), x.Var(lanes)
	x.op("NEGQ", back)
	x.Scope(func() {
		r := x.Reg()
		v.Load(r, Mem{Base: window, Index: back, Scale: v.elem.Size, Disp: 32})
		v.op("VMOVUPS", r, t.mask)
	})
	return t
}

func (t *x86Tail) Bits() Int {
	x := t.v.x
	bits := x.Var(-1)
	x.op("BZHIQ", x.Var(t.lanes), bits, bits)
	return bits
}

func (t *x86Tail) Load(dst Vec, src Mem) {
	v := t.v
	if v.x.evex() {
		v.op(v.ps("VMOVU")+"_Z", src, t.mask, dst)
		return
	}
	v.Move(dst, t.mask)
	v.op(v.ps("VMASKMOV"), src, dst, dst)
}

// Store in AVX2 writes a power of two at a time: VMASKMOV's store form is
// microcoded on Zen.
func (t *x86Tail) Store(dst []Mem, src []Vec) {
	v, x := t.v, t.v.x
	if x.evex() {
		for i := range dst {
			v.op(v.ps("VMOVU"), src[i], t.mask, dst[i])
		}
		return
	}
	var cursors []Int
	cursorOf := map[Int]Int{}
	for _, m := range dst {
		if cursorOf[m.Base] == nil {
			cursorOf[m.Base] = x.Var(m.Base)
			cursors = append(cursors, cursorOf[m.Base])
		}
	}
	end := x.NewLabel()
	for piece := v.bytes; piece >= v.elem.Size; piece /= 2 {
		skip := x.NewLabel()
		x.op("TESTQ", piece/v.elem.Size, t.lanes)
		x.op("JEQ", operand.LabelRef(skip))
		more := piece < v.bytes && piece > v.elem.Size
		for i, m := range dst {
			m.Base = cursorOf[m.Base]
			x.op(map[int]string{32: "VMOVUPS", 16: "VMOVUPS", 8: "VMOVSD", 4: "VMOVSS"}[piece], src[i].(vreg).as(max(piece, 16)), m)
			if more {
				v.Upper(src[i], src[i], piece)
			}
		}
		if more {
			for _, cursor := range cursors {
				x.Do(Add, cursor, piece)
			}
		} else {
			x.Jump(end)
		}
		x.Label(skip)
	}
	x.Label(end)
}
