/* The functions of gokern.h that are one request each. */
#include "front.h"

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
