/* gk_perform and gk_describe: what they ask of the caller, and when. */
#include "check.h"

#include <math.h>
#include <pthread.h>

/* ---- A host that keeps what it is asked for ---- */

typedef struct {
    void *results[GK_MAX_RESULTS], *workspace;
    int64_t lengths[GK_MAX_RESULTS];
    int requests; /* for results */
    int refused;  /* the request that fails, from 1 */
    int equipped, busy, stretches;
} host;

static int allocate(void *arg, int64_t index, gk_array *array) {
    host *h = arg;
    CHECK(!h->busy);
    if (index != GK_WORKSPACE && ++h->requests == h->refused) return 1;
    int64_t length = 1;
    for (int i = 0; i < array->ndim; i++) length *= array->shape[i];
    array->data = malloc(length * array->itemsize + 1);
    if (array->data) memset(array->data, 0xAB, length * array->itemsize);
    if (index == GK_WORKSPACE) {
        h->workspace = array->data;
    } else {
        h->results[index] = array->data;
        h->lengths[index] = length;
    }
    return !array->data;
}

static int equip(void *arg, gk_context *context) {
    CHECK(context->size == sizeof *context);
    ((host *)arg)->equipped++;
    return 0;
}

static void busy(void *arg, int starting) {
    host *h = arg;
    CHECK(h->busy != starting);
    h->busy = starting;
    h->stretches += starting;
}

static gk_status perform(const gk_context *context, gk_call call, host *h) {
    call.allocate = allocate;
    call.equip = equip;
    call.busy = busy;
    call.host = h;
    return gk_perform(context, &call, &error);
}

static void release(host *h) {
    for (int i = 0; i < GK_MAX_RESULTS; i++) free(h->results[i]);
    free(h->workspace);
    *h = (host){0};
}

static double few_points[] = {2, 8, 1}, few_queries[] = {0, 9};
#define POINTS ARRAY(few_points, GK_FLOAT64, 3, 1)
#define QUERIES ARRAY(few_queries, GK_FLOAT64, 2, 1)

/* The points 0, 1, 2 and so on, which are too many for a small call. */
enum { N = 50000 };
static double *line(void) {
    static double points[N];
    for (int i = 0; i < N; i++) points[i] = i;
    return points;
}

/* ---- Results ---- */

CASE(a_small_call_only_asks_for_its_results) {
    host h = {0};
    gk_nearest_args args = {.queries = &QUERIES, .points = &POINTS, .k = 2};
    OK(perform(NULL, gk_nearest_call(&args), &h));
    CHECK(h.requests == 2 && h.lengths[0] == 4 && h.lengths[1] == 4);
    CHECK(!h.workspace && !h.equipped && !h.stretches);
    HOLDS(h.results[0], double, 1, 2, 1, 7);
    HOLDS(h.results[1], int64_t, 2, 0, 1, 0);
    release(&h);
}

CASE(results_that_exist_need_no_allocator) {
    double distances[2];
    int64_t indices[2];
    gk_nearest_args args = {.queries = &QUERIES, .points = &POINTS, .k = 1};
    gk_call call = gk_nearest_call(&args);
    FAILS(gk_perform(NULL, &call, &error), GK_ERROR_VALUE, "allocate");
    call.out = (gk_array[]){ARRAY(distances, GK_FLOAT64, 2, 1), ARRAY(indices, GK_INT64, 2, 1)};
    OK(gk_perform(NULL, &call, &error));
    HOLDS(distances, double, 1, 1);
    HOLDS(indices, int64_t, 2, 1);
}

CASE(any_result_may_be_refused) {
    gk_within_args args = {.queries = &QUERIES, .points = &POINTS, .radius = 2};
    for (int refused = 1; refused <= 3; refused++) {
        host h = {.refused = refused};
        FAILS(perform(NULL, gk_within_call(&args), &h), GK_ERROR_MEMORY, "a result");
        CHECK(h.requests == refused);
        release(&h);
    }
}

static bool is_zero(const char *bytes, size_t n) { return !bytes[0] && !memcmp(bytes, bytes + 1, n - 1); }

CASE(a_new_result_is_zero_where_it_receives_nothing) {
    static uint8_t first_only[N] = {1};
    char item[40];
    memset(item, 7, sizeof item);
    for (int64_t size = 1; size <= 40; size += 39) {
        for (int64_t n = 5; n <= N; n *= 100) { /* a small call, and two others */
            gk_array one = ARRAY(item, size == 1 ? GK_UINT8 : GK_OPAQUE, 1);
            one.itemsize = size;
            gk_mask_args spread = {.a = &one, .mask = &ARRAY(first_only, GK_BOOL, n), .size = GK_SIZE_EXACT};
            gk_mask_args padded = {.a = &one, .mask = &ARRAY(first_only, GK_BOOL, 1), .size = n};
            gk_call calls[] = {gk_boolean_scatter_call(&spread), gk_boolean_mask_call(&padded)};
            for (int i = 0; i < 2; i++) {
                host h = {0};
                OK(perform(NULL, calls[i], &h));
                CHECK(h.lengths[0] == n && memcmp(h.results[0], item, size) == 0);
                CHECK(is_zero((char *)h.results[0] + size, (n - 1) * size));
                release(&h);
            }
        }
    }
}

/* ---- Counting ---- */

CASE(within_counts_before_it_allocates) {
    gk_within_args args = {.queries = &QUERIES, .points = &POINTS, .radius = 2};
    gk_call call = gk_within_call(&args);
    gk_plan plans[3];
    OK(gk_describe(NULL, &call, plans, 3, &error));
    CHECK(plans[0].dtype == GK_FLOAT64 && plans[0].scan_axis == 0 && plans[0].shape[0] == 0);
    CHECK(plans[1].dtype == GK_INT64 && plans[1].scan_axis == 0);
    CHECK(plans[2].dtype == GK_INT64 && plans[2].scan_axis == -1 && plans[2].shape[0] == 3);

    host h = {0};
    OK(perform(NULL, call, &h));
    HOLDS(h.lengths, int64_t, 3, 3, 3);
    HOLDS(h.results[0], double, 1, 2, 1);
    HOLDS(h.results[1], int64_t, 2, 0, 1);
    HOLDS(h.results[2], int64_t, 0, 2, 3);
    release(&h);
}

/* Each point of the line must find those on either side of it. */
static void check_adjacent_points(const gk_context *context) {
    host h = {0};
    gk_within_args args = {.points = &ARRAY(line(), GK_FLOAT64, N, 1), .options.self = 1, .radius = 1};
    OK(perform(context, gk_within_call(&args), &h));
    CHECK(h.workspace && h.equipped == 1 && h.stretches == 2 && !h.busy);
    HOLDS(h.lengths, int64_t, 2 * N - 2, 2 * N - 2, N + 1);
    const int64_t *indices = h.results[1], *offsets = h.results[2];
    for (int i = 1; i < N - 1; i++) {
        CHECK(offsets[i] == 2 * i - 1);
        HOLDS(&indices[offsets[i]], int64_t, i - 1, i + 1);
    }
    release(&h);
}

CASE(a_long_call_counts_and_runs_in_two_stretches) { check_adjacent_points(NULL); }

/* ---- Conditions ---- */

CASE(a_condition_is_counted_found_and_used_as_a_mask) {
    float values[] = {0.1f, 5, NAN, 2, 0.5f, 9};
    int8_t limits[] = {3, 3, 10};
    gk_array x = ARRAY(values, GK_FLOAT32, 2, 3), row = ARRAY(limits, GK_INT8, 3);
    gk_term terms[] = {{.op = GK_GREATER, .a = &x, .value = 0.1}, /* which is rounded to 0.1f */
                       {.op = GK_LESS, .a = &x, .b = &row},
                       {.op = GK_AND},
                       {.op = GK_IS_NAN, .a = &x},
                       {.op = GK_OR}};
    gk_condition where = {terms, 5};
    host h = {0};

    gk_count_nonzero_args count = {.condition = &where, .axes = INTS(1), .naxes = 1};
    OK(perform(NULL, gk_count_nonzero_call(&count), &h));
    HOLDS(h.results[0], int64_t, 1, 3);
    release(&h);

    gk_nonzero_args find = {.condition = &where, .size = 5, .fill_value = -1, .form = GK_INDICES_FLAT};
    OK(perform(NULL, gk_nonzero_call(&find), &h));
    HOLDS(h.results[0], int64_t, 2, 3, 4, 5, -1);
    release(&h);

    gk_mask_args select = {.a = &x, .condition = &where, .size = GK_SIZE_EXACT};
    OK(perform(NULL, gk_boolean_mask_call(&select), &h));
    CHECK(h.lengths[0] == 4);
    HOLDS(h.results[0], float, NAN, 2, 0.5f, 9);
    release(&h);

    select.a = &(gk_array){.data = &(float){-1}, .dtype = GK_FLOAT32};
    gk_call assign = gk_boolean_scatter_call(&select);
    assign.out = &x;
    OK(perform(NULL, assign, &h));
    HOLDS(values, float, 0.1f, 5, -1, -1, -1, -1);
    release(&h);
}

CASE(counting_a_long_condition_needs_no_workspace) {
    gk_array x = ARRAY(line(), GK_FLOAT64, N);
    gk_term terms[GK_MAX_TERMS] = {{.op = GK_LESS, .a = &x, .value = 1000}};
    for (int i = 1; i < GK_MAX_TERMS - 1; i += 2) {
        terms[i] = (gk_term){.op = GK_EQUAL, .a = &x, .value = 2000 + i};
        terms[i + 1].op = GK_OR;
    }
    terms[GK_MAX_TERMS - 1].op = GK_NOT;
    gk_count_nonzero_args args = {.condition = &(gk_condition){terms, GK_MAX_TERMS}, .naxes = GK_ALL_AXES};
    host h = {0};
    OK(perform(NULL, gk_count_nonzero_call(&args), &h));
    HOLDS(h.results[0], int64_t, N - 1000 - 127);
    CHECK(!h.workspace);
    release(&h);
}

static gk_status count_terms(const gk_array *a, const gk_term *terms, int64_t nterms) {
    gk_count_nonzero_args args = {.a = a, .condition = &(gk_condition){terms, nterms}, .naxes = GK_ALL_AXES};
    gk_call call = gk_count_nonzero_call(&args);
    call.out = &(gk_array){.data = &(int64_t){0}, .dtype = GK_INT64};
    return gk_perform(NULL, &call, &error);
}

CASE(a_malformed_condition_is_an_error) {
    gk_term test = {.op = GK_LESS, .a = &POINTS}, both = {.op = GK_AND};
    OK(count_terms(NULL, &test, 1));
    FAILS(count_terms(&POINTS, &test, 1), GK_ERROR_VALUE, "both a and condition");
    FAILS(count_terms(NULL, NULL, 1), GK_ERROR_VALUE, "terms");
    FAILS(count_terms(NULL, &test, 0), GK_ERROR_VALUE, "0 terms");
    FAILS(count_terms(NULL, &test, GK_MAX_TERMS + 1), GK_ERROR_VALUE, "257 terms");
    FAILS(count_terms(NULL, (gk_term[]){test, both}, 2), GK_ERROR_VALUE, "too few");
    FAILS(count_terms(NULL, (gk_term[]){test, test}, 2), GK_ERROR_VALUE, "no term joins");
    FAILS(count_terms(NULL, &(gk_term){.op = 99, .a = &POINTS}, 1), GK_ERROR_VALUE, "unknown op");
    FAILS(count_terms(NULL, &(gk_term){.op = GK_LESS}, 1), GK_ERROR_VALUE, "a term's a");
    test.b = &QUERIES;
    FAILS(count_terms(NULL, &test, 1), GK_ERROR_VALUE, "broadcast");
    test.b = &ARRAY(few_points, GK_COMPLEX64, 1);
    FAILS(count_terms(NULL, &test, 1), GK_ERROR_TYPE, "real");
}

/* ---- Lent threads ---- */

enum { THREADS = 3 };

typedef struct {
    void (*work)(void *job, int64_t index);
    void *job;
    int64_t index;
} loan;

static void *work_off(void *arg) {
    loan *l = arg;
    l->work(l->job, l->index);
    return NULL;
}

static void lend_threads(void *loans, int64_t count, void (*work)(void *, int64_t), void *job) {
    CHECK(count >= 1 && count <= THREADS);
    ++*(int *)loans;
    pthread_t threads[THREADS];
    loan lent[THREADS];
    for (int i = 0; i < count; i++) {
        lent[i] = (loan){work, job, i};
        CHECK(pthread_create(&threads[i], NULL, work_off, &lent[i]) == 0);
    }
    for (int i = 0; i < count; i++) CHECK(pthread_join(threads[i], NULL) == 0);
}

static void lend_one_thread(void *loans, int64_t count, void (*work)(void *, int64_t), void *job) {
    ++*(int *)loans;
    while (count-- > 0) work(job, count);
}

CASE(lent_threads_do_the_work_in_any_order) {
    OK(gk_set_num_threads(THREADS, &error));
    for (int serial = 0; serial < 2; serial++) {
        int loans = 0;
        gk_context context = GK_CONTEXT_INIT;
        context.lend = serial ? lend_one_thread : lend_threads;
        context.lend_arg = &loans;
        check_adjacent_points(&context);
        CHECK(loans > 0);
    }
}

/* ---- Other versions of the header ---- */

CASE(fields_beyond_args_size_count_as_zero) {
    host h = {0};
    gk_nearest_args args = {.queries = &QUERIES, .points = &POINTS, .k = 2, .radius = &(double){1}};
    gk_call call = gk_nearest_call(&args);
    OK(perform(NULL, call, &h));
    HOLDS(h.results[0], double, 1, INFINITY, 1, INFINITY);
    release(&h);

    call.args_size = offsetof(gk_nearest_args, options);
    call.args = cut_short(&args, call.args_size);
    OK(perform(NULL, call, &h));
    HOLDS(h.results[0], double, 1, 2, 1, 7);
    release(&h);
}

CASE(the_labels_decide_each_length_of_a_joint_table) {
    static int32_t rows[N], columns[N];
    rows[1] = 1, columns[2] = 2;
    for (int64_t n = 3; n <= N; n += N - 3) {
        gk_bincount_args args = {.labels = {&ARRAY(rows, GK_INT32, n), &ARRAY(columns, GK_INT32, n)},
                                 .naxes = GK_ALL_AXES};
        host h = {0};
        OK(perform(NULL, gk_bincount_call(&args), &h));
        CHECK(h.lengths[0] == 6);
        HOLDS(h.results[0], int64_t, n - 2, 0, 1, 1, 0, 0);
        release(&h);

        int64_t table[6];
        gk_array transposed = ARRAY(table, GK_INT64, 2, 3);
        transposed.strides = INTS(8, 16);
        args.zeroed = 1; /* which says nothing of an `out` */
        memset(table, 0xAB, sizeof table);
        OK(perform_into(NULL, gk_bincount_call(&args), &transposed));
        HOLDS(table, int64_t, n - 2, 1, 0, 0, 1, 0);
        FAILS(perform_into(NULL, gk_bincount_call(&args), &ARRAY(table, GK_INT64, 3, 2)),
              GK_ERROR_VALUE, "the result is (2, 3)");
        HOLDS(table, int64_t, n - 2, 1, 0, 0, 1, 0);
    }
}

CASE(a_field_of_a_later_version_is_refused_if_it_is_set) {
    struct {
        gk_pdist_args known;
        int64_t later;
    } args = {{.x = &POINTS}, 0};
    gk_call call = gk_pdist_call(&args.known);
    call.args_size = sizeof args;
    double distances[3];
    OK(perform_into(NULL, call, &ARRAY(distances, GK_FLOAT64, 3)));
    HOLDS(distances, double, 6, 1, 7);
    args.later = 1;
    FAILS(gk_perform(NULL, &call, &error), GK_ERROR_UNSUPPORTED, "a later ABI");
}

/* Runs a call that makes a part, and puts that after those of `parts` that it needs. */
static int64_t change(gk_call call, gk_array *parts, host *h) {
    OK(perform(NULL, call, h));
    gk_array part = {.data = h->results[0], .dtype = GK_UINT8, .ndim = 1, .shape = h->lengths};
    host info = {0};
    OK(perform(NULL, gk_index_info_call(&(gk_index_info_args){.last = &part}), &info));
    int64_t count = ((int64_t *)info.results[0])[GK_INDEX_PARTS];
    release(&info);
    parts[count - 1] = part;
    return count;
}

CASE(an_index_changes_and_is_stored) {
    float values[100], query = 99.25f, more = 99.5f;
    bool wanted[101] = {[3] = true, [99] = true, [100] = true};
    for (int i = 0; i < 100; i++) values[i] = (float)i;
    host built = {0}, added = {0}, removed = {0}, saved = {0}, loaded = {0}, h = {0};
    gk_array parts[GK_MAX_PARTS];

    gk_index_args index = {.points = &ARRAY(values, GK_FLOAT32, 100, 1)};
    int64_t count = change(gk_index_call(&index), parts, &built);
    gk_index_change_args add = {parts, count, &ARRAY(&more, GK_FLOAT32, 1, 1)};
    CHECK((count = change(gk_index_add_call(&add), parts, &added)) == 2);
    gk_index_change_args remove = {parts, count, &ARRAY(INTS(99), GK_INT64, 1)};
    remove.parts = count = change(gk_index_remove_call(&remove), parts, &removed);
    FAILS(perform(NULL, gk_index_remove_call(&remove), &h), GK_ERROR_KEY, "99");
    release(&h);

    OK(perform(NULL, gk_index_save_call(&(gk_index_save_args){.index = parts, .parts = count}), &saved));
    parts[0] = (gk_array){.data = saved.results[0], .dtype = GK_UINT8, .ndim = 1, .shape = saved.lengths};
    gk_nearest_args search = {.queries = &ARRAY(&query, GK_FLOAT32, 1), .k = 3, .options.index = parts,
                              .parts = count, .filter.where = &ARRAY(wanted, GK_BOOL, 101)};
    FAILS(perform(NULL, gk_nearest_call(&search), &h), GK_ERROR_VALUE, "part 0");
    search.parts = change(gk_index_load_call(&(gk_index_load_args){.file = parts}), parts, &loaded);
    OK(perform(NULL, gk_nearest_call(&search), &h));
    HOLDS(h.results[1], int64_t, 100, 3, -1);

    ((char *)loaded.results[0])[40] ^= 1;
    FAILS(gk_describe(NULL, (gk_call[]){gk_nearest_call(&search)}, NULL, 0, &error), GK_ERROR_VALUE, "index");
    host *all[] = {&built, &added, &removed, &saved, &loaded, &h};
    for (int i = 0; i < 6; i++) release(all[i]);
}

/* What a program that is built for this version has compiled in. */
CASE(the_layout_of_version_2_is_kept) {
    CHECK(offsetof(gk_context, poll) == 40 && offsetof(gk_context, lend) == 64);
    CHECK(offsetof(gk_call, out) == 32 && offsetof(gk_call, host) == 64);
    CHECK(GK_OP_COUNT_NONZERO == 1 && GK_OP_INDEX_POINTS == 13);
}

CASE(an_unknown_call_is_an_error) {
    FAILS(gk_perform(NULL, NULL, &error), GK_ERROR_VALUE, "NULL");
    gk_call call = gk_pdist_call(NULL);
    FAILS(gk_perform(NULL, &call, &error), GK_ERROR_VALUE, "args");
    call.op = GK_OP_END;
    FAILS(gk_perform(NULL, &call, &error), GK_ERROR_VALUE, "not an operation");
}
