// Selection: mark writes a bitmap and each tile's count, accumulate turns the counts into ranks,
// and the kernels that emit read only those.
#include "element.cuh"

constexpr int TILE_BITS = THREADS * 32;

struct Bitmap {
    i64 *ranks; // the ones before each tile, and then their total
    u32 *words; // whole tiles
    i64 length, tiles;
};

struct MarkArgs {
    Bitmap bitmap;
    const char *a;
    u64 mask;
    i64 dense; // a is contiguous and aligned to 16 bytes
    Nest elements;
};

// Returns this thread's word of the 32 that its warp makes from element `first` on.
template <int W> INLINE u32 mark_word(const MarkArgs &args, i64 first) {
    u32 word = 0;
    if (args.dense && first + LANES * 32 <= args.bitmap.length) {
        // GROUP neighbouring lanes load a word's elements, so a round gives PER_LOAD words.
        constexpr int PER_LOAD = 16 / W, GROUP = 32 / PER_LOAD;
        constexpr int AHEAD = GROUP < IN_FLIGHT ? GROUP : IN_FLIGHT;
        const Bytes16 *p = (const Bytes16 *)(args.a + first * W) + lane();
        ROLLED for (int round = 0; round < GROUP; round += AHEAD) {
            Bytes16 loaded[AHEAD];
            EACH(e, AHEAD) loaded[e] = p[(round + e) * LANES];
            EACH(e, AHEAD) {
                u32 bits = hits_of_16<W>(loaded[e], args.mask) << lane() % GROUP * PER_LOAD;
                UNROLLED for (int d = 1; d < GROUP; d *= 2) {
                    bits |= __shfl_xor_sync(ALL_LANES, bits, d);
                }
                bits = __shfl_sync(ALL_LANES, bits, lane() % PER_LOAD * GROUP);
                if (lane() / PER_LOAD == round + e) word = bits;
            }
        }
        return word;
    }
    ROLLED for (int round = 0; round < LANES && first + round * 32 < args.bitmap.length; round++) {
        i64 i = first + round * 32 + lane();
        bool hit = i < args.bitmap.length && is_hit<W>(args.a + args.elements.at(i).a, args.mask);
        u32 bits = __ballot_sync(ALL_LANES, hit);
        if (lane() == round) word = bits;
    }
    return word;
}

template <int W> INLINE void mark(const MarkArgs &args, u32 (&sums)[WARPS]) {
    FOR_BLOCKS(tile, args.bitmap.tiles) {
        u32 word = mark_word<W>(args, tile * TILE_BITS + warp() * LANES * 32);
        args.bitmap.words[tile * THREADS + threadIdx.x] = word;
        u32 count = block_prefix(__popc(word), sums).total;
        if (threadIdx.x == 0) args.bitmap.ranks[tile] = count;
    }
}

#define MARK_KERNEL(W)              \
    KERNEL(mark_##W, MarkArgs) {    \
        __shared__ u32 sums[WARPS]; \
        mark<W>(args, sums);        \
    }
FOR_EACH_WIDTH(MARK_KERNEL)

// Runs as one block.
KERNEL(accumulate, Bitmap) {
    constexpr int OWN = 8;
    __shared__ u32 sums[WARPS];
    i64 total = 0;
    for (i64 start = 0; start < args.tiles; start += THREADS * OWN) {
        i64 first = start + threadIdx.x * OWN;
        u32 counts[OWN], sum = 0;
        UNROLLED for (int i = 0; i < OWN; i++) {
            sum += counts[i] = first + i < args.tiles ? (u32)args.ranks[first + i] : 0;
        }
        Prefix p = block_prefix(sum, sums);
        UNROLLED for (int i = 0; i < OWN; i++) {
            if (first + i < args.tiles) args.ranks[first + i] = total + p.before;
            p.before += counts[i];
        }
        total += p.total;
    }
    if (threadIdx.x == 0) args.ranks[args.tiles] = total;
}

// The places of a tile's ones, so that neighbouring threads can write neighbouring results.
struct Hits {
    u32 sums[WARPS];
    u16 places[TILE_BITS];

    // Lists the ones of a tile, and returns how many of them rank below `limit`. Whatever the
    // workspace holds, those lie within the array and the result.
    INLINE u32 list(const Bitmap &bitmap, i64 tile, i64 rank, i64 limit) {
        u32 word = bitmap.words[tile * THREADS + threadIdx.x];
        i64 left = bitmap.length - tile * TILE_BITS - threadIdx.x * 32;
        if (left < 32) word &= left > 0 ? (1u << left) - 1 : 0;
        Prefix p = block_prefix(__popc(word), sums);
        for (; word; word &= word - 1) places[p.before++] = threadIdx.x * 32 + __ffs(word) - 1;
        __syncthreads(); // the list is written
        return (u64)rank < (u64)limit ? (u32)least(p.total, limit - rank) : 0;
    }
};

struct IndexArgs {
    Bitmap bitmap;
    char *out;
    i64 limit, step, axis_step, ndim;
    Divisor shape[MAX_DIMS]; // the first length is not used
};

KERNEL(emit_indices, IndexArgs) {
    __shared__ Hits hits;
    FOR_BLOCKS(tile, args.bitmap.tiles) {
        i64 rank = args.bitmap.ranks[tile];
        u32 count = hits.list(args.bitmap, tile, rank, args.limit);
        ROLLED for (u32 j = threadIdx.x; j < count; j += THREADS) {
            u64 position = tile * TILE_BITS + hits.places[j];
            char *out = args.out + (rank + j) * args.step;
            ROLLED for (int axis = (int)args.ndim - 1; axis > 0; axis--) {
                *(u64 *)(out + axis * args.axis_step) = args.shape[axis].split(position);
            }
            *(u64 *)out = position;
        }
    }
}

// In the nests, `out` is an offset in the packed array and `a` one in the full array.
struct TransferArgs {
    Bitmap bitmap;
    char *packed, *full;
    i64 limit, step, scatter;
    Divisor parts; // the blocks that share a tile
    Divisor width; // the units in an item
    Nest outer, masked, inner;
};

// Moves a share of a tile's `count` items, in units of W bytes, for any layout.
template <int W>
INLINE void move_nested(const TransferArgs &args, const Hits &hits, i64 tile, i64 rank, u64 count,
                        int part) {
    auto locate = [&](u64 item) {
        Offsets inner = args.inner.at(args.width.split(item));
        u64 slab = item < count ? 0 : item / count;
        item -= slab * count;
        Offsets outer = args.outer.at(slab);
        i64 packed = outer.out + (rank + (i64)item) * args.step + inner.out;
        i64 full = outer.a + args.masked.at(tile * TILE_BITS + hits.places[item]).a + inner.a;
        return args.scatter ? Offsets{full, packed, 0} : Offsets{packed, full, 0};
    };
    char *to = args.scatter ? args.full : args.packed;
    const char *from = args.scatter ? args.packed : args.full;
    i64 units = args.outer.length * count * args.width.n;
    move_units<W>(to, from, units, part, args.parts.n, locate);
}

// One array of a flat transfer.
struct Side {
    char *data;
    int item, unit;

    INLINE i64 offset(int i, int u) const { return (i64)i * item + (i64)u * unit; }
};

// The same where there is no outer loop, the other nests have one loop at most, and the steps and
// the units of a tile fit 30 bits.
template <int W>
INLINE void move_flat(const TransferArgs &args, const Hits &hits, i64 tile, i64 rank, int count,
                      int part) {
    Offsets unit = args.inner.loops[0].step;
    i64 place = args.masked.loops[0].step.a;
    Side packed = {args.packed + rank * args.step, (int)args.step, (int)unit.out};
    Side full = {args.full + tile * TILE_BITS * place, (int)place, (int)unit.a};
    Side to = args.scatter ? full : packed, from = args.scatter ? packed : full;
    move_units<W>(to.data, from.data, count * (int)args.width.n, part, args.parts.n, [&](int item) {
        int u = args.width.split(item), marked = hits.places[item];
        return Offsets{to.offset(args.scatter ? marked : item, u),
                       from.offset(args.scatter ? item : marked, u), 0};
    });
}

template <int W, bool FLAT> INLINE void transfer(const TransferArgs &args, Hits &hits) {
    FOR_BLOCKS(task, args.bitmap.tiles * (i64)args.parts.n) {
        u64 tile = task;
        i64 part = args.parts.split(tile), rank = args.bitmap.ranks[tile];
        u32 count = hits.list(args.bitmap, tile, rank, args.limit);
        if constexpr (FLAT) move_flat<W>(args, hits, tile, rank, count, part);
        else move_nested<W>(args, hits, tile, rank, count, part);
    }
}

#define TRANSFER_KERNELS(W)                     \
    KERNEL(transfer_flat_##W, TransferArgs) {   \
        __shared__ Hits hits;                   \
        transfer<W, true>(args, hits);          \
    }                                           \
    KERNEL(transfer_nested_##W, TransferArgs) { \
        __shared__ Hits hits;                   \
        transfer<W, false>(args, hits);         \
    }
FOR_EACH_WIDTH(TRANSFER_KERNELS)
