//go:build linux || darwin

package reserve

// #include "exit.h"
import "C"

// NoteCaller records that the calling thread is the host's. The process ends when the
// host has none left, whatever threads the runtime has. Signals must be blocked.
func NoteCaller() { C.exit_watch_add_caller() }
