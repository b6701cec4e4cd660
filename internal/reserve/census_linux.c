/* The threads of the process, from /proc. Looking takes no descriptor, which the host might
 * close meanwhile. */
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "exit.h"

static bool link_exists(const char *path) {
    char first;
    return readlink(path, &first, 1) >= 0 || errno != ENOENT;
}

bool only_threads_left(int count) {
    /* A thread that has returned has no program any more, and "self" is the main one. */
    if (link_exists("/proc/self/exe") || !link_exists("/proc/thread-self/exe")) return false;
    /* The directory has two links of its own and one for each thread, the ended main one too. */
    struct stat threads;
    return stat("/proc/self/task", &threads) == 0 && threads.st_nlink == (nlink_t)count + 3;
}
