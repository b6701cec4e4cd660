// The gradient of the weighted Minkowski distances by x, from direct differences.

constexpr int GRADIENT_COORDINATES = 4;

struct GradientArgs {
    Pairing pairing;
    Matrix weights, distances; // the distances may be null
    double order;
    i64 formula;
    Nest pairs; // the batch, with a in the weights and b in the distances
};

// The derivative of a distance by one coordinate's difference, for every formula but SQUARES.
template <class T> INLINE T slope(int formula, T diff, T distance, T order) {
    T size = fabs(diff);
    if (!(size > 0) || (formula == CHEBYSHEV && size != distance)) return 0;
    return copysign(formula == MINKOWSKI ? power(size / distance, order - 1) : T(1), diff);
}

// A warp sums a few coordinates of one row, with the rows of y shared among its lanes.
template <class T> INLINE void gradient(const GradientArgs &args) {
    constexpr int C = GRADIENT_COORDINATES;
    const Pairing &p = args.pairing;
    i64 groups = ceil_div(p.d, C);
    FOR_WARPS(task, p.batch.length * p.m * groups) {
        i64 k = task % groups * C, i = task / groups % p.m, matrix = task / groups / p.m;
        Offsets at = p.batch.at(matrix), pair = args.pairs.at(matrix);
        auto read = [](const Matrix &m, i64 offset, i64 row, i64 col) {
            return Number<T>::load(m.at(offset, row, col), m.dtype);
        };
        T x[C] = {}, sums[C] = {};
        UNROLLED for (int c = 0; c < C; c++) if (k + c < p.d) x[c] = read(p.x, at.a, i, k + c);
        ROLLED for (i64 j = lane(); j < p.n; j += LANES) {
            T weight = read(args.weights, pair.a, i, j);
            T distance = args.distances.data ? read(args.distances, pair.b, i, j) : 1;
            if (distance == 0) continue;
            if (args.formula == SQUARES) weight /= distance;
            UNROLLED for (int c = 0; c < C; c++) {
                if (k + c >= p.d) continue;
                T diff = x[c] - read(p.y, at.b, j, k + c);
                if (args.formula != SQUARES)
                    diff = slope(args.formula, diff, distance, (T)args.order);
                sums[c] += weight * diff;
            }
        }
        UNROLLED for (int c = 0; c < C; c++) {
            T sum = warp_sum(sums[c]);
            if (lane() == c && k + c < p.d) *(T *)p.out.at(at.out, i, k + c) = sum;
        }
    }
}

KERNEL(gradient_float32, GradientArgs) { gradient<float>(args); }
KERNEL(gradient_float64, GradientArgs) { gradient<double>(args); }
