package main

/*
#include "entry.h"

static inline void call_lend(const gk_step *step, int64_t threads, uintptr_t job) {
	step->context->lend(step->context->lend_arg, threads, step->help, (void *)job);
}
*/
import "C"

import "runtime/cgo"

// lend is parallel.Context's Lend. Each of the caller's threads comes back through help.
func (f *frame) lend(threads int, work func(index int)) {
	job := cgo.NewHandle(work)
	defer job.Delete()
	C.call_lend(f.step, C.int64_t(threads), C.uintptr_t(job))
}

func help(thread *C.gk_lent_thread) { cgo.Handle(thread.job).Value().(func(int))(int(thread.index)) }
