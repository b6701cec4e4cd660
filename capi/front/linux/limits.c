/* A starting runtime aborts if it is refused memory or a thread, so they are tried first. */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "linux.h"

/* ---- Address space ---- */

enum {
    MB = 1 << 20,
    RUNTIME_MB = 1600, /* Go reserves 1300, and gokern's reserve is most of the rest */
    WRITABLE_MB = 128, /* of those, about 90 are writable from the start */
    WORKER_MB = 72     /* a little more than the pool wants to find before it grows */
};

/* An estimate: Go decides the thread count, but only once it is loaded. */
static int64_t likely_threads(const gk_settings *settings) {
    int64_t threads = settings->threads;
    if (threads <= 0 && settings->num_threads) threads = strtol(settings->num_threads, NULL, 10);
    if (threads <= 0 && settings->omp_threads) threads = strtol(settings->omp_threads, NULL, 10);
    if (threads > 0 && threads <= GK_MAX_THREADS) return threads;
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : GK_MAX_THREADS;
}

static bool can_map(size_t bytes, int protection) {
    void *trial = mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return trial != MAP_FAILED && munmap(trial, bytes) == 0;
}

/* Fails if the limit on `resource` leaves no room to map `megabytes`. */
static gk_status check_room(int resource, size_t megabytes, int protection, const char *what,
                            gk_error *error) {
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return GK_OK;
    if (can_map(megabytes * MB, protection)) return GK_OK;
    return fail(error, GK_ERROR_MEMORY,
                "cannot load gokern's kernels: they reserve %zu MB, and the limit of %zu MB on %s",
                megabytes, (size_t)limit.rlim_cur / MB, what);
}

static gk_status check_address_space(const gk_settings *settings, gk_error *error) {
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
static gk_status check_threads(gk_error *error) {
    enum { NEEDED = GK_RUNTIME_THREADS + 2 + 2 }; /* for two processors, and the reserve's own */
    pthread_t trials[NEEDED];
    int count = 0;
    pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&gate);
    while (count < NEEDED && start_trial(&trials[count], &gate)) count++;
    pthread_mutex_unlock(&gate);
    for (int i = 0; i < count; i++) pthread_join(trials[i], NULL);
    if (count == NEEDED) return GK_OK;
    return fail(error, GK_ERROR_MEMORY,
                "cannot load gokern's kernels: they need %d threads, and the process can start "
                "only %d; raise the limit (ulimit -u, or the cgroup's pids.max)",
                NEEDED, count);
}

gk_status check_limits(const gk_settings *settings, gk_error *error) {
    gk_status status = check_address_space(settings, error);
    return status == GK_OK ? check_threads(error) : status;
}
