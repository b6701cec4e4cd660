//go:build cgo

package cuda

import (
	"strconv"

	"gokern/internal/bitmap"
	"gokern/pkg/array"
	"gokern/pkg/nonzero"
)

const (
	// A contiguous row of at least minRowBytes is counted by warps, which take
	// partBytes each: 32 rounds of 16-byte loads for one atomic addition.
	minRowBytes = 128
	partBytes   = 16 << 10

	// A thread counts from minPart to maxPart elements for one atomic addition.
	minPart = 32
	maxPart = 4096
)

type countArgs struct {
	out, a        uintptr
	mask          uint64
	row, parts    int
	step          int
	results       divisor
	kept, counted nest
}

type count nonzero.Count

func (op count) plan(c *call) error {
	c.deliver(false, op.run)
	return c.accept(input{op.A, "a"})
}

// loops splits the axes of A, each part in the order of memory.
func (op count) loops(out *array.View) (kept, counted array.Nest) {
	axis := 0
	for i, n := range op.A.Shape {
		counts := nonzero.Count(op).Counts(i)
		if counts {
			counted = counted.Push(array.Over(n, 0, op.A.Strides[i]))
		} else {
			kept = kept.Push(array.Over(n, out.Strides[axis], op.A.Strides[i]))
		}
		if !counts || op.KeepDims {
			axis++
		}
	}
	byInput := func(l array.Loop) int { return array.Abs(l.A) }
	return kept.Sorted(byInput), counted.Sorted(byInput)
}

func (op count) run(q *queue, out *array.View) {
	if op.A.Len() == 0 {
		q.fill(out, nil)
		return
	}
	kept, counted := op.loops(out)
	size := op.A.Type.Size
	args := countArgs{out: address(out), a: address(op.A), mask: bitmap.TestOf(op.A.Type).Mask(), kept: q.nest(kept)}
	if rows, row := counted.Pop(); row.A == size && row.N*size >= minRowBytes {
		args.row, args.parts, args.counted = row.N, array.Ceil(row.N*size, partBytes), q.nest(rows)
		q.fill(out, nil)
		launch(q, "count_rows_"+strconv.Itoa(size), array.Ceil(kept.Len()*rows.Len()*args.parts, warps), &args)
		return
	}
	kernel := "count_elements_"
	// Neighbouring results whose elements share aligned loads of 16 bytes go to one thread.
	outer, columns := kept.Pop()
	offsets := int(args.a) | columns.N*size | strides(counted)
	for _, l := range outer {
		offsets |= l.A
	}
	if each := 16 / size; each > 1 && columns.A == size && offsets%16 == 0 {
		kernel, args.step = "count_columns_", columns.Out
		kept = outer.Push(array.Over(columns.N/each, columns.Out*each, 16))
	}
	args.kept, args.results, args.counted = q.nest(kept), by(kept.Len()), q.nest(counted)
	args.parts = max(min(busyBlocks*threads/kept.Len(), counted.Len()/minPart), array.Ceil(counted.Len(), maxPart))
	if args.parts > 1 {
		q.fill(out, nil)
	}
	launch(q, kernel+strconv.Itoa(size), array.Ceil(kept.Len()*args.parts, threads), &args)
}
