package main

import (
	"encoding/binary"
	"fmt"
	"log"
	"slices"
	"strings"

	"github.com/mmcloughlin/avo/gotypes"
)

func arm64Units() []*unit {
	a := &arm64{tables: map[string]int{}}
	u := &unit{Machine: a, name: "NEON", arch: "arm64"}
	u.arithmetic()
	a.selection(u)
	a.comparisons(u)
	a.compaction(u)
	a.moves(u)
	a.conversions(u)
	a.quantised(u)
	u.labels(a, 24)
	permutedKernels(u, a)
	a.data("constants", a.poolBytes())
	return []*unit{u, dotProductUnit()}
}

// arm64 is the Machine for NEON. Its functions have no frame: every scalar but
// the parameters has a register.
type arm64 struct {
	text   strings.Builder
	tables map[string]int // their numbers, by contents
	pool   []literal      // of the whole file
	arm64Function
}

// arm64Function is the state of the function being emitted.
type arm64Function struct {
	signature *gotypes.Signature
	code      code
	changes   map[any]bool // the slots that it writes
	sums      map[Mem]gpr  // registers known to hold a base plus an index
	single    transfer     // the latest of a vector, which the next may join

	labels, scalars      int
	vectors, mostVectors int

	constants Int // points to the pool, once it is needed
	uses      map[literal]int
	pinned    map[literal]vreg
}

// A slot is the place of a parameter or a result.
type slot string

// Shape gives tiles of six rows by four vectors, which take 29 registers.
func (a *arm64) Shape() Shape {
	return Shape{Bytes: 16, Registers: 32, TileVectors: 4, AbsSub: true}
}

// Function emits the body twice. The first time shows which vector registers it
// leaves free, and the second time those hold the constants that it uses most.
func (a *arm64) Function(name string, signature *gotypes.Signature, body func()) {
	emit := func(pinned []literal) {
		a.arm64Function = arm64Function{signature: signature, changes: map[any]bool{}, sums: map[Mem]gpr{},
			uses: map[literal]int{}, pinned: map[literal]vreg{}}
		for i, c := range pinned {
			r := vreg(a.Shape().Registers - 1 - i)
			a.loadConstant(r, c)
			a.pinned[c] = r
		}
		a.Scope(body)
		if !a.code[len(a.code)-1].final {
			a.Return()
		}
	}
	emit(nil)
	wanted := slices.DeleteFunc(slices.Clone(a.pool), func(c literal) bool { return a.uses[c] == 0 })
	slices.SortStableFunc(wanted, func(x, y literal) int { return a.uses[y] - a.uses[x] })
	emit(wanted[:min(len(wanted), a.Shape().Registers-a.mostVectors)])

	a.code.hoist(a.changes)
	numbers, err := a.code.allocate(a.scalars)
	if err != nil {
		log.Fatalf("%s: %v", name, err)
	}
	fmt.Fprintf(&a.text, "\nTEXT ·%s(SB), NOSPLIT, $0-%d\n", name, signature.Bytes())
	for _, in := range a.code {
		a.text.WriteString(in.format(numbers))
	}
}

func (a *arm64) Assembly() string { return "\n#include \"textflag.h\"\n" + a.text.String() }

// data defines a read-only symbol.
func (a *arm64) data(name string, data []byte) {
	a.text.WriteString("\n")
	for i := 0; i < len(data); i += 8 {
		if word := binary.LittleEndian.Uint64(data[i:]); word != 0 {
			fmt.Fprintf(&a.text, "DATA %s<>+%d(SB)/8, $0x%016x\n", name, i, word)
		}
	}
	fmt.Fprintf(&a.text, "GLOBL %s<>(SB), RODATA|NOPTR, $%d\n", name, len(data))
}

// table returns a register that points to read-only data with the given contents.
func (a *arm64) table(data []byte) gpr {
	n, ok := a.tables[string(data)]
	if !ok {
		n = len(a.tables)
		a.tables[string(data)] = n
		a.data(fmt.Sprint("table", n), data)
	}
	return a.fetch(fmt.Sprintf("$table%d<>(SB)", n))
}

// op emits an instruction in Go's syntax. It reads each gpr among the operands,
// and writes each out.
func (a *arm64) op(format string, operands ...any) *instruction {
	in := &instruction{text: fmt.Sprintf(format, operands...)}
	for _, o := range operands {
		switch o := o.(type) {
		case gpr:
			in.reads = append(in.reads, o)
		case address:
			in.reads = append(in.reads, o.registers()...)
		case out:
			in.writes = append(in.writes, gpr(o))
			a.forgetSums(gpr(o))
		}
	}
	a.code = append(a.code, in)
	return in
}

// compute emits an instruction whose last operand is a new register, and returns that.
func (a *arm64) compute(format string, operands ...any) gpr {
	r := a.scalar()
	a.op(format+", %v", append(operands, out(r))...)
	return r
}

func (a *arm64) scalar() gpr {
	a.scalars++
	return gpr(a.scalars - 1)
}

// fetch returns a register, only to be read, that holds a slot or a symbol's address.
func (a *arm64) fetch(source any) gpr {
	r := a.compute("MOVD %v", source)
	a.code[len(a.code)-1].source = source
	return r
}

// immediate is a constant operand.
type immediate int

func (i immediate) String() string { return fmt.Sprintf("$%d", int(i)) }

// operand returns x as a register or an immediate.
func (a *arm64) operand(x Int) any {
	switch x := x.(type) {
	case int:
		return immediate(x)
	case slot:
		return a.fetch(x)
	}
	return x.(gpr)
}

// read returns a register, only to be read, that holds x.
func (a *arm64) read(x Int) gpr {
	if n, ok := x.(int); ok {
		return a.fetch(immediate(n))
	}
	return a.operand(x).(gpr)
}

// update has emit change a register, or a slot by way of one.
func (a *arm64) update(x Int, emit func(r gpr)) {
	r := a.read(x)
	emit(r)
	if x != r {
		a.Set(x, r)
	}
}

func slotOf(c gotypes.Component) slot { return slot(must(c.Resolve()).Addr.Asm()) }

func (a *arm64) Arg(path string) Int {
	name, field, _ := strings.Cut(path, ".")
	param := a.signature.Params().Lookup(name)
	if field != "" {
		param = param.Field(field)
	}
	return slotOf(param)
}

func (a *arm64) Var(init Int) Int {
	r := a.scalar()
	a.Set(r, init)
	return r
}

func (a *arm64) Local(init Int) Int { return a.Var(init) }

func (a *arm64) Set(dst, src Int) {
	if s, ok := dst.(slot); ok {
		a.changes[s] = true
		a.op("MOVD %v, %v", a.read(src), s)
		return
	}
	if n, ok := src.(int); ok {
		src = immediate(n)
	}
	a.op("MOVD %v, %v", src, out(dst.(gpr)))
}

func (a *arm64) Do(op Op, dst, src Int) {
	mnemonic := map[Op]string{Add: "ADD", Sub: "SUB", Mul: "MUL", And: "AND", Or: "ORR", ShiftLeft: "LSL"}[op]
	switch n, constant := src.(int); {
	case op == ShiftLeft && n < 0:
		mnemonic, src = "LSR", -n
	case op == Mul && constant && n == 1<<lg(n):
		mnemonic, src = "LSL", lg(n)
	case op == Mul:
		src = a.read(src)
	}
	a.update(dst, func(r gpr) { a.op("%s %v, %v, %v", mnemonic, a.operand(src), r, out(r)) })
}

func (a *arm64) PopLowest(dst, src Int) {
	a.op("CLZ %v, %v", a.compute("RBIT %v", src), out(dst.(gpr)))
	a.Do(And, src, a.compute("SUB $1, %v", src))
}

func (a *arm64) Return(results ...Int) {
	for i, r := range results {
		a.Set(slotOf(a.signature.Results().At(i)), r)
	}
	a.op("RET").final = true
}

func (a *arm64) NewLabel() string {
	a.labels++
	return fmt.Sprintf("l%d", a.labels)
}

func (a *arm64) Label(name string) {
	a.code = append(a.code, &instruction{label: name})
	clear(a.sums)
}

func (a *arm64) Align() { a.op("PCALIGN $32") }

// branch emits an instruction whose last operand is a label.
func (a *arm64) branch(label, format string, operands ...any) *instruction {
	in := a.op(format+" "+label, operands...)
	in.target = label
	return in
}

func (a *arm64) Jump(label string) { a.branch(label, "B").final = true }

func (a *arm64) JumpIf(x Int, c Cond, y Int, label string) {
	if mnemonic, ok := map[Cond]string{Equal: "CBZ", NotEqual: "CBNZ"}[c]; ok && y == 0 {
		a.branch(label, "%s %v,", mnemonic, a.read(x))
		return
	}
	a.op("CMP %v, %v", a.operand(y), a.read(x))
	a.branch(label, []string{Less: "BLT", AtLeast: "BGE", Greater: "BGT", AtMost: "BLE", Equal: "BEQ", NotEqual: "BNE"}[c])
}

func (a *arm64) CountDown(n Int, label string) {
	a.update(n, func(r gpr) { a.op("SUBS $1, %v, %v", r, out(r)) })
	a.branch(label, "BNE")
}

func (a *arm64) Reg() Vec {
	if a.vectors+len(a.pinned) == a.Shape().Registers {
		panic("out of vector registers")
	}
	a.vectors++
	a.mostVectors = max(a.mostVectors, a.vectors)
	return vreg(a.vectors - 1)
}

func (a *arm64) Scope(body func()) {
	defer func(n int) { a.vectors = n }(a.vectors)
	body()
}
