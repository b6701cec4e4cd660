package main

// #include "entry.h"
import "C"

import (
	"fmt"
	"strings"

	"gokern/pkg/array"
	"gokern/pkg/cuda"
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
