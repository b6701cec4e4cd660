//go:build cgo

#include "library.h"

#include <stdio.h>
#include <windows.h>

/* Neither search takes in the working directory or PATH, where anyone could leave a DLL. */
void *library_open_driver(void) {
    return LoadLibraryExA("nvcuda.dll", NULL, LOAD_LIBRARY_SEARCH_SYSTEM32);
}

void *library_open_blas(int version, int search) {
    char name[32];
    snprintf(name, sizeof name, "cublas64_%d.dll", version);
    if (search) return LoadLibraryExA(name, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    HMODULE loaded; /* with a reference, so that it stays */
    return GetModuleHandleExA(0, name, &loaded) ? loaded : NULL;
}

void *library_function(void *library, const char *name) {
    return (void *)GetProcAddress(library, name);
}

const char *library_error(void) {
    return GetLastError() == ERROR_PROC_NOT_FOUND ? "nvcuda.dll is too old"
                                                  : "nvcuda.dll cannot be loaded";
}
