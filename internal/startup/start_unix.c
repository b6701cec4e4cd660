//go:build unix

/* The two ends of a runtime's life on Unix. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "environment.h"

#ifdef __linux__
#include <sys/auxv.h>
#endif

void read_variable(const char *name, char *value, size_t size) {
    const char *found = getenv(name);
    snprintf(value, size, "%s", found ? found : "");
}

/* The vector that the runtime starts on, laid out as a process's is: one argument, NULL, the
 * environment, NULL, and what the system adds, which ends with zeros. */
__attribute__((visibility("hidden"))) char **gokern_start_vector(void) {
    static char entries[ENTRIES][ENTRY_BYTES], *vector[32] = {"gokern", NULL};
    write_environment(entries);
    for (int i = 0; i < ENTRIES; i++) vector[2 + i] = entries[i];
#ifdef __linux__
    /* What the runtime reads, but for AT_RANDOM: it would overwrite those bytes, the host's. */
    static const unsigned long keys[] = {AT_PAGESZ, AT_SECURE, AT_HWCAP, AT_HWCAP2, AT_SYSINFO_EHDR};
    char **next = &vector[2 + ENTRIES + 1];
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        *next++ = (char *)(uintptr_t)keys[i];
        *next++ = (char *)(uintptr_t)getauxval(keys[i]);
    }
#endif
    return vector;
}

/* Through this pointer of runtime/cgo, a thread that has called Go enters it once more as it
 * exits. That could hang in a forked child, where the front therefore calls this function. */
extern void (*x_crosscall2_ptr)(void (*)(void *), void *, int, size_t);

void gokern_abandon(void) { x_crosscall2_ptr = NULL; }
