//go:build linux || darwin

/* A process ends when its last thread returns, as a child that was forked from a thread
 * expects to. The runtime's threads never return, so they must not count. */
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "exit.h"

/* The host's threads that have called, and still run. While there is one, the watch sleeps. */
static int callers;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards `callers` */
static pthread_cond_t last_caller_gone = PTHREAD_COND_INITIALIZER;
static pthread_key_t is_caller;
static _Atomic pid_t watched; /* 0 until the watch runs */

static void add_callers(int count) {
    pthread_mutex_lock(&lock);
    if ((callers += count) == 0) pthread_cond_signal(&last_caller_gone);
    pthread_mutex_unlock(&lock);
}

static void caller_exits(void *unused) {
    (void)unused;
    if (getpid() == watched) add_callers(-1); /* a forked child may find the lock held */
}

void exit_watch_add_caller(void) {
    exit_watch_start();
    if (watched && pthread_setspecific(is_caller, &callers) == 0) add_callers(1);
}

/* Returns once there is no caller, and tells whether there was one. */
static bool outlast_callers(void) {
    pthread_mutex_lock(&lock);
    bool waited = callers > 0;
    while (callers > 0) pthread_cond_wait(&last_caller_gone, &lock);
    pthread_mutex_unlock(&lock);
    return waited;
}

/* Nothing tells when a thread that never called has returned, so it looks, ever less often.
 * Ours are counted first, since one that is too new to be listed must not count. */
static void *watch(void *unused) {
    enum { FIRST_PAUSE = 1000, LONGEST_PAUSE = 999999 }; /* microseconds */
    for (int pause = FIRST_PAUSE;; pause = MIN(2 * pause, LONGEST_PAUSE)) {
        if (outlast_callers()) pause = FIRST_PAUSE;
        if (only_threads_left(thread_count)) exit(0);
        usleep(pause);
    }
    return unused;
}

static void start_once(void) {
    pthread_t thread;
    if (pthread_key_create(&is_caller, caller_exits) == 0 &&
        start_small_thread(&thread, watch, NULL)) {
        watched = getpid();
    }
}

void exit_watch_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_once);
}
