/* What unix/ shares with linux/ or posix/. */
#ifndef GOKERN_UNIX_H
#define GOKERN_UNIX_H

#include <sys/stat.h>

#include "../system.h"

#pragma GCC visibility push(hidden)

/* ---- unix/library.c ---- */

/* The Go library's absolute path. */
const char *library_path(void);

/* Whether that path still names `file`, as it was. */
bool library_is(const struct stat *file);

/* dlopen, with a message if it returns NULL. */
void *library_open(const char *name, gk_error *error);

/* ---- linux/ or posix/ ---- */

/* Loads an instance of the Go library that this process has not had before. It fails as
 * system_start does. */
gk_status image_load(const gk_settings *settings, void **library, gk_error *error);

#pragma GCC visibility pop

#endif /* GOKERN_UNIX_H */
