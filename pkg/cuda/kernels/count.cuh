// count_nonzero. Sums of integers are exact in any order, so the parts of a count meet in atomics.

struct CountArgs {
    char *out;
    const char *a;
    u64 mask;
    i64 row;   // count_rows: the elements in a row
    i64 parts; // of a row, or for count_columns of a whole count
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
        for (i64 i = lane(); i < head; i += LANES) count += is_hit<W>(p + i * W, args.mask);
        _Pragma("unroll 4") for (i64 i = lane(); i < loads; i += LANES) {
            count += __popc(hits_of_16<W>(p + head * W + i * 16, args.mask));
        }
        i64 last = head + loads * PER_LOAD + lane();
        if (last < n) count += is_hit<W>(p + last * W, args.mask);

        count = warp_sum(count);
        if (lane() == 0) atomicAdd((u64 *)(args.out + at.out), (u64)count);
    }
}

// A thread counts every parts-th element of one result, and its neighbours the next results.
// With more than one part, the result starts as 0.
template <int W> INLINE void count_columns(const CountArgs &args) {
    FOR_THREADS(task, args.kept.length * args.parts) {
        Offsets at = args.kept.at(task % args.kept.length);
        u64 count = 0;
        for (i64 i = task / args.kept.length; i < args.counted.length; i += args.parts) {
            count += is_hit<W>(args.a + at.a + args.counted.at(i).a, args.mask);
        }
        if (args.parts == 1) *(u64 *)(args.out + at.out) = count;
        else atomicAdd((u64 *)(args.out + at.out), count);
    }
}

#define COUNT_KERNELS(W)                                      \
    KERNEL(count_rows_##W, CountArgs) { count_rows<W>(args); } \
    KERNEL(count_columns_##W, CountArgs) { count_columns<W>(args); }
FOR_EACH_WIDTH(COUNT_KERNELS)
