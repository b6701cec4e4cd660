/* The way into Go, and the functions of gokern.h that take it once. */
#include "fpmode.h"
#include "front.h"

gk_status request(int32_t kind, const void *args, void *result, gk_error *error) {
    gk_entry enter;
    while (!(enter = atomic_load_explicit(&runtime_entry, memory_order_acquire))) {
        gk_status status = runtime_load(error);
        if (status != GK_OK) return status;
    }
    gk_request request = {kind, GK_OK, args, result, error};
    fp_mode caller_mode = fp_use_default();
    enter(&request);
    fp_restore(caller_mode);
    return request.status;
}

int32_t gk_abi_version(void) { return GK_ABI_VERSION; }

gk_status gk_describe_metric(const char *metric, const double *p, gk_metric_info *info,
                             gk_error *error) {
    return request(GK_DESCRIBE_METRIC, &(gk_metric){metric, p}, info, error);
}

gk_status gk_get_info(gk_info *info, gk_error *error) {
    return request(GK_INFO, NULL, info, error);
}

gk_status gk_set_num_threads(int64_t threads, gk_error *error) {
    return runtime_set_threads(threads, error);
}

gk_status gk_get_num_threads(int64_t *threads, gk_error *error) {
    return request(GK_GET_THREADS, NULL, threads, error);
}
