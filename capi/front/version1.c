/* The functions of ABI version 1, each one step of a call. Later operations have none. */
#include "front.h"

/* Defines gk_<name>_plan and gk_<name>, whose arguments ended with the field `last`. */
#define VERSION_1(name, args_type, last)                                                        \
    static gk_call name##_call(const args_type *args, const gk_array *out) {                    \
        gk_call call = gk_##name##_call(args);                                                  \
        call.args_size = offsetof(args_type, last) + sizeof args->last;                         \
        call.out = out;                                                                         \
        return call;                                                                            \
    }                                                                                           \
    gk_status gk_##name##_plan(const gk_context *context, const args_type *args,                \
                               const gk_array *out, gk_plan *plan, gk_error *error) {           \
        gk_call call = name##_call(args, out);                                                  \
        return gk_describe(context, &call, plan, 1, error);                                     \
    }                                                                                           \
    gk_status gk_##name(const gk_context *context, const args_type *args, const gk_array *out,  \
                        gk_error *error) {                                                      \
        return run(context, name##_call(args, out), error);                                     \
    }

static gk_status run(const gk_context *context, gk_call call, gk_error *error) {
    gk_step step;
    step_start(&step, context, call.op, call.args, call.args_size, call.out);
    return step_take(&step, GK_RUN, error);
}

VERSION_1(count_nonzero, gk_count_nonzero_args, keepdims)
VERSION_1(nonzero, gk_nonzero_args, form)
VERSION_1(boolean_mask, gk_mask_args, fill_value)
VERSION_1(boolean_scatter, gk_mask_args, fill_value)
VERSION_1(cdist, gk_cdist_args, dtype)
VERSION_1(cdist_gradient, gk_cdist_gradient_args, p)
VERSION_1(nearest, gk_nearest_args, p)
VERSION_1(batched_matmul, gk_matmul_args, dtype)

gk_status gk_scan(const gk_context *context, const gk_array *mask, int64_t *count,
                  gk_error *error) {
    gk_step step;
    step_start(&step, context, GK_OP_SCAN, mask, sizeof *mask, NULL);
    gk_status status = step_take(&step, count ? GK_COUNT : GK_COUNT | GK_NO_COUNT, error);
    if (status == GK_OK && count) *count = step.count;
    return status;
}
