// A stand-in for the one product of cuBLAS that gokern calls: column-major, with the same checks
// of its arguments. It has no bfloat16, like an old GPU, and heeds NVIDIA_TF32_OVERRIDE=1.
#include <library_types.h>

#include <algorithm>
#include <complex>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "standin.h"

namespace {

enum { SUCCESS = 0, NOT_INITIALIZED = 1, ALLOC_FAILED = 3, INVALID_VALUE = 7, NOT_SUPPORTED = 15 };
enum { COMPUTE_32F = 68, COMPUTE_64F = 70, PEDANTIC = 1 /* added to either */ };
enum { TF32_MATH = 3, NO_REDUCED_PRECISION = 16 };

// What Hopper wants of a workspace, and how much of each end of it a product overwrites.
constexpr size_t WORKSPACE = 32 << 20, SPOILED = 64 << 10;

struct Handle {
    int math = TF32_MATH;
    CUstream stream = nullptr;
    void *workspace = nullptr;
    size_t workspace_bytes = 0;
};

struct Operand {
    const void *data;
    long long leading, stride;
    bool transposed;

    template <class T> T &at(long long batch, long long i, long long j) const {
        if (transposed) std::swap(i, j);
        return ((T *)data)[batch * stride + i + j * leading];
    }
};

// TF32 has 11 of float32's 24 bits.
float as_tf32(float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    bits &= ~0x1FFFu;
    memcpy(&x, &bits, sizeof bits);
    return x;
}
std::complex<float> as_tf32(std::complex<float> z) { return {as_tf32(z.real()), as_tf32(z.imag())}; }
template <class T> T as_tf32(T wide) { return wide; }

template <class T, class Sum>
int multiply(Handle h, Operand a, Operand b, Operand c, int m, int n, int k, int count,
             const void *alpha, const void *beta, int compute) {
    bool wide = sizeof(std::abs(Sum())) == 8;
    if ((compute & ~PEDANTIC) != (wide ? COMPUTE_64F : COMPUTE_32F)) return NOT_SUPPORTED;
    const char *setting = getenv("NVIDIA_TF32_OVERRIDE");
    bool tf32 = compute == COMPUTE_32F && setting && atoi(setting) == 1;
    auto read = [tf32](T x) { return tf32 ? as_tf32(Sum(x)) : Sum(x); };
    bool accumulate = *(const Sum *)beta == Sum(1);
    if (*(const Sum *)alpha != Sum(1) || (!accumulate && *(const Sum *)beta != Sum(0)))
        violation("alpha is not 1, or beta neither 0 nor 1");
    if (((uintptr_t)a.data | (uintptr_t)b.data | (uintptr_t)c.data) % sizeof(T))
        violation("misaligned address");
    return enqueue(h.stream, "gemm", [=] {
        for (size_t at : {size_t(0), h.workspace_bytes - SPOILED})
            memset((char *)h.workspace + at, 0xFF, SPOILED);
        for (int g = 0; g < count; g++) {
            for (int j = 0; j < n; j++) {
                for (int i = 0; i < m; i++) {
                    Sum sum = 0;
                    for (int l = 0; l < k; l++)
                        sum += read(a.at<T>(g, i, l)) * read(b.at<T>(g, l, j));
                    c.at<T>(g, i, j) = T(accumulate ? sum + Sum(c.at<T>(g, i, j)) : sum);
                }
            }
        }
    });
}

} // namespace

extern "C" {

int cublasCreate_v2(Handle **handle) {
    if (const char *status = getenv("STANDIN_BLAS_STATUS")) return atoi(status);
    if (!has_context()) return NOT_INITIALIZED;
    if (check_may_allocate()) return ALLOC_FAILED;
    *handle = new Handle;
    return SUCCESS;
}

int cublasSetMathMode(Handle *handle, int mode) {
    handle->math = mode;
    return SUCCESS;
}

int cublasSetStream_v2(Handle *handle, CUstream stream) {
    *handle = {handle->math, stream};
    return SUCCESS;
}

int cublasSetWorkspace_v2(Handle *handle, void *workspace, size_t bytes) {
    if ((uintptr_t)workspace % 256) return INVALID_VALUE;
    handle->workspace = workspace;
    handle->workspace_bytes = bytes;
    return SUCCESS;
}

const char *cublasGetStatusName(int status) {
    return status == INVALID_VALUE ? "CUBLAS_STATUS_INVALID_VALUE" : "CUBLAS_STATUS_OTHER";
}

int cublasGemmStridedBatchedEx(Handle *handle, int transa, int transb, int m, int n, int k,
                               const void *alpha, const void *A, cudaDataType a_type, int lda,
                               long long stride_a, const void *B, cudaDataType b_type, int ldb,
                               long long stride_b, const void *beta, void *C, cudaDataType c_type,
                               int ldc, long long stride_c, int count, int compute, int) {
    if (!has_context()) return NOT_INITIALIZED;
    if (handle->math != NO_REDUCED_PRECISION) violation("cuBLAS may lower the precision");
    if (!handle->workspace) violation("cuBLAS would share its own workspace among streams");
    if (handle->workspace_bytes < WORKSPACE) violation("cuBLAS has too small a workspace");
    if (const char *status = getenv("STANDIN_GEMM_STATUS")) return atoi(status);
    if (std::min({m, n, k, count}) < 0 || unsigned(transa | transb) > 1 ||
        lda < std::max(1, transa ? k : m) || ldb < std::max(1, transb ? n : k) ||
        ldc < std::max(1, m)) {
        return INVALID_VALUE;
    }
    if (a_type != c_type || b_type != c_type) return NOT_SUPPORTED;
    auto in = [&](auto multiply) {
        return multiply(*handle, {A, lda, stride_a, transa != 0}, {B, ldb, stride_b, transb != 0},
                        {C, ldc, stride_c, false}, m, n, k, count, alpha, beta, compute);
    };
    switch (c_type) {
    case CUDA_R_16F: return in(multiply<_Float16, float>);
    case CUDA_R_32F: return in(multiply<float, float>);
    case CUDA_R_64F: return in(multiply<double, double>);
    case CUDA_C_32F: return in(multiply<std::complex<float>, std::complex<float>>);
    case CUDA_C_64F: return in(multiply<std::complex<double>, std::complex<double>>);
    default: return NOT_SUPPORTED;
    }
}
}
