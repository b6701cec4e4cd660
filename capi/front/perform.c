/* The driver of every operation: plan, count, allocate, run. It calls the host only between
 * entries into Go, so the host's code never runs above a Go frame. */
#include <string.h>

#include "front.h"

/* The workspace and the results of a small call. It is small enough for a small thread stack. */
enum { BUFFER_BYTES = 8192 };

static void help(void *job, int64_t index) {
    request(GK_HELP, &(gk_lent_thread){(uintptr_t)job, index}, NULL, NULL);
}

/* Copies a structure that begins with its size, over one that is zero. */
static void copy_sized(void *to, const void *from, size_t full_size) {
    size_t size = *(const size_t *)from;
    memcpy(to, from, size < full_size ? size : full_size);
    *(size_t *)to = full_size;
}

static gk_context context_of(const gk_step *step) {
    gk_context context = GK_CONTEXT_INIT;
    if (step->context) copy_sized(&context, step->context, sizeof context);
    return context;
}

/* `poll` may do anything that a Python signal handler can: fork, or switch to a greenlet
 * that overwrites this stack for a while. */
static gk_status wait_for(gk_step *step, const gk_context *context, gk_error *error) {
    unsigned generation = runtime_generation;
    for (;;) {
        gk_status status = request(GK_WAIT, NULL, step, error);
        if (!step->detached) return status;
        int stop = context->poll(context->poll_arg);
        if (generation != runtime_generation) {
            return fail(error, GK_ERROR_INTERRUPTED,
                        "the process forked during this call, which goes on in the parent alone");
        }
        if (stop) return request(GK_CANCEL, NULL, step, error);
    }
}

/* Has Go do `todo`, and polls the step's context for as long as that takes. */
static gk_status take_step(gk_step *step, int32_t todo, gk_error *error) {
    gk_context context = context_of(step);
    bool on_stack = step->buffer && context.workspace == step->buffer;
    step->todo = context.poll && !on_stack ? todo | GK_DETACH : todo;
    gk_status status = request(GK_STEP, NULL, step, error);
    return step->detached ? wait_for(step, &context, error) : status;
}

/* Whether a caller with a later header has set a field that this library does not know. */
static bool has_unknown_fields(const gk_call *call) {
#define ARGS_SIZE(op, name, args_type, results) [op] = sizeof(args_type),
    static const size_t known[] = {GK_OPERATIONS(ARGS_SIZE)};
    for (size_t i = known[call->op]; i < call->args_size && call->args; i++) {
        if (((const char *)call->args)[i]) return true;
    }
    return false;
}

/* Reads the caller's gk_call into `call`, and readies a step for it. */
static gk_status start(gk_step *step, gk_call *call, const gk_context *context,
                       const gk_call *given, gk_error *error) {
    if (!given || given->size < offsetof(gk_call, out)) {
        return fail(error, GK_ERROR_VALUE, "gokern: the call is NULL, or its size is not set");
    }
    if (given->op <= GK_OP_NONE || given->op >= GK_OP_END) {
        return fail(error, GK_ERROR_VALUE, "gokern: %lld is not an operation", (long long)given->op);
    }
    if (given->size >= sizeof *call) {
        *call = *given;
    } else {
        *call = (gk_call){0};
        copy_sized(call, given, sizeof *call);
    }
    if (has_unknown_fields(call)) {
        return fail(error, GK_ERROR_UNSUPPORTED,
                    "gokern: the arguments set a field of a later ABI than this library's, %d",
                    GK_ABI_VERSION);
    }
    /* An initialiser would clear the large outlines too. */
    step->context = context;
    step->op = call->op;
    step->args = call->args;
    step->args_size = call->args_size;
    step->out = call->out;
    step->buffer = NULL;
    step->buffer_bytes = 0;
    step->help = help;
    step->detached = 0;
    step->device = (gk_device){0};
    return GK_OK;
}

gk_status gk_describe(const gk_context *context, const gk_call *given, gk_plan *plans,
                      int64_t count, gk_error *error) {
    gk_step step;
    gk_call call;
    gk_status status = start(&step, &call, context, given, error);
    if (status == GK_OK) status = take_step(&step, 0, error);
    if (status != GK_OK) return status;
    if (!plans && count > 0) return fail(error, GK_ERROR_VALUE, "gokern: plan is NULL");

    for (int i = 0; i < count && i < step.results; i++) {
        const gk_outline *outline = &step.outlines[i];
        plans[i].dtype = outline->dtype;
        plans[i].ndim = outline->ndim;
        plans[i].workspace_bytes = step.workspace_bytes;
        plans[i].cost = step.cost;
        plans[i].scan_axis = outline->scan_axis;
        memcpy(plans[i].shape, outline->shape, outline->ndim * sizeof *outline->shape);
    }
    return GK_OK;
}

static gk_status allocate(const gk_call *call, int64_t index, gk_array *array, gk_error *error) {
    const char *what = index == GK_WORKSPACE ? "the workspace" : "a result";
    if (!call->allocate) {
        return fail(error, GK_ERROR_VALUE, "gokern: call.allocate is NULL, but is needed for %s",
                    what);
    }
    array->data = NULL;
    if (call->allocate(call->host, index, array) == 0) return GK_OK;
    return fail(error, GK_ERROR_MEMORY, "gokern: cannot allocate %s", what);
}

/* Has the host allocate the results, and copies any that Go has left in the buffer. */
static gk_status allocate_results(const gk_call *call, const gk_step *step, gk_array *results,
                                  gk_error *error) {
    for (int i = 0; i < step->results; i++) {
        const gk_outline *outline = &step->outlines[i];
        results[i] = (gk_array){.dtype = outline->dtype, .ndim = outline->ndim,
                                .shape = outline->shape, .strides = outline->strides,
                                .itemsize = outline->itemsize, .flags = outline->flags,
                                .device = step->device};
        gk_status status = allocate(call, i, &results[i], error);
        if (status != GK_OK) return status;
        if (outline->offset < 0 || outline->bytes == 0) continue;
        if (!results[i].data) return fail(error, GK_ERROR_VALUE, "gokern: call.allocate set no data");
        memcpy(results[i].data, (char *)step->buffer + outline->offset, outline->bytes);
    }
    return GK_OK;
}

static gk_status provide_workspace(const gk_call *call, const gk_step *step, gk_context *context,
                                   gk_error *error) {
    size_t bytes = step->workspace_bytes;
    if (bytes == 0 || (context->workspace && context->workspace_bytes >= bytes)) return GK_OK;
    context->workspace_bytes = bytes;
    if (bytes <= step->buffer_bytes && step->cost < GK_LONG_COST &&
        step->device.type == GK_DEVICE_CPU) {
        context->workspace = step->buffer;
        return GK_OK;
    }
    gk_array array = {.dtype = GK_UINT8, .ndim = 1, .shape = &step->workspace_bytes,
                      .strides = (int64_t[]){1}, .itemsize = 1, .device = step->device};
    gk_status status = allocate(call, GK_WORKSPACE, &array, error);
    context->workspace = array.data;
    return status;
}

static bool is_small(const gk_step *step) {
    return step->cost < GK_SMALL_COST && step->device.type == GK_DEVICE_CPU;
}

static gk_status work(const gk_call *call, gk_step *step, int32_t todo, gk_error *error) {
    bool announced = call->busy && !is_small(step);
    if (announced) call->busy(call->host, 1);
    gk_status status = take_step(step, todo, error);
    if (announced) call->busy(call->host, 0);
    return status;
}

static bool waits_for_count(const gk_step *step) {
    for (int i = 0; i < step->results; i++) {
        if (step->outlines[i].scan_axis >= 0) return true;
    }
    return false;
}

/* Does what the first step left undone. */
static gk_status finish(const gk_call *call, gk_step *step, gk_error *error) {
    gk_context context = context_of(step);
    step->context = &context;
    if (call->equip && !is_small(step) && call->equip(call->host, &context) != 0) {
        return fail(error, GK_ERROR_INTERRUPTED, "gokern: call.equip has failed");
    }
    gk_status status = GK_OK;
    int32_t todo = step->todo & (GK_COUNT | GK_RUN);
    if (todo & GK_COUNT) {
        status = provide_workspace(call, step, &context, error);
    } else {
        context.workspace = step->buffer; /* which holds the count */
        context.workspace_bytes = step->workspace_bytes;
    }
    if (status == GK_OK && (todo & GK_COUNT) && waits_for_count(step)) {
        status = work(call, step, GK_COUNT, error);
        todo = GK_RUN;
    }
    /* The results point into the outlines, which Go leaves alone once it has an `out` to run. */
    gk_array results[GK_MAX_RESULTS];
    if (status == GK_OK && !call->out) {
        status = allocate_results(call, step, results, error);
        step->out = results;
        todo |= GK_NEW_RESULTS;
    }
    return status == GK_OK ? work(call, step, todo, error) : status;
}

gk_status gk_perform(const gk_context *context, const gk_call *given, gk_error *error) {
    gk_step step;
    gk_call call;
    gk_status status = start(&step, &call, context, given, error);
    if (status != GK_OK) return status;

    _Alignas(64) char buffer[BUFFER_BYTES];
    step.buffer = buffer;
    step.buffer_bytes = sizeof buffer;
    step.todo = GK_COUNT | GK_RUN | GK_IF_SMALL;
    status = request(GK_STEP, NULL, &step, error);
    if (status != GK_OK) return status;
    if (step.todo & GK_RUN) return finish(&call, &step, error);

    gk_array results[GK_MAX_RESULTS];
    return call.out ? GK_OK : allocate_results(&call, &step, results, error);
}
