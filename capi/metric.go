package main

// #include "entry.h"
import "C"

import (
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/distance"
)

// metric returns a Metric that points to the caller's memory. Preparing an operation resolves it.
func metric(name *C.char, p *C.double) distance.Metric {
	m := distance.Metric{P: (*float64)(p)}
	if name == nil {
		return m
	}
	length := 0
	for *(*byte)(unsafe.Add(unsafe.Pointer(name), length)) != 0 {
		length++
	}
	if length == 0 {
		panic(array.BadValue.Errorf("the metric's name is empty"))
	}
	m.Name = unsafe.String((*byte)(unsafe.Pointer(name)), length)
	return m
}

func describeMetric(m *C.gk_metric, out *C.gk_metric_info) error {
	d, err := metric(m.name, m.p).Describe()
	if err != nil {
		return err
	}
	full := C.gk_metric_info{size: out.size, p: C.double(d.P), error32: C.double(d.Error32), error64: C.double(d.Error64)}
	if full.wide_columns = C.int64_t(d.WideColumns); d.Absolute {
		full.absolute = 1
	}
	if d.Wide {
		full.wide = 1
	}
	setText(full.name[:], d.Name)
	return copySized(out, &full, out.size, "info")
}
