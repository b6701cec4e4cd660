package simd

import "cmp"

// L1 and L2 are the bytes of one core's data caches, which size the blocks. A
// CPU that does not tell gets common values, and the limits keep the blocks
// within a thread's scratch memory.
var L1, L2 = func() (int, int) {
	sizes := hostCaches()
	return min(max(cmp.Or(sizes[1], 32<<10), 16<<10), 64<<10),
		min(max(cmp.Or(sizes[2], 512<<10), 256<<10), 2<<20)
}()
