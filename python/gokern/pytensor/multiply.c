/* A KernelOp for PyTensor's C back end, which compiles this as C++ after Python's and
 * NumPy's headers and a definition of GOKERN_RUNTIME_BROADCAST. */

/* What the types of a node fix. */
typedef struct {
    int64_t kernel;
    int64_t a, b, out; /* gokern's codes for the dtypes */
    int typenum;       /* NumPy's for `out` */
    uint64_t matched;  /* a bit for each batch axis that may not be stretched */
} gokern_node;

#define GOKERN_ARRAY_TYPES void *, int64_t, npy_intp *, npy_intp *
#define GOKERN_ARRAY(array, code) PyArray_DATA(array), code, PyArray_DIMS(array), PyArray_STRIDES(array)

/* `multiply` of the extension's pytensor.c. Linking to it would leave a path in PyTensor's cache. */
static int (*gokern_call)(int64_t, int64_t, int64_t, GOKERN_ARRAY_TYPES, GOKERN_ARRAY_TYPES,
                          GOKERN_ARRAY_TYPES);

/* Stores the product in *result: in the array that is there if it fits, else in a new one. */
static bool gokern_multiply(const gokern_node *node, PyArrayObject *a, PyArrayObject *b,
                            PyArrayObject **result) {
    if (!gokern_call) gokern_call = (__typeof__(gokern_call))PyCapsule_Import("gokern._core.multiply", 0);
    int ndim = PyArray_NDIM(a);
    npy_intp shape[NPY_MAXDIMS];
    if (!gokern_call || gokern_call(node->kernel, true, ndim, GOKERN_ARRAY(a, node->a),
                                    GOKERN_ARRAY(b, node->b), NULL, node->out, shape, NULL)) {
        return false;
    }
    bool fits = *result && PyArray_ISWRITEABLE(*result) && PyArray_NDIM(*result) == ndim;
    for (int axis = 0; axis < ndim; axis++) {
        if ((node->matched >> axis & 1) && PyArray_DIM(a, axis) != PyArray_DIM(b, axis)) {
            PyErr_SetString(PyExc_ValueError, GOKERN_RUNTIME_BROADCAST);
            return false;
        }
        fits = fits && PyArray_DIM(*result, axis) == shape[axis] && PyArray_STRIDE(*result, axis) != 0;
    }
    if (!fits) {
        Py_XDECREF(*result);
        *result = (PyArrayObject *)PyArray_SimpleNew(ndim, shape, node->typenum);
    }
    return *result && !gokern_call(node->kernel, true, ndim, GOKERN_ARRAY(a, node->a),
                                   GOKERN_ARRAY(b, node->b), GOKERN_ARRAY(*result, node->out));
}
