// The one translation unit that kernels.ptx is compiled from.
//
// Every kernel takes one structure, which has a twin in the Go file of the same name, and runs
// blocks of THREADS threads in a grid of any size. No block waits on another.
#include "common.cuh"
#include "element.cuh"

#include "copy.cuh"
#include "count.cuh"
#include "select.cuh"

#include "tile.cuh"

#include "distance.cuh"
#include "gradient.cuh"
#include "matmul.cuh"
#include "nearest.cuh"
