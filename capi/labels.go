package main

// #include "entry.h"
import "C"

import "gokern/pkg/bincount"

// table converts the arguments of bincount.
func (f *frame) table() bincount.Table {
	a := args[C.gk_bincount_args](f)
	t := bincount.Table{Weights: f.optional(a.weights, "weights"), Axes: axes(a.axes, a.naxes), Where: f.optional(a.where, "where"),
		Zeroed: a.zeroed != 0 && f.todo&C.GK_NEW_RESULTS != 0}
	t.Labels[0] = f.view(a.labels[0], "labels")
	for i, labels := range [bincount.MaxArrays]*C.gk_array(a.labels) {
		if t.MinLength[i] = int(a.minlength[i]); i > 0 {
			t.Labels[i] = f.optional(labels, "labels")
		}
	}
	if a.condition != nil {
		t.Condition = f.condition(a.condition)
	}
	return t
}
