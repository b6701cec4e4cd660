// Loop nests, and what threads do together.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;

struct alignas(16) Bytes16 {
    u64 lo, hi;
};

constexpr int THREADS = 256, LANES = 32, WARPS = THREADS / LANES, MAX_LOOPS = 16, MAX_DIMS = 64;
constexpr u32 ALL_LANES = 0xffffffff;

#define INLINE __device__ __forceinline__
#ifdef __CUDACC_RTC__ // the tests also compile the kernels for the host
// Without the 1, ptxas spills registers to fit another block on a multiprocessor.
#define KERNEL(name, Args) \
    extern "C" __global__ void __launch_bounds__(THREADS, 1) name(const Args args)
#endif

// Each block, warp or thread of the grid takes its share of the indices below n.
#define FOR_BLOCKS(i, n) for (i64 i = blockIdx.x; i < (n); i += gridDim.x)
#define FOR_WARPS(i, n) \
    for (i64 i = (i64)blockIdx.x * WARPS + warp(); i < (n); i += (i64)gridDim.x * WARPS)
#define FOR_THREADS(i, n) \
    for (i64 i = (i64)blockIdx.x * THREADS + threadIdx.x; i < (n); i += (i64)gridDim.x * THREADS)
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

INLINE int lane() { return threadIdx.x % LANES; }
INLINE int warp() { return threadIdx.x / LANES; }
INLINE i64 least(i64 a, i64 b) { return a < b ? a : b; }
INLINE i64 ceil_div(i64 n, i64 d) { return (n + d - 1) / d; }

// As array.Offsets and array.Nest.
struct Offsets {
    i64 out, a, b;
};

struct Nest {
    i64 length, depth;
    struct {
        i64 n;
        Offsets step;
    } loops[MAX_LOOPS];

    INLINE Offsets at(u64 i) const {
        Offsets sum = {0, 0, 0};
        ROLLED for (int j = (int)depth - 1; j > 0; j--) {
            u64 rest = i / loops[j].n;
            advance(sum, j, i - rest * loops[j].n);
            i = rest;
        }
        advance(sum, 0, i);
        return sum;
    }

    INLINE void advance(Offsets &sum, int loop, i64 steps) const {
        sum.out += steps * loops[loop].step.out;
        sum.a += steps * loops[loop].step.a;
        sum.b += steps * loops[loop].step.b;
    }
};

// Gives every lane the sum over its warp.
template <class T> INLINE T warp_sum(T x) {
    UNROLLED for (int d = LANES / 2; d > 0; d /= 2) x += __shfl_xor_sync(ALL_LANES, x, d);
    return x;
}

struct Prefix {
    u32 before, total;
};

// Sums x over the threads before this one, and over the whole block.
INLINE Prefix block_prefix(u32 x, u32 (&sums)[WARPS]) {
    u32 through = x;
    UNROLLED for (int d = 1; d < LANES; d *= 2) {
        u32 earlier = __shfl_up_sync(ALL_LANES, through, d);
        if (lane() >= d) through += earlier;
    }
    __syncthreads(); // the last call's sums have been read
    if (lane() == LANES - 1) sums[warp()] = through;
    __syncthreads(); // the sums are written
    Prefix p = {through - x, 0};
    UNROLLED for (int w = 0; w < WARPS; w++) {
        if (w < warp()) p.before += sums[w];
        p.total += sums[w];
    }
    return p;
}
