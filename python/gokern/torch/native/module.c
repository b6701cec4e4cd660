/* The module: the eager call of each operator, and the installing of the overrides. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "native.h"

/* The call in gokern._core, which can be interrupted, takes over from this many nanoseconds. */
#define UNINTERRUPTED_COST 100000000

static PyObject *tensor_type, *parameter_type;
static PyObject *requires_grad_name, *is_neg_name, *is_conj_name, *dtype_name;

/* ---- Eager calls ----
 * Each takes its operator's arguments, and returns None to decline. */

static _Thread_local PyThreadState *released;

static void release_gil(int busy) {
    if (busy) {
        released = PyEval_SaveThread();
    } else {
        PyEval_RestoreThread(released);
    }
}

static const Caller python = {.busy = release_gil, .max_cost = UNINTERRUPTED_COST};

/* The tensors of a call, which its handles keep alive. */
typedef struct {
    int count;
    Tensor handles[4];
    View views[4];
} Operands;

/* Consumes `answer`, which may be NULL. */
static bool is_false(PyObject *answer) {
    Py_DecRef(answer);
    return answer == Py_False;
}

/* Whether the memory of a tensor holds its values, and autograd wants no record of their use. */
static bool is_only_memory(PyObject *tensor, const View *view) {
    bool differentiable = view->array.dtype >= GK_FLOAT16 && aoti_torch_grad_mode_is_enabled();
    if (differentiable && !is_false(PyObject_GetAttr(tensor, requires_grad_name))) return false;
    if (!is_false(PyObject_CallMethodObjArgs(tensor, is_neg_name, NULL))) return false;
    return !is_complex(view) || is_false(PyObject_CallMethodObjArgs(tensor, is_conj_name, NULL));
}

static bool take(Operands *operands, PyObject *object) {
    PyObject *type = (PyObject *)Py_TYPE(object);
    if (type != tensor_type && type != parameter_type) return false;
    Tensor *handle = &operands->handles[operands->count];
    if (torch_tensor_from_pyobject(object, handle)) return false;
    return view_input(*handle, &operands->views[operands->count++]);
}

/* Takes tensors whose values matter, rather than just which of them are zero. */
static bool take_values(Operands *operands, PyObject *const *objects, int count) {
    for (int i = 0; i < count; i++) {
        if (!take(operands, objects[i])) return false;
        if (!is_only_memory(objects[i], &operands->views[operands->count - 1])) return false;
    }
    return true;
}

static bool read_integer(PyObject *object, int64_t *value) {
    int overflow;
    if (!PyLong_CheckExact(object)) return false;
    *value = PyLong_AsLongLongAndOverflow(object, &overflow);
    return !overflow;
}

static Tensor eager_count(Operands *operands, PyObject *const *args) {
    int64_t dims[GK_MAX_DIMS];
    Py_ssize_t ndims = PyTuple_CheckExact(args[1]) ? PyTuple_Size(args[1]) : -1;
    if (ndims < 0 || ndims > GK_MAX_DIMS || !take(operands, args[0])) return NULL;
    for (Py_ssize_t i = 0; i < ndims; i++) {
        if (!read_integer(PyTuple_GetItem(args[1], i), &dims[i])) return NULL;
    }
    return count_nonzero(&python, operands->views, dims, (int32_t)ndims);
}

static Tensor eager_find(Operands *operands, PyObject *const *args) {
    int64_t size, fill;
    if (!take(operands, args[0])) return NULL;
    if (args[1] == Py_None) return find_nonzero(&python, operands->views);
    if (!read_integer(args[1], &size) || !read_integer(args[2], &fill)) return NULL;
    return find_nonzero_static(&python, operands->views, size, fill);
}

/* A size or a fill value needs the conversions of gokern._core. */
static Tensor eager_select(Operands *operands, PyObject *const *args) {
    int64_t axis, fill;
    if (args[3] != Py_None || !read_integer(args[4], &fill) || fill != 0) return NULL;
    if (!read_integer(args[2], &axis)) return NULL;
    if (!take_values(operands, args, 1) || !take(operands, args[1])) return NULL;
    return select_masked(&python, &operands->views[0], &operands->views[1], axis);
}

static Tensor eager_distances(Operands *operands, PyObject *const *args) {
    if (!PyFloat_CheckExact(args[2]) || !take_values(operands, args, 2)) return NULL;
    return measure(&python, &operands->views[0], &operands->views[1], PyFloat_AsDouble(args[2]));
}

static Tensor eager_distances_gradient(Operands *operands, PyObject *const *args) {
    if (!PyFloat_CheckExact(args[4]) || !take_values(operands, args, 4)) return NULL;
    const View *views = operands->views;
    double p = PyFloat_AsDouble(args[4]);
    return measure_gradient(&python, &views[0], &views[1], &views[2], &views[3], p);
}

/* Takes operands that already have the dtype of the result, and no addend. */
static Tensor eager_product(Operands *operands, PyObject *const *args) {
    if (args[2] != Py_None || !take_values(operands, args, 2)) return NULL;
    const View *a = &operands->views[0], *b = &operands->views[1];
    PyObject *dtype = PyObject_GetAttr(args[0], dtype_name);
    Py_DecRef(dtype);
    if (dtype != args[3] || a->array.dtype != b->array.dtype) return NULL;
    return multiply(&python, a, b);
}

static PyObject *call_eagerly(Tensor (*operation)(Operands *, PyObject *const *), Py_ssize_t arity,
                              PyObject *const *args, Py_ssize_t count) {
    if (count != arity) return PyErr_Format(PyExc_TypeError, "expected %zd arguments", arity);
    Operands operands; /* no initializer, which would clear the views too */
    operands.count = 0;
    bool convertible = torch_tensor_from_pyobject && torch_tensor_to_pyobject;
    Tensor result = convertible ? operation(&operands, args) : NULL;
    for (int i = 0; i < operands.count; i++) release(operands.handles[i]);

    void *object = NULL;
    if (result) torch_tensor_to_pyobject(result, NULL, &object);
    release(result);
    if (object || PyErr_Occurred()) return object;
    Py_IncRef(Py_None);
    return Py_None;
}

#define EAGER_CALLS(X)                                                                             \
    X(count, 2) X(find, 3) X(select, 5) X(distances, 3) X(distances_gradient, 5) X(product, 4)

#define DEFINE_EAGER(name, arity)                                                                  \
    static PyObject *call_##name(PyObject *Py_UNUSED(module), PyObject *const *args,               \
                                 Py_ssize_t count) {                                               \
        return call_eagerly(eager_##name, arity, args, count);                                     \
    }
EAGER_CALLS(DEFINE_EAGER)

/* ---- Loading, and the overrides ---- */

static PyObject *load(PyObject *Py_UNUSED(module), PyObject *args) {
    if (!PyArg_ParseTuple(args, "OO", &tensor_type, &parameter_type)) return NULL;
    Py_IncRef(tensor_type);
    Py_IncRef(parameter_type);
    const char *missing = load_shim();
    return Py_BuildValue("z", missing ? missing : load_throwing());
}

static Override *read_override(PyObject *name) {
    const char *text = PyUnicode_AsUTF8AndSize(name, NULL);
    Override *override = text ? find_override(text) : NULL;
    if (text && !override) PyErr_SetObject(PyExc_KeyError, name);
    return override;
}

/* The buffers are never released: a kernel may be called even after Python has shut down. */
static PyObject *install(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *name;
    Py_buffer users, calls;
    if (!PyArg_ParseTuple(args, "Uw*w*", &name, &users, &calls)) return NULL;
    Override *override = read_override(name);
    if (!override) return NULL;
    override->users = users.buf;
    override->calls = calls.buf;
    if (install_override(override)) return Py_BuildValue("");
    return PyErr_Format(PyExc_RuntimeError, "patch: PyTorch refused a kernel for %U", name);
}

static PyObject *uninstall(PyObject *Py_UNUSED(module), PyObject *name) {
    Override *override = read_override(name);
    if (!override) return NULL;
    remove_override(override);
    return Py_BuildValue("");
}

static PyObject *limit_products(PyObject *Py_UNUSED(module), PyObject *args) {
    int dtype;
    double limit;
    if (!PyArg_ParseTuple(args, "id", &dtype, &limit)) return NULL;
    if (dtype < GK_BOOL || dtype >= GK_OPAQUE) {
        return PyErr_Format(PyExc_ValueError, "%d is not the code of a dtype", dtype);
    }
    product_limits[dtype] = limit;
    return Py_BuildValue("");
}

static PyObject *fail(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *type, *message;
    if (!PyArg_ParseTuple(args, "ss", &type, &message)) return NULL;
    keep_error(type, message);
    return Py_BuildValue("");
}

#define LIST_EAGER(name, arity) {#name, (PyCFunction)(void (*)(void))call_##name, METH_FASTCALL, NULL},

static PyMethodDef functions[] = {
    EAGER_CALLS(LIST_EAGER)
    {"load", load, METH_VARARGS, NULL},
    {"install", install, METH_VARARGS, NULL},
    {"uninstall", uninstall, METH_O, NULL},
    {"limit_products", limit_products, METH_VARARGS, NULL},
    {"keep_error", fail, METH_VARARGS, NULL},
    {0},
};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "gokern.torch._native",
    .m_size = -1,
    .m_methods = functions,
};

PyMODINIT_FUNC PyInit__native(void) {
    if (!(requires_grad_name = PyUnicode_InternFromString("requires_grad"))) return NULL;
    if (!(is_neg_name = PyUnicode_InternFromString("is_neg"))) return NULL;
    if (!(is_conj_name = PyUnicode_InternFromString("is_conj"))) return NULL;
    if (!(dtype_name = PyUnicode_InternFromString("dtype"))) return NULL;
    PyObject *module = init_operations() ? PyModule_Create(&definition) : PyErr_NoMemory();
#ifdef Py_GIL_DISABLED
    /* The overrides never have the GIL, and gokern.torch installs them under a lock. */
    if (module && PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED) < 0) Py_CLEAR(module);
#endif
    return module;
}
