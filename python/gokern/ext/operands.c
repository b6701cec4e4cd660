/* Viewing arrays: NumPy's through its C API, and those of another library through the
 * methods of the call's gokern._types.Library. */
#include "core.h"

_Static_assert(NPY_MAXDIMS <= GK_MAX_DIMS, "every ndarray must fit in an Operand");

static PyObject *memmap_type, *describe_name;

bool init_operands(void) {
    return (memmap_type = import_from("numpy", "memmap")) &&
           (describe_name = PyUnicode_InternFromString("describe"));
}

static void view_ndarray(Operand *operand) {
    PyArrayObject *array = (PyArrayObject *)operand->object;
    gk_array *view = &operand->view;
    view->data = PyArray_DATA(array);
    view->dtype = dtype_from_descr(PyArray_DESCR(array));
    view->ndim = PyArray_NDIM(array);
    view->itemsize = PyArray_ITEMSIZE(array);
    operand->ambiguous = view->dtype == GK_OPAQUE;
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
    operand->ambiguous = view->dtype == GK_OPAQUE;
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

bool view_operand(const Call *call, Operand *operand) {
    operand->view = (gk_array){.shape = operand->shape, .strides = operand->strides};
    if (!PyArray_Check(operand->object)) return view_foreign(call, operand);
    view_ndarray(operand);
    return true;
}

/* Adds an ndarray, or an array of the call's library, to the call. Steals the
 * reference, which may be the NULL of a failed allocation. */
static const Operand *adopt(Call *call, PyObject *object) {
    if (!object) return NULL;
    Operand *operand = &call->operands[call->noperands++];
    operand->object = object;
    return view_operand(call, operand) ? operand : NULL;
}

bool is_viewable(const Call *call, PyObject *object) {
    return PyArray_CheckExact(object) || (PyObject *)Py_TYPE(object) == memmap_type ||
           (call->library && !PyArray_Check(object));
}

/* Declines all but plain ndarrays and the library's arrays: gokern._dispatch knows
 * which subclasses mean something else, and how to convert the rest. */
static const Operand *take(Call *call, PyObject *object) {
    return is_viewable(call, object) || decline(call) ? adopt(call, Py_NewRef(object)) : NULL;
}

static PyArray_Descr *descr_of(const Operand *operand) {
    return PyArray_DESCR((PyArrayObject *)operand->object);
}

static bool suits(const Operand *operand, Role role) {
    if (!operand->ambiguous) return true;
    if (operand->view.dtype != GK_OPAQUE) return role != ROLE_NUMBERS; /* a time */
    return role == ROLE_COPIED && operand->view.itemsize > 0 &&
           (!PyArray_Check(operand->object) || holds_no_pointers(descr_of(operand)));
}

const Operand *take_input(Call *call, PyObject *object, Role role) {
    const Operand *operand = take(call, object);
    if (!operand) return NULL;
    return suits(operand, role) || decline(call) ? operand : NULL;
}

/* ---- out= and fill_value= ---- */

/* Whether `out` has a dtype that the ABI could mistake for the right one, or not name. */
static int hides_wrong_dtype(const Operand *out, const Operand *like) {
    if (!like) return out->ambiguous;
    if (!out->ambiguous && !like->ambiguous) return false;
    PyObject *found = PyObject_GetAttrString(out->object, "dtype");
    PyObject *wanted = found ? PyObject_GetAttrString(like->object, "dtype") : NULL;
    int differ = wanted ? PyObject_RichCompareBool(found, wanted, Py_NE) : -1;
    Py_XDECREF(found);
    Py_XDECREF(wanted);
    return differ;
}

static void raise_wrong_dtype(const Call *call, const Operand *out, const Operand *like) {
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
}

const Operand *take_out(Call *call, PyObject *object) {
    const Operand *out = take(call, object);
    if (!out) return NULL;
    if (PyArray_Check(object) && !PyArray_ISWRITEABLE((PyArrayObject *)object)) {
        PyErr_Format(PyExc_ValueError, "%s: out is read-only", call->name);
        return NULL;
    }
    int wrong = hides_wrong_dtype(out, call->like);
    if (wrong > 0) raise_wrong_dtype(call, out, call->like);
    return wrong == 0 ? out : NULL;
}

/* A 0-d ndarray that holds `value`, or zero bytes if that is NULL. */
static PyObject *new_element(PyArray_Descr *descr, PyObject *value) {
    Py_INCREF((PyObject *)descr);
    PyObject *element = PyArray_Zeros(0, NULL, descr, 0);
    if (!element || !value) return element;
    if (PyArray_Pack(descr, PyArray_DATA((PyArrayObject *)element), value) < 0) Py_CLEAR(element);
    return element;
}

const void *take_fill_value(Call *call, PyObject *value) {
    static const char zeros[64];
    const Operand *like = call->like;
    bool zero = !value || (PyLong_CheckExact(value) && PyObject_Not(value));
    if (zero && like->view.itemsize <= (int64_t)sizeof zeros) return zeros;

    PyObject *element =
        PyArray_Check(like->object)
            ? new_element(descr_of(like), zero ? NULL : value)
            : PyObject_CallMethod(call->library, "element", "OO", value, like->object);
    if (!element) prefix_error(call->name, "fill_value");
    const Operand *operand = adopt(call, element);
    return operand ? operand->view.data : NULL;
}
