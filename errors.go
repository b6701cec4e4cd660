package gokern

import "gokern/pkg/array"

// The kinds of error, for errors.Is. An error's own message names the argument at fault.
var (
	ErrValue    = array.BadValue.Errorf("gokern: bad shape, size or option")
	ErrAxis     = array.BadAxis.Errorf("gokern: axis out of range")
	ErrMask     = array.BadMask.Errorf("gokern: the mask does not fit its array")
	ErrSingular = array.Singular.Errorf("gokern: the covariance has no inverse")
	ErrFault    = array.Fault.Errorf("gokern: an array's memory is not mapped")
	ErrInternal = array.Internal.Errorf("gokern: internal error")

	// ErrTooLarge is for a result that no machine could hold. One that only exceeds this
	// machine's memory ends the program, as any allocation in Go would.
	ErrTooLarge = array.NoMemory.Errorf("gokern: the result is too large")
)
