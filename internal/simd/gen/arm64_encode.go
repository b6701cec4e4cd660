package main

import (
	"fmt"
	"log"
)

// Go's assembler lacks most of NEON's arithmetic, so all of it is encoded here.
// Each word carries the text that objdump gives it, and a test compares them.

// An arrangement is the bytes in a lane and in the part of a register that is used.
type arrangement struct{ lane, bytes int }

var (
	bytes8  = arrangement{1, 8}
	bytes16 = arrangement{1, 16}
)

// lanesOf returns the arrangement of a whole register.
func lanesOf(size int) arrangement { return arrangement{size, 16} }

func laneLetter(size int) byte { return "bhsd"[lg(size)] }

func (t arrangement) of(r Vec) string {
	return fmt.Sprintf("v%d.%d%c", r.(vreg), t.bytes/t.lane, laneLetter(t.lane))
}

// q returns the bit that chooses a whole register, or the upper half of one.
func (t arrangement) q() uint32 { return uint32(t.bytes/16) << 30 }

// An opcode is a word without its registers, and how the size of a lane enters it.
type opcode struct {
	word uint32
	size func(lane int) uint32
}

func noSize(int) uint32           { return 0 }
func integerSize(lane int) uint32 { return uint32(lg(lane)) << 22 }
func floatSize(lane int) uint32   { return uint32(lane/8) << 22 }
func halfSize(lane int) uint32    { return floatSize(2 * lane) }
func shiftSize(lane int) uint32   { return uint32(8*lane) << 16 }

var opcodes = map[string]opcode{
	"and": {0x0e201c00, noSize}, "bic": {0x0e601c00, noSize}, "orr": {0x0ea01c00, noSize},
	"eor": {0x2e201c00, noSize}, "bit": {0x2ea01c00, noSize}, "bif": {0x2ee01c00, noSize},
	"cnt": {0x0e205800, noSize},

	"add": {0x0e208400, integerSize}, "sub": {0x2e208400, integerSize}, "addp": {0x0e20bc00, integerSize},
	"mul": {0x0e209c00, integerSize}, "mla": {0x0e209400, integerSize}, "ushl": {0x2e204400, integerSize},
	"umin": {0x2e206c00, integerSize}, "umaxp": {0x2e20a400, integerSize}, "cmtst": {0x0e208c00, integerSize},
	"zip1": {0x0e003800, integerSize}, "zip2": {0x0e007800, integerSize}, "rev64": {0x0e200800, integerSize},

	"fadd": {0x0e20d400, floatSize}, "fsub": {0x0ea0d400, floatSize}, "fabd": {0x2ea0d400, floatSize},
	"fmul": {0x2e20dc00, floatSize}, "fdiv": {0x2e20fc00, floatSize}, "fmla": {0x0e20cc00, floatSize},
	"fmin": {0x0ea0f400, floatSize}, "fmax": {0x0e20f400, floatSize}, "fminnm": {0x0ea0c400, floatSize},
	"fcmeq": {0x0e20e400, floatSize}, "fcmge": {0x2e20e400, floatSize}, "fcmgt": {0x2ea0e400, floatSize},
	"fsqrt": {0x2ea1f800, floatSize}, "scvtf": {0x0e21d800, floatSize}, "ucvtf": {0x2e21d800, floatSize},

	// These change the size of the lanes, and encode the narrower.
	"sxtl": {0x0f00a400, shiftSize}, "uxtl": {0x2f00a400, shiftSize}, "xtn": {0x0e212800, integerSize},
	"fcvtl": {0x0e217800, halfSize}, "fcvtn": {0x0e216800, halfSize}, "fcvtxn": {0x2e216800, halfSize},
	"uaddlp": {0x2e202800, integerSize}, "uaddlv": {0x2e303800, integerSize},
	"uaddw": {0x2e201000, integerSize}, "umlal": {0x2e208000, integerSize},
	"smull": {0x0e20c000, integerSize}, "sadalp": {0x0e206800, integerSize},
}

func opcodeOf(mnemonic string, t arrangement) uint32 {
	o, ok := opcodes[mnemonic]
	if !ok {
		log.Fatalf("no instruction %s", mnemonic)
	}
	return o.word | o.size(t.lane) | t.q()
}

// encode emits word with a destination and up to two sources in their usual fields.
func (a *arm64) encode(word uint32, text string, rs ...Vec) {
	for i, r := range rs {
		word |= uint32(r.(vreg)) << []int{0, 5, 16}[i]
	}
	a.op("%s", text).word = word
}

// same emits an instruction whose operands share an arrangement. The sources may be constants.
func (a *arm64) same(mnemonic string, t arrangement, dst Vec, sources ...Vec) {
	a.Scope(func() {
		text, rs := mnemonic+" "+t.of(dst), []Vec{dst}
		for _, src := range sources {
			r := a.inReg(src)
			text, rs = text+", "+t.of(r), append(rs, r)
		}
		a.encode(opcodeOf(mnemonic, t), text, rs...)
	})
}

// mixed emits an instruction between lanes of narrow bytes, in half 0 or 1 of a
// register, and lanes of twice that. form has an n or a w for each operand.
func (a *arm64) mixed(mnemonic, form string, narrow, half int, rs ...Vec) {
	t := map[byte]arrangement{'n': {narrow, 8 << half}, 'w': lanesOf(2 * narrow)}
	text := mnemonic + []string{"", "2"}[half]
	for i, r := range rs {
		text += []string{" ", ", "}[min(i, 1)] + t[form[i]].of(r)
	}
	a.encode(opcodeOf(mnemonic, t['n']), text, rs...)
}

// addPairs adds neighbouring lanes of size bytes into lanes of twice that.
func (a *arm64) addPairs(r Vec, size int) {
	a.encode(opcodeOf("uaddlp", lanesOf(size)), fmt.Sprintf("uaddlp %s, %s", lanesOf(2*size).of(r), lanesOf(size).of(r)), r, r)
}

// addBytes leaves the sum of the bytes of r as its only content.
func (a *arm64) addBytes(r Vec, t arrangement) {
	a.encode(opcodeOf("uaddlv", t), fmt.Sprintf("uaddlv h%d, %s", r, t.of(r)), r, r)
}

func (a *arm64) move(dst, src Vec) {
	if dst != src {
		a.encode(opcodeOf("orr", bytes16), fmt.Sprintf("mov %s, %s", bytes16.of(dst), bytes16.of(src)), dst, src, src)
	}
}

func (a *arm64) zero(dst Vec) {
	a.encode(0x6f00e400, fmt.Sprintf("movi %s, #0x0", lanesOf(8).of(dst)), dst)
}

// mulAddLane adds x times the first lane of factor to sum.
func (a *arm64) mulAddLane(e Elem, sum, x, factor Vec) {
	mnemonic, word, t := "mla", uint32(0x6f800000), lanesOf(e.Size)
	if e.Float {
		mnemonic, word = "fmla", 0x4f801000|floatSize(e.Size)
	}
	a.encode(word, fmt.Sprintf("%s %s, %s, v%d.%c[0]", mnemonic, t.of(sum), t.of(x), factor, laneLetter(e.Size)), sum, x, factor)
}

// spread copies the first lane of r to the others.
func (a *arm64) spread(r Vec, size int) {
	a.encode(0x4e000400|uint32(size)<<16, fmt.Sprintf("dup %s, v%d.%c[0]", lanesOf(size).of(r), r, laneLetter(size)), r, r)
}

// shift moves the bits of each lane, to the right if left is negative.
func (a *arm64) shift(dst, src Vec, size, left int) {
	mnemonic, word, t := "shl", 0x4f005400|uint32(8*size+left)<<16, lanesOf(size)
	if left < 0 {
		mnemonic, word = "ushr", 0x6f000400|uint32(16*size+left)<<16
	}
	a.encode(word, fmt.Sprintf("%s %s, %s, #%d", mnemonic, t.of(dst), t.of(src), max(left, -left)), dst, src)
}

// rotate brings the bytes of src from first on to the start of dst.
func (a *arm64) rotate(dst, src Vec, first int) {
	text := fmt.Sprintf("ext %s, %s, %[2]s, #%d", bytes16.of(dst), bytes16.of(src), first)
	a.encode(0x6e000000|uint32(first)<<11, text, dst, src, src)
}

// lookUp sets each byte of dst to the byte of table that index names. table is
// one register, or two consecutive ones.
func (a *arm64) lookUp(dst Vec, table []Vec, index Vec) {
	list := bytes16.of(table[0])
	if len(table) == 2 {
		list += ", " + bytes16.of(table[1])
	}
	a.Scope(func() {
		index := a.inReg(index)
		text := fmt.Sprintf("tbl %s, {%s}, %s", bytes16.of(dst), list, bytes16.of(index))
		a.encode(0x4e000000|uint32(len(table)-1)<<13, text, dst, table[0], index)
	})
}
