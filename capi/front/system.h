/* The seam between the front and the system. Each port defines these, and no other file of
 * the front names a system.
 *
 *   windows/        one runtime, and no fork or signals
 *   unix/, linux/   a runtime for each forked child, and checks of the process's limits
 *   unix/, posix/   one runtime, on macOS. It builds on Linux too, to be tested there. */
#ifndef GOKERN_SYSTEM_H
#define GOKERN_SYSTEM_H

#include "front.h"

#pragma GCC visibility push(hidden)

/* The lock on the runtime and its settings. No signal handler or cancellation interrupts its
 * holder, and no fork comes while it is held. */
void system_lock(void);
void system_unlock(void);

/* Returns `value`, with as much of the variable as fits, or NULL if that is not set. */
const char *system_variable(const char *name, char *value, size_t size);

/* Starts a Go runtime from the library GK_KERNELS beside this one, and makes its first
 * request. The lock is held. A failure leaves no runtime, and may be tried again. It is
 * GK_ERROR_MEMORY if a limit leaves no room, and otherwise GK_ERROR_LOAD. */
gk_status system_start(const gk_settings *settings, gk_request *first, gk_entry *entry,
                       gk_error *error);

#define CANNOT_LOAD "cannot load gokern's kernels: "

/* The two libraries must be of one build, and this one was loaded long before the other. */
#define REPLACED CANNOT_LOAD "they were replaced after gokern was loaded; restart the program"

#pragma GCC visibility pop

#endif /* GOKERN_SYSTEM_H */
