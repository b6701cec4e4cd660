package mask

import (
	"sort"
	"unsafe"

	"gokern/internal/bitmap"
	"gokern/internal/simd"
	"gokern/internal/strided"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

const (
	// taskBytes of input make a task, so that its last items are still cached
	// when they are picked up after the compression.
	taskBytes = 256 << 10

	// A task that transposes has at most tileRows rows, and at least minTile.
	tileRows = 128
	minTile  = 8

	// longRun is the length of the runs of true that are copied in one piece, and
	// of the rows of a mask that are worth finding one by one.
	longRun = 128
)

// items shares out rectangles of the mask's words by rows: all the other axes.
func (r *route) items(ctx *parallel.Context) error {
	r.others = append(r.outer, r.inner...).Sorted(func(l array.Loop) int { return array.Abs(l.A) })
	if r.hasFewItems() {
		return r.fewItems(ctx)
	}
	r.others.LongestLast(minTile)
	words, rows := len(r.bitmap.Words), r.others.Len()
	r.taskWords, r.taskRows = words, rows
	if words*rows <= minTile { // too little to be worth dividing up
		return parallel.RunWith(ctx, 1, 1, r, (*route).moveRectangle)
	}
	threads := ctx.Threads(words + rows*(1+r.n/2+min(words, 4*r.n)+r.n*r.size/strided.BytesPerNanosecond))
	r.sizeTasks(words, rows, threads)
	return parallel.RunWith(ctx, array.Ceil(rows, r.taskRows)*array.Ceil(words, r.taskWords), threads, r, (*route).moveRectangle)
}

func (r *route) sizeTasks(words, rows, threads int) {
	items := max(min(taskBytes/r.size, r.masked.Len()*rows/(4*threads-3)), 64)
	r.taskWords = min(array.Ceil(items, 64), words)
	r.taskRows = max(items/min(64*r.taskWords, r.masked.Len()), 1)
	if hits := r.n * r.taskWords / words; hits < r.taskWords { // finding them is the cost, so rows share it
		r.taskRows = max(r.taskRows, min(array.Ceil(rows, 4*threads), 4096/(hits+1)))
	}
	if _, row := r.others.Pop(); rows > 1 && (len(r.inner) > 0 || r.rowsAreCloser(row)) {
		r.taskRows = min(rows, tileRows)
		r.taskWords = min(array.Ceil(items, 64*r.taskRows), words)
	}
}

func (r *route) moveRectangle(w *parallel.Worker, task int) {
	words := len(r.bitmap.Words)
	columns := array.Ceil(words, r.taskWords)
	lo, first := task%columns*r.taskWords, task/columns*r.taskRows
	cursor := r.bitmap.Range(lo, min(lo+r.taskWords, words), r.n)
	for i, end := first, min(first+r.taskRows, r.others.Len()); i < end && cursor.Rank < cursor.Stop; {
		at, run := r.others.Run(i, end)
		b := block{r, cursor, unsafe.Add(r.packed, at.Out+cursor.Rank*r.step), unsafe.Add(r.full, at.A), r.size, r.step, run}
		b.move(w)
		i += run.N
	}
}

// rowsAreCloser reports whether the full array is denser along rows than along the mask.
func (r *route) rowsAreCloser(rows array.Loop) bool {
	return array.Abs(rows.A) < array.Abs(r.position.A) && rows.A != 0
}

// A block is the items at a cursor's positions, in each of some rows.
type block struct {
	*route
	cursor       bitmap.Cursor
	packed, full unsafe.Pointer // the first is at the cursor's rank, the second at position 0
	size, step   int
	rows         array.Loop
}

// move goes through scratch memory if the two arrays are dense along different
// axes: selecting in the full array's order and then transposing vectorises both.
func (b block) move(w *parallel.Worker) {
	defer w.Release(w.Mark())
	n, rows := b.cursor.Stop-b.cursor.Rank, b.rows
	var turn array.Nest
	staged := b
	switch {
	case b.scatter && b.step == 0 && rows.Out == 0 && b.position.A == b.size && n*b.size <= 4*taskBytes:
		staged.packed, staged.step = w.Alloc(n*b.size), b.size // one value, in a run that can be expanded
		strided.Repeat(staged.packed, b.packed, b.size, n)
		staged.copy(w)
		return
	case rows.N < minTile || b.size > 8 || n*rows.N*b.size > 4*taskBytes:
		b.copy(w)
		return
	case rows.A == b.size:
		staged.size, staged.step, staged.rows = rows.N*b.size, rows.N*b.size, array.Loop{N: 1}
		turn = array.Nest{array.Over(n, b.step, staged.step), array.Over(rows.N, rows.Out, b.size)}
	case rows.Out == b.size:
		staged.step, staged.rows.Out = b.size, n*b.size
		turn = array.Nest{array.Over(n, b.step, b.size), array.Over(rows.N, b.size, staged.rows.Out)}
	default:
		b.copy(w)
		return
	}
	if staged.packed = w.Alloc(n * rows.N * b.size); b.scatter {
		strided.Move(staged.packed, b.packed, b.size, reversed(turn))
		staged.copy(w)
	} else {
		staged.copy(w)
		strided.Move(b.packed, staged.packed, b.size, turn)
	}
}

// reversed turns a nest around, in place, for a copy from Out to A.
func reversed(nest array.Nest) array.Nest {
	for i, l := range nest {
		nest[i] = array.Over(l.N, l.A, l.Out)
	}
	return nest
}

func (b *block) copy(w *parallel.Worker) {
	first, buf := b.cursor.Rank, bitmap.Buffer(w)
	b.shuffle(w)
	for positions, rank := b.cursor.Take(buf); len(positions) > 0; positions, rank = b.cursor.Take(buf) {
		packed := unsafe.Add(b.packed, (rank-first)*b.step)
		switch {
		case len(b.masked) <= 1:
			b.copyAt(packed, positions, 0, b.position.A)
		case b.position.N < longRun:
			b.copyAt(packed, b.offsets(w, positions), 0, 1)
		default:
			for i, n := 0, 0; i < len(positions); i += n {
				start := positions[i] - positions[i]%b.position.N
				n = sort.SearchInts(positions[i:], start+b.position.N)
				b.copyAt(unsafe.Add(packed, i*b.step), positions[i:i+n], b.masked.At(start).A-start*b.position.A, b.position.A)
			}
		}
	}
}

// shuffle does what it can with whole vectors.
func (b *block) shuffle(w *parallel.Worker) {
	if b.step != b.size || len(b.masked) != 1 || b.position.A != b.size {
		return
	}
	kernels := &simd.Active().Compress
	if b.scatter {
		kernels = &simd.Active().Expand
	}
	b.cursor.Shuffle(w, kernels, b.packed, b.full, b.size, b.position.N, b.rows)
}

// offsets turns positions into bytes of the full array, in place.
func (b *block) offsets(w *parallel.Worker, positions []int) []int {
	defer w.Release(w.Mark())
	rest, coordinates := parallel.Make[int](w, len(positions)), parallel.Make[int](w, len(positions))
	copy(rest, positions)
	for i := range positions {
		positions[i] *= b.position.A
	}
	// Each step along an axis jumps by so much more than the axes within it account for.
	for axis := len(b.masked) - 1; axis > 0; axis-- {
		within := b.masked[axis]
		bitmap.Unravel(unsafe.Pointer(&rest[0]), unsafe.Pointer(&coordinates[0]), rest, within.N)
		jump := b.masked[axis-1].A - within.N*within.A
		for i, steps := range rest[:len(positions)] {
			positions[i] += steps * jump
		}
	}
	return positions
}

// copyAt copies the items that lie start + index×stride into the full array.
func (b *block) copyAt(packed unsafe.Pointer, index []int, start, stride int) {
	kernel := simd.Active().Take
	if b.scatter {
		kernel = simd.Active().Put
	}
	x := simd.Indexed{Packed: packed, Full: b.full, FullStart: start, Index: &index[0], N: len(index), Size: b.size,
		PackedStep: b.step, FullStep: stride, Rows: b.rows.N, PackedRow: b.rows.Out, FullRow: b.rows.A}
	switch {
	case len(index) < minTile && b.rows.N >= 64: // the long loop should be the inner one
		for i, p := range index {
			b.between(unsafe.Add(packed, i*b.step), unsafe.Add(b.full, start+p*stride), b.size, array.Nest{b.rows})
		}
	case b.step == b.size && stride == b.size && b.rows.N == 1 && b.position.A == stride && len(b.masked) == 1:
		pending := 0 // the first item that is still to copy
		flush := func(end int) {
			if x.N = end - pending; x.N > 0 {
				x.Packed, x.Index = unsafe.Add(packed, pending*b.size), &index[pending]
				kernel(x)
			}
		}
		for i := 0; i+longRun <= len(index); i += longRun {
			if index[i+longRun-1]-index[i] == longRun-1 {
				flush(i)
				b.between(unsafe.Add(packed, i*b.size), unsafe.Add(b.full, start+index[i]*b.size), longRun*b.size, nil)
				pending = i + longRun
			}
		}
		flush(len(index))
	default:
		kernel(x)
	}
}

// between is strided.Move in the direction of the route. It may change nest.
func (r *route) between(packed, full unsafe.Pointer, size int, nest array.Nest) {
	if r.scatter {
		packed, full, nest = full, packed, reversed(nest)
	}
	strided.Move(packed, full, size, nest)
}
