/* The runtime's own environment. */
#ifndef GOKERN_ENVIRONMENT_H
#define GOKERN_ENVIRONMENT_H

#include <stddef.h>

enum { ENTRIES = 4, ENTRY_BYTES = 512 };

#pragma GCC visibility push(hidden)

/* Writes the entries, each as NAME=value. Go takes an empty value as none. */
void write_environment(char entries[ENTRIES][ENTRY_BYTES]);

/* Copies the value of one of the process's variables, or leaves `value` empty. */
void read_variable(const char *name, char *value, size_t size);

#pragma GCC visibility pop

#endif /* GOKERN_ENVIRONMENT_H */
