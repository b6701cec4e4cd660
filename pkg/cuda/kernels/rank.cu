// The k best of each row of stored distances, or of the lists that an earlier stage left.
#include "candidate.cuh"
#include "tile.cuh"

struct RankArgs {
    Lists from; // with no indices, its keys are distances, and column j is point `first` + j
    Lists to;
    Lists after; // if set, a row's candidates must come after the last of its list here
    i64 rows, n, first, k;
    i64 span; // the columns in a part
    Divisor parts;
    i64 resume;        // the lists in `to` are continued
    const u32 *redo; // if set, the rows to rank
};

// One part of a row of candidates.
template <class T> struct Source {
    static constexpr int LOADS = 2 * IN_FLIGHT;

    const RankArgs &args;
    u64 row;
    i64 start, end;

    INLINE Source(const RankArgs &args, i64 task) : args(args), row(task) {
        start = args.parts.split(row) * args.span;
        end = least(args.n, start + args.span);
    }

    // Reads the keys of columns j, j + STEP and so on.
    template <int STEP> INLINE void read(Key<T> (&keys)[LOADS], i64 j) const {
        const Key<T> *p = (const Key<T> *)args.from.keys + row * args.n + j;
        int left = least(end - j, LOADS * STEP);
        EACH(e, LOADS) keys[e] = e * STEP < left ? p[e * STEP] : 0;
        EACH(e, LOADS) {
            Key<T> key = args.from.indices ? keys[e] : Candidate<T>::key_of(from_bits(keys[e]));
            keys[e] = e * STEP < left ? key : Candidate<T>::NONE;
        }
    }

    // The candidate in column j. Its index is fetched only if it may beat the worst.
    INLINE Candidate<T> candidate(Key<T> key, i64 j, const Candidate<T> &worst) const {
        if (key > worst.key || key == Candidate<T>::NONE) return Candidate<T>::none();
        return {key, args.from.indices ? args.from.indices[row * args.n + j] : args.first + j};
    }
};

// For k up to LANES, a warp takes a part.
template <class T> INLINE void rank_few(const RankArgs &args) {
    constexpr int LOADS = Source<T>::LOADS;
    FOR_WARPS(task, args.rows * (i64)args.parts.n) {
        Source<T> source(args, task);
        if (args.redo && !args.redo[source.row]) continue;
        i64 place = task * args.k + lane();
        bool kept = lane() < args.k;
        Best<T> best(args.resume && kept ? args.to.get<T>(place) : Candidate<T>::none(), args.k);
        ROLLED for (i64 j = source.start; j < source.end; j += LOADS * LANES) {
            Key<T> keys[LOADS];
            source.template read<LANES>(keys, j + lane());
            bool hopeful = false;
            EACH(e, LOADS) hopeful |= keys[e] <= best.worst.key;
            if (!warp_any(hopeful)) continue;
            ROLLED for (int turn = 0; turn < LOADS; turn++) {
                best.offer(source.candidate(keys[0], j + turn * LANES + lane(), best.worst));
                EACH(e, LOADS - 1) keys[e] = keys[e + 1]; // registers cannot be indexed
            }
        }
        if (kept) args.to.set(place, best.own);
    }
}

// The candidates that a block has collected. k is at most half of ROOM.
template <class T> struct Pool {
    static constexpr u32 ROOM = 2048;

    Key<T> keys[ROOM];
    i64 indices[ROOM];
    u32 count; // beyond ROOM if some did not fit

    INLINE Candidate<T> get(u32 i) const { return {keys[i], indices[i]}; }
    INLINE void set(u32 i, Candidate<T> c) { keys[i] = c.key, indices[i] = c.index; }

    INLINE bool add(Candidate<T> c) {
        u32 place = atomicAdd(&count, 1u);
        if (place < ROOM) set(place, c);
        return place < ROOM;
    }

    // Leaves the k best in order, by a bitonic sort. A barrier must have followed the last add.
    INLINE void keep_best(u32 k) {
        u32 used = count, size = 2;
        while (size < ROOM && (size < used || size < k)) size *= 2;
        ROLLED for (u32 i = used + threadIdx.x; i < size; i += THREADS) {
            set(i, Candidate<T>::none());
        }
        ROLLED for (u32 run = 2; run <= size; run *= 2) {
            ROLLED for (u32 gap = run / 2; gap > 0; gap /= 2) {
                __syncthreads(); // the last exchanges are written
                ROLLED for (u32 pair = threadIdx.x; pair < size / 2; pair += THREADS) {
                    u32 low = 2 * pair - (pair & (gap - 1));
                    if (low & run) order(low + gap, low);
                    else order(low, low + gap);
                }
            }
        }
        if (threadIdx.x == 0) count = k;
        __syncthreads(); // the pool is sorted
    }

    INLINE void order(u32 i, u32 j) {
        if (keys[i] < keys[j]) return;
        Candidate<T> a = get(i), b = get(j);
        if (b.before(a)) set(i, b), set(j, a);
    }
};

// For a larger k, a block takes a part. It collects the candidates that beat its worst, and sorts
// them whenever they fill the pool.
template <class T> INLINE void rank_many(const RankArgs &args, Pool<T> &pool) {
    constexpr int LOADS = Source<T>::LOADS;
    FOR_BLOCKS(task, args.rows * (i64)args.parts.n) {
        Source<T> source(args, task);
        Candidate<T> worst = Candidate<T>::none(), floor = {0, -1};
        if (args.after.keys) floor = args.after.get<T>((source.row + 1) * args.k - 1);
        if (threadIdx.x == 0) pool.count = 0;
        __syncthreads(); // the pool is empty
        ROLLED for (i64 j = source.start; j < source.end; j += LOADS * THREADS) {
            Key<T> keys[LOADS];
            source.template read<THREADS>(keys, j + threadIdx.x);
            ROLLED while (true) {
                bool waiting = false;
                EACH(e, LOADS) {
                    auto c = source.candidate(keys[e], j + e * THREADS + threadIdx.x, worst);
                    if (c.before(worst) && floor.before(c) && !pool.add(c)) waiting = true;
                    else keys[e] = Candidate<T>::NONE;
                }
                if (!__syncthreads_or(waiting)) break;
                pool.keep_best(args.k);
                worst = pool.get(args.k - 1);
            }
        }
        pool.keep_best(args.k);
        ROLLED for (int i = threadIdx.x; i < args.k; i += THREADS) {
            args.to.set(task * args.k + i, pool.get(i));
        }
    }
}

// In `queries`, out is an offset in the distances and a one in the indices.
struct ReportArgs {
    Matrix distances, indices;
    Lists lists; // of k each, for `rows` queries from `first` on
    i64 first, rows, k, root;
    Divisor wanted; // of each list
    Nest queries;
};

template <class T> INLINE void report(const ReportArgs &args) {
    FOR_THREADS(task, args.rows * (i64)args.wanted.n) {
        u64 row = task;
        i64 i = args.wanted.split(row);
        Offsets at = args.queries.at(args.first + row);
        Candidate<T> c = args.lists.get<T>(row * args.k + i);
        T distance = args.root ? sqrt(c.distance()) : c.distance();
        Number<T>::store(args.distances.at(at.out, 0, i), args.distances.dtype, distance);
        *(i64 *)args.indices.at(at.a, 0, i) = c.index;
    }
}

#define RANK_KERNELS(name, T)                                \
    KERNEL(rank_few_##name, RankArgs) { rank_few<T>(args); } \
    KERNEL(rank_many_##name, RankArgs) {                     \
        __shared__ Pool<T> pool;                             \
        rank_many(args, pool);                               \
    }                                                        \
    KERNEL(report_##name, ReportArgs) { report<T>(args); }
FOR_BOTH_FLOATS(RANK_KERNELS)
