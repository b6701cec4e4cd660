/* All that the extension needs to know about the operating system. */
#include "core.h"

#if defined(__linux__)

#include <sys/mman.h>
#include <unistd.h>

bool is_first_thread(void) { return PyThread_get_thread_native_id() == (unsigned long)getpid(); }

void advise_huge_pages(void *start, size_t bytes) {
    uintptr_t skip = -(uintptr_t)start % (uintptr_t)sysconf(_SC_PAGESIZE);
    madvise((char *)start + skip, bytes - skip, MADV_HUGEPAGE); /* only advice */
}

#else

#if defined(__APPLE__)
#include <pthread.h>
bool is_first_thread(void) { return pthread_main_np() == 1; }
#else
bool is_first_thread(void) { return false; } /* Windows has no fork */
#endif

void advise_huge_pages(void *Py_UNUSED(start), size_t Py_UNUSED(bytes)) {}

#endif

#if defined(_WIN32)

/* It reads the file, since Windows would not let one that is mapped be replaced. */
PyObject *map_file(PyObject *file, Py_ssize_t Py_UNUSED(size)) {
    PyObject *read = import_from("numpy", "fromfile");
    PyObject *array = read ? PyObject_CallFunction(read, "Os", file, "uint8") : NULL;
    Py_XDECREF(read);
    return array;
}

#else

#include <sys/mman.h>

static void unmap(PyObject *owner) {
    munmap(PyCapsule_GetPointer(owner, NULL), (size_t)PyCapsule_GetContext(owner));
}

/* Python's own mmap keeps a descriptor, and closes it even if that number is by then another file's. */
PyObject *map_file(PyObject *file, Py_ssize_t size) {
    int descriptor = PyObject_AsFileDescriptor(file);
    if (descriptor < 0) return NULL;
    void *bytes = mmap(NULL, (size_t)size, PROT_READ, MAP_SHARED, descriptor, 0);
    if (bytes == MAP_FAILED) return PyErr_SetFromErrno(PyExc_OSError);
    PyObject *owner = PyCapsule_New(bytes, NULL, unmap);
    if (!owner) {
        munmap(bytes, (size_t)size);
        return NULL;
    }
    PyCapsule_SetContext(owner, (void *)size);
    PyObject *array = PyArray_New(&PyArray_Type, 1, &size, NPY_UINT8, NULL, bytes, 0, NPY_ARRAY_CARRAY_RO, NULL);
    if (!array) {
        Py_DECREF(owner);
    } else if (PyArray_SetBaseObject((PyArrayObject *)array, owner) < 0) {
        Py_CLEAR(array);
    }
    return array;
}

#endif
