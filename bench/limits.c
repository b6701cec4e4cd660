/* Measures the machine without gokern: `limits THREADS` prints the bytes per
 * second that it reads from memory, and its float32 flops per second on vectors
 * of VECTOR_BYTES. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#ifndef VECTOR_BYTES
#define VECTOR_BYTES 16
#endif

#if VECTOR_BYTES == 4
typedef float floats;
#else
typedef float floats __attribute__((vector_size(VECTOR_BYTES)));
#endif

/* Bandwidth is the machine's whichever kernels run, so read with the widest loads. */
#if defined __AVX512F__
typedef uint64_t words __attribute__((vector_size(64)));
#elif defined __AVX2__
typedef uint64_t words __attribute__((vector_size(32)));
#else
typedef uint64_t words __attribute__((vector_size(16)));
#endif

enum {
    MAX_THREADS = 1024,
    LINE = 64,
    HUGE_PAGE = 2 << 20,
    BUFFER_BYTES = 1 << 30, /* beyond any cache */
    READ_ROUNDS = 3,
    FMA_ROUNDS = 80, /* half a second: a shared host can be slow for tenths at a time */
    FMA_STEPS = 4000000,
/* Independent sums: more than latency times pipes, and few enough to stay in registers. */
#if defined __aarch64__
    CHAINS = 24,
#else
    CHAINS = 12,
#endif
};

struct task {
    char *data;
    size_t bytes;
    size_t streams;  /* places read in step, for the hardware prefetcher to follow */
    size_t prefetch; /* bytes ahead, or 0 */
    uint64_t sink;   /* keeps the compiler from dropping the work */
};

static void *touch(void *arg) {
    struct task *task = arg;
    memset(task->data, 1, task->bytes);
    return NULL;
}

static void *read_streams(void *arg) {
    struct task *task = arg;
    const size_t streams = task->streams, prefetch = task->prefetch;
    /* Three lines short of an even split, lest all the streams share a cache set. */
    const size_t length = (task->bytes / streams / LINE - 3) * LINE;
    words seen = {0};
    for (size_t offset = 0; offset < length; offset += LINE) {
        for (size_t stream = 0; stream < streams; stream++) {
            const words *line = (const words *)(task->data + stream * length + offset);
            if (prefetch)
                __builtin_prefetch((const char *)line + prefetch);
#pragma GCC unroll 4
            for (size_t i = 0; i < LINE / sizeof(words); i++)
                seen |= line[i];
        }
    }
    for (size_t i = 0; i < sizeof seen / sizeof seen[0]; i++)
        task->sink |= seen[i];
    return NULL;
}

static void *multiply_add(void *unused) {
    static volatile float unknown = 0.5f;
    const floats zero = {0}, half = zero + unknown;
    floats sums[CHAINS], total = zero;
#pragma GCC unroll 32
    for (int i = 0; i < CHAINS; i++)
        sums[i] = half + (float)i;
    for (int step = 0; step < FMA_STEPS; step++) {
#pragma GCC unroll 32
        for (int i = 0; i < CHAINS; i++)
            sums[i] = sums[i] * half + half;
    }
#pragma GCC unroll 32
    for (int i = 0; i < CHAINS; i++)
        total += sums[i];
    volatile floats kept = total;
    (void)kept;
    return unused;
}

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (double)t.tv_sec + (double)t.tv_nsec * 1e-9;
}

/* The least time, over some rounds, in which a thread per task does the work. */
static double best_seconds(void *(*work)(void *), struct task *tasks, int threads, int rounds) {
    double best = 1e9;
    while (rounds--) {
        pthread_t ids[MAX_THREADS];
        const double start = now();
        for (int i = 1; i < threads; i++) {
            const int error = pthread_create(&ids[i], NULL, work, &tasks[i]);
            if (error) {
                fprintf(stderr, "limits: cannot start a thread: %s\n", strerror(error));
                exit(1);
            }
        }
        work(&tasks[0]);
        for (int i = 1; i < threads; i++)
            pthread_join(ids[i], NULL);
        const double seconds = now() - start;
        if (seconds < best)
            best = seconds;
    }
    return best;
}

static double bandwidth(struct task *tasks, int threads) {
    char *buffer = aligned_alloc(HUGE_PAGE, BUFFER_BYTES + HUGE_PAGE); /* room to prefetch */
    if (!buffer) {
        perror("limits");
        exit(1);
    }
    madvise(buffer, BUFFER_BYTES, MADV_HUGEPAGE); /* as NumPy does for large arrays */
    const size_t share = (size_t)(BUFFER_BYTES / threads / LINE * LINE);
    for (int i = 0; i < threads; i++)
        tasks[i] = (struct task){.data = buffer + (size_t)i * share, .bytes = share};
    best_seconds(touch, tasks, threads, 1);

    double best = 0;
    for (size_t streams = 1; streams <= 8; streams *= 2) {
        for (size_t prefetch = 0; prefetch <= 2048; prefetch += 1024) {
            for (int i = 0; i < threads; i++) {
                tasks[i].streams = streams;
                tasks[i].prefetch = prefetch;
            }
            const double seconds = best_seconds(read_streams, tasks, threads, READ_ROUNDS);
            if (BUFFER_BYTES / seconds > best)
                best = BUFFER_BYTES / seconds;
        }
    }
    free(buffer);
    return best;
}

static double peak(struct task *tasks, int threads) {
    const double flops = 2.0 * (sizeof(floats) / sizeof(float)) * CHAINS * FMA_STEPS * threads;
    return flops / best_seconds(multiply_add, tasks, threads, FMA_ROUNDS);
}

int main(int argc, char **argv) {
    static struct task tasks[MAX_THREADS];
    const int threads = argc == 2 ? atoi(argv[1]) : 0;
    if (threads < 1 || threads > MAX_THREADS) {
        fprintf(stderr, "usage: limits THREADS (1 to %d)\n", MAX_THREADS);
        return 2;
    }
    printf("%.0f\n", bandwidth(tasks, threads));
    printf("%.0f\n", peak(tasks, threads));
    return 0;
}
