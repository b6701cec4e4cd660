//go:build linux && !gokern_posix

/* A process ends when its last thread returns, as a child that was forked from a thread
 * expects to. The runtime's threads never return, so they must not count. */
#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "reserve.h"

/* The host's threads that have called, and still run. While there is one, the watch sleeps. */
static atomic_int callers;
static pthread_key_t is_caller;
static sem_t last_caller_gone;
static atomic_bool watching;

static void caller_exits(void *unused) {
    (void)unused;
    if (--callers == 0) sem_post(&last_caller_gone);
}

void exit_watch_add_caller(void) {
    if (watching && pthread_setspecific(is_caller, &callers) == 0) callers++;
}

/* Looking takes no descriptor, which the host might close meanwhile. */
static bool link_exists(const char *path) {
    char first;
    return readlink(path, &first, 1) >= 0 || errno != ENOENT;
}

static bool host_has_ended(void) {
    /* A thread that has returned has no program any more, and "self" is the main one. */
    if (link_exists("/proc/self/exe") || !link_exists("/proc/thread-self/exe")) return false;
    int ours = thread_count; /* read first, since one that is too new to be listed must not count */
    /* The directory has two links of its own and one for each thread, the ended main one too. */
    struct stat threads;
    return stat("/proc/self/task", &threads) == 0 && threads.st_nlink == (nlink_t)ours + 3;
}

/* Nothing tells when a thread that never called has returned, so it looks, ever less often. */
static void *watch(void *unused) {
    enum { FIRST_PAUSE = 1000, LONGEST_PAUSE = 999999 }; /* microseconds */
    for (;; await(&last_caller_gone)) {
        for (int pause = FIRST_PAUSE; callers == 0; pause = MIN(2 * pause, LONGEST_PAUSE)) {
            if (host_has_ended()) exit(0);
            usleep(pause);
        }
    }
    return unused;
}

static void start_once(void) {
    pthread_t thread;
    sem_init(&last_caller_gone, 0, 0);
    watching = pthread_key_create(&is_caller, caller_exits) == 0 &&
               start_small_thread(&thread, watch, NULL);
}

void exit_watch_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_once);
}
