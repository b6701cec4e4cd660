/* The vector that the runtime starts on, laid out as Linux lays out a process's:
 * one argument, NULL, the environment, NULL, and pairs of auxiliary values. */
#include <stdint.h>
#include <string.h>
#include <sys/auxv.h>

extern char **environ;

/* For debugging, GOKERN_GOGC=1 is the runtime's GOGC=1, and so on. */
#define PREFIX "GOKERN_"
static const char *const variables[] = {PREFIX "GOGC=", PREFIX "GOMEMLIMIT=", PREFIX "GODEBUG=",
                                        PREFIX "GOTRACEBACK="};

/* What the runtime reads, but for AT_RANDOM: it would overwrite those bytes, which are the host's. */
static const unsigned long auxiliary[] = {AT_PAGESZ, AT_SECURE, AT_HWCAP, AT_HWCAP2,
                                          AT_SYSINFO_EHDR};

enum {
    VARIABLES = sizeof variables / sizeof *variables,
    AUXILIARY = sizeof auxiliary / sizeof *auxiliary
};

/* The zeros that are left at the end are the closing AT_NULL. */
__attribute__((visibility("hidden"))) char *gokern_start_vector[2 + VARIABLES + 1 +
                                                                 2 * (AUXILIARY + 1)];

static char *find_entry(const char *start) {
    for (char **entry = environ; entry && *entry; entry++) {
        if (strncmp(*entry, start, strlen(start)) == 0) return *entry;
    }
    return NULL;
}

/* The priority puts it before the constructor that starts the runtime. */
__attribute__((constructor(101))) static void fill_vector(void) {
    char **next = gokern_start_vector;
    *next++ = "gokern";
    *next++ = NULL;
    for (int i = 0; i < VARIABLES; i++) {
        char *entry = find_entry(variables[i]);
        if (entry) *next++ = entry + strlen(PREFIX);
    }
    *next++ = NULL;
    for (int i = 0; i < AUXILIARY; i++) {
        *next++ = (char *)(uintptr_t)auxiliary[i];
        *next++ = (char *)(uintptr_t)getauxval(auxiliary[i]);
    }
}
