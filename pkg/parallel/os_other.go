//go:build !linux

package parallel

// A bell wakes parked workers. A ring that nobody waits for is kept, and costs
// a later waiter one needless look at the board.
type bell struct{}

var tokens = make(chan struct{}, MaxThreads)

func (bell) rings() uint32 { return 0 }

func (bell) wait(uint32) { <-tokens }

func (bell) ring(n int) {
	for range n {
		select {
		case tokens <- struct{}{}:
		default:
		}
	}
}

func newScratch(bytes int) []byte { return make([]byte, bytes) }

func yieldCore() {}
