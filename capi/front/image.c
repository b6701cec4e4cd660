/* The Go library's file. dlopen gives a process one instance of each file, so
 * every runtime after the first is started from a copy. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "front.h"

#define LIBRARY "libgokern_go.so"

static char path[PATH_MAX + sizeof LIBRARY] = LIBRARY;

/* The file as it was at the first load. A mapping outlives an upgrade of the
 * package and, unlike a descriptor, a child that closes everything. */
static const char *image;
static size_t image_size;

/* Runs at once, because our own path may be relative to a directory that the
 * process will leave. */
__attribute__((constructor)) static void locate(void) {
    const char *self = os_library_of(path);
    char resolved[PATH_MAX];
    if (self && realpath(self, resolved)) {
        *strrchr(resolved, '/') = '\0';
        snprintf(path, sizeof path, "%s/" LIBRARY, resolved);
    }
}

static gk_status cannot_load(gk_error *error, const char *name, const char *reason) {
    return fail(error, GK_ERROR_LOAD, "cannot load gokern's kernels from %s: %s", name, reason);
}

static gk_status open_library(const char *name, gk_entry *entry, gk_error *error) {
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    *entry = library ? (gk_entry)dlsym(library, GK_ENTRY_NAME) : NULL;
    if (*entry) return GK_OK;
    return fail(error, GK_ERROR_LOAD, "cannot load gokern's kernels: %s", dlerror());
}

static gk_status open_original(gk_entry *entry, gk_error *error) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return cannot_load(error, path, strerror(errno));
    struct stat file;
    void *mapping = MAP_FAILED;
    if (fstat(fd, &file) == 0) mapping = mmap(NULL, file.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    int cause = errno;
    close(fd);
    if (mapping == MAP_FAILED) return cannot_load(error, path, strerror(cause));

    gk_status status = open_library(path, entry, error);
    if (status == GK_OK) {
        image = mapping;
        image_size = file.st_size;
    } else {
        munmap(mapping, file.st_size);
    }
    return status;
}

/* Fills the empty file `fd`, loads it as `name`, and closes it. */
static gk_status open_copy(int fd, const char *name, gk_entry *entry, gk_error *error) {
    gk_status status = GK_OK;
    for (size_t done = 0; done < image_size && status == GK_OK;) {
        ssize_t written = write(fd, image + done, image_size - done);
        if (written >= 0) {
            done += written;
        } else if (errno != EINTR) {
            status = cannot_load(error, name, strerror(errno));
        }
    }
    if (status == GK_OK) status = open_library(name, entry, error);
    close(fd);
    return status;
}

static gk_status open_memory_copy(gk_entry *entry, gk_error *error) {
    char name[PATH_MAX];
    int fd = os_create_memory_file(LIBRARY, name);
    if (fd < 0) return cannot_load(error, "memory", strerror(errno));
    return open_copy(fd, name, entry, error);
}

/* For systems without /proc, or that forbid running a memfd. */
static gk_status open_temporary_copy(gk_entry *entry, gk_error *error) {
    char name[PATH_MAX];
    int fd = os_create_temporary_file(runtime_generation, name);
    if (fd < 0) return cannot_load(error, name, strerror(errno));
    gk_status status = open_copy(fd, name, entry, error);
    unlink(name);
    return status;
}

gk_status image_load(gk_entry *entry, gk_error *error) {
    if (!image) return open_original(entry, error);

    /* A write beyond this limit raises SIGXFSZ, which ends the process. */
    struct rlimit file_size;
    if (getrlimit(RLIMIT_FSIZE, &file_size) == 0 && file_size.rlim_cur < image_size) {
        return fail(error, GK_ERROR_LOAD,
                    "cannot load gokern's kernels: a forked child copies them to a file of %zu "
                    "bytes, which the file-size limit (ulimit -f) forbids",
                    image_size);
    }
    if (open_memory_copy(entry, NULL) == GK_OK) return GK_OK;
    return open_temporary_copy(entry, error);
}
