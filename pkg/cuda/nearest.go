//go:build cgo

package cuda

import (
	"cmp"
	"slices"

	"gokern/pkg/array"
	"gokern/pkg/distance"
	"gokern/pkg/operation"
)

// A method is a way to search.
type method int

const (
	fused     method = iota // each tile of distances is filtered into its queries' lists
	stored                  // a slab of distances is written, and then ranked
	nominated               // cuBLAS yields candidates, which are reranked exactly; fused redoes the unverified
)

const (
	// A part of a fused search has at least minPoints points, so that filling its lists
	// is a small share of its work.
	minPoints = 512

	// maxNominated is the largest k that leaves room on a warp's list for spare nominees.
	maxNominated = 24

	// nominatedQueries share the packing of each window of points.
	nominatedQueries = 4096
)

type searchArgs struct {
	distanceArgs
	lists   lists
	k, span int
}

type rerankArgs struct {
	distanceArgs
	nominees, best lists
	nominated, k   int
	wild           uintptr
}

type reportArgs struct {
	distances, indices   matrix
	lists                lists
	first, rows, k, root int
	wanted               divisor
	queries              nest
}

type rescaleArgs struct {
	pairing
	distances, indices matrix
	k                  int
	queries            nest
}

// A nearest takes given queries, and the metrics that cdist does.
type nearest distance.KNearest

// A search is a planned nearest.
type search struct {
	measure
	k      int
	method method

	// The queries are taken height at a time, from each of together matrices.
	height, together int

	best      ranking
	slab      buffer
	nominees  ranking
	expansion *expansion
}

func (op nearest) refusal() error {
	return cmp.Or(
		refuse(op.Packed, packedBits),
		refuse(op.Radius != nil, "radius has no CUDA kernel; search without it, and compare the distances with it"),
		refuse(op.Index != nil, "an index has no CUDA kernel; pass the points themselves"),
		refuse(op.Where != nil || op.Condition != nil, "where has no CUDA kernel; search the result of boolean_mask"),
		refuse(op.Box != nil, periodicSpace),
		refuse(op.Self, "queries=None has no CUDA kernel; pass the points as the queries, with k + 1, and drop each one's own index"))
}

// withRows returns v. For one query of shape (d,), it adds an axis of length 1 before the last.
func (op nearest) withRows(v *array.View) *array.View {
	if len(op.Queries.Shape) > 1 {
		return v
	}
	return (*array.Arena)(nil).WithAxis(v, len(v.Shape)-1)
}

func (op nearest) plan(c *call) (err error) {
	s, queries := new(search), op.withRows(op.Queries)
	batch := c.Shape[:len(c.Shape)-min(len(op.Queries.Shape), 2)]
	s.measure, err = planMeasure(c, op.Metric, array.Product(batch...),
		input{queries, "queries"}, input{op.Points, "points"}, input{c.out[1], "out[1]"})
	c.run = func(q *queue, out operation.Results) {
		s.run(q, queries, op.Points, op.withRows(out[0]), op.withRows(out[1]))
	}
	if err != nil || s.matrices == 0 || s.m == 0 {
		return err
	}
	s.widen()
	s.k = op.K
	switch {
	case s.expandable() && s.k <= maxNominated:
		s.planNominated()
	case s.k <= fewCandidates && s.shapeFor(s.m) == wide:
		s.method, s.height, s.together = fused, s.m, s.matrices
		s.planFused()
	default:
		s.planStored()
	}
	return nil
}

func (s *search) planFused() {
	tiles := s.together * array.Ceil(s.height, wide.height)
	span, parts := divide(s.n, tiles, busyBlocks, minPoints, maxSpan)
	s.best = s.planRanking(s.together*s.height, s.k, span, parts)
}

func (s *search) planStored() {
	s.method = stored
	fit := s.slabRows(s.n)
	s.height, s.together = min(s.m, fit), min(max(fit/s.m, 1), s.matrices)
	if s.height < s.m && s.height > wide.height {
		s.height -= s.height % wide.height
	}
	queries, k := s.together*s.height, min(s.k, manyCandidates)
	s.slab = s.buffer(array.Product(queries, s.n), s.work.Size())
	span, parts := divideRows(queries, s.n, k)
	s.best = s.planRanking(queries, k, span, parts)
}

func (s *search) planNominated() {
	s.method, s.height, s.together = nominated, min(s.m, nominatedQueries, s.slabRows(2*s.pitch())), 1
	width := min(s.n, s.slabRows(max(s.height, 2*s.pitch())))
	s.slab = s.buffer(s.height*width, s.work.Size())
	s.expansion = s.planExpansion(s.height, width, s.height)
	nominees := min(2*s.k+8, fewCandidates, s.n)
	span, parts := divideRows(s.height, width, nominees)
	s.nominees = s.planRanking(s.height, nominees, span, parts)
	s.planFused()
}

func (s *search) run(q *queue, queries, points, distances, indices *array.View) {
	// The distances of all pairs, of which the slab holds a window at a time.
	pairs := dense(q.at(s.slab), s.work.Type(), append(slices.Clone(indices.Shape[:len(indices.Shape)-1]), s.n))
	all, batch := s.prepare(q, queries, points, pairs), batchOf(pairs, queries, points)
	all.via, all.root = int(s.Type.DType), 0

	report := reportArgs{lists: s.best.result(q), k: s.best.k, root: flag(s.root),
		queries: q.nest(along(distances, 0, indices, 0, len(indices.Shape)-1))}
	for matrix := 0; matrix < s.matrices; matrix += s.together {
		for top := 0; top < s.m; top += s.height {
			args := all
			args.pairing = all.window(top, 0, s.height, s.n)
			args.first, args.batch.length = matrix, min(s.together, s.matrices-matrix)
			args.xScales += uintptr(8 * top)
			report.first, report.rows = matrix*s.m+top, args.batch.length*args.m
			switch s.method {
			case fused:
				s.searchFused(q, args)
			case stored:
				args.out = matrixOf(pairs).moved(-batch.At(matrix).Out)
				s.direct(q, args, s.shapeFor(args.m))
			case nominated:
				args.pairing, args.first = args.single(batch.At(matrix)), 0
				args.redo = s.nominate(q, args)
				s.searchFused(q, args)
			}
			// A k beyond what a list holds takes several rounds over the slab.
			for done := 0; done < s.k; done += s.best.k {
				if s.method == stored {
					s.best.rankSlab(q, q.at(s.slab), report.rows, s.n, done > 0)
				}
				report.distances, report.indices = matrixOf(distances).from(0, done), matrixOf(indices).from(0, done)
				report.wanted = by(min(s.best.k, s.k-done))
				launch(q, s.typed("report"), array.Ceil(report.rows*report.wanted.n, threads), &report)
			}
		}
	}
	if s.root {
		launch(q, s.typed("rescale"), array.Ceil(s.matrices*s.m, warps),
			&rescaleArgs{all.pairing, matrixOf(distances), matrixOf(indices), s.k, report.queries})
	}
}

// searchFused leaves the best points of the queries, or of the unverified ones, in s.best.
func (s *search) searchFused(q *queue, args distanceArgs) {
	first := s.best.stages[0]
	args.down, args.across = by(array.Ceil(args.m, wide.height)), by(first.parts)
	launch(q, s.named("search"), args.batch.length*args.down.n*first.parts,
		&searchArgs{args, first.lists(q), s.k, first.span})
	s.best.merge(q, args.batch.length*args.m, args.redo)
}

// nominate leaves the likely best points of the queries in s.best. It returns the address
// of a flag for each that is still unverified, or 0 if cuBLAS is of no help and all are.
func (s *search) nominate(q *queue, block distanceArgs) uintptr {
	if !q.startBLAS() {
		return 0
	}
	e := s.expansion
	args := e.begin(q, block, s.boundRoundings(), 1.01) // a little more, for errors of errors
	for j := 0; j < s.n; j += e.width {
		window := args
		window.pairing = block.window(0, j, block.m, e.width)
		window.out = denseMatrix(q.at(s.slab), s.work, window.n)
		if !e.multiply(q, &window, args.pitch, args.pitch) {
			return 0
		}
		s.nominees.rank(q, 0, &rankArgs{from: lists{keys: window.out.data}, rows: block.m, n: window.n, first: j, resume: flag(j > 0)})
	}
	s.nominees.merge(q, block.m, 0)
	launch(q, s.typed("rerank"), array.Ceil(block.m, warps),
		&rerankArgs{args.distanceArgs, s.nominees.result(q), s.best.result(q), s.nominees.k, s.k, args.wild})
	return args.redo
}
