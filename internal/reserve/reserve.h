/* What the files of package reserve share. */
#ifndef GOKERN_RESERVE_H
#define GOKERN_RESERVE_H

#include <semaphore.h>
#include <stddef.h>

#include "exit.h"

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

/* ---- spawner.c ---- */

/* Starts the spawner, unless it runs already. */
void spawner_start(void);

/* Has the spawner start a detached thread. */
bool spawner_spawn(pthread_t *thread, routine start, void *argument);

#pragma GCC visibility pop

#endif /* GOKERN_RESERVE_H */
