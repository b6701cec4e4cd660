package parallel

import (
	"iter"
	"sync"
	"sync/atomic"
	"unsafe"

	"gokern/pkg/array"
)

// ScratchBytes is the scratch memory of one thread. Pages that no operation
// touches cost nothing.
const ScratchBytes = 16 << 20

// A Worker is one thread's state while it runs the tasks of a call.
type Worker struct {
	// Thread tells the threads of one Run apart. It is less than their number.
	Thread int

	// Memo is the task's to use, to carry something to the thread's next task of
	// the same Run. It starts as nil.
	Memo any

	// Arena holds what Memo points to, and the like. It is reset after the Run.
	Arena array.Arena

	context *Context // on the calling thread only
	job     *job
	stopped bool
	steps   int // since Pace last looked

	scratch    []byte
	kept, used int
}

// spares are the Workers not in use. A sync.Pool would drop them, and their
// scratch with them, at every collection.
var spares struct {
	first atomic.Pointer[Worker] // for index 0, which a small call gets without the lock
	sync.Mutex
	list []*Worker
}

func borrow(index int, c *Context, j *job) (w *Worker) {
	if index == 0 {
		w = spares.first.Swap(nil)
	}
	if w == nil {
		w = takeSpare(index)
	}
	w.Thread, w.context, w.job = index, c, j
	return w
}

func takeSpare(index int) *Worker {
	spares.Lock()
	defer spares.Unlock()
	last := len(spares.list) - 1
	if last < 0 {
		return new(Worker)
	}
	// Prefer the Worker that had this index last: its scratch is in this core's cache.
	at := last
	for i, spare := range spares.list {
		if spare.Thread == index {
			at = i
		}
	}
	w := spares.list[at]
	spares.list[at] = spares.list[last]
	spares.list = spares.list[:last]
	return w
}

func (w *Worker) giveBack() {
	w.Arena.Reset()
	w.Memo, w.context, w.job = nil, nil, nil
	w.stopped, w.steps, w.kept, w.used = false, 0, 0, 0
	if w.Thread == 0 && spares.first.CompareAndSwap(nil, w) {
		return
	}
	spares.Lock()
	spares.list = append(spares.list, w)
	spares.Unlock()
}

// Stopped reports whether the call has failed or been interrupted. A task that
// can run for long must ask every millisecond or so, and return if it has.
func (w *Worker) Stopped() bool {
	if w.job != nil && w.job.err.Load() != nil {
		return true
	}
	if w.context != nil && !w.stopped && w.context.interrupted() {
		w.stopped = true
		if w.job != nil {
			w.job.fail(errInterrupted)
		}
	}
	return w.stopped
}

// paceSteps take from microseconds to a few milliseconds, far more than a look at the clock.
const paceSteps = 1 << 16

// Pace is Stopped for loops that have no simple way out. It counts the elements
// that they are about to handle, and now and then ends the task with a panic if
// the call has stopped.
func (w *Worker) Pace(steps int) {
	if w.steps += steps; w.steps >= paceSteps {
		w.leaveIfStopped()
	}
}

func (w *Worker) leaveIfStopped() {
	if w.steps = 0; w.Stopped() {
		panic(errInterrupted)
	}
}

// Paced is slices.All for a slice of any length: it calls Pace on the way.
func Paced[T any](w *Worker, s []T) iter.Seq2[int, T] {
	return func(yield func(int, T) bool) {
		for lo := 0; lo < len(s); lo += paceSteps {
			part := s[lo:min(lo+paceSteps, len(s))]
			w.Pace(len(part))
			for i, v := range part {
				if !yield(lo+i, v) {
					return
				}
			}
		}
	}
}

// Alloc returns uninitialised scratch memory, aligned to a cache line. It lasts
// until Release or the end of the task.
func (w *Worker) Alloc(bytes int) unsafe.Pointer {
	if w.scratch == nil {
		w.scratch = newScratch()
	}
	start := w.used
	w.used += array.RoundUp(bytes, 64)
	return unsafe.Pointer(unsafe.SliceData(w.scratch[start:w.used]))
}

// newScratch maps memory outside Go's heap, where failure is an error rather
// than fatal, and where it does not raise the collector's target.
func newScratch() []byte {
	memory, err := mapMemory(ScratchBytes)
	if err != nil {
		panic(array.NoMemory.Errorf("cannot map a thread's scratch memory: %v", err))
	}
	return memory
}

// Make is Alloc for n values of a type that holds no pointers.
func Make[T any](w *Worker, n int) []T {
	var t T
	return unsafe.Slice((*T)(w.Alloc(n*int(unsafe.Sizeof(t)))), n)
}

// Mark returns the state of the scratch, for Release.
func (w *Worker) Mark() int { return w.used }

// Release frees what was allocated since Mark returned mark, unless it is kept.
func (w *Worker) Release(mark int) { w.used = max(mark, w.kept) }

// Keep makes all that is allocated last for the rest of the Run.
func (w *Worker) Keep() { w.kept = w.used }
