package simd

// Comparisons is the kernels that conditions run on.
type Comparisons struct{}

func portableComparisons(*Set) {}
