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

static void exit_0_if_there_is_a_signal_stack(void *unused) {
    stack_t stack;
    (void)unused;
    _exit(sigaltstack(NULL, &stack) != 0 || (stack.ss_flags & SS_DISABLE));
}

static void end_the_thread(void) {
    pthread_key_t last; /* destructors run in the order of their keys */
    CHECK(pthread_key_create(&last, exit_0_if_there_is_a_signal_stack) == 0);
    CHECK(pthread_setspecific(last, "set") == 0);
    pthread_exit(NULL);
}

static void work_and_end_the_thread(void) {
    check_kernels_work();
    end_the_thread();
}

/* An exiting thread enters Go to give its signal stack back. In a child that hangs once in
 * a thousand forks, so test the cause. */
CASE(an_exiting_thread_stays_out_of_the_old_runtime) {
    CHECK(status_of_child(work_and_end_the_thread) != 0);
    check_kernels_work();
    IN_CHILD(end_the_thread);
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

static void load_as_the_address_space_grows(void) {
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_AS, &limit) == 0);
    setenv("GOKERN_NUM_THREADS", "2", 1);
    int64_t threads;
    gk_status status;
    rlim_t megabytes = 500;
    do {
        limit.rlim_cur = (megabytes += 50) << 20;
        CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
        status = gk_get_num_threads(&threads, &error);
        CHECK(status == GK_OK || (status == GK_ERROR_LOAD && strstr(error.message, "ulimit -v")));
        CHECK(status == GK_OK || errno == ENOMEM);
    } while (status != GK_OK);
    CHECK(megabytes > 1600 && megabytes < 2000);
    check_kernels_work();
}

CASE(a_tight_address_space_is_an_error_until_there_is_room) {
    IN_CHILD(load_as_the_address_space_grows);
}
