/* Threads for a runtime that has met a limit on them. They are started early, and sleep
 * until the runtime asks for a new one. It never ends a thread, so it keeps what it gets. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "reserve.h"

typedef void *(*routine)(void *);

int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, routine start,
                          void *argument);

typedef struct spare {
    struct spare *next;
    pthread_t thread;
    sem_t called;
    routine start;
    void *argument;
} spare;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards `spares` */
static spare *spares;
static atomic_int started; /* spare or not */

static void *stand_by(void *argument) {
    spare *self = argument;
    while (sem_wait(&self->called) != 0) continue;
    return self->start(self->argument);
}

static bool add_spare(void) {
    spare *added = calloc(1, sizeof *added);
    if (!added) return false;
    sem_init(&added->called, 0, 0);
    if (__real_pthread_create(&added->thread, NULL, stand_by, added) != 0) {
        free(added);
        return false;
    }
    pthread_detach(added->thread);
    pthread_mutex_lock(&lock);
    added->next = spares;
    spares = added;
    pthread_mutex_unlock(&lock);
    started++;
    return true;
}

bool reserve_threads(int wanted) {
    /* Go expects a new thread to have all signals blocked. */
    sigset_t all, mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    while (started < wanted && add_spare()) continue;
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return started >= wanted;
}

static bool call_spare(pthread_t *thread, routine start, void *argument) {
    pthread_mutex_lock(&lock);
    spare *called = spares;
    if (called) spares = called->next;
    pthread_mutex_unlock(&lock);
    if (!called) return false;
    *thread = called->thread;
    called->start = start;
    called->argument = argument;
    sem_post(&called->called);
    return true;
}

/* Only the scheduler runs on a thread's own stack, and without cgo it gets 16 KB. The rest is
 * for the thread-local storage that glibc puts there. */
enum { SMALL_STACK_BYTES = 256 << 10 };

static bool start_on_reserve(pthread_t *thread, routine start, void *argument) {
    void *stack = reserve_take(SMALL_STACK_BYTES, PROT_READ | PROT_WRITE);
    if (!stack) return false;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstack(&attributes, stack, SMALL_STACK_BYTES);
    int failure = __real_pthread_create(thread, &attributes, start, argument);
    pthread_attr_destroy(&attributes);
    return !failure;
}

/* The runtime's threads are detached, and otherwise have the default attributes. */
WRAPPER int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                                  routine start, void *argument) {
    if (call_spare(thread, start, argument)) return 0;
    int failure = __real_pthread_create(thread, attributes, start, argument);
    if (failure && !start_on_reserve(thread, start, argument)) return failure;
    started++;
    return 0;
}
