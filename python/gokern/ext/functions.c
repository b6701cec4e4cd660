/* The declaration of each function: its operation, its parameters with their roles and the
 * fields of gokern.h that they fill, and the form of its result. */
#include "core.h"

/* Defines `function`, with so many required and so many positional parameters. */
#define FUNCTION(function, opcode, nrequired, npositional, ...)                                    \
    Function function##_function = {                                                               \
        .name = #function, .op = opcode, .required = nrequired, .positional = npositional, __VA_ARGS__}

#define FIELD(name, role, field) {name, ROLE_##role, offsetof(Args, field)}
#define OUT {"out", ROLE_OUT, 0}

FUNCTION(count_nonzero, GK_OP_COUNT_NONZERO, 1, 2,
         .parameters = {FIELD("a", TESTED, count_nonzero.a),
                        FIELD("axis", AXES, count_nonzero.axes),
                        FIELD("keepdims", FLAG, count_nonzero.keepdims)},
         .defaults.count_nonzero = {.naxes = GK_ALL_AXES},
         .deliver = deliver_count, .scalar = true);

#define FINDING(indices)                                                                           \
    .parameters = {FIELD("a", TESTED, nonzero.a), FIELD("size", SIZE, nonzero.size),               \
                   FIELD("fill_value", INDEX_FILL, nonzero.fill_value)},                           \
    .defaults.nonzero = {.size = GK_SIZE_EXACT, .fill_value = -1, .form = indices}

/* The flat indices of a vector are its one row, which then needs no view. */
static void flatten_vector(Args *args) {
    if (args->nonzero.a->ndim == 1) args->nonzero.form = GK_INDICES_FLAT;
}

FUNCTION(nonzero, GK_OP_NONZERO, 1, 1, FINDING(GK_INDICES_BY_AXIS),
         .adjust = flatten_vector, .deliver = deliver_rows);
FUNCTION(argwhere, GK_OP_NONZERO, 1, 1, FINDING(GK_INDICES_BY_ELEMENT), .deliver = deliver_array);
FUNCTION(flatnonzero, GK_OP_NONZERO, 1, 1, FINDING(GK_INDICES_FLAT), .deliver = deliver_array);

#define MASKING(array)                                                                             \
    FIELD(array, COPIED, boolean_mask.a), FIELD("mask", MASK, boolean_mask.mask),                  \
        FIELD("axis", INTEGER, boolean_mask.axis)

FUNCTION(boolean_mask, GK_OP_BOOLEAN_MASK, 2, 3,
         .parameters = {MASKING("a"), FIELD("size", SIZE, boolean_mask.size),
                        FIELD("fill_value", FILL, boolean_mask.fill_value), OUT},
         .defaults.boolean_mask = {.size = GK_SIZE_EXACT}, .deliver = deliver_array);

FUNCTION(boolean_scatter, GK_OP_BOOLEAN_SCATTER, 2, 3,
         .parameters = {MASKING("values"),
                        FIELD("fill_value", BACKGROUND, boolean_scatter.fill_value), OUT},
         .defaults.boolean_scatter = {.size = GK_SIZE_EXACT}, .deliver = deliver_array);

FUNCTION(sized_scatter, GK_OP_BOOLEAN_SCATTER, 5, 5,
         .parameters = {MASKING("values"), FIELD("size", SIZE, boolean_scatter.size),
                        FIELD("fill_value", FILL, boolean_scatter.fill_value)},
         .defaults.boolean_scatter = {.size = GK_SIZE_EXACT}, .deliver = deliver_array);

#define MEASURING(operation)                                                                       \
    FIELD("metric", METRIC, operation.metric), FIELD("p", OPTIONAL_REAL, operation.p)

FUNCTION(cdist, GK_OP_CDIST, 2, 3,
         .parameters = {FIELD("XA", NUMBERS, cdist.xa), FIELD("XB", NUMBERS, cdist.xb),
                        MEASURING(cdist), FIELD("dtype", DTYPE, cdist.dtype), OUT,
                        FIELD("w", OPTIONAL_NUMBERS, cdist.w), FIELD("V", OPTIONAL_NUMBERS, cdist.v),
                        FIELD("VI", OPTIONAL_NUMBERS, cdist.vi)},
         .deliver = deliver_array, .keywords = true);

FUNCTION(cdist_gradient, GK_OP_CDIST_GRADIENT, 5, 5,
         .parameters = {FIELD("XA", NUMBERS, cdist_gradient.xa),
                        FIELD("XB", NUMBERS, cdist_gradient.xb),
                        FIELD("weights", NUMBERS, cdist_gradient.weights),
                        FIELD("distances", OPTIONAL_NUMBERS, cdist_gradient.distances),
                        FIELD("p", REAL, cdist_gradient.p)},
         .deliver = deliver_array);

FUNCTION(nearest, GK_OP_NEAREST, 2, 4,
         .parameters = {FIELD("queries", NUMBERS, nearest.queries),
                        FIELD("points", NUMBERS, nearest.points), FIELD("k", INTEGER, nearest.k),
                        MEASURING(nearest)},
         .defaults.nearest = {.k = 1}, .deliver = deliver_neighbors);

FUNCTION(batched_matmul, GK_OP_BATCHED_MATMUL, 2, 2,
         .parameters = {FIELD("a", NUMBERS, batched_matmul.a), FIELD("b", NUMBERS, batched_matmul.b),
                        FIELD("dtype", ANY_DTYPE, batched_matmul.dtype), OUT},
         .deliver = deliver_array, .scalar = true);
