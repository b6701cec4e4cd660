/* What binds each function of gokern._operations to gokern.h: its operation, the role of
 * each parameter and the field that it fills, in any order, and the form of its result. */
#include "core.h"

#define FUNCTION(function, opcode, ...)                                                            \
    Function function##_function = {.name = #function, .op = opcode, __VA_ARGS__}

#define FIELD(key, kind, field) {.name = key, .role = ROLE_##kind, .offset = offsetof(Args, field)}
#define OUT {.name = "out", .role = ROLE_OUT}

/* An array that a condition may stand for. */
#define TESTED(field, kind, operation)                                                             \
    {.name = #field, .role = ROLE_##kind, .offset = offsetof(Args, operation.field),               \
     .second = offsetof(Args, operation.condition)}

FUNCTION(count_nonzero, GK_OP_COUNT_NONZERO,
         .parameters = {TESTED(a, TESTED, count_nonzero),
                        FIELD("axis", AXES, count_nonzero.axes),
                        FIELD("keepdims", FLAG, count_nonzero.keepdims)},
         .defaults.count_nonzero = {.naxes = GK_ALL_AXES},
         .deliver = deliver_count, .scalar = true);

#define FINDING(indices)                                                                           \
    .parameters = {TESTED(a, TESTED, nonzero), FIELD("size", SIZE, nonzero.size),                  \
                   FIELD("fill_value", INDEX_FILL, nonzero.fill_value)},                           \
    .defaults.nonzero = {.size = GK_SIZE_EXACT, .form = indices}

/* The flat indices of a vector are its one row, which then needs no view. */
static void flatten_vector(Args *args) {
    if (args->nonzero.a && args->nonzero.a->ndim == 1) args->nonzero.form = GK_INDICES_FLAT;
}

FUNCTION(nonzero, GK_OP_NONZERO, FINDING(GK_INDICES_BY_AXIS),
         .adjust = flatten_vector, .deliver = deliver_rows);
FUNCTION(argwhere, GK_OP_NONZERO, FINDING(GK_INDICES_BY_ELEMENT), .deliver = deliver_array);
FUNCTION(flatnonzero, GK_OP_NONZERO, FINDING(GK_INDICES_FLAT), .deliver = deliver_array);

#define MASKING(array)                                                                             \
    FIELD(array, COPIED, boolean_mask.a), TESTED(mask, MASK, boolean_mask),                        \
        FIELD("axis", INTEGER, boolean_mask.axis)

FUNCTION(boolean_mask, GK_OP_BOOLEAN_MASK,
         .parameters = {MASKING("a"), FIELD("size", SIZE, boolean_mask.size),
                        FIELD("fill_value", FILL, boolean_mask.fill_value), OUT},
         .defaults.boolean_mask = {.size = GK_SIZE_EXACT}, .deliver = deliver_array);

FUNCTION(boolean_scatter, GK_OP_BOOLEAN_SCATTER,
         .parameters = {MASKING("values"),
                        FIELD("fill_value", BACKGROUND, boolean_scatter.fill_value), OUT},
         .defaults.boolean_scatter = {.size = GK_SIZE_EXACT}, .deliver = deliver_array);

FUNCTION(sized_scatter, GK_OP_BOOLEAN_SCATTER,
         .parameters = {MASKING("values"), FIELD("size", SIZE, boolean_scatter.size),
                        FIELD("fill_value", FILL, boolean_scatter.fill_value)},
         .defaults.boolean_scatter = {.size = GK_SIZE_EXACT}, .deliver = deliver_array);

#define MEASURING(operation)                                                                       \
    FIELD("metric", METRIC, operation.metric), FIELD("p", OPTIONAL_REAL, operation.p)
#define BOX(operation) FIELD("box", NUMBERS, operation.box)
#define PACKED(structure) FIELD("packed", FLAG, structure.packed)

FUNCTION(cdist, GK_OP_CDIST,
         .parameters = {FIELD("XA", NUMBERS, cdist.xa), FIELD("XB", NUMBERS, cdist.xb),
                        MEASURING(cdist), FIELD("dtype", DTYPE, cdist.dtype), OUT,
                        FIELD("w", NUMBERS, cdist.w), FIELD("V", NUMBERS, cdist.v),
                        FIELD("VI", NUMBERS, cdist.vi), PACKED(cdist), BOX(cdist)},
         .deliver = deliver_array);

FUNCTION(cdist_gradient, GK_OP_CDIST_GRADIENT,
         .parameters = {FIELD("XA", NUMBERS, cdist_gradient.xa),
                        FIELD("XB", NUMBERS, cdist_gradient.xb),
                        FIELD("weights", NUMBERS, cdist_gradient.weights),
                        FIELD("distances", NUMBERS, cdist_gradient.distances),
                        FIELD("p", REAL, cdist_gradient.p)},
         .deliver = deliver_array);

FUNCTION(pdist, GK_OP_PDIST,
         .parameters = {FIELD("X", NUMBERS, pdist.x), MEASURING(pdist),
                        FIELD("dtype", DTYPE, pdist.dtype), OUT, FIELD("w", NUMBERS, pdist.w),
                        FIELD("V", NUMBERS, pdist.v), FIELD("VI", NUMBERS, pdist.vi),
                        PACKED(pdist), BOX(pdist)},
         .deliver = deliver_array);

/* A search looks through points, or through an index. */
#define QUERIES(operation)                                                                         \
    FIELD("queries", NUMBERS, operation.queries), TESTED(where, MASK, operation.filter)
#define PARTS(first, operation)                                                                    \
    {.name = "parts", .role = ROLE_PARTS, .offset = offsetof(Args, operation.first),               \
     .second = offsetof(Args, operation.parts)}
#define IN_POINTS(operation, third)                                                                \
    QUERIES(operation), FIELD("points", NUMBERS, operation.points), third, MEASURING(operation),   \
        FIELD("dtype", DTYPE, operation.options.dtype), PACKED(operation.options), BOX(operation)
#define IN_INDEX(operation, third) QUERIES(operation), PARTS(options.index, operation), third

#define K FIELD("k", INTEGER, nearest.k)
#define NEAREST(source)                                                                            \
    .parameters = {source(nearest, K), FIELD("radius", OPTIONAL_REAL, nearest.radius)},            \
    .adjust = nearest_to_self, .deliver = deliver_neighbors

static void nearest_to_self(Args *args) { args->nearest.options.self = !args->nearest.queries; }

FUNCTION(nearest, GK_OP_NEAREST, NEAREST(IN_POINTS));
FUNCTION(index_nearest, GK_OP_NEAREST, NEAREST(IN_INDEX));

#define RADIUS FIELD("radius", RADIUS, within.radius)
#define WITHIN(source) .parameters = {source(within, RADIUS)}, .adjust = within_of_self

static void within_of_self(Args *args) { args->within.options.self = !args->within.queries; }

FUNCTION(within, GK_OP_WITHIN, WITHIN(IN_POINTS), .deliver = deliver_neighborhoods);
FUNCTION(index_within, GK_OP_WITHIN, WITHIN(IN_INDEX), .deliver = deliver_neighborhoods);
FUNCTION(count_within, GK_OP_COUNT_WITHIN, WITHIN(IN_POINTS),
         .deliver = deliver_array, .scalar = true);
FUNCTION(index_count_within, GK_OP_COUNT_WITHIN, WITHIN(IN_INDEX),
         .deliver = deliver_array, .scalar = true);

FUNCTION(index, GK_OP_INDEX,
         .parameters = {FIELD("points", NUMBERS, index.points), MEASURING(index),
                        FIELD("dtype", DTYPE, index.dtype), PACKED(index), BOX(index)},
         .deliver = deliver_array);

FUNCTION(index_points, GK_OP_INDEX_POINTS, .parameters = {PARTS(index, index_points)},
         .deliver = deliver_array);
FUNCTION(index_ids, GK_OP_INDEX_IDS, .parameters = {PARTS(index, index_ids)},
         .deliver = deliver_array);
FUNCTION(index_info, GK_OP_INDEX_INFO, .parameters = {FIELD("last", NUMBERS, index_info.last)},
         .deliver = deliver_pair);

#define CHANGE(name)                                                                               \
    .parameters = {PARTS(index, index_add), FIELD(name, NUMBERS, index_add.items)},                \
    .deliver = deliver_array

FUNCTION(index_add, GK_OP_INDEX_ADD, CHANGE("points"));
FUNCTION(index_remove, GK_OP_INDEX_REMOVE, CHANGE("ids"));

FUNCTION(index_save, GK_OP_INDEX_SAVE,
         .parameters = {PARTS(index, index_save), FIELD("notes", NUMBERS, index_save.notes),
                        FIELD("bare", FLAG, index_save.bare)},
         .deliver = deliver_array);
FUNCTION(index_load, GK_OP_INDEX_LOAD, .parameters = {FIELD("file", NUMBERS, index_load.file)},
         .deliver = deliver_pair);

FUNCTION(farthest_points, GK_OP_FARTHEST_POINTS,
         .parameters = {FIELD("points", NUMBERS, farthest_points.points),
                        FIELD("k", INTEGER, farthest_points.k),
                        FIELD("start", INTEGER, farthest_points.start)},
         .deliver = deliver_array);

FUNCTION(batched_matmul, GK_OP_BATCHED_MATMUL,
         .parameters = {FIELD("a", NUMBERS, batched_matmul.a), FIELD("b", NUMBERS, batched_matmul.b),
                        FIELD("dtype", ANY_DTYPE, batched_matmul.dtype), OUT,
                        FIELD("add", NUMBERS, batched_matmul.add)},
         .deliver = deliver_array, .scalar = true);

#define COUNTING_BY(...)                                                                           \
    .parameters = {FIELD("labels", LABELS, bincount.labels),                                       \
                   FIELD("weights", NUMBERS, bincount.weights),                                    \
                   FIELD("minlength", LENGTHS, bincount.minlength),                                \
                   FIELD("axis", AXES, bincount.axes), TESTED(where, MASK, bincount), __VA_ARGS__}, \
    .defaults.bincount = {.naxes = GK_ALL_AXES}, .deliver = deliver_array
#define JOINED(i) FIELD("labels" #i, NUMBERS, bincount.labels[i])

FUNCTION(bincount, GK_OP_BINCOUNT, COUNTING_BY());
FUNCTION(joint_bincount, GK_OP_BINCOUNT, COUNTING_BY(JOINED(1), JOINED(2), JOINED(3)));

FUNCTION(solve, GK_OP_SOLVE,
         .parameters = {FIELD("a", NUMBERS, solve.a), FIELD("b", NUMBERS, solve.b)},
         .deliver = deliver_array);

#define SQUARE .parameters = {FIELD("a", NUMBERS, inv.a)}
#define SYMMETRIC .parameters = {FIELD("a", NUMBERS, eigh.a), FIELD("upper", FLAG, eigh.upper)}

FUNCTION(inv, GK_OP_INV, SQUARE, .deliver = deliver_array);
FUNCTION(det, GK_OP_DET, SQUARE, .deliver = deliver_array, .scalar = true);
FUNCTION(slogdet, GK_OP_SLOGDET, SQUARE, .deliver = deliver_pair);
FUNCTION(cholesky, GK_OP_CHOLESKY, SYMMETRIC, .deliver = deliver_array);
FUNCTION(eigh, GK_OP_EIGH, SYMMETRIC, .deliver = deliver_pair);
FUNCTION(eigvalsh, GK_OP_EIGVALSH, SYMMETRIC, .deliver = deliver_array);
