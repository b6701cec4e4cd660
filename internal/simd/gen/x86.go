package main

import (
	"encoding/binary"
	"fmt"
	"log"
	"reflect"
	"slices"
	"strings"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/printer"
	"github.com/mmcloughlin/avo/reg"
)

// x86Units returns a unit for each group of extensions that simd checks for.
func x86Units() []*unit {
	avx2 := []string{"AVX", "AVX2", "BMI", "BMI2", "CMOV", "F16C", "FMA3", "MMX+", "POPCNT", "SSE2"}
	avx512 := slices.Concat(avx2, []string{"AVX512F", "AVX512BW", "AVX512DQ", "AVX512VL"})
	var units []*unit
	add := func(name string, shape Shape, extensions []string, emit func(u *unit, x *x86)) {
		x := &x86{avo: build.NewContext(), shape: shape, extensions: extensions, tables: map[string]operand.Mem{}}
		units = append(units, &unit{Machine: x, name: name, arch: "amd64"})
		emit(units[len(units)-1], x)
	}
	// Both tiles are six rows tall, which is what indexed addressing reaches
	// cheaply, so that A needs no packing.
	ymm, zmm := Shape{Bytes: 32, Registers: 16, TileVectors: 2}, Shape{Bytes: 64, Registers: 32, TileVectors: 4}

	add("CPU", Shape{}, []string{"CPUID"}, func(u *unit, x *x86) {
		u.function("identify", "(leaf, sub int) (a, b, c int)", x.cpuid)
	})
	add("AVX2", ymm, avx2, func(u *unit, x *x86) {
		u.arithmetic()
		x.selection(u)
		x.comparisons(u)
		x.compaction(u, 1, 2, 4, 8)
		x.moves(u)
		x.picks(u)
		x.conversions(u)
		x.streamedConversions(u)
		x.int16s(u)
		x.quantised(u, 64)
		x.words(u)
		permutedKernels(u, x)
		x.triples(u)
		u.labels(x, 40)
	})
	add("AVX512", zmm, avx512, func(u *unit, x *x86) {
		u.arithmetic()
		x.selection(u)
		x.comparisons(u)
		x.compaction(u, 4, 8)
		x.transpositions(u, 4, 8)
		x.quantised(u, 64)
		x.picks(u)
		x.streamedConversions(u)
		x.words(u)
		permutedKernels(u, x)
		u.assign("F32.Triples", "nil")
		u.assign("F64.Triples", "nil")
	})
	add("VNNI", zmm, append(avx512, "AVX512VNNI"), func(u *unit, x *x86) {
		x.int16s(u)
		x.words(u)
	})
	add("VBMI2", zmm, append(avx512, "AVX512VBMI2"), func(u *unit, x *x86) { x.compaction(u, 1, 2) })
	add("VPOPCNTDQ", zmm, append(avx512, "AVX512VPOPCNTDQ"), func(u *unit, _ *x86) { u.blocks(commonBits, I64) })
	return units
}

// x86 is the Machine for AVX2 and AVX-512. avo checks the operands and
// allocates the scalar and mask registers. Vector registers are handed out
// here, so that running out is an error rather than a silent use of AVX-512's.
type x86 struct {
	avo        *build.Context
	shape      Shape
	extensions []string // all that the unit may use
	tables     map[string]operand.Mem

	labels, vectors int
	returned        bool
}

// vreg is the number of a vector register.
type vreg int

func (r vreg) as(bytes int) operand.Op {
	return reg.Vector.Lookup(reg.Index(r), map[int]reg.Spec{16: reg.S128, 32: reg.S256, 64: reg.S512}[bytes])
}

func (x *x86) Shape() Shape { return x.shape }

func (x *x86) evex() bool { return x.shape.Bytes == 64 }

func (x *x86) has(extension string) bool { return slices.Contains(x.extensions, extension) }

// op emits an instruction, with the operands in Go's order. A bare vreg is
// taken at full width.
func (x *x86) op(mnemonic string, operands ...any) {
	method := reflect.ValueOf(x.avo).MethodByName(mnemonic)
	if !method.IsValid() {
		log.Fatalf("no instruction %s", mnemonic)
	}
	values := make([]reflect.Value, len(operands))
	for i, o := range operands {
		values[i] = reflect.ValueOf(x.operand(o))
	}
	method.Call(values)
	x.returned = mnemonic == "RET"
}

func (x *x86) operand(o any) operand.Op {
	switch o := o.(type) {
	case int:
		return operand.I32(o)
	case vreg:
		return o.as(x.shape.Bytes)
	case Mem:
		m := operand.Mem{Base: o.Base.(reg.Register), Disp: o.Disp}
		if o.Index != nil {
			m = m.Idx(o.Index.(reg.Register), uint8(o.Scale))
		}
		return m
	}
	return o.(operand.Op)
}

func imm(n int) operand.Op { return operand.U8(n) }

func low32(r Int) operand.Op { return r.(reg.GP).As32() }

// table returns read-only data with the given contents.
func (x *x86) table(data []byte) operand.Mem {
	if _, ok := x.tables[string(data)]; !ok {
		x.tables[string(data)] = x.avo.StaticGlobal(fmt.Sprintf("c%d", len(x.tables)))
		x.avo.DataAttributes(attr.RODATA | attr.NOPTR)
		for word := range slices.Chunk(data, 8) {
			x.avo.AppendDatum(operand.U64(binary.LittleEndian.Uint64(word)))
		}
	}
	return x.tables[string(data)]
}

// pattern returns a vector in memory whose lanes of size bytes repeat the given ones.
func (x *x86) pattern(size int, lanes ...uint64) operand.Mem {
	var data []byte
	for i := range x.shape.Bytes / size {
		data = binary.LittleEndian.AppendUint64(data, lanes[i%len(lanes)])[:(i+1)*size]
	}
	return x.table(data)
}

// address returns a register that points to a table.
func (x *x86) address(table operand.Mem) Int {
	r := x.avo.GP64()
	x.op("LEAQ", table, r)
	return r
}

func (x *x86) Function(name string, signature *gotypes.Signature, body func()) {
	x.avo.Function(name)
	x.avo.Attributes(attr.NOSPLIT)
	x.avo.Signature(signature)
	x.labels = 0
	x.Scope(body)
	if !x.returned {
		x.Return()
	}
}

func (x *x86) Assembly() string {
	file := must(x.avo.Result())
	must(0, pass.IncludeTextFlagHeader(file))
	for _, f := range file.Functions() {
		if err := pass.Compile.Execute(&ir.File{Sections: []ir.Section{f}}); err != nil {
			log.Fatalf("%s: %v", f.Name, err)
		}
		for _, extension := range f.ISA {
			if !x.has(extension) {
				log.Fatalf("%s needs %s, which its set does not check for", f.Name, extension)
			}
		}
	}
	_, text, _ := strings.Cut(string(must(printer.NewGoAsm(printer.Config{}).Print(file))), "\n")
	return strings.NewReplacer("\tNOP\n\n", "", "\tNOP\n", "").Replace(text)
}

func (x *x86) Arg(path string) Int {
	name, field, _ := strings.Cut(path, ".")
	param := x.avo.Param(name)
	if field != "" {
		param = param.Field(field)
	}
	return must(param.Resolve()).Addr
}

func (x *x86) Var(init Int) Int {
	r := x.avo.GP64()
	x.Set(r, init)
	return r
}

func (x *x86) Local(init Int) Int {
	slot := x.avo.AllocLocal(8)
	x.Set(slot, init)
	return slot
}

// paired returns src in a form that one instruction can use together with dst.
func (x *x86) paired(dst, src Int) Int {
	if operand.IsMem(x.operand(dst)) && operand.IsMem(x.operand(src)) {
		return x.Var(src)
	}
	return src
}

func (x *x86) Set(dst, src Int) { x.op("MOVQ", x.paired(dst, src), dst) }

func (x *x86) Do(op Op, dst, src Int) {
	switch op {
	case ShiftLeft:
		if n := src.(int); n < 0 {
			x.op("SHRQ", imm(-n), dst)
		} else {
			x.op("SHLQ", imm(n), dst)
		}
	case Mul:
		if _, constant := src.(int); !constant {
			x.op("IMULQ", src, dst)
			return
		}
		product := x.avo.GP64()
		x.op("IMUL3Q", src, dst, product)
		x.Set(dst, product)
	default:
		x.op(map[Op]string{Add: "ADDQ", Sub: "SUBQ", And: "ANDQ", Or: "ORQ"}[op], x.paired(dst, src), dst)
	}
}

func (x *x86) PopLowest(dst, src Int) {
	x.op("TZCNTQ", src, dst)
	x.op("BLSRQ", src, src)
}

func (x *x86) Load64(src Mem) Int { return x.Var(src) }

func (x *x86) Copy(dst, src Mem, bytes int) {
	if bytes <= 8 {
		r := x.avo.GP64()
		x.op(map[int]string{1: "MOVBQZX", 2: "MOVWQZX", 4: "MOVLQZX", 8: "MOVQ"}[bytes], src, r)
		x.op("MOV"+"BWLQ"[lg(bytes):][:1], []reg.Register{r.As8(), r.As16(), r.As32(), r}[lg(bytes)], dst)
		return
	}
	x.Scope(func() {
		piece := min(bytes, x.shape.Bytes)
		r := x.Reg().(vreg).as(piece)
		for ; bytes > 0; bytes, src.Disp, dst.Disp = bytes-piece, src.Disp+piece, dst.Disp+piece {
			x.op("VMOVUPS", src, r)
			x.op("VMOVUPS", r, dst)
		}
	})
}

func (x *x86) Store32(dst Mem, src Int) { x.op("MOVL", low32(src), dst) }

func (x *x86) Store64(dst Mem, src Int) { x.Set(dst, src) }

func (x *x86) Prefetch(m Mem) { x.op("PREFETCHT0", m) }

func (x *x86) Return(results ...Int) {
	for i, r := range results {
		x.Set(must(x.avo.ReturnIndex(i).Resolve()).Addr, r)
	}
	if x.shape.Bytes > 0 {
		x.op("VZEROUPPER")
	}
	x.op("RET")
}

// x86Rows reaches four rows from each pointer.
type x86Rows struct {
	x              *x86
	bases          []Int
	stride, triple Int
}

func (x *x86) Rows(base, stride Int, n int) Rows {
	r := &x86Rows{x: x, bases: []Int{x.Var(base)}}
	lea := func(base Int, scale int) Int {
		p := x.avo.GP64()
		x.op("LEAQ", Mem{Base: base, Index: r.stride, Scale: scale}, p)
		return p
	}
	if n > 1 {
		r.stride = x.Var(stride)
	}
	if n > 3 {
		r.triple = lea(r.stride, 2)
	}
	if n > 4 {
		r.bases = append(r.bases, lea(r.bases[0], 4))
	}
	return r
}

func (r *x86Rows) At(row, disp int) Mem {
	m := at(r.bases[row/4], disp)
	switch row % 4 {
	case 1, 2:
		m.Index, m.Scale = r.stride, row%4
	case 3:
		m.Index, m.Scale = r.triple, 1
	}
	return m
}

func (r *x86Rows) Advance(bytes Int) {
	for _, base := range r.bases {
		r.x.Do(Add, base, bytes)
	}
}

func (x *x86) NewLabel() string {
	x.labels++
	return fmt.Sprintf("l%d", x.labels)
}

// Label adds a NOP, which Assembly removes, because avo takes no two labels in a row.
func (x *x86) Label(name string) {
	x.avo.Label(name)
	x.avo.Instruction(&ir.Instruction{Opcode: "NOP"})
	x.returned = false
}

func (x *x86) Align() {
	x.avo.Instruction(&ir.Instruction{Opcode: "PCALIGN", Operands: []operand.Op{imm(32)}})
}

func (x *x86) Jump(label string) { x.op("JMP", operand.LabelRef(label)) }

func (x *x86) JumpIf(a Int, c Cond, b Int, label string) {
	x.op("CMPQ", a, x.paired(a, b))
	x.op([]string{Less: "JLT", AtLeast: "JGE", Greater: "JGT", AtMost: "JLE", Equal: "JEQ", NotEqual: "JNE"}[c],
		operand.LabelRef(label))
}

func (x *x86) CountDown(n Int, label string) {
	x.op("DECQ", n)
	x.op("JNE", operand.LabelRef(label))
}

func (x *x86) Reg() Vec {
	if x.vectors == x.shape.Registers {
		panic("out of vector registers")
	}
	x.vectors++
	return vreg(x.vectors - 1)
}

func (x *x86) Scope(body func()) {
	defer func(n int) { x.vectors = n }(x.vectors)
	body()
}

func (x *x86) cpuid() {
	x.Set(reg.RAX, x.Arg("leaf"))
	x.Set(reg.RCX, x.Arg("sub"))
	x.op("CPUID")
	x.Return(reg.RAX, reg.RBX, reg.RCX)
}
