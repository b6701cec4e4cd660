// Package inbounds checks that pointer arithmetic stays within its array.
//
// An array may be Go's own memory. The collector takes a pointer beyond its end, even
// one that is never followed, for a pointer to the next object, and aborts the process
// if that is free. `make test-pointers` runs the tests with Add in place of unsafe.Add.
package inbounds

import (
	"log"
	"runtime/debug"
	"sync"
	"unsafe"
)

const pageBytes = 4096

type span struct{ first, end uintptr }

var spans sync.Map // by page number

// Track has Add watch b, which must share no page with other memory, until forget is called.
// An empty b counts as one byte, as in Go's heap.
func Track(b []byte) (forget func()) {
	first := uintptr(unsafe.Pointer(unsafe.SliceData(b)))
	s := span{first, first + uintptr(max(len(b), 1))}
	for page := s.first / pageBytes; page*pageBytes < s.end; page++ {
		spans.Store(page, s)
	}
	return func() {
		for page := s.first / pageBytes; page*pageBytes < s.end; page++ {
			spans.Delete(page)
		}
	}
}

// Add is unsafe.Add, but ends the process if the sum leaves tracked memory.
func Add[I int | uint | int64 | uintptr](p unsafe.Pointer, offset I) unsafe.Pointer {
	if found, ok := spans.Load(uintptr(p) / pageBytes); ok {
		s := found.(span)
		if sum := uintptr(p) + uintptr(offset); sum < s.first || sum >= s.end {
			log.Fatalf("a pointer to byte %d of %d\n%s", int(sum-s.first), s.end-s.first, debug.Stack())
		}
	}
	return unsafe.Add(p, offset)
}
