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
    gk_call call = gk_nonzero_call(&args);
    call.out = &out;
    gk_context context = GK_CONTEXT_INIT;
    context.stream = stream;
    FAILS(gk_perform(&context, &call, &error), GK_ERROR_VALUE, "needed for the workspace");
    gk_plan plan;
    OK(gk_describe(&context, &call, &plan, 1, &error));
    context.workspace = standin_allocate(plan.workspace_bytes, 1);
    context.workspace_bytes = plan.workspace_bytes;

    int64_t found[2];
    OK(gk_perform(&context, &call, &error));
    standin_copy(found, out.data, sizeof found, stream);
    HOLDS(found, int64_t, 1, 3);

    out.shape = INTS(1);
    FAILS(gk_perform(&context, &call, &error), GK_ERROR_VALUE, "the result is (2,)");
    a.flags = GK_BYTESWAPPED;
    FAILS(gk_perform(&context, &call, &error), GK_ERROR_UNSUPPORTED, "byte-swapped");
    out.device.type = GK_DEVICE_CPU;
    FAILS(gk_perform(&context, &call, &error), GK_ERROR_DEVICE, "out is on the CPU");
}
