package parallel

import (
	"math/bits"
	"runtime/debug"
	"sync/atomic"
	"time"

	"gokern/pkg/array"
)

// A job is the tasks of one Run.
//
// Each thread starts on a share of consecutive tasks, and only then helps with
// the others' shares. One common counter would interleave the threads, which
// then cut each other's prefetch streams and fault in the same huge pages.
type job struct {
	do     func(w *Worker, task int)
	shares []share
	joined atomic.Int32 // threads, the caller included
	active atomic.Int32 // pool workers that may be inside a task
	err    atomic.Pointer[error]
}

type share struct {
	next atomic.Int64
	end  int64
	_    [112]byte // a pair of cache lines each: they are fetched together
}

var errInterrupted = array.Interrupted.Errorf("interrupted")

// Run calls do for each task in [0, tasks) on at most threads threads, and
// returns when none is running. The caller takes tasks too, and never waits
// for a worker that has not started. A panic in a task becomes the error.
func (c *Context) Run(tasks, threads int, do func(w *Worker, task int)) error {
	if min(threads, tasks) <= 1 {
		return c.runAlone(tasks, do)
	}
	j := &job{do: do, shares: make([]share, min(threads, tasks))}
	for i := range j.shares {
		j.shares[i].next.Store(int64(Cut(tasks, i, len(j.shares))))
		j.shares[i].end = int64(Cut(tasks, i+1, len(j.shares)))
	}
	if c.Lend != nil {
		j.runLent(c)
	} else {
		j.runPooled(c)
	}
	if err := j.err.Load(); err != nil {
		return *err
	}
	return nil
}

// RunWith is to Run as SplitWith is to Split.
func RunWith[T any](c *Context, tasks, threads int, receiver T, do func(T, *Worker, int)) error {
	if min(threads, tasks) <= 1 {
		return c.runAlone(tasks, func(w *Worker, task int) { do(receiver, w, task) })
	}
	return c.Run(tasks, threads, func(w *Worker, task int) { do(receiver, w, task) })
}

func (c *Context) runAlone(tasks int, do func(w *Worker, task int)) error {
	return c.Alone(func(w *Worker) {
		for task := 0; task < tasks && (task == 0 || !w.Stopped()); task++ {
			do(w, task)
			w.Release(0)
		}
	})
}

func (j *job) runPooled(c *Context) {
	j.joined.Store(1)
	post(j, len(j.shares)-1)
	j.work(0, c)
	j.wait(c)
	withdraw(j)
	j.do = nil // an idle worker remembers its last job, but must not keep the arrays alive
}

func (j *job) runLent(c *Context) {
	c.Lend(len(j.shares), func(index int) {
		if index == 0 {
			j.work(0, c)
		} else {
			j.work(index, nil)
		}
	})
}

// Cut returns where part i of [0, n) starts, among so many even parts. It is
// n×i/parts, without the overflow.
func Cut(n, i, parts int) int {
	hi, lo := bits.Mul(uint(n), uint(i))
	start, _ := bits.Div(hi, lo, uint(parts))
	return int(start)
}

// Alone calls do on the calling thread. A panic in it becomes the error.
func (c *Context) Alone(do func(w *Worker)) (err error) {
	w := borrow(0, c, nil)
	defer func() {
		if r := recover(); w.stopped {
			err = errInterrupted
		} else if r != nil {
			err = Recovered(r)
		}
		w.giveBack()
	}()
	do(w)
	return nil
}

// help lends a pool worker to j, if j has a share left.
func (j *job) help() {
	j.active.Add(1)
	defer j.active.Add(-1)
	if index := int(j.joined.Add(1)) - 1; index < len(j.shares) {
		j.work(index, nil)
	}
}

// work runs tasks until none is left. c is set on the calling thread only.
func (j *job) work(index int, c *Context) {
	w := borrow(index, c, j)
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if r := recover(); r != nil {
			j.fail(Recovered(r))
		}
		w.giveBack()
	}()
	for i := range j.shares {
		s := &j.shares[(index+i)%len(j.shares)]
		for s.next.Load() < s.end && !w.Stopped() {
			if task := s.next.Add(1) - 1; task < s.end {
				j.do(w, int(task))
				w.Release(0)
			}
		}
	}
}

func (j *job) fail(err error) { j.err.CompareAndSwap(nil, &err) }

// wait returns once the workers have left their last tasks.
func (j *job) wait(c *Context) {
	idle := func() bool { return j.active.Load() == 0 }
	for patience := callerSpin; !spin(patience, idle); patience = 0 {
		if j.err.Load() == nil && c.interrupted() {
			j.fail(errInterrupted)
		}
		time.Sleep(nap)
	}
}

// Recovered turns what recover returned into an error.
func Recovered(r any) error {
	switch r := r.(type) {
	case *array.Error:
		return r
	case interface{ Addr() uintptr }:
		return array.Fault.Errorf("the memory at %#x cannot be accessed; was a mapped file truncated?", r.Addr())
	}
	return array.Internal.Errorf("internal error: %v", r)
}
