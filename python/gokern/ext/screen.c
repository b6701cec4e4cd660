/* The test that comes before every eager call of gokern.torch. Written in Python, it takes
 * a third of the time of a small call. gokern.torch._route supplies its rules. */
#include "core.h"

enum { TYPES, DTYPES, KEYS_OF, BITS_OF, FORBIDDEN_BITS, WATCHERS, RULES };

static PyObject *dtype_name;

/* These give 1, 0, or -1 with an exception set. */

static int has_forbidden_keys(PyObject *const *rules, PyObject *tensor) {
    PyObject *keys = PyObject_CallFunctionObjArgs(rules[KEYS_OF], tensor, NULL);
    PyObject *bits = keys ? PyObject_CallFunctionObjArgs(rules[BITS_OF], keys, NULL) : NULL;
    Py_XDECREF(keys);
    if (!bits) return -1;
    uint64_t found = PyLong_AsUnsignedLongLongMask(bits) &
                     PyLong_AsUnsignedLongLongMask(rules[FORBIDDEN_BITS]);
    Py_DECREF(bits);
    return PyErr_Occurred() ? -1 : found != 0;
}

static int is_bare(PyObject *const *rules, PyObject *tensor) {
    int known = PySet_Contains(rules[TYPES], (PyObject *)Py_TYPE(tensor));
    if (known <= 0) return known;
    int forbidden = has_forbidden_keys(rules, tensor);
    if (forbidden) return forbidden < 0 ? -1 : 0;
    PyObject *dtype = PyObject_GetAttr(tensor, dtype_name);
    known = dtype ? PySet_Contains(rules[DTYPES], dtype) : -1;
    Py_XDECREF(dtype);
    return known;
}

static int is_unwatched(PyObject *watchers) {
    Py_ssize_t count = PyTuple_Size(watchers);
    int quiet = count < 0 ? -1 : 1;
    for (Py_ssize_t i = 0; quiet > 0 && i < count; i++) {
        PyObject *active = PyObject_CallNoArgs(PyTuple_GetItem(watchers, i));
        quiet = active ? PyObject_Not(active) : -1;
        Py_XDECREF(active);
    }
    return quiet;
}

/* `bound` is the tuple of rules. */
static PyObject *screen(PyObject *bound, PyObject *const *tensors, Py_ssize_t count) {
    PyObject *rules[RULES];
    for (int i = 0; i < RULES; i++) rules[i] = PyTuple_GetItem(bound, i);
    int passed = is_unwatched(rules[WATCHERS]);
    for (Py_ssize_t i = 0; passed > 0 && i < count; i++) passed = is_bare(rules, tensors[i]);
    return passed < 0 ? NULL : PyBool_FromLong(passed);
}

PyDoc_STRVAR(make_screen_doc,
    "make_screen($module, types, dtypes, keys_of, bits_of, forbidden_bits, watchers, /)\n--\n\n"
    "Return a predicate on any number of tensors.\n"
    "\n"
    "It holds if no function in the tuple `watchers` returns true, and each tensor has its\n"
    "type and dtype in those sets, and ``bits_of(keys_of(tensor)) & forbidden_bits == 0``.\n");

static PyObject *make_screen(PyObject *Py_UNUSED(module), PyObject *rules) {
    static PyMethodDef method = {"screen", (PyCFunction)(void (*)(void))screen, METH_FASTCALL, NULL};
    if (PyTuple_Size(rules) != RULES) {
        return PyErr_Format(PyExc_TypeError, "make_screen() takes %d arguments", RULES);
    }
    return PyCFunction_New(&method, rules);
}

static PyMethodDef functions[] = {{"make_screen", make_screen, METH_VARARGS, make_screen_doc}, {0}};

bool init_screen(PyObject *module) {
    return (dtype_name = PyUnicode_InternFromString("dtype")) &&
           PyModule_AddFunctions(module, functions) == 0;
}
