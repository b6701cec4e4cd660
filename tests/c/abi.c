/* Every operation through gokern.h: its results, and what it says to bad arguments. */
#include "check.h"

#include <math.h>

static float grid[2][3] = {{0, 1.5f, -0.0f}, {NAN, 0, 1e-42f}}; /* three are not zero */
#define GRID ARRAY(grid, GK_FLOAT32, 2, 3)

static gk_plan plan; /* of the first result of the last call that was described */

static gk_status describe(const gk_context *context, gk_call call) {
    return gk_describe(context, &call, &plan, 1, &error);
}

/* ---- The library ---- */

CASE(info_describes_the_library) {
    CHECK(gk_abi_version() == GK_ABI_VERSION);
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
    OK(describe(NULL, gk_count_nonzero_call(&args)));
    CHECK(plan.dtype == GK_INT64 && plan.ndim == 2 && plan.scan_axis == -1);
    HOLDS(plan.shape, int64_t, 2, 1);
    int64_t counts[2];
    OK(perform_into(NULL, gk_count_nonzero_call(&args), &ARRAY(counts, GK_INT64, 2, 1)));
    HOLDS(counts, int64_t, 1, 2);
    check_kernels_work();
}

CASE(nonzero_gives_each_form) {
    gk_nonzero_args args = {.a = &GRID, .size = GK_SIZE_EXACT, .form = GK_INDICES_BY_AXIS};
    OK(describe(NULL, gk_nonzero_call(&args)));
    CHECK(plan.dtype == GK_INT64 && plan.ndim == 2 && plan.scan_axis == 1);
    int64_t indices[6];

    OK(perform_into(NULL, gk_nonzero_call(&args), &ARRAY(indices, GK_INT64, 2, 3)));
    HOLDS(indices, int64_t, 0, 1, 1, 1, 0, 2);
    args.form = GK_INDICES_BY_ELEMENT;
    OK(perform_into(NULL, gk_nonzero_call(&args), &ARRAY(indices, GK_INT64, 3, 2)));
    HOLDS(indices, int64_t, 0, 1, 1, 0, 1, 2);
    args = (gk_nonzero_args){.a = args.a, .size = 5, .fill_value = -7, .form = GK_INDICES_FLAT};
    OK(perform_into(NULL, gk_nonzero_call(&args), &ARRAY(indices, GK_INT64, 5)));
    HOLDS(indices, int64_t, 1, 3, 5, -7, -7);
}

CASE(boolean_scatter_undoes_boolean_mask) {
    int16_t full[2][3] = {{1, 2, 3}, {4, 5, 6}}, picked[2][2], background = -1;
    uint8_t keep[3] = {1, 0, 255};
    gk_array mask = ARRAY(keep, GK_BOOL, 3);
    gk_array whole = ARRAY(full, GK_INT16, 2, 3), part = ARRAY(picked, GK_INT16, 2, 2);
    gk_mask_args args = {.a = &whole, .mask = &mask, .axis = 1, .size = GK_SIZE_EXACT};

    OK(describe(NULL, gk_boolean_mask_call(&args)));
    CHECK(plan.dtype == GK_INT16 && plan.ndim == 2 && plan.scan_axis == 1);
    OK(perform_into(NULL, gk_boolean_mask_call(&args), &part));
    HOLDS(picked, int16_t, 1, 3, 4, 6);

    memset(full, 0, sizeof full);
    args.a = &part;
    args.fill_value = &background;
    OK(describe(NULL, gk_boolean_scatter_call(&args)));
    HOLDS(plan.shape, int64_t, 2, 3);
    OK(perform_into(NULL, gk_boolean_scatter_call(&args), &whole));
    HOLDS(full, int16_t, 1, -1, 3, 4, -1, 6);
}

static double queries[2][2] = {{0, 0}, {6, 8}}, points[3][2] = {{3, 4}, {6, 8}, {0, 0}};
#define QUERIES ARRAY(queries, GK_FLOAT64, 2, 2)
#define POINTS ARRAY(points, GK_FLOAT64, 3, 2)

CASE(cdist_gives_every_distance) {
    gk_cdist_args args = {.xa = &QUERIES, .xb = &POINTS};
    OK(describe(NULL, gk_cdist_call(&args)));
    CHECK(plan.dtype == GK_FLOAT64 && plan.ndim == 2);
    HOLDS(plan.shape, int64_t, 2, 3);
    double distances[2][3];
    OK(perform_into(NULL, gk_cdist_call(&args), &ARRAY(distances, GK_FLOAT64, 2, 3)));
    HOLDS(distances, double, 5, 10, 0, 5, 0, 10);

    args.metric = "no such metric";
    FAILS(describe(NULL, gk_cdist_call(&args)), GK_ERROR_VALUE, "no such metric");
}

CASE(cdist_gradient_sums_weighted_directions) {
    double weights[2][3] = {{5, 10, 7}, {10, 7, 20}}, distances[2][3] = {{5, 10, 0}, {5, 0, 10}};
    gk_cdist_gradient_args args = {.xa = &QUERIES, .xb = &POINTS, .p = 2,
                                   .weights = &ARRAY(weights, GK_FLOAT64, 2, 3),
                                   .distances = &ARRAY(distances, GK_FLOAT64, 2, 3)};
    OK(describe(NULL, gk_cdist_gradient_call(&args)));
    CHECK(plan.dtype == GK_FLOAT64 && plan.ndim == 2);
    HOLDS(plan.shape, int64_t, 2, 2);
    double gradient[2][2];
    OK(perform_into(NULL, gk_cdist_gradient_call(&args), &ARRAY(gradient, GK_FLOAT64, 2, 2)));
    HOLDS(gradient, double, -9, -12, 18, 24);

    args.distances = NULL; /* half the squared distances */
    OK(perform_into(NULL, gk_cdist_gradient_call(&args), &ARRAY(gradient, GK_FLOAT64, 2, 2)));
    HOLDS(gradient, double, -75, -100, 150, 200);

    args.p = 3;
    FAILS(describe(NULL, gk_cdist_gradient_call(&args)), GK_ERROR_VALUE, "distances");
}

CASE(nearest_ranks_the_points) {
    gk_nearest_args args = {.queries = &QUERIES, .points = &POINTS, .k = 2, .metric = "cityblock"};
    OK(describe(NULL, gk_nearest_call(&args)));
    HOLDS(plan.shape, int64_t, 2, 2);
    double distances[2][2];
    int64_t indices[2][2];
    gk_array out[2] = {ARRAY(distances, GK_FLOAT64, 2, 2), ARRAY(indices, GK_INT64, 2, 2)};
    OK(perform_into(NULL, gk_nearest_call(&args), out));
    HOLDS(distances, double, 0, 7, 0, 7);
    HOLDS(indices, int64_t, 2, 0, 1, 0);

    args.k = 4;
    FAILS(describe(NULL, gk_nearest_call(&args)), GK_ERROR_VALUE, "k");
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
    OK(describe(NULL, gk_batched_matmul_call(&args)));
    CHECK(plan.dtype == GK_FLOAT32 && plan.ndim == 3);
    HOLDS(plan.shape, int64_t, BATCH, M, N);
    OK(perform_into(NULL, gk_batched_matmul_call(&args), &ARRAY(c, GK_FLOAT32, BATCH, M, N)));
    for (int i = 0; i < BATCH * M; i++) {
        for (int j = 0; j < N; j++) {
            float sum = 0;
            for (int k = 0; k < K; k++) sum += a[i / M][i % M][k] * b[j][k];
            CHECK(c[i / M][i % M][j] == sum);
        }
    }
}

/* ---- Bad arguments ---- */

CASE(null_pointers_are_refused) {
    static const int64_t zeros[32];
    for (int op = GK_OP_NONE + 1; op < GK_OP_END; op++) {
        gk_call call = {.size = sizeof call, .op = op, .args_size = sizeof zeros};
        FAILS(describe(NULL, call), GK_ERROR_VALUE, "args is NULL");
        CHECK(gk_perform(NULL, &call, NULL) == GK_ERROR_VALUE);
        call.args = zeros;
        FAILS(describe(NULL, call), GK_ERROR_VALUE, "is NULL");
    }
    FAILS(gk_get_info(NULL, &error), GK_ERROR_VALUE, "");
    FAILS(gk_get_num_threads(NULL, &error), GK_ERROR_VALUE, "");

    gk_count_nonzero_args args = {.a = &GRID, .naxes = GK_ALL_AXES};
    gk_call call = gk_count_nonzero_call(&args);
    FAILS(gk_describe(NULL, &call, NULL, 1, &error), GK_ERROR_VALUE, "plan is NULL");
    args.naxes = 1;
    FAILS(describe(NULL, gk_count_nonzero_call(&args)), GK_ERROR_VALUE, "");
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
    gk_count_nonzero_args count = {.a = &GRID, .axes = INTS(2), .naxes = 1};
    FAILS(describe(NULL, gk_count_nonzero_call(&count)), GK_ERROR_AXIS, "2");
    gk_mask_args mask = {.a = &GRID, .mask = &ARRAY(grid, GK_BOOL, 5), .size = GK_SIZE_EXACT};
    FAILS(describe(NULL, gk_boolean_mask_call(&mask)), GK_ERROR_MASK, "5");
    gk_matmul_args product = {.a = &GRID, .b = &GRID};
    FAILS(describe(NULL, gk_batched_matmul_call(&product)), GK_ERROR_VALUE, "3 != 2");
}

CASE(a_result_of_the_wrong_shape_is_left_untouched) {
    int64_t counts[3] = {7, 7, 7};
    gk_count_nonzero_args args = {.a = &GRID, .axes = INTS(1), .naxes = 1};
    FAILS(perform_into(NULL, gk_count_nonzero_call(&args), &ARRAY(counts, GK_INT64, 3)), GK_ERROR_VALUE, "");
    HOLDS(counts, int64_t, 7, 7, 7);
}

CASE(a_workspace_that_is_given_must_be_long_enough_and_aligned) {
    static uint8_t bytes[100000];
    static int64_t room[sizeof bytes / 8];
    gk_nonzero_args args = {.a = &ARRAY(bytes, GK_BOOL, sizeof bytes), .size = GK_SIZE_EXACT};
    gk_call call = gk_nonzero_call(&args);
    call.out = &ARRAY(NULL, GK_INT64, 1, 0);
    OK(describe(NULL, call));
    gk_context whole = GK_CONTEXT_INIT;
    whole.workspace = room;
    whole.workspace_bytes = plan.workspace_bytes;
    gk_context too_short = whole, misaligned = whole;
    too_short.workspace_bytes--;
    misaligned.workspace = (char *)room + 1;
    OK(gk_perform(&whole, &call, &error));
    FAILS(gk_perform(&too_short, &call, &error), GK_ERROR_VALUE, "needed for the workspace");
    FAILS(gk_perform(&misaligned, &call, &error), GK_ERROR_VALUE, "workspace is not aligned");
}

CASE(a_result_whose_elements_overlap_is_refused) {
    double distances[4];
    gk_cdist_args args = {.xa = &QUERIES, .xb = &POINTS};
    gk_array out = ARRAY(distances, GK_FLOAT64, 2, 3);
    out.strides = INTS(8, 8);
    FAILS(perform_into(NULL, gk_cdist_call(&args), &out), GK_ERROR_VALUE, "overlap each other");
}

CASE(a_short_context_is_not_read_beyond_its_size) {
    size_t size = offsetof(gk_context, max_threads);
    gk_context *context = cut_short(&(gk_context){.size = size}, size);
    gk_count_nonzero_args args = {.a = &GRID, .naxes = GK_ALL_AXES};
    OK(describe(context, gk_count_nonzero_call(&args)));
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
