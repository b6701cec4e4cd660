// nearest for k up to LANES, without storing distances. A block takes a tile of queries through
// one part of the points, and leaves a list for each query. The parts are `across`.
#include "candidate.cuh"
#include "distance.cuh"

struct SearchArgs {
    DistanceArgs distance;
    Lists lists;
    i64 k;
    i64 span; // the points in a part, in whole tiles
};

// A query's list stays with one warp, and each thread touches only its own lane's place in it.
template <class S> struct Search {
    Panels<S> panels;
    Key<typename S::T> keys[S::HEIGHT][LANES];
    i64 indices[S::HEIGHT][LANES];

    INLINE Candidate<typename S::T> get(int r) const {
        return {keys[S::row(r)][lane()], indices[S::row(r)][lane()]};
    }

    INLINE void set(int r, Candidate<typename S::T> c) {
        keys[S::row(r)][lane()] = c.key;
        indices[S::row(r)][lane()] = c.index;
    }
};

// Offers row r of a tile to its query's list. Returns a bound, from which on no distance can
// enter the list, or NaN while any can.
template <Formula F, class S>
INLINE typename S::T offer_row(const SearchArgs &args, Search<S> &s, const Tile<S> &tile,
                               const typename S::Values &values, int r) {
    typedef typename S::T T;
    constexpr bool MENDED = F == SQUARES && sizeof(T) == 4;
    i64 d = args.distance.pairing.d;
    T row[S::C] = {};
    FOR_PAIRS(i, c) row[c] = i == r ? values[i][c] : row[c]; // registers cannot be indexed
    Best<T> best(s.get(r), args.k);
    ROLLED for (int c = 0; c < S::C; c++) {
        T value = row[0];
        EACH(e, S::C - 1) row[e] = row[e + 1];
        bool inside = S::col(c) < tile.y.count;
        if (MENDED && inside && underflows(value, d)) {
            value = widened_squares(tile.x, S::row(r), tile.y, S::col(c), d);
        }
        if (F == COSINE && inside && may_be_equal(value)) {
            value = equal_rows<T>(tile.x, S::row(r), tile.y, S::col(c), d) ? 0 : value;
        }
        Candidate<T> offered = {Candidate<T>::key_of(value), tile.left + S::col(c)};
        best.offer(inside ? offered : Candidate<T>::none());
    }
    s.set(r, best.own);
    T bound = best.worst.distance();
    if (F == COSINE && may_be_equal(bound)) return least_angle<T>();
    return MENDED && underflows(bound, d) ? least_trusted(d) : bound;
}

template <Formula F, class S> INLINE void search(const SearchArgs &args, Search<S> &s) {
    typedef typename S::T T;
    const Pairing &p = args.distance.pairing;
    FOR_BLOCKS(index, p.tiles()) {
        Place place(p, index, true);
        Tile<S> tile(p, place, place.across * args.span);
        attach_scales<F>(args.distance, tile);
        int queries = tile.x.count;
        i64 query = (place.matrix - p.first) * p.m + tile.top;
        if (const u32 *redo = args.distance.redo; F == SQUARES && redo) {
            bool unverified = (int)threadIdx.x < queries && redo[query + threadIdx.x];
            if (!__syncthreads_or(unverified)) continue;
        }

        T bounds = not_a_number(); // lane r has that of row r
        EACH(r, S::R) s.set(r, Candidate<T>::none());
        i64 list = (query + S::row(0)) * p.across.n + place.across;
        int points = least(args.span, p.n - tile.left);
        ROLLED for (; points > 0; points -= S::WIDTH) {
            tile.y.count = points < S::WIDTH ? points : S::WIDTH;
            typename S::Values values;
            distances<F>(values, s.panels, args.distance, tile);

            // A tie loses, since the candidates so far have lower indices.
            u32 hopeful = 0;
            EACH(r, S::R) {
                T bound = __shfl_sync(ALL_LANES, bounds, r);
                bool any = false;
                EACH(c, S::C) any |= !(values[r][c] >= bound);
                hopeful |= any << r;
            }
            int rows = warp_any(hopeful) ? S::R : 0;
            ROLLED for (int r = 0; r < rows && S::row(r) < queries; r++) {
                if (!warp_any(hopeful >> r & 1)) continue;
                T bound = offer_row<F>(args, s, tile, values, r);
                if (lane() == r) bounds = bound;
            }
            tile.x.resident = p.d <= Panels<S>::DEPTH;
            tile.y.data += S::WIDTH * tile.y.row;
            if (F == COSINE) tile.y.scales += S::WIDTH;
            tile.left += S::WIDTH;
        }
        ROLLED for (int r = 0; r < S::R && S::row(r) < queries; r++, list += p.across.n) {
            if (lane() < args.k) args.lists.set(list * args.k + lane(), s.get(r));
        }
    }
}

#define SEARCH_KERNEL(name, F, T)                                \
    CROWDED_KERNEL(search_##name, SearchArgs, Wide<T>::BLOCKS) { \
        __shared__ Search<Wide<T>> shared;                       \
        search<F>(args, shared);                                 \
    }
FOR_SHORT_FORMULAS(SEARCH_KERNEL)
