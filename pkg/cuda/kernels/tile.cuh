// The skeleton of products and distances: a block folds a step over the coordinates of TILE rows
// of x and TILE rows of y, which pass through shared memory. A thread has EACH x EACH pairs.

constexpr int TILE = 64, EACH = 4, ACROSS = TILE / EACH;

// The most terms in one running sum, as on the CPU: with 4096 coordinates a term then meets at
// most 128 + 32 roundings, which in float32 stay under 1e-5.
constexpr int SUM_DEPTH = 128;

struct Matrix {
    char *data;
    i64 dtype, row, col;

    INLINE char *at(i64 offset, i64 i, i64 j) const { return data + offset + i * row + j * col; }
};

// The m rows of x against the n rows of y, each of d coordinates, for every offset of the batch.
struct Pairing {
    Matrix x, y, out;
    i64 m, n, d;
    i64 via; // the dtype that the operands are rounded to
    Nest batch;
};

// The rows that one side gives to a tile.
struct Rows {
    const char *data;
    i64 row, col;
    int dtype, via, count;
    const double *scales; // a factor for each row, or null

    INLINE Rows(const Matrix &m, i64 offset, i64 first, i64 end, i64 via)
        : data(m.at(offset, first, 0)), row(m.row), col(m.col), dtype(m.dtype), via(via),
          count(least(TILE, end - first)), scales(nullptr) {}

    template <class T> INLINE T get(int i, i64 k) const {
        T x = Number<T>::load(data + i * row + k * col, dtype);
        return dtype == via ? x : Number<T>::round(x, via);
    }
};

template <class T> struct Panels {
    static constexpr int DEPTH = sizeof(T) == 4 ? 16 : 8;
    // The padding spreads a row's coordinates over the banks.
    typedef T Panel[DEPTH][TILE + 2];
    Panel x, y;

    // Neighbouring threads read along whichever axis is the denser.
    template <bool SCALED>
    static INLINE void load(Panel &panel, const Rows &rows, i64 k, int depth) {
        bool along = (rows.col < 0 ? -rows.col : rows.col) <= (rows.row < 0 ? -rows.row : rows.row);
        ROLLED for (int e = threadIdx.x; e < TILE * DEPTH; e += THREADS) {
            int i = along ? e / DEPTH : e % TILE, c = along ? e % DEPTH : e / TILE;
            if (c >= depth) continue;
            T value = T();
            if (i < rows.count) {
                value = rows.get<T>(i, k + c);
                if constexpr (SCALED) value = (T)(value * rows.scales[i]);
            }
            panel[c][i] = value;
        }
    }
};

#define FOR_PAIRS(r, c) \
    UNROLLED for (int r = 0; r < EACH; r++) UNROLLED for (int c = 0; c < EACH; c++)

// Where a thread's pairs lie in the tile. Neighbouring threads have neighbouring columns.
INLINE int tile_row(int r) { return threadIdx.x / ACROSS * EACH + r; }
INLINE int tile_col(int c) { return threadIdx.x % ACROSS + c * ACROSS; }

// Calls step(r, c, x, y) for coordinates `first` to `end` of each of this thread's pairs.
template <bool SCALED, class T, class Step>
INLINE void sweep(Panels<T> &panels, const Rows &x, const Rows &y, i64 first, i64 end, Step step) {
    ROLLED for (i64 k = first; k < end; k += Panels<T>::DEPTH) {
        int depth = least(Panels<T>::DEPTH, end - k);
        __syncthreads(); // the last panels have been read
        Panels<T>::template load<SCALED>(panels.x, x, k, depth);
        Panels<T>::template load<SCALED>(panels.y, y, k, depth);
        __syncthreads(); // the panels are written
        ROLLED for (int i = 0; i < depth; i++) {
            T xs[EACH], ys[EACH];
            UNROLLED for (int e = 0; e < EACH; e++) {
                xs[e] = panels.x[i][tile_row(e)];
                ys[e] = panels.y[i][tile_col(e)];
            }
            FOR_PAIRS(r, c) step(r, c, xs[r], ys[c]);
        }
    }
}

// Sums term(r, c, x, y) over all d coordinates, in runs of SUM_DEPTH.
template <bool SCALED, class T, class Term>
INLINE void sum_terms(T (&sums)[EACH][EACH], Panels<T> &panels, const Rows &x, const Rows &y, i64 d,
                      Term term) {
    FOR_PAIRS(r, c) sums[r][c] = 0;
    ROLLED for (i64 k = 0; k < d; k += SUM_DEPTH) {
        T run[EACH][EACH] = {};
        sweep<SCALED>(panels, x, y, k, least(d, k + SUM_DEPTH),
                      [&](int r, int c, T a, T b) { run[r][c] += term(r, c, a, b); });
        FOR_PAIRS(r, c) sums[r][c] += run[r][c];
    }
}

// One of the tiles that cover the batch.
struct Tile {
    i64 matrix, top, left;
    Offsets at;

    static INLINE i64 count(const Pairing &p) {
        return p.batch.length * ceil_div(p.m, TILE) * ceil_div(p.n, TILE);
    }

    INLINE Tile(const Pairing &p, i64 index) {
        i64 down = ceil_div(p.m, TILE), across = ceil_div(p.n, TILE);
        matrix = index / across / down;
        top = index / across % down * TILE;
        left = index % across * TILE;
        at = p.batch.at(matrix);
    }

    template <class T> INLINE void store(const Pairing &p, const T (&values)[EACH][EACH]) const {
        FOR_PAIRS(r, c) {
            i64 i = top + tile_row(r), j = left + tile_col(c);
            if (i < p.m && j < p.n)
                Number<T>::store(p.out.at(at.out, i, j), p.out.dtype, values[r][c]);
        }
    }
};
