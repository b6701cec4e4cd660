package testkit

import (
	"testing"

	"gokern/pkg/array"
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

// An Operation has one result, whose shape its plan knows.
type Operation interface {
	Plan(out *array.View) (array.Plan, error)
	Run(ctx *parallel.Context, out *array.View) error
}

// Run returns the result of op, in some layout.
func (a *Arena) Run(op Operation) *array.View {
	a.t.Helper()
	p, err := op.Plan(nil)
	Must(a.t, err)
	out := a.View(p.Type, p.Shape...)
	Must(a.t, op.Run(a.Context(p), out))
	return out
}
