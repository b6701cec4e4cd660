/* The threads of the process, from the kernel. It counts the main one only until that ends. */
#include <libproc.h>
#include <unistd.h>

#include "exit.h"

bool only_threads_left(int count) {
    struct proc_taskinfo task;
    int size = sizeof task;
    return proc_pidinfo(getpid(), PROC_PIDTASKINFO, 0, &task, size) == size &&
           task.pti_threadnum == count;
}
