// Strided copies and fills, in units of W bytes to which every address is aligned.
#include "common.cuh"

struct CopyArgs {
    char *out;
    const char *a;
    Nest units;
};

template <int W> INLINE void copy(const CopyArgs &args) {
    move_units<W>(args.out, args.a, args.units.length, blockIdx.x, gridDim.x,
                  [&](i64 i) { return args.units.at(i); });
}

struct FillArgs {
    char *out;
    const i64 *first; // if set, units whose offset b is below it are left alone
    u64 lo, hi;
    Nest units;
};

template <int W> INLINE void fill(const FillArgs &args) {
    i64 first = args.first ? *args.first : 0;
    ROLLED FOR_THREADS(i, args.units.length) {
        Offsets at = args.units.at(i);
        if (at.b < first) continue;
        if constexpr (W == 16) *(Bytes16 *)(args.out + at.out) = {args.lo, args.hi};
        else *(Unit<W> *)(args.out + at.out) = (Unit<W>)args.lo;
    }
}

#define COPY_KERNELS(W)                           \
    KERNEL(copy_##W, CopyArgs) { copy<W>(args); } \
    KERNEL(fill_##W, FillArgs) { fill<W>(args); }
FOR_EACH_WIDTH(COPY_KERNELS)
