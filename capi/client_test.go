package main

import (
	"bytes"
	"math"
	"testing"
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/operation"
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
		_              uintptr    // poll
		_              [4]uintptr // poll_arg, reserved, lend and lend_arg
	}
	cOutline struct {
		dtype    array.DType
		ndim     int32
		_        [4]int // itemsize, flags, bytes and offset
		scanAxis int
		shape, _ [array.MaxDims]int // strides
	}
	cStep struct {
		context                     *cContext
		op                          int
		args                        unsafe.Pointer
		argsSize                    uintptr
		out                         *cArray
		_                           [3]uintptr // buffer, buffer_bytes and help
		todo, _                     int32      // results
		detached                    uintptr
		count, workspaceBytes, cost int
		_                           [2]int32 // device
		outlines                    [operation.MaxResults]cOutline
	}
	cRequest struct {
		kind    int32
		status  array.Code
		_       uintptr // args
		step    *cStep
		message *[1024]byte
	}

	countArgs struct {
		a               *cArray
		axes            *int
		naxes, keepdims int32
		condition       unsafe.Pointer
	}
	nonzeroArgs struct {
		a          *cArray
		size, fill int
		form       int32
		condition  unsafe.Pointer
	}
	maskArgs struct {
		a, mask    *cArray
		axis, size int
		fill       unsafe.Pointer
		condition  unsafe.Pointer
	}
	cdistArgs struct {
		xa, xb   *cArray
		metric   *byte
		p        *float64
		w, v, vi *cArray
		dtype    array.DType
		packed   int32
		box      *cArray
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
		options         searchOptions
		radius          *float64
		parts           int
		where           *cArray
		condition       unsafe.Pointer
		box             *cArray
	}
	searchOptions struct {
		index  *cArray
		self   int32
		dtype  array.DType
		packed int32
	}
	farthestArgs struct {
		points   *cArray
		k, start int
	}
	matmulArgs struct {
		a, b  *cArray
		dtype array.DType
		add   *cArray
	}
)

const (
	opCount = iota + 1
	opNonzero
	opMask
	opScatter
	opCdist
	opGradient
	opNearest
	opMatmul
)

var opFarthest = opcodeOf("farthest_points")

func opcodeOf(name string) int {
	for op := range declarations {
		if declarations[op].name == name {
			return op
		}
	}
	panic("no operation is called " + name)
}

// The operations on square matrices follow each other, from solve to eigvalsh.
var opSolve, opEigvalsh = opcodeOf("solve"), opcodeOf("eigvalsh")

const kindStep, kindCancel = 0, 2

const (
	toCount = 1 << iota
	toRun
	ifSmall
	mayDetach
)

const ok array.Code = 0

// enter takes a step as the front does, and cancels it if it is detached. It returns
// nil, or the status and the message.
func enter(step *cStep) *array.Error {
	step.argsSize = math.MaxInt
	request := cRequest{kind: kindStep, step: step, message: new([1024]byte)}
	if pass(gokern_enter, unsafe.Pointer(&request)); step.detached != 0 {
		request.kind = kindCancel
		pass(gokern_enter, unsafe.Pointer(&request))
	}
	if request.status == ok {
		return nil
	}
	message, _, _ := bytes.Cut(request.message[:], []byte{0})
	return &array.Error{Code: request.status, Message: string(message)}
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
	if unsafe.Sizeof(cStep{}) != unsafe.Sizeof(*f.step) || unsafe.Sizeof(cContext{}) != unsafe.Sizeof(*f.step.context) ||
		unsafe.Sizeof(cArray{}) != unsafe.Sizeof(*f.step.out) || declarations[opMatmul].name != "batched_matmul" {
		t.Error("the declarations differ from those of the headers")
	}
}
