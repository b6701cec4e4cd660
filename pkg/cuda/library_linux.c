//go:build cgo

#include "library.h"

#include <dlfcn.h>
#include <stdio.h>

void *library_open_driver(void) { return dlopen("libcuda.so.1", RTLD_NOW); }

void *library_open_blas(int version, int search) {
    char name[32];
    snprintf(name, sizeof name, "libcublas.so.%d", version);
    return dlopen(name, search ? RTLD_NOW : RTLD_NOW | RTLD_NOLOAD);
}

void *library_function(void *library, const char *name) { return dlsym(library, name); }

const char *library_error(void) { return dlerror(); }
