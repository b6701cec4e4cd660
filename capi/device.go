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
)

type deviceOperation interface {
	Plan(out *array.View) (array.Plan, error)
	Run(ctx *cuda.Context, out *array.View) error
}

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

func (f *frame) deviceContext() *cuda.Context {
	return &cuda.Context{
		Device: int(f.device.index),
		// A stream may be 1 or 2, which must never be on Go's stack as a pointer.
		Stream:         *(*uintptr)(unsafe.Pointer(&f.c.stream)),
		Workspace:      uintptr(f.c.workspace),
		WorkspaceBytes: len(f.context.Workspace),
		Scanned:        (*int)(unsafe.Pointer(f.c.scanned)),
	}
}

// performOnDevice plans or runs the twin of a CPU operation.
func (f *frame) performOnDevice(cpu any) error {
	var op deviceOperation
	switch cpu := cpu.(type) {
	case nonzero.Count:
		op = cuda.Count(cpu)
	case nonzero.Find:
		op = cuda.Find(cpu)
	case mask.Select:
		op = cuda.Select(cpu)
	case mask.Scatter:
		op = cuda.Scatter(cpu)
	case distance.All:
		op = cuda.All(cpu)
	case distance.Gradient:
		op = cuda.Gradient(cpu)
	case matmul.Product:
		op = cuda.Product(cpu)
	}
	if !f.planning() {
		return op.Run(f.deviceContext(), f.view(f.call.out, "out"))
	}
	return f.setPlan(op.Plan(f.optional(f.call.out, "out")))
}

func (f *frame) nearestOnDevice(op cuda.Nearest, distances, indices *array.View) error {
	if !f.planning() {
		return op.Run(f.deviceContext(), distances, indices)
	}
	return f.setPlan(op.Plan(distances, indices))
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
