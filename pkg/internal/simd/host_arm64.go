package simd

// hostSets checks for nothing: the set uses only what every ARMv8.0 CPU that runs Go has.
func hostSets(portable *Set) []*Set { return []*Set{portable, portable.extend("neon", installNEON)} }

// hostCaches does not know: the registers that describe the caches are privileged.
func hostCaches() (sizes [4]int) { return sizes }
