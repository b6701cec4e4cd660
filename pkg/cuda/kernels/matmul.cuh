// The products that cuBLAS does not take. The rows of y are the columns of the right operand.

template <class T> INLINE void add_product(T &sum, T a, T b) { sum += a * b; }

template <class T> INLINE void add_product(Complex<T> &sum, Complex<T> a, Complex<T> b) {
    sum.re += a.re * b.re - a.im * b.im;
    sum.im += a.re * b.im + a.im * b.re;
}

template <class T> INLINE Complex<T> warp_sum(Complex<T> x) {
    return {warp_sum(x.re), warp_sum(x.im)};
}

template <class T> INLINE void product_tiles(const Pairing &p, Panels<T> &panels) {
    FOR_BLOCKS(index, Tile::count(p)) {
        Tile tile(p, index);
        Rows x(p.x, tile.at.a, tile.top, p.m, p.via), y(p.y, tile.at.b, tile.left, p.n, p.via);
        T sums[EACH][EACH] = {};
        sweep<false>(panels, x, y, 0, p.d,
                     [&](int r, int c, T a, T b) { add_product(sums[r][c], a, b); });
        tile.store(p, sums);
    }
}

// SHARERS threads, one or a warp, compute an element of the result.
template <class T, int SHARERS> INLINE void product_element(const Pairing &p, u64 element) {
    u64 row = element / p.n, matrix = row / p.m;
    i64 i = row - matrix * p.m, j = element - row * p.n;
    Offsets at = p.batch.at(matrix);
    Rows x(p.x, at.a, i, p.m, p.via), y(p.y, at.b, j, p.n, p.via);
    T sum = T();
    ROLLED for (i64 k = lane() % SHARERS; k < p.d; k += SHARERS) {
        add_product(sum, x.get<T>(0, k), y.get<T>(0, k));
    }
    if constexpr (SHARERS > 1) sum = warp_sum(sum);
    if (lane() % SHARERS == 0) Number<T>::store(p.out.at(at.out, i, j), p.out.dtype, sum);
}

#define PRODUCT_KERNELS(name, T)                                                               \
    KERNEL(product_tiles_##name, Pairing) {                                                    \
        __shared__ Panels<T> panels;                                                           \
        product_tiles(args, panels);                                                           \
    }                                                                                          \
    KERNEL(product_threads_##name, Pairing) {                                                  \
        FOR_THREADS(i, args.batch.length * args.m * args.n) product_element<T, 1>(args, i);    \
    }                                                                                          \
    KERNEL(product_warps_##name, Pairing) {                                                    \
        FOR_WARPS(i, args.batch.length * args.m * args.n) product_element<T, LANES>(args, i);  \
    }

// Unsigned, so that overflow wraps.
PRODUCT_KERNELS(int32, u32)
PRODUCT_KERNELS(int64, u64)
PRODUCT_KERNELS(float32, float)
PRODUCT_KERNELS(float64, double)
PRODUCT_KERNELS(complex64, Complex<float>)
PRODUCT_KERNELS(complex128, Complex<double>)
