/* Every operation through gokern.h: its results, and what it says to bad arguments. */
#include "check.h"

#include <math.h>

static float grid[2][3] = {{0, 1.5f, -0.0f}, {NAN, 0, 1e-42f}}; /* three are not zero */
#define GRID ARRAY(grid, GK_FLOAT32, 2, 3)

/* ---- The library ---- */

CASE(info_describes_the_library) {
    CHECK(GK_ABI_VERSION == 1 ? gk_abi_version() > 1 : gk_abi_version() == GK_ABI_VERSION);
    gk_info info = {.size = sizeof info};
    OK(gk_get_info(&info, &error));
    CHECK(info.threads >= 1 && info.version[0] && info.isa[0]);
    CHECK(strstr(info.supported_isas, info.isa) && strstr(info.supported_isas, "portable"));
    const char *expected = getenv("EXPECTED_ISA"); /* set where the CPU is emulated */
    CHECK(!expected || strcmp(info.isa, expected) == 0);
}

CASE(info_writes_nothing_beyond_its_size) {
    gk_info info = {.size = offsetof(gk_info, isa), .isa = "untouched"};
    OK(gk_get_info(&info, &error));
    CHECK(info.version[0] && strcmp(info.isa, "untouched") == 0);
}

CASE(thread_count_takes_valid_values_only) {
    int64_t threads;
    OK(gk_set_num_threads(3, &error));
    FAILS(gk_set_num_threads(0, &error), GK_ERROR_VALUE, "");
    FAILS(gk_set_num_threads(GK_MAX_THREADS + 1, &error), GK_ERROR_VALUE, "");
    OK(gk_get_num_threads(&threads, &error));
    CHECK(threads == 3);
}

/* ---- Results ---- */

CASE(count_nonzero_counts_along_an_axis) {
    gk_count_nonzero_args args = {.a = &GRID, .axes = INTS(-1), .naxes = 1, .keepdims = 1};
    gk_plan plan;
    OK(gk_count_nonzero_plan(NULL, &args, NULL, &plan, &error));
    CHECK(plan.dtype == GK_INT64 && plan.ndim == 2 && plan.scan_axis == -1);
    HOLDS(plan.shape, int64_t, 2, 1);
    gk_context context = context_for(&plan);
    int64_t counts[2];
    OK(gk_count_nonzero(&context, &args, &ARRAY(counts, GK_INT64, 2, 1), &error));
    HOLDS(counts, int64_t, 1, 2);
    free(context.workspace);
    check_kernels_work();
}

CASE(nonzero_gives_each_form) {
    gk_nonzero_args args = {.a = &GRID, .size = GK_SIZE_EXACT, .form = GK_INDICES_BY_AXIS};
    gk_plan plan;
    OK(gk_nonzero_plan(NULL, &args, NULL, &plan, &error));
    CHECK(plan.dtype == GK_INT64 && plan.ndim == 2 && plan.scan_axis == 1);
    gk_context context = context_for(&plan);
    int64_t n, indices[6];
    OK(gk_scan(&context, args.a, &n, &error));
    CHECK(n == 3);

    OK(gk_nonzero(&context, &args, &ARRAY(indices, GK_INT64, 2, 3), &error));
    HOLDS(indices, int64_t, 0, 1, 1, 1, 0, 2);
    args.form = GK_INDICES_BY_ELEMENT;
    OK(gk_nonzero(&context, &args, &ARRAY(indices, GK_INT64, 3, 2), &error));
    HOLDS(indices, int64_t, 0, 1, 1, 0, 1, 2);
    args = (gk_nonzero_args){.a = args.a, .size = 5, .fill_value = -7, .form = GK_INDICES_FLAT};
    OK(gk_nonzero(&context, &args, &ARRAY(indices, GK_INT64, 5), &error));
    HOLDS(indices, int64_t, 1, 3, 5, -7, -7);
    free(context.workspace);
}

CASE(boolean_scatter_undoes_boolean_mask) {
    int16_t full[2][3] = {{1, 2, 3}, {4, 5, 6}}, picked[2][2], fill = -1;
    uint8_t keep[3] = {1, 0, 255};
    gk_array mask = ARRAY(keep, GK_BOOL, 3);
    gk_array whole = ARRAY(full, GK_INT16, 2, 3), part = ARRAY(picked, GK_INT16, 2, 2);
    gk_mask_args args = {.a = &whole, .mask = &mask, .axis = 1, .size = GK_SIZE_EXACT};
    gk_plan plan;
    int64_t n;

    OK(gk_boolean_mask_plan(NULL, &args, NULL, &plan, &error));
    CHECK(plan.dtype == GK_INT16 && plan.ndim == 2 && plan.scan_axis == 1);
    gk_context context = context_for(&plan);
    OK(gk_scan(&context, &mask, &n, &error));
    CHECK(n == 2);
    OK(gk_boolean_mask(&context, &args, &part, &error));
    HOLDS(picked, int16_t, 1, 3, 4, 6);
    free(context.workspace);

    memset(full, 0, sizeof full);
    args.a = &part;
    args.fill_value = &fill;
    OK(gk_boolean_scatter_plan(NULL, &args, NULL, &plan, &error));
    HOLDS(plan.shape, int64_t, 2, 3);
    context = context_for(&plan);
    OK(gk_scan(&context, &mask, &n, &error));
    OK(gk_boolean_scatter(&context, &args, &whole, &error));
    HOLDS(full, int16_t, 1, -1, 3, 4, -1, 6);
    free(context.workspace);
}

static double queries[2][2] = {{0, 0}, {6, 8}}, points[3][2] = {{3, 4}, {6, 8}, {0, 0}};
#define QUERIES ARRAY(queries, GK_FLOAT64, 2, 2)
#define POINTS ARRAY(points, GK_FLOAT64, 3, 2)

CASE(cdist_gives_every_distance) {
    gk_cdist_args args = {.xa = &QUERIES, .xb = &POINTS};
    gk_plan plan;
    OK(gk_cdist_plan(NULL, &args, NULL, &plan, &error));
    CHECK(plan.dtype == GK_FLOAT64 && plan.ndim == 2);
    HOLDS(plan.shape, int64_t, 2, 3);
    gk_context context = context_for(&plan);
    double distances[2][3];
    OK(gk_cdist(&context, &args, &ARRAY(distances, GK_FLOAT64, 2, 3), &error));
    HOLDS(distances, double, 5, 10, 0, 5, 0, 10);
    free(context.workspace);

    args.metric = "no such metric";
    FAILS(gk_cdist_plan(NULL, &args, NULL, &plan, &error), GK_ERROR_VALUE, "no such metric");
}

CASE(cdist_gradient_sums_weighted_directions) {
    double weights[2][3] = {{5, 10, 7}, {10, 7, 20}}, distances[2][3] = {{5, 10, 0}, {5, 0, 10}};
    gk_cdist_gradient_args args = {.xa = &QUERIES, .xb = &POINTS, .p = 2,
                                   .weights = &ARRAY(weights, GK_FLOAT64, 2, 3),
                                   .distances = &ARRAY(distances, GK_FLOAT64, 2, 3)};
    gk_plan plan;
    OK(gk_cdist_gradient_plan(NULL, &args, NULL, &plan, &error));
    CHECK(plan.dtype == GK_FLOAT64 && plan.ndim == 2);
    HOLDS(plan.shape, int64_t, 2, 2);
    gk_context context = context_for(&plan);
    double gradient[2][2];
    OK(gk_cdist_gradient(&context, &args, &ARRAY(gradient, GK_FLOAT64, 2, 2), &error));
    HOLDS(gradient, double, -9, -12, 18, 24);

    args.distances = NULL; /* half the squared distances */
    OK(gk_cdist_gradient(&context, &args, &ARRAY(gradient, GK_FLOAT64, 2, 2), &error));
    HOLDS(gradient, double, -75, -100, 150, 200);
    free(context.workspace);

    args.p = 3;
    FAILS(gk_cdist_gradient_plan(NULL, &args, NULL, &plan, &error), GK_ERROR_VALUE, "distances");
}

CASE(nearest_ranks_the_points) {
    gk_nearest_args args = {.queries = &QUERIES, .points = &POINTS, .k = 2, .metric = "cityblock"};
    gk_plan plan;
    OK(gk_nearest_plan(NULL, &args, NULL, &plan, &error));
    HOLDS(plan.shape, int64_t, 2, 2);
    gk_context context = context_for(&plan);
    double distances[2][2];
    int64_t indices[2][2];
    gk_array out[2] = {ARRAY(distances, GK_FLOAT64, 2, 2), ARRAY(indices, GK_INT64, 2, 2)};
    OK(gk_nearest(&context, &args, out, &error));
    HOLDS(distances, double, 0, 7, 0, 7);
    HOLDS(indices, int64_t, 2, 0, 1, 0);
    free(context.workspace);

    args.k = 4;
    FAILS(gk_nearest_plan(NULL, &args, NULL, &plan, &error), GK_ERROR_VALUE, "k");
}

CASE(batched_matmul_broadcasts_a_transposed_operand) {
    enum { BATCH = 3, M = 37, K = 41, N = 53 }; /* whole tiles and edges on every ISA */
    static float a[BATCH][M][K], b[N][K], c[BATCH][M][N];
    for (int k = 0; k < K; k++) {
        for (int i = 0; i < BATCH * M; i++) a[i / M][i % M][k] = (i + 2 * k) % 7 - 3;
        for (int j = 0; j < N; j++) b[j][k] = (3 * j + k) % 5 - 2;
    }
    gk_array transposed = ARRAY(b, GK_FLOAT32, K, N);
    transposed.strides = INTS(sizeof b[0][0], sizeof b[0]);
    gk_matmul_args args = {.a = &ARRAY(a, GK_FLOAT32, BATCH, M, K), .b = &transposed};
    gk_plan plan;
    OK(gk_batched_matmul_plan(NULL, &args, NULL, &plan, &error));
    CHECK(plan.dtype == GK_FLOAT32 && plan.ndim == 3);
    HOLDS(plan.shape, int64_t, BATCH, M, N);
    gk_context context = context_for(&plan);
    OK(gk_batched_matmul(&context, &args, &ARRAY(c, GK_FLOAT32, BATCH, M, N), &error));
    for (int i = 0; i < BATCH * M; i++) {
        for (int j = 0; j < N; j++) {
            float sum = 0;
            for (int k = 0; k < K; k++) sum += a[i / M][i % M][k] * b[j][k];
            CHECK(c[i / M][i % M][j] == sum);
        }
    }
    free(context.workspace);
}

/* ---- Bad arguments ---- */

CASE(null_pointers_are_refused) {
    gk_plan plan;
    int64_t count;
    gk_array out = {.data = &count, .dtype = GK_INT64};
#define REFUSES_NULL(op, args_type)                                                        \
    FAILS(gk_##op##_plan(NULL, NULL, NULL, &plan, &error), GK_ERROR_VALUE, "");            \
    FAILS(gk_##op##_plan(NULL, &(args_type){0}, NULL, &plan, &error), GK_ERROR_VALUE, ""); \
    FAILS(gk_##op(NULL, NULL, &out, &error), GK_ERROR_VALUE, "");                          \
    CHECK(gk_##op(NULL, NULL, NULL, NULL) == GK_ERROR_VALUE)
    REFUSES_NULL(count_nonzero, gk_count_nonzero_args);
    REFUSES_NULL(nonzero, gk_nonzero_args);
    REFUSES_NULL(boolean_mask, gk_mask_args);
    REFUSES_NULL(boolean_scatter, gk_mask_args);
    REFUSES_NULL(cdist, gk_cdist_args);
    REFUSES_NULL(cdist_gradient, gk_cdist_gradient_args);
    REFUSES_NULL(nearest, gk_nearest_args);
    REFUSES_NULL(batched_matmul, gk_matmul_args);
    FAILS(gk_scan(NULL, NULL, &count, &error), GK_ERROR_VALUE, "");
    FAILS(gk_scan(NULL, &GRID, NULL, &error), GK_ERROR_VALUE, "");
    FAILS(gk_get_info(NULL, &error), GK_ERROR_VALUE, "");
    FAILS(gk_get_num_threads(NULL, &error), GK_ERROR_VALUE, "");

    gk_count_nonzero_args args = {.a = &GRID, .naxes = GK_ALL_AXES};
    FAILS(gk_count_nonzero_plan(NULL, &args, NULL, NULL, &error), GK_ERROR_VALUE, "");
    FAILS(gk_count_nonzero(NULL, &args, NULL, &error), GK_ERROR_VALUE, "");
    args.naxes = 1;
    FAILS(gk_count_nonzero_plan(NULL, &args, NULL, &plan, &error), GK_ERROR_VALUE, "");
}

CASE(malformed_arrays_are_refused) {
    int64_t count;
#define REFUSED(a, status) FAILS(count_all(NULL, &a, &count), status, "")
#define REFUSED_WITH(change, status) \
    do {                             \
        gk_array a = GRID;           \
        a.change;                    \
        REFUSED(a, status);          \
    } while (0)
    REFUSED(ARRAY(grid, GK_FLOAT32, 2, -3), GK_ERROR_VALUE);
    REFUSED(ARRAY(grid, GK_FLOAT32, 1LL << 32, 1LL << 32), GK_ERROR_VALUE); /* the count wraps */
    REFUSED(ARRAY(grid, GK_FLOAT32, 1LL << 62), GK_ERROR_VALUE);            /* the bytes do */
    REFUSED_WITH(strides = INTS(INT64_MAX, INT64_MAX), GK_ERROR_VALUE);
    REFUSED_WITH(data = NULL, GK_ERROR_VALUE);
    REFUSED_WITH(shape = NULL, GK_ERROR_VALUE);
    REFUSED_WITH(ndim = -1, GK_ERROR_VALUE);
    REFUSED_WITH(ndim = GK_MAX_DIMS + 1, GK_ERROR_VALUE);
    REFUSED_WITH(dtype = GK_AUTO, GK_ERROR_TYPE);
    REFUSED_WITH(dtype = -1, GK_ERROR_TYPE);
    REFUSED_WITH(dtype = GK_OPAQUE + 1, GK_ERROR_TYPE);
    REFUSED_WITH(dtype = 256 + GK_FLOAT32, GK_ERROR_TYPE);
    REFUSED_WITH(device.type = GK_DEVICE_CUDA, GK_ERROR_DEVICE);
}

CASE(an_empty_array_needs_no_memory) {
    int64_t count = -1;
    OK(count_all(NULL, &ARRAY(NULL, GK_FLOAT32, 0, 3), &count));
    CHECK(count == 0);
}

CASE(each_kind_of_mismatch_has_its_status) {
    gk_plan plan;
    gk_count_nonzero_args count = {.a = &GRID, .axes = INTS(2), .naxes = 1};
    FAILS(gk_count_nonzero_plan(NULL, &count, NULL, &plan, &error), GK_ERROR_AXIS, "2");
    gk_mask_args mask = {.a = &GRID, .mask = &ARRAY(grid, GK_BOOL, 5), .size = GK_SIZE_EXACT};
    FAILS(gk_boolean_mask_plan(NULL, &mask, NULL, &plan, &error), GK_ERROR_MASK, "5");
    gk_matmul_args product = {.a = &GRID, .b = &GRID};
    FAILS(gk_batched_matmul_plan(NULL, &product, NULL, &plan, &error), GK_ERROR_VALUE, "3 != 2");
}

CASE(a_result_of_the_wrong_shape_is_left_untouched) {
    int64_t counts[3] = {7, 7, 7};
    gk_count_nonzero_args args = {.a = &GRID, .axes = INTS(1), .naxes = 1};
    FAILS(gk_count_nonzero(NULL, &args, &ARRAY(counts, GK_INT64, 3), &error), GK_ERROR_VALUE, "");
    HOLDS(counts, int64_t, 7, 7, 7);
}

CASE(a_short_or_misaligned_workspace_is_refused) {
    static uint8_t bytes[100000];
    gk_nonzero_args args = {.a = &ARRAY(bytes, GK_BOOL, sizeof bytes), .size = GK_SIZE_EXACT};
    gk_plan plan;
    OK(gk_nonzero_plan(NULL, &args, NULL, &plan, &error));
    gk_context whole = context_for(&plan), small = whole, misaligned = whole;
    small.workspace_bytes = 64;
    misaligned.workspace = (char *)whole.workspace + 1;
    int64_t count;
    FAILS(gk_scan(NULL, args.a, &count, &error), GK_ERROR_VALUE, "workspace");
    FAILS(gk_scan(&small, args.a, &count, &error), GK_ERROR_VALUE, "workspace");
    FAILS(gk_scan(&misaligned, args.a, &count, &error), GK_ERROR_VALUE, "workspace");
    OK(gk_scan(&whole, args.a, &count, &error));
    FAILS(gk_nonzero(&small, &args, &ARRAY(NULL, GK_INT64, 1, 0), &error), GK_ERROR_VALUE, "");
    free(whole.workspace);
}

CASE(a_short_context_is_not_read_beyond_its_size) {
    size_t page = sysconf(_SC_PAGESIZE), size = offsetof(gk_context, max_threads);
    char *pages = forbidden_memory(2 * page);
    CHECK(mprotect(pages, page, PROT_READ | PROT_WRITE) == 0);
    gk_context *context = (gk_context *)(pages + page - size);
    context->size = size;
    gk_count_nonzero_args args = {.a = &GRID, .naxes = GK_ALL_AXES};
    gk_plan plan;
    OK(gk_count_nonzero_plan(context, &args, NULL, &plan, &error));
    CHECK(plan.dtype == GK_INT64 && plan.ndim == 0);
}

CASE(success_leaves_the_message_alone) {
    strcpy(error.message, "untouched");
    check_kernels_work();
    CHECK(strcmp(error.message, "untouched") == 0);
}

/* ---- Calls that end early ---- */

static _Thread_local int polls;

static int stop_at_third_poll(void *arg) {
    CHECK(arg == &polls); /* so this is the calling thread */
    check_kernels_work();
    return ++polls == 3;
}

CASE(poll_may_call_gokern_and_end_the_call) {
    FAILS(count_until(stop_at_third_poll, &polls), GK_ERROR_INTERRUPTED, "");
    CHECK(polls == 3);
    check_kernels_work();
}

CASE(unmapped_memory_is_an_error) {
    int64_t count;
    FAILS(count_all(NULL, &ARRAY(forbidden_memory(64), GK_UINT8, 64), &count), GK_ERROR_FAULT, "");
    check_faults_are_errors();
    check_kernels_work();
}
