/* What the files of package reserve share. */
#ifndef GOKERN_RESERVE_H
#define GOKERN_RESERVE_H

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stddef.h>

typedef void *(*routine)(void *);

/* The linker sends this library's calls of f to __wrap_f, and those of __real_f to f. */
#define WRAPPER __attribute__((visibility("hidden")))

int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, routine start,
                          void *argument);

static inline void await(sem_t *semaphore) {
    while (sem_wait(semaphore) != 0) continue;
}

#pragma GCC visibility push(hidden)

/* ---- memory.c ---- */

/* Zeroed pages from the reserve, or NULL if it is spent. They never return to it. */
void *reserve_take(size_t bytes, int protection);

bool reserve_fits(size_t bytes);

/* ---- threads.c ---- */

bool reserve_threads(int wanted);

/* Starts a detached thread whose stack suits the runtime. */
bool start_small_thread(pthread_t *thread, routine start, void *argument);

/* ---- deputy.c ---- */

/* Starts the deputy, unless it runs already. */
void deputy_appoint(void);

/* Has the deputy start a detached thread. */
bool deputy_start(pthread_t *thread, routine start, void *argument);

#pragma GCC visibility pop

#endif /* GOKERN_RESERVE_H */
