//go:build linux && !gokern_posix

/* Starting a thread when no address space is left. Its stack can come from the reserve, but
 * glibc also allocates, which fails on a thread that has no arena. The spawner has one. */
#include <stdlib.h>
#include <sys/mman.h>

#include "reserve.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards all that follows */
static bool running;
static sem_t asked, answered;
static struct {
    pthread_t *thread;
    routine start;
    void *argument;
    bool met;
} request;

/* Only the scheduler runs on a thread's own stack, and without cgo it gets 16 KB. The rest is
 * for the thread-local storage that glibc puts there. */
enum { STACK_BYTES = 256 << 10 };

static bool meet_request(void) {
    static void *stack; /* kept after a failure, since the runtime tries again */
    if (!stack && !(stack = reserve_take(STACK_BYTES, PROT_READ | PROT_WRITE))) return false;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstack(&attributes, stack, STACK_BYTES);
    int failure =
        __real_pthread_create(request.thread, &attributes, request.start, request.argument);
    pthread_attr_destroy(&attributes);
    if (failure) return false;
    stack = NULL;
    thread_count++;
    return true;
}

static void *serve(void *unused) {
    void *volatile first = calloc(1, 1); /* gives this thread its arena */
    free(first);
    for (;;) {
        sem_post(&answered);
        await(&asked);
        request.met = meet_request();
    }
    return unused;
}

void spawner_start(void) {
    pthread_mutex_lock(&lock);
    if (!running) {
        pthread_t spawner;
        sem_init(&asked, 0, 0);
        sem_init(&answered, 0, 0);
        if ((running = start_small_thread(&spawner, serve, NULL))) await(&answered);
    }
    pthread_mutex_unlock(&lock);
}

bool spawner_spawn(pthread_t *thread, routine start, void *argument) {
    pthread_mutex_lock(&lock);
    request.thread = thread;
    request.start = start;
    request.argument = argument;
    if (running) {
        sem_post(&asked);
        await(&answered);
    }
    bool met = request.met;
    pthread_mutex_unlock(&lock);
    return met;
}
