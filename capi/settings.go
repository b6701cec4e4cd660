package main

// #include "entry.h"
import "C"

import (
	_ "embed"
	"strconv"
	"strings"
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/isa"
	"gokern/pkg/parallel"
)

//go:embed VERSION
var version string

func configure(s *C.gk_settings) error {
	reserveThreads(0, 0)
	parallel.SetLimiter(admitWorkers)

	if name := C.GoString(s.isa); name != "" {
		if err := isa.Use(name); err != nil {
			return array.BadValue.Errorf("GOKERN_ISA: %v", err)
		}
	}
	if s.threads != 0 {
		return parallel.SetThreads(int(s.threads))
	}
	if value := C.GoString(s.num_threads); value != "" {
		n, ok := parseThreads(value)
		if !ok {
			return array.BadValue.Errorf("GOKERN_NUM_THREADS is %q; choose a whole number from 1 to %d", value, parallel.MaxThreads)
		}
		return parallel.SetThreads(n)
	}
	// OpenMP takes a count for each level of nesting. The variable is not ours,
	// so a value that we cannot use is no error.
	outermost, _, _ := strings.Cut(C.GoString(s.omp_threads), ",")
	if n, ok := parseThreads(outermost); ok {
		return parallel.SetThreads(n)
	}
	return nil
}

func parseThreads(text string) (n int, ok bool) {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	return n, err == nil && 1 <= n && n <= parallel.MaxThreads
}

func info(out *C.gk_info) error {
	full := C.gk_info{size: out.size, threads: C.int64_t(parallel.Threads())}
	setText(full.version[:], strings.TrimSpace(version))
	setText(full.isa[:], isa.Active())
	setText(full.supported_isas[:], strings.Join(isa.Supported(), " "))
	if uintptr(out.size) > unsafe.Offsetof(full.cuda) {
		setText(full.cuda[:], describeDevices())
	}
	return copySized(out, &full, out.size, "info")
}

// copySized copies the first size bytes of a structure that begins with its size.
func copySized[T any](dst, src *T, size C.size_t, name string) error {
	if size < C.sizeof_size_t {
		return array.BadValue.Errorf("%s.size is %d; set it to the size of the structure", name, size)
	}
	n := min(uintptr(size), unsafe.Sizeof(*dst))
	copy(unsafe.Slice((*byte)(unsafe.Pointer(dst)), n), unsafe.Slice((*byte)(unsafe.Pointer(src)), n))
	return nil
}
