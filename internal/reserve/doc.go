// Package reserve keeps address space and threads for the Go runtime, which ends
// the process when the system refuses it either.
//
// With cgo, the runtime asks the C library for both. Importing this package has
// the linker send those requests through its C files, which meet them
// from what was set aside while a refusal could still be handled. That takes
// Linux. Elsewhere nothing is reserved.
//
// On macOS too, it counts the runtime's threads, so that they keep no process alive.
package reserve
