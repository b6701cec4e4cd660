/* The private door between the C front (libgokern.so) and the Go library
 * (libgokern_go.so). The two ship together, so it has no version. */
#ifndef GOKERN_ENTRY_H
#define GOKERN_ENTRY_H

#include "gokern.h"

/* The kinds of gk_request. */
enum {
    GK_STEP,            /* result: gk_step */
    GK_WAIT,            /* result: a gk_step that is detached; returns within 50 ms */
    GK_CANCEL,          /* likewise, but stops it, and returns when it has stopped */
    GK_CONFIGURE,       /* args: gk_settings. A runtime's first request. */
    GK_ADMIT_THREAD,    /* Each thread's first request, after that one. */
    GK_SET_THREADS,     /* args: int64_t */
    GK_GET_THREADS,     /* result: int64_t */
    GK_INFO,            /* result: gk_info */
    GK_DESCRIBE_METRIC, /* args: gk_metric; result: gk_metric_info */
    GK_HELP             /* args: gk_lent_thread */
};

/* A runtime has a thread for each of its processors, and GK_RUNTIME_THREADS more. Three
 * of those have fixed jobs. The rest stand in for threads that lose their core on the way to
 * being idle, of which a loaded machine had two at a time. */
enum { GK_RUNTIME_THREADS = 8 };

/* The environment as the front read it, NULL where unset. Go gives the values
 * their meaning and rejects the bad ones. */
typedef struct gk_settings {
    const char *isa;         /* GOKERN_ISA */
    const char *num_threads; /* GOKERN_NUM_THREADS */
    const char *omp_threads; /* OMP_NUM_THREADS */
    int64_t threads;         /* the last gk_set_num_threads, which overrides those; or 0 */
} gk_settings;

typedef struct gk_metric {
    const char *name;
    const double *p;
} gk_metric;

/* A lent thread's place in a job. */
typedef struct gk_lent_thread {
    uintptr_t job;
    int64_t index;
} gk_lent_thread;

/* Costs, in nanoseconds. A small call holds on to its caller's locks: Python's takes 5 ms
 * to win back from a busy thread. A long one, whose cost is that of each of its threads,
 * hides the tens of microseconds that it takes to hand work to another thread. */
enum { GK_SMALL_COST = 5000, GK_LONG_COST = 3000000 };

/* Bits of gk_step.todo. Every step plans first. */
enum {
    GK_COUNT = 1,
    GK_RUN = 2,
    GK_IF_SMALL = 4, /* do the rest only if the call is small, and as far as `buffer` has room */
    GK_DETACH = 8,   /* if the call is long, leave the rest to another thread and return */
    GK_NEW_RESULTS = 16 /* `out` has come from the allocator */
};

/* A result as it is planned. It has no pointer: when Go stores one, the collector marks what
 * was there before, and this is uninitialised. */
typedef struct gk_outline {
    gk_dtype dtype;
    int32_t ndim;
    int64_t itemsize, flags, bytes;
    int64_t offset;    /* where it is in the buffer, or -1 */
    int64_t scan_axis; /* or -1 */
    int64_t shape[GK_MAX_DIMS], strides[GK_MAX_DIMS];
} gk_outline;

/* One entry's worth of a call. Go keeps nothing between the steps of a call, unless it
 * detaches one, and then it keeps no pointer to this or to the arguments' structures. */
typedef struct gk_step {
    const gk_context *context;
    int64_t op;
    const void *args;
    size_t args_size;
    const gk_array *out;
    void *buffer; /* for the workspace, and then for the results unless there is an `out` */
    size_t buffer_bytes;
    void (*help)(void *job, int64_t index); /* what context.lend calls; it makes a GK_HELP */

    int32_t todo; /* Go clears GK_COUNT and GK_RUN when it has done them */

    /* Set by Go: */
    int32_t results;
    uintptr_t detached; /* not 0 while another thread is at work */
    int64_t count, workspace_bytes, cost;
    gk_device device;
    gk_outline outlines[GK_MAX_RESULTS];
} gk_step;

/* Go checks all that a request points to. */
typedef struct gk_request {
    int32_t kind;
    gk_status status; /* set by Go */
    const void *args;
    void *result;
    gk_error *error;
} gk_request;

/* The Go library's way in. */
#define GK_ENTRY_NAME "gokern_enter"
typedef void (*gk_entry)(gk_request *request);

#endif /* GOKERN_ENTRY_H */
