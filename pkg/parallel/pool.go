package parallel

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	// workerSpin is how long a worker looks for the next job before it parks. It
	// spans the Python between two calls, yet soon frees the core for other pools.
	workerSpin = 200 * time.Microsecond

	// callerSpin is how long the caller spins on unfinished tasks before it
	// takes naps. It is longer than most tasks.
	callerSpin = time.Millisecond
	nap        = 50 * time.Microsecond
)

// pool holds the workers. They watch a board that shows the latest job. With
// concurrent callers a job may lose the board, and run with less help.
var pool struct {
	board   atomic.Pointer[job]
	_       [120]byte
	workers atomic.Int32
	parked  atomic.Int32
	bell    bell
}

// post shows j to the workers, and has at least helpers of them awake.
func post(j *job, helpers int) {
	pool.board.Store(j)
	for {
		n := pool.workers.Load()
		if int(n) >= helpers {
			if missing := helpers - int(n-pool.parked.Load()); missing > 0 {
				pool.bell.ring(missing)
			}
			return
		}
		if pool.workers.CompareAndSwap(n, n+1) {
			go serve()
		}
	}
}

func withdraw(j *job) { pool.board.CompareAndSwap(j, nil) }

// serve is the life of a worker.
func serve() {
	var last, next *job
	posted := func() bool {
		next = pool.board.Load()
		return next != nil && next != last && int(next.seats.Load()) < len(next.shares)
	}
	for {
		if spin(workerSpin, posted) {
			last = next
			last.help()
			continue
		}
		rings := pool.bell.rings()
		pool.parked.Add(1)
		if !posted() {
			pool.bell.wait(rings)
		}
		pool.parked.Add(-1)
	}
}

// spin reports whether done became true within about d. Its calls are points
// of preemption, so the collector needs no signal to stop it.
func spin(d time.Duration, done func() bool) bool {
	for deadline := now() + d; !done(); {
		if now() >= deadline {
			return false
		}
	}
	return true
}

// Lock locks a mutex that tasks hold for microseconds, far less than it costs to park.
func Lock(m *sync.Mutex) {
	if !spin(workerSpin, m.TryLock) {
		m.Lock()
	}
}
