//go:build (unix && !linux) || (linux && gokern_posix)

package parallel

import "sync"

// A futex is os_linux.go's, made of a mutex and a condition.
type futex struct {
	mutex sync.Mutex
	woken sync.Cond
	count uint32
}

func init() { pool.futex.woken.L = &pool.futex.mutex }

func (f *futex) wakes() uint32 {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.count
}

func (f *futex) wait(wakes uint32) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.count == wakes {
		f.woken.Wait()
	}
}

func (f *futex) wake(n int) {
	f.mutex.Lock()
	f.count++
	f.mutex.Unlock()
	for range n {
		f.woken.Signal()
	}
}

// yieldCore does nothing, since Go reaches sched_yield here only through cgo.
func yieldCore() {}
