// The products that cuBLAS does not take. The rows of y are the columns of the right operand.
#include "tile.cuh"

template <class T> INLINE void add_product(T &sum, T a, T b) { sum += a * b; }

template <class T> INLINE void add_product(Complex<T> &sum, Complex<T> a, Complex<T> b) {
    sum.re += a.re * b.re - a.im * b.im;
    sum.im += a.re * b.im + a.im * b.re;
}

template <class T> INLINE Complex<T> warp_sum(Complex<T> x) {
    return {warp_sum(x.re), warp_sum(x.im)};
}

template <class T> INLINE void add_term(T &sum, T x) { sum += x; }

template <class T> INLINE void add_term(Complex<T> &sum, Complex<T> x) {
    sum.re += x.re;
    sum.im += x.im;
}

// A product and, unless its data is null, an addend, whose matrices are input a of `adds`.
// The addend may be the result.
struct Affine {
    Pairing product;
    Matrix add;
    Nest adds;
};

template <class S>
INLINE void load_addend(const Affine &affine, const Tile<S> &tile, typename S::Values &sums) {
    typedef typename S::T T;
    Rows add(affine.add, affine.adds.at(tile.place.matrix).a, tile.top, 0, affine.product.via);
    EACH(c, S::C) {
        const char *p = add.at(S::row(0), tile.left + S::col(c));
        int rows = S::col(c) < tile.y.count ? tile.x.count - S::row(0) : 0;
        if (add.native<T>()) {
            EACH(r, S::R) {
                if (r < rows) sums[r][c] = *(const T *)p;
                p += add.row;
            }
            continue;
        }
        // A conversion is too long to unroll. Registers have no index, so the column moves up.
        ROLLED for (int r = 0; r < S::R; r++, p += add.row) {
            EACH(e, S::R - 1) sums[e][c] = sums[e + 1][c];
            if (r < rows) sums[S::R - 1][c] = add.convert<T>(p);
        }
    }
}

template <class T> INLINE void product_tiles(const Affine &affine, Panels<Wide<T>> &panels) {
    typedef Wide<T> S;
    const Pairing &p = affine.product;
    FOR_BLOCKS(index, p.tiles()) {
        Tile<S> tile(p, index);
        typename S::Values sums = {};
        if (affine.add.data) load_addend(affine, tile, sums);
        sweep<false>(panels, tile.x, tile.y, p.d,
                     [&](int r, int c, T a, T b) { add_product(sums[r][c], a, b); });
        tile.template store<true>(p.out, sums);
    }
}

// SHARERS threads, one or a warp, compute an element of the result. A tile is that one element.
template <class T, int SHARERS> INLINE void product_element(const Affine &affine, u64 index) {
    const Pairing &p = affine.product;
    i64 j = p.across.split(index), i = p.down.split(index);
    Offsets at = p.batch.at(index);
    Rows x(p.x, at.a, i, 1, p.via), y(p.y, at.b, j, 1, p.via);
    T sum = T();
    walk<T>(x, 0, y, 0, lane() % SHARERS, p.d, SHARERS, [&](T a, T b) { add_product(sum, a, b); });
    if constexpr (SHARERS > 1) sum = warp_sum(sum);
    if (lane() % SHARERS != 0) return;
    if (affine.add.data) {
        Rows add(affine.add, affine.adds.at(index).a, i, 1, p.via);
        add_term(sum, add.convert<T>(add.at(0, j)));
    }
    Number<T>::store(p.out.at(at.out, i, j), p.out.dtype, sum);
}

#define PRODUCT_KERNELS(name, T)                                               \
    KERNEL(product_tiles_##name, Affine) {                                     \
        __shared__ Panels<Wide<T>> panels;                                     \
        product_tiles<T>(args, panels);                                        \
    }                                                                          \
    KERNEL(product_threads_##name, Affine) {                                   \
        FOR_THREADS(i, args.product.tiles()) product_element<T, 1>(args, i);   \
    }                                                                          \
    KERNEL(product_warps_##name, Affine) {                                     \
        FOR_WARPS(i, args.product.tiles()) product_element<T, LANES>(args, i); \
    }

// Unsigned, so that overflow wraps.
PRODUCT_KERNELS(int32, u32)
PRODUCT_KERNELS(int64, u64)
PRODUCT_KERNELS(float32, float)
PRODUCT_KERNELS(float64, double)
PRODUCT_KERNELS(complex64, Complex<float>)
PRODUCT_KERNELS(complex128, Complex<double>)
