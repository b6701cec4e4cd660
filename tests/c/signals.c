/* The host's signals stay its own. Each case needs a process of its own. */
#include "check.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/time.h>

/* ---- Actions and masks ---- */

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

static bool is_fault(int signal) { return signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE; }

enum { SIGNALS = 32 }; /* the classic ones */

CASE(only_the_fault_handlers_change) {
    signal(SIGPIPE, SIG_IGN);
    signal(SIGINT, count_signal);
    struct sigaction before[SIGNALS];
    for (int s = 1; s < SIGNALS; s++) {
        if (s != SIGKILL && s != SIGSTOP) before[s] = action_of(s);
    }
    check_kernels_work();
    for (int s = 1; s < SIGNALS; s++) {
        if (s == SIGKILL || s == SIGSTOP) continue;
        CHECK((action_of(s).sa_handler != before[s].sa_handler) == is_fault(s));
        CHECK(is_fault(s) || action_of(s).sa_flags == before[s].sa_flags);
    }
}

static sigset_t only(int signal) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    return set;
}

static void *work_once(void *arg) {
    check_kernels_work();
    return arg;
}

/* Any thread that accepted one of them would lose it, or end the process. */
CASE(blocked_signals_wait_for_the_host) {
    OK(gk_set_num_threads(4, &error));
    check_kernels_work();
    int signals[] = {SIGTERM, SIGCHLD, SIGPROF, SIGURG, SIGPIPE}, taken;
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        sigset_t one = only(signals[i]), pending;
        signal(signals[i], count_signal);
        CHECK(pthread_sigmask(SIG_BLOCK, &one, NULL) == 0 && kill(getpid(), signals[i]) == 0);
        pthread_t newcomer;
        CHECK(pthread_create(&newcomer, NULL, work_once, NULL) == 0);
        CHECK(pthread_join(newcomer, NULL) == 0);
        CHECK(signals_seen == 0 && sigpending(&pending) == 0 && sigismember(&pending, signals[i]));
        CHECK(sigwait(&one, &taken) == 0 && taken == signals[i]);
    }
}

CASE(the_callers_mask_stays_but_for_faults) {
    sigset_t all, before, after;
    sigfillset(&all);
    sigdelset(&all, SIGUSR1);
    CHECK(pthread_sigmask(SIG_SETMASK, &all, NULL) == 0);
    CHECK(pthread_sigmask(SIG_SETMASK, NULL, &before) == 0);
    check_faults_are_errors();
    CHECK(pthread_sigmask(SIG_SETMASK, NULL, &after) == 0);
    for (int s = 1; s < SIGNALS; s++) {
        CHECK(sigismember(&after, s) == (sigismember(&before, s) && !is_fault(s)));
    }
}

CASE(the_callers_signal_stack_stays) {
    static char memory[1 << 16];
    stack_t stack = {.ss_sp = memory, .ss_size = sizeof memory};
    CHECK(sigaltstack(&stack, NULL) == 0);
    check_faults_are_errors();
    CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_sp == memory && stack.ss_flags == 0);
}

/* ---- Handlers that interrupt a call ---- */

static void start_alarms(void) {
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL) == 0);
}

static int stop_after_many_signals(void *arg) {
    (void)arg;
    return signals_seen > 200;
}

CASE(a_timer_may_interrupt_the_load_and_the_kernels) {
    signal(SIGALRM, count_signal);
    start_alarms();
    CHECK(count_until(stop_after_many_signals, NULL) == GK_ERROR_INTERRUPTED);
    check_kernels_work();
}

static void use_much_stack(int signal) {
    volatile char bytes[64 << 10];
    for (size_t i = 0; i < sizeof bytes; i += 8) bytes[i] = -1;
    count_signal(signal);
}

static void *work_under_alarms(void *arg) {
    sigset_t alarm = only(SIGALRM);
    CHECK(pthread_sigmask(SIG_UNBLOCK, &alarm, NULL) == 0);
    for (int enough = signals_seen + 200; signals_seen < enough;) check_kernels_work();
    return arg;
}

/* Without SA_ONSTACK, it runs on the stack of the goroutine that it interrupts. */
CASE(a_later_handler_needs_no_signal_stack) {
    check_kernels_work();
    sigset_t alarm = only(SIGALRM);
    CHECK(pthread_sigmask(SIG_BLOCK, &alarm, NULL) == 0);
    signal(SIGALRM, use_much_stack);
    start_alarms();
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) CHECK(pthread_create(&threads[i], NULL, work_under_alarms, NULL) == 0);
    for (int i = 0; i < 4; i++) CHECK(pthread_join(threads[i], NULL) == 0);
    work_under_alarms(NULL);
}

/* ---- Faults ---- */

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
    CHECK(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0);
    *(volatile char *)forbidden_memory(1) = 1;
}

static void exit_42(int signal) {
    (void)signal;
    _exit(42);
}

CASE(the_hosts_own_fault_is_still_its_own) {
    int status = status_of_child(load_then_crash);
    CHECK(WIFSIGNALED(status) && is_fault(WTERMSIG(status)));
    signal(SIGSEGV, exit_42);
    signal(SIGBUS, exit_42);
    status = status_of_child(load_then_crash);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 42);
}
