/* Matching arguments to parameters, and reading the scalar ones. The stable ABI's own
 * parser needs a tuple and a dict, which would cost more than a small kernel does. */
#include "core.h"

/* Moves the parameter that `declared` names to place `i`, and reads an integer's default. */
static bool declare_parameter(Function *function, int i, PyObject *declared) {
    const char *name;
    int optional;
    PyObject *value;
    if (!PyArg_ParseTuple(declared, "spO", &name, &optional, &value)) return false;
    for (int j = i; j < MAX_PARAMETERS && function->parameters[j].name; j++) {
        Parameter found = function->parameters[j];
        if (strcmp(found.name, name) != 0) continue;
        found.optional = optional;
        function->parameters[j] = function->parameters[i];
        function->parameters[i] = found;
        bool integer = found.role == ROLE_INTEGER || found.role == ROLE_INDEX_FILL;
        void *field = (char *)&function->defaults + found.offset;
        return (function->interned[i] = PyUnicode_InternFromString(name)) &&
               (!integer || !is_given(value) || read_integer(function->name, name, value, field));
    }
    PyErr_Format(PyExc_TypeError, "%s: functions.c has no parameter %s", function->name, name);
    return false;
}

bool declare_signature(Function *function, PyObject *parameters) {
    int count = (int)PyTuple_Size(parameters);
    for (int i = 0; i < count; i++) {
        if (!declare_parameter(function, i, PyTuple_GetItem(parameters, i))) return false;
    }
    function->count = 0;
    for (Role role = 0; role < ROLES; role++) {
        for (int i = 0; i < count; i++) {
            if (function->parameters[i].role == role) function->order[function->count++] = i;
        }
    }
    return true;
}

/* The place of the parameter `keyword`, or -1. Keywords that are written in source
 * code are interned, so the first loop nearly always finds them. */
static int find_parameter(const Function *function, PyObject *keyword) {
    for (int i = 0; i < function->count; i++) {
        if (keyword == function->interned[i]) return i;
    }
    for (int i = 0; i < function->count; i++) {
        if (PyUnicode_CompareWithASCIIString(keyword, function->parameters[i].name) == 0) return i;
    }
    return -1;
}

static bool raise_unknown_keyword(const Function *function, PyObject *keyword) {
    PyErr_Format(PyExc_TypeError, "%s() got an unexpected keyword argument %R", function->name,
                 keyword);
    return false;
}

bool bind_arguments(const Function *function, PyObject *const *args, Py_ssize_t nargs,
                    PyObject *kwnames, PyObject *values[MAX_PARAMETERS], PyObject **others) {
    const char *name = function->name;
    if (nargs > function->positional) {
        PyErr_Format(PyExc_TypeError, "%s() takes at most %d positional argument%s (%zd given)",
                     name, function->positional, function->positional == 1 ? "" : "s", nargs);
        return false;
    }
    for (int i = 0; i < MAX_PARAMETERS; i++) values[i] = i < nargs ? args[i] : NULL;

    Py_ssize_t nkeywords = kwnames ? PyTuple_Size(kwnames) : 0;
    for (Py_ssize_t k = 0; k < nkeywords; k++) {
        PyObject *keyword = PyTuple_GetItem(kwnames, k);
        int i = find_parameter(function, keyword);
        if (i < 0) {
            if (!others) return raise_unknown_keyword(function, keyword);
            if (!*others && !(*others = PyDict_New())) return false;
            if (PyDict_SetItem(*others, keyword, args[nargs + k]) < 0) return false;
            continue;
        }
        if (values[i]) {
            PyErr_Format(PyExc_TypeError, "%s() got multiple values for argument %R", name,
                         keyword);
            return false;
        }
        values[i] = args[nargs + k];
    }

    for (int i = 0; i < function->required; i++) {
        if (!values[i]) {
            PyErr_Format(PyExc_TypeError, "%s() missing required argument '%s'", name,
                         function->parameters[i].name);
            return false;
        }
    }
    return true;
}

PyObject *bind_metric(const Function *function, PyObject **values, PyObject *others) {
    int i = 0;
    while (function->parameters[i].role != ROLE_METRIC) i++;
    if (!values[i] || !PyCallable_Check(values[i])) {
        PyObject *first;
        PyDict_Next(others, &(Py_ssize_t){0}, &first, NULL);
        raise_unknown_keyword(function, first);
        return NULL;
    }
    PyObject *partial = import_from("functools", "partial");
    PyObject *arguments = partial ? PyTuple_Pack(1, values[i]) : NULL;
    values[i] = arguments ? PyObject_Call(partial, arguments, others) : NULL;
    Py_XDECREF(arguments);
    Py_XDECREF(partial);
    return values[i];
}

bool read_integer(const char *function, const char *parameter, PyObject *value, int64_t *result) {
    if (!value) return true;
    /* NumPy too refuses True as an axis or a length. */
    if (PyBool_Check(value) || !PyIndex_Check(value)) {
        return raise_wrong_type(function, parameter, "an integer", value);
    }
    int overflow;
    *result = PyLong_AsLongLongAndOverflow(value, &overflow);
    if (overflow) return raise_out_of_range(function, parameter);
    return *result != -1 || !PyErr_Occurred() || prefix_error(function, parameter);
}

bool read_real(const char *function, const char *parameter, PyObject *value, double *result) {
    if (!value) return true;
    *result = PyFloat_AsDouble(value);
    return *result != -1 || !PyErr_Occurred() || prefix_error(function, parameter);
}
