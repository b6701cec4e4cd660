/* NumPy's dtypes and the ABI's. */
#include "core.h"

static const struct {
    const char *name; /* in NumPy and in PyTorch */
    int type_number;
} dtypes[GK_OPAQUE] = {
    [GK_BOOL] = {"bool", NPY_BOOL},
    [GK_INT8] = {"int8", NPY_INT8},
    [GK_INT16] = {"int16", NPY_INT16},
    [GK_INT32] = {"int32", NPY_INT32},
    [GK_INT64] = {"int64", NPY_INT64},
    [GK_UINT8] = {"uint8", NPY_UINT8},
    [GK_UINT16] = {"uint16", NPY_UINT16},
    [GK_UINT32] = {"uint32", NPY_UINT32},
    [GK_UINT64] = {"uint64", NPY_UINT64},
    [GK_FLOAT16] = {"float16", NPY_FLOAT16},
    [GK_BFLOAT16] = {"bfloat16", NPY_NOTYPE},
    [GK_FLOAT32] = {"float32", NPY_FLOAT32},
    [GK_FLOAT64] = {"float64", NPY_FLOAT64},
    [GK_COMPLEX64] = {"complex64", NPY_COMPLEX64},
    [GK_COMPLEX128] = {"complex128", NPY_COMPLEX128},
};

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
    switch (descr->type_num) {
    case NPY_BOOL: return GK_BOOL;
    case NPY_BYTE: return GK_INT8;
    case NPY_SHORT: return GK_INT16;
    case NPY_INT: return GK_INT32;
    case NPY_LONG: return sizeof(long) == 8 ? GK_INT64 : GK_INT32;
    case NPY_LONGLONG: return GK_INT64;
    case NPY_UBYTE: return GK_UINT8;
    case NPY_USHORT: return GK_UINT16;
    case NPY_UINT: return GK_UINT32;
    case NPY_ULONG: return sizeof(long) == 8 ? GK_UINT64 : GK_UINT32;
    case NPY_ULONGLONG: return GK_UINT64;
    case NPY_HALF: return GK_FLOAT16;
    case NPY_FLOAT: return GK_FLOAT32;
    case NPY_DOUBLE: return GK_FLOAT64;
    case NPY_CFLOAT: return GK_COMPLEX64;
    case NPY_CDOUBLE: return GK_COMPLEX128;
    default: return is_bfloat16(descr) ? GK_BFLOAT16 : GK_OPAQUE;
    }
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

PyObject *dtypes_by_name(void) {
    PyObject *codes = Py_BuildValue("{si}", "opaque", GK_OPAQUE);
    for (gk_dtype dtype = GK_BOOL; codes && dtype < GK_OPAQUE; dtype++) {
        PyObject *code = PyLong_FromLong(dtype);
        if (!code || PyDict_SetItemString(codes, dtypes[dtype].name, code) < 0) Py_CLEAR(codes);
        Py_XDECREF(code);
    }
    return codes;
}

bool read_dtype(Call *call, PyObject *value, gk_dtype *result) {
    *result = GK_AUTO;
    if (!is_given(value)) return true;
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
