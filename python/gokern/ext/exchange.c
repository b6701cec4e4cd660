/* Viewing an array through DLPack's C exchange table, which its type may publish (PyTorch's
 * does). That takes a tenth of the time of a Library's `describe`, and links nothing. */
#include "core.h"

/* The parts of DLPack's ABI, major version 1, that this file reads. */

typedef struct {
    void *data;
    int32_t device_type, device_index;
    int32_t ndim;
    uint8_t kind, bits;
    uint16_t lanes;
    const int64_t *shape, *strides;
    uint64_t byte_offset;
} Description;

typedef struct {
    uint32_t major, minor;
    const void *earlier_table;
    void (*allocate)(void), (*export_owned)(void), (*import_owned)(void);
    int (*describe)(void *object, Description *description); /* may be NULL */
} Table;

enum { DLPACK_CPU = 1 };

/* The table of `type`, or NULL. */
static const Table *find_table(PyObject *type) {
    PyObject *capsule = PyObject_GetAttrString(type, "__dlpack_c_exchange_api__");
    const Table *table = capsule ? PyCapsule_GetPointer(capsule, "dlpack_exchange_api") : NULL;
    Py_XDECREF(capsule);
    PyErr_Clear();
    return table && table->major == 1 && table->describe ? table : NULL;
}

/* A table lives as long as the process, so the last is kept. */
static struct Entry {
    PyObject *type; /* a strong reference */
    const Table *table;
} last;

/* No Python code may run between these two. */
#ifdef Py_GIL_DISABLED
static PyMutex mutex;
static void lock_last(void) { PyMutex_Lock(&mutex); }
static void unlock_last(void) { PyMutex_Unlock(&mutex); }
#else
static void lock_last(void) {}
static void unlock_last(void) {}
#endif

static const Table *table_of(PyObject *type) {
    lock_last();
    struct Entry entry = last;
    unlock_last();
    if (entry.type == type) return entry.table;

    entry = (struct Entry){Py_NewRef(type), find_table(type)};
    lock_last();
    PyObject *previous = last.type;
    last = entry;
    unlock_last();
    Py_XDECREF(previous);
    return entry.table;
}

bool view_exchanged(Operand *operand) {
    const Table *table = table_of((PyObject *)Py_TYPE(operand->object));
    Description found;
    if (!table) return false;
    if (table->describe(operand->object, &found) != 0) {
        PyErr_Clear();
        return false;
    }
    gk_dtype dtype = found.lanes == 1 ? dtype_from_dlpack(found.kind, found.bits) : GK_OPAQUE;
    if (dtype == GK_OPAQUE || found.device_type != DLPACK_CPU || found.ndim > GK_MAX_DIMS ||
        (found.ndim > 0 && !found.strides)) {
        return false;
    }
    gk_array *view = &operand->view;
    view->data = (void *)((uintptr_t)found.data + found.byte_offset);
    view->dtype = dtype;
    view->ndim = found.ndim;
    view->itemsize = found.bits / 8;
    operand->ambiguous = false;
    for (int i = 0; i < found.ndim; i++) {
        operand->shape[i] = found.shape[i];
        operand->strides[i] = stride_in_bytes(found.strides[i], view->itemsize);
    }
    return true;
}
