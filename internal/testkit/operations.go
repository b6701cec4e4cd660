package testkit

import (
	"slices"
	"testing"

	"gokern/pkg/array"
	"gokern/pkg/operation"
	"gokern/pkg/parallel"
)

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Context returns a context whose workspace has just the bytes that p asks for, all junk.
func (a *Arena) Context(p array.Plan) *parallel.Context {
	for {
		if ctx := (&parallel.Context{Workspace: a.Bytes(p.Workspace)}); ctx.Check(p.Workspace) == nil {
			return ctx
		}
	}
}

// Perform takes op through its steps on so many threads, or on all if that is 0. It fills the
// results that are given, or else new ones in some layout, and returns them.
func (a *Arena) Perform(op operation.Operation, threads int, given ...*array.View) (out operation.Results) {
	a.t.Helper()
	copy(out[:], given)
	call, err := op.Prepare(nil, out)
	Must(a.t, err)
	ctx := a.Context(*call.Result(0))
	ctx.MaxThreads = threads
	count, err := call.Count(ctx)
	Must(a.t, err)
	for i := len(given); call.Result(i) != nil; i++ {
		p := call.Result(i)
		shape := slices.Clone(p.Shape)
		if p.Scanned {
			shape[p.ScanAxis] = count
		}
		out[i] = a.View(p.Type, shape...)
	}
	call, err = op.Prepare(nil, out) // anew, as the C driver does
	Must(a.t, err)
	Must(a.t, call.Run(ctx, out))
	return out
}

// Run returns the first result of op.
func (a *Arena) Run(op operation.Operation) *array.View {
	a.t.Helper()
	return a.Perform(op, 0)[0]
}
