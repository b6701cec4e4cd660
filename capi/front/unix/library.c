/* Where the Go library is. */
#define _GNU_SOURCE /* glibc's dladdr */
#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "unix.h"

/* A constructor makes the first call, because our own path may be relative to a directory that
 * the process will leave. */
const char *library_path(void) {
    static char path[PATH_MAX + sizeof "/" GK_KERNELS];
    if (*path) return path;
    Dl_info self;
    bool found = dladdr(path, &self) && realpath(self.dli_fname, path);
    strcpy(found ? strrchr(path, '/') + 1 : path, GK_KERNELS);
    return path;
}

bool library_is(const struct stat *file) {
    struct stat now;
    return stat(library_path(), &now) == 0 && now.st_dev == file->st_dev &&
           now.st_ino == file->st_ino && now.st_mtime == file->st_mtime;
}

void *library_open(const char *name, gk_error *error) {
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (!library) fail(error, GK_ERROR_LOAD, CANNOT_LOAD "%s", dlerror());
    return library;
}
