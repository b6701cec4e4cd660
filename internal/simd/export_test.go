package simd

// Extra holds the sets of other CPUs that this one can run too.
var Extra []*Set
