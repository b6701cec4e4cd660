/* What the C test programs share. `PROGRAM NAME` runs one case, and `PROGRAM`
 * runs them all in one process. A failed check ends the process. */
#ifndef CHECK_H
#define CHECK_H

#define _GNU_SOURCE
#include <gokern.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef _WIN32
#include <windows.h>
#else
#include <sys/mman.h>
#include <sys/wait.h>
#endif

/* ---- Checks ---- */

static _Thread_local gk_error error;
static int report_fd = STDERR_FILENO; /* for a case that closes it */

static inline void check(bool ok, const char *what, const char *file, int line) {
    if (ok) return;
    FILE *report = fdopen(report_fd, "w");
    fprintf(report, "%s:%d: failed: %s\nlast message: %s\n", file, line, what, error.message);
    fflush(report);
    _exit(1);
}

#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)
#define OK(call) CHECK((call) == GK_OK)

/* The call must return `status`, with a message that contains `words`. */
#define FAILS(call, status, words)                                     \
    do {                                                               \
        error.message[0] = '\0';                                       \
        CHECK((call) == (status));                                     \
        CHECK(error.message[0] && strstr(error.message, words) != 0);  \
    } while (0)

/* The bytes at `got` must be those of the listed values. */
#define HOLDS(got, type, ...) \
    CHECK(memcmp(got, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__})) == 0)

/* ---- Arrays and calls ---- */

#define INTS(...) ((int64_t[]){__VA_ARGS__})
#define ARRAY(memory, type, ...)                                   \
    ((gk_array){.data = (memory), .dtype = (type),                 \
                .ndim = sizeof INTS(__VA_ARGS__) / sizeof(int64_t), \
                .shape = INTS(__VA_ARGS__)})

static inline int allocate_workspace(void *workspace, int64_t index, gk_array *array) {
    CHECK(index == GK_WORKSPACE);
    return !(array->data = *(void **)workspace = malloc(array->shape[0]));
}

/* Performs a call whose results exist. */
static inline gk_status perform_into(const gk_context *context, gk_call call,
                                     const gk_array *out) {
    void *workspace = NULL;
    call.out = out;
    call.allocate = allocate_workspace;
    call.host = &workspace;
    gk_status status = gk_perform(context, &call, &error);
    free(workspace);
    return status;
}

static inline gk_status count_all(const gk_context *context, const gk_array *a, int64_t *count) {
    gk_count_nonzero_args args = {.a = a, .naxes = GK_ALL_AXES};
    gk_array out = {.data = count, .dtype = GK_INT64};
    return perform_into(context, gk_count_nonzero_call(&args), &out);
}

/* Starts a count that would take hours, so that only `poll` can end it. */
static inline gk_status count_until(int (*poll)(void *), void *poll_arg) {
    static uint8_t bytes[1 << 18];
    gk_array a = ARRAY(bytes, GK_UINT8, 1 << 16, 1 << 16, 1 << 17);
    a.strides = INTS(1, 1, 1);
    gk_context context = GK_CONTEXT_INIT;
    context.poll = poll;
    context.poll_arg = poll_arg;
    int64_t count;
    return count_all(&context, &a, &count);
}

/* Checks a count that is large enough for the worker threads. */
static inline void check_kernels_work(void) {
    enum { N = 8 << 20, STEP = 4096 };
    uint8_t *bytes = calloc(N, 1);
    CHECK(bytes);
    for (int i = 0; i < N; i += STEP) bytes[i] = 1;
    int64_t count = -1;
    OK(count_all(NULL, &ARRAY(bytes, GK_UINT8, N), &count));
    CHECK(count == N / STEP);
    free(bytes);
}

/* `size` bytes that fault when they are touched. The FRINGE bytes before them do not. */
enum { FRINGE = 1 << 16 }; /* whole pages on any system */
static inline void *forbidden_memory(size_t size) {
#ifdef _WIN32
    char *memory = VirtualAlloc(NULL, FRINGE + size, MEM_RESERVE, PAGE_NOACCESS);
    CHECK(memory && VirtualAlloc(memory, FRINGE, MEM_COMMIT, PAGE_READWRITE));
#else
    char *memory = mmap(NULL, FRINGE + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED && mprotect(memory, FRINGE, PROT_READ | PROT_WRITE) == 0);
#endif
    return memory + FRINGE;
}

/* A copy of the first `size` bytes of a structure, where a read beyond them faults. */
static inline void *cut_short(const void *structure, size_t size) {
    return memcpy((char *)forbidden_memory(FRINGE) - size, structure, size);
}

static inline void check_faults_are_errors(void) {
    enum { N = 8 << 20 };
    int64_t count;
    FAILS(count_all(NULL, &ARRAY(forbidden_memory(N), GK_UINT8, N), &count), GK_ERROR_FAULT, "");
}

/* ---- Children ---- */

#ifndef _WIN32
/* Runs `body` in a forked child, and returns the child's wait status. */
static inline int status_of_child(void (*body)(void)) {
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        body();
        _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    return status;
}

#define IN_CHILD(body) CHECK(status_of_child(body) == 0)
#endif

/* ---- Cases ---- */

static struct {
    const char *name;
    void (*run)(void);
} cases[64];
static size_t case_count;

#define CASE(case_name)                                              \
    static void case_name(void);                                     \
    __attribute__((constructor)) static void add_##case_name(void) { \
        CHECK(case_count < sizeof cases / sizeof *cases);            \
        cases[case_count].name = #case_name;                         \
        cases[case_count++].run = case_name;                         \
    }                                                                \
    static void case_name(void)

int main(int argc, char **argv) {
    int passed = 0;
    for (size_t i = 0; i < case_count; i++) {
        if (argc > 1 && strcmp(argv[1], cases[i].name) != 0) continue;
        cases[i].run();
        passed++;
    }
    CHECK(passed > 0);
    fprintf(fdopen(report_fd, "w"), "%d passed, 0 failed\n", passed);
    return 0;
}

#endif /* CHECK_H */
