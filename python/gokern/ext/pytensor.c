/* Products, solves and Cholesky factors, for PyTensor's two back ends. They bring their own
 * arrays, as plain numbers and pointers, so neither knows a structure of gokern.h. */
#include "core.h"

#include <stdlib.h>

typedef struct {
    Host host;
    void *workspace;
} Product;

/* It needs no GIL. */
static int allocate_workspace(void *host, int64_t Py_UNUSED(index), gk_array *array) {
    Product *product = host;
    array->data = product->workspace = malloc(array->shape[0]);
    return array->data == NULL;
}

/* The values of KernelOp.kernel. */
enum { PRODUCT, SOLVE, CHOLESKY };

/* Runs a kernel on a and b into out, which all have `ndim` axes. If `out_strides` is NULL, it only
 * writes the result's shape to `out_shape`. It returns 0, or 1 with an exception set.
 * A sampler with native threads calls it without the GIL. */
static int multiply(int64_t kernel, int64_t holds_gil, int64_t ndim,
                    void *a_data, int64_t a_dtype, int64_t *a_shape, int64_t *a_strides,
                    void *b_data, int64_t b_dtype, int64_t *b_shape, int64_t *b_strides,
                    void *out_data, int64_t out_dtype, int64_t *out_shape, int64_t *out_strides) {
#define VIEW(x) {.data = x##_data, .dtype = x##_dtype, .ndim = ndim, .shape = x##_shape, .strides = x##_strides}
    gk_array a = VIEW(a), b = VIEW(b), out = VIEW(out);
    gk_matmul_args args = {.a = &a, .b = &b, .dtype = out_dtype};
    gk_solve_args system = {.a = &a, .b = &b};
    gk_symmetric_args symmetric = {.a = &a};
    gk_call call = kernel == PRODUCT ? gk_batched_matmul_call(&args)
                   : kernel == SOLVE ? gk_solve_call(&system)
                                     : gk_cholesky_call(&symmetric);
    gk_status status;
    gk_error error;
    if (out_strides) {
        Product product = {0};
        call.out = &out;
        call.allocate = allocate_workspace;
        call.host = &product;
        status = holds_gil ? perform_with_gil(&call, &error) : gk_perform(NULL, &call, &error);
        free(product.workspace);
    } else {
        gk_plan plan;
        status = gk_describe(NULL, &call, &plan, 1, &error);
        if (status == GK_OK) memcpy(out_shape, plan.shape, plan.ndim * sizeof *out_shape);
    }
    if (status == GK_OK || status == GK_ERROR_SINGULAR) return 0; /* PyTensor too gives NaN */

    PyGILState_STATE gil = PyGILState_Ensure();
    if (!PyErr_Occurred()) raise_status(status, &error);
    PyGILState_Release(gil);
    return 1;
}

bool init_pytensor(PyObject *module) {
    PyObject *capsule = PyCapsule_New(multiply, "gokern._core.multiply", NULL);
    bool added = PyModule_AddObjectRef(module, "multiply", capsule) == 0;
    Py_XDECREF(capsule);
    return added;
}
