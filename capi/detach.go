package main

// #include "entry.h"
import "C"

import (
	"runtime/cgo"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// The host's poll function may switch stacks or fork, which Go's frames below it would not
// survive. So a long call that is polled goes to a goroutine, and the calling thread
// returns to C between its waits.

// A detached is a frame whose work another thread is doing.
type detached struct {
	*frame
	cancelled atomic.Bool
	done      chan error
}

func (f *frame) detach() {
	for _, v := range f.views[:f.used] { // a greenlet may overwrite the caller's stack
		v.Shape, v.Strides = slices.Clone(v.Shape), slices.Clone(v.Strides)
	}
	d := &detached{frame: f, done: make(chan error, 1)}
	f.step.detached = C.uintptr_t(cgo.NewHandle(d))
	f.step, f.context.Lend, f.context.Poll = nil, nil, d.cancelled.Load
	go d.run()
}

func (d *detached) run() {
	debug.SetPanicOnFault(true)
	defer func() {
		if r := recover(); r != nil {
			d.done <- parallel.Recovered(r)
		}
	}()
	d.done <- d.work()
}

func detachedOf(step *C.gk_step) *detached { return cgo.Handle(step.detached).Value().(*detached) }

// wait returns when the step is done, or when it is time to poll.
func wait(step *C.gk_step) error {
	d := detachedOf(step)
	select {
	case err := <-d.done:
		return d.finish(step, err)
	case <-time.After(parallel.PollInterval):
		return nil
	}
}

func cancel(step *C.gk_step) error {
	d := detachedOf(step)
	d.cancelled.Store(true)
	<-d.done
	return d.finish(step, array.Interrupted.Errorf("interrupted"))
}

func (d *detached) finish(step *C.gk_step, err error) error {
	cgo.Handle(step.detached).Delete()
	step.detached, d.step = 0, step
	if err == nil {
		d.report()
	}
	d.release()
	return err
}
