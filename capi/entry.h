/* The private door between the C front (libgokern.so) and the Go library
 * (libgokern_go.so). The two ship together, so it has no version. */
#ifndef GOKERN_ENTRY_H
#define GOKERN_ENTRY_H

#include "gokern.h"

enum {
    GK_OP_CONFIGURE,   /* args: gk_settings. A runtime's first call. */
    GK_OP_SET_THREADS, /* args: int64_t */
    GK_OP_GET_THREADS, /* result: int64_t */
    GK_OP_INFO,        /* result: gk_info */
    GK_OP_SCAN,        /* args: gk_array; result: int64_t */
    GK_OP_COUNT_NONZERO,
    GK_OP_NONZERO,
    GK_OP_BOOLEAN_MASK,
    GK_OP_BOOLEAN_SCATTER,
    GK_OP_CDIST,
    GK_OP_CDIST_GRADIENT,
    GK_OP_NEAREST,
    GK_OP_BATCHED_MATMUL,
    GK_OP_PLAN = 256 /* added to an operation for its plan call; result: gk_plan */
};

/* A runtime starts with a thread for each of its processors, up to GK_RESERVED_PROCESSORS, and
 * GK_RUNTIME_THREADS more. Three of those have fixed jobs. The rest stand in for threads that
 * lose their core on the way to being idle, of which a loaded machine had two at a time. */
enum { GK_RUNTIME_THREADS = 8, GK_RESERVED_PROCESSORS = 8 };

/* The environment as the front read it, NULL where unset. Go gives the values
 * their meaning and rejects the bad ones. */
typedef struct gk_settings {
    const char *isa;         /* GOKERN_ISA */
    const char *num_threads; /* GOKERN_NUM_THREADS */
    const char *omp_threads; /* OMP_NUM_THREADS */
    int64_t threads;         /* the last gk_set_num_threads, which overrides those; or 0 */
} gk_settings;

/* One public call's parameters, unchecked: Go checks them all. */
typedef struct gk_call {
    int32_t op;
    gk_status status; /* set by Go */
    const gk_context *context;
    const void *args;
    const gk_array *out;
    void *result;
    gk_error *error;
} gk_call;

/* The Go library's one export. */
#define GK_ENTRY_NAME "gokern_enter"
typedef void (*gk_entry)(gk_call *call);

#endif /* GOKERN_ENTRY_H */
