// cdist by direct differences.
#include "distance.cuh"

// A warp's length of a row that is multiplied by `factor`.
INLINE double length_of(const Rows &row, i64 d, double factor) {
    double sum = 0;
    auto add = [&](double x, double) { sum += (x * factor) * (x * factor); };
    if (row.via == FLOAT32) walk<float>(row, 0, row, 0, lane(), d, LANES, add);
    else walk<double>(row, 0, row, 0, lane(), d, LANES, add);
    return sqrt(warp_sum(sum));
}

// A warp measures a row in float64, and once more, scaled, if its squares are out of range.
KERNEL(measure_rows, DistanceArgs) {
    const Pairing &p = args.pairing;
    FOR_WARPS(task, p.batch.length * (p.m + p.n)) {
        Offsets at = p.batch.at(task / (p.m + p.n));
        i64 i = task % (p.m + p.n);
        Rows row = i < p.m ? Rows(p.x, at.a, i, 1, p.via) : Rows(p.y, at.b, i - p.m, 1, p.via);
        double factor = 1, length = length_of(row, p.d, factor);
        if (out_of_range(length)) {
            factor = length < 1 ? 0x1p600 : 0x1p-600;
            length = length_of(row, p.d, factor);
        }
        if (lane() == 0) args.x_scales[task] = factor / length; // those of y follow those of x
    }
}

template <class S> INLINE void mend_underflow(typename S::Values &sums, const Tile<S> &t, i64 d) {
    u32 unverified = 0;
    FOR_PAIRS(r, c) unverified |= (u32)underflows(sums[r][c], d) << (r * S::C + c);
    ROLLED for (; unverified; unverified &= unverified - 1) {
        int pair = __ffs(unverified) - 1, row = pair / S::C, col = pair % S::C;
        if (!t.inside(row, col)) continue;
        float sum = widened_squares(t.x, S::row(row), t.y, S::col(col), d);
        FOR_PAIRS(r, c) sums[r][c] = r * S::C + c == pair ? sum : sums[r][c];
    }
}

template <class S> INLINE void mend_equal_rows(typename S::Values &values, const Tile<S> &t, i64 d) {
    u32 unverified = 0, equal = 0;
    FOR_PAIRS(r, c) unverified |= (u32)may_be_equal(values[r][c]) << (r * S::C + c);
    ROLLED for (; unverified; unverified &= unverified - 1) {
        int pair = __ffs(unverified) - 1, row = pair / S::C, col = pair % S::C;
        if (!t.inside(row, col)) continue;
        equal |= (u32)equal_rows<typename S::T>(t.x, S::row(row), t.y, S::col(col), d) << pair;
    }
    FOR_PAIRS(r, c) values[r][c] = equal >> (r * S::C + c) & 1 ? 0 : values[r][c];
}

template <Formula F, class S> INLINE void cdist(const DistanceArgs &args, Panels<S> &panels) {
    FOR_BLOCKS(index, args.pairing.tiles()) {
        if (F == SQUARES && args.redo && !args.redo[index]) continue;
        Tile<S> tile(args.pairing, index);
        attach_scales<F>(args, tile);
        typename S::Values values;
        distances<F>(values, panels, args, tile);
        if constexpr (F == SQUARES && sizeof(typename S::T) == 4) {
            if (args.pairing.d > SUM_DEPTH) mend_underflow(values, tile, args.pairing.d);
        }
        if constexpr (F == COSINE) mend_equal_rows(values, tile, args.pairing.d);
        if (F == SQUARES && args.root) take_roots(values, tile, args.pairing.d);
        tile.template store<F == MINKOWSKI>(args.pairing.out, values);
    }
}

#define CDIST_KERNEL(name, F, S)                            \
    CROWDED_KERNEL(cdist_##name, DistanceArgs, S::BLOCKS) { \
        __shared__ Panels<S> panels;                        \
        cdist<F>(args, panels);                             \
    }
#define WIDE_CDIST(name, F, T) CDIST_KERNEL(wide_##name, F, Wide<T>)
#define THIN_CDIST(name, F, T) CDIST_KERNEL(thin_##name, F, Thin<T>)
FOR_SHORT_FORMULAS(WIDE_CDIST)
FOR_SHORT_FORMULAS(THIN_CDIST)
FOR_FORMULA(THIN_CDIST, minkowski, MINKOWSKI)
