// The gradient of the weighted Minkowski distances by XA, from direct differences.
//
// It has the shape of a product: the transposed gradient is XB' times the weights', except that
// each element subtracts XB from its own element of XA. So in the pairing, the rows of x are the
// coordinates of XB, the rows of y are those of the weights, and the sum is over the rows of XB.
#include "distance.cuh"

struct GradientArgs {
    Pairing pairing;
    Matrix own;       // XA
    Matrix distances; // which may be null
    double order;
    i64 span;      // the rows of XB in a part
    i64 part_step; // the bytes in out from one part's sums to the next's
    Divisor parts;
    Nest others; // the batch, with a in own and b in the distances
};

template <class S> struct Gradient {
    Panels<S> panels;
    typename Panels<S>::Y distances;
};

// The weight times the derivative of a distance by one coordinate's difference. For SQUARES, the
// division by the distance has gone into the weight.
template <Formula F, class T> INLINE T gradient_term(T weight, T diff, T distance, T order) {
    if constexpr (F == SQUARES) return weight * diff;
    T size = fabs(diff), term = diff < 0 ? -weight : weight;
    if constexpr (F == MINKOWSKI) term *= power(size / distance, order - 1);
    bool counts = (size > 0) & (F != CHEBYSHEV || size == distance);
    return counts ? term : weight * 0; // as on the CPU, a weight that is not finite shows
}

template <Formula F, class S> INLINE void gradient(const GradientArgs &args, Gradient<S> &s) {
    typedef typename S::T T;
    const Pairing &p = args.pairing;
    const bool measured = F != CITYBLOCK && args.distances.data;
    FOR_BLOCKS(task, p.tiles() * (i64)args.parts.n) {
        u64 index = task;
        i64 part = args.parts.split(index), first = part * args.span;
        Tile<S> tile(p, Place(p, index, true));
        Offsets others = args.others.at(tile.place.matrix);
        Rows &x = tile.x, &weights = tile.y;
        Rows distances(args.distances, others.b, tile.left, weights.count, p.via);
        bool along = measured ? distances.dense_along() : weights.dense_along();

        // XA passes through the panel of the weights, R of its coordinates at a time.
        typename S::Values own = {}, sums = {};
        Rows xa(args.own, others.a, tile.left, weights.count, p.via);
        ROLLED for (int k = 0; k < x.count; k += S::R) {
            int depth = least(S::R, x.count - k);
            Loader<T, S::WIDTH> loader(xa, tile.top + k, depth, xa.dense_along());
            __syncthreads(); // the last coordinates have been read
            loader.template finish<false>(s.panels.y);
            __syncthreads(); // the coordinates are written
            if (S::row(0) != k) continue;
            EACH(r, S::R) S::read_cols(own[r], s.panels.y.at + r * Panels<S>::Y::PITCH + S::col(0));
        }

        x.data += first * x.col;
        weights.data += first * weights.col;
        distances.data += first * distances.col;
        int end = least(args.span, p.d - first);
        ROLLED for (int j = 0; j < end; j += Panels<S>::DEPTH) {
            int depth = end - j < Panels<S>::DEPTH ? end - j : Panels<S>::DEPTH;
            Loader<T, S::HEIGHT> xs(x, j, depth, x.dense_along());
            Loader<T, S::WIDTH> ws(weights, j, depth, along);
            Loader<T, S::WIDTH> ds(distances, j, measured ? depth : 0, along);
            __syncthreads(); // the last weights have been read
            xs.template finish<false>(s.panels.x);
            ws.template finish<false>(s.panels.y);
            ds.template finish<false>(s.distances);
            ROLLED for (int e = 0; e < ds.count; e++) {
                T &weight = ws.place(s.panels.y, e), distance = ds.place(s.distances, e);
                weight = distance == 0 ? 0 : F == SQUARES ? weight / distance : weight;
            }
            __syncthreads(); // the weights are written
            if (S::row(0) >= x.count) continue;
            T lengths[S::C] = {}, order = (T)args.order;
            auto begin = [&](int offset) {
                if (F != CHEBYSHEV && F != MINKOWSKI) return;
                S::read_cols(lengths, s.distances.at + offset);
            };
            s.panels.visit(depth, begin, [&](int r, int c, T coordinate, T weight) {
                sums[r][c] += gradient_term<F>(weight, own[r][c] - coordinate, lengths[c], order);
            });
        }
        Matrix out = p.out;
        out.data += part * args.part_step;
        tile.template store<false>(out, sums);
    }
}

#define GRADIENT_KERNEL(name, F, S)                             \
    CROWDED_KERNEL(gradient_##name, GradientArgs, S::BLOCKS) { \
        __shared__ Gradient<S> shared;                          \
        gradient<F>(args, shared);                              \
    }
#define WIDE_GRADIENT(name, F, T) GRADIENT_KERNEL(wide_##name, F, Wide<T>)
#define THIN_GRADIENT(name, F, T) GRADIENT_KERNEL(thin_##name, F, Thin<T>)
#define BOTH_GRADIENTS(name, F, T) WIDE_GRADIENT(name, F, T) THIN_GRADIENT(name, F, T)
FOR_FORMULA(BOTH_GRADIENTS, squares, SQUARES)
FOR_FORMULA(BOTH_GRADIENTS, cityblock, CITYBLOCK)
FOR_FORMULA(BOTH_GRADIENTS, chebyshev, CHEBYSHEV)
FOR_FORMULA(THIN_GRADIENT, minkowski, MINKOWSKI)

// In `elements`, out is an offset in the result. Each part has its sums in that order.
struct SumArgs {
    char *out;
    const void *sums;
    i64 parts;
    Nest elements;
};

// Adds the parts in a fixed order, which atomics would not.
template <class T> INLINE void sum_parts(const SumArgs &args) {
    FOR_THREADS(i, args.elements.length) {
        const T *sums = (const T *)args.sums + i;
        T total = 0;
        _Pragma("unroll 8") for (i64 part = 0; part < args.parts; part++) {
            total += sums[part * args.elements.length];
        }
        *(T *)(args.out + args.elements.at(i).out) = total;
    }
}

#define SUM_KERNEL(name, T) KERNEL(sum_parts_##name, SumArgs) { sum_parts<T>(args); }
FOR_BOTH_FLOATS(SUM_KERNEL)
