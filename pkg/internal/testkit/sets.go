package testkit

import (
	"slices"
	"testing"

	"gokern/pkg/array"
	"gokern/pkg/internal/simd"
	"gokern/pkg/isa"
	"gokern/pkg/parallel"
)

// OnEverySet runs test with each kernel set that the CPU has, on three threads.
// The fastest set keeps this CPU's cache sizes, and the others get extreme ones.
func OnEverySet(t *testing.T, test func(t *testing.T, a *Arena)) {
	defer func(set string, threads, l1, l2 int) {
		simd.L1, simd.L2 = l1, l2
		Must(t, isa.Use(set))
		Must(t, parallel.SetThreads(threads))
	}(isa.Active(), parallel.Threads(), simd.L1, simd.L2)
	Must(t, parallel.SetThreads(3))
	caches := [][2]int{{simd.L1, simd.L2}, {32 << 10, 256 << 10}, {64 << 10, 2 << 20}}
	for _, set := range slices.Backward(isa.Supported()) {
		simd.L1, simd.L2, caches = caches[0][0], caches[0][1], caches[1:]
		Must(t, isa.Use(set))
		t.Run(set, func(t *testing.T) { test(t, NewArena(t)) })
	}
}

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
