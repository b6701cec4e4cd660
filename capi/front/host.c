/* The limits, descriptors and signals of the process. A starting Go runtime
 * treats them as its own; these functions give back what it does not need. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "front.h"

/* ---- Address space ---- */

enum {
    MB = 1 << 20,
    RUNTIME_MB = 1600, /* Go reserves 1300, and gokern's reserve is most of the rest */
    WRITABLE_MB = 96,  /* of those, about 60 are writable from the start */
    WORKER_MB = 72     /* a little more than the pool wants to find before it grows */
};

/* An estimate: Go decides the thread count, but only once it is loaded. */
static int64_t likely_threads(const gk_settings *settings) {
    int64_t threads = settings->threads;
    if (threads <= 0 && settings->num_threads) threads = strtol(settings->num_threads, NULL, 10);
    if (threads <= 0 && settings->omp_threads) threads = strtol(settings->omp_threads, NULL, 10);
    if (threads > 0 && threads <= GK_MAX_THREADS) return threads;
    return os_usable_cpus();
}

/* Fails if the limit on `resource` leaves no room to map `megabytes`. */
static gk_status check_room(int resource, size_t megabytes, int protection, const char *what,
                            gk_error *error) {
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return GK_OK;
    if (os_can_map(megabytes * MB, protection)) return GK_OK;
    return fail(error, GK_ERROR_MEMORY,
                "cannot load gokern's kernels: they reserve %zu MB, and the limit of %zu MB on %s",
                megabytes, (size_t)limit.rlim_cur / MB, what);
}

gk_status host_check_address_space(const gk_settings *settings, gk_error *error) {
    gk_status status = check_room(
        RLIMIT_AS, RUNTIME_MB + likely_threads(settings) * WORKER_MB, PROT_NONE,
        "address space (ulimit -v) leaves less; raise it or lower GOKERN_NUM_THREADS", error);
    if (status != GK_OK) return status;
    return check_room(RLIMIT_DATA, WRITABLE_MB, PROT_READ | PROT_WRITE,
                      "data (ulimit -d) leaves less; raise it", error);
}

/* ---- Threads ---- */

static void *pass_through(void *gate) {
    pthread_mutex_lock(gate);
    pthread_mutex_unlock(gate);
    return NULL;
}

static bool start_trial(pthread_t *thread, pthread_mutex_t *gate) {
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, MB);
    int failure = pthread_create(thread, &small, pass_through, gate);
    pthread_attr_destroy(&small);
    /* The program's thread-local storage may not fit. */
    return (failure == EINVAL ? pthread_create(thread, NULL, pass_through, gate) : failure) == 0;
}

/* No call tells how many threads `ulimit -u` and the cgroup have left, so it starts them. */
gk_status host_check_threads(gk_error *error) {
    pthread_t trials[GK_RUNTIME_THREADS + GK_RESERVED_PROCESSORS];
    int needed = GK_RUNTIME_THREADS + MIN(os_usable_cpus() + 1, GK_RESERVED_PROCESSORS);
    int count = 0;
    pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&gate);
    while (count < needed && start_trial(&trials[count], &gate)) count++;
    pthread_mutex_unlock(&gate);
    for (int i = 0; i < count; i++) pthread_join(trials[i], NULL);
    if (count == needed) return GK_OK;
    return fail(error, GK_ERROR_MEMORY,
                "cannot load gokern's kernels: they need %d threads, and the process can start "
                "only %d; raise the limit (ulimit -u, or the cgroup's pids.max)",
                needed, count);
}

/* ---- Descriptors ---- */

/* Go keeps two for its poller and up to two for the cgroup's quota. A forked child's copy of
 * the library is still open when the runtime starts. */
enum { RUNTIME_DESCRIPTORS = 5 };

gk_status host_check_descriptors(gk_error *error) {
    int trials[RUNTIME_DESCRIPTORS], count = 0;
    while (count < RUNTIME_DESCRIPTORS && (trials[count] = os_open_placeholder()) >= 0) count++;
    int cause = errno;
    for (int i = 0; i < count; i++) close(trials[i]);
    if (count == RUNTIME_DESCRIPTORS) return GK_OK;
    return fail(error, GK_ERROR_LOAD,
                "cannot load gokern's kernels: they need %d file descriptors, and the process can "
                "open only %d (%s); close some, or raise the limit (ulimit -n)",
                RUNTIME_DESCRIPTORS, count, strerror(cause));
}

/* ---- Signals ---- */

/* The signals for which a Go library installs a handler. */
static struct claim {
    int signal;
    bool held;             /* Go's handler was left in place */
    struct sigaction host; /* the action before the load */
    struct sigaction go;   /* and after it */
} claims[] = {{.signal = SIGSEGV}, {.signal = SIGBUS}, {.signal = SIGFPE},
              {.signal = SIGPIPE}, {.signal = SIGURG}};

#define FOR_EACH_CLAIM(c) \
    for (struct claim *c = claims; c < claims + sizeof claims / sizeof *claims; c++)

/* Go needs the faults, and passes on those that are not its own. It writes to
 * no pipe. SIGURG only hastens its collector, so a host that uses it keeps it. */
static bool host_keeps(const struct claim *c) {
    bool handled = c->host.sa_handler != SIG_DFL && c->host.sa_handler != SIG_IGN;
    return c->signal == SIGPIPE || (c->signal == SIGURG && handled);
}

static void settle_signals(void) {
    FOR_EACH_CLAIM(c) {
        sigaction(c->signal, NULL, &c->go);
        if (c->go.sa_handler == c->host.sa_handler) continue; /* the load failed */
        c->held = !host_keeps(c);
        if (!c->held) {
            c->host.sa_flags |= SA_ONSTACK; /* a goroutine's stack is too small for it */
            sigaction(c->signal, &c->host, NULL);
        }
    }
}

/* Left in place, a handler would enter the dead runtime, where a crash can
 * become a hang, and the next runtime would pass faults on to it. */
void host_drop_go_handlers(void) {
    FOR_EACH_CLAIM(c) {
        struct sigaction now;
        if (c->held && sigaction(c->signal, NULL, &now) == 0 &&
            now.sa_handler == c->go.sa_handler) {
            sigaction(c->signal, &c->host, NULL);
        }
        c->held = false;
    }
}

/* ---- Around a load ---- */

/* Keeps Go's descriptors off 0 to 2, where a daemon's dup2 would replace them. */
static void fill_standard_descriptors(bool filled[3]) {
    filled[0] = filled[1] = filled[2] = false;
    int fd;
    while ((fd = os_open_placeholder()) >= 0 && fd <= STDERR_FILENO) filled[fd] = true;
    if (fd >= 0) close(fd);
}

void host_protect(host_state *state) {
    getrlimit(RLIMIT_NOFILE, &state->open_files);
    fill_standard_descriptors(state->filled);
    FOR_EACH_CLAIM(c) sigaction(c->signal, NULL, &c->host);
}

void host_restore(const host_state *state) {
    settle_signals();
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (state->filled[fd]) close(fd);
    }
    /* Go raises the soft limit, which breaks hosts and children that use select. */
    setrlimit(RLIMIT_NOFILE, &state->open_files);
}
