// cdist. The norms sum direct differences, which do not cancel at any offset from the origin.

enum Formula { SQUARES, CITYBLOCK, CHEBYSHEV, UNEQUAL, MINKOWSKI, COSINE };

struct DistanceArgs {
    Pairing pairing;
    double order;   // Minkowski's p
    i64 root;       // of the sum of squares
    double *scales; // for cosine: per matrix of the batch, 1/length of the m rows and the n rows
};

// A warp measures a row, in float64, where no float32 row's length is out of range.
KERNEL(measure_rows, DistanceArgs) {
    const Pairing &p = args.pairing;
    FOR_WARPS(task, p.batch.length * (p.m + p.n)) {
        Offsets at = p.batch.at(task / (p.m + p.n));
        i64 i = task % (p.m + p.n);
        Rows row = i < p.m ? Rows(p.x, at.a, i, p.m, p.via) : Rows(p.y, at.b, i - p.m, p.n, p.via);
        double sum = 0;
        ROLLED for (i64 k = lane(); k < p.d; k += LANES) {
            double x = row.get<double>(0, k);
            sum += x * x;
        }
        sum = warp_sum(sum);
        if (lane() == 0) args.scales[task] = 1 / sqrt(sum);
    }
}

// x to the power p, for x >= 0. Its error grows with |p log x|, but then a term is negligible
// beside the largest, which is 1. pow would cost several times as much.
template <class T> INLINE T power(T x, T p) { return exp2(p * log2(x)); }

// A float32 sum of squares can be normal although its terms are subnormal, and their errors
// then add up to more than the bound. Such sums are redone in float64.
INLINE void mend_underflow(float (&sums)[EACH][EACH], const Rows &x, const Rows &y, i64 d) {
    float trusted = 0x1p-126f * d / SUM_DEPTH;
    u32 doubtful = 0;
    FOR_PAIRS(r, c) {
        bool inside = tile_row(r) < x.count && tile_col(c) < y.count;
        doubtful |= (u32)(inside && sums[r][c] > 0 && sums[r][c] < trusted) << (r * EACH + c);
    }
    ROLLED for (; doubtful; doubtful &= doubtful - 1) {
        int pair = __ffs(doubtful) - 1;
        double sum = 0;
        ROLLED for (i64 k = 0; k < d; k++) {
            double diff =
                x.get<float>(tile_row(pair / EACH), k) - y.get<float>(tile_col(pair % EACH), k);
            sum += diff * diff;
        }
        FOR_PAIRS(r, c) if (r * EACH + c == pair) sums[r][c] = (float)sum;
    }
}

// Computes a tile of distances, but for the root of SQUARES.
template <Formula F, class T>
INLINE void distances(T (&out)[EACH][EACH], Panels<T> &panels, const DistanceArgs &args, i64 matrix,
                      Offsets at, i64 top, i64 left) {
    const Pairing &p = args.pairing;
    Rows x(p.x, at.a, top, p.m, p.via), y(p.y, at.b, left, p.n, p.via);
    if constexpr (F == CHEBYSHEV || F == MINKOWSKI) {
        FOR_PAIRS(r, c) out[r][c] = 0;
        sweep<false>(panels, x, y, 0, p.d, [&](int r, int c, T a, T b) {
            T diff = fabs(a - b);
            if (diff > out[r][c] || diff != diff) out[r][c] = diff; // NaN stays
        });
    } else if constexpr (F == COSINE) {
        x.scales = args.scales + matrix * (p.m + p.n) + top;
        y.scales = args.scales + matrix * (p.m + p.n) + p.m + left;
        sum_terms<true>(out, panels, x, y, p.d, [](int, int, T a, T b) { return a * b; });
        FOR_PAIRS(r, c) {
            T v = p.d > 0 ? 1 - out[r][c] : __uint_as_float(0x7fc00000); // no direction: NaN
            out[r][c] = v < 0 ? 0 : v > 2 ? 2 : v;
        }
    } else {
        sum_terms<false>(out, panels, x, y, p.d, [](int, int, T a, T b) {
            return F == SQUARES ? (a - b) * (a - b) : F == CITYBLOCK ? fabs(a - b) : T(a != b);
        });
    }
    if constexpr (F == SQUARES && sizeof(T) == 4) {
        if (p.d > SUM_DEPTH) mend_underflow(out, x, y, p.d);
    }
    if constexpr (F == MINKOWSKI) {
        // A pair's differences are divided by their largest, so that no power overflows.
        T sums[EACH][EACH], order = (T)args.order;
        sum_terms<false>(sums, panels, x, y, p.d, [&](int r, int c, T a, T b) {
            return power(fabs(a - b) / out[r][c], order);
        });
        // The sum is NaN only if the largest is 0, infinite or NaN, and so is the distance.
        FOR_PAIRS(r, c) if (sums[r][c] > 0) out[r][c] *= power(sums[r][c], 1 / order);
    }
}

template <Formula F, class T> INLINE void cdist(const DistanceArgs &args, Panels<T> &panels) {
    FOR_BLOCKS(index, Tile::count(args.pairing)) {
        Tile tile(args.pairing, index);
        T values[EACH][EACH];
        distances<F>(values, panels, args, tile.matrix, tile.at, tile.top, tile.left);
        if (F == SQUARES && args.root) FOR_PAIRS(r, c) values[r][c] = sqrt(values[r][c]);
        tile.store(args.pairing, values);
    }
}

#define FOR_BOTH_FLOATS(X, name, F) X(name##_float32, F, float) X(name##_float64, F, double)
#define FOR_EACH_FORMULA(X)                  \
    FOR_BOTH_FLOATS(X, squares, SQUARES)     \
    FOR_BOTH_FLOATS(X, cityblock, CITYBLOCK) \
    FOR_BOTH_FLOATS(X, chebyshev, CHEBYSHEV) \
    FOR_BOTH_FLOATS(X, unequal, UNEQUAL)     \
    FOR_BOTH_FLOATS(X, minkowski, MINKOWSKI) \
    FOR_BOTH_FLOATS(X, cosine, COSINE)

#define CDIST_KERNEL(name, F, T)         \
    KERNEL(cdist_##name, DistanceArgs) { \
        __shared__ Panels<T> panels;     \
        cdist<F>(args, panels);          \
    }
FOR_EACH_FORMULA(CDIST_KERNEL)
