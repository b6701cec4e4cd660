package main

import "fmt"

// An address is a Mem that one instruction can reach: it has an index or a
// displacement, but not both.
type address Mem

func (m address) String() string {
	switch {
	case m.Index != nil && m.Scale > 1:
		return fmt.Sprintf("(%v)(%v<<%d)", m.Base, m.Index, lg(m.Scale))
	case m.Index != nil:
		return fmt.Sprintf("(%v)(%v)", m.Base, m.Index)
	case m.Disp != 0:
		return fmt.Sprintf("%d(%v)", m.Disp, m.Base)
	}
	return fmt.Sprintf("(%v)", m.Base)
}

func (m address) registers() []gpr {
	if m.Index == nil {
		return []gpr{m.Base.(gpr)}
	}
	return []gpr{m.Base.(gpr), m.Index.(gpr)}
}

// reach returns m for an access of size bytes, which is the only scale but 1 that an index can have.
func (a *arm64) reach(m Mem, size int) address {
	if m.Disp != 0 || m.Scale != 1 && m.Scale != size {
		m = a.unindexed(m)
	}
	return address(m)
}

// unindexed adds the index to the base, unless a register still holds that sum.
func (a *arm64) unindexed(m Mem) Mem {
	if m.Index == nil {
		return m
	}
	key := Mem{m.Base, m.Index, m.Scale, 0}
	if _, ok := a.sums[key]; !ok {
		a.sums[key] = a.compute("ADD %v<<%d, %v", m.Index, lg(m.Scale), m.Base)
	}
	return at(a.sums[key], m.Disp)
}

func (a *arm64) forgetSums(changed gpr) {
	for m := range a.sums {
		if m.Base == changed || m.Index == changed {
			delete(a.sums, m)
		}
	}
}

// pointer returns m for the instructions that take a bare register.
func (a *arm64) pointer(m Mem) address {
	if m = a.unindexed(m); m.Disp != 0 {
		m = at(a.compute("ADD $%d, %v", m.Disp, m.Base), 0)
	}
	return address(m)
}

// indexed encodes an access to a base plus an index, which Go's assembler has
// neither for whole vectors nor for prefetches.
func (a *arm64) indexed(word uint32, operation string, m address) *instruction {
	shift := ""
	if m.Scale > 1 {
		word, shift = word|1<<12, fmt.Sprintf(", lsl #%d", lg(m.Scale))
	}
	in := a.op("%s, [x@%d, x@%d%s]", operation, m.Base, m.Index, shift)
	in.word, in.fields = word, map[int]gpr{5: m.Base.(gpr), 16: m.Index.(gpr)}
	return in
}

// A direction has the forms of a load or of a store.
type direction struct {
	single, pair string // formats of the address and the registers
	mnemonic     string // and word, of a whole vector with an index
	word         uint32
}

var (
	loading = &direction{"FMOV%[1]c %[2]v, F%[3]d", "FLDPQ %[1]v, (F%[2]d, F%[3]d)", "ldr", 0x3ce06800}
	storing = &direction{"FMOV%[1]c F%[3]d, %[2]v", "FSTPQ (F%[2]d, F%[3]d), %[1]v", "str", 0x3ca06800}
)

// A transfer is an instruction that loads or stores one whole vector.
type transfer struct {
	*instruction
	direction *direction
	r         Vec
	m         Mem
}

// transfer moves the low 4, 8 or 16 bytes of r. A load clears the rest. Two
// whole vectors in a row, at adjacent addresses, become one instruction.
func (a *arm64) transfer(d *direction, r Vec, m Mem, bytes int) {
	const pairReach = 1024
	last, follows := a.single, m
	follows.Disp -= 16
	if bytes == 16 && last.direction == d && last.instruction == a.code[len(a.code)-1] && last.m == follows &&
		last.r != r && m.Disp%16 == 0 && -pairReach < m.Disp && m.Disp <= pairReach {
		a.code = a.code[:len(a.code)-1]
		a.op(d.pair, address(a.unindexed(last.m)), last.r, r)
		return
	}
	switch place := a.reach(m, bytes); {
	case bytes < 16:
		a.op(d.single, "BHSD"[lg(bytes)], place, r)
	case place.Index != nil:
		a.single = transfer{a.indexed(d.word|uint32(r.(vreg)), fmt.Sprintf("%s q%d", d.mnemonic, r), place), d, r, m}
	default:
		a.single = transfer{a.op(d.single, 'Q', place, r), d, r, m}
	}
}

// transferAll moves consecutive bytes, 16 to a register.
func (a *arm64) transferAll(d *direction, rs []Vec, m Mem, bytes int) {
	for _, r := range rs {
		a.transfer(d, r, m, min(bytes, 16))
		m.Disp += 16
	}
}

// loaded returns new registers that hold the bytes at src.
func (a *arm64) loaded(src Mem, bytes int) []Vec {
	rs := regs(a, max(bytes/16, 1))
	a.transferAll(loading, rs, src, bytes)
	return rs
}

func (a *arm64) loadScalar(src Mem, bytes int) gpr {
	return a.compute("MOV%s %v", []string{"BU", "HU", "WU", "D"}[lg(bytes)], a.reach(src, bytes))
}

func (a *arm64) storeScalar(dst Mem, src Int, bytes int) {
	a.op("MOV%c %v, %v", "BHWD"[lg(bytes)], a.read(src), a.reach(dst, bytes))
}

func (a *arm64) Load64(src Mem) Int { return a.loadScalar(src, 8) }

func (a *arm64) Store32(dst Mem, src Int) { a.storeScalar(dst, src, 4) }

func (a *arm64) Store64(dst Mem, src Int) { a.storeScalar(dst, src, 8) }

func (a *arm64) Copy(dst, src Mem, bytes int) {
	if bytes <= 8 {
		a.storeScalar(dst, a.loadScalar(src, bytes), bytes)
	} else {
		a.Scope(func() { a.transferAll(storing, a.loaded(src, bytes), dst, bytes) })
	}
}

func (a *arm64) Prefetch(m Mem) {
	if place := a.reach(m, 8); place.Index != nil {
		a.indexed(0xf8a06800, "prfm pldl1keep", place)
	} else {
		a.op("PRFM %v, PLDL1KEEP", place)
	}
}

// arm64Rows has one pointer and the offset of each later row, so one addition moves them all.
type arm64Rows struct {
	a       *arm64
	base    Int
	offsets []Int
}

func (a *arm64) Rows(base, stride Int, n int) Rows {
	r := &arm64Rows{a, a.Var(base), make([]Int, n)}
	for i := 1; i < n; i++ {
		if i == 1 {
			r.offsets[i] = a.Var(stride)
		} else {
			r.offsets[i] = a.compute("ADD %v, %v", r.offsets[i/2], r.offsets[i-i/2])
		}
	}
	return r
}

func (r *arm64Rows) At(row, disp int) Mem { return Mem{r.base, r.offsets[row], 1, disp} }

func (r *arm64Rows) Advance(bytes Int) { r.a.Do(Add, r.base, bytes) }

// arm64Tail branches on the number of lanes, as NEON has no masked access. The
// number is the same throughout a call, so the branches are predictable.
type arm64Tail struct {
	v     *arm64Vector
	lanes Int
}

func (v *arm64Vector) Tail(lanes Int) Tail { return &arm64Tail{v, v.a.Var(lanes)} }

func (t *arm64Tail) Bits() Int {
	a := t.v.a
	return a.compute("MVN %v", a.compute("LSL %v, %v", t.lanes, a.read(-1)))
}

func (t *arm64Tail) Load(dst Vec, src Mem) {
	t.transfer(loading, "VLD1 %[1]v, V%[2]d.S[2]", []Mem{src}, []Vec{dst})
}

func (t *arm64Tail) Store(dst []Mem, src []Vec) {
	t.transfer(storing, "VST1 V%[2]d.S[2], %[1]v", dst, src)
}

// transfer moves a power of two of the lanes. third is the instruction for the odd one of three.
func (t *arm64Tail) transfer(d *direction, third string, places []Mem, rs []Vec) {
	a, end := t.v.a, t.v.a.NewLabel()
	for lanes := t.v.Lanes(); lanes >= 1; lanes /= 2 {
		fewer := a.NewLabel()
		if lanes > 1 {
			a.branch(fewer, "TBZ $%d, %v,", lg(lanes), t.lanes)
		}
		for i, m := range places {
			a.transfer(d, rs[i], m, lanes*t.v.elem.Size)
		}
		if lanes == 2 && t.v.Lanes() == 4 {
			a.branch(end, "TBZ $0, %v,", t.lanes)
			for i, m := range places {
				m.Disp += 8
				a.op(third, a.pointer(m), rs[i])
			}
		}
		if lanes > 1 {
			a.Jump(end)
			a.Label(fewer)
		}
	}
	a.Label(end)
}
