/* What loading Go does to a process. Each case needs a process of its own. */
#include "check.h"

#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <pthread.h>
#include <stdatomic.h>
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

static float expected[ITEMS];

static void multiply_in_an_odd_mode(void) {
    leave_the_default_mode();
    memset(product, 0, sizeof product);
    multiply();
    CHECK(memcmp(product, expected, sizeof product) == 0);
    CHECK(mode_is_odd());
}

CASE(the_floating_point_mode_changes_no_bit) {
    for (int i = 0; i < ITEMS; i++) operand[i] = (1 + i % 13) * 1e-22f;
    OK(gk_set_num_threads(4, &error));
    multiply();
    CHECK(product[0] > 0 && product[0] < 1e-38f); /* subnormal */
    memcpy(expected, product, sizeof product);
    IN_CHILD(multiply_in_an_odd_mode); /* loads, and starts its workers, in that mode */
    multiply_in_an_odd_mode();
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

/* ---- Limits and descriptors ---- */

static void set_soft_limit(int resource, rlim_t value) {
    struct rlimit limit;
    CHECK(getrlimit(resource, &limit) == 0);
    limit.rlim_cur = value;
    CHECK(setrlimit(resource, &limit) == 0);
}

CASE(the_open_file_limit_stays) {
    set_soft_limit(RLIMIT_NOFILE, 100);
    check_kernels_work();
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur == 100);
}

CASE(a_tight_address_space_is_an_error_until_there_is_room) {
    setenv("GOKERN_NUM_THREADS", "2", 1);
    int64_t threads;
    gk_status status;
    rlim_t megabytes = 500;
    do {
        set_soft_limit(RLIMIT_AS, (megabytes += 50) << 20);
        status = gk_get_num_threads(&threads, &error);
        CHECK(status == GK_OK || (status == GK_ERROR_LOAD && strstr(error.message, "ulimit -v")));
        CHECK(status == GK_OK || errno == ENOMEM);
    } while (status != GK_OK);
    CHECK(megabytes > 1600 && megabytes < 2000);
    check_kernels_work();
}

static int stop_at_fifth_poll(void *polls) { return ++*(int *)polls == 5; }

static bool is_open(int fd) { return fcntl(fd, F_GETFD) != -1; }

static int open_descriptors(void) {
    int count = 0;
    for (int fd = 0; fd < 1024; fd++) count += is_open(fd);
    return count;
}

/* Go opens its poller when it first sets a timer, which must not be after the load. */
static bool has_poller(void) {
    for (int fd = 0; fd < 1024; fd++) {
        char link[32], target[64] = "";
        snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
        if (readlink(link, target, sizeof target - 1) < 0) continue;
        if (strstr(target, "eventpoll")) return true;
    }
    return false;
}

CASE(closed_standard_descriptors_stay_closed) {
    report_fd = dup(STDERR_FILENO);
    for (int fd = 0; fd < 3; fd++) close(fd);
    int64_t threads;
    OK(gk_get_num_threads(&threads, &error));
    CHECK(has_poller());
    int after_load = open_descriptors(), polls = 0;
    CHECK(count_until(stop_at_fifth_poll, &polls) == GK_ERROR_INTERRUPTED);
    CHECK(!is_open(0) && !is_open(1) && !is_open(2) && open_descriptors() == after_load);
}

/* ---- Signals ---- */

static atomic_int signals_seen;

static void count_signal(int signal) {
    (void)signal;
    signals_seen++;
}

static struct sigaction action_of(int signal) {
    struct sigaction action;
    CHECK(sigaction(signal, NULL, &action) == 0);
    return action;
}

CASE(only_the_fault_handlers_change) {
    signal(SIGPIPE, SIG_IGN);
    signal(SIGURG, count_signal);
    signal(SIGINT, count_signal);
    void (*before[SIGSYS + 1])(int);
    for (int s = 1; s <= SIGSYS; s++) before[s] = action_of(s).sa_handler;
    check_kernels_work();
    for (int s = 1; s <= SIGSYS; s++) {
        bool fault = s == SIGSEGV || s == SIGBUS || s == SIGFPE;
        CHECK((action_of(s).sa_handler != before[s]) == fault);
    }
    CHECK(action_of(SIGURG).sa_flags & action_of(SIGINT).sa_flags & SA_ONSTACK);
}

static sigset_t only(int signal) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    return set;
}

CASE(go_threads_take_none_of_the_hosts_signals) {
    OK(gk_set_num_threads(4, &error));
    check_kernels_work();
    sigset_t term = only(SIGTERM);
    CHECK(pthread_sigmask(SIG_BLOCK, &term, NULL) == 0);
    CHECK(kill(getpid(), SIGTERM) == 0); /* fatal if any thread accepts it */
    check_kernels_work();
    int signal;
    CHECK(sigwait(&term, &signal) == 0 && signal == SIGTERM);
}

CASE(the_callers_mask_stays_but_for_faults) {
    sigset_t mask = only(SIGUSR1);
    sigaddset(&mask, SIGSEGV);
    CHECK(pthread_sigmask(SIG_SETMASK, &mask, NULL) == 0);
    check_faults_are_errors();
    CHECK(pthread_sigmask(SIG_SETMASK, NULL, &mask) == 0);
    for (int s = 1; s <= SIGSYS; s++) CHECK(sigismember(&mask, s) == (s == SIGUSR1));
}

CASE(the_callers_signal_stack_stays) {
    static char memory[1 << 16];
    stack_t stack = {.ss_sp = memory, .ss_size = sizeof memory};
    CHECK(sigaltstack(&stack, NULL) == 0);
    check_faults_are_errors();
    CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_sp == memory && stack.ss_flags == 0);
}

static int stop_after_many_signals(void *arg) {
    (void)arg;
    return signals_seen > 200;
}

CASE(a_timer_may_interrupt_the_load_and_the_kernels) {
    signal(SIGALRM, count_signal);
    ualarm(200, 200);
    CHECK(count_until(stop_after_many_signals, NULL) == GK_ERROR_INTERRUPTED);
    check_kernels_work();
}

/* Not in abi.c: that also runs under qemu-aarch64, where Go gets no address for a SIGBUS. */
CASE(a_truncated_file_is_an_error) {
    enum { N = 8 << 20 };
    FILE *file = tmpfile();
    CHECK(file && ftruncate(fileno(file), N) == 0);
    void *mapped = mmap(NULL, N, PROT_READ, MAP_SHARED, fileno(file), 0);
    CHECK(mapped != MAP_FAILED && ftruncate(fileno(file), N / 2) == 0);
    int64_t count;
    FAILS(count_all(NULL, &ARRAY(mapped, GK_UINT8, N), &count), GK_ERROR_FAULT, "");
}

CASE(elements_in_the_first_page_are_an_error) {
    int64_t count;
    FAILS(count_all(NULL, &ARRAY((void *)8, GK_UINT8, 1), &count), GK_ERROR_FAULT, "0x8");
}

static void load_then_crash(void) {
    check_kernels_work();
    set_soft_limit(RLIMIT_CORE, 0);
    *(volatile char *)forbidden_memory(1) = 1;
}

static void exit_42(int signal) {
    (void)signal;
    _exit(42);
}

CASE(the_hosts_own_fault_is_still_its_own) {
    check_kernels_work();
    int status = status_of_child(load_then_crash);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
    signal(SIGSEGV, exit_42);
    status = status_of_child(load_then_crash);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 42);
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
    IN_CHILD(check_kernels_work);
}
