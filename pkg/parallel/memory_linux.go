package parallel

import (
	"math"

	"golang.org/x/sys/unix"
)

// MemoryBytes returns the most that any array could take: the machine's memory and its swap.
func MemoryBytes() uint64 {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return math.MaxUint64
	}
	return (uint64(info.Totalram) + uint64(info.Totalswap)) * uint64(info.Unit)
}
