// nearest. A block takes a tile of queries through one part of the points, and keeps each query's
// k best in a heap. A second kernel merges the parts. The order of candidates is total, so the
// result does not depend on how the points were divided.

struct Candidate {
    double distance;
    i64 index;

    // NaN ranks last.
    INLINE bool before(const Candidate &other) const {
        bool lost = distance != distance, other_lost = other.distance != other.distance;
        if (lost != other_lost) return other_lost;
        return lost || distance == other.distance ? index < other.index : distance < other.distance;
    }
};

// Puts c in the place of the root of a heap of n candidates, whose root is the worst.
INLINE void replace_worst(Candidate *heap, i64 n, Candidate c) {
    i64 i = 0;
    for (i64 child = 1; child < n; i = child, child = 2 * i + 1) {
        if (child + 1 < n && heap[child].before(heap[child + 1])) child++;
        if (!c.before(heap[child])) break;
        heap[i] = heap[child];
    }
    heap[i] = c;
}

INLINE void offer(Candidate *heap, i64 n, Candidate c) {
    if (c.before(heap[0])) replace_worst(heap, n, c);
}

struct NearestArgs {
    DistanceArgs distance;
    Candidate *heaps; // (matrix, query, part, k)
    i64 k, parts;
    i64 span; // the points in a part, a multiple of TILE
};

template <class T> struct Search {
    Panels<T> panels;
    T bounds[TILE];      // a query's worst candidate
    u64 offered[TILE];   // a bit for each point of the tile that may beat it,
    T scores[TILE][TILE + 1]; // and that point's distance
};

template <Formula F, class T> INLINE void search(const NearestArgs &args, Search<T> &s) {
    const Pairing &p = args.distance.pairing;
    const T nan = __uint_as_float(0x7fc00000);
    i64 down = ceil_div(p.m, TILE);
    FOR_BLOCKS(task, p.batch.length * down * args.parts) {
        i64 part = task % args.parts, top = task / args.parts % down * TILE;
        i64 matrix = task / args.parts / down, end = least(p.n, (part + 1) * args.span);
        Offsets at = p.batch.at(matrix);

        // The first threads each own a query.
        int own = threadIdx.x, queries = least(TILE, p.m - top);
        Candidate *heap = args.heaps + ((matrix * p.m + top + own) * args.parts + part) * args.k;
        if (own < queries) {
            for (i64 i = 0; i < args.k; i++) heap[i] = {nan, p.n}; // worse than any point
            s.bounds[own] = nan;
            s.offered[own] = 0;
        }
        for (i64 left = part * args.span; left < end; left += TILE) {
            T values[EACH][EACH];
            distances<F>(values, s.panels, args.distance, matrix, at, top, left);
            __syncthreads(); // the owners are ready
            FOR_PAIRS(r, c) {
                int i = tile_row(r), j = tile_col(c);
                // A tie loses, since the candidates so far have lower indices.
                if (i >= queries || left + j >= end || values[r][c] >= s.bounds[i]) continue;
                s.scores[i][j] = values[r][c];
                atomicOr(&s.offered[i], 1ull << j);
            }
            __syncthreads(); // the offers are written
            if (own >= queries || !s.offered[own]) continue;
            for (u64 bits = s.offered[own]; bits; bits &= bits - 1) {
                int j = __ffsll(bits) - 1;
                offer(heap, args.k, {s.scores[own][j], left + j});
            }
            s.bounds[own] = (T)heap[0].distance;
            s.offered[own] = 0;
        }
    }
}

#define SEARCH_KERNEL(name, F, T)        \
    KERNEL(search_##name, NearestArgs) { \
        __shared__ Search<T> shared;     \
        search<F>(args, shared);         \
    }
FOR_EACH_FORMULA(SEARCH_KERNEL)

// In `queries`, out is an offset in the distances and a one in the indices.
struct RankArgs {
    Matrix distances, indices;
    Candidate *heaps;
    i64 k, parts, root;
    Nest queries;
};

// A thread merges a query's heaps into the first, and empties that from the worst down.
KERNEL(rank_candidates, RankArgs) {
    FOR_THREADS(query, args.queries.length) {
        Candidate *heap = args.heaps + query * args.parts * args.k;
        for (i64 i = args.k; i < args.parts * args.k; i++) offer(heap, args.k, heap[i]);
        Offsets at = args.queries.at(query);
        for (i64 i = args.k - 1; i >= 0; i--) {
            double distance = args.root ? sqrt(heap[0].distance) : heap[0].distance;
            Number<double>::store(args.distances.at(at.out, 0, i), args.distances.dtype, distance);
            *(i64 *)args.indices.at(at.a, 0, i) = heap[0].index;
            replace_worst(heap, i, heap[i]);
        }
    }
}
