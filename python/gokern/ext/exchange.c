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
enum { INT = 0, UINT = 1, FLOAT = 2, BFLOAT = 4, COMPLEX = 5, BOOL = 6 };

static const struct {
    uint8_t kind, bits;
} formats[GK_OPAQUE] = {
    [GK_BOOL] = {BOOL, 8},          [GK_INT8] = {INT, 8},           [GK_INT16] = {INT, 16},
    [GK_INT32] = {INT, 32},         [GK_INT64] = {INT, 64},         [GK_UINT8] = {UINT, 8},
    [GK_UINT16] = {UINT, 16},       [GK_UINT32] = {UINT, 32},       [GK_UINT64] = {UINT, 64},
    [GK_FLOAT16] = {FLOAT, 16},     [GK_BFLOAT16] = {BFLOAT, 16},   [GK_FLOAT32] = {FLOAT, 32},
    [GK_FLOAT64] = {FLOAT, 64},     [GK_COMPLEX64] = {COMPLEX, 64}, [GK_COMPLEX128] = {COMPLEX, 128},
};

static gk_dtype dtype_of(const Description *description) {
    if (description->lanes != 1) return GK_OPAQUE;
    gk_dtype dtype = GK_BOOL;
    while (dtype < GK_OPAQUE && (formats[dtype].kind != description->kind ||
                                 formats[dtype].bits != description->bits)) {
        dtype++;
    }
    return dtype;
}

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
    gk_dtype dtype = dtype_of(&found);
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
