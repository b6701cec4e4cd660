package array

// The codes that only a device gives.
const (
	Driver      Code = Internal + 1 + iota // the driver or cuBLAS failed
	Unsupported                            // a valid call that has no device kernel
)
