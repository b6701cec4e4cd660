// cdist by direct differences.
#include "distance.cuh"

// A warp measures a row, in float64, where no float32 row's length is out of range.
KERNEL(measure_rows, DistanceArgs) {
    const Pairing &p = args.pairing;
    FOR_WARPS(task, p.batch.length * (p.m + p.n)) {
        Offsets at = p.batch.at(task / (p.m + p.n));
        i64 i = task % (p.m + p.n);
        Rows row = i < p.m ? Rows(p.x, at.a, i, 1, p.via) : Rows(p.y, at.b, i - p.m, 1, p.via);
        double sum = 0;
        auto add = [&](double x, double) { sum += x * x; };
        if (p.via == FLOAT32) walk<float>(row, 0, row, 0, lane(), p.d, LANES, add);
        else walk<double>(row, 0, row, 0, lane(), p.d, LANES, add);
        sum = warp_sum(sum);
        if (lane() == 0) args.x_scales[task] = 1 / sqrt(sum); // those of y follow those of x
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
