package main

// #include "entry.h"
import "C"

import (
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/condition"
)

// subject converts an argument that is an array or a condition.
func (f *frame) subject(a *C.gk_array, c *C.gk_condition, name string) (*array.View, condition.Condition) {
	if c == nil {
		return f.view(a, name), nil
	}
	return f.optional(a, name), f.condition(c)
}

func (f *frame) condition(c *C.gk_condition) condition.Condition {
	if err := condition.CheckLength(int(c.nterms)); err != nil {
		panic(err)
	}
	terms := array.New[[16]condition.Term](&f.arena)[:0] // most fit, and then allocate nothing
	for _, t := range unsafe.Slice(required[C.gk_term](unsafe.Pointer(c.terms), "condition.terms"), c.nterms) {
		term := condition.Term{Op: condition.Op(t.op), Value: float64(t.value), Times: t.times != 0}
		if !term.Op.Logical() {
			term.A = f.view(t.a, "a term's a")
		}
		if term.Op.Compares() && t.b != nil {
			term.B = f.view(t.b, "a term's b")
		}
		terms = append(terms, term)
	}
	return terms
}
