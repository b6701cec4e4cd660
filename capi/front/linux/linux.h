/* What the files of linux/ share. */
#ifndef GOKERN_LINUX_H
#define GOKERN_LINUX_H

#include "../unix/unix.h"

/* Fails with GK_ERROR_MEMORY if a limit of the process leaves no room for a runtime. */
__attribute__((visibility("hidden"))) gk_status check_limits(const gk_settings *settings,
                                                             gk_error *error);

#endif /* GOKERN_LINUX_H */
