package array

import (
	"fmt"
	"strconv"
	"strings"
)

// A Code classifies an error. The values are the C ABI's statuses.
type Code int32

// The codes.
const (
	BadValue    Code = iota + 1 // a pointer, size, shape, option or workspace
	BadType                     // a dtype that is unknown or that the operation lacks
	BadAxis                     // an axis out of range
	BadMask                     // a mask that does not fit its array
	NoMemory                    // more bytes than could be allocated
	Singular                    // a matrix that is singular, or not positive definite
	Interrupted                 // the context's Poll asked to stop
	Fault                       // an array's memory is not mapped
	BadDevice                   // a device that is unavailable
	_                           // the C front's failure to load
	Internal                    // a bug in gokern
	Driver                      // the CUDA driver or cuBLAS failed
	Unsupported                 // a valid call that has no device kernel
	BadKey                      // an id that no live point of an index has
)

// Error is the type of every error that gokern returns.
type Error struct {
	Code    Code
	Message string
}

func (e *Error) Error() string { return e.Message }

// Is reports whether target is an Error of the same code, for errors.Is.
func (e *Error) Is(target error) bool {
	other, ok := target.(*Error)
	return ok && other.Code == e.Code
}

// Errorf returns an Error of code c.
func (c Code) Errorf(format string, args ...any) error {
	return &Error{c, fmt.Sprintf(format, args...)}
}

// Tuple formats a shape as Python would.
func Tuple(shape []int) string {
	parts := make([]string, len(shape))
	for i, n := range shape {
		parts[i] = strconv.Itoa(n)
	}
	if len(parts) == 1 {
		return "(" + parts[0] + ",)"
	}
	return "(" + strings.Join(parts, ", ") + ")"
}
