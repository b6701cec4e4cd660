// Package reserve keeps address space and threads for the Go runtime, which ends
// the process when the system refuses it either.
//
// With cgo, the runtime asks the C library for both. Importing this package has
// the linker send those requests through its C files, which meet them
// from what was set aside while a refusal could still be handled.
package reserve

/*
#cgo LDFLAGS: -Wl,--wrap=mmap -Wl,--wrap=malloc -Wl,--wrap=free -Wl,--wrap=pthread_create
#include "reserve.h"
*/
import "C"

// Threads starts idle threads until the runtime has n, those in use included. It
// reports whether the system allowed that many.
func Threads(n int) bool { return bool(C.reserve_threads(C.int(n))) }

// Fits reports whether the process could map bytes more.
func Fits(bytes int) bool { return bool(C.reserve_fits(C.size_t(bytes))) }
