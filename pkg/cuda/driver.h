/* The calls into the CUDA driver and cuBLAS. A context is current per OS thread, and a goroutine
 * may change threads between two cgo calls, so each function pushes and pops the one it is given.
 * Handles and device addresses are integers, since Go must not take them for its pointers. */
#include <stddef.h>
#include <stdint.h>

typedef uintptr_t handle;

/* Returns NULL, or else why the library is unusable. */
const char *driver_open(char *reason, size_t size);

/* Returns whether there is a cuBLAS: one that the process has loaded, or if `search`, any. */
int blas_open(int search);

/* These return a CUresult. */
int driver_start(int *devices);
int driver_device_name(int device, char *name, int size);
int driver_context(int device, handle *context);
int driver_load(handle context, const char *ptx, const char *name, char *log, size_t size,
                handle *function);
int driver_launch(handle context, handle stream, handle function, unsigned blocks, unsigned threads,
                  void *args, size_t size);
int driver_capturing(handle context, handle stream, int *capturing);
int driver_read(handle context, handle stream, handle address, int64_t *value);

const char *driver_error_name(int status);

/* C = op(A) op(B), or that plus C, column-major, for a batch. Strides are in elements. */
typedef struct {
    handle a, b, c, workspace;
    int64_t stride_a, stride_b, stride_c;
    size_t workspace_bytes;
    int transpose_a, transpose_b, m, n, k, lda, ldb, ldc, batch, accumulate;
    int data_type, compute_type; /* a cudaDataType and a cublasComputeType_t */
    int wide;                    /* whether the data is made of float64 */
} gemm;

/* These return a CUresult, and store a cublasStatus_t. */
int blas_create(handle context, handle *blas, int *status);
int blas_gemm(handle context, handle stream, handle blas, const gemm *g, int *status);

const char *blas_error_name(int status);
