/* What the files of package reserve share. */
#ifndef GOKERN_RESERVE_H
#define GOKERN_RESERVE_H

#include <stdbool.h>
#include <stddef.h>

#pragma GCC visibility push(hidden)

/* Zeroed pages from the reserve, or NULL if it is spent. They never return to it. */
void *reserve_take(size_t bytes, int protection);

bool reserve_fits(size_t bytes);
bool reserve_threads(int wanted);

#pragma GCC visibility pop

/* The linker sends this library's calls of f to __wrap_f, and those of __real_f to f. */
#define WRAPPER __attribute__((visibility("hidden")))

#endif /* GOKERN_RESERVE_H */
