package main

import (
	"math"

	"github.com/mmcloughlin/avo/gotypes"
)

// An Int is a 64-bit scalar: a Go int for a constant, or a place that a Machine returned.
type Int any

// A Vec is a vector register from Machine.Reg, or a constant from Vector.Const.
type Vec any

// A Mask is one truth value per lane.
type Mask any

// A Mem is the address Base + Index*Scale + Disp. Index may be nil.
type Mem struct {
	Base, Index Int
	Scale, Disp int
}

func at(base Int, disp int) Mem { return Mem{Base: base, Disp: disp} }

// An Op is an operation on two scalars, or on two vectors lane by lane.
type Op int

const (
	Add Op = iota
	Sub
	Mul
	And
	Or
	ShiftLeft // scalars only; to the right if negative

	// Vectors only.
	Div
	AbsSub // |a-b|, where Shape.AbsSub
	Xor
	Min       // b if that is NaN
	Max       // b if that is NaN
	MinNumber // b if a is NaN
	AddBits   // as integers
	SubBits   // as integers
	MaxBits   // as integers that are not negative
)

// A Cond compares signed scalars, or floats lane by lane.
type Cond int

const (
	Less Cond = iota
	AtLeast
	Greater
	AtMost
	Equal
	NotEqual   // true of NaN
	NotAtLeast // vectors only; true of NaN
)

// not returns the opposite of a condition on scalars.
func (c Cond) not() Cond { return c ^ 1 }

// An Elem is the type of a lane.
type Elem struct {
	Name  string
	Size  int
	Float bool
}

var (
	F32 = Elem{"F32", 4, true}
	F64 = Elem{"F64", 8, true}
	I32 = Elem{"I32", 4, false}
	I64 = Elem{"I64", 8, false}
)

// bits returns the encoding of x.
func (e Elem) bits(x float64) uint64 {
	if e.Size == 4 {
		return uint64(math.Float32bits(float32(x)))
	}
	return math.Float64bits(x)
}

func (e Elem) signBit() uint64 { return 1 << (8*e.Size - 1) }

// Shape is what the skeletons need to know to size their tiles.
type Shape struct {
	Bytes       int // in a vector
	Registers   int
	TileVectors int  // across a full tile
	AbsSub      bool // has that Op
}

// A Machine emits one assembly file.
type Machine interface {
	Shape() Shape
	Function(name string, signature *gotypes.Signature, body func())
	Assembly() string

	Arg(path string) Int // a parameter, such as "n" or "b.K", which may be modified
	Var(init Int) Int    // a register
	Local(init Int) Int  // a place on the stack, for the outer loops
	Set(dst, src Int)
	Do(op Op, dst, src Int)
	PopLowest(dst, src Int) // dst is the position of src's lowest one, which is cleared
	Load64(src Mem) Int
	Store32(dst Mem, src Int)
	Store64(dst Mem, src Int)
	Copy(dst, src Mem, bytes int) // a power of two
	Prefetch(Mem)
	Return(results ...Int)

	// Rows addresses n <= 8 rows that are stride apart, without changing base.
	Rows(base, stride Int, n int) Rows

	NewLabel() string
	Label(string)
	Align() // the next label starts a hot loop; straight after a label, this hangs Go's assembler
	Jump(label string)
	JumpIf(a Int, c Cond, b Int, label string)
	CountDown(n Int, label string) // decrement n, and jump unless it is then 0

	Reg() Vec
	Scope(body func()) // frees the registers that body takes
	Vector(e Elem, bytes int) Vector
}

// Rows is a column of addresses that move together.
type Rows interface {
	At(row, disp int) Mem
	Advance(bytes Int)
}

// A Vector emits operations on vectors of one type and width. A destination
// comes first, and may also be a source.
type Vector interface {
	Elem() Elem
	Lanes() int
	Const(lanes ...uint64) Vec // the pattern repeats

	Zero(dst Vec)
	Move(dst, src Vec)
	Load(dst Vec, src Mem)
	Store(dst Mem, src Vec)
	LoadOne(dst Vec, src Mem)
	StoreOne(dst Mem, src Vec)
	Splat(dst Vec, src Mem)
	Factor(dst Vec, src Mem) Vec // a Splat that serves only as the a of MulAdd
	SplatBits(dst Vec, src Int)
	Tail(lanes Int) Tail // 1 to Lanes

	Do(op Op, dst, a, b Vec)
	MulAdd(sum, a, b Vec) // sum += a*b
	Horner(p, x, c Vec)   // p = p*x + c
	Sqrt(dst, src Vec)
	SqrtByNewton(x Vec, exact bool) // in place; unless exact, within an ulp, and only of a normal number or NaN
	Shift(dst, src Vec, left int)   // the bits of each lane; to the right if negative
	CountOnes(dst, src Vec)
	SwapPairs(dst, src Vec)
	Upper(dst, src Vec, bytes int) // src[bytes:2*bytes] to the start of dst

	// These take a whole vector of float32 to two of float64, and back. The registers all differ.
	Widen(low, high, src Vec)
	Narrow(dst, low, high Vec)

	Compare(a Vec, c Cond, b Vec) Mask
	Join(op Op, a, b Mask) Mask // And or Or, in a's place, of masks that are false of NaN
	Select(dst Vec, m Mask, yes, no Vec)
	Keep(dst Vec, m Mask, src Vec) // 0 where m is false
	MaskBits(m Mask) Int

	// Compress stores each of src, which it destroys, with the lanes where m is true first. It returns their number.
	Compress(dst []Mem, m Mask, src []Vec) Int

	// Temporaries returns how many registers op takes for itself. Mul stands for MulAdd.
	Temporaries(op Op) int
}

// A Tail accesses the first few lanes of a vector, and no memory beyond them.
type Tail interface {
	Load(dst Vec, src Mem)      // the other lanes become 0
	Store(dst []Mem, src []Vec) // destroys src
	Bits() Int                  // a one for each of the lanes
}

// whole is the Tail of all the lanes.
type whole struct{ Vector }

func (w whole) Bits() Int { return 1<<w.Lanes() - 1 }

func (w whole) Store(dst []Mem, src []Vec) {
	for i := range dst {
		w.Vector.Store(dst[i], src[i])
	}
}

// lastLanes returns the Tail of the last vector in a row of n >= 1 elements.
func lastLanes(m Machine, v Vector, n Int) Tail {
	lanes := m.Var(n)
	m.Do(Sub, lanes, 1)
	m.Do(And, lanes, v.Lanes()-1)
	m.Do(Add, lanes, 1)
	return v.Tail(lanes)
}

func number(v Vector, x float64) Vec { return v.Const(v.Elem().bits(x)) }

func infinity(v Vector) Vec { return number(v, math.Inf(1)) }

// held returns a new register that holds src.
func held(m Machine, v Vector, src Vec) Vec {
	r := m.Reg()
	v.Move(r, src)
	return r
}

func regs(m Machine, n int) []Vec {
	r := make([]Vec, n)
	for i := range r {
		r[i] = m.Reg()
	}
	return r
}

// advance adds n strides to p.
func advance(m Machine, p, stride Int, n int) {
	if n > 1 {
		stride = m.Var(stride)
		m.Do(Mul, stride, n)
	}
	m.Do(Add, p, stride)
}

func when(m Machine, a Int, c Cond, b Int, body func()) {
	end := m.NewLabel()
	m.JumpIf(a, c.not(), b, end)
	m.Scope(body)
	m.Label(end)
}

func while(m Machine, a Int, c Cond, b Int, body func()) {
	when(m, a, c, b, func() {
		top := m.NewLabel()
		m.Label(top)
		body()
		m.JumpIf(a, c, b, top)
	})
}

// repeat runs body n >= 1 times, and uses n up.
func repeat(m Machine, n Int, body func()) {
	top := m.NewLabel()
	m.Label(top)
	m.Scope(body)
	m.CountDown(n, top)
}

// choose runs body(i) for the first i whose limit is at least n. The last limit must be.
func choose(m Machine, n Int, limits []int, body func(i int)) {
	end := m.NewLabel()
	last := len(limits) - 1
	for i, limit := range limits[:last] {
		when(m, n, AtMost, limit, func() {
			body(i)
			m.Jump(end)
		})
	}
	m.Scope(func() { body(last) })
	m.Label(end)
}

// multiples returns step, 2 step, ..., n step.
func multiples(step, n int) (list []int) {
	for i := range n {
		list = append(list, (i+1)*step)
	}
	return list
}

// prefetchDistance is how far ahead a streaming loop asks for memory, in bytes.
const prefetchDistance = 2048
