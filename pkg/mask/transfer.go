package mask

import (
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/internal/bitmap"
	"gokern/pkg/internal/strided"
	"gokern/pkg/parallel"
)

const (
	// wideRow is the size in bytes from which rows are shared out one by one,
	// and piece the size of the parts into which a longer row is cut.
	wideRow = 4 << 10
	piece   = 256 << 10

	// taskBytes of input make a task, so that its last items are still cached
	// when they are picked up after the compression.
	taskBytes = 256 << 10

	// crossBlock is how many positions go together when the copy runs across
	// them: each keeps a cache line open on both sides.
	crossBlock = 32

	// runBlock is the length of the runs of true that are copied in one piece.
	runBlock = 64
)

// A route leads between the packed array, which is Out in all its offsets, and
// the full one, which is A.
type route struct {
	bitmap       bitmap.Bitmap
	packed, full unsafe.Pointer
	scatter      bool

	n            int // how many of the true positions take part
	step         int // of the packed axis
	outer, inner array.Nest
	masked       array.Nest
	size         int // of an item, which takes in the contiguous end of inner
}

// transfer copies the first n selected rows from full to packed, or back.
func transfer(ctx *parallel.Context, b bitmap.Bitmap, packed, full *array.View, axis, n int, scatter bool) error {
	if n == 0 {
		return nil
	}
	r := &route{bitmap: b, packed: packed.Data, full: full.Data, scatter: scatter,
		n: n, step: packed.Strides[axis], size: full.Type.Size}
	k := len(full.Shape) - len(packed.Shape) + 1
	for i, length := range full.Shape {
		switch {
		case i < axis:
			r.outer = r.outer.Push(array.Over(length, packed.Strides[i], full.Strides[i]))
		case i < axis+k:
			r.masked = r.masked.Push(array.Over(length, 0, full.Strides[i]))
		default:
			r.inner = r.inner.Push(array.Over(length, packed.Strides[i-k+1], full.Strides[i]))
		}
	}
	_, position := r.masked.Pop()
	_, item := r.inner.Pop()
	if r.inner.Len()*r.size >= wideRow && (array.Abs(item.A) <= array.Abs(position.A) || position.A == 0) {
		return r.wideRows(ctx)
	}
	if item.Out == r.size && item.A == r.size {
		r.inner, r.size = r.inner[:len(r.inner)-1], r.size*item.N
	}
	return r.items(ctx)
}

// wideRows shares out pieces of rows by rank, which balances any mask.
func (r *route) wideRows(ctx *parallel.Context) error {
	row := append(array.Nest(nil), r.inner...)
	if r.scatter {
		for i, l := range row {
			row[i] = array.Over(l.N, l.A, l.Out)
		}
	}
	length := row.Len()
	each := min(max(piece/r.size, 1), length)
	pieces, rows := array.Ceil(length, each), r.outer.Len()*r.n
	return ctx.Split(rows*pieces, 1, rows*length*r.size/strided.BytesPerNanosecond, func(_ *parallel.Worker, lo, hi int) {
		var position int
		for i := lo; i < hi; i++ {
			rank, part := i/pieces%r.n, i%pieces
			if i == lo || rank == 0 {
				position = r.bitmap.Select(rank)
			} else if part == 0 {
				position = r.bitmap.Next(position)
			}
			at := r.outer.At(i / pieces / r.n)
			dst, src := unsafe.Add(r.packed, at.Out+rank*r.step), unsafe.Add(r.full, at.A+r.masked.At(position).A)
			if r.scatter {
				dst, src = src, dst
			}
			strided.MoveRange(dst, src, r.size, row, part*each, min(part*each+each, length))
		}
	})
}

// items shares out rectangles of the mask's words by all the other axes.
func (r *route) items(ctx *parallel.Context) error {
	others := append(r.outer, r.inner...).Sorted(func(l array.Loop) int { return array.Abs(l.A) })
	words, rows := len(r.bitmap.Words), others.Len()
	_, position := r.masked.Pop()
	_, row := others.Pop()
	across := rows > 1 && (len(r.inner) > 0 || array.Abs(row.A) < array.Abs(position.A))

	cost := rows * (r.n/2 + words + r.n*r.size/strided.BytesPerNanosecond)
	items := max(min(taskBytes/r.size, r.masked.Len()*rows/(4*ctx.Threads(cost)-3)), 64)
	taskWords := min(array.Ceil(items, 64), words)
	taskRows := max(items/min(64*taskWords, r.masked.Len()), 1)
	if across {
		taskRows = min(rows, 256)
		taskWords = min(array.Ceil(items, 64*taskRows), words)
	}
	columns := array.Ceil(words, taskWords)
	return ctx.Run(array.Ceil(rows, taskRows)*columns, ctx.Threads(cost), func(w *parallel.Worker, task int) {
		lo, first := task%columns*taskWords, task/columns*taskRows
		cursor := r.bitmap.Range(lo, min(lo+taskWords, words), r.n)
		buf, spare := bitmap.Buffer(w), [2][]int{}
		if len(r.masked) > 1 {
			spare = [2][]int{bitmap.Buffer(w), bitmap.Buffer(w)}
		}
		dense := r.compressible(cursor.Stop-cursor.Rank, taskWords)
		for i, end := first, min(first+taskRows, rows); i < end; {
			at, run := others.Run(i, end)
			packed, full, c := unsafe.Add(r.packed, at.Out), unsafe.Add(r.full, at.A), cursor
			if dense {
				c.Compress(packed, full, r.size, position.N, run)
			}
			for positions, rank := c.Take(buf); len(positions) > 0; positions, rank = c.Take(buf) {
				x := strided.Indexed{Index: positions, Step: array.Offsets{Out: r.step, A: position.A},
					Rows: run, Size: r.size, Scatter: r.scatter}
				if len(r.masked) > 1 {
					x.Index, x.Step.A = r.offsets(positions, spare), 1
				}
				r.copy(x, unsafe.Add(packed, rank*r.step), full, across)
			}
			i += run.N
		}
	})
}

// compressible reports whether Compress suits words that have the given ones. It
// reads every item of a word, which pays from about one in two cache lines.
func (r *route) compressible(ones, words int) bool {
	return !r.scatter && r.size <= 8 && r.size&(r.size-1) == 0 && r.step == r.size &&
		len(r.masked) == 1 && r.masked[0].A == r.size && 2*ones >= words*r.size
}

// offsets turns positions, which it destroys, into bytes of the full array.
func (r *route) offsets(positions []int, spare [2][]int) []int {
	offsets, coordinates := spare[0][:len(positions)], spare[1][:len(positions)]
	clear(offsets)
	for axis := len(r.masked) - 1; axis >= 0; axis-- {
		if axis > 0 {
			bitmap.Unravel(unsafe.Pointer(&positions[0]), unsafe.Pointer(&coordinates[0]), positions, r.masked[axis].N)
		} else {
			coordinates = positions
		}
		stride := r.masked[axis].A
		for i, c := range coordinates {
			offsets[i] += c * stride
		}
	}
	return offsets
}

// copy makes an indexed copy in the order and the pieces that suit it.
func (r *route) copy(x strided.Indexed, packed, full unsafe.Pointer, across bool) {
	all, block := x.Index, len(x.Index)
	runs := x.Step == array.Offsets{Out: r.size, A: r.size} && len(r.masked) == 1 && x.Rows.N == 1
	if across {
		block = crossBlock
	} else if runs {
		block = runBlock
	}
	for i := 0; i < len(all); i += block {
		x.Index = all[i:min(i+block, len(all))]
		first, n := x.Index[0], len(x.Index)
		if runs && x.Index[n-1]-first == n-1 {
			x.CopyBytes(unsafe.Add(packed, i*r.size), unsafe.Add(full, first*r.size), n*r.size)
		} else {
			x.Copy(unsafe.Add(packed, i*r.step), full)
		}
	}
}
