// Package startup gives the Go runtime an environment of its own.
//
// The loader hands a library the vector that the process started with: arguments,
// environment and auxiliary values. The runtime reads GOGC, GOMEMLIMIT, GODEBUG
// and others from it, and aborts if it dislikes one. Those are meant for Go
// programs, so vector.c builds another vector, and package entry starts the runtime
// on that. The process's own environment is never changed.
package startup

// extern char *gokern_start_vector[];
import "C"

import _ "gokern/capi/internal/startup/entry"

// This use tells the linker that the symbol, which the assembly names, comes from C.
var _ = &C.gokern_start_vector
