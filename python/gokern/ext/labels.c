/* The arguments of bincount that may be tuples. */
#include "core.h"

static bool take_labels(Call *call, PyObject *object, const gk_array **field) {
    const Operand *operand = take_input(call, object, ROLE_NUMBERS);
    if (operand) *field = &operand->view;
    return operand != NULL;
}

/* gokern._inputs.joint knows what any other tuple means. */
bool read_labels(Call *call, PyObject *value, const gk_array **labels) {
    call->args.bincount.zeroed = !call->library; /* see new_ndarray */
    if (!PyTuple_Check(value)) return take_labels(call, value, labels);
    Py_ssize_t count = PyTuple_Size(value);
    if (count < 1 || count > GK_MAX_LABEL_ARRAYS) return decline(call);
    for (Py_ssize_t i = 0; i < count; i++) {
        if (!take_labels(call, PyTuple_GetItem(value, i), &labels[i])) return false;
        if (labels[i]->ndim == 0) return decline(call);
    }
    return true;
}

bool read_lengths(Call *call, const char *name, PyObject *value, int64_t *lengths) {
    int arrays = 0;
    while (arrays < GK_MAX_LABEL_ARRAYS && call->args.bincount.labels[arrays]) arrays++;
    bool several = PyTuple_Check(value);
    if (several && PyTuple_Size(value) != arrays) {
        PyErr_Format(PyExc_ValueError, "%s: %s is %R, but there %s %d array%s of labels", call->name,
                     name, value, arrays == 1 ? "is" : "are", arrays, arrays == 1 ? "" : "s");
        return false;
    }
    for (int i = 0; i < arrays; i++) {
        PyObject *length = several ? PyTuple_GetItem(value, i) : value;
        if (!read_integer(call->name, name, length, &lengths[i])) return false;
    }
    return true;
}
