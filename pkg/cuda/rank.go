//go:build cgo

package cuda

import "gokern/pkg/array"

const (
	// A warp keeps up to fewCandidates in its registers, and a block up to manyCandidates
	// in shared memory.
	fewCandidates  = 32
	manyCandidates = 1024

	// maxSpan is the most points or candidates in a part, which bounds a thread's serial work.
	maxSpan = 1 << 17

	// sortingBlocks are two for each of 132 multiprocessors. More would only mean more sorting.
	sortingBlocks = 264
)

// lists are sorted candidates: (row, part, k).
type lists struct{ keys, indices uintptr }

type rankArgs struct {
	from, to, after         lists
	rows, n, first, k, span int
	parts                   divisor
	resume                  int
	redo                    uintptr
}

// A stage leaves a list for each part of each row.
type stage struct {
	span, parts   int
	keys, indices buffer
}

func (s stage) lists(q *queue) lists { return lists{q.at(s.keys), q.at(s.indices)} }

// A ranking finds the k best of each row. Each stage merges the lists of the one before
// it, in parallel, until the last has one for a row.
type ranking struct {
	k      int
	kernel string
	stages []stage
}

// divideRows cuts rows of n candidates into parts, each of which is several times k.
func divideRows(rows, n, k int) (span, parts int) {
	wanted, least := busyBlocks*warps, max(16*k, 256)
	if k > fewCandidates {
		wanted, least = sortingBlocks, max(4*k, 2048)
	}
	if n <= 2*least { // another stage would cost more than it saves
		return n, 1
	}
	return divide(n, rows, wanted, least, maxSpan)
}

// planRanking plans a first stage of that span and so many parts, and the merges after it.
func (m *measure) planRanking(rows, k, span, parts int) ranking {
	r := ranking{k: k, kernel: m.typed("rank_few")}
	if k > fewCandidates {
		r.kernel = m.typed("rank_many")
	}
	for {
		candidates := array.Product(rows, parts, k)
		r.stages = append(r.stages, stage{span, parts, m.buffer(candidates, m.work.Size()), m.buffer(candidates, 8)})
		if parts == 1 {
			return r
		}
		span, parts = divideRows(rows, parts*k, k)
	}
}

func (r *ranking) result(q *queue) lists { return r.stages[len(r.stages)-1].lists(q) }

// rank queues stage i. It fills in the arguments that the stage decides.
func (r *ranking) rank(q *queue, i int, args *rankArgs) {
	s := r.stages[i]
	args.to, args.k, args.span, args.parts = s.lists(q), r.k, s.span, by(s.parts)
	blocks := args.rows * s.parts
	if r.k <= fewCandidates {
		blocks = array.Ceil(blocks, warps)
	}
	launch(q, r.kernel, blocks, args)
}

// merge queues the stages after the first, for all rows or for those that redo marks.
func (r *ranking) merge(q *queue, rows int, redo uintptr) {
	for i, last := range r.stages[:len(r.stages)-1] {
		r.rank(q, i+1, &rankArgs{from: last.lists(q), rows: rows, n: last.parts * r.k, redo: redo})
	}
}

// rankSlab queues all stages for rows of n distances. If next, it finds those that follow the last result.
func (r *ranking) rankSlab(q *queue, slab uintptr, rows, n int, next bool) {
	args := rankArgs{from: lists{keys: slab}, rows: rows, n: n}
	if next {
		args.after = r.result(q)
	}
	r.rank(q, 0, &args)
	r.merge(q, rows, 0)
}
