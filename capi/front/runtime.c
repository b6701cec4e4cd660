/* The way into Go. The first request starts a runtime. A forked child has none of its
 * parent's threads, so it never enters the parent's runtime: it starts another. */
#include <errno.h>

#include "fpmode.h"
#include "system.h"

unsigned runtime_generation;

/* The way in for this thread; NULL until the runtime has admitted it. */
static _Thread_local gk_entry thread_entry __attribute__((tls_model("initial-exec")));

/* The system's lock guards the rest. */
static gk_entry runtime_entry;

/* Read once, then handed to every runtime in this process and its descendants. */
static gk_settings settings;
static bool environment_read;

/* Go's verdict on the settings. A refusal is final, since they cannot change. */
static gk_status verdict;
static gk_error refusal;

void runtime_forget(void) {
    runtime_entry = thread_entry = NULL;
    runtime_generation++;
}

static gk_status enter(gk_entry entry, gk_request request) {
    fp_mode caller_mode = fp_use_default();
    entry(&request);
    fp_restore(caller_mode);
    return request.status;
}

/* The runtime has an environment of its own, so C reads the process's. */
static void read_environment(void) {
    static char values[3][256];
    settings.isa = system_variable("GOKERN_ISA", values[0], sizeof *values);
    settings.num_threads = system_variable("GOKERN_NUM_THREADS", values[1], sizeof *values);
    settings.omp_threads = system_variable("OMP_NUM_THREADS", values[2], sizeof *values);
}

static gk_status start(gk_error *error) {
    if (!environment_read) read_environment();
    gk_request configure = {.kind = GK_CONFIGURE, .args = &settings, .error = &refusal};
    gk_entry entry;
    fp_mode caller_mode = fp_use_default();
    gk_status status = system_start(&settings, &configure, &entry, error);
    fp_restore(caller_mode);
    if (status == GK_OK) {
        environment_read = true;
        verdict = configure.status;
        runtime_entry = entry;
    }
    return status;
}

/* Takes the lock, and sets thread_entry or says why it cannot. */
__attribute__((cold, noinline)) static gk_status lock_and_admit(gk_error *error) {
    system_lock();
    if (thread_entry) return GK_OK;
    gk_status status = verdict == GK_OK && !runtime_entry ? start(error) : GK_OK;
    if (verdict != GK_OK) return fail(error, verdict, "%s", refusal.message);
    if (status == GK_OK) {
        status = enter(runtime_entry, (gk_request){.kind = GK_ADMIT_THREAD, .error = error});
    }
    if (status == GK_OK) thread_entry = runtime_entry;
    return status;
}

/* Releases the lock, and reports the status as gokern.h says. */
static gk_status unlock(gk_status status) {
    system_unlock();
    errno = status == GK_ERROR_MEMORY ? ENOMEM : 0;
    return status == GK_ERROR_MEMORY ? GK_ERROR_LOAD : status;
}

gk_status request(int32_t kind, const void *args, void *result, gk_error *error) {
    gk_entry entry;
    while (!(entry = thread_entry)) { /* a signal handler may fork as the lock is released */
        gk_status status = unlock(lock_and_admit(error));
        if (status != GK_OK) return status;
    }
    return enter(entry, (gk_request){kind, GK_OK, args, result, error});
}

gk_status runtime_set_threads(int64_t threads, gk_error *error) {
    gk_status status = lock_and_admit(error);
    gk_request set = {.kind = GK_SET_THREADS, .args = &threads, .error = error};
    if (status == GK_OK) status = enter(thread_entry, set);
    if (status == GK_OK) settings.threads = threads;
    return unlock(status);
}
