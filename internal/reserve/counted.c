//go:build darwin || (linux && gokern_posix)

/* Where nothing is reserved, the runtime's threads are only counted. Apple's linker has no
 * --wrap, so this library has a pthread_create of its own, which no other library sees. */
#define _GNU_SOURCE /* glibc's RTLD_NEXT */
#include <dlfcn.h>

#include "exit.h"

#define QUOTED(text) #text
#define LABEL(prefix, name) __asm__(QUOTED(prefix) name)

typedef int creator(pthread_t *, const pthread_attr_t *, routine, void *);

__attribute__((visibility("hidden"))) creator
    create_counted LABEL(__USER_LABEL_PREFIX__, "pthread_create");

atomic_int thread_count;

int create_counted(pthread_t *thread, const pthread_attr_t *attributes, routine start,
                   void *argument) {
    /* Looked up while the library loads, since dlsym takes the loader's lock. */
    static creator *create;
    if (!create) create = (creator *)dlsym(RTLD_NEXT, "pthread_create");
    int failure = create(thread, attributes, start, argument);
    if (!failure) thread_count++;
    return failure;
}

bool start_small_thread(pthread_t *thread, routine start, void *argument) {
    return create_counted(thread, NULL, start, argument) == 0 && pthread_detach(*thread) == 0;
}
