/* gokern: array kernels behind a C ABI. Link with -lgokern.
 *
 * The caller owns all memory, and gokern keeps no pointer after a call returns.
 * To run an operation, fill in its arguments, make a gk_call of them, and hand
 * that to gk_perform, which asks the caller for any memory that it needs:
 *
 *   gk_cdist_args args = {.xa = &x, .xb = &y};
 *   gk_call call = gk_cdist_call(&args);
 *   call.allocate = my_allocator;
 *   gk_status status = gk_perform(NULL, &call, &error);
 *
 * Zero is the default of every field of the arguments, unless its comment says
 * otherwise. Later versions add fields at their ends.
 *
 * Every function may be called from any thread, and from a forked child.
 * Results do not depend on the number of threads.
 *
 * If a call's arrays are on a CUDA device, all must be on that one, and so must
 * the workspace; every other pointer is to host memory. The call queues its work
 * on the context's stream and returns, so the device memory must stay allocated
 * until the stream gets there. A device has plans of its own. Elements must be in
 * the host's byte order, and aligned to their size or to 8 bytes. A forked child
 * of a process that has used CUDA cannot use it.
 */
#ifndef GOKERN_H
#define GOKERN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Marks the library's exports. GK_BUILDING is defined only while it is itself compiled. */
#if !defined(_WIN32)
#define GK_API __attribute__((visibility("default")))
#elif defined(GK_BUILDING)
#define GK_API __declspec(dllexport)
#else
#define GK_API __declspec(dllimport)
#endif

/* Grows when the ABI does. A library serves programs built against its own
 * version, or any earlier one from 2 on. */
#define GK_ABI_VERSION 3

#define GK_MAX_DIMS 64
#define GK_MAX_THREADS 1024
#define GK_MAX_RESULTS 3

/* ---- Errors ---- */

typedef int32_t gk_status;
enum {
    GK_OK = 0,
    GK_ERROR_VALUE = 1,       /* a bad pointer, size, shape, option or workspace */
    GK_ERROR_TYPE = 2,        /* a dtype that is unknown or that the operation lacks */
    GK_ERROR_AXIS = 3,        /* an axis out of range */
    GK_ERROR_MASK = 4,        /* a mask that does not fit its array */
    GK_ERROR_MEMORY = 5,      /* a result or workspace that no memory could hold */
    GK_ERROR_SINGULAR = 6,    /* a matrix that is singular, or not positive definite */
    GK_ERROR_INTERRUPTED = 7, /* poll asked to stop; the result is unspecified */
    GK_ERROR_FAULT = 8,       /* an array's memory is not mapped; likewise */
    GK_ERROR_DEVICE = 9,      /* a device that is unavailable, or mixed devices */
    GK_ERROR_LOAD = 10,       /* the kernels could not be loaded; see "The library" */
    GK_ERROR_INTERNAL = 11,   /* a bug in gokern */
    GK_ERROR_DRIVER = 12,     /* the CUDA driver or cuBLAS failed, or a capture forbids a wait */
    GK_ERROR_UNSUPPORTED = 13, /* a call with no kernel on its device, or for a later ABI */
    GK_ERROR_KEY = 14         /* an id that no live point of an index has */
};

/* Receives a NUL-terminated message when a call fails, and is untouched
 * otherwise. Every `error` parameter may be NULL. */
typedef struct gk_error {
    char message[1024];
} gk_error;

/* ---- Arrays ---- */

typedef int32_t gk_dtype;
enum {
    GK_AUTO = 0, /* as an option: choose from the inputs */
    GK_BOOL = 1, /* one byte; any value but 0 is true */
    GK_INT8 = 2,
    GK_INT16 = 3,
    GK_INT32 = 4,
    GK_INT64 = 5,
    GK_UINT8 = 6,
    GK_UINT16 = 7,
    GK_UINT32 = 8,
    GK_UINT64 = 9,
    GK_FLOAT16 = 10,
    GK_BFLOAT16 = 11,
    GK_FLOAT32 = 12,
    GK_FLOAT64 = 13,
    GK_COMPLEX64 = 14,
    GK_COMPLEX128 = 15,
    GK_OPAQUE = 16 /* `itemsize` bytes, which boolean_mask and boolean_scatter copy */
};

/* Bits of gk_array.flags. */
enum { GK_BYTESWAPPED = 1 /* the elements are not in the host's byte order */ };

/* Device types, numbered as in DLPack but for the CPU, which is the zero value. */
enum { GK_DEVICE_CPU = 0, GK_DEVICE_CUDA = 2 };

typedef struct gk_device {
    int32_t type;
    int32_t index;
} gk_device;

/* A view of the caller's memory. Zero is the default of every field but
 * `data`, `dtype`, `ndim` and `shape`. */
typedef struct gk_array {
    void *data;             /* element [0, ..., 0], at any alignment; anything if empty */
    gk_dtype dtype;
    int32_t ndim;           /* 0 to GK_MAX_DIMS */
    const int64_t *shape;   /* ndim lengths */
    const int64_t *strides; /* ndim steps in bytes, of any sign; NULL means C order */
    int64_t itemsize;       /* read for GK_OPAQUE only */
    uint64_t flags;
    gk_device device;
} gk_array;

/* ---- Contexts ---- */

/* What a call may use. A NULL context is one with every default. */
typedef struct gk_context {
    size_t size;            /* sizeof(gk_context); fields beyond it count as zero */
    /* Working memory, aligned to 8 bytes and shared with no array or concurrent call.
     * gk_perform allocates its own if this is less than the plan asks for. */
    void *workspace;
    size_t workspace_bytes;
    void *stream;           /* a CUstream of the primary context; ignored on the CPU */
    int64_t max_threads;    /* lowers gk_get_num_threads for this call; 0 does not */
    /* If set, a call that is expected to take milliseconds or more runs on other threads,
     * while the calling one invokes this about every 50 ms. Any result but 0 ends the call
     * with GK_ERROR_INTERRUPTED. It may call gokern, and fork. */
    int (*poll)(void *poll_arg);
    void *poll_arg;
    const void *reserved; /* not read */
    /* If set, the caller's threads work in place of gokern's own, unless the call is polled.
     * It must call work(job, index) once for each index in [0, threads), on as many threads
     * as it likes, and return when all have returned. */
    void (*lend)(void *lend_arg, int64_t threads, void (*work)(void *job, int64_t index),
                 void *job);
    void *lend_arg;
} gk_context;

#define GK_CONTEXT_INIT {sizeof(gk_context), NULL, 0, NULL, 0, NULL, NULL, NULL, NULL, NULL}

/* As the `size` of a selection: as many as the mask has true elements. */
#define GK_SIZE_EXACT (-1)

/* ---- Conditions ----
 * A condition is comparisons of arrays, joined by logical operators. It may stand for the array
 * that is counted or searched, or for a mask, and is evaluated with no array of bools. CPU only.
 * Its truth is NumPy 2's: two arrays are compared in the dtype that they promote to, but integers
 * always exactly, and NaN is unequal to everything. */

enum {
    /* These test `a`, */
    GK_NONZERO = 0,
    GK_IS_NAN = 1,
    GK_IS_FINITE = 2,
    /* these compare it with `b` or `value`, */
    GK_LESS = 3,
    GK_LESS_EQUAL = 4,
    GK_EQUAL = 5,
    GK_NOT_EQUAL = 6,
    GK_GREATER_EQUAL = 7,
    GK_GREATER = 8,
    /* and these take the truths of the terms before them. */
    GK_AND = 9,
    GK_OR = 10,
    GK_XOR = 11,
    GK_NOT = 12
};

typedef struct gk_term {
    int32_t op;
    int32_t times;         /* if not 0, the arrays are int64 times, and INT64_MIN is like NaN */
    const gk_array *a, *b; /* of real dtypes, but for GK_NONZERO */
    double value;          /* if `b` is NULL; it is first rounded to the dtype of an `a` of floats */
} gk_term;

#define GK_MAX_TERMS 256

/* The terms are in postfix order: x > 0 and x < y is {GK_GREATER, GK_LESS, GK_AND}. All their
 * arrays broadcast together, to the condition's shape. */
typedef struct gk_condition {
    const gk_term *terms;
    int64_t nterms; /* 1 to GK_MAX_TERMS */
} gk_condition;

/* ---- count_nonzero: int64 counts ----
 * -0.0 is zero. NaN and subnormals are not. It needs no workspace unless `out`
 * overlaps `a`. */

#define GK_ALL_AXES (-1)

typedef struct gk_count_nonzero_args {
    const gk_array *a;
    const int64_t *axes; /* the axes to count along; negative ones count from the end */
    int32_t naxes;       /* the length of `axes`, or GK_ALL_AXES */
    int32_t keepdims;    /* if not 0, those axes stay in the result with length 1 */
    const gk_condition *condition; /* in place of `a`, which is then NULL */
} gk_count_nonzero_args;

/* ---- nonzero: the int64 indices of the n nonzero elements, in C order ----
 * Fastest when the result is contiguous along its axis of n. */

enum {
    GK_INDICES_BY_AXIS = 0,    /* (ndim, n), as numpy.nonzero; ndim must not be 0 */
    GK_INDICES_BY_ELEMENT = 1, /* (n, ndim), as numpy.argwhere */
    GK_INDICES_FLAT = 2        /* (n,), as numpy.flatnonzero */
};

typedef struct gk_nonzero_args {
    const gk_array *a;
    int64_t size;       /* n, with extra indices cut; or GK_SIZE_EXACT */
    int64_t fill_value; /* pads a result that `size` makes longer */
    int32_t form;       /* one of GK_INDICES_* */
    const gk_condition *condition; /* in place of `a`, which is then NULL */
} gk_nonzero_args;

/* ---- boolean_mask and boolean_scatter ----
 * A full array is (outer..., mask's shape..., inner...), and its selection is
 * (outer..., n, inner...). boolean_mask takes the full array as `a` and gives
 * the selection; boolean_scatter does the reverse.
 * The result has the dtype, item size and byte order of `a`.
 *
 * On the CPU, boolean_scatter puts an `a` of no dimensions at every true place. The full array
 * is then `out`, or else has the mask's shape. */

typedef struct gk_mask_args {
    const gk_array *a;
    const gk_array *mask;
    int64_t axis; /* the full array's first masked axis; negative counts from its end */
    int64_t size; /* n, with extra true elements ignored; or GK_SIZE_EXACT */
    /* One element, stored as those of `a` are, for the places in the result that
     * receive nothing from `a`. If it is NULL, those of `out` stay as they were, and those of a
     * result from `allocate` are zero. */
    const void *fill_value;
    const gk_condition *condition; /* in place of `mask`, which is then NULL */
} gk_mask_args;

/* ---- cdist: (..., m, d) and (..., n, d) give (..., m, n) distances ---- */

typedef struct gk_cdist_args {
    const gk_array *xa;
    const gk_array *xb;
    const char *metric; /* one of SciPy's names, "haversine", or "dot" for -x.y; NULL is "euclidean" */
    const double *p;    /* Minkowski's order, or NULL; turns "euclidean" into "minkowski" */
    const gk_array *w;  /* (d,) weights, or NULL */
    const gk_array *v;  /* (d,) variances for "seuclidean", or NULL to estimate them */
    const gk_array *vi; /* (d, d) inverse covariance for "mahalanobis", likewise */
    gk_dtype dtype;     /* GK_FLOAT32, GK_FLOAT64, or GK_AUTO: that of `out`, else the inputs' */
    /* If not 0, the rows are GK_UINT8, and each bit is a coordinate. It is for "hamming" and the
     * boolean metrics, without weights. */
    int32_t packed;
    /* From version 3: if set, space is periodic. It is one positive length, or (d,) of them, where inf
     * leaves an axis open. It is for the Minkowski family, without weights, on the CPU. */
    const gk_array *box;
} gk_cdist_args;

/* ---- pdist: (..., n, d) gives the (..., n(n-1)/2) distances above cdist's diagonal ---- */

typedef struct gk_pdist_args {
    const gk_array *x;
    const char *metric; /* this and the rest: as for cdist */
    const double *p;
    const gk_array *w, *v, *vi;
    gk_dtype dtype;
    int32_t packed;
    const gk_array *box;
} gk_pdist_args;

/* ---- cdist_gradient: the gradient of sum(weights * cdist(xa, xb, p)) by xa ----
 * The result is (..., m, d), with the whole broadcast batch, and float32 or
 * float64 as cdist's would be. A pair at distance 0 adds nothing, nor does a
 * coordinate on which it agrees. For the gradient by xb, exchange xa and xb and
 * pass the two matrices transposed. */

typedef struct gk_cdist_gradient_args {
    const gk_array *xa;
    const gk_array *xb;
    const gk_array *weights; /* (..., m, n), the shape of cdist's result */
    /* cdist's result. It may be NULL for p = 0 or 1. For p = 2, NULL counts as all
     * ones, which gives the gradient of half the squared distances. */
    const gk_array *distances;
    double p;
} gk_cdist_gradient_args;

/* ---- The searches ----
 * Each picks its own method, and one pair has one distance, to the bit, in all of them. A query's
 * points come nearest first, then by index. No result may overlap another or an input. */

/* What a search looks through, beside its own `points`, `metric` and `p`. */
typedef struct gk_search_options {
    const gk_array *index; /* the parts of one, in place of those and the last two */
    int32_t self;          /* if not 0, `queries` is NULL, and each point looks for the others */
    gk_dtype dtype;        /* as for cdist */
    int32_t packed;        /* likewise */
} gk_search_options;

/* From version 3: which points a search may find. */
typedef struct gk_search_filter {
    /* If set, a mask of them: (..., n), whose batch broadcasts, or for an index an element for each
     * id that it has given. Places with no point have inf and -1, and k may exceed n. CPU only. */
    const gk_array *where;
    const gk_condition *condition; /* in place of `where`, which is then NULL */
} gk_search_filter;

/* nearest has two results of shape (..., m, k): the distances, and the int64 indices. */
typedef struct gk_nearest_args {
    const gk_array *queries; /* (..., m, d); or (d,), and the results have no axis of m */
    const gk_array *points;  /* (..., n, d) */
    int64_t k;               /* 1 to n */
    const char *metric;      /* as for cdist, but for "seuclidean" and "mahalanobis" */
    const double *p;
    gk_search_options options;
    /* If set, places with no point this near have inf and -1, and k may exceed n. */
    const double *radius;
    int64_t parts; /* from version 3: how many options.index points to; 0 means 1 */
    gk_search_filter filter;
    const gk_array *box; /* as for cdist; an index has its own */
} gk_nearest_args;

/* within finds all the points whose distance is at most the radius, rounded to the dtype. Its
 * results are a CSR matrix: the distances, the int64 indices, and (m + 1,) int64 offsets.
 * count_within gives only the (m,) int64 counts. Neither takes a batch. */
typedef struct gk_within_args {
    const gk_array *queries, *points; /* these four: as for nearest */
    const char *metric;
    const double *p;
    gk_search_options options;
    double radius;
    const gk_array *radii; /* if set, (m,) radii in place of that one */
    int64_t parts;         /* these three: as for nearest */
    gk_search_filter filter;
    const gk_array *box;
} gk_within_args;

/* ---- An index: points that are ready for many searches ----
 * It is a list of parts: arrays of bytes, aligned to 8, which hold a copy of the points and which
 * nothing writes to. They may be copied, and serve any thread and forked child, but no other build
 * or CPU. To store an index, use index_save.
 *
 * index makes the first part. index_add, index_remove and index_load each make one more, for which
 * index_info gives GK_INDEX_PARTS, n. The changed index is the first n - 1 of the old parts, and then
 * the new one. The old index is as it was, and its other parts may be freed once no search reads them. */

#define GK_MAX_PARTS 20

typedef struct gk_index_args {
    const gk_array *points; /* (n, d), whose ids are 0 to n - 1 */
    const char *metric;     /* the rest: as for nearest */
    const double *p;
    gk_dtype dtype;
    int32_t packed;
    const gk_array *box;
} gk_index_args;

/* index_points gives the live points in order of id, and from version 3 index_ids their int64 ids. */
typedef struct gk_index_points_args {
    const gk_array *index;
    int64_t parts; /* from version 3: how many `index` points to; 0 means 1 */
} gk_index_points_args;

/* The rest of this section is from version 3. */

/* index_info has two results: these int64 numbers, and the bytes of a summary for people to read. */
enum {
    GK_INDEX_PARTS,
    GK_INDEX_LENGTH,  /* the live points */
    GK_INDEX_NEXT_ID,
    GK_INDEX_COLUMNS,
    GK_INDEX_DTYPE    /* of the distances among the points */
};

typedef struct gk_index_info_args {
    const gk_array *last; /* part */
} gk_index_info_args;

/* index_add takes (n, d) points, which get the next ids. index_remove takes (n,) ids, and fails with
 * GK_ERROR_KEY unless all are live. */
typedef struct gk_index_change_args {
    const gk_array *index;
    int64_t parts;
    const gk_array *items;
} gk_index_change_args;

/* index_save gives the bytes of a file, which any CPU and every later release can load. */
typedef struct gk_index_save_args {
    const gk_array *index;
    int64_t parts;
    const gk_array *notes; /* if set, bytes that index_load gives back */
    int32_t bare;          /* if not 0, the file is smaller, and slower to load */
} gk_index_save_args;

/* index_load checks a file, and has two results: a new part, and the notes. The file counts as the
 * one old part, so an index can be searched where it is mapped. */
typedef struct gk_index_load_args {
    const gk_array *file;
} gk_index_load_args;

/* ---- batched_matmul: numpy.matmul's shapes, broadcasting and promotion ---- */

typedef struct gk_matmul_args {
    const gk_array *a;
    const gk_array *b;
    gk_dtype dtype; /* what the operands are converted to first, or GK_AUTO */
    /* If set, it is added to the product, to whose shape it broadcasts. It takes part in
     * promotion, and may be `out` itself. */
    const gk_array *add;
} gk_matmul_args;

/* ---- bincount: int64 counts of each label, or float64 sums of their weights ----
 * The result has the axes that are not counted along, then one for each array of labels, then any
 * further axes of the weights. The labels decide the length of each of theirs: a plan's scan_axis
 * is the first, and it gives the others as `minlength`. An `out` must have just those lengths. */

#define GK_MAX_LABEL_ARRAYS 4

typedef struct gk_bincount_args {
    /* Integers or bools, of one shape; NULL after the last. Several give their joint table. */
    const gk_array *labels[GK_MAX_LABEL_ARRAYS];
    int64_t minlength[GK_MAX_LABEL_ARRAYS];
    const gk_array *weights; /* real numbers, whose shape starts with that of the labels; or NULL */
    const int64_t *axes;     /* these two: as for count_nonzero */
    int32_t naxes;
    int32_t zeroed; /* if not 0, `allocate` returns zeros, which spares a large table its clearing */
    /* Either leaves out the elements where it is false, and broadcasts to the labels. */
    const gk_array *where;
    const gk_condition *condition;
} gk_bincount_args;

/* ---- farthest_points: (..., n, d) gives the (..., k) int64 indices of well spread points ----
 * The first is `start`, and each later one is the farthest from those before it. Ties go to the
 * lowest index, no index comes twice, and points with a NaN or an infinity come last. */

typedef struct gk_farthest_points_args {
    const gk_array *points;
    int64_t k; /* from 0 to n */
    int64_t start;
} gk_farthest_points_args;

/* ---- Square matrices: numpy.linalg's shapes, broadcasting and dtypes. CPU only ----
 * `a` is (..., n, n), and not of 16-bit floats. If a matrix is singular, or cholesky finds one not
 * positive definite, the call fails with GK_ERROR_SINGULAR and names the first. An `out` that
 * overlaps no input then has NaN for those, and the results of all the others; one that does is
 * left alone. A NaN is no failure. Of two results, neither may overlap the other or `a`. */

typedef struct gk_solve_args {
    const gk_array *a;
    const gk_array *b; /* (n,), or else (..., n, k) */
} gk_solve_args;

/* For inv, det, and slogdet, whose results are the sign and the logarithm of the magnitude. */
typedef struct gk_square_args {
    const gk_array *a;
} gk_square_args;

/* For cholesky, eigvalsh, and eigh, whose results are the rising eigenvalues and the
 * eigenvectors, as columns. They read only the lower triangle. */
typedef struct gk_symmetric_args {
    const gk_array *a;
    int32_t upper; /* if not 0, the upper one; and cholesky's factor is upper too */
} gk_symmetric_args;

/* ---- The operations ----
 * This table declares each one: its opcode, name, arguments and number of results.
 * Opcodes are numbered in order, so a new operation goes at the end. */

#define GK_OPERATIONS(X)                                                \
    X(GK_OP_COUNT_NONZERO, count_nonzero, gk_count_nonzero_args, 1)     \
    X(GK_OP_NONZERO, nonzero, gk_nonzero_args, 1)                       \
    X(GK_OP_BOOLEAN_MASK, boolean_mask, gk_mask_args, 1)                \
    X(GK_OP_BOOLEAN_SCATTER, boolean_scatter, gk_mask_args, 1)          \
    X(GK_OP_CDIST, cdist, gk_cdist_args, 1)                             \
    X(GK_OP_CDIST_GRADIENT, cdist_gradient, gk_cdist_gradient_args, 1)  \
    X(GK_OP_NEAREST, nearest, gk_nearest_args, 2)                       \
    X(GK_OP_BATCHED_MATMUL, batched_matmul, gk_matmul_args, 1)          \
    X(GK_OP_PDIST, pdist, gk_pdist_args, 1)                             \
    X(GK_OP_WITHIN, within, gk_within_args, 3)                          \
    X(GK_OP_COUNT_WITHIN, count_within, gk_within_args, 1)              \
    X(GK_OP_INDEX, index, gk_index_args, 1)                             \
    X(GK_OP_INDEX_POINTS, index_points, gk_index_points_args, 1)        \
    X(GK_OP_INDEX_IDS, index_ids, gk_index_points_args, 1)              \
    X(GK_OP_INDEX_INFO, index_info, gk_index_info_args, 2)              \
    X(GK_OP_INDEX_ADD, index_add, gk_index_change_args, 1)              \
    X(GK_OP_INDEX_REMOVE, index_remove, gk_index_change_args, 1)        \
    X(GK_OP_INDEX_SAVE, index_save, gk_index_save_args, 1)              \
    X(GK_OP_INDEX_LOAD, index_load, gk_index_load_args, 2)              \
    X(GK_OP_BINCOUNT, bincount, gk_bincount_args, 1)                    \
    X(GK_OP_FARTHEST_POINTS, farthest_points, gk_farthest_points_args, 1) \
    X(GK_OP_SOLVE, solve, gk_solve_args, 1)                             \
    X(GK_OP_INV, inv, gk_square_args, 1)                                \
    X(GK_OP_DET, det, gk_square_args, 1)                                \
    X(GK_OP_SLOGDET, slogdet, gk_square_args, 2)                        \
    X(GK_OP_CHOLESKY, cholesky, gk_symmetric_args, 1)                   \
    X(GK_OP_EIGH, eigh, gk_symmetric_args, 2)                           \
    X(GK_OP_EIGVALSH, eigvalsh, gk_symmetric_args, 1)

#define GK_OPCODE(op, name, args_type, results) op,
enum { GK_OP_NONE, GK_OPERATIONS(GK_OPCODE) GK_OP_END };
#undef GK_OPCODE

/* ---- Calls ---- */

/* As the index of what `allocate` is asked for. */
#define GK_WORKSPACE (-1)

/* An operation, and the caller's part in running it. The calling thread invokes the three
 * functions, with `host` as their first argument. They may do anything, such as run Python. */
typedef struct gk_call {
    size_t size; /* sizeof(gk_call); fields beyond it count as zero */
    int64_t op;
    const void *args;
    size_t args_size; /* likewise. A field that this library does not know must be zero */

    /* All the results, if they exist beforehand. They may have any strides that do not
     * interleave their axes. */
    const gk_array *out;

    /* Provides result number `index`, or the workspace. `array` describes it, without gaps
     * but not always in C order, and the function sets its `data`. It returns 0, or else the
     * call fails with GK_ERROR_MEMORY. The caller frees what it gave, even after a failure.
     * With `out`, and a workspace in the context, it may be NULL. */
    int (*allocate)(void *host, int64_t index, gk_array *array);

    /* A small call, of a few microseconds on the CPU, does without the other two. */

    /* If set, it may change a copy of the context before the work starts, which spares small
     * calls the cost of finding a stream or a thread limit. It returns 0, or else the call
     * fails with GK_ERROR_INTERRUPTED. */
    int (*equip)(void *host, gk_context *context);
    /* If set, it gets 1 before each stretch of work and 0 after, to release a lock such as
     * Python's. Only `poll` and `lend` are invoked in between. */
    void (*busy)(void *host, int busy);
    void *host;
} gk_call;

/* Defines gk_count_nonzero_call(args), gk_nonzero_call(args), and so on. */
#define GK_CALL(op, name, args_type, results)                                                 \
    static inline gk_call gk_##name##_call(const args_type *args) {                           \
        gk_call call = {sizeof(gk_call), op, args, sizeof *args, NULL, NULL, NULL, NULL, NULL}; \
        return call;                                                                          \
    }
GK_OPERATIONS(GK_CALL)
#undef GK_CALL

/* Checks the call, and runs it. It writes nothing if an argument is bad. */
GK_API gk_status gk_perform(const gk_context *context, const gk_call *call, gk_error *error);

/* What is known of a result before any element is read. */
typedef struct gk_plan {
    gk_dtype dtype;
    int32_t ndim;
    int64_t workspace_bytes; /* of the whole call */
    int64_t cost;            /* the order of magnitude of its run time, in nanoseconds */
    int64_t scan_axis;       /* the axis whose length depends on the elements (shape has 0), or -1 */
    int64_t shape[GK_MAX_DIMS];
} gk_plan;

/* Checks the call, and describes its results in `plans`, as far as there are `count` of them. */
GK_API gk_status gk_describe(const gk_context *context, const gk_call *call, gk_plan *plans,
                             int64_t count, gk_error *error);

/* ---- Metrics ---- */

typedef struct gk_metric_info {
    size_t size;   /* set to sizeof(gk_metric_info) before the call */
    char name[32]; /* SciPy's name for what the metric comes down to: "cityblock" for p = 1 */
    double p;      /* Minkowski's order, or NaN if it is not one of those metrics */
    /* How far a float32 and a float64 distance can be from the exact one, for the metrics that
     * have a bound: as a fraction of that, or if `absolute` as it is for rows of length 1. */
    double error32, error64;
    int64_t absolute;
    int64_t wide; /* it is computed, and searches choose, in float64 whatever the result's dtype */
    int64_t wide_columns; /* searches choose in float64 too if the rows are no longer than this */
} gk_metric_info;

/* `metric` and `p` are as in gk_cdist_args. */
GK_API gk_status gk_describe_metric(const char *metric, const double *p, gk_metric_info *info,
                                    gk_error *error);

/* ---- The library ----
 * The first call that needs the kernels loads them and reads the environment:
 * GOKERN_ISA, and GOKERN_NUM_THREADS or else OMP_NUM_THREADS. A value of ours that
 * makes no sense fails that call with GK_ERROR_VALUE. After GK_ERROR_LOAD, errno
 * is ENOMEM if a limit on address space or threads left no room, and otherwise 0;
 * the next call tries again. */

/* The library's GK_ABI_VERSION. */
GK_API int32_t gk_abi_version(void);

typedef struct gk_info {
    size_t size; /* set to sizeof(gk_info) before the call; nothing beyond it is written */
    int64_t threads;
    char version[32];
    char isa[32];             /* the kernel set in use */
    char supported_isas[128]; /* those that this CPU can run, separated by spaces */
    /* "cuda:0 <name>, cuda:1 <name>", or why there is no device. Finding out starts
     * the driver, which forked children then cannot use: a `size` that ends here does not. */
    char cuda[256];
} gk_info;

GK_API gk_status gk_get_info(gk_info *info, gk_error *error);

/* The most threads that a call uses, the calling one included: 1 to
 * GK_MAX_THREADS. A forked child inherits the setting. */
GK_API gk_status gk_set_num_threads(int64_t threads, gk_error *error);
GK_API gk_status gk_get_num_threads(int64_t *threads, gk_error *error);

#ifdef __cplusplus
}
#endif

#endif /* GOKERN_H */
