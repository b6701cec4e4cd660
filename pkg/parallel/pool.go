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

	// yieldInterval is how often a spinning thread offers its core. On a busy
	// machine it may share that core with the very thread that it waits for.
	yieldInterval = 10 * time.Microsecond
)

// pool holds the workers. They watch the current job, which is the latest. With
// concurrent callers a job may lose that place, and run with less help.
var pool struct {
	current atomic.Pointer[job]
	_       [120]byte
	workers atomic.Int32
	parked  atomic.Int32
	futex   futex

	growing sync.Mutex // guards limiter, and changes to workers
	limiter Limiter
}

// A Limiter says to how many workers, at most wanted, the pool may grow from those
// that it has. Calls make do with them, and ask again.
type Limiter func(workers, wanted int) int

// SetLimiter has the pool ask limiter before it grows. With nil it grows freely.
func SetLimiter(limiter Limiter) {
	pool.growing.Lock()
	defer pool.growing.Unlock()
	pool.limiter = limiter
}

// post shows j to the workers, and has helpers of them awake if it can.
func post(j *job, helpers int) {
	if int(pool.workers.Load()) < helpers {
		grow(helpers)
	}
	pool.current.Store(j)
	if missing := helpers - int(pool.workers.Load()-pool.parked.Load()); missing > 0 {
		pool.futex.wake(missing)
	}
}

func grow(wanted int) {
	pool.growing.Lock()
	defer pool.growing.Unlock()
	workers := int(pool.workers.Load())
	if pool.limiter != nil && workers < wanted {
		wanted = pool.limiter(workers, wanted)
	}
	for range wanted - workers {
		pool.workers.Add(1)
		go serve()
	}
}

func withdraw(j *job) { pool.current.CompareAndSwap(j, nil) }

// serve is the life of a worker.
func serve() {
	var last, next *job
	posted := func() bool {
		next = pool.current.Load()
		return next != nil && next != last && int(next.joined.Load()) < len(next.shares)
	}
	for {
		if spin(workerSpin, posted) {
			last = next
			last.help()
			continue
		}
		wakes := pool.futex.wakes()
		pool.parked.Add(1)
		if !posted() {
			pool.futex.wait(wakes)
		}
		pool.parked.Add(-1)
	}
}

// spin reports whether done became true within about d. Its calls are points
// of preemption, so the collector needs no signal to stop it.
func spin(d time.Duration, done func() bool) bool {
	start := now()
	for yielded := start; !done(); {
		switch t := now(); {
		case t-start >= d:
			return false
		case t-yielded >= yieldInterval:
			yieldCore()
			yielded = now()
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
