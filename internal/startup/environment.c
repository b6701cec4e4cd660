/* For debugging, GOKERN_GOGC=1 is the runtime's GOGC=1, and so on. */
#include <string.h>

#include "environment.h"

static const struct {
    const char *source, *start;
} variables[ENTRIES] = {
    {"GOKERN_GOGC", "GOGC="},
    {"GOKERN_GOMEMLIMIT", "GOMEMLIMIT="},
    {"GOKERN_GOTRACEBACK", "GOTRACEBACK="},
    /* The runtime interrupts no thread, keeps what ReadyThread gave, and reads no file later. */
    {"GOKERN_GODEBUG", "GODEBUG=asyncpreemptoff=1,gcshrinkstackoff=1,updatemaxprocs=0,"},
};

void write_environment(char entries[ENTRIES][ENTRY_BYTES]) {
    for (int i = 0; i < ENTRIES; i++) {
        size_t length = strlen(strcpy(entries[i], variables[i].start));
        read_variable(variables[i].source, entries[i] + length, ENTRY_BYTES - length);
    }
}
