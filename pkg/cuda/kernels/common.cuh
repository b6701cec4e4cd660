// Loop nests, and what threads do together.
//
// Every kernel takes one structure, which has a twin in the Go file of the same name, and runs
// blocks of THREADS threads in a grid of any size. No block waits on another.
#pragma once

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

// A streaming kernel starts this many loads before it uses the first, to hide their latency.
constexpr int IN_FLIGHT = 4;

// N elements that move in one instruction.
template <class T, int N> struct alignas(sizeof(T) * N) Vector {
    T at[N];
};

// The type that moves W bytes.
template <int W> struct UnitOf;
template <> struct UnitOf<1> { typedef u8 Type; };
template <> struct UnitOf<2> { typedef u16 Type; };
template <> struct UnitOf<4> { typedef u32 Type; };
template <> struct UnitOf<8> { typedef u64 Type; };
template <> struct UnitOf<16> { typedef Bytes16 Type; };
template <int W> using Unit = typename UnitOf<W>::Type;

#define FOR_EACH_WIDTH(X) X(1) X(2) X(4) X(8) X(16)
#define FOR_BOTH_FLOATS(X) X(float32, float) X(float64, double)

#define INLINE __device__ __forceinline__
#ifdef __CUDACC_RTC__ // the tests also compile the kernels for the host
// So many blocks must fit a multiprocessor. Left to choose, ptxas spills registers to fit more.
#define CROWDED_KERNEL(name, Args, blocks) \
    extern "C" __global__ void __launch_bounds__(THREADS, blocks) name(const Args args)
#endif
#define KERNEL(name, Args) CROWDED_KERNEL(name, Args, 1)

// Each block, warp or thread of the grid takes its share of the indices below n.
#define FOR_BLOCKS(i, n) for (i64 i = blockIdx.x; i < (n); i += gridDim.x)
#define FOR_WARPS(i, n) \
    for (i64 i = (i64)blockIdx.x * WARPS + warp(); i < (n); i += (i64)gridDim.x * WARPS)
#define FOR_THREADS(i, n) \
    for (i64 i = (i64)blockIdx.x * THREADS + threadIdx.x; i < (n); i += (i64)gridDim.x * THREADS)
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#define EACH(i, n) UNROLLED for (int i = 0; i < (n); i++)

INLINE int lane() { return threadIdx.x % LANES; }
INLINE int warp() { return threadIdx.x / LANES; }
INLINE i64 least(i64 a, i64 b) { return a < b ? a : b; }
INLINE i64 ceil_div(i64 n, i64 d) { return (n + d - 1) / d; }

// Division by n as a multiplication, for dividends below 2^63.
struct Divisor {
    u64 n, magic, shift;

    // Leaves the quotient in i, and returns the remainder.
    INLINE i64 split(u64 &i) const {
        u64 quotient = (__umul64hi(i, magic) + i) >> (int)shift, remainder = i - quotient * n;
        i = quotient;
        return remainder;
    }

    // The same in 32 bits, for an n and an i below 2^31.
    INLINE int split(int &i) const {
        u32 narrow = (u32)((magic - 1) >> 32) + 1;
        int quotient = (__umulhi(i, narrow) + i) >> (int)shift, remainder = i - quotient * (int)n;
        i = quotient;
        return remainder;
    }
};

// As array.Offsets and array.Nest.
struct Offsets {
    i64 out, a, b;
};

struct Nest {
    i64 length, depth;
    struct {
        Divisor n;
        Offsets step;
    } loops[MAX_LOOPS];

    INLINE Offsets at(u64 i) const {
        Offsets sum = {0, 0, 0};
        ROLLED for (int j = (int)depth - 1; j > 0; j--) advance(sum, j, loops[j].n.split(i));
        advance(sum, 0, i);
        return sum;
    }

    INLINE void advance(Offsets &sum, int loop, i64 steps) const {
        sum.out += steps * loops[loop].step.out;
        sum.a += steps * loops[loop].step.a;
        sum.b += steps * loops[loop].step.b;
    }
};

INLINE bool warp_any(bool vote) { return __ballot_sync(ALL_LANES, vote) != 0; }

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

// Copies n units of W bytes, of which this block takes one share of `parts`. locate(i) gives the
// offsets of unit i in `out` and in `a`.
template <int W, class Index, class Locate>
INLINE void move_units(char *out, const char *a, Index n, int part, int parts, Locate locate) {
    constexpr int ROUND = IN_FLIGHT * THREADS;
    ROLLED for (Index i = part * ROUND + threadIdx.x; i < n; i += parts * ROUND) {
        // Past the end the last unit is read again, so that no load waits for a branch.
        Offsets at[IN_FLIGHT];
        Unit<W> units[IN_FLIGHT];
        EACH(e, IN_FLIGHT) at[e] = locate(i + e * THREADS < n ? i + e * THREADS : n - 1);
        EACH(e, IN_FLIGHT) units[e] = *(const Unit<W> *)(a + at[e].a);
        EACH(e, IN_FLIGHT) if (i + e * THREADS < n) *(Unit<W> *)(out + at[e].out) = units[e];
    }
}
