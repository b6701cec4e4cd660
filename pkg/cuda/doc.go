// Package cuda runs gokern's operations on arrays in the memory of an NVIDIA GPU.
//
// An [Operation] wraps one of the CPU's, which checks the arguments and plans the results. Its
// call queues kernels on the caller's stream and returns. The package allocates no device memory:
// the arrays and the workspace are the caller's.
//
// It needs cgo to build and the driver to run, but never a CUDA toolkit: the
// kernels are embedded as compressed PTX, and the driver and cuBLAS are opened at first use.
package cuda
