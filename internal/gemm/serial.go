package gemm

import (
	"unsafe"

	"gokern/internal/simd"
	"gokern/internal/strided"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// A region is a product with the layouts and dtypes of a plan, on other addresses
// and of other sizes. It covers Count matrices, each Batch from the last.
type region struct {
	A, B, C, Add   Matrix
	Count, M, N, K int
	Flags          int
	packed         []panels // B at each block of K, if it has been packed already
}

// window returns at most rows × cols elements of r, from row i and column j on.
func (r region) window(i, j, rows, cols int) region {
	r.A.Data, r.B.Data, r.C.Data, r.Add.Data = r.A.At(i, 0), r.B.At(0, j), r.C.At(i, j), r.Add.At(i, j)
	r.M, r.N = min(rows, r.M-i), min(cols, r.N-j)
	return r
}

// stagedRows returns how many rows of C may wait in scratch memory.
func (p *plan) stagedRows() int {
	if p.kc < p.K {
		return max(simd.L2/(p.nc*p.size)/stripRows, 1) * stripRows
	}
	return max(simd.L2/4/(p.nc*p.size)/stripRows, 1) * stripRows
}

// serial computes a part on one thread.
func (p *plan) serial(w *parallel.Worker, whole *region) {
	rows := whole.M
	if p.stageC {
		rows = p.stagedRows()
	}
	if whole.Count <= p.group && whole.N <= p.nc && whole.M <= rows {
		p.columns(w, whole)
		return
	}
	for g := 0; g < whole.Count; g += p.group {
		for j := 0; j < whole.N; j += p.nc {
			for i := 0; i < whole.M; i += rows {
				part := whole.window(i, j, rows, p.nc)
				part.Count = min(p.group, whole.Count-g)
				for _, m := range [...]*Matrix{&part.A, &part.B, &part.C, &part.Add} {
					m.Data = unsafe.Add(m.Data, g*m.Batch)
				}
				if !p.columns(w, &part) {
					return
				}
			}
		}
	}
}

// columns computes a part that is one block wide. It reports whether to go on.
func (p *plan) columns(w *parallel.Worker, part *region) bool {
	defer w.Release(w.Mark())
	c := part.C
	if p.stageC {
		c = p.scratch(w, part.Count, part.M, part.N)
	}
	var done bool
	if p.words.terms > 0 {
		done = p.foldWords(w, part, c)
	} else {
		done = p.fold(w, part, &c)
	}
	if done && p.stageC {
		convert(w, p.writing(), part.C, c, part.Count, part.M, part.N)
	}
	return done
}

// fold computes a part into c, which is in Work. It reports whether to go on.
func (p *plan) fold(w *parallel.Worker, part *region, c *Matrix) bool {
	real := p.size / p.parts
	b := simd.Block{Batch: part.Count, N: part.N * p.parts, CBatch: c.Batch, CRow: c.Row, CCol: c.Col / p.parts}
	if p.nextB != 0 {
		b.Ahead, b.AheadStep = int(uintptr(part.B.Data))+p.nextB, p.aheadStep
		if p.stageB {
			b.Ahead += (part.Count - 1) * p.nextB
		}
	}
	for k := 0; k < part.K; k += p.kc {
		depth, mark := min(p.kc, part.K-k), w.Mark()
		b.K, b.Flags = depth*p.parts, part.Flags
		if k > 0 {
			b.Flags |= simd.Accumulate
			b.D, b.DBatch, b.DRow, b.DCol = nil, 0, 0, 0
		}
		if k+depth < part.K {
			b.Flags &^= simd.TakeRoot
		}
		kernel := p.kernels.Tile
		if p.dot {
			kernel = p.kernels.Dot
			p.bindColumns(w, &b, part.B.From(k, 0).T(), part.N, depth)
		} else {
			if p.kernels.Tiny != nil && b.K <= simd.TinyDepth && b.N <= p.arith.Lanes {
				kernel = p.kernels.Tiny
			}
			if part.packed != nil {
				block := part.packed[k/p.kc]
				b.B, b.BStep, b.BPanel = block.data, block.step, block.panel
			} else {
				p.bindPanels(w, &b, part.B.From(k, 0), depth, part.N, nil)
			}
		}
		for i := 0; i < part.M; i += p.mc {
			a, mark := part.A.From(i, k), w.Mark()
			b.M, b.C, b.AStep = min(p.mc, part.M-i), c.At(i, 0), a.Col/p.parts
			if p.stageA {
				a, b.AStep = p.stage(w, a, part.Count, b.M, depth, p.pitch(depth)), real
			}
			b.A, b.ABatch, b.ARow = a.Data, a.Batch, a.Row
			if k == 0 && part.Add.Data != nil {
				p.bindAddend(w, &b, part.Add.From(i, 0), part.N)
			}
			if p.dot && !p.stageA {
				simd.Streamed(kernel, b)
			} else {
				kernel(b)
			}
			b.Ahead += b.AheadStep * b.K * array.Ceil(b.M, p.kernels.Rows) * array.Ceil(b.N, p.arith.Panel)
			if w.Release(mark); w.Stopped() {
				return false
			}
		}
		w.Release(mark)
	}
	return true
}

// bindAddend points b at the matrices m, converted if need be.
func (p *plan) bindAddend(w *parallel.Worker, b *simd.Block, m Matrix, cols int) {
	switch {
	case p.stageAdd && m.Row == 0:
		m = p.stage(w, m, b.Batch, 1, cols, cols)
		m.Row = 0
	case p.stageAdd:
		m = p.stage(w, m, b.Batch, b.M, cols, cols)
	case cols == 1:
		m.Col = p.size
	}
	b.D, b.DBatch, b.DRow, b.DCol = m.Data, m.Batch, m.Row, m.Col/p.parts
}

// scratch allocates count contiguous matrices in Work.
func (p *plan) scratch(w *parallel.Worker, count, rows, cols int) Matrix {
	return Matrix{w.Alloc(count * rows * cols * p.size), p.Work.Type(), cols * p.size, p.size, rows * cols * p.size}
}

// pitch returns the elements from one staged row to the next. Long rows are an
// odd number of cache lines apart, so that a column does not crowd one set.
func (p *plan) pitch(cols int) int {
	if cols*p.size < 256 {
		return cols
	}
	return (array.Ceil(cols*p.size, 64) | 1) * 64 / p.size
}

// distinct returns how many of count matrices of m differ.
func distinct(m Matrix, count int) int {
	if m.Batch == 0 {
		return 1
	}
	return count
}

// stage converts matrices to contiguous rows in Work, pitch elements apart.
func (p *plan) stage(w *parallel.Worker, m Matrix, count, rows, cols, pitch int) Matrix {
	count = distinct(m, count)
	staged := p.scratch(w, count, rows, pitch)
	convert(w, p.reading(&m), staged, m, count, rows, cols)
	if count == 1 {
		staged.Batch = 0
	}
	return staged
}

func convert(w *parallel.Worker, c strided.Conversion, dst, src Matrix, count, rows, cols int) {
	c.Apply(w, dst.Data, src.Data, array.Nest{
		array.Over(count, dst.Batch, src.Batch), array.Over(rows, dst.Row, src.Row), array.Over(cols, dst.Col, src.Col)})
}

// Convert copies rows × cols elements from src to dst, rounding them to via on the way.
func Convert(w *parallel.Worker, dst, src Matrix, rows, cols int, via array.DType) {
	convert(w, strided.Conversion{From: src.Type, Via: via, To: dst.Type.DType}, dst, src, 1, rows, cols)
}

// Dense returns src with contiguous rows in the dtype of buf: where it lies if it
// can, and otherwise converted into buf.
func Dense(w *parallel.Worker, buf, src Matrix, rows, cols int, via array.DType) Matrix {
	c := strided.Conversion{From: src.Type, Via: via, To: buf.Type.DType}
	if (src.Col == buf.Col || cols == 1) && c.Trivial() {
		src.Col = buf.Col
		return src
	}
	convert(w, c, buf, src, 1, rows, cols)
	return buf
}

// A complex product is a real one of twice the depth and width. A's elements
// are pairs of reals as they lie, and so are C's; B gives each element z the
// 2×2 block that multiplies by z, whose rows are z and iz.

// bindPanels points b at the depth × cols matrices m, packed if need be: into room, or into
// new scratch if that is nil.
func (p *plan) bindPanels(w *parallel.Worker, b *simd.Block, m Matrix, depth, cols int, room unsafe.Pointer) {
	panel := p.arith.Panel / p.parts
	if !p.stageB {
		b.B, b.BBatch, b.BStep, b.BPanel = m.Data, m.Batch, m.Row, panel*p.size
		if p.streamB {
			b.Flags |= simd.StreamB
		}
		if b.BAhead = 4 * b.BPanel; depth*cols*p.size <= simd.L1 {
			b.BAhead = max(depth*m.Row, streamBytes/8) // the same place in the next block
		}
		return
	}
	count, width := distinct(m, b.Batch), min(cols, panel)
	b.BPanel = panel * p.size
	if depth <= shallow { // one wide panel, whose rows are long enough to copy well
		panel, width = cols, p.pitch(cols)
	}
	if width*p.parts > p.arith.Lanes {
		width = array.RoundUp(width*p.parts, max(p.arith.Lanes, p.parts)) / p.parts
	}
	b.BStep = width * p.size
	panels, bytes := array.Ceil(cols, panel), depth*p.parts*b.BStep
	if panels > 1 {
		b.BPanel = bytes
	}
	if room == nil {
		room = w.Alloc(count * panels * bytes)
	}
	b.B, b.BBatch = room, min(count-1, 1)*panels*bytes
	packed := Matrix{b.B, p.Work.Type(), p.parts * b.BStep, p.size, b.BBatch}
	pack(w, p.reading(&m), packed, m, count, depth, cols, panel)
	if p.parts > 1 {
		p.arith.Maps[simd.TimesI](simd.Elementwise{A: b.B, C: unsafe.Add(b.B, b.BStep),
			M: count * panels * depth, N: 2 * width, ARow: packed.Row, CRow: packed.Row})
	}
}

// Pack copies depth × cols elements of src into the panels that a tile reads.
// dst describes the first panel, whose rows are full.
func Pack(w *parallel.Worker, dst, src Matrix, depth, cols int, via array.DType) {
	c := strided.Conversion{From: src.Type, Via: via, To: dst.Type.DType}
	pack(w, c, dst, src, 1, depth, cols, dst.Row/dst.Col)
}

func pack(w *parallel.Worker, c strided.Conversion, dst, src Matrix, count, depth, cols, panel int) {
	full := cols / panel
	if full > 0 {
		c.Apply(w, dst.Data, src.Data, array.Nest{array.Over(count, dst.Batch, src.Batch),
			array.Over(full, depth*dst.Row, panel*src.Col), array.Over(depth, dst.Row, src.Row), array.Over(panel, dst.Col, src.Col)})
	}
	if rest := cols - full*panel; rest > 0 {
		convert(w, c, dst.From(full*depth, 0), src.From(0, full*panel), count, depth, rest)
	}
}

// bindColumns points b at the columns of B, which are the rows of m.
func (p *plan) bindColumns(w *parallel.Worker, b *simd.Block, m Matrix, cols, depth int) {
	count := distinct(m, b.Batch)
	if p.stageB {
		m = p.stage(w, m, count, cols, depth, depth*p.parts)
	}
	b.B, b.BBatch, b.BPanel = m.Data, m.Batch, m.Row/p.parts
	if p.parts > 1 { // the columns of z's block are its conjugate, and i times that
		s := simd.Elementwise{A: m.Data, C: m.Data, M: count * cols, N: 2 * depth, ARow: m.Row, CRow: m.Row}
		p.arith.Maps[simd.Conjugate](s)
		s.C = unsafe.Add(m.Data, b.BPanel)
		p.arith.Maps[simd.TimesI](s)
	}
}
