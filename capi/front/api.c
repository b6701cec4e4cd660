/* The functions of gokern.h. Each becomes one gk_call, whose arguments Go checks. */
#include <setjmp.h>
#include <string.h>

#include "fpmode.h"
#include "front.h"

/* A call in progress whose context has a poll function. */
typedef struct polled_call {
    int (*poll)(void *);
    void *poll_arg;
    fp_mode caller_mode;
    unsigned generation;
    sigjmp_buf escape;
} polled_call;

/* Stands between Go and the caller's poll function, which may do anything that
 * a Python signal handler can: change the floating-point mode, or fork. */
static int relay_poll(void *arg) {
    polled_call *polled = arg;
    fp_restore(polled->caller_mode);
    int stop = polled->poll(polled->poll_arg);
    /* In a child, the frames below belong to a runtime that has no threads, and
     * would wait for them forever. Nothing will run it again, so jump over it. */
    if (polled->generation != runtime_generation) siglongjmp(polled->escape, 1);
    polled->caller_mode = fp_use_default();
    return stop;
}

static bool has_poll(const gk_context *context) {
    return context && context->size >= offsetof(gk_context, poll) + sizeof context->poll &&
           context->poll;
}

static gk_status enter_polled(gk_entry enter, gk_call call) {
    gk_context context = GK_CONTEXT_INIT;
    if (call.context->size >= sizeof context) {
        context = *call.context;
    } else {
        memcpy(&context, call.context, call.context->size);
    }
    polled_call polled; /* no initialiser, which would clear the large `escape` */
    polled.poll = context.poll;
    polled.poll_arg = context.poll_arg;
    polled.generation = runtime_generation;
    context.size = sizeof context;
    context.poll = relay_poll;
    context.poll_arg = &polled;
    call.context = &context;

    if (sigsetjmp(polled.escape, 0)) {
        return fail(call.error, GK_ERROR_INTERRUPTED,
                    "the process forked during this call, which goes on in the parent alone");
    }
    polled.caller_mode = fp_use_default();
    enter(&call);
    fp_restore(polled.caller_mode);
    return call.status;
}

static gk_status forward(int32_t op, const gk_context *context, const void *args,
                         const gk_array *out, void *result, gk_error *error) {
    gk_entry enter;
    while (!(enter = atomic_load_explicit(&runtime_entry, memory_order_acquire))) {
        gk_status status = runtime_load(error);
        if (status != GK_OK) return status;
    }
    gk_call call = {op, GK_OK, context, args, out, result, error};
    if (has_poll(context)) return enter_polled(enter, call);

    fp_mode caller_mode = fp_use_default();
    enter(&call);
    fp_restore(caller_mode);
    return call.status;
}

/* Defines gk_<name>_plan and gk_<name>. */
#define OPERATION(name, args_type, op)                                                          \
    gk_status gk_##name##_plan(const gk_context *context, const args_type *args,                \
                               const gk_array *out, gk_plan *plan, gk_error *error) {           \
        return forward(op + GK_OP_PLAN, context, args, out, plan, error);                       \
    }                                                                                           \
    gk_status gk_##name(const gk_context *context, const args_type *args, const gk_array *out,  \
                        gk_error *error) {                                                      \
        return forward(op, context, args, out, NULL, error);                                    \
    }

OPERATION(count_nonzero, gk_count_nonzero_args, GK_OP_COUNT_NONZERO)
OPERATION(nonzero, gk_nonzero_args, GK_OP_NONZERO)
OPERATION(boolean_mask, gk_mask_args, GK_OP_BOOLEAN_MASK)
OPERATION(boolean_scatter, gk_mask_args, GK_OP_BOOLEAN_SCATTER)
OPERATION(cdist, gk_cdist_args, GK_OP_CDIST)
OPERATION(cdist_gradient, gk_cdist_gradient_args, GK_OP_CDIST_GRADIENT)
OPERATION(nearest, gk_nearest_args, GK_OP_NEAREST)
OPERATION(batched_matmul, gk_matmul_args, GK_OP_BATCHED_MATMUL)

gk_status gk_scan(const gk_context *context, const gk_array *mask, int64_t *count,
                  gk_error *error) {
    return forward(GK_OP_SCAN, context, mask, NULL, count, error);
}

int32_t gk_abi_version(void) { return GK_ABI_VERSION; }

gk_status gk_get_info(gk_info *info, gk_error *error) {
    return forward(GK_OP_INFO, NULL, NULL, NULL, info, error);
}

gk_status gk_set_num_threads(int64_t threads, gk_error *error) {
    return runtime_set_threads(threads, error);
}

gk_status gk_get_num_threads(int64_t *threads, gk_error *error) {
    return forward(GK_OP_GET_THREADS, NULL, NULL, NULL, threads, error);
}
