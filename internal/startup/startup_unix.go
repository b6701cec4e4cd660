//go:build unix

package startup

// char **gokern_start_vector(void);
import "C"

import _ "gokern/internal/startup/entry"

// This use tells the linker that the symbol, which the assembly names, comes from C.
var _ = C.gokern_start_vector

// ReadyThread makes room on the calling thread's goroutine stack for the host's signal
// handlers. One that lacks SA_ONSTACK runs there if it interrupts a call.
func ReadyThread() { largeFrame(false) }

// largeFrame grows the stack by being called, and need not touch the memory.
//
//go:noinline
func largeFrame(touch bool) {
	if touch {
		var room [96 << 10]byte
		keep(&room[0])
	}
}

//go:noinline
func keep(*byte) {}
