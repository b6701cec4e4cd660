// Package cuda runs gokern's operations on arrays in the memory of an NVIDIA GPU.
//
// Each operation here has the fields of its CPU twin, whose Plan checks the
// arguments and gives the result's shape. Run then queues kernels on the caller's
// stream and returns. The package allocates no device memory: the arrays and the
// workspace are the caller's.
//
// It needs cgo to build and the driver to run, but never a CUDA toolkit: the
// kernels are embedded as compressed PTX, and the driver and cuBLAS are opened at first use.
package cuda
