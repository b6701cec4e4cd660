/* Address space for a runtime that has met `ulimit -v`. The limit fails every mmap, even
 * one that replaces a mapping, but it does not apply to mprotect. */
#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "reserve.h"

void *__real_mmap(void *address, size_t bytes, int protection, int flags, int fd, off_t offset);

/* Go's heap starts anywhere in an arena of 64 MB, and asks for twice that to align a second
 * one. The rest is for its tables, and for stacks. */
enum { RESERVE_BYTES = 192 << 20 };

static char *reserve;
static atomic_size_t taken;

static void *map_inaccessible(size_t bytes) {
    void *memory =
        __real_mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

/* The priority puts it before the constructor that starts the runtime. */
__attribute__((constructor(101))) static void set_aside(void) {
    reserve = map_inaccessible(RESERVE_BYTES);
}

bool reserve_fits(size_t bytes) {
    void *trial = map_inaccessible(bytes);
    return trial && munmap(trial, bytes) == 0;
}

void *reserve_take(size_t bytes, int protection) {
    size_t page = sysconf(_SC_PAGESIZE), start = taken;
    if (!reserve || bytes > RESERVE_BYTES) return NULL;
    bytes = (bytes + page - 1) / page * page;
    do {
        if (bytes > RESERVE_BYTES - start) return NULL;
    } while (!atomic_compare_exchange_weak(&taken, &start, start + bytes));
    return mprotect(reserve + start, bytes, protection) == 0 ? reserve + start : NULL;
}

WRAPPER void *__wrap_mmap(void *address, size_t bytes, int protection, int flags, int fd,
                          off_t offset) {
    void *memory = __real_mmap(address, bytes, protection, flags, fd, offset);
    if (memory != MAP_FAILED || errno != ENOMEM || !(flags & MAP_ANONYMOUS)) return memory;

    /* Go maps at a fixed address to use what it has reserved. Any other address is a hint,
     * and when its hints have failed it asks again without one. */
    if (flags & MAP_FIXED) {
        if (mprotect(address, bytes, protection) == 0) return address;
    } else if (!address && (memory = reserve_take(bytes, protection))) {
        return memory;
    }
    errno = ENOMEM;
    return MAP_FAILED;
}
