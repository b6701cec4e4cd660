package main

// #include "entry.h"
import "C"

import (
	"fmt"
	"strings"
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/cuda"
	"gokern/pkg/distance"
	"gokern/pkg/mask"
	"gokern/pkg/matmul"
	"gokern/pkg/nonzero"
	"gokern/pkg/operation"
	"gokern/pkg/parallel"
)

// place takes the call's device from its first array, and holds the others to it.
func (f *frame) place(device C.gk_device, name string) {
	if device._type == C.GK_DEVICE_CPU {
		device.index = 0
	}
	switch {
	case device._type != C.GK_DEVICE_CPU && device._type != C.GK_DEVICE_CUDA:
		panic(array.BadDevice.Errorf("%s is on the unknown device type %d", name, device._type))
	case f.used > 0 && device != f.device:
		panic(array.BadDevice.Errorf("%s is on %s, but the arrays before it are on %s", name, deviceName(device), deviceName(f.device)))
	case f.used == 0 && device._type == C.GK_DEVICE_CUDA:
		if err := cuda.CheckDevice(int(device.index)); err != nil {
			panic(err)
		}
	}
	f.device = device
}

func deviceName(device C.gk_device) string {
	if device._type == C.GK_DEVICE_CPU {
		return "the CPU"
	}
	return fmt.Sprintf("cuda:%d", device.index)
}

func (f *frame) onDevice() bool { return f.device._type != C.GK_DEVICE_CPU }

// A deviceCall is the twin, on a GPU, of a prepared operation.
type deviceCall struct {
	frame *frame
	plans [operation.MaxResults]array.Plan
	mask  *array.View // what Count scans, or nil
	run   func(ctx *cuda.Context, out operation.Results) error
}

// A deviceOperation has one result.
type deviceOperation interface {
	Plan(out *array.View) (array.Plan, error)
	Run(ctx *cuda.Context, out *array.View) error
}

func (f *frame) prepareOnDevice(cpu operation.Operation) (operation.Call, error) {
	c := &deviceCall{frame: f}
	var op deviceOperation
	var err error
	switch cpu := cpu.(type) {
	case nonzero.Count:
		op = cuda.Count(cpu)
	case nonzero.Find:
		op, c.mask = cuda.Find(cpu), cpu.A
	case mask.Select:
		op, c.mask = cuda.Select(cpu), cpu.Mask
	case mask.Scatter:
		op, c.mask = cuda.Scatter(cpu), cpu.Mask
	case distance.All:
		op = cuda.All(cpu)
	case distance.Gradient:
		op = cuda.Gradient(cpu)
	case matmul.Affine:
		op = cuda.Affine(cpu)
	case distance.KNearest:
		c.run = func(ctx *cuda.Context, out operation.Results) error {
			return cuda.KNearest(cpu).Run(ctx, out[0], out[1])
		}
		c.plans[0], err = cuda.KNearest(cpu).Plan(f.out[0], f.out[1])
		c.plans[1] = array.Plan{Type: array.Int64.Type(), Shape: c.plans[0].Shape}
		return c, err
	default:
		return nil, array.Unsupported.Errorf("there is no CUDA kernel for this operation; move the arrays to the CPU")
	}
	c.run = func(ctx *cuda.Context, out operation.Results) error { return op.Run(ctx, out[0]) }
	c.plans[0], err = op.Plan(f.out[0])
	return c, err
}

func (c *deviceCall) Result(i int) *array.Plan { return &c.plans[i] }

func (c *deviceCall) context() *cuda.Context {
	f := c.frame
	return &cuda.Context{Device: int(f.device.index), Stream: f.stream, Scanned: f.scanned,
		Workspace: uintptr(unsafe.Pointer(unsafe.SliceData(f.context.Workspace))), WorkspaceBytes: len(f.context.Workspace)}
}

func (c *deviceCall) Count(*parallel.Context) (count int, err error) {
	switch {
	case c.mask == nil:
		return 0, nil
	case c.frame.todo&C.GK_NO_COUNT != 0:
		return 0, cuda.Scan(c.context(), c.mask, nil)
	}
	err = cuda.Scan(c.context(), c.mask, &count)
	return count, err
}

func (c *deviceCall) Run(_ *parallel.Context, out operation.Results) error {
	return c.run(c.context(), out)
}

// describeDevices lists the GPUs, or says why there are none.
func describeDevices() string {
	names, err := cuda.Devices()
	if err != nil {
		return err.Error()
	}
	for i, name := range names {
		names[i] = fmt.Sprintf("cuda:%d %s", i, name)
	}
	return strings.Join(names, ", ")
}
