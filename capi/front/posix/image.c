/* One runtime for a process and all its forked descendants. macOS can have no second one: on
 * x86-64 every Go runtime keeps its thread's state in the same slot. */
#define _GNU_SOURCE /* glibc's dladdr */
#include <dlfcn.h>

#include "../unix/unix.h"

/* The Go library's file as it was when this library was loaded, if there was one. */
static struct stat file;
static bool file_known;

__attribute__((constructor)) static void set_up(void) {
    file_known = stat(library_path(), &file) == 0;
    Dl_info self; /* Go cannot be unloaded, so this library must stay too */
    if (dladdr(&file, &self)) dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

gk_status image_load(const gk_settings *settings, void **library, gk_error *error) {
    static void *loaded;
    (void)settings;
    if (loaded) {
        return fail(error, GK_ERROR_LOAD,
                    CANNOT_LOAD "on this system they cannot run in a child that was forked after "
                                "their first call; start children with \"spawn\"");
    }
    if (file_known && !library_is(&file)) return fail(error, GK_ERROR_LOAD, REPLACED);
    file_known = false; /* if it is damaged, it may be repaired */
    *library = loaded = library_open(library_path(), error);
    return loaded ? GK_OK : GK_ERROR_LOAD;
}
