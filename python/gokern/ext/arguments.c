/* Matching arguments to parameters, and reading the scalar ones. The stable ABI's own
 * parser needs a tuple and a dict, which would cost more than a small kernel does. */
#include "core.h"

bool intern_signature(Signature *signature) {
    int count = 0;
    for (; count < MAX_PARAMETERS && signature->parameters[count]; count++) {
        signature->interned[count] = PyUnicode_InternFromString(signature->parameters[count]);
        if (!signature->interned[count]) return false;
    }
    signature->count = count;
    signature->interned_name = PyUnicode_InternFromString(signature->name);
    return signature->interned_name != NULL;
}

/* The place of the parameter `keyword`, or -1. Keywords that are written in source
 * code are interned, so the first loop nearly always finds them. */
static int find_parameter(const Signature *signature, PyObject *keyword) {
    for (int i = 0; i < signature->count; i++) {
        if (keyword == signature->interned[i]) return i;
    }
    for (int i = 0; i < signature->count; i++) {
        if (PyUnicode_CompareWithASCIIString(keyword, signature->parameters[i]) == 0) return i;
    }
    return -1;
}

bool bind_arguments(const Signature *signature, PyObject *const *args, Py_ssize_t nargs,
                    PyObject *kwnames, PyObject *values[MAX_PARAMETERS]) {
    const char *name = signature->name;
    if (nargs > signature->positional) {
        PyErr_Format(PyExc_TypeError, "%s() takes at most %d positional argument%s (%zd given)",
                     name, signature->positional, signature->positional == 1 ? "" : "s", nargs);
        return false;
    }
    for (int i = 0; i < MAX_PARAMETERS; i++) values[i] = i < nargs ? args[i] : NULL;

    Py_ssize_t nkeywords = kwnames ? PyTuple_Size(kwnames) : 0;
    for (Py_ssize_t k = 0; k < nkeywords; k++) {
        PyObject *keyword = PyTuple_GetItem(kwnames, k);
        int i = find_parameter(signature, keyword);
        if (i < 0) {
            PyErr_Format(PyExc_TypeError, "%s() got an unexpected keyword argument %R", name,
                         keyword);
            return false;
        }
        if (values[i]) {
            PyErr_Format(PyExc_TypeError, "%s() got multiple values for argument %R", name,
                         keyword);
            return false;
        }
        values[i] = args[nargs + k];
    }

    for (int i = 0; i < signature->required; i++) {
        if (!values[i]) {
            PyErr_Format(PyExc_TypeError, "%s() missing required argument '%s'", name,
                         signature->parameters[i]);
            return false;
        }
    }
    return true;
}

bool read_integer(const char *function, const char *parameter, PyObject *value, int64_t *result) {
    if (!value) return true;
    /* NumPy too refuses True as an axis or a length. */
    if (PyBool_Check(value) || !PyIndex_Check(value)) {
        return raise_wrong_type(function, parameter, "an integer", value);
    }
    int overflow;
    *result = PyLong_AsLongLongAndOverflow(value, &overflow);
    if (overflow) {
        PyErr_Format(PyExc_ValueError, "%s: %s does not fit in int64", function, parameter);
        return false;
    }
    return *result != -1 || !PyErr_Occurred() || blame(function, parameter);
}

bool read_real(const char *function, const char *parameter, PyObject *value, double *result) {
    if (!value) return true;
    *result = PyFloat_AsDouble(value);
    return *result != -1 || !PyErr_Occurred() || blame(function, parameter);
}
