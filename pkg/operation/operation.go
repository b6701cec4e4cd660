// Package operation is the protocol that every operation follows. The C ABI and
// package gokern drive all of them through it.
//
// A call is prepared once, which checks its arguments and plans its results. The
// caller then allocates the workspace, has the call count whatever a result's length
// depends on, allocates the results, and runs it.
package operation

import (
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// MaxResults is the most results that an operation has.
const MaxResults = 3

// Results are the arrays that a call fills. Those that it does not have, or that
// do not exist yet, are nil.
type Results [MaxResults]*array.View

// An Operation is the arguments of a call.
type Operation interface {
	// Prepare checks the arguments, and those of out that exist. It reads no
	// element of an array. The call lasts until arena, which may be nil, is reset.
	Prepare(arena *array.Arena, out Results) (Call, error)
}

// A Call is a prepared Operation. It runs at most once.
type Call interface {
	// Result describes a result, or is nil beyond the last. The first also has
	// the workspace and the cost of the whole call.
	Result(i int) *array.Plan

	// Count makes the pass over the inputs that must come before Run, if there is
	// one, and returns the length of the results' ScanAxis. It leaves all that Run
	// needs in the workspace, so that may belong to the same Operation prepared anew.
	Count(ctx *parallel.Context) (int, error)

	// Run fills the results: those that Prepare checked, or else new arrays of the
	// planned shapes and types.
	Run(ctx *parallel.Context, out Results) error
}

// Single is embedded in a Call that has one result. By itself it counts nothing.
type Single struct{ array.Plan }

// Result is that of Call.
func (s *Single) Result(i int) *array.Plan {
	if i > 0 {
		return nil
	}
	return &s.Plan
}

// Count is that of Call.
func (*Single) Count(*parallel.Context) (int, error) { return 0, nil }
