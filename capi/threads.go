package main

// #include "entry.h"
import "C"

import (
	"runtime"
	"sync"

	"gokern/internal/reserve"
	"gokern/internal/startup"
	"gokern/pkg/parallel"
)

// The runtime starts a thread whenever it finds none idle, and cannot survive a
// refusal. It needs at most one for each processor, one for each parked worker and
// a few for itself. So it gets a processor only once those threads are reserved.

// workerBytes is the address space that must be free for each new worker. Its
// scratch and stacks take under a third, which leaves the rest to the host.
const workerBytes = 4 * parallel.ScratchBytes

// admitted counts the threads that the runtime has processors for.
var admitted struct {
	sync.Mutex
	workers int // of the pool
	callers int // the host's threads that have ever called
}

// processors returns how many suit so many threads. There is one to spare, so that
// no caller queues behind a spinning worker.
func processors(workers, callers int) int {
	return max(min(workers+callers, runtime.NumCPU()), workers+1) + 1
}

func reserveThreads(workers, callers int) bool {
	return reserve.Threads(workers + processors(workers, callers) + C.GK_RUNTIME_THREADS)
}

// admitCaller readies the runtime for one more of the host's threads. If no thread
// can be reserved, that one shares the others' processors.
func admitCaller() {
	startup.ReadyThread()
	reserve.NoteCaller()
	admitted.Lock()
	defer admitted.Unlock()
	if reserveThreads(admitted.workers, admitted.callers+1) {
		admitted.callers++
	}
	runtime.GOMAXPROCS(processors(admitted.workers, admitted.callers))
}

// admitWorkers is the pool's parallel.Limiter.
func admitWorkers(workers, wanted int) int {
	admitted.Lock()
	defer admitted.Unlock()
	granted := workers
	for granted < wanted && reserve.Fits((granted+1-workers)*workerBytes) && reserveThreads(granted+1, admitted.callers) {
		granted++
	}
	admitted.workers = granted
	runtime.GOMAXPROCS(processors(granted, admitted.callers))
	return granted
}
