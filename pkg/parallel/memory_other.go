//go:build !linux

package parallel

// MemoryBytes returns the most that any array could take. Swap grows as it is needed here, so only
// the size of a disk bounds that.
func MemoryBytes() uint64 { return 4 << 40 }
