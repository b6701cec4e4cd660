package simd

import "golang.org/x/sys/cpu"

// hostSets checks only for the dot product of bytes. The rest is what every ARMv8.0 CPU that runs Go has.
func hostSets(portable *Set) []*Set {
	neon := portable.extend("neon", installNEON)
	if cpu.ARM64.HasASIMDDP {
		installDotProd(neon)
	}
	return []*Set{portable, neon}
}

// hostCaches does not know: the registers that describe the caches are privileged.
func hostCaches() (sizes [4]int) { return sizes }
