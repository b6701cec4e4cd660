//go:build unix

// Replaces netpoll_epoll.go
// Replaces netpoll_kqueue.go
// Replaces netpoll_kqueue_event.go

package runtime

import "internal/runtime/atomic"

// The scheduler waits for its next timer in the network poller, and the runtime sets timers
// of its own, so no program can keep Go's poller from opening descriptors. A host may close
// those and reuse their numbers, after which Go writes to the host's files. This poller
// serves timers alone, and has no descriptor. netpoll.go describes what it must define.

var poller struct {
	wakeup note
	woken  atomic.Uint32 // a note may be woken only once before it is cleared
}

// netpoll has at most one caller that may block.
func netpoll(delay int64) (gList, int32) {
	if delay != 0 && notetsleep(&poller.wakeup, delay) {
		noteclear(&poller.wakeup)
		poller.woken.Store(0)
	}
	return gList{}, 0
}

func netpollBreak() {
	if poller.woken.CompareAndSwap(0, 1) {
		notewakeup(&poller.wakeup)
	}
}

// Package os uses plain system calls on a file that the poller refuses.
const notPollable = 1 // EPERM, as from epoll for a regular file

func netpollinit()                         {}
func netpollopen(uintptr, *pollDesc) int32 { return notPollable }
func netpollclose(uintptr) int32           { return notPollable }
func netpollarm(*pollDesc, int)            {}
func netpollIsPollDescriptor(uintptr) bool { return false }
