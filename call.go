package gokern

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/operation"
	"gokern/pkg/parallel"
)

// A call takes one operation through its steps: prepare, allocate each result, run.
// It keeps the first error, after which the steps do nothing.
type call struct {
	ctx context.Context
	err error

	resources parallel.Context
	prepared  operation.Call
	count     int // the length of the axis that depends on the elements
	out       operation.Results
	reads     any // what must outlast the call, as it owns memory that is not Go's
}

func begin(ctx context.Context) *call {
	c := &call{ctx: ctx}
	if ctx == nil {
		c.err = parallel.ErrNoContext
	} else if ctx.Done() != nil {
		c.resources.Poll = func() bool { return ctx.Err() != nil }
	}
	return c
}

var errInterrupted = array.Interrupted.Errorf("interrupted")

// fail records err, unless it is nil or not the first.
func (c *call) fail(err error) {
	if errors.Is(err, errInterrupted) {
		err = c.ctx.Err()
	}
	if c.err == nil {
		c.err = err
	}
}

// alive reports whether the next step should be taken.
func (c *call) alive() bool {
	if c.err == nil {
		c.err = c.ctx.Err()
	}
	return c.err == nil
}

// prepare checks op, and does all that must come before its results are allocated.
func (c *call) prepare(op operation.Operation) {
	if !c.alive() {
		return
	}
	if c.prepared, c.err = op.Prepare(nil, c.out); c.err != nil {
		return
	}
	c.resources.Workspace = alignedBytes(c.prepared.Result(0).Workspace)
	var err error
	c.count, err = c.prepared.Count(&c.resources)
	c.fail(err)
}

// alignedBytes returns n bytes that are aligned to 8.
func alignedBytes(n int) []byte {
	words := make([]uint64, array.Ceil(n, 8))
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(words))), n)
}

// allocate returns result i of a prepared call, for run to fill.
func allocate[T Element](c *call, i int) Array[T] {
	if !c.alive() {
		return Array[T]{}
	}
	plan := c.prepared.Result(i)
	shape := slices.Clone(plan.Shape)
	if plan.Scanned {
		shape[plan.ScanAxis] = c.count
	}
	if _, c.err = array.ResultBytes(plan.Type, shape); c.err != nil {
		return Array[T]{}
	}
	result := Array[T]{make([]T, array.Product(shape...)), shape}
	if c.out[i] = result.view(c, "the result"); c.out[i].Type != plan.Type {
		c.fail(array.Internal.Errorf("the result is %v, not %v", plan.Type.DType, c.out[i].Type.DType))
	}
	return result
}

// finish runs the call, which fills the arrays in result. It returns that, or zero and the error.
func finish[R any](c *call, result R) (R, error) {
	if c.alive() {
		c.fail(c.prepared.Run(&c.resources, c.out))
		runtime.KeepAlive(c.reads)
	}
	if c.err != nil {
		var zero R
		return zero, c.err
	}
	return result, nil
}

// perform takes all the steps of an operation that has one result.
func perform[T Element](c *call, op operation.Operation) (Array[T], error) {
	c.prepare(op)
	return finish(c, allocate[T](c, 0))
}
