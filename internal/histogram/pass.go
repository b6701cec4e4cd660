package histogram

import (
	"math/bits"
	"sync/atomic"
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

const (
	// MaxParts is the most parts that all the slices are cut into, unless they are more themselves.
	MaxParts = 64

	// partCost is the least work, in nanoseconds, that is worth a table of its own.
	partCost = 10_000

	// bandColumns is the most columns that a task sums.
	bandColumns = 1024

	// cachedSums is how many counts or sums fit the second cache, with room to spare. Short slices are
	// taken together up to this. From this on, threads may share a table, each with a range of its cells.
	cachedSums = 32 << 10

	// maxRanges is the most threads that share a table. Each reads all the labels.
	maxRanges = 16
)

// Tables are where a pass puts its counts (int64) or sums (float64). Each slice is cut into Parts, which
// have their own tables until those are added to the first. So the order of a sum follows from Parts.
type Tables struct {
	Lengths
	Parts       int
	First, Rest unsafe.Pointer // (Slices, Lengths..., Columns), and (Parts - 1, Slices, ...)
	Zeroed      bool           // First is zero already
}

// TableBytes returns the size of one part's tables.
func (p *Problem) TableBytes(l *Lengths) int { return array.Product(p.Slices, l.Cells(), p.Columns, 8) }

// PartsIn returns the number of parts whose tables fit in room bytes, and at least 1. As a power of two
// it suits the usual numbers of threads, on which it must not depend.
func (p *Problem) PartsIn(l *Lengths, room int) int {
	if room == 0 {
		return 1
	}
	slices := p.Slices
	if p.interleaves(l) {
		slices = 1
	}
	parts := min(MaxParts/slices, p.Cost(0)/slices/partCost, p.Length, room/max(p.TableBytes(l), 1))
	return 1 << (bits.Len(uint(max(parts, 1))) - 1)
}

// A pass reads every element once. Its unit of work is a group of slices or a part of one, with a range
// of the cells and a band of the columns.
type pass struct {
	sequence
	Tables
	cells                int
	group, ranges, bands int

	needed   [MaxArrays]atomic.Int64 // one more than the greatest label so far
	outgrown atomic.Bool             // the tables are too short, or there are none: only needed is kept up
}

// Measure returns the least lengths that hold the labels of a problem that has elements.
func Measure(ctx *parallel.Context, problem *Problem) (Lengths, error) {
	if loops := problem.small(); loops != nil { // which leave a bad label for the pass to name
		if top := loops.greatest(problem); top < uint64(Bound(problem.Labels[0].Type.DType)) {
			return Lengths{int(top) + 1, 1, 1, 1}, nil
		}
	}
	p := array.New[pass](ctx.Arena)
	p.Problem = problem.flat()
	p.Weights, p.Columns = nil, 1
	p.arrange(ctx.Arena)
	p.outgrown.Store(true)
	err := parallel.SplitWith(ctx, p.Length, blockLength, p.Cost(0)/2, p, (*pass).measure)
	return p.lengthsNeeded(), err
}

func (p *pass) measure(w *parallel.Worker, lo, hi int) { p.readerOf(w).read(lo, hi) }

// Fill fills tables that are not empty, and measures the labels on the way. If those do not fit,
// the tables are of no use. A small problem is not measured, since it has no room for a guess.
func Fill(ctx *parallel.Context, problem *Problem, t Tables) (needed Lengths, fit bool, err error) {
	if loops := problem.small(); loops != nil && t.Lengths[0] <= cachedSums {
		return t.Lengths, loops.fill(problem, t.First, t.Lengths[0]), nil
	}
	p := array.New[pass](ctx.Arena)
	p.Problem, p.Tables, p.cells = *problem, t, t.Cells()
	if problem.interleaves(&t.Lengths) {
		p.Problem, p.cells = problem.flat(), problem.Slices*p.cells
		p.slices = problem.sliceNumbers(ctx.Arena)
	}
	p.arrange(ctx.Arena)
	p.group, p.ranges, p.bands = 1, 1, array.Ceil(p.Columns, bandColumns)
	sums, cost := p.cells*min(p.Columns, bandColumns), p.Cost(p.cells)
	if t.Zeroed { // a sparse table costs only the lines that are touched
		cost = p.Cost(min(p.cells, 8*p.Length))
	}
	if p.Slices > 1 && t.Parts == 1 {
		p.group = max(min(blockLength/p.Length, cachedSums/sums, p.Slices), 1)
	}
	units := array.Ceil(p.Slices, p.group) * p.Parts * p.bands
	if sums >= cachedSums && (!t.Zeroed || p.dense()) {
		p.ranges = min(max(ctx.Threads(cost)/units, 1), maxRanges, p.cells)
	}
	err = parallel.SplitWith(ctx, units*p.ranges, 1, cost, p, (*pass).fill)
	if fit = !p.outgrown.Load(); err == nil && fit && t.Parts > 1 {
		n := p.Slices * p.cells * p.Columns
		err = parallel.SplitWith(ctx, n, 512, n*t.Parts/2, p, (*pass).merge)
	}
	return p.lengthsNeeded(), fit, err
}

// dense reports whether the elements are enough to reach most lines of a table.
func (p *pass) dense() bool { return p.Length >= p.cells/4 }

func (p *pass) lengthsNeeded() (l Lengths) {
	for i := range l {
		if l[i] = 1; i < len(p.Labels) {
			l[i] = int(p.needed[i].Load())
		}
	}
	return l
}

// note records that array i has a label that needs a length.
func (p *pass) note(i, length int) {
	for old := p.needed[i].Load(); int(old) < length && !p.needed[i].CompareAndSwap(old, int64(length)); {
		old = p.needed[i].Load()
	}
	if length > p.Lengths[i] && !p.outgrown.Load() {
		p.outgrown.Store(true)
	}
}

// tablesOf returns the tables of a part.
func (p *pass) tablesOf(part int) unsafe.Pointer {
	if part == 0 {
		return p.First
	}
	return unsafe.Add(p.Rest, 8*(part-1)*p.Slices*p.cells*p.Columns)
}

// fill does units [lo, hi).
func (p *pass) fill(w *parallel.Worker, lo, hi int) {
	r := p.readerOf(w)
	for unit := lo; unit < hi; unit++ {
		rest := unit
		next := func(n int) (i int) {
			if n > 1 {
				i, rest = rest%n, rest/n
			}
			return i
		}
		cells, band, part := next(p.ranges), next(p.bands), next(p.Parts)
		slice := rest * p.group
		slices := min(p.group, p.Slices-slice)
		r.target = target{
			table:  unsafe.Add(p.tablesOf(part), 8*(slice*p.cells*p.Columns+band*bandColumns)),
			lo:     cut(slices*p.cells, cells, p.ranges),
			hi:     cut(slices*p.cells, cells+1, p.ranges),
			column: band * bandColumns, columns: min(bandColumns, p.Columns-band*bandColumns),
		}
		switch {
		case p.outgrown.Load():
		case part > 0 || !p.Zeroed:
			r.clear()
		case p.Weights != nil && p.dense():
			r.touch()
		}
		r.read(slice*p.Length+cut(slices*p.Length, part, p.Parts), slice*p.Length+cut(slices*p.Length, part+1, p.Parts))
	}
}

// cut spares the usual single part its division.
func cut(n, i, parts int) int {
	if parts == 1 {
		return n * i
	}
	return parallel.Cut(n, i, parts)
}

// merge adds the counts or sums [lo, hi) of the other parts to those of the first, in order.
func (p *pass) merge(_ *parallel.Worker, lo, hi int) {
	for part := 1; part < p.Parts; part++ {
		p.addTo(unsafe.Add(p.First, 8*lo), unsafe.Add(p.tablesOf(part), 8*lo), hi-lo)
	}
}

// addTo adds n counts or sums to as many others.
func (p *Problem) addTo(dst, src unsafe.Pointer, n int) {
	if p.Weights == nil {
		addTo(unsafe.Slice((*int)(dst), n), unsafe.Slice((*int)(src), n))
	} else {
		addTo(unsafe.Slice((*float64)(dst), n), unsafe.Slice((*float64)(src), n))
	}
}

func addTo[T int | float64](dst, src []T) {
	for i, x := range src[:len(dst)] {
		dst[i] += x
	}
}
