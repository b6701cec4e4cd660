/* The live Go runtime. A forked child has none of its parent's threads, so it
 * never enters the parent's runtime: its first call starts another. */
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "fpmode.h"
#include "front.h"

_Atomic(gk_entry) runtime_entry;
unsigned runtime_generation;

/* Guards the variables below. fork takes it too, so no child sees half a load. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Read once, then handed to every runtime in this process and its descendants. */
static gk_settings settings;
static bool environment_read;

/* Go's verdict on the settings. A refusal is final, since they cannot change. */
static gk_status verdict;
static gk_error refusal;

/* The key whose destructor enters the runtime when a thread that has called it exits. */
static pthread_key_t go_key;
static bool go_key_found;

static void before_fork(void) { pthread_mutex_lock(&lock); }

static void after_fork_in_parent(void) { pthread_mutex_unlock(&lock); }

static void after_fork_in_child(void) {
    atomic_store_explicit(&runtime_entry, NULL, memory_order_relaxed);
    runtime_generation++;
    if (go_key_found) pthread_setspecific(go_key, NULL);
    host_drop_go_handlers();
    pthread_mutex_unlock(&lock);
}

/* Not left to the first call: a fork under way by then would skip the handlers. */
__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

static bool copy_variable(const char *name, const char **copy) {
    const char *value = getenv(name);
    free((void *)*copy);
    *copy = value ? strdup(value) : NULL;
    return !value || *copy;
}

/* The runtime has an environment of its own, so C reads the process's. */
static bool read_environment(void) {
    return copy_variable("GOKERN_ISA", &settings.isa) &&
           copy_variable("GOKERN_NUM_THREADS", &settings.num_threads) &&
           copy_variable("OMP_NUM_THREADS", &settings.omp_threads);
}

/* Makes a runtime's first call. Go does not export its thread key, but this
 * call gives it a value. */
static void configure(gk_entry enter) {
    bool was_set[PTHREAD_KEYS_MAX], is_set[PTHREAD_KEYS_MAX];
    os_list_thread_keys(was_set);
    gk_request call = {.kind = GK_CONFIGURE, .args = &settings, .error = &refusal};
    enter(&call);
    verdict = call.status;
    os_list_thread_keys(is_set);
    for (pthread_key_t key = 0; key < PTHREAD_KEYS_MAX; key++) {
        if (is_set[key] && !was_set[key]) {
            go_key = key;
            go_key_found = true;
        }
    }
}

/* Starts a runtime and obtains its verdict. After a failure it may be tried again. */
static gk_status start(gk_error *error) {
    if (!environment_read && !read_environment()) {
        return fail(error, GK_ERROR_MEMORY, "cannot load gokern's kernels: out of memory");
    }
    gk_status status = host_check_address_space(&settings, error);
    if (status == GK_OK) status = host_check_threads(error);
    if (status != GK_OK) return status;

    host_state host;
    host_protect(&host);
    fp_mode caller_mode = fp_use_default();
    gk_entry enter = NULL;
    status = host_check_descriptors(error);
    if (status == GK_OK) status = image_load(&enter, error);
    if (status == GK_OK) {
        environment_read = true;
        configure(enter);
    }
    fp_restore(caller_mode);
    host_restore(&host);

    if (status == GK_OK && verdict == GK_OK) {
        atomic_store_explicit(&runtime_entry, enter, memory_order_release);
    }
    return status;
}

gk_status runtime_load(gk_error *error) {
    /* Go's threads inherit this mask, so the host's signals go to the host's
     * threads. Nor can a handler run, and perhaps fork, while we hold the lock. */
    sigset_t all, caller_mask, go_mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &caller_mask);
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&lock);

    gk_status status = GK_OK;
    if (verdict == GK_OK && !runtime_entry) status = start(error);
    if (verdict != GK_OK) status = fail(error, verdict, "%s", refusal.message);

    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(cancel_state, NULL);
    /* Go unblocks the signals that it needs on a thread's first call only. */
    pthread_sigmask(SIG_SETMASK, NULL, &go_mask);
    os_intersect_signals(&caller_mask, &go_mask);
    pthread_sigmask(SIG_SETMASK, &caller_mask, NULL);

    errno = status == GK_ERROR_MEMORY ? ENOMEM : 0;
    return status == GK_ERROR_MEMORY ? GK_ERROR_LOAD : status;
}

gk_status runtime_set_threads(int64_t threads, gk_error *error) {
    gk_status status = runtime_load(error);
    if (status != GK_OK) return status;

    gk_request call = {.kind = GK_SET_THREADS, .args = &threads, .error = error};
    pthread_mutex_lock(&lock);
    fp_mode caller_mode = fp_use_default();
    runtime_entry(&call);
    fp_restore(caller_mode);
    if (call.status == GK_OK) settings.threads = threads;
    pthread_mutex_unlock(&lock);
    return call.status;
}
