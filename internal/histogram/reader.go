package histogram

import (
	"math/bits"
	"unsafe"

	"gokern/internal/simd"
	"gokern/internal/strided"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

const (
	// blockLength is the most elements in a block. Its keys take half of the first cache.
	blockLength = simd.CountEightMost

	// minRun is the mean length of run from which a block is added a run at a time.
	minRun = 12

	// patience is how many blocks go by before a shortcut that has failed is tried again.
	patience = 8
)

// A reader is one thread's part in a pass. It turns blocks of elements into keys.
type reader struct {
	*pass
	w *parallel.Worker
	target

	// The block: n elements from position start on.
	start, n int
	digits   []digit
	kept     []uint64 // the truth of the condition, if there is one

	keys     []uint32
	rows     []int          // of the elements that have keys, within the block
	words    []uint64       // of bits
	gathered unsafe.Pointer // the labels of those elements
	buffers  [MaxArrays + 1]unsafe.Pointer
	slots    unsafe.Pointer // for each element of a group, the number of its slice, as uint16
	room     [MaxArrays + 1]digit
}

// A digit is a block of one array's labels, contiguous and in the host's byte order.
type digit struct {
	data  unsafe.Pointer
	class int // the logarithm of their size
	radix int
	array int // of the problem's, or -1 for the number of a slice
}

// everyRow numbers the elements of a block.
var everyRow = func() (rows [blockLength]int) {
	for i := range rows {
		rows[i] = i
	}
	return rows
}()

// readerOf returns a thread's reader, which its first task makes.
func (p *pass) readerOf(w *parallel.Worker) *reader {
	if r, ok := w.Memo.(*reader); ok {
		return r
	}
	r := array.New[reader](&w.Arena)
	r.pass, r.w, w.Memo = p, w, r
	n := array.RoundUp(min(p.Slices*p.Length, blockLength), 64) + simd.Slack
	r.keys, r.rows, r.words = parallel.Make[uint32](w, n), parallel.Make[int](w, n), parallel.Make[uint64](w, n/64)
	r.gathered = w.Alloc(8 * n)
	for i := range len(p.Labels) + 1 {
		r.buffers[i] = w.Alloc(8 * n)
	}
	if p.Where != nil {
		r.kept = parallel.Make[uint64](w, n/64)
	}
	if p.group > 1 {
		slots := parallel.Make[uint16](w, p.group*p.Length)
		for i, slot := 0, uint16(0); i < len(slots); slot++ {
			for end := i + p.Length; i < end; i++ {
				slots[i] = slot
			}
		}
		r.slots = unsafe.Pointer(&slots[0])
	}
	w.Keep()
	return r
}

// read adds elements [lo, hi) to the target, or only measures them once the tables are outgrown.
// The way that a block takes follows from the elements since lo, and so not from the threads.
func (r *reader) read(lo, hi int) {
	defer r.w.Release(r.w.Mark())
	r.planCopies(hi - lo)
	var runs, few shortcut
	for r.start = lo; r.start < hi; r.start += r.n {
		r.n = r.limit(min(hi-r.start, blockLength))
		r.w.Pace(r.n * max(r.columns, 1))
		kept := r.n
		if r.kept != nil {
			if kept = r.where.Fill(r.w, r.kept, r.start, r.start+r.n); kept == 0 {
				continue
			}
		}
		r.load(r.start - lo)
		if r.n > 64 && r.Columns == 1 && runs.due() && runs.took(r.addRuns()) {
			continue
		}
		if kept == r.n && r.hasBytes() && few.due() && few.took(r.countBytes()) {
			continue
		}
		r.addEach(kept)
	}
	r.mergeCopies()
}

// A shortcut counts the blocks until it is worth trying again.
type shortcut int

func (s *shortcut) due() bool {
	*s = max(*s-1, 0)
	return *s == 0
}

func (s *shortcut) took(ok bool) bool {
	if !ok {
		*s = patience
	}
	return ok
}

// load finds the digits of a block that starts so far into its group.
func (r *reader) load(offset int) {
	r.digits = r.room[:0]
	if r.slots != nil {
		r.digits = append(r.digits, digit{unsafe.Add(r.slots, 2*offset), 1, 0, -1})
	}
	if r.slices != nil {
		r.digits = append(r.digits, r.digitOf(&r.leader, r.buffers[len(r.Labels)], 0, -1))
	}
	for i := range r.Labels {
		r.digits = append(r.digits, r.digitOf(&r.labels[i], r.buffers[i], r.Lengths[i], i))
	}
	r.digits[0].radix = 0 // which drops what the keys held
}

// digitOf returns the block's part of an operand: where it lies, or else in a buffer.
func (r *reader) digitOf(o *operand, buffer unsafe.Pointer, radix, index int) digit {
	data, size, lo, hi := buffer, o.typ.Size, r.start, r.start+r.n
	switch at, run := o.nest.Run(lo, hi); {
	case o.typ.DType == array.Bool: // of which any byte but 0 is 1
		strided.Conversion{From: o.typ, To: array.Int32}.Read(r.w, buffer, o.data, o.nest, lo, hi)
		size = 4
	case o.typ.Swapped:
		strided.Conversion{From: o.typ, To: o.typ.DType}.Read(r.w, buffer, o.data, o.nest, lo, hi)
	case run.N == r.n && run.A == size:
		data = unsafe.Add(o.data, at.A)
	default:
		strided.Read(buffer, o.data, size, o.nest, lo, hi)
	}
	return digit{data, bits.TrailingZeros(uint(size)), radix, index}
}

// makeKeys makes the keys of the n elements whose labels pick returns. It reports the greatest that a
// key may be, and whether all are within the tables.
func (r *reader) makeKeys(n int, pick func(d *digit) unsafe.Pointer) (top int, ok bool) {
	for i := range r.digits {
		d := &r.digits[i]
		labels := pick(d)
		greatest := simd.Active().Labels.Keys[d.class](&r.keys[0], labels, n, d.radix)
		if d.array >= 0 {
			if greatest >= uint64(Bound(r.labels[d.array].typ.DType)) {
				panic(r.refusal(d, labels, n))
			}
			r.note(d.array, int(greatest)+1)
		}
		top = top*d.radix + int(greatest)
	}
	return top, !r.outgrown.Load()
}

// whole picks every label of the block.
func whole(d *digit) unsafe.Pointer { return d.data }

// keysAt is makeKeys for some rows of the block.
func (r *reader) keysAt(rows []int) (top int, ok bool) {
	return r.makeKeys(len(rows), func(d *digit) unsafe.Pointer {
		gatherers[d.class](r.gathered, d.data, rows)
		return r.gathered
	})
}

var gatherers = [...]func(dst, src unsafe.Pointer, rows []int){gather[uint8], gather[uint16], gather[uint32], gather[uint64]}

func gather[T any](dst, src unsafe.Pointer, rows []int) {
	labels := unsafe.Slice((*T)(dst), len(rows))
	for i, row := range rows {
		labels[i] = *(*T)(unsafe.Add(src, row*int(unsafe.Sizeof(labels[0]))))
	}
}

// positions returns those of the ones among the block's bits, in r.rows.
func (r *reader) positions(words []uint64) []int {
	_, n := simd.Active().Indices(unsafe.Pointer(&r.rows[0]), &words[0], array.Ceil(r.n, 64), 0, r.n)
	return r.rows[:n]
}

// addEach adds the block, of which so many elements are kept, an element at a time.
func (r *reader) addEach(kept int) {
	rows := everyRow[:kept]
	if kept < r.n && (r.Weights != nil || r.n%64 != 0) {
		rows = r.positions(r.kept)
	}
	var top int
	var ok bool
	switch {
	case kept == r.n:
		top, ok = r.makeKeys(kept, whole)
	case r.n%64 != 0: // Compress reads whole words
		top, ok = r.keysAt(rows)
	default:
		top, ok = r.makeKeys(kept, func(d *digit) unsafe.Pointer {
			simd.Active().Compress[d.class](r.gathered, d.data, &r.kept[0], r.n/64, kept)
			return r.gathered
		})
	}
	if ok {
		r.add(r.keys[:kept], rows, top)
	}
}

// refusal names the first of n labels that no table can hold.
func (r *reader) refusal(d *digit, labels unsafe.Pointer, n int) error {
	dtype, size := r.labels[d.array].typ.DType, 1<<d.class
	for i := range n {
		var label uint64
		strided.Bytes(unsafe.Pointer(&label), unsafe.Add(labels, i*size), size)
		signed := int64(label) << (64 - 8*size) >> (64 - 8*size)
		switch {
		case dtype.Kind() == array.Signed && signed < 0:
			return array.BadValue.Errorf("%s holds the negative label %d: leave such elements out with where", r.Name(d.array), signed)
		case label >= MaxCells:
			return array.NoMemory.Errorf("%s holds the label %d, and a table has at most %d cells: renumber the labels first",
				r.Name(d.array), label, MaxCells)
		}
	}
	return ErrChanged
}

// ErrChanged is the error for labels that were seen to differ from one reading to the next.
var ErrChanged = array.BadValue.Errorf("the labels changed during the call")
