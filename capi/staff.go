package main

// #include "entry.h"
import "C"

import (
	"runtime"

	"gokern/capi/internal/reserve"
	"gokern/pkg/parallel"
)

// The runtime starts a thread whenever it finds none idle, and cannot survive a
// refusal. It needs at most one for each processor, one for each parked worker and
// a few for itself, so those are reserved before there is a use for them.

// workerBytes is the address space that must be free for each new worker. Its
// scratch and stacks take under a third, which leaves the rest to the host.
const workerBytes = 4 * parallel.ScratchBytes

// processors returns how many have a thread reserved when the pool has so many
// workers. There is one to spare, so that no caller queues behind a spinning worker.
func processors(workers int) int {
	return max(min(runtime.NumCPU()+1, C.GK_RESERVED_PROCESSORS), workers+2)
}

// staff is the pool's parallel.Limiter.
func staff(workers, wanted int) int {
	enough := func(workers int) bool { return reserve.Threads(workers + processors(workers) + C.GK_RUNTIME_THREADS) }
	granted, ample := workers, enough(workers)
	for ample && granted < wanted {
		if ample = reserve.Fits((granted+1-workers)*workerBytes) && enough(granted+1); ample {
			granted++
		}
	}
	// Until a limit shows, callers may run on every core.
	if ample {
		runtime.GOMAXPROCS(max(processors(granted), runtime.NumCPU()+1))
	} else {
		runtime.GOMAXPROCS(processors(granted))
	}
	return granted
}
