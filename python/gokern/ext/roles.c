/* Converting each argument by the role of its parameter. */
#include "core.h"

/* The values of gokern._operations.Role. */
static const char *const array_roles[ROLES] = {
    [ROLE_NUMBERS] = "numbers", [ROLE_RADIUS] = "numbers", [ROLE_TESTED] = "tested",
    [ROLE_COPIED] = "copied",   [ROLE_MASK] = "mask",      [ROLE_OUT] = "out",
    [ROLE_LABELS] = "numbers",
};

PyObject *roles_by_name(const Function *function) {
    PyObject *roles = PyDict_New();
    for (int i = 0; roles && i < function->count; i++) {
        const char *name = array_roles[function->parameters[i].role];
        if (!name) continue;
        PyObject *role = PyUnicode_FromString(name);
        if (!role || PyDict_SetItem(roles, function->interned[i], role) < 0) Py_CLEAR(roles);
        Py_XDECREF(role);
    }
    return roles;
}

static bool read_size(const Call *call, const char *name, PyObject *value, int64_t *size) {
    if (!read_integer(call->name, name, value, size)) return false;
    if (*size < 0) {
        PyErr_Format(PyExc_ValueError, "%s: %s is %lld, and must not be negative", call->name, name,
                     (long long)*size);
    }
    return *size >= 0;
}

static bool read_axes(Call *call, const char *name, PyObject *value, const int64_t **axes) {
    if (PyList_Check(value)) { /* which an item's __index__ could change under us */
        PyObject *tuple = PyList_AsTuple(value);
        bool ok = tuple && read_axes(call, name, tuple, axes);
        Py_XDECREF(tuple);
        return ok;
    }
    bool several = PyTuple_Check(value);
    Py_ssize_t count = several ? PyTuple_Size(value) : 1;
    if (count > GK_MAX_DIMS) {
        PyErr_Format(PyExc_ValueError, "%s: %s has %zd entries, more than any array has axes",
                     call->name, name, count);
        return false;
    }
    *axes = call->axes;
    *(int32_t *)(axes + 1) = (int32_t)count;
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *axis = several ? PyTuple_GetItem(value, i) : value;
        if (!read_integer(call->name, name, axis, &call->axes[i])) return false;
    }
    return true;
}

/* Declines a callable, which only SciPy can use. */
static bool read_metric(Call *call, PyObject *value, const char **metric) {
    if (!PyUnicode_Check(value)) {
        if (PyCallable_Check(value)) return decline(call);
        return raise_wrong_type(call->name, "metric", "a name or a function", value);
    }
    Py_ssize_t length;
    if (!(*metric = PyUnicode_AsUTF8AndSize(value, &length))) return false;
    if (strlen(*metric) != (size_t)length) {
        PyErr_Format(PyExc_ValueError, "%s: metric %R holds a null character", call->name, value);
        return false;
    }
    return true;
}

/* The ABI could not name a dtype that it does not know. */
static bool read_kernel_dtype(Call *call, PyObject *value, gk_dtype *dtype) {
    if (!read_dtype(call, value, dtype)) return false;
    if (*dtype != GK_OPAQUE) return true;
    PyErr_Format(PyExc_TypeError, "%s: dtype must be float32 or float64, not %R", call->name,
                 value);
    return false;
}

static bool point_to(const Operand *operand, const gk_array **field) {
    if (operand) *field = &operand->view;
    return operand != NULL;
}

/* They are an Index's own arrays of bytes, which nothing reshapes, and the caller holds the tuple. */
static bool read_parts(Call *call, const Parameter *parameter, PyObject *value) {
    Py_ssize_t count = PyTuple_Check(value) ? PyTuple_Size(value) : 0;
    bool ok = count >= 1 && count <= GK_MAX_PARTS;
    for (Py_ssize_t i = 0; ok && i < count; i++) {
        PyArrayObject *part = (PyArrayObject *)PyTuple_GetItem(value, i);
        ok = PyArray_Check((PyObject *)part) && PyArray_NDIM(part) == 1 && PyArray_IS_C_CONTIGUOUS(part);
        if (!ok) break;
        call->parts[i] = (gk_array){.data = PyArray_DATA(part), .dtype = dtype_from_descr(PyArray_DESCR(part)),
                                    .ndim = 1, .shape = (const int64_t *)PyArray_DIMS(part)};
    }
    *(const gk_array **)((char *)&call->args + parameter->offset) = call->parts;
    *(int64_t *)((char *)&call->args + parameter->second) = count;
    return ok || raise_wrong_type(call->name, parameter->name, "the parts of an index", value);
}

static bool read_condition(Call *call, const Parameter *parameter, PyObject *value) {
    const gk_condition **field = (const gk_condition **)((char *)&call->args + parameter->second);
    return (*field = take_condition(call, value)) != NULL;
}

/* Converts the argument of parameter number `i`. Only a fill value may be NULL. */
static bool convert(Call *call, int i, PyObject *value) {
    const Parameter *parameter = &call->function->parameters[i];
    const char *name = parameter->name;
    void *field = (char *)&call->args + parameter->offset;
    if (value == Py_None && parameter->optional) return true;

    switch (parameter->role) {
    case ROLE_INTEGER:
    case ROLE_INDEX_FILL: return read_integer(call->name, name, value, field);
    case ROLE_SIZE: return read_size(call, name, value, field);
    case ROLE_AXES: return read_axes(call, name, value, field);
    case ROLE_FLAG:
        *(int32_t *)field = PyObject_IsTrue(value);
        return *(int32_t *)field >= 0 || prefix_error(call->name, name);
    case ROLE_REAL: return read_real(call->name, name, value, field);
    case ROLE_OPTIONAL_REAL:
        *(double **)field = &call->reals[i];
        return read_real(call->name, name, value, &call->reals[i]);
    case ROLE_METRIC: return read_metric(call, value, field);
    case ROLE_PARTS: return read_parts(call, parameter, value);
    case ROLE_NUMBERS: return point_to(take_input(call, value, ROLE_NUMBERS), field);
    case ROLE_TESTED:
    case ROLE_MASK:
        if (is_condition(value)) return read_condition(call, parameter, value);
        return point_to(take_input(call, value, ROLE_TESTED), field);
    case ROLE_COPIED:
        call->like = take_input(call, value, ROLE_COPIED);
        return point_to(call->like, field);
    case ROLE_RADIUS:
        if (PyFloat_Check(value) || PyLong_Check(value)) return read_real(call->name, name, value, field);
        return point_to(take_input(call, value, ROLE_NUMBERS), (const gk_array **)((double *)field + 1));
    case ROLE_LABELS: return read_labels(call, value, field);
    case ROLE_LENGTHS: return read_lengths(call, name, value, field);
    case ROLE_DTYPE: return read_kernel_dtype(call, value, field);
    case ROLE_ANY_DTYPE:
        return read_dtype(call, value, field) && (*(gk_dtype *)field != GK_OPAQUE || decline(call));
    case ROLE_OUT: return (call->out = take_out(call, value)) != NULL;
    case ROLE_FILL:
    case ROLE_BACKGROUND:
        if (parameter->role == ROLE_BACKGROUND && call->out) return true;
        *(const void **)field = take_fill_value(call, value);
        return *(const void **)field != NULL;
    case ROLES: break;
    }
    return true;
}

bool convert_arguments(Call *call, PyObject *const *values) {
    const Function *function = call->function;
    call->args = function->defaults;
    for (int place = 0; place < function->count; place++) {
        int i = function->order[place];
        bool has_default = function->parameters[i].role < ROLE_FILL;
        if ((values[i] || !has_default) && !convert(call, i, values[i])) return false;
    }
    if (function->adjust) function->adjust(&call->args);
    return true;
}
