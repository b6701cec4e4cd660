//go:build linux && !gokern_posix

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
