package main

/*
#include "entry.h"

static inline void call_lend(const gk_step *step, int64_t seats, uintptr_t job) {
	step->context->lend(step->context->lend_arg, seats, step->help, (void *)job);
}
*/
import "C"

import "runtime/cgo"

// lend is parallel.Context's Lend. Each of the caller's threads comes back through help.
func (f *frame) lend(seats int, work func(seat int)) {
	job := cgo.NewHandle(work)
	defer job.Delete()
	C.call_lend(f.step, C.int64_t(seats), C.uintptr_t(job))
}

func help(seat *C.gk_seat) { cgo.Handle(seat.job).Value().(func(int))(int(seat.seat)) }
