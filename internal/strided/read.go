package strided

import (
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// Read is the function Read, with a conversion.
func (c Conversion) Read(w *parallel.Worker, dst, src unsafe.Pointer, nest array.Nest, lo, hi int) {
	defer w.Release(w.Mark())
	r, n := c.route(w), hi-lo
	if at, run := nest.Run(lo, hi); run.N == n && run.A == c.From.Size && !c.From.Swapped {
		r.convert(dst, unsafe.Add(src, at.A), n)
		return
	}
	gathered := w.Alloc(n * c.From.Size)
	Read(gathered, src, c.From.Size, nest, lo, hi)
	if c.From.Swapped {
		swap(gathered, n*c.From.Size, c.From.DType.Part().Size())
	}
	r.convert(dst, gathered, n)
}
