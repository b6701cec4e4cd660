package main

import (
	"sync"
	"testing"
	"unsafe"

	"gokern/pkg/array"
)

// atDepth calls f with so many more frames on the stack.
func atDepth(frames int, f func()) {
	if frames == 0 {
		f()
		return
	}
	atDepth(frames-1, f)
}

// Go inspects the pointers on a stack when it grows it, so the depths have that happen
// at every stage of the call.
func TestAnEmptyArrayMayHaveAnyAddress(t *testing.T) {
	for _, address := range []uintptr{0, 8} {
		rows := func(n int) *cArray {
			a := describe(&array.View{Type: array.Float64.Type(), Shape: []int{n, 0}, Strides: []int{8, 8}})
			*(*uintptr)(unsafe.Pointer(&a.data)) = address
			return a
		}
		distances, indices, workspace := array.Of([]float64{0}, 1, 1), array.Of([]int64{0}, 1, 1), make([]int, 1024)
		step := &cStep{op: opNearest, todo: toRun, args: unsafe.Pointer(&nearestArgs{queries: rows(1), points: rows(1000), k: 1}),
			context: &cContext{size: unsafe.Sizeof(cContext{}), workspace: unsafe.Pointer(&workspace[0]), workspaceBytes: 8 * len(workspace)},
			out:     &[]cArray{*describe(&distances), *describe(&indices)}[0]}
		for depth := range 1000 {
			var fresh sync.WaitGroup
			fresh.Go(func() {
				atDepth(depth, func() {
					if err := enter(step); err != nil {
						t.Error(err)
					}
				})
			})
			fresh.Wait()
		}
	}
}
