package parallel_test

import (
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

func code(err error) array.Code {
	if e, ok := errors.AsType[*array.Error](err); ok {
		return e.Code
	}
	return 0
}

func TestConcurrentCallersRunEveryTaskOnceUnderAnIndexOfItsOwn(t *testing.T) {
	var callers sync.WaitGroup
	for caller := range 4 {
		callers.Go(func() {
			for round := range 200 {
				threads, runs := 1+(round+caller)%7, make([]int, round%50)
				busy := make([]atomic.Bool, threads)
				err := new(parallel.Context).Run(len(runs), threads, func(w *parallel.Worker, task int) {
					if busy[w.Thread].Swap(true) {
						t.Errorf("index %d is taken twice", w.Thread)
					}
					runs[task]++
					runtime.Gosched()
					busy[w.Thread].Store(false)
				})
				if err != nil || !slices.Equal(runs, slices.Repeat([]int{1}, len(runs))) {
					t.Errorf("tasks ran %v times, with error %v", runs, err)
				}
			}
		})
	}
	callers.Wait()
}

// meet returns once n tasks are inside it, which takes n threads.
func meet(t *testing.T, arrived *atomic.Int32, n int32) {
	arrived.Add(1)
	for deadline := time.Now().Add(time.Minute); arrived.Load() < n; runtime.Gosched() {
		if time.Now().After(deadline) {
			t.Errorf("only %d of %d threads came", arrived.Load(), n)
			return
		}
	}
}

func TestParkedWorkersWakeForTheNextCall(t *testing.T) {
	for range 5 {
		var arrived atomic.Int32
		if err := new(parallel.Context).Run(4, 4, func(*parallel.Worker, int) { meet(t, &arrived, 4) }); err != nil {
			t.Fatal(err)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func TestAPanicOnAnyThreadBecomesAnError(t *testing.T) {
	for threads := 1; threads <= 2; threads++ {
		for index := range threads {
			var arrived atomic.Int32
			err := new(parallel.Context).Run(threads, threads, func(w *parallel.Worker, _ int) {
				if meet(t, &arrived, int32(threads)); w.Thread == index {
					panic("planted")
				}
			})
			if code(err) != array.Internal {
				t.Errorf("index %d of %d: got %v", index, threads, err)
			}
		}
	}
}

func TestPollStopsTasksThatNeverEnd(t *testing.T) {
	for threads := 1; threads <= 3; threads++ {
		polls := 0
		ctx := parallel.Context{Poll: func() bool { polls++; return polls == 2 }}
		err := ctx.Run(100, threads, func(w *parallel.Worker, _ int) {
			for !w.Stopped() {
				runtime.Gosched()
			}
		})
		if code(err) != array.Interrupted || polls != 2 {
			t.Errorf("%d threads: got %v after %d polls", threads, err, polls)
		}
	}
}

func TestPaceEndsTasksThatNeverLook(t *testing.T) {
	items := make([]byte, 1<<20)
	for threads := 1; threads <= 3; threads++ {
		ctx := parallel.Context{Poll: func() bool { return true }}
		err := ctx.Run(100, threads, func(w *parallel.Worker, _ int) {
			for {
				next := 0
				for i := range parallel.Paced(w, items) {
					if next++; i != next-1 {
						t.Errorf("item %d came in place %d", i, next-1)
					}
				}
			}
		})
		if code(err) != array.Interrupted {
			t.Errorf("%d threads: got %v", threads, err)
		}
	}
}

func TestCallsMakeDoWithTheWorkersThatALimiterGrants(t *testing.T) {
	asked := 0
	parallel.SetLimiter(func(workers, wanted int) int {
		asked = wanted
		return workers
	})
	defer parallel.SetLimiter(nil)
	var done atomic.Int32
	before := runtime.NumGoroutine()
	err := new(parallel.Context).Run(1000, 100, func(*parallel.Worker, int) { done.Add(1) })
	if started := runtime.NumGoroutine() - before; err != nil || done.Load() != 1000 || asked != 99 || started > 0 {
		t.Errorf("%d tasks ran, with error %v; the pool wanted %d workers and started %d", done.Load(), err, asked, started)
	}
}

func TestCutDoesNotOverflow(t *testing.T) {
	if got := parallel.Cut(3<<60, 1000, 1024); got != 3000<<50 {
		t.Errorf("got %d", got)
	}
}

func TestSplitCutsTheSameRangesForAnyThreads(t *testing.T) {
	ranges := func(threads int) []int {
		ends := make([]int, 1000)
		ctx := parallel.Context{MaxThreads: threads}
		if err := ctx.Split(len(ends), 16, 300_000, func(_ *parallel.Worker, lo, hi int) { ends[lo] = hi }); err != nil {
			t.Fatal(err)
		}
		return ends
	}
	ends := ranges(1)
	for lo := 0; lo < len(ends); lo = ends[lo] {
		if ends[lo] <= lo || lo%16 != 0 {
			t.Fatalf("the range from %d ends at %d", lo, ends[lo])
		}
	}
	if !slices.Equal(ends, ranges(2)) {
		t.Error("the ranges depend on the threads")
	}
}
