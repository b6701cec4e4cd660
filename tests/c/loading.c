/* What loading Go does to a process. Each case needs a process of its own. */
#include "check.h"

#include <fcntl.h>
#include <fenv.h>
#include <pthread.h>
#include <sys/resource.h>

/* ---- The environment ---- */

static void check_isa_is_refused(void) {
    int64_t threads;
    FAILS(gk_get_num_threads(&threads, &error), GK_ERROR_VALUE, "GOKERN_ISA");
    FAILS(gk_set_num_threads(2, &error), GK_ERROR_VALUE, "abacus");
    CHECK(gk_get_num_threads(&threads, NULL) == GK_ERROR_VALUE);
}

CASE(a_bad_setting_fails_every_call) {
    setenv("GOKERN_ISA", "abacus", 1);
    check_isa_is_refused();
    unsetenv("GOKERN_ISA");
    check_isa_is_refused();
    IN_CHILD(check_isa_is_refused);
}

CASE(variables_are_read_at_the_first_call_that_needs_go) {
    CHECK(gk_abi_version() == GK_ABI_VERSION);
    setenv("OMP_NUM_THREADS", "7", 1);
    int64_t threads;
    OK(gk_get_num_threads(&threads, &error));
    CHECK(threads == 7);
}

/* ---- The floating-point mode ---- */

/* Rounds upward and flushes subnormals to zero, in and out. */
static void leave_the_default_mode(void) {
    CHECK(fesetround(FE_UPWARD) == 0);
#ifdef __x86_64__
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#else
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    __asm__ volatile("msr fpcr, %0" : : "r"(mode | 1 << 24));
#endif
}

static bool mode_is_odd(void) {
    volatile float tiny = 1e-30f, flushed = tiny * 1e-10f, rounded = 1 + tiny;
    return flushed == 0 && rounded > 1;
}

enum { BATCH = 32, SIDE = 96, ITEMS = BATCH * SIDE * SIDE };
static float operand[ITEMS], product[ITEMS];

static void multiply(void) {
    gk_array a = ARRAY(operand, GK_FLOAT32, BATCH, SIDE, SIDE), out = a;
    out.data = product;
    gk_matmul_args args = {.a = &a, .b = &a};
    OK(perform_into(NULL, gk_batched_matmul_call(&args), &out));
}

static float *expected; /* shared with a child */

static void multiply_in_the_default_mode(void) {
    multiply();
    CHECK(product[0] > 0 && product[0] < 1e-38f); /* subnormal */
    memcpy(expected, product, sizeof product);
}

CASE(the_floating_point_mode_changes_no_bit) {
    for (int i = 0; i < ITEMS; i++) operand[i] = (1 + i % 13) * 1e-22f;
    expected = mmap(NULL, sizeof product, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    setenv("GOKERN_NUM_THREADS", "4", 1);
    IN_CHILD(multiply_in_the_default_mode);
    leave_the_default_mode();
    multiply(); /* loads, and starts its workers, in that mode */
    CHECK(memcmp(product, expected, sizeof product) == 0);
    CHECK(mode_is_odd());
}

static int check_mode_then_change_it(void *arg) {
    int *polls = arg;
    CHECK(mode_is_odd() == (*polls > 0));
    leave_the_default_mode();
    return ++*polls == 2;
}

CASE(poll_runs_in_the_callers_mode_and_may_change_it) {
    int polls = 0;
    CHECK(count_until(check_mode_then_change_it, &polls) == GK_ERROR_INTERRUPTED);
    CHECK(mode_is_odd());
    polls = 1;
    CHECK(count_until(check_mode_then_change_it, &polls) == GK_ERROR_INTERRUPTED);
}

/* ---- Descriptors ---- */

CASE(the_open_file_limit_stays) {
    struct rlimit limit = {.rlim_cur = 100, .rlim_max = 200};
    CHECK(setrlimit(RLIMIT_NOFILE, &limit) == 0);
    check_kernels_work();
    CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur == 100);
}

static int stop_at_fifth_poll(void *polls) { return ++*(int *)polls == 5; }

static bool is_open(int fd) { return fcntl(fd, F_GETFD) != -1; }

static int open_descriptors(void) {
    int count = 0;
    for (int fd = 0; fd < 1024; fd++) count += is_open(fd);
    return count;
}

CASE(no_descriptor_is_taken) {
    report_fd = dup(STDERR_FILENO);
    for (int fd = 0; fd < 3; fd++) close(fd);
    int before = open_descriptors(), polls = 0;
    check_kernels_work();
    CHECK(count_until(stop_at_fifth_poll, &polls) == GK_ERROR_INTERRUPTED);
    CHECK(open_descriptors() == before);
}

/* ---- Threads ---- */

static void *work_once(void *arg) {
    check_kernels_work();
    return arg;
}

CASE(threads_may_race_to_load_and_then_exit) {
    for (int round = 0; round < 10; round++) {
        pthread_t threads[8];
        for (int i = 0; i < 8; i++) CHECK(pthread_create(&threads[i], NULL, work_once, NULL) == 0);
        for (int i = 0; i < 8; i++) CHECK(pthread_join(threads[i], NULL) == 0);
    }
}
