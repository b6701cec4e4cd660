/* Turning failures into the exceptions that NumPy would raise. */
#include "core.h"

static PyObject *axis_error, *mask_error, *linalg_error;

bool init_errors(void) {
    return (axis_error = import_from("numpy.exceptions", "AxisError")) &&
           (mask_error = import_from("gokern._types", "MaskError")) &&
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
    case GK_ERROR_FAULT:
    case GK_ERROR_LOAD: return PyExc_OSError;
    default: return PyExc_RuntimeError;
    }
}

bool raise_status(gk_status status, const gk_error *error) {
    /* Not PyErr_SetString: a message may quote the environment, which need not be UTF-8. */
    PyErr_Format(exception_for(status), "%s", error->message);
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

bool blame(const char *function, const char *parameter) {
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
