/* The seam, as far as it is the same on every Unix: signals and fork. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "unix.h"

/* The only signals that Go handles. It passes on those that are not its own. */
static struct fault {
    int signal;
    struct sigaction host, go; /* the actions before the load, and after it */
} faults[] = {{.signal = SIGSEGV}, {.signal = SIGBUS}, {.signal = SIGFPE}};

#define FOR_EACH_FAULT(f) \
    for (struct fault *f = faults; f < faults + sizeof faults / sizeof *faults; f++)

/* ---- The lock ---- */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sigset_t holder_mask;
static int holder_cancel_state;

/* A starting runtime's threads inherit the full mask, so the host's signals go to the host's. */
void system_lock(void) {
    sigset_t all, mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    pthread_mutex_lock(&lock);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &holder_cancel_state);
    holder_mask = mask;
}

void system_unlock(void) {
    sigset_t mask = holder_mask;
    int cancel_state = holder_cancel_state;
    pthread_mutex_unlock(&lock);
    /* A fault that is blocked ends the process. Go unblocks them only as it admits a thread. */
    FOR_EACH_FAULT(f) sigdelset(&mask, f->signal);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    pthread_setcancelstate(cancel_state, &cancel_state);
}

const char *system_variable(const char *name, char *value, size_t size) {
    const char *found = getenv(name);
    if (found) snprintf(value, size, "%s", found);
    return found ? value : NULL;
}

/* ---- The start ---- */

/* Keeps exiting threads out of this process's runtime. NULL if it has none. */
static void (*abandon)(void);

gk_status system_start(const gk_settings *settings, gk_request *first, gk_entry *entry,
                       gk_error *error) {
    struct rlimit open_files;
    getrlimit(RLIMIT_NOFILE, &open_files);
    FOR_EACH_FAULT(f) sigaction(f->signal, NULL, &f->host);

    void *library;
    gk_status status = image_load(settings, &library, error);
    if (status != GK_OK) return status;
    if (!(*entry = (gk_entry)dlsym(library, GK_ENTRY_NAME))) {
        return fail(error, GK_ERROR_LOAD, CANNOT_LOAD "%s", dlerror());
    }
    abandon = (void (*)(void))dlsym(library, "gokern_abandon");
    (*entry)(first); /* which waits for the runtime to start */

    FOR_EACH_FAULT(f) sigaction(f->signal, NULL, &f->go);
    /* Go raises the soft limit, which breaks hosts and children that use select. */
    setrlimit(RLIMIT_NOFILE, &open_files);
    return GK_OK;
}

/* ---- Fork ---- */

/* Left in place, a handler would enter the dead runtime, where a crash can
 * become a hang, and the next runtime would pass faults on to it. */
static void drop_go_handlers(void) {
    FOR_EACH_FAULT(f) {
        struct sigaction now;
        if (sigaction(f->signal, NULL, &now) == 0 && now.sa_handler == f->go.sa_handler) {
            sigaction(f->signal, &f->host, NULL);
        }
    }
}

static void before_fork(void) { pthread_mutex_lock(&lock); }

static void after_fork_in_parent(void) { pthread_mutex_unlock(&lock); }

static void after_fork_in_child(void) {
    runtime_forget();
    if (abandon) {
        abandon();
        abandon = NULL;
        drop_go_handlers();
    }
    pthread_mutex_unlock(&lock);
}

/* Not left to the first call: a fork under way by then would skip the handlers. */
__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}
