package main

// #include "entry.h"
import "C"

import (
	_ "embed"
	"runtime"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/isa"
	"gokern/pkg/parallel"
)

//go:embed VERSION
var version string

func configure(s *C.gk_settings) error {
	// The first timer opens the runtime's descriptors. That must happen now, while
	// the front keeps them off 0 to 2.
	time.AfterFunc(time.Hour, func() {}).Stop()

	runtime.SetDefaultGOMAXPROCS() // the GOMAXPROCS variable is meant for Go programs
	cores := min(runtime.GOMAXPROCS(0), parallel.MaxThreads)
	staff(0, 0)
	parallel.SetLimiter(staff)

	if name := C.GoString(s.isa); name != "" {
		if err := isa.Use(name); err != nil {
			return array.BadValue.Errorf("GOKERN_ISA: %v", err)
		}
	}
	name, value := "GOKERN_NUM_THREADS", C.GoString(s.num_threads)
	if value == "" {
		// OpenMP takes a count for each level of nesting.
		name = "OMP_NUM_THREADS"
		value, _, _ = strings.Cut(C.GoString(s.omp_threads), ",")
	}
	switch {
	case s.threads != 0:
		return parallel.SetThreads(int(s.threads))
	case value == "":
		return parallel.SetThreads(cores)
	}
	if n, err := strconv.Atoi(strings.TrimSpace(value)); err != nil || parallel.SetThreads(n) != nil {
		return array.BadValue.Errorf("%s is %q; choose a whole number from 1 to %d", name, value, parallel.MaxThreads)
	}
	return nil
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
