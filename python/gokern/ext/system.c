/* All that the extension needs to know about the operating system. */
#include "core.h"

#if defined(__linux__)

#include <sys/mman.h>
#include <unistd.h>

bool is_first_thread(void) { return PyThread_get_thread_native_id() == (unsigned long)getpid(); }

void advise_huge_pages(void *start, size_t bytes) {
    uintptr_t skip = -(uintptr_t)start % (uintptr_t)sysconf(_SC_PAGESIZE);
    madvise((char *)start + skip, bytes - skip, MADV_HUGEPAGE); /* only advice */
}

#else

#if defined(__APPLE__)
#include <pthread.h>
bool is_first_thread(void) { return pthread_main_np() == 1; }
#else
bool is_first_thread(void) { return false; } /* Windows has no fork */
#endif

void advise_huge_pages(void *Py_UNUSED(start), size_t Py_UNUSED(bytes)) {}

#endif
