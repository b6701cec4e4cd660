/* Turning failures into the exceptions that NumPy would raise. */
#include "core.h"

#include <errno.h>

static PyObject *axis_error, *mask_error, *input_error, *range_error, *linalg_error, *limit_error;

/* It is in the module so that it can be pickled: a pool's workers raise it. */
static bool add_limit_error(PyObject *module) {
    PyObject *bases = PyTuple_Pack(2, PyExc_OSError, PyExc_MemoryError);
    if (!bases) return false;
    limit_error = PyErr_NewExceptionWithDoc(
        "gokern._core.LimitError", "A limit of the process leaves no room to load the kernels.",
        bases, NULL);
    Py_DECREF(bases);
    return PyModule_AddObjectRef(module, "LimitError", limit_error) == 0;
}

bool init_errors(PyObject *module) {
    return add_limit_error(module) && (axis_error = import_from("numpy.exceptions", "AxisError")) &&
           (mask_error = import_from("gokern._types", "MaskError")) &&
           (input_error = import_from("gokern._types", "InputError")) &&
           (range_error = import_from("gokern._types", "RangeError")) &&
           (linalg_error = import_from("numpy.linalg", "LinAlgError"));
}

static PyObject *exception_for(gk_status status) {
    switch (status) {
    case GK_ERROR_VALUE:
    case GK_ERROR_DEVICE: return PyExc_ValueError;
    case GK_ERROR_TYPE: return PyExc_TypeError;
    case GK_ERROR_AXIS: return axis_error;
    case GK_ERROR_MASK: return mask_error;
    case GK_ERROR_MEMORY: return PyExc_MemoryError;
    case GK_ERROR_SINGULAR: return linalg_error;
    case GK_ERROR_UNSUPPORTED: return PyExc_NotImplementedError;
    case GK_ERROR_KEY: return PyExc_KeyError;
    case GK_ERROR_FAULT: return PyExc_OSError;
    case GK_ERROR_LOAD: return errno == ENOMEM ? limit_error : PyExc_OSError;
    default: return PyExc_RuntimeError;
    }
}

bool raise_status(gk_status status, const gk_error *error) {
    /* Not PyErr_SetString: a message may quote the environment, which need not be UTF-8. */
    PyErr_Format(exception_for(status), "%s", error->message);
    return false;
}

/* The ABI has one status for each failure. These are bad values to it, and TypeErrors to SciPy or
 * to the other functions: the dtype of a distance's `out`, and an option that the metric lacks. */
static bool is_bad_type_too(const char *cause) {
    return strstr(cause, "out has dtype") || strstr(cause, "p belongs to") ||
           strstr(cause, "metric does not take");
}

#define PREFIX(op, name, args_type, results) [op] = #name ": ",

/* The ABI's messages begin with the operation's name, and one may serve several functions. */
bool raise_status_of(const char *function, int64_t op, gk_status status, const gk_error *error) {
    static const char *const prefixes[] = {GK_OPERATIONS(PREFIX)};
    size_t length = strlen(prefixes[op]);
    if (strncmp(error->message, prefixes[op], length) != 0) return raise_status(status, error);
    const char *cause = error->message + length;
    bool both = status == GK_ERROR_VALUE && is_bad_type_too(cause);
    PyErr_Format(both ? input_error : exception_for(status), "%s: %s", function, cause);
    return false;
}

bool raise_out_of_range(const char *function, const char *parameter) {
    PyErr_Format(range_error, "%s: %s does not fit in int64", function, parameter);
    return false;
}

bool raise_wrong_type(const char *function, const char *parameter, const char *expected,
                      PyObject *value) {
    PyObject *type_name = PyType_GetName(Py_TYPE(value));
    if (type_name) {
        PyErr_Format(PyExc_TypeError, "%s: %s must be %s, not %U", function, parameter, expected,
                     type_name);
        Py_DECREF(type_name);
    }
    return false;
}

bool prefix_error(const char *function, const char *parameter) {
    /* Any other class may have a constructor of its own, or is no fault of the argument. */
    PyObject *type = PyErr_Occurred();
    if (type != PyExc_TypeError && type != PyExc_ValueError && type != PyExc_OverflowError) {
        return false;
    }
    PyObject *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    PyErr_Format(type, "%s: %s: %S", function, parameter, value);
    Py_DECREF(type);
    Py_DECREF(value);
    Py_XDECREF(traceback);
    return false;
}
