/* Forked children. Each case needs a process of its own. */
#include "check.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>

/* ---- Stand-ins for two of libc's functions, which the front will call ---- */

static bool writes_are_cut_short, memfd_is_missing;
static int writes_cut;

ssize_t write(int fd, const void *bytes, size_t size) {
    if (writes_are_cut_short) {
        errno = EINTR;
        if (++writes_cut % 3 == 0) return -1;
        if (size > 50000) size = 50000;
    }
    return syscall(SYS_write, fd, bytes, size);
}

int memfd_create(const char *name, unsigned flags) {
    errno = ENOSYS;
    return memfd_is_missing ? -1 : syscall(SYS_memfd_create, name, flags);
}

/* ---- Children and their descendants ---- */

/* Closing everything, as a daemon does, gives each copy the same descriptor. */
static void descend(void) {
    static int depth;
    for (int fd = 3; fd < 1024; fd++) close(fd);
    check_kernels_work();
    if (++depth < 12) IN_CHILD(descend);
    check_kernels_work();
}

CASE(every_generation_gets_its_own_runtime) { descend(); }

static void pass_the_work_on(void) { IN_CHILD(check_kernels_work); }

CASE(a_grandchild_works_when_the_child_made_no_call) {
    check_kernels_work();
    IN_CHILD(pass_the_work_on);
}

static double cpu_seconds(clockid_t clock) {
    struct timespec t;
    CHECK(clock_gettime(clock, &t) == 0);
    return t.tv_sec + t.tv_nsec * 1e-9;
}

/* Ends the call once other threads have done a fair part of it. Their share is
 * of CPU time, so a busy machine only makes the test longer. */
static int stop_when_shared(void *arg) {
    double own = cpu_seconds(CLOCK_THREAD_CPUTIME_ID);
    double others = cpu_seconds(CLOCK_PROCESS_CPUTIME_ID) - own;
    (void)arg;
    CHECK(own < 5);
    return others > 0.1 && others > own / 4;
}

static void check_workers_help(void) {
    CHECK(count_until(stop_when_shared, NULL) == GK_ERROR_INTERRUPTED);
}

CASE(a_child_has_worker_threads_again) {
    OK(gk_set_num_threads(2, &error));
    check_kernels_work();
    IN_CHILD(check_workers_help);
}

static void check_five_portable_threads(void) {
    gk_info info = {.size = sizeof info};
    OK(gk_get_info(&info, &error));
    CHECK(info.threads == 5 && strcmp(info.isa, "portable") == 0);
}

CASE(a_child_inherits_the_settings_and_not_the_environment) {
    setenv("GOKERN_ISA", "portable", 1);
    setenv("GOKERN_NUM_THREADS", "3", 1);
    OK(gk_set_num_threads(5, &error));
    FAILS(gk_set_num_threads(-1, &error), GK_ERROR_VALUE, "");
    setenv("GOKERN_ISA", "nonsense", 1);
    IN_CHILD(check_five_portable_threads);
}

/* ---- A fork at an awkward moment ---- */

static atomic_bool finished;

static void *work_until_finished(void *arg) {
    do {
        OK(gk_set_num_threads(2, &error));
        check_kernels_work();
    } while (!finished);
    return arg;
}

static void fork_beside_a_caller(int forks, useconds_t pause) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, work_until_finished, NULL) == 0);
    for (int i = 0; i < forks; i++) {
        usleep(pause);
        IN_CHILD(check_kernels_work);
    }
    finished = true;
    CHECK(pthread_join(thread, NULL) == 0);
}

CASE(fork_while_another_thread_is_inside_a_call) {
    check_kernels_work();
    fork_beside_a_caller(40, 300);
}

static useconds_t head_start;

static void fork_once_beside_a_caller(void) { fork_beside_a_caller(1, head_start); }

CASE(fork_while_another_thread_is_inside_the_first_load) {
    for (head_start = 0; head_start < 3000; head_start += 150) IN_CHILD(fork_once_beside_a_caller);
}

static int fork_and_go_on_in_the_child(void *arg) {
    pid_t *child = arg;
    CHECK(*child == -1);
    *child = fork();
    CHECK(*child >= 0);
    if (*child == 0) check_kernels_work();
    return *child != 0;
}

CASE(fork_inside_poll_interrupts_the_child) {
    pid_t child = -1;
    CHECK(count_until(fork_and_go_on_in_the_child, &child) == GK_ERROR_INTERRUPTED);
    CHECK((strstr(error.message, "forked") != NULL) == (child == 0));
    check_kernels_work();
    if (child == 0) _exit(0);
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

/* ---- What is left of the parent's runtime ---- */

static int thread_keys_set(void) {
    int count = 0;
    for (pthread_key_t key = 0; key < PTHREAD_KEYS_MAX; key++) count += !!pthread_getspecific(key);
    return count;
}

static pthread_key_t own_key;

static void check_only_own_key_is_set(void) {
    CHECK(thread_keys_set() == 1 && pthread_getspecific(own_key));
}

/* The hang that this prevents comes once in a thousand forks, so test its cause. */
CASE(the_forking_thread_will_not_run_the_old_destructor) {
    CHECK(pthread_key_create(&own_key, NULL) == 0 && pthread_setspecific(own_key, "ours") == 0);
    check_kernels_work();
    CHECK(thread_keys_set() == 2);
    IN_CHILD(check_only_own_key_is_set);
}

static void check_faults_are_default_then_errors(void) {
    struct sigaction action;
    CHECK(sigaction(SIGSEGV, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
    check_faults_are_errors();
}

CASE(a_child_drops_the_old_signal_handlers) {
    check_kernels_work();
    IN_CHILD(check_faults_are_default_then_errors);
}

/* ---- Making the copy ---- */

static void load_through_short_writes(void) {
    writes_are_cut_short = true;
    check_kernels_work();
    CHECK(writes_cut > 3);
}

CASE(interrupted_writes_do_not_cut_the_copy_short) {
    check_kernels_work();
    IN_CHILD(load_through_short_writes);
}

static void load_without_a_temporary_directory(void) {
    int64_t threads;
    FAILS(gk_get_num_threads(&threads, &error), GK_ERROR_LOAD, getenv("TMPDIR"));
}

CASE(without_memfd_the_copy_is_a_temporary_file) {
    memfd_is_missing = true;
    CHECK(mkdir("scratch", 0700) == 0 && setenv("TMPDIR", "scratch", 1) == 0);
    descend();
    CHECK(rmdir("scratch") == 0); /* so no copy was left there */
    IN_CHILD(load_without_a_temporary_directory);
}

static void load_under_a_file_size_limit(void) {
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 16, 1 << 16}) == 0);
    int64_t threads;
    FAILS(gk_get_num_threads(&threads, &error), GK_ERROR_LOAD, "ulimit -f");
}

CASE(a_file_size_limit_is_an_error_and_not_a_signal) {
    check_kernels_work();
    IN_CHILD(load_under_a_file_size_limit);
}
