package main

// #include "entry.h"
import "C"

import (
	"gokern/pkg/array"
	"gokern/pkg/operation"
)

// square is the binding of the operations that take gk_square_args.
func square[Op interface {
	~struct{ A *array.View }
	operation.Operation
}](f *frame) (operation.Call, error) {
	return prepare(f, Op{A: f.view(args[C.gk_square_args](f).a, "a")})
}

// symmetric is that of those that take gk_symmetric_args.
func symmetric[Op interface {
	~struct {
		A     *array.View
		Upper bool
	}
	operation.Operation
}](f *frame) (operation.Call, error) {
	a := args[C.gk_symmetric_args](f)
	return prepare(f, Op{A: f.view(a.a, "a"), Upper: a.upper != 0})
}
