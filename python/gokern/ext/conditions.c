/* Viewing a gokern.Condition, whose `_terms` are a tuple of (op, a, b) in postfix order. */
#include "core.h"

/* Every integer up to this is a double. gokern._inputs.terms gives a larger one as an array. */
#define MAX_EXACT (1LL << 53)

PyObject *condition_type;
static PyObject *terms_name, *axes_name;

bool init_conditions(void) {
    return (terms_name = PyUnicode_InternFromString("_terms")) &&
           (axes_name = PyUnicode_InternFromString("_axes"));
}

/* The memory of a gk_condition. Its terms are followed by room for their operands. */
typedef struct {
    gk_condition condition;
    Operand *unused;
    gk_term terms[];
} Storage;

static const Operand *view_compared(Call *call, Storage *storage, PyObject *object) {
    if (!is_viewable(call, object)) return decline(call), NULL;
    Operand *operand = storage->unused++;
    operand->object = object; /* borrowed from the terms */
    if (!view_operand(call, operand)) return NULL;
    bool real = operand->view.dtype < GK_COMPLEX64;
    return real || decline(call) ? operand : NULL;
}

/* Whether two times count the same units. */
static bool same_unit(const Operand *a, const Operand *b) {
    PyArray_Descr *first = PyArray_DESCR((PyArrayObject *)a->object);
    PyArray_Descr *second = PyArray_DESCR((PyArrayObject *)b->object);
    PyArray_DatetimeMetaData x = ((PyArray_DatetimeDTypeMetaData *)PyDataType_C_METADATA(first))->meta;
    PyArray_DatetimeMetaData y = ((PyArray_DatetimeDTypeMetaData *)PyDataType_C_METADATA(second))->meta;
    return first->type_num == second->type_num && x.base == y.base && x.num == y.num;
}

static bool read_value(Call *call, PyObject *value, gk_term *term) {
    if (PyFloat_CheckExact(value)) {
        term->value = PyFloat_AsDouble(value);
        return true;
    }
    int overflow;
    long long integer = PyLong_AsLongLongAndOverflow(value, &overflow);
    term->value = (double)integer;
    return (!overflow && -MAX_EXACT < integer && integer < MAX_EXACT) || decline(call);
}

static bool read_term(Call *call, Storage *storage, PyObject *tuple, gk_term *term) {
    PyObject *right = PyTuple_GetItem(tuple, 2);
    if (!right) return false;
    *term = (gk_term){.op = (int32_t)PyLong_AsLong(PyTuple_GetItem(tuple, 0))};
    if (term->op >= GK_AND) return true;

    const Operand *a = view_compared(call, storage, PyTuple_GetItem(tuple, 1));
    if (!a) return false;
    term->a = &a->view;
    term->times = a->ambiguous;
    if (term->op < GK_LESS) return true;
    if (PyFloat_CheckExact(right) || PyLong_CheckExact(right)) {
        return term->times ? decline(call) : read_value(call, right, term);
    }
    if (PyComplex_CheckExact(right)) return decline(call);

    const Operand *b = view_compared(call, storage, right);
    if (!b) return false;
    term->b = &b->view;
    return (a->ambiguous == b->ambiguous && (!term->times || same_unit(a, b))) || decline(call);
}

/* Has the call release an object that is no array. Steals the reference, which may be NULL. */
static PyObject *hold(Call *call, PyObject *object) {
    if (!object) return NULL;
    Operand *holder = &call->operands[call->noperands++];
    holder->object = object;
    holder->view.device = (gk_device){GK_DEVICE_CPU, 0};
    return object;
}

/* Declines a condition with labels, which gokern._dispatch checks and removes. */
static bool is_unlabelled(Call *call, PyObject *object) {
    PyObject *axes = PyObject_GetAttr(object, axes_name);
    int labelled = axes ? PyObject_IsTrue(axes) : -1;
    Py_XDECREF(axes);
    return labelled == 0 || (labelled > 0 && decline(call));
}

const gk_condition *take_condition(Call *call, PyObject *object) {
    if (!is_unlabelled(call, object)) return NULL;
    PyObject *terms = hold(call, PyObject_GetAttr(object, terms_name));
    Py_ssize_t count = terms ? PyTuple_Size(terms) : -1;
    if (count < 0) return NULL;
    size_t bytes = sizeof(Storage) + count * (sizeof(gk_term) + 2 * sizeof(Operand));
    PyObject *memory = hold(call, PyBytes_FromStringAndSize(NULL, bytes + _Alignof(Storage)));
    if (!memory) return NULL;

    char *start = PyBytes_AsString(memory);
    Storage *storage = (Storage *)(start + -(uintptr_t)start % _Alignof(Storage));
    storage->condition = (gk_condition){storage->terms, count};
    storage->unused = (Operand *)&storage->terms[count];
    for (Py_ssize_t i = 0; i < count; i++) {
        if (!read_term(call, storage, PyTuple_GetItem(terms, i), &storage->terms[i])) return NULL;
    }
    return &storage->condition;
}
