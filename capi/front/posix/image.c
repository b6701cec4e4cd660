/* One runtime for a process and all its forked descendants. macOS can have no second one: on
 * x86-64 every Go runtime keeps its thread's state in the same slot. */
#define _GNU_SOURCE /* glibc's dladdr */
#include <dlfcn.h>
#include <pthread.h>

#include "../unix/unix.h"

#ifdef __linux__ /* POSIX cannot tell the main thread, and macOS has this for it */
#include <sys/syscall.h>
#include <unistd.h>
static int pthread_main_np(void) { return syscall(SYS_gettid) == getpid(); }
#endif

/* A child that is forked from a thread other than the main one may end by returning from that
 * thread. Go's threads would then keep it alive for ever. */
static _Thread_local bool forking_from_thread;
static bool forked_from_thread;

static void before_fork(void) { forking_from_thread = !pthread_main_np(); }

static void after_fork_in_child(void) { forked_from_thread |= forking_from_thread; }

/* The Go library's file as it was when this library was loaded, if there was one. */
static struct stat file;
static bool file_known;

__attribute__((constructor)) static void set_up(void) {
    pthread_atfork(before_fork, NULL, after_fork_in_child);
    file_known = stat(library_path(), &file) == 0;
    Dl_info self; /* Go cannot be unloaded, so this library must stay too */
    if (dladdr(&file, &self)) dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

gk_status image_load(const gk_settings *settings, void **library, gk_error *error) {
    static void *loaded;
    (void)settings;
    if (loaded || forked_from_thread) {
        return fail(error, GK_ERROR_LOAD,
                    CANNOT_LOAD "on this system they cannot run in a child that was forked %s; "
                                "start children with \"spawn\"",
                    loaded ? "after their first call" : "from a thread other than the main one");
    }
    if (file_known && !library_is(&file)) return fail(error, GK_ERROR_LOAD, REPLACED);
    file_known = false; /* if it is damaged, it may be repaired */
    *library = loaded = library_open(library_path(), error);
    return loaded ? GK_OK : GK_ERROR_LOAD;
}
