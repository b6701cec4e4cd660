/* The Go library's file. dlopen gives a process one instance of each file, so
 * every runtime after the first is started from a copy. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "linux.h"

/* The file as it was when this library was loaded. A mapping outlives an upgrade of the
 * package and, unlike a descriptor, a process that closes everything. */
static char *image;
static struct stat file;
static bool has_run; /* in this process or an ancestor */

static void *cannot_load(gk_error *error, const char *name) {
    fail(error, GK_ERROR_LOAD, CANNOT_LOAD "%s: %s", name, strerror(errno));
    return NULL;
}

/* Leaves `image` NULL, and sets errno, if it cannot. */
__attribute__((constructor)) static void map_image(void) {
    int fd = open(library_path(), O_RDONLY | O_CLOEXEC);
    if (fd < 0) return;
    void *mapping = MAP_FAILED;
    if (fstat(fd, &file) == 0) mapping = mmap(NULL, file.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (mapping != MAP_FAILED) image = mapping;
    close(fd);
}

static void *open_original(gk_error *error) {
    void *library = library_open(library_path(), error);
    if (!library) { /* if it is damaged, it may be repaired */
        munmap(image, file.st_size);
        image = NULL;
    }
    return library;
}

/* ---- Copies ---- */

static bool write_image(int fd) {
    for (off_t done = 0; done < file.st_size;) {
        ssize_t written = write(fd, image + done, file.st_size - done);
        if (written < 0 && errno != EINTR) return false;
        if (written > 0) done += written;
    }
    return true;
}

/* Fills the empty file `fd`, loads it as `name`, and closes it. */
static void *open_filled(int fd, const char *name, gk_error *error) {
    void *library = write_image(fd) ? library_open(name, error) : cannot_load(error, name);
    close(fd);
    return library;
}

static void *open_memory_copy(void) {
    /* dlopen knows a library by its name too, and an ancestor may have used this
     * descriptor's number. One more "./" for each file makes the name new. */
    static char directory[PATH_MAX - sizeof "-2147483648"] = "/proc/self/fd/";
    if (strlen(directory) + sizeof "./" > sizeof directory) return NULL;
    int fd = memfd_create(GK_KERNELS, MFD_CLOEXEC);
    if (fd < 0) return NULL;
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s%d", strcat(directory, "./"), fd);
    return open_filled(fd, name, NULL);
}

/* For systems without /proc, or that forbid running a memfd. */
static void *open_temporary_copy(gk_error *error) {
    const char *directory = secure_getenv("TMPDIR");
    if (!directory || !*directory) directory = P_tmpdir;
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s/gokern-%u-XXXXXX", directory, runtime_generation);
    int fd = mkostemp(name, O_CLOEXEC);
    if (fd < 0) return cannot_load(error, name);
    void *library = open_filled(fd, name, error);
    unlink(name);
    return library;
}

static void *open_copy(gk_error *error) {
    /* A write beyond this limit raises SIGXFSZ, which ends the process. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < (rlim_t)file.st_size) {
        fail(error, GK_ERROR_LOAD,
             CANNOT_LOAD "a forked child copies them to a file of %zu bytes, which the "
                         "file-size limit (ulimit -f) forbids",
             (size_t)file.st_size);
        return NULL;
    }
    void *library = open_memory_copy();
    return library ? library : open_temporary_copy(error);
}

gk_status image_load(const gk_settings *settings, void **library, gk_error *error) {
    gk_status status = check_limits(settings, error);
    if (status != GK_OK) return status;
    if (!image) map_image();
    if (!image) {
        *library = cannot_load(error, library_path());
    } else {
        *library = !has_run && library_is(&file) ? open_original(error) : open_copy(error);
    }
    if (!*library) return GK_ERROR_LOAD;
    has_run = true;
    return GK_OK;
}
