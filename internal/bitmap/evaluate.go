package bitmap

import (
	"math/bits"
	"unsafe"

	"gokern/internal/simd"
	"gokern/internal/strided"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// An evaluator is one thread's memory for running a Program.
type evaluator struct {
	*Program
	w       *parallel.Worker
	stack   []uint64
	buffers unsafe.Pointer
	held    []holding // by each operand's buffer
}

// A holding says which elements a buffer has.
type holding struct {
	start int // the position of the first, or the offset of the one that is repeated
	n     int
	same  bool // they are all one element
}

// evaluate is Source.Fill for a program. The innermost loop of the nest has step 1.
func (s *Source) evaluate(w *parallel.Worker, dst []uint64, lo, hi int) (count int) {
	p, mark := s.Program, w.Mark()
	e := evaluator{p, w, parallel.Make[uint64](w, p.depth*p.block/64), w.Alloc(p.staging), parallel.Make[holding](w, len(p.operands))}
	clear(e.held)
	for i := lo; i < hi; {
		at, run := s.Nest.Run(i, min(hi, i+p.block))
		position := s.Start + at.A
		n := min(run.N, p.row-position%p.row)
		count += e.run(position, n)
		if dst != nil {
			appendBits(dst, i-lo, e.stack, n)
		}
		i += n
	}
	w.Release(mark)
	return count
}

// appendBits writes n bits, which zeros follow, to dst from bit start on. It clears the
// rest of the last word.
func appendBits(dst []uint64, start int, src []uint64, n int) {
	dst, src = dst[start/64:array.Ceil(start+n, 64)], src[:array.Ceil(n, 64)]
	shift := uint(start) % 64
	if shift == 0 {
		copy(dst, src)
		return
	}
	carry := dst[0]
	for i, w := range src {
		dst[i], carry = carry|w<<shift, w>>(64-shift)
	}
	if len(dst) > len(src) {
		dst[len(src)] = carry
	}
}

// run leaves the truth of n positions at the bottom of the stack, and returns their number of ones.
func (e *evaluator) run(position, n int) (count int) {
	words, depth := array.Ceil(n, 64), 0
	level := func(i int) []uint64 { return e.stack[i*words:][:words] }
	for i := range e.code {
		switch in := &e.code[i]; {
		case in.opcode < and:
			count = e.push(in, level(depth), position, n)
			depth++
		case in.opcode == not:
			invert(level(depth-1), n)
			count = n - count
		default:
			depth--
			combine(in.opcode, level(depth-1), level(depth))
			if depth == 1 {
				count = ones(level(0))
			}
		}
	}
	return count
}

func invert(words []uint64, n int) {
	for i, w := range words {
		words[i] = ^w
	}
	words[len(words)-1] &= ^uint64(0) >> (-n & 63)
}

func combine(op opcode, a, b []uint64) {
	b = b[:len(a)]
	switch op {
	case and:
		for i := range a {
			a[i] &= b[i]
		}
	case or:
		for i := range a {
			a[i] |= b[i]
		}
	default:
		for i := range a {
			a[i] ^= b[i]
		}
	}
}

// push makes the bits of n positions, and counts them.
func (e *evaluator) push(in *instruction, dst []uint64, position, n int) (count int) {
	if in.opcode == pushFalse {
		clear(dst)
		return 0
	}
	o, a := &e.operands[in.a], e.load(in.a, position, n)
	if in.opcode == pushNonzero {
		return TestOf(o.from).Row(dst, 0, a, n)
	}
	var b unsafe.Pointer
	if in.opcode == pushCompared {
		b = e.load(in.b, position, n)
	}
	kernel := func(dst *uint64, first, words int) int {
		if b == nil {
			return simd.Active().Comparisons.Between[in.lane](dst, unsafe.Add(a, first*o.size), words, in.low, in.high)
		}
		return in.compare(dst, unsafe.Add(a, first*o.size), unsafe.Add(b, first*o.size), words, in.flip)
	}
	whole, rest := n/64, n%64
	if whole > 0 {
		count = kernel(&dst[0], 0, whole)
	}
	switch last := &dst[len(dst)-1]; {
	case rest == 0:
		return count
	case whole == 0: // so few elements are in a buffer, which has room for a word
		kernel(last, 0, 1)
		*last &= 1<<rest - 1
	default:
		kernel(last, n-64, 1)
		*last >>= 64 - rest
	}
	return count + bits.OnesCount64(dst[whole])
}

// load returns the elements of an operand at n positions, contiguous and converted. At
// least 64 may be read there.
func (e *evaluator) load(i, position, n int) unsafe.Pointer {
	o, held := &e.operands[i], &e.held[i]
	buffer := unsafe.Add(e.buffers, o.buffer)
	if o.period > 0 { // such as a short row that is broadcast
		if held.n < n {
			e.gather(o, buffer, 0, o.period)
			strided.Repeat(buffer, buffer, o.period*o.size, array.Ceil(n, o.period)+1)
			held.n = n
		}
		return unsafe.Add(buffer, position%o.period*o.size)
	}
	at, run := o.nest.Run(position, position+n)
	switch {
	case run.N == n && run.A == o.size && !o.converts && n >= 64:
		return unsafe.Add(o.data, at.A)
	case run.N == n && run.A == 0: // such as a column that is broadcast
		if !held.same || held.start != at.A || held.n < n {
			e.gather(o, buffer, position, 1)
			strided.Repeat(buffer, buffer, o.size, n)
			*held = holding{at.A, n, true}
		}
	case *held != holding{position, n, false}:
		e.gather(o, buffer, position, n)
		*held = holding{position, n, false}
	}
	return buffer
}

func (e *evaluator) gather(o *operand, dst unsafe.Pointer, position, n int) {
	if o.converts {
		strided.Conversion{From: o.from, To: o.to}.Read(e.w, dst, o.data, o.nest, position, position+n)
	} else {
		strided.Read(dst, o.data, o.size, o.nest, position, position+n)
	}
}
