// What surrounds cuBLAS in the product form of squared distances, |x|^2 + |y|^2 - 2 x.y. Its error
// is a fraction of S = |x|^2 + |y|^2, so the rows are centred, and unverified results are redone.
#include "candidate.cuh"
#include "distance.cuh"

// The pairing is of one matrix.
struct ExpandArgs {
    DistanceArgs distance;
    void *centre; // d coordinates
    void *packed; // the m centred rows of x, and then the n of y
    void *norms;  // their squared lengths
    u32 *wild;    // set if a norm is so large that the product may not be finite
    i64 pitch;    // of the packed rows: at least d + 2

    // A margin of relative * S + absolute. What it means is said where it is used.
    double relative, absolute;
};

// The mean of a sample of y, with a warp for each coordinate. Any finite centre is correct.
template <class T> INLINE void find_centre(const ExpandArgs &args) {
    const Pairing &p = args.distance.pairing;
    if (blockIdx.x == 0 && threadIdx.x == 0) *args.wild = 0;
    FOR_WARPS(k, p.d) {
        T sum = 0;
        ROLLED for (int sample = lane(); sample < 2 * LANES; sample += LANES) {
            Rows y(p.y, 0, p.n * sample / (2 * LANES), 1, p.via);
            sum += y.convert<T>(y.at(0, k));
        }
        T mean = warp_sum(sum) / (2 * LANES);
        if (lane() == 0) ((T *)args.centre)[k] = mean - mean == 0 ? mean : 0;
    }
}

// A warp packs a row, as [-2x, |x|^2, 1, 0...] or [y, 1, |y|^2, 0...]. Those norms are lowered by
// the margin, so that the product of two whole rows is a lower bound of their squared distance.
template <class T> INLINE void pack_rows(const ExpandArgs &args) {
    const Pairing &p = args.distance.pairing;
    const T largest = sizeof(T) == 4 ? 0x1p124 : 0x1p1020;
    Rows centre({(char *)args.centre, p.via, 0, sizeof(T)}, 0, 0, 1, p.via);
    FOR_WARPS(i, p.m + p.n) {
        bool of_x = i < p.m;
        Rows row = of_x ? Rows(p.x, 0, i, 1, p.via) : Rows(p.y, 0, i - p.m, 1, p.via);
        T *packed = (T *)args.packed + i * args.pitch;
        double sum = 0;
        i64 k = lane();
        walk<T>(row, 0, centre, 0, lane(), p.d, LANES, [&](T x, T c) {
            T centred = x - c;
            sum += (double)centred * centred;
            if (k < p.d) packed[k] = of_x ? -2 * centred : centred;
            k += LANES;
        });
        sum = warp_sum(sum);
        T lowered = (T)(sum * (1 - args.relative) - args.absolute);
        if (p.d + lane() < args.pitch) {
            packed[p.d + lane()] = lane() > 1 ? 0 : (lane() == 0) == of_x ? lowered : 1;
        }
        if (lane() == 0) ((T *)args.norms)[i] = (T)sum;
        if (lane() == 0 && !(sum < largest)) *args.wild = 1;
    }
}

// A warp redoes up to this many of its 1024 pairs, each at about 30 times a tile's cost for one.
constexpr int MOST_REDONE = 32;

// Turns -2 x.y in out into distances. A result is believed if it is above the margin. The warp
// redoes the others, unless they are many: then the whole tile is left to cdist_wide_squares.
template <class T> INLINE void refine(const ExpandArgs &args) {
    typedef Wide<T> S;
    const Pairing &p = args.distance.pairing;
    const T relative = (T)args.relative, absolute = (T)args.absolute;
    const T *norms = (const T *)args.norms;
    FOR_BLOCKS(index, p.tiles()) {
        Tile<S> tile(p, index);
        typename S::Values values = {};
        tile.load(p.out, values);
        T x_norms[S::R], y_norms[S::C];
        EACH(r, S::R) x_norms[r] = norms[least(tile.top + S::row(r), p.m - 1)];
        EACH(c, S::C) y_norms[c] = norms[p.m + least(tile.left + S::col(c), p.n - 1)];
        u32 unverified = 0;
        FOR_PAIRS(r, c) {
            T both = x_norms[r] + y_norms[c], v = values[r][c] += both;
            bool believed = v > relative * both + absolute && v - v == 0;
            unverified |= (u32)(!believed && tile.inside(r, c)) << (r * S::C + c);
        }
        bool many = __syncthreads_or(warp_sum(__popc(unverified)) > MOST_REDONE);
        if (threadIdx.x == 0) args.distance.redo[index] = many;
        if (many) continue;

        ROLLED while (u32 votes = __ballot_sync(ALL_LANES, unverified != 0)) {
            int source = __ffs(votes) - 1, pair = __ffs(unverified) - 1;
            int i = __shfl_sync(ALL_LANES, S::row(pair / S::C), source);
            int j = __shfl_sync(ALL_LANES, S::col(pair % S::C), source);
            double sum = 0;
            walk<T>(tile.x, i, tile.y, j, lane(), p.d, LANES,
                    [&](T a, T b) { sum += (double)(a - b) * (a - b); });
            T redone = (T)warp_sum(sum);
            if (lane() != source) continue;
            FOR_PAIRS(r, c) values[r][c] = r * S::C + c == pair ? redone : values[r][c];
            unverified &= unverified - 1;
        }
        if (args.distance.root) take_roots(values, tile, p.d);
        tile.template store<false>(p.out, values);
    }
}

struct RerankArgs {
    DistanceArgs distance;
    Lists nominees, best; // the first are ranked by lower bounds
    i64 nominated, k;
    const u32 *wild;
};

// A warp measures a query's nominees directly. The query stays unverified unless its k best are
// below the bound of the last nominee, and so below every point that was not nominated.
template <class T> INLINE void rerank(const RerankArgs &args) {
    const Pairing &p = args.distance.pairing;
    FOR_WARPS(i, p.m) {
        Candidate<T> nominee = Candidate<T>::none(), measured = nominee;
        if (lane() < args.nominated) {
            nominee = args.nominees.get<T>(i * args.nominated + lane());
            Rows query(p.x, 0, i, 1, p.via), point(p.y, 0, nominee.index, 1, p.via);
            measured = {Candidate<T>::key_of(squares<T>(query, point, p.d)), nominee.index};
        }
        Best<T> best(Candidate<T>::none(), args.k);
        best.offer(measured);
        bool sure = best.worst.key < nominee.of_lane(args.nominated - 1).key && !*args.wild;
        if (lane() < args.k) args.best.set(i * args.k + lane(), best.own);
        if (lane() == 0) args.distance.redo[i] = !sure;
    }
}

#define EXPAND_KERNELS(name, T)                                      \
    KERNEL(find_centre_##name, ExpandArgs) { find_centre<T>(args); } \
    KERNEL(pack_rows_##name, ExpandArgs) { pack_rows<T>(args); }     \
    KERNEL(refine_##name, ExpandArgs) { refine<T>(args); }           \
    KERNEL(rerank_##name, RerankArgs) { rerank<T>(args); }
FOR_BOTH_FLOATS(EXPAND_KERNELS)
