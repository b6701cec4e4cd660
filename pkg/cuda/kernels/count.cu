// count_nonzero. Sums of integers are exact in any order, so the parts of a count meet in atomics.
#include "element.cuh"

struct CountArgs {
    char *out;
    const char *a;
    u64 mask;
    i64 row;   // count_rows: the elements in a row
    i64 parts; // of a row, or for the other kernels of a whole count
    i64 step;
    Divisor results; // by the length of kept
    Nest kept, counted;
};

// A warp counts part of a contiguous row. `counted` leads from row to row. The result starts as 0.
template <int W> INLINE void count_rows(const CountArgs &args) {
    constexpr int PER_LOAD = 16 / W;
    i64 span = ceil_div(ceil_div(args.row, args.parts), PER_LOAD) * PER_LOAD;
    FOR_WARPS(task, args.kept.length * args.counted.length * args.parts) {
        i64 row = task / args.parts, first = task % args.parts * span;
        i64 n = least(span, args.row - first);
        if (n <= 0) continue;
        Offsets at = args.kept.at(row / args.counted.length);
        const char *p = args.a + at.a + args.counted.at(row % args.counted.length).a + first * W;

        // A complex128 that lies 8 bytes off never reaches an aligned address.
        i64 head = (u64)p % W ? n : least(n, (0 - (u64)p) % 16 / W);
        i64 loads = (n - head) / PER_LOAD;
        u32 count = 0;
        ROLLED for (i64 i = lane(); i < head; i += LANES) count += is_hit<W>(p + i * W, args.mask);
        const Bytes16 *aligned = (const Bytes16 *)(p + head * W);
        ROLLED for (int i = lane(); i < loads; i += IN_FLIGHT * LANES) {
            Bytes16 loaded[IN_FLIGHT] = {};
            EACH(e, IN_FLIGHT) if (i + e * LANES < loads) loaded[e] = aligned[i + e * LANES];
            EACH(e, IN_FLIGHT) count += __popc(hits_of_16<W>(loaded[e], args.mask));
        }
        i64 last = head + loads * PER_LOAD + lane();
        if (last < n) count += is_hit<W>(p + last * W, args.mask);

        count = warp_sum(count);
        if (lane() == 0) atomicAdd((u64 *)(args.out + at.out), (u64)count);
    }
}

// A thread counts every parts-th element of N results, and its neighbours the next results. If N
// is above 1, their elements are 16 aligned bytes, and they lie `step` apart in out. With more
// than one part, the result starts as 0.
template <int W, int N> INLINE void count_results(const CountArgs &args) {
    FOR_THREADS(task, args.kept.length * args.parts) {
        u64 part = task;
        Offsets at = args.kept.at(args.results.split(part));
        u32 counts[N] = {};
        ROLLED for (i64 i = part; i < args.counted.length; i += IN_FLIGHT * args.parts) {
            // Past the end the last element is read again, so that no load waits for a branch.
            const char *places[IN_FLIGHT];
            EACH(e, IN_FLIGHT) {
                i64 element = least(i + e * args.parts, args.counted.length - 1);
                places[e] = args.a + at.a + args.counted.at(element).a;
            }
            typedef decltype(bits_at<W>(args.a)) Bits;
            Vector<Bits, N> loaded[IN_FLIGHT];
            EACH(e, IN_FLIGHT) {
                if constexpr (N == 1) loaded[e].at[0] = bits_at<W>(places[e]);
                else loaded[e] = *(const Vector<Bits, N> *)places[e];
            }
            EACH(e, IN_FLIGHT) {
                Bits mask = i + e * args.parts < args.counted.length ? args.mask : 0;
                EACH(j, N) counts[j] += (loaded[e].at[j] & mask) != 0;
            }
        }
        EACH(j, N) {
            u64 *out = (u64 *)(args.out + at.out + j * args.step);
            if (args.parts == 1) *out = counts[j];
            else atomicAdd(out, (u64)counts[j]);
        }
    }
}

#define COUNT_KERNELS(W)                                       \
    KERNEL(count_rows_##W, CountArgs) { count_rows<W>(args); } \
    KERNEL(count_elements_##W, CountArgs) { count_results<W, 1>(args); }
FOR_EACH_WIDTH(COUNT_KERNELS)

KERNEL(count_columns_1, CountArgs) { count_results<1, 16>(args); }
KERNEL(count_columns_2, CountArgs) { count_results<2, 8>(args); }
KERNEL(count_columns_4, CountArgs) { count_results<4, 4>(args); }
KERNEL(count_columns_8, CountArgs) { count_results<8, 2>(args); }
