/* Viewing and allocating arrays: NumPy's through its C API, and those of another
 * library through the methods of the call's gokern._types.Library. */
#include "core.h"

#include <sys/mman.h>
#include <unistd.h>

_Static_assert(NPY_MAXDIMS <= GK_MAX_DIMS, "every ndarray must fit in an Operand");
_Static_assert(sizeof(npy_intp) == sizeof(int64_t), "a planned shape is handed to NumPy as it is");

static PyObject *memmap_type, *describe_name, *empty_name, *max_threads_name;

bool init_operands(void) {
    return (memmap_type = import_from("numpy", "memmap")) &&
           (describe_name = PyUnicode_InternFromString("describe")) &&
           (empty_name = PyUnicode_InternFromString("empty")) &&
           (max_threads_name = PyUnicode_InternFromString("max_threads"));
}

void release_operands(Call *call) {
    while (call->noperands > 0) Py_DECREF(call->operands[--call->noperands].object);
}

bool read_max_threads(const Call *call, int64_t *threads) {
    if (!call->library) return true;
    PyObject *limit = PyObject_CallMethodObjArgs(call->library, max_threads_name, NULL);
    bool ok = limit && read_integer(call->name, "max_threads", limit, threads);
    Py_XDECREF(limit);
    return ok;
}

bool read_stream(const Call *call, void **stream) {
    PyObject *handle = PyObject_CallMethod(call->library, "stream", "i", device_of(call).index);
    if (handle) *stream = PyLong_AsVoidPtr(handle);
    Py_XDECREF(handle);
    return !PyErr_Occurred();
}

/* ---- Viewing ---- */

static void view_ndarray(Operand *operand) {
    PyArrayObject *array = (PyArrayObject *)operand->object;
    gk_array *view = &operand->view;
    view->data = PyArray_DATA(array);
    view->dtype = dtype_from_descr(PyArray_DESCR(array));
    view->ndim = PyArray_NDIM(array);
    view->itemsize = PyArray_ITEMSIZE(array);
    operand->disguised = view->dtype == GK_OPAQUE;
    if (PyArray_ISDATETIME(array)) view->dtype = GK_INT64;
    if (view->dtype != GK_OPAQUE && PyArray_ISBYTESWAPPED(array)) view->flags = GK_BYTESWAPPED;
    for (int i = 0; i < view->ndim; i++) {
        operand->shape[i] = PyArray_DIM(array, i);
        operand->strides[i] = PyArray_STRIDE(array, i);
    }
}

/* Stores the first `count` integers of a tuple, each multiplied by `scale`. */
static bool read_tuple(PyObject *tuple, int count, int64_t scale, int64_t *result) {
    for (int i = 0; i < count; i++) {
        PyObject *item = PyTuple_GetItem(tuple, i);
        int64_t value = item ? PyLong_AsLongLong(item) : -1;
        if (value == -1 && PyErr_Occurred()) return false;
        result[i] = stride_in_bytes(value, scale);
    }
    return true;
}

static bool read_description(const Call *call, PyObject *description, Operand *operand) {
    unsigned long long address;
    long long itemsize;
    PyObject *shape, *strides;
    int device;
    gk_array *view = &operand->view;
    if (!PyArg_ParseTuple(description, "KiLO!O!i", &address, &view->dtype, &itemsize, &PyTuple_Type,
                          &shape, &PyTuple_Type, &strides, &device)) {
        return false;
    }
    Py_ssize_t ndim = PyTuple_Size(shape);
    if (ndim > GK_MAX_DIMS) {
        PyErr_Format(PyExc_ValueError, "%s: an array has %zd dimensions, and the limit is %d",
                     call->name, ndim, GK_MAX_DIMS);
        return false;
    }
    view->data = (void *)(uintptr_t)address;
    view->ndim = (int32_t)ndim;
    view->itemsize = itemsize;
    if (device >= 0) view->device = (gk_device){GK_DEVICE_CUDA, device};
    operand->disguised = view->dtype == GK_OPAQUE;
    return read_tuple(shape, view->ndim, 1, operand->shape) &&
           read_tuple(strides, view->ndim, itemsize, operand->strides);
}

static bool view_foreign(const Call *call, Operand *operand) {
    if (view_exchanged(operand)) return true;
    PyObject *description =
        PyObject_CallMethodObjArgs(call->library, describe_name, operand->object, NULL);
    if (!description) return false;
    bool ok = read_description(call, description, operand);
    Py_DECREF(description);
    return ok;
}

/* Adds an ndarray, or an array of the call's library, to the call. Steals the
 * reference, which may be the NULL of a failed allocation. */
static const Operand *adopt(Call *call, PyObject *object) {
    if (!object) return NULL;
    Operand *operand = &call->operands[call->noperands++];
    operand->object = object;
    operand->view = (gk_array){.shape = operand->shape, .strides = operand->strides};
    if (!PyArray_Check(object)) return view_foreign(call, operand) ? operand : NULL;
    view_ndarray(operand);
    return operand;
}

/* Declines all but plain ndarrays and the library's arrays: gokern._dispatch knows
 * which subclasses mean something else, and how to convert the rest. */
static const Operand *take(Call *call, PyObject *object) {
    bool known = PyArray_CheckExact(object) || (PyObject *)Py_TYPE(object) == memmap_type ||
                 (call->library && !PyArray_Check(object));
    return known ? adopt(call, Py_NewRef(object)) : decline(call);
}

static PyArray_Descr *descr_of(const Operand *operand) {
    return PyArray_DESCR((PyArrayObject *)operand->object);
}

static bool suits(const Operand *operand, Role role) {
    if (!operand->disguised) return true;
    if (operand->view.dtype != GK_OPAQUE) return role != ROLE_COMPUTE;
    return role == ROLE_COPY && operand->view.itemsize > 0 &&
           (!PyArray_Check(operand->object) || holds_no_pointers(descr_of(operand)));
}

const Operand *take_input(Call *call, PyObject *object, Role role) {
    const Operand *operand = take(call, object);
    if (!operand) return NULL;
    return suits(operand, role) ? operand : decline(call);
}

/* NumPy indexes with a mask's plain data, whatever its class. One whose dtype has no
 * kernel is made bool, so that the array under it still gets the kernels. */
const Operand *take_mask(Call *call, PyObject *object) {
    if (!PyArray_Check(object)) return take_input(call, object, ROLE_TEST);
    const Operand *mask = adopt(call, Py_NewRef(object));
    if (suits(mask, ROLE_TEST)) return mask;
    int requirements = NPY_ARRAY_FORCECAST | NPY_ARRAY_ENSUREARRAY;
    PyObject *truth = PyArray_FROM_OTF(object, NPY_BOOL, requirements);
    if (!truth) blame(call->name, "mask");
    return adopt(call, truth);
}

/* ---- out= and fill_value= ---- */

/* Whether `out` has a dtype that the ABI could mistake for the right one, or not name. */
static int hides_wrong_dtype(const Operand *out, const Operand *like) {
    if (!like) return out->disguised;
    if (!out->disguised && !like->disguised) return false;
    PyObject *found = PyObject_GetAttrString(out->object, "dtype");
    PyObject *wanted = found ? PyObject_GetAttrString(like->object, "dtype") : NULL;
    int differ = wanted ? PyObject_RichCompareBool(found, wanted, Py_NE) : -1;
    Py_XDECREF(found);
    Py_XDECREF(wanted);
    return differ;
}

static bool raise_wrong_dtype(const Call *call, const Operand *out, const Operand *like) {
    PyObject *found = PyObject_GetAttrString(out->object, "dtype");
    PyObject *wanted = found && like ? PyObject_GetAttrString(like->object, "dtype") : NULL;
    if (wanted) {
        PyErr_Format(PyExc_TypeError, "%s: out is %S, but the result is %S", call->name, found,
                     wanted);
    } else if (found && !like) {
        PyErr_Format(PyExc_TypeError, "%s: out is %S, which these inputs cannot give", call->name,
                     found);
    }
    Py_XDECREF(found);
    Py_XDECREF(wanted);
    return false;
}

bool take_out(Call *call, PyObject *object, const Operand *like, const Operand **out) {
    *out = NULL;
    if (!is_given(object)) return true;
    if (!(*out = take(call, object))) return false;
    if (PyArray_Check(object) && !PyArray_ISWRITEABLE((PyArrayObject *)object)) {
        PyErr_Format(PyExc_ValueError, "%s: out is read-only", call->name);
        return false;
    }
    int wrong = hides_wrong_dtype(*out, like);
    return wrong > 0 ? raise_wrong_dtype(call, *out, like) : wrong == 0;
}

/* A 0-d ndarray that holds `value`, or zero bytes if that is NULL. */
static PyObject *new_element(PyArray_Descr *descr, PyObject *value) {
    Py_INCREF((PyObject *)descr);
    PyObject *element = PyArray_Zeros(0, NULL, descr, 0);
    if (!element || !value) return element;
    if (PyArray_Pack(descr, PyArray_DATA((PyArrayObject *)element), value) < 0) Py_CLEAR(element);
    return element;
}

const void *take_fill_value(Call *call, PyObject *value, const Operand *like) {
    static const char zeros[64];
    bool zero = !value || (PyLong_CheckExact(value) && PyObject_Not(value));
    if (zero && like->view.itemsize <= (int64_t)sizeof zeros) return zeros;

    PyObject *element =
        PyArray_Check(like->object)
            ? new_element(descr_of(like), zero ? NULL : value)
            : PyObject_CallMethod(call->library, "element", "OO", value, like->object);
    if (!element) blame(call->name, "fill_value");
    const Operand *operand = adopt(call, element);
    return operand ? operand->view.data : NULL;
}

/* ---- Allocating ---- */

static PyObject *as_tuple(const int64_t *values, int count) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *value = PyLong_FromLongLong(values[i]);
        if (!value || PyTuple_SetItem(tuple, i, value) < 0) Py_CLEAR(tuple);
    }
    return tuple;
}

PyObject *shape_as_tuple(const gk_plan *plan) { return as_tuple(plan->shape, plan->ndim); }

/* The strides, in elements, of a dense array of the planned shape. */
static PyObject *strides_as_tuple(const gk_plan *plan, bool fortran_order) {
    int64_t strides[GK_MAX_DIMS];
    uint64_t stride = 1; /* may wrap, if the array is empty */
    for (int i = 0; i < plan->ndim; i++) {
        int axis = fortran_order ? i : plan->ndim - 1 - i;
        strides[axis] = (int64_t)(stride & INT64_MAX);
        if (plan->shape[axis] > 0) stride *= (uint64_t)plan->shape[axis];
    }
    return as_tuple(strides, plan->ndim);
}

static PyObject *new_foreign(const Call *call, const gk_plan *plan, gk_dtype dtype,
                             const Operand *like, bool fortran_order) {
    PyObject *shape = shape_as_tuple(plan);
    PyObject *strides = shape ? strides_as_tuple(plan, fortran_order) : NULL;
    PyObject *code = strides ? PyLong_FromLong(dtype) : NULL;
    long index = device_of(call).type == GK_DEVICE_CPU ? -1 : device_of(call).index;
    PyObject *device = code ? PyLong_FromLong(index) : NULL;
    PyObject *array =
        device ? PyObject_CallMethodObjArgs(call->library, empty_name, shape, strides, code,
                                            like ? like->object : Py_None, device, NULL)
               : NULL;
    Py_XDECREF(device);
    Py_XDECREF(shape);
    Py_XDECREF(strides);
    Py_XDECREF(code);
    return array;
}

/* From this size NumPy asks for huge pages. PyTorch never does, and faults then take longer
 * than the kernel. */
#define HUGE_RESULT_BYTES (4 << 20)

static const Operand *with_huge_pages(const Operand *result) {
    if (!result || result->view.device.type != GK_DEVICE_CPU) return result;
    uintptr_t bytes = (uintptr_t)result->view.itemsize;
    for (int i = 0; i < result->view.ndim; i++) bytes *= (uintptr_t)result->shape[i];
    if (bytes < HUGE_RESULT_BYTES) return result;
    uintptr_t skip = -(uintptr_t)result->view.data % (uintptr_t)sysconf(_SC_PAGESIZE);
    madvise((char *)result->view.data + skip, bytes - skip, MADV_HUGEPAGE); /* only advice */
    return result;
}

const Operand *allocate(Call *call, const gk_plan *plan, gk_dtype dtype, const Operand *like,
                        bool fortran_order) {
    if (call->library) {
        return with_huge_pages(adopt(call, new_foreign(call, plan, dtype, like, fortran_order)));
    }

    PyArray_Descr *descr =
        like ? (PyArray_Descr *)Py_NewRef((PyObject *)descr_of(like)) : descr_from_dtype(dtype);
    if (!descr) return NULL;
    return adopt(call, PyArray_NewFromDescr(&PyArray_Type, descr, plan->ndim,
                                            (const npy_intp *)plan->shape, NULL, NULL,
                                            fortran_order, NULL));
}
