/* A process ends with the host's last thread. Each case needs a process of its own. */
#include "check.h"

#include <pthread.h>

static void exit_42(void) { _exit(42); }

static void *only_stay(void *arg) {
    usleep(200000); /* time enough for an exit that comes too soon */
    CHECK(atexit(exit_42) == 0);
    return arg;
}

static void *work_and_stay(void *arg) {
    check_kernels_work();
    return only_stay(arg);
}

static void *only_work(void *arg) {
    check_kernels_work();
    return arg;
}

static void *(*main_part)(void *), *(*other_part)(void *);

static void play_both_parts(void) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, other_part, NULL) == 0);
    pthread_exit(main_part ? main_part(NULL) : NULL);
}

static void check_both_end(void *(*on_main)(void *), void *(*on_other)(void *)) {
    main_part = on_main, other_part = on_other;
    int status = status_of_child(play_both_parts);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 42);
}

static void check_all_end(void) {
    check_both_end(NULL, work_and_stay);
    check_both_end(only_work, only_stay);
    check_both_end(only_stay, only_work);
}

CASE(with_the_first_runtime) { check_all_end(); }

CASE(with_a_second_runtime) {
    check_kernels_work();
    check_all_end();
}
