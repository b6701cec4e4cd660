package bitmap

import (
	"math"
	"math/bits"
	"slices"
	"unsafe"

	"gokern/internal/simd"
	"gokern/internal/strided"
	"gokern/pkg/array"
	"gokern/pkg/condition"
)

// The elements in a block. The work on a block has to hide its calls, and what two
// instructions read of it should stay in L1.
const (
	streamedBlock = 16384 // for one instruction that reads in place
	sharedBlock   = 4096  // for several
	gatheredBlock = 2048  // if an array is gathered or converted, like a column of points

	// cutRow is the length from which a block ends with a row, so that it is read in place.
	cutRow = 512
)

// A Program is a compiled condition: instructions for a stack of blocks of bits.
type Program struct {
	code     []instruction
	operands []operand

	block   int
	row     int // no block crosses a multiple of this
	depth   int // of the stack
	staging int // the bytes of all the operands' buffers
	cost    int // in nanoseconds, of 64 elements
}

type opcode int

const (
	pushNonzero opcode = iota
	pushBetween
	pushCompared
	pushFalse
	and
	or
	xor
	not
)

type instruction struct {
	opcode opcode
	a, b   int // operands

	interval  interval
	low, high uint64 // the same, for the kernel
	lane      int

	compare simd.Comparer
	flip    uint64
}

// An operand is an array as an instruction reads it.
type operand struct {
	data unsafe.Pointer
	nest array.Nest // over the program's positions
	from array.Type
	to   array.DType
	size int // of to

	converts bool
	period   int // if not 0, it repeats after so few elements
	buffer   int // its offset in the staging area
}

type compiler struct {
	Program
	converter
	arena        *array.Arena
	shape, order []int

	// Most programs fit in these, and then allocate nothing.
	fewInstructions [8]instruction
	fewOperands     [4]operand
}

// Compile returns the program that evaluates c at the Positions of shape and order. c has been
// checked, and is not empty. Its scalars are read now.
func Compile(arena *array.Arena, c condition.Condition, shape, order []int) *Program {
	p := array.New[compiler](arena)
	p.arena, p.shape, p.order = arena, shape, order
	p.code, p.operands = p.fewInstructions[:0], p.fewOperands[:0]
	for i := range c {
		p.term(&c[i])
	}
	p.finishCode()
	p.planBlocks()
	return &p.Program
}

func (p *compiler) term(t *condition.Term) {
	switch t.Op {
	case condition.And:
		p.and()
	case condition.Or:
		p.emit(or)
	case condition.Xor:
		p.emit(xor)
	case condition.Not:
		p.emit(not)
	case condition.Nonzero:
		p.emit(pushNonzero).a = p.operand(t.A, t.A.Type.DType, false)
	case condition.IsNaN:
		p.between(t.A, numbersOf(t.A.Type.DType, t.Times))
		p.emit(not)
	case condition.IsFinite:
		p.between(t.A, finiteOf(t.A.Type.DType, t.Times))
	case condition.NotEqual:
		p.comparison(t, condition.Equal)
		p.emit(not)
	default:
		p.comparison(t, t.Op)
	}
}

func (p *compiler) emit(op opcode) *instruction {
	p.code = append(p.code, instruction{opcode: op})
	return &p.code[len(p.code)-1]
}

// and folds an interval into an earlier one of the same array, if a chain of ands leads to it.
func (p *compiler) and() {
	last := len(p.code) - 1
	right := &p.code[last]
	for i := last - 1; right.opcode == pushBetween; i -= 2 {
		chained := p.code[i].opcode == and && p.code[i-1].opcode < and
		left := &p.code[i]
		if chained {
			left = &p.code[i-1]
		}
		if left.opcode == pushBetween && left.a == right.a {
			left.interval = left.interval.intersect(right.interval)
			p.code = p.code[:last]
			return
		}
		if !chained {
			break
		}
	}
	p.emit(and)
}

func isScalar(v *array.View) bool { return storedBytes(v) == v.Type.Size }

// comparison compiles t with op, which is not NotEqual, in place of its own.
func (p *compiler) comparison(t *condition.Term, op condition.Op) {
	a, b := t.A, t.B
	if b != nil && isScalar(a) {
		a, b, op = b, a, op.Mirrored()
	}
	var s scalar
	switch {
	case b == nil:
		s = p.weak(t.Value, a.Type.DType)
	case isScalar(b):
		s = p.read(b)
	default:
		p.pair(a, b, op, t.Times)
		return
	}
	if t.Times && s.integral && int64(s.integer) == math.MinInt64 {
		s.float = math.NaN()
	}
	p.between(a, intervalOf(a.Type.DType, op, s).intersect(numbersOf(a.Type.DType, t.Times)))
}

func (p *compiler) between(v *array.View, in interval) {
	a := p.operand(v, v.Type.DType, true)
	push := p.emit(pushBetween)
	push.a, push.interval = a, in
}

// pair compiles a comparison of two arrays.
func (p *compiler) pair(a, b *array.View, op condition.Op, times bool) {
	if op == condition.Greater || op == condition.GreaterEqual {
		a, b, op = b, a, op.Mirrored()
	}
	da, db := a.Type.DType, b.Type.DType
	d := comparedAs(array.Promote(da, db))
	mixed := da.Integer() && db.Integer() && !d.Integer() // uint64 and a signed integer
	if mixed {
		d = array.Uint64
	} else if d == array.Bool {
		d = array.Int32 // which makes every true 1
	}
	left, right := p.operand(a, d, true), p.operand(b, d, true)
	push, kernels := p.emit(pushCompared), &simd.Active().Comparisons
	push.a, push.b = left, right
	switch op {
	case condition.Less:
		push.compare = kernels.Less[laneOf(d)]
	case condition.LessEqual:
		push.compare = kernels.AtMost[laneOf(d)]
	default:
		push.compare = kernels.Equal[laneOf(d)]
	}
	if d.Kind() == array.Unsigned {
		push.flip = splat(1<<(8*d.Size()-1), d.Size())
	}

	switch zero := integerScalar(0); {
	case times: // NaT is the least, so if b is NaT and the comparison holds, a is too
		p.between(a, numbersOf(da, true))
		p.and()
	case mixed && db.Kind() == array.Signed:
		p.between(b, intervalOf(db, condition.GreaterEqual, zero))
		p.and()
	case mixed && op == condition.Equal:
		p.between(a, intervalOf(da, condition.GreaterEqual, zero))
		p.and()
	case mixed:
		p.between(a, intervalOf(da, condition.Less, zero))
		p.emit(or)
	}
}

// comparedAs widens the floats that have no kernel for two arrays.
func comparedAs(d array.DType) array.DType {
	if d == array.Float16 || d == array.BFloat16 {
		return array.Float32
	}
	return d
}

func laneOf(d array.DType) int {
	switch d {
	case array.Float32:
		return simd.Float32Lane
	case array.Float64:
		return simd.Float64Lane
	}
	return bits.TrailingZeros(uint(d.Size()))
}

// operand returns the number of v as dtype to. If not native, it keeps its byte order.
// Instructions that read the same elements share one.
func (p *compiler) operand(v *array.View, to array.DType, native bool) int {
	o := operand{data: v.Data, nest: p.arena.Nest(len(p.order)), from: v.Type, to: to, size: to.Size()}
	o.converts = native && !strided.Conversion{From: v.Type, To: to}.Trivial()
	for _, axis := range p.order {
		o.nest = o.nest.Push(array.Over(p.shape[axis], 0, v.BroadcastStride(axis, len(p.shape))))
	}
	for i := range p.operands {
		other := &p.operands[i]
		if other.data == o.data && other.from == o.from && other.to == to && other.converts == o.converts && slices.Equal(other.nest, o.nest) {
			return i
		}
	}
	p.operands = append(p.operands, o)
	return len(p.operands) - 1
}

// lower readies the interval of instruction i for a kernel. Floats of one sign are ordered as
// their bits, which are quicker to test. The 16-bit floats have no kernel of their own, so an
// interval of both signs becomes two.
func (p *compiler) lower(i int) {
	in := &p.code[i]
	d := p.operands[in.a].to
	switch span := in.interval; {
	case span.empty():
		in.opcode = pushFalse
	case d.Kind() != array.Float || span.low <= 0 && span.high >= 0 && d.Size() > 2:
		in.lane = laneOf(d)
		in.low, in.high = span.bounds(d)
	case span.low > 0:
		p.magnitudes(in, span.low, span.high, false)
	case span.high < 0:
		p.magnitudes(in, -span.high, -span.low, true)
	default:
		negative := *in
		p.magnitudes(in, 0, math.Abs(span.high), false)
		p.magnitudes(&negative, 0, math.Abs(span.low), true)
		p.code = slices.Insert(p.code, i+1, negative, instruction{opcode: or})
	}
}

// magnitudes makes in test the bits of the floats of one sign, from least to most in size.
func (p *compiler) magnitudes(in *instruction, least, most float64, negative bool) {
	d := p.operands[in.a].to
	first, rounded := p.encode(least, d)
	if rounded < least {
		first++
	}
	last, rounded := p.encode(most, d)
	if rounded > most {
		last--
	}
	if first > last {
		in.opcode = pushFalse
	}
	if sign := uint64(1) << (8*d.Size() - 1); negative {
		first, last = first|sign, last|sign
	}
	in.lane, in.low, in.high = bits.TrailingZeros(uint(d.Size())), splat(first, d.Size()), splat(last, d.Size())
}

// finishCode lowers the intervals, and sizes the stack.
func (p *compiler) finishCode() {
	for i := len(p.code) - 1; i >= 0; i-- {
		if p.code[i].opcode == pushBetween {
			p.lower(i)
		}
	}
	depth := 0
	for i := range p.code {
		in := &p.code[i]
		if in.opcode < and {
			depth++
		} else if in.opcode != not {
			depth--
		}
		p.depth = max(p.depth, depth)
	}
}

func (p *compiler) planBlocks() {
	p.block, p.row, p.cost = streamedBlock, math.MaxInt, len(p.code)/4
	if len(p.operands) > 2 || p.depth > 1 {
		p.block = sharedBlock
	}
	for i := range p.operands {
		o := &p.operands[i]
		outer, row := o.nest.Pop()
		if len(o.nest) > 0 && o.nest[0].A == 0 && o.nest[1:].Len() < cutRow {
			o.period = o.nest[1:].Len()
		}
		long := len(outer) == 0 || row.N >= cutRow
		if long && len(outer) > 0 {
			p.row = min(p.row, row.N) // the shorter of two rows divides the longer
		}
		p.cost += o.size
		if o.period > 0 || !long || row.A != o.size || o.converts {
			p.block = gatheredBlock
			p.cost += 8 + o.size
		}
	}
	for i := range p.operands {
		o := &p.operands[i]
		o.buffer = p.staging
		p.staging += array.RoundUp((min(p.block, gatheredBlock)+2*o.period)*o.size, 64)
	}
}
