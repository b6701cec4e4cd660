//go:build unix

package parallel

import (
	"time"

	"golang.org/x/sys/unix"
)

// mapMemory returns memory outside Go's heap.
func mapMemory(bytes int) ([]byte, error) {
	return unix.Mmap(-1, 0, bytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
}

var epoch = time.Now()

// now is the clock by which threads spin and poll.
func now() time.Duration { return time.Since(epoch) }
