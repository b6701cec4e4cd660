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

template <class T> INLINE void product_tiles(const Pairing &p, Panels<Wide<T>> &panels) {
    typedef Wide<T> S;
    FOR_BLOCKS(index, p.tiles()) {
        Tile<S> tile(p, index);
        typename S::Values sums = {};
        sweep<false>(panels, tile.x, tile.y, p.d,
                     [&](int r, int c, T a, T b) { add_product(sums[r][c], a, b); });
        tile.template store<true>(p.out, sums);
    }
}

// SHARERS threads, one or a warp, compute an element of the result. A tile is that one element.
template <class T, int SHARERS> INLINE void product_element(const Pairing &p, u64 index) {
    i64 j = p.across.split(index), i = p.down.split(index);
    Offsets at = p.batch.at(index);
    Rows x(p.x, at.a, i, 1, p.via), y(p.y, at.b, j, 1, p.via);
    T sum = T();
    walk<T>(x, 0, y, 0, lane() % SHARERS, p.d, SHARERS, [&](T a, T b) { add_product(sum, a, b); });
    if constexpr (SHARERS > 1) sum = warp_sum(sum);
    if (lane() % SHARERS == 0) Number<T>::store(p.out.at(at.out, i, j), p.out.dtype, sum);
}

#define PRODUCT_KERNELS(name, T)                                       \
    KERNEL(product_tiles_##name, Pairing) {                            \
        __shared__ Panels<Wide<T>> panels;                             \
        product_tiles<T>(args, panels);                                \
    }                                                                  \
    KERNEL(product_threads_##name, Pairing) {                          \
        FOR_THREADS(i, args.tiles()) product_element<T, 1>(args, i);   \
    }                                                                  \
    KERNEL(product_warps_##name, Pairing) {                            \
        FOR_WARPS(i, args.tiles()) product_element<T, LANES>(args, i); \
    }

// Unsigned, so that overflow wraps.
PRODUCT_KERNELS(int32, u32)
PRODUCT_KERNELS(int64, u64)
PRODUCT_KERNELS(float32, float)
PRODUCT_KERNELS(float64, double)
PRODUCT_KERNELS(complex64, Complex<float>)
PRODUCT_KERNELS(complex128, Complex<double>)
