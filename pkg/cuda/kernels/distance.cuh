// A tile of distances. The norms sum direct differences, which do not cancel at any offset from
// the origin. A pair's terms are summed in one order, whatever the shape of its tile.
#pragma once
#include "tile.cuh"

enum Formula { SQUARES, CITYBLOCK, CHEBYSHEV, UNEQUAL, MINKOWSKI, COSINE, DOT };

// The most float32 terms in one running sum, as on the CPU: with 4096 coordinates a term then
// meets at most 128 + 32 roundings, which stay under 1e-5. float64 has digits to spare.
constexpr int SUM_DEPTH = 128;

struct DistanceArgs {
    Pairing pairing;
    double order; // Minkowski's p
    i64 root;     // of the sum of squares

    // For cosine, 1/length of each row. Those of the next matrix are scale_step further on.
    double *x_scales, *y_scales;
    i64 scale_step;

    // If set, the work that is left after the product form: tiles for cdist, queries for a search.
    u32 *redo;
};

// x to the power p, for x >= 0. Its error grows with |p log x|, but then a term is negligible
// beside the largest, which is 1. pow would cost several times as much.
template <class T> INLINE T power(T x, T p) { return exp2(p * log2(x)); }

template <Formula F, class T> INLINE void add_term(T &sum, T a, T b) {
    if constexpr (F == SQUARES) sum += (a - b) * (a - b);
    else if constexpr (F == CITYBLOCK) sum += fabs(a - b);
    else if constexpr (F == UNEQUAL) sum = a != b ? sum + 1 : sum;
    else sum += a * b;
}

// Sums all d coordinates with add(r, c, sum, x, y).
template <bool SCALED, class S, class Add>
INLINE void sum_terms(typename S::Values &sums, Panels<S> &panels, const Rows &x, const Rows &y,
                      i64 d, Add add) {
    typedef typename S::T T;
    FOR_PAIRS(r, c) sums[r][c] = 0;
    if constexpr (sizeof(T) == 8) {
        auto step = [&](int r, int c, T a, T b) { add(r, c, sums[r][c], a, b); };
        sweep<SCALED>(panels, x, y, d, step);
    } else {
        typename S::Values run = {};
        auto step = [&](int r, int c, T a, T b) { add(r, c, run[r][c], a, b); };
        sweep<SCALED>(panels, x, y, d, step, [&](i64 k) {
            if (k == 0 || k % SUM_DEPTH != 0) return;
            FOR_PAIRS(r, c) sums[r][c] += run[r][c], run[r][c] = 0;
        });
        FOR_PAIRS(r, c) sums[r][c] += run[r][c];
    }
}

// A float32 sum of squares can be normal although its terms are subnormal, and their errors
// then add up to more than the bound. Such sums are redone in float64.
INLINE float least_trusted(i64 d) { return d > SUM_DEPTH ? 0x1p-126f * d / SUM_DEPTH : 0; }
INLINE bool underflows(float sum, i64 d) { return sum > 0 && sum < least_trusted(d); }

INLINE float widened_squares(const Rows &x, int i, const Rows &y, int j, i64 d) {
    double sum = 0;
    ROLLED for (i64 k = 0; k < d; k++) {
        double diff = x.convert<float>(x.at(i, k)) - y.convert<float>(y.at(j, k));
        sum += diff * diff;
    }
    return (float)sum;
}

// One thread's squared distance between the first rows of x and y. It has the bits of a tile's.
template <class T> INLINE T squares(const Rows &x, const Rows &y, i64 d) {
    i64 depth = sizeof(T) == 4 ? SUM_DEPTH : d;
    T sum = 0;
    ROLLED for (i64 k = 0; k < d; k += depth) {
        T run = 0;
        walk<T>(x, 0, y, 0, k, least(d, k + depth), 1,
                [&](T a, T b) { add_term<SQUARES>(run, a, b); });
        sum += run;
    }
    return sizeof(T) == 4 && underflows(sum, d) ? widened_squares(x, 0, y, 0, d) : sum;
}

// A distance can be a normal number while its square is not. The root of the plain sum is then
// tiny or infinite.
template <class T> INLINE bool out_of_range(T root) {
    return root < (T)(sizeof(T) == 4 ? 0x1p-55 : 0x1p-480) || (root > 1 && root - root != 0);
}

// Redoes such a root for row i of x and row j of y, from differences that are scaled into range.
template <class T>
INLINE T rescaled(bool small, const Rows &x, int i, const Rows &y, int j, i64 d) {
    const T up = sizeof(T) == 4 ? 0x1p100 : 0x1p600, down = sizeof(T) == 4 ? 0x1p-100 : 0x1p-600;
    double sum = 0;
    ROLLED for (i64 k = 0; k < d; k++) {
        T diff = (x.convert<T>(x.at(i, k)) - y.convert<T>(y.at(j, k))) * (small ? up : down);
        sum += (double)diff * diff;
    }
    return sqrt((T)sum) * (small ? down : up);
}

// Turns a tile's sums of squares into distances.
template <class S> INLINE void take_roots(typename S::Values &values, const Tile<S> &t, i64 d) {
    typedef typename S::T T;
    u32 small = 0, doubtful = 0;
    FOR_PAIRS(r, c) {
        values[r][c] = sqrt(values[r][c]);
        small |= (u32)(values[r][c] < 1) << (r * S::C + c);
        doubtful |= (u32)out_of_range(values[r][c]) << (r * S::C + c);
    }
    ROLLED for (; doubtful; doubtful &= doubtful - 1) {
        int pair = __ffs(doubtful) - 1, row = pair / S::C, col = pair % S::C;
        if (!t.inside(row, col)) continue;
        T root = rescaled<T>(small >> pair & 1, t.x, S::row(row), t.y, S::col(col), d);
        FOR_PAIRS(r, c) values[r][c] = r * S::C + c == pair ? root : values[r][c];
    }
}

// A unit vector's product with itself is 1 only to within the error bound. So the rows of a pair
// whose cosine distance is below that are compared, as far as their first difference.
template <class T> INLINE T least_angle() { return sizeof(T) == 4 ? 1e-5 : 1e-12; }
template <class T> INLINE bool may_be_equal(T v) { return v > 0 && v < least_angle<T>(); }

template <class T> INLINE bool equal_rows(const Rows &x, int i, const Rows &y, int j, i64 d) {
    ROLLED for (i64 k = 0; k < d; k++) {
        if (x.convert<T>(x.at(i, k)) != y.convert<T>(y.at(j, k))) return false;
    }
    return true;
}

template <Formula F, class S> INLINE void attach_scales(const DistanceArgs &args, Tile<S> &tile) {
    if constexpr (F == COSINE) {
        tile.x.scales = args.x_scales + tile.place.matrix * args.scale_step + tile.top;
        tile.y.scales = args.y_scales + tile.place.matrix * args.scale_step + tile.left;
    }
}

// Computes a tile of distances, but for the underflow and the root of SQUARES, and the equal rows
// of COSINE.
template <Formula F, class S>
INLINE void distances(typename S::Values &out, Panels<S> &panels, const DistanceArgs &args,
                      const Tile<S> &tile) {
    typedef typename S::T T;
    i64 d = args.pairing.d;
    const Rows &x = tile.x, &y = tile.y;
    if constexpr (F == CHEBYSHEV || F == MINKOWSKI) {
        FOR_PAIRS(r, c) out[r][c] = 0;
        sweep<false>(panels, x, y, d, [&](int r, int c, T a, T b) {
            T diff = fabs(a - b);
            out[r][c] = diff > out[r][c] || diff != diff ? diff : out[r][c]; // NaN stays
        });
    } else {
        sum_terms<F == COSINE>(out, panels, x, y, d,
                               [](int, int, T &sum, T a, T b) { add_term<F>(sum, a, b); });
    }
    if constexpr (F == DOT) {
        FOR_PAIRS(r, c) out[r][c] = 0 - out[r][c]; // never -0, which would rank before 0
    } else if constexpr (F == COSINE) {
        T one = d > 0 ? 1 : not_a_number(); // no coordinates, no direction
        FOR_PAIRS(r, c) {
            T v = one - out[r][c];
            out[r][c] = v < 0 ? 0 : v > 2 ? 2 : v;
        }
    } else if constexpr (F == MINKOWSKI) {
        // A pair's differences are divided by their largest, so that no power overflows.
        typename S::Values sums;
        T order = (T)args.order;
        sum_terms<false>(sums, panels, x, y, d, [&](int r, int c, T &sum, T a, T b) {
            sum += power(fabs(a - b) / out[r][c], order);
        });
        // The sum is NaN only if the largest is 0, infinite or NaN, and so is the distance.
        FOR_PAIRS(r, c) if (sums[r][c] > 0) out[r][c] *= power(sums[r][c], 1 / order);
    }
}

#define FOR_FORMULA(X, name, F) X(name##_float32, F, float) X(name##_float64, F, double)

// Every formula but MINKOWSKI, whose step fits only a thin tile.
#define FOR_SHORT_FORMULAS(X)            \
    FOR_FORMULA(X, squares, SQUARES)     \
    FOR_FORMULA(X, cityblock, CITYBLOCK) \
    FOR_FORMULA(X, chebyshev, CHEBYSHEV) \
    FOR_FORMULA(X, unequal, UNEQUAL)     \
    FOR_FORMULA(X, cosine, COSINE)       \
    FOR_FORMULA(X, dot, DOT)
