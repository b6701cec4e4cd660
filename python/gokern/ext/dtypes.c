/* The ABI's dtypes, and what NumPy, PyTorch and DLPack call them. */
#include "core.h"

/* DLPack's kinds. */
enum { SIGNED = 0, UNSIGNED = 1, FLOATING = 2, BFLOAT = 4, COMPLEX = 5, BOOLEAN = 6 };

static const struct {
    const char *name; /* in NumPy and in PyTorch */
    int type_number;  /* NumPy's */
    uint8_t kind, bits;
} dtypes[GK_OPAQUE] = {
    [GK_BOOL] = {"bool", NPY_BOOL, BOOLEAN, 8},
    [GK_INT8] = {"int8", NPY_INT8, SIGNED, 8},
    [GK_INT16] = {"int16", NPY_INT16, SIGNED, 16},
    [GK_INT32] = {"int32", NPY_INT32, SIGNED, 32},
    [GK_INT64] = {"int64", NPY_INT64, SIGNED, 64},
    [GK_UINT8] = {"uint8", NPY_UINT8, UNSIGNED, 8},
    [GK_UINT16] = {"uint16", NPY_UINT16, UNSIGNED, 16},
    [GK_UINT32] = {"uint32", NPY_UINT32, UNSIGNED, 32},
    [GK_UINT64] = {"uint64", NPY_UINT64, UNSIGNED, 64},
    [GK_FLOAT16] = {"float16", NPY_FLOAT16, FLOATING, 16},
    [GK_BFLOAT16] = {"bfloat16", NPY_NOTYPE, BFLOAT, 16},
    [GK_FLOAT32] = {"float32", NPY_FLOAT32, FLOATING, 32},
    [GK_FLOAT64] = {"float64", NPY_FLOAT64, FLOATING, 64},
    [GK_COMPLEX64] = {"complex64", NPY_COMPLEX64, COMPLEX, 64},
    [GK_COMPLEX128] = {"complex128", NPY_COMPLEX128, COMPLEX, 128},
};

/* By NumPy's type number. Two may mean the same: long and long long, or on some systems long and
 * int, and double and long double. */
static gk_dtype of_type_number[NPY_NTYPES_LEGACY];

bool init_dtypes(PyObject *module) {
    for (int number = 0; number < NPY_NTYPES_LEGACY; number++) {
        of_type_number[number] = GK_OPAQUE;
        for (gk_dtype dtype = GK_BOOL; dtype < GK_OPAQUE; dtype++) {
            int own = dtypes[dtype].type_number;
            if (PyTypeNum_ISNUMBER(number) && own != NPY_NOTYPE && PyArray_EquivTypenums(number, own)) {
                of_type_number[number] = dtype;
            }
        }
    }
    PyObject *codes = Py_BuildValue("{si}", "opaque", GK_OPAQUE);
    for (gk_dtype dtype = GK_BOOL; codes && dtype < GK_OPAQUE; dtype++) {
        PyObject *code = PyLong_FromLong(dtype);
        if (!code || PyDict_SetItemString(codes, dtypes[dtype].name, code) < 0) Py_CLEAR(codes);
        Py_XDECREF(code);
    }
    bool added = PyModule_AddObjectRef(module, "DTYPE_CODES", codes) == 0;
    Py_XDECREF(codes);
    return added;
}

/* ml_dtypes.bfloat16, from the first time that it is met. A bfloat16 result comes only
 * from a bfloat16 argument, so this is set before it is needed. */
static PyObject *_Atomic bfloat16;

/* Looks in sys.modules: if ml_dtypes is not there, no array can have its dtypes. */
static bool is_bfloat16(PyArray_Descr *descr) {
    if (!bfloat16 && PyDataType_ELSIZE(descr) == 2) {
        PyObject *module = PyMapping_GetItemString(PyImport_GetModuleDict(), "ml_dtypes");
        PyObject *type = module ? PyObject_GetAttrString(module, "bfloat16") : NULL;
        Py_XDECREF(module);
        PyErr_Clear();
        if (type) bfloat16 = type; /* never NULL over what another thread has found */
    }
    return bfloat16 && (PyObject *)descr->typeobj == bfloat16;
}

gk_dtype dtype_from_descr(PyArray_Descr *descr) {
    if ((unsigned)descr->type_num < NPY_NTYPES_LEGACY) return of_type_number[descr->type_num];
    return is_bfloat16(descr) ? GK_BFLOAT16 : GK_OPAQUE;
}

gk_dtype dtype_from_dlpack(int kind, int bits) {
    gk_dtype dtype = GK_BOOL;
    while (dtype < GK_OPAQUE && (dtypes[dtype].kind != kind || dtypes[dtype].bits != bits)) dtype++;
    return dtype;
}

PyArray_Descr *descr_from_dtype(gk_dtype dtype) {
    if (dtype == GK_BFLOAT16) return PyArray_DescrFromTypeObject(bfloat16);
    return PyArray_DescrFromType(dtypes[dtype].type_number);
}

bool holds_no_pointers(PyArray_Descr *descr) {
    /* A dtype of the newer kind, such as StringDType, may keep its data anywhere. */
    return PyDataType_ISLEGACY(descr) &&
           !(PyDataType_FLAGS(descr) & (NPY_ITEM_REFCOUNT | NPY_ITEM_IS_POINTER));
}

bool read_dtype(Call *call, PyObject *value, gk_dtype *result) {
    if (call->library) {
        PyObject *code = PyObject_CallMethod(call->library, "dtype_code", "(O)", value);
        if (!code) return prefix_error(call->name, "dtype");
        *result = (gk_dtype)PyLong_AsLong(code);
        Py_DECREF(code);
        return !PyErr_Occurred();
    }
    PyArray_Descr *descr;
    if (!PyArray_DescrConverter(value, &descr)) return prefix_error(call->name, "dtype");
    *result = dtype_from_descr(descr);
    call->named_type = descr->type_num;
    Py_DECREF(descr);
    return true;
}
