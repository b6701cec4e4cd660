//go:build cgo

#include "library.h"

#include <stddef.h>

void *library_open_driver(void) { return NULL; }

void *library_open_blas(int version, int search) { return (void)version, (void)search, NULL; }

void *library_function(void *library, const char *name) { return (void)library, (void)name, NULL; }

const char *library_error(void) { return "macOS has no CUDA"; }
