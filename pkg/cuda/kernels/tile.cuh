// The skeleton of products, distances and gradients: a block folds a step over the coordinates of
// some rows of x and some rows of y, which pass through shared memory.
#pragma once
#include "element.cuh"

struct Matrix {
    char *data;
    i64 dtype, row, col;

    INLINE char *at(i64 offset, i64 i, i64 j) const { return data + offset + i * row + j * col; }
};

// The m rows of x against the n rows of y, each of d coordinates, for batch.length matrices of
// the batch from matrix `first` on.
struct Pairing {
    Matrix x, y, out;
    i64 m, n, d;
    i64 via; // the dtype that the operands are rounded to
    i64 first;
    Divisor down, across; // the tiles of one matrix
    Nest batch;

    INLINE i64 tiles() const { return batch.length * down.n * across.n; }
};

// The rows that one side gives to a tile.
struct Rows {
    const char *data;
    i64 row, col;
    int dtype, via, count;
    const double *scales = nullptr; // a factor for each row
    bool resident = false;          // their panel is still in shared memory

    INLINE Rows(const Matrix &m, i64 offset, i64 first, int count, i64 via)
        : data(m.at(offset, first, 0)), row(m.row), col(m.col), dtype(m.dtype), via(via),
          count(count) {}

    INLINE const char *at(int i, i64 k) const { return data + i * row + k * col; }
    INLINE bool dense_along() const { return (col < 0 ? -col : col) <= (row < 0 ? -row : row); }
    template <class T> INLINE bool native() const { return Number<T>::native(dtype, via); }

    template <class T> INLINE T convert(const char *p) const {
        T x = Number<T>::load(p, dtype);
        return dtype == via ? x : Number<T>::round(x, via);
    }
};

// Calls visit(a, b) for every step-th coordinate of row i of x and row j of y, read in place.
template <class T, class Visit>
INLINE void walk(const Rows &x, int i, const Rows &y, int j, i64 first, i64 end, int step,
                 Visit visit) {
    const char *a = x.at(i, first), *b = y.at(j, first);
    i64 a_step = step * x.col, b_step = step * y.col;
    if (x.native<T>() && y.native<T>()) {
        ROLLED for (i64 k = first; k < end; k += IN_FLIGHT * step) {
            T as[IN_FLIGHT] = {}, bs[IN_FLIGHT] = {}; // a pair of zeros adds nothing to a sum
            EACH(e, IN_FLIGHT) {
                if (k + e * step < end) as[e] = *(const T *)a;
                if (k + e * step < end) bs[e] = *(const T *)b;
                a += a_step, b += b_step;
            }
            EACH(e, IN_FLIGHT) visit(as[e], bs[e]);
        }
        return;
    }
    ROLLED for (i64 k = first; k < end; k += step, a += a_step, b += b_step) {
        visit(x.convert<T>(a), y.convert<T>(b));
    }
}

// An address in shared memory has 32 bits, which one instruction compares.
INLINE u32 short_address(const void *p) { return (u32)__cvta_generic_to_shared(p); }

// DEPTH coordinates of WIDTH rows, in shared memory.
template <class T, int WIDTH> struct Panel {
    static constexpr int DEPTH = sizeof(T) == 4 ? 16 : 8;
    static constexpr int PITCH = WIDTH + 16 / sizeof(T); // which spreads a row over the banks

    alignas(16) T at[DEPTH * PITCH];
};

// A thread's share in loading a panel: one coordinate of every STEP-th row. The constructor starts
// the loads and `finish` stores them, so that those of several panels are in flight together.
// The dtype is tested once: T and the 16-bit floats get typed loads, and the rest a slow loop.
template <class T, int WIDTH> struct Loader {
    static constexpr int DEPTH = Panel<T, WIDTH>::DEPTH, STEP = THREADS / DEPTH;
    static constexpr int LOADS = (WIDTH + STEP - 1) / STEP;

    const Rows &rows;
    const char *first;
    int i, c, count;
    T values[LOADS] = {};

    // Neighbouring threads go along a row, or else across the rows.
    INLINE Loader(const Rows &rows, i64 k, int depth, bool along) : rows(rows) {
        i = along ? threadIdx.x / DEPTH : threadIdx.x % STEP;
        c = along ? threadIdx.x % DEPTH : threadIdx.x / STEP;
        count = c < depth ? u32(rows.count - i + STEP - 1) / STEP : 0;
        const char *p = first = rows.at(i, k + c);
        if (rows.native<T>()) {
            EACH(e, LOADS) {
                if (e < count) values[e] = *(const T *)p;
                p += STEP * rows.row;
            }
        } else if constexpr (HALVES) {
            if (!halves()) return;
            EACH(e, LOADS) {
                if (e < count) values[e] = __uint_as_float(*(const u16 *)p);
                p += STEP * rows.row;
            }
        }
    }

    static constexpr bool HALVES = sizeof(T) == 4 && !Number<T>::integer;

    INLINE bool halves() const {
        return HALVES && among<FLOAT16, BFLOAT16>(rows.dtype) &&
               (rows.via == rows.dtype || rows.via == FLOAT32);
    }

    INLINE T &place(Panel<T, WIDTH> &panel, int e) const {
        return panel.at[c * Panel<T, WIDTH>::PITCH + i + e * STEP];
    }

    template <bool SCALED> INLINE void finish(Panel<T, WIDTH> &panel) {
        if (count == 0) return;
        if constexpr (HALVES) {
            if (halves()) EACH(e, LOADS) values[e] = widen(__float_as_uint(values[e]), rows.dtype);
        }
        if (rows.native<T>() || halves()) {
            EACH(e, LOADS) place(panel, e) = values[e];
        } else {
            ROLLED for (int e = 0; e < count; e++) {
                place(panel, e) = rows.convert<T>(first + e * STEP * rows.row);
            }
        }
        if constexpr (SCALED) {
            const double *scale = rows.scales + i;
            ROLLED for (int e = 0; e < count; e += 2, scale += 2 * STEP) { // more would spill
                double one = scale[0], other = e + 1 < count ? scale[STEP] : 0;
                place(panel, e) *= one;
                if (e + 1 < count) place(panel, e + 1) *= other;
            }
        }
    }
};

// How a tile is divided: a thread has R x C pairs, and ACROSS threads share R rows of x.
template <class Element, int ROWS, int COLS, int ACROSS> struct Shape {
    typedef Element T;
    typedef T Values[ROWS][COLS];
    static constexpr int R = ROWS, C = COLS, HEIGHT = THREADS / ACROSS * R, WIDTH = ACROSS * C;

    // The blocks that should share a multiprocessor, so that one computes while another loads.
    static constexpr int BLOCKS = sizeof(T) == 4 ? 2 : 1;

    // How many of a thread's rows, and of its columns, move in one instruction.
    static constexpr int ROW_VECTOR = 16 / sizeof(T), COL_VECTOR = C == 1 ? 1 : ROW_VECTOR;

    static INLINE int row(int r) { return threadIdx.x / ACROSS * R + r; }
    static INLINE int col(int c) {
        return (c / COL_VECTOR * ACROSS + threadIdx.x % ACROSS) * COL_VECTOR + c % COL_VECTOR;
    }

    // Reads this thread's columns from a panel. p is the address of the first.
    static INLINE void read_cols(T (&values)[C], const T *p) {
        EACH(group, C / COL_VECTOR) {
            auto vector = ((const Vector<T, COL_VECTOR> *)p)[group * ACROSS];
            EACH(e, COL_VECTOR) values[group * COL_VECTOR + e] = vector.at[e];
        }
    }

    static INLINE void read_rows(T (&values)[R], const T *p) {
        EACH(group, R / ROW_VECTOR) {
            auto vector = ((const Vector<T, ROW_VECTOR> *)p)[group];
            EACH(e, ROW_VECTOR) values[group * ROW_VECTOR + e] = vector.at[e];
        }
    }
};

// 64 x 128, in which a warp has whole rows.
template <class T> using Wide = Shape<T, 8, 4, LANES>;

// 4 x 256, for few rows of x, and for steps that are too long to unroll 32 times.
template <class T> using Thin = Shape<T, 4, 1, THREADS>;

#define FOR_PAIRS(r, c) EACH(r, S::R) EACH(c, S::C)

template <class S> struct Panels {
    typedef typename S::T T;
    typedef Panel<T, S::HEIGHT> X;
    typedef Panel<T, S::WIDTH> Y;
    static constexpr int DEPTH = X::DEPTH;
    X x;
    Y y;

    // Calls step(r, c, x, y) with `depth` coordinates of each of this thread's pairs. Before each
    // coordinate it calls begin with the offset of the thread's first column in the panel of y.
    template <class Begin, class Step> INLINE void visit(int depth, Begin begin, Step step) const {
        const T *xs = x.at + S::row(0), *ys = y.at + S::col(0), *end = xs + depth * X::PITCH;
        ROLLED for (; short_address(xs) < short_address(end); xs += X::PITCH, ys += Y::PITCH) {
            T a[S::R], b[S::C];
            S::read_rows(a, xs);
            S::read_cols(b, ys);
            begin(ys - y.at);
            FOR_PAIRS(r, c) step(r, c, a[r], b[c]);
        }
    }
};

// Calls step(r, c, x, y) for the d coordinates of each of this thread's pairs, and between(k)
// before the panel that starts at coordinate k. Pairs beyond the rows of x or y get junk.
template <bool SCALED, class S, class Step, class Between>
INLINE void sweep(Panels<S> &panels, const Rows &x, const Rows &y, i64 d, Step step,
                  Between between) {
    ROLLED for (i64 k = 0; k < d; k += Panels<S>::DEPTH) {
        between(k);
        int depth = least(Panels<S>::DEPTH, d - k);
        Loader<typename S::T, S::HEIGHT> xs(x, k, x.resident ? 0 : depth, x.dense_along());
        Loader<typename S::T, S::WIDTH> ys(y, k, depth, y.dense_along());
        __syncthreads(); // the last panels have been read
        xs.template finish<SCALED>(panels.x);
        ys.template finish<SCALED>(panels.y);
        __syncthreads(); // the panels are written
        if (S::row(0) < x.count) panels.visit(depth, [](int) {}, step);
    }
}

template <bool SCALED, class S, class Step>
INLINE void sweep(Panels<S> &panels, const Rows &x, const Rows &y, i64 d, Step step) {
    sweep<SCALED>(panels, x, y, d, step, [](i64) {});
}

// The place of a tile in the batch.
struct Place {
    i64 matrix, down, across;
    Offsets at;

    // Neighbouring blocks share the rows of y if down_first, and otherwise those of x.
    INLINE Place(const Pairing &p, u64 index, bool down_first) {
        if (down_first) down = p.down.split(index);
        across = p.across.split(index);
        if (!down_first) down = p.down.split(index);
        matrix = p.first + index;
        at = p.batch.at(matrix);
    }
};

template <class S> struct Tile {
    typedef typename S::T T;
    Place place;
    i64 top, left;
    Rows x, y;

    INLINE Tile(const Pairing &p, const Place &place, i64 left)
        : place(place), top(place.down * S::HEIGHT), left(left),
          x(p.x, place.at.a, top, least(S::HEIGHT, p.m - top), p.via),
          y(p.y, place.at.b, left, least(S::WIDTH, p.n - left), p.via) {}
    INLINE Tile(const Pairing &p, const Place &place) : Tile(p, place, place.across * S::WIDTH) {}
    INLINE Tile(const Pairing &p, i64 index) : Tile(p, Place(p, index, S::HEIGHT < LANES)) {}

    INLINE bool inside(int r, int c) const { return S::row(r) < x.count && S::col(c) < y.count; }

    // Calls vector(r, c, address) for each COL_VECTOR of this thread's elements of out, if they are
    // of type T, adjacent and aligned. Otherwise calls single(r, c, address) for each element.
    template <class Many, class One>
    INLINE void for_elements(const Matrix &out, Many vector, One single) const {
        char *row = out.at(place.at.out, top + S::row(0), left);
        if (S::C > 1 && y.count == S::WIDTH && out.col == sizeof(T) &&
            Number<T>::native(out.dtype, out.dtype) && ((u64)row | out.row) % 16 == 0) {
            EACH(r, S::R) {
                UNROLLED for (int c = 0; c < S::C; c += S::COL_VECTOR) {
                    if (S::row(r) < x.count) vector(r, c, row + S::col(c) * sizeof(T));
                }
                row += out.row;
            }
            return;
        }
        EACH(c, S::C) {
            char *p = row + S::col(c) * out.col;
            int rows = S::col(c) < y.count ? x.count - S::row(0) : 0;
            EACH(r, S::R) {
                if (r < rows) single(r, c, p);
                p += out.row;
            }
        }
    }

    // If NARROWING, out may have a narrower dtype than T.
    template <bool NARROWING>
    INLINE void store(const Matrix &out, const typename S::Values &values) const {
        auto vector = [&](int r, int c, char *p) {
            Vector<T, S::COL_VECTOR> v;
            EACH(e, S::COL_VECTOR) v.at[e] = values[r][c + e];
            *(Vector<T, S::COL_VECTOR> *)p = v;
        };
        for_elements(out, vector, [&](int r, int c, char *p) {
            if constexpr (NARROWING) Number<T>::store(p, out.dtype, values[r][c]);
            else *(T *)p = values[r][c];
        });
    }

    INLINE void load(const Matrix &out, typename S::Values &values) const {
        auto vector = [&](int r, int c, char *p) {
            auto v = *(const Vector<T, S::COL_VECTOR> *)p;
            EACH(e, S::COL_VECTOR) values[r][c + e] = v.at[e];
        };
        for_elements(out, vector, [&](int r, int c, char *p) { values[r][c] = *(const T *)p; });
    }
};
