/* A C program that gives gokern device arrays and a stream, over the stand-in. */
#include "check.h"

void *standin_allocate(size_t bytes, int at_end);
int standin_copy(void *dst, const void *src, size_t bytes, void *stream);

CASE(a_selection_on_a_stream) {
    void *stream = (void *)1; /* the legacy stream, which is no address */
    const float values[] = {0, 5, 0, 7};
    gk_array a = ARRAY(standin_allocate(sizeof values, 1), GK_FLOAT32, 4);
    gk_array out = ARRAY(standin_allocate(2 * sizeof(int64_t), 1), GK_INT64, 2);
    a.device = out.device = (gk_device){GK_DEVICE_CUDA, 1};
    standin_copy(a.data, values, sizeof values, stream);

    gk_nonzero_args args = {.a = &a, .size = GK_SIZE_EXACT, .form = GK_INDICES_FLAT};
    gk_context context = GK_CONTEXT_INIT;
    gk_plan plan;
    context.stream = stream;
    OK(gk_nonzero_plan(&context, &args, NULL, &plan, &error));
    FAILS(gk_scan(&context, &a, NULL, &error), GK_ERROR_VALUE, "the workspace has 0 bytes");
    context.workspace = standin_allocate(plan.workspace_bytes, 1);
    context.workspace_bytes = plan.workspace_bytes;

    /* A workspace that holds no scan gives no useful result, but no stray write either. */
    int64_t found[2];
    args.size = 2;
    OK(gk_nonzero(&context, &args, &out, &error));
    standin_copy(found, out.data, sizeof found, stream);

    /* Told no count, a selection of exact size fetches it to check `out`. */
    args.size = GK_SIZE_EXACT;
    OK(gk_scan(&context, &a, NULL, &error));
    OK(gk_nonzero(&context, &args, &out, &error));
    standin_copy(found, out.data, sizeof found, stream);
    HOLDS(found, int64_t, 1, 3);
    out.shape = INTS(1);
    FAILS(gk_nonzero(&context, &args, &out, &error), GK_ERROR_VALUE, "the result is (2,)");

    out.device.type = GK_DEVICE_CPU;
    FAILS(gk_nonzero(&context, &args, &out, &error), GK_ERROR_DEVICE, "out is on the CPU");
    a.flags = GK_BYTESWAPPED;
    FAILS(gk_scan(&context, &a, NULL, &error), GK_ERROR_UNSUPPORTED, "byte-swapped");
}
