package main

import (
	"bytes"
	"testing"
	"unsafe"

	"gokern/pkg/array"
)

// A test cannot import "C", so it declares gokern.h and entry.h as a foreign client would.

type (
	cArray struct {
		data           unsafe.Pointer
		dtype          array.DType
		ndim           int32
		shape, strides *int
		itemsize       int
		flags          uint64
		device         [2]int32
	}
	cContext struct {
		size           uintptr
		workspace      unsafe.Pointer
		workspaceBytes int
		_              uintptr // stream
		maxThreads     int
		poll           unsafe.Pointer
		_              [2]uintptr // poll_arg and scanned
	}
	cPlan struct {
		dtype                          array.DType
		ndim                           int32
		workspaceBytes, cost, scanAxis int
		shape                          [array.MaxDims]int
	}
	cCall struct {
		op      int32
		status  array.Code
		context *cContext
		args    unsafe.Pointer
		out     *cArray
		result  unsafe.Pointer
		message *[1024]byte
	}

	countArgs struct {
		a               *cArray
		axes            *int
		naxes, keepdims int32
	}
	nonzeroArgs struct {
		a          *cArray
		size, fill int
		form       int32
	}
	maskArgs struct {
		a, mask    *cArray
		axis, size int
		fill       unsafe.Pointer
	}
	cdistArgs struct {
		xa, xb   *cArray
		metric   *byte
		p        *float64
		w, v, vi *cArray
		dtype    array.DType
	}
	gradientArgs struct {
		xa, xb, weights, distances *cArray
		p                          float64
	}
	nearestArgs struct {
		queries, points *cArray
		k               int
		metric          *byte
		p               *float64
	}
	matmulArgs struct {
		a, b  *cArray
		dtype array.DType
	}
)

const (
	opScan = 4 + iota
	opCount
	opNonzero
	opMask
	opScatter
	opCdist
	opGradient
	opNearest
	opMatmul
	opPlan = 256
)

const ok array.Code = 0

// Nor can a test make a C function, so here any poll is one that asks to stop.
func init() {
	frames.New = func() any { return &frame{poll: func() bool { return true }} }
}

// enter makes a call as the front does. It returns nil, or the status and the message.
func enter(call cCall) *array.Error {
	call.message = new([1024]byte)
	pass(gokern_enter, unsafe.Pointer(&call))
	if call.status == ok {
		return nil
	}
	message, _, _ := bytes.Cut(call.message[:], []byte{0})
	return &array.Error{Code: call.status, Message: string(message)}
}

func pass[T any](f func(*T), p unsafe.Pointer) { f((*T)(p)) }

func describe(v *array.View) *cArray {
	a := &cArray{data: v.Data, dtype: v.Type.DType, ndim: int32(len(v.Shape)), itemsize: v.Type.Size,
		shape: unsafe.SliceData(v.Shape), strides: unsafe.SliceData(v.Strides)}
	if v.Type.Swapped {
		a.flags = 1
	}
	return a
}

func TestTheClientHasTheHeadersLayout(t *testing.T) {
	var f frame
	if unsafe.Sizeof(cCall{}) != unsafe.Sizeof(*f.call) || unsafe.Sizeof(cContext{}) != unsafe.Sizeof(f.c) ||
		unsafe.Sizeof(cArray{}) != unsafe.Sizeof(*f.call.out) || names[opScan] != "scan" || names[opMatmul] != "batched_matmul" {
		t.Error("the declarations differ from those of the headers")
	}
}
