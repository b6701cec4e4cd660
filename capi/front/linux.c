/* What the front needs that POSIX lacks. A port to another system replaces this file. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "front.h"

int os_usable_cpus(void) {
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : GK_MAX_THREADS;
}

bool os_can_map(size_t bytes, int protection) {
    void *trial = mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return trial != MAP_FAILED && munmap(trial, bytes) == 0;
}

int os_open_placeholder(void) { return open("/", O_PATH | O_CLOEXEC); }

const char *os_library_of(const void *address) {
    Dl_info library;
    return dladdr(address, &library) ? library.dli_fname : NULL;
}

int os_create_memory_file(const char *label, char name[PATH_MAX]) {
    /* dlopen knows a library by its name too, and an ancestor may have used this
     * descriptor's number. One more "./" for each file makes the name new. */
    static char directory[PATH_MAX - sizeof "-2147483648"] = "/proc/self/fd/";
    if (strlen(directory) + sizeof "./" > sizeof directory) {
        errno = ENAMETOOLONG;
        return -1;
    }
    int fd = memfd_create(label, MFD_CLOEXEC);
    if (fd >= 0) snprintf(name, PATH_MAX, "%s%d", strcat(directory, "./"), fd);
    return fd;
}

int os_create_temporary_file(unsigned serial, char name[PATH_MAX]) {
    const char *directory = secure_getenv("TMPDIR");
    if (!directory || !*directory) directory = P_tmpdir;
    snprintf(name, PATH_MAX, "%s/gokern-%u-XXXXXX", directory, serial);
    return mkostemp(name, O_CLOEXEC);
}

/* glibc lets any key be read, even one that nobody has created. */
void os_list_thread_keys(bool has_value[PTHREAD_KEYS_MAX]) {
    for (pthread_key_t key = 0; key < PTHREAD_KEYS_MAX; key++) {
        has_value[key] = pthread_getspecific(key) != NULL;
    }
}

void os_intersect_signals(sigset_t *set, const sigset_t *other) { sigandset(set, set, other); }
