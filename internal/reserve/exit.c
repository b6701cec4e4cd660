//go:build linux && !gokern_posix

/* A process ends when its last thread returns, as a child that was forked from a thread
 * expects to. The runtime's threads never return, so they must not count. */
#include <errno.h>
#include <linux/futex.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "reserve.h"

enum { LOOK_MICROSECONDS = 20000 };

/* Linux hands a priority-inheriting futex on when its owner exits, and takes the owner from
 * the futex's value. So this needs neither a descriptor nor the main thread's help. */
static bool await_main_thread(void) {
    uint32_t owner = getpid();
    pthread_setschedparam(pthread_self(), SCHED_OTHER, &(struct sched_param){0}); /* lend none */
    return syscall(SYS_futex, &owner, FUTEX_LOCK_PI_PRIVATE, 0, NULL) == 0 || errno == ESRCH;
}

static void *watch(void *unused) {
    if (!await_main_thread()) return unused;
    for (;; usleep(LOOK_MICROSECONDS)) {
        int ours = thread_count; /* read first, since a thread that is too new must not count */
        struct stat threads;
        if (stat("/proc/self/task", &threads) != 0) return unused;
        /* It has two links of its own, and one for each thread, the ended main one included. */
        if (threads.st_nlink == (nlink_t)ours + 3) exit(0);
    }
}

void exit_watch_start(void) {
    static atomic_bool running;
    pthread_t thread;
    if (!atomic_exchange(&running, true)) running = start_small_thread(&thread, watch, NULL);
}
