package pairwise

import (
	"unsafe"

	"gokern/internal/gemm"
	"gokern/internal/simd"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// A Window is some consecutive rows of a matrix, with what has been prepared of them.
type Window struct {
	First, Len int
	End        int // if set, it will slide on up to this row

	// InPlace has a tile read these rows where they lie, even if they are not contiguous.
	// It suits few, short rows in the working dtype, such as a leaf has.
	InPlace bool

	// Rows is all that can be shown. If only some are Chosen, those that are shown are gathered
	// when they are first read, which needs MakeRoom.
	Rows gemm.Rows

	tiler      *Tiler
	gathered   gemm.Matrix
	isGathered bool
	lanes      bool // the rows lie across the lanes of a tile
	version    int  // counts the moves
	sliding    bool // it has just moved on to the next rows, and no tile has looked further ahead
	cache      [2]prepared

	// A formula's values for each row, which hold while measured does.
	measured      bool
	pivots, means []float64 // what correlation subtracts
	scales        []float64
	sums          []float64   // of the coordinates, or of their bits
	norms         gemm.Vector // the squared lengths of the centred rows
}

// prepared is the coordinates from k on of a window's rows, in some form.
type prepared struct {
	form   *form
	k      int
	memory unsafe.Pointer
	panel  int // the bytes from one to the next, if it is in panels
	gemm.Matrix
}

func (s *Window) allocate(t *Tiler, rows int) {
	s.tiler = t
	values := parallel.Make[float64](t.w, 4*rows)
	s.pivots, s.means, s.scales, s.sums = values[:rows], values[rows:2*rows], values[2*rows:3*rows], values[3*rows:]
	s.norms = t.vector(rows)
	slots := s.cache[:1]
	if t.Weights != nil || t.expands { // only these have a second form
		slots = s.cache[:]
	}
	for i := range slots {
		slots[i].memory = t.w.Alloc(rows * t.depth * t.Work.Size())
	}
}

// Bind turns to another matrix, of which nothing is shown yet.
func (s *Window) Bind(m gemm.Matrix) { s.Rows.Matrix, s.Len = m, 0 }

// MaxGathered is the most elements in a row that a window can gather.
const MaxGathered = maxDepth

// MakeRoom readies the window to gather rows like those of m, and returns how many it can show then.
func (s *Window) MakeRoom(m gemm.Matrix, most int) int {
	t, bytes := s.tiler, max(s.tiler.Columns()*m.Type.Size, 1)
	most = min(most, max(simd.L2/2/bytes/t.Arith.Panel, 1)*t.Arith.Panel)
	s.gathered = gemm.Matrix{Data: t.w.Alloc(most * bytes), Type: m.Type, Row: bytes, Col: m.Type.Size}
	return most
}

// shown returns the rows from First on.
func (s *Window) shown() gemm.Matrix {
	if s.Rows.Chosen == nil {
		return s.Rows.From(s.First, 0)
	}
	if !s.isGathered {
		s.Rows.Read(s.tiler.w, s.gathered, s.First, s.Len, s.tiler.Columns(), array.Auto)
		s.isGathered = true
	}
	return s.gathered
}

// Show moves the window to the n rows from first on.
func (s *Window) Show(first, n int) {
	if first != s.First || n != s.Len {
		s.sliding = s.Len > 0 && first == s.First+s.Len
		s.First, s.Len, s.measured, s.isGathered = first, n, false, false
		s.forget()
		s.version++
	}
}

// forget drops what has been prepared of the rows.
func (s *Window) forget() { s.cache[0].form, s.cache[1].form = nil, nil }

// A piece is cols coordinates, from k on, of rows rows of a window, from i on.
type piece struct {
	window           *Window
	i, rows, k, cols int
}

func (p piece) source() gemm.Matrix { return p.window.shown().From(p.i, p.k) }
