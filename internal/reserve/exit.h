/* The watch that ends a process once the host has no thread left, and what it needs. */
#ifndef GOKERN_EXIT_H
#define GOKERN_EXIT_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef void *(*routine)(void *);

#pragma GCC visibility push(hidden)

/* ---- exit.c ---- */

/* Starts the thread that watches, unless it runs already. */
void exit_watch_start(void);

/* Spares it from looking for as long as the calling thread runs. */
void exit_watch_add_caller(void);

/* ---- threads.c, or counted.c ---- */

/* All that this library has started. None of them ends. */
extern atomic_int thread_count;

/* Starts a detached thread whose stack suits the runtime. */
bool start_small_thread(pthread_t *thread, routine start, void *argument);

/* ---- census_linux.c, or census_darwin.c ---- */

/* Whether the process has just so many threads, of which none is the main one. */
bool only_threads_left(int count);

#pragma GCC visibility pop

#endif /* GOKERN_EXIT_H */
