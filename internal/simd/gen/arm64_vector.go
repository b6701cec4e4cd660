package main

import (
	"encoding/binary"
	"slices"
)

// A literal is the contents of a constant vector.
type literal [16]byte

// repeated returns the constant whose lanes of size bytes repeat the given ones.
func repeated(size int, lanes ...uint64) (c literal) {
	for i := range len(c) / size {
		copy(c[i*size:], binary.LittleEndian.AppendUint64(nil, lanes[i%len(lanes)])[:size])
	}
	return c
}

func (a *arm64) poolBytes() (data []byte) {
	for _, c := range a.pool {
		data = append(data, c[:]...)
	}
	return data
}

func (a *arm64) loadConstant(dst Vec, c literal) {
	if c == (literal{}) {
		a.zero(dst)
		return
	}
	if a.constants == nil {
		r := a.scalar()
		a.constants = r
		a.code = slices.Insert(a.code, 0, &instruction{text: "MOVD $constants<>(SB), " + r.String(), writes: []gpr{r}})
	}
	a.transfer(loading, dst, at(a.constants, len(c)*a.intern(c)), len(c))
}

// intern returns the place of c in the pool.
func (a *arm64) intern(c literal) int {
	if !slices.Contains(a.pool, c) {
		a.pool = append(a.pool, c)
	}
	return slices.Index(a.pool, c)
}

// inReg returns a register, only to be read, that holds x for the current scope.
func (a *arm64) inReg(x Vec) Vec {
	c, ok := x.(literal)
	if !ok {
		return x
	}
	a.intern(c)
	a.uses[c]++
	if r, ok := a.pinned[c]; ok {
		return r
	}
	r := a.Reg()
	a.loadConstant(r, c)
	return r
}

// low64 returns a new scalar that holds the first 8 bytes of r.
func (a *arm64) low64(r Vec) gpr { return a.compute("FMOVD F%d", r) }

// arm64Vector is the Vector for NEON, which has one width.
type arm64Vector struct {
	a    *arm64
	elem Elem
	t    arrangement
}

func (a *arm64) Vector(e Elem, _ int) Vector { return &arm64Vector{a, e, lanesOf(e.Size)} }

func (v *arm64Vector) Elem() Elem                { return v.elem }
func (v *arm64Vector) Lanes() int                { return v.t.bytes / v.t.lane }
func (v *arm64Vector) Const(lanes ...uint64) Vec { return repeated(v.elem.Size, lanes...) }

func (v *arm64Vector) Zero(dst Vec)                  { v.a.zero(dst) }
func (v *arm64Vector) Load(dst Vec, src Mem)         { v.a.transfer(loading, dst, src, 16) }
func (v *arm64Vector) Store(dst Mem, src Vec)        { v.a.transfer(storing, src, dst, 16) }
func (v *arm64Vector) LoadOne(dst Vec, src Mem)      { v.a.transfer(loading, dst, src, v.elem.Size) }
func (v *arm64Vector) StoreOne(dst Mem, src Vec)     { v.a.transfer(storing, src, dst, v.elem.Size) }
func (v *arm64Vector) SqrtByNewton(x Vec, _ bool)    { v.Sqrt(x, x) }
func (v *arm64Vector) Sqrt(dst, src Vec)             { v.a.same("fsqrt", v.t, dst, src) }
func (v *arm64Vector) Shift(dst, src Vec, left int)  { v.a.shift(dst, src, v.elem.Size, left) }
func (v *arm64Vector) Upper(dst, src Vec, bytes int) { v.a.rotate(dst, src, bytes) }

// Move loads a constant rather than copy it, which would take a vector pipe on Neoverse N1.
func (v *arm64Vector) Move(dst, src Vec) {
	if c, ok := src.(literal); ok {
		v.a.loadConstant(dst, c)
	} else {
		v.a.move(dst, src)
	}
}

func (v *arm64Vector) Widen(low, high, src Vec) {
	v.a.mixed("fcvtl", "wn", 4, 0, low, src)
	v.a.mixed("fcvtl", "wn", 4, 1, high, src)
}

func (v *arm64Vector) Narrow(dst, low, high Vec) {
	v.a.mixed("fcvtn", "nw", 4, 0, dst, low)
	v.a.mixed("fcvtn", "nw", 4, 1, dst, high)
}

// goLanes returns the arrangement in Go's syntax.
func (v *arm64Vector) goLanes() string { return map[int]string{4: "S4", 8: "D2"}[v.elem.Size] }

// Splat uses the load that replicates where that needs no addition first.
func (v *arm64Vector) Splat(dst Vec, src Mem) {
	if src.Index == nil && src.Disp == 0 {
		v.a.op("VLD1R %v, [V%d.%s]", address(src), dst, v.goLanes())
		return
	}
	v.LoadOne(dst, src)
	v.a.spread(dst, v.elem.Size)
}

func (v *arm64Vector) SplatBits(dst Vec, src Int) {
	v.a.op("VDUP %v, V%d.%s", v.a.read(src), dst, v.goLanes())
}

// A firstLane is a register whose first lane stands for all of them.
type firstLane struct{ r Vec }

// Factor leaves the replication to the multiplier. Any Splat takes a vector
// pipe, which would cost a product tile a fifth of its speed.
func (v *arm64Vector) Factor(dst Vec, src Mem) Vec {
	if v.elem == I64 {
		v.Splat(dst, src)
		return dst
	}
	v.LoadOne(dst, src)
	return firstLane{dst}
}

func (v *arm64Vector) Temporaries(op Op) int {
	if op == Mul && v.elem == I64 {
		return 2
	}
	return 0
}

// Do takes MaxBits for floats only, where FMAX agrees with it: it keeps NaN.
func (v *arm64Vector) Do(op Op, dst, a, b Vec) {
	if op == Add && !v.elem.Float {
		op = AddBits
	}
	if mnemonic, ok := map[Op]string{And: "and", Or: "orr", Xor: "eor"}[op]; ok {
		v.a.same(mnemonic, bytes16, dst, a, b)
		return
	}
	v.a.same(map[Op]string{
		Add: "fadd", Sub: "fsub", Mul: "fmul", Div: "fdiv", AbsSub: "fabd",
		Min: "fmin", Max: "fmax", MinNumber: "fminnm",
		AddBits: "add", SubBits: "sub", MaxBits: "fmax",
	}[op], v.t, dst, a, b)
}

func (v *arm64Vector) MulAdd(sum, a, b Vec) {
	switch factor, ok := a.(firstLane); {
	case ok:
		v.a.mulAddLane(v.elem, sum, b, factor.r)
	case v.elem.Float:
		v.a.same("fmla", v.t, sum, a, b)
	case v.elem == I32:
		v.a.same("mla", v.t, sum, a, b)
	default:
		v.a.Scope(func() { v.mulAdd64(sum, a, b) })
	}
}

// mulAdd64 adds the two cross products of the halves, shifted up, and the low product.
func (v *arm64Vector) mulAdd64(sum, x, y Vec) {
	a, s, t := v.a, v.a.Reg(), v.a.Reg()
	a.same("rev64", lanesOf(4), t, y)
	a.same("mul", lanesOf(4), t, t, x)
	a.addPairs(t, 4)
	v.Shift(t, t, 32)
	v.Do(Add, sum, sum, t)
	a.mixed("xtn", "nw", 4, 0, s, x)
	a.mixed("xtn", "nw", 4, 0, t, y)
	a.mixed("umlal", "wnn", 4, 0, sum, s, t)
}

// Horner goes through a temporary, as FMLA overwrites the addend.
func (v *arm64Vector) Horner(p, x, c Vec) {
	v.a.Scope(func() {
		t := held(v.a, v, c)
		v.MulAdd(t, p, x)
		v.Move(p, t)
	})
}

func (v *arm64Vector) CountOnes(dst, src Vec) {
	v.a.same("cnt", bytes16, dst, src)
	for size := 1; size < v.elem.Size; size *= 2 {
		v.a.addPairs(dst, size)
	}
}

func (v *arm64Vector) SwapPairs(dst, src Vec) {
	if v.elem.Size == 4 {
		v.a.same("rev64", v.t, dst, src)
	} else {
		v.a.rotate(dst, src, 8)
	}
}

// An arm64Mask leaves its negation to the instruction that uses it.
type arm64Mask struct {
	r       Vec
	negated bool
}

func (v *arm64Vector) Compare(a Vec, c Cond, b Vec) Mask {
	switch c {
	case Less:
		a, c, b = b, Greater, a
	case AtMost:
		a, c, b = b, AtLeast, a
	}
	m := arm64Mask{v.a.Reg(), c != Greater && c != AtLeast}
	v.a.same(map[Cond]string{Greater: "fcmgt", AtLeast: "fcmge", NotEqual: "fcmeq", NotAtLeast: "fcmge"}[c], v.t, m.r, a, b)
	return m
}

func (v *arm64Vector) Join(op Op, a, b Mask) Mask {
	v.Do(op, a.(arm64Mask).r, a.(arm64Mask).r, b.(arm64Mask).r)
	return a
}

func (v *arm64Vector) Select(dst Vec, mask Mask, yes, no Vec) {
	m := mask.(arm64Mask)
	if m.negated {
		yes, no = no, yes
	}
	if dst == yes {
		v.a.same("bif", bytes16, dst, no, m.r)
		return
	}
	v.Move(dst, no)
	v.a.same("bit", bytes16, dst, yes, m.r)
}

func (v *arm64Vector) Keep(dst Vec, mask Mask, src Vec) {
	m := mask.(arm64Mask)
	v.a.same(map[bool]string{false: "and", true: "bic"}[m.negated], bytes16, dst, src, m.r)
}

func (v *arm64Vector) MaskBits(m Mask) (bits Int) {
	v.a.Scope(func() {
		t := v.a.Reg()
		v.Keep(t, m, v.Const(1, 2, 4, 8))
		v.a.addBytes(t, bytes16)
		bits = v.a.low64(t)
	})
	return bits
}
