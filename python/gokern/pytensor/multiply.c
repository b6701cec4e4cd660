/* BatchedMatmul for PyTensor's C back end, which compiles this as C++ after Python's and
 * NumPy's headers, gokern.h, and a definition of GOKERN_RUNTIME_BROADCAST. */
#include <dlfcn.h>

/* Below this many nanoseconds a call keeps the GIL, which can take 5 ms to win back. */
#define GOKERN_BRIEF_COST 5000

/* What the types of a node fix. */
typedef struct {
    gk_dtype a, b, out;
    int typenum;      /* NumPy's name for `out` */
    uint64_t matched; /* a bit for each batch axis that may not be stretched */
} gokern_node;

static __typeof__(&gk_batched_matmul_plan) gokern_plan;
static __typeof__(&gk_batched_matmul) gokern_run;

/* Finds the library that `import gokern` has loaded. Linking to it would leave its path in
 * PyTensor's cache. */
static bool gokern_bind(void) {
    void *library = dlopen("libgokern.so", RTLD_NOW | RTLD_NOLOAD);
    if (library) {
        gokern_plan = (__typeof__(gokern_plan))dlsym(library, "gk_batched_matmul_plan");
        gokern_run = (__typeof__(gokern_run))dlsym(library, "gk_batched_matmul");
    }
    if (!gokern_run) PyErr_SetString(PyExc_OSError, "batched_matmul: libgokern.so is not loaded");
    return gokern_run != NULL;
}

static bool gokern_succeeded(gk_status status, const gk_error *error) {
    if (status == GK_OK) return true;
    if (PyErr_Occurred()) return false; /* a signal handler has raised */
    PyObject *type = PyExc_RuntimeError;
    switch (status) {
    case GK_ERROR_VALUE: type = PyExc_ValueError; break;
    case GK_ERROR_TYPE: type = PyExc_TypeError; break;
    case GK_ERROR_MEMORY: type = PyExc_MemoryError; break;
    case GK_ERROR_FAULT:
    case GK_ERROR_LOAD: type = PyExc_OSError; break;
    }
    PyErr_Format(type, "%s", error->message);
    return false;
}

static gk_array gokern_view(PyArrayObject *array, gk_dtype dtype) {
    gk_array view = {};
    view.data = PyArray_DATA(array);
    view.dtype = dtype;
    view.ndim = PyArray_NDIM(array);
    view.shape = PyArray_DIMS(array);
    view.strides = PyArray_STRIDES(array);
    return view;
}

static int gokern_check_signals(void *argument) {
    PyThreadState **released = (PyThreadState **)argument;
    PyEval_RestoreThread(*released);
    int raised = PyErr_Occurred() || PyErr_CheckSignals() < 0;
    *released = PyEval_SaveThread();
    return raised;
}

static bool gokern_execute(const gk_matmul_args *args, const gk_array *out, const gk_plan *plan) {
    gk_context context = GK_CONTEXT_INIT;
    context.workspace_bytes = plan->workspace_bytes;
    if (plan->workspace_bytes && !(context.workspace = PyMem_Malloc(plan->workspace_bytes))) {
        PyErr_NoMemory();
        return false;
    }
    PyThreadState *released = NULL;
    if (plan->cost >= GOKERN_BRIEF_COST) {
        context.poll = gokern_check_signals;
        context.poll_arg = &released;
        released = PyEval_SaveThread();
    }
    gk_error error;
    gk_status status = gokern_run(&context, args, out, &error);
    if (released) PyEval_RestoreThread(released);
    PyMem_Free(context.workspace);
    return gokern_succeeded(status, &error);
}

/* Stores the product in *result: in the array that is there if it fits, else in a new one. */
static bool gokern_multiply(const gokern_node *node, PyArrayObject *a, PyArrayObject *b,
                            PyArrayObject **result) {
    if (!gokern_run && !gokern_bind()) return false;
    gk_array left = gokern_view(a, node->a), right = gokern_view(b, node->b), out;
    gk_matmul_args args = {&left, &right, node->out};
    gk_plan plan;
    gk_error error;

    bool fits = *result && PyArray_ISWRITEABLE(*result);
    if (fits) {
        out = gokern_view(*result, node->out);
        fits = gokern_plan(NULL, &args, &out, &plan, NULL) == GK_OK;
    }
    if (!fits && !gokern_succeeded(gokern_plan(NULL, &args, NULL, &plan, &error), &error)) {
        return false;
    }
    for (int axis = 0; axis < plan.ndim; axis++) {
        if ((node->matched >> axis & 1) && left.shape[axis] != right.shape[axis]) {
            PyErr_SetString(PyExc_ValueError, GOKERN_RUNTIME_BROADCAST);
            return false;
        }
    }
    if (!fits) {
        Py_XDECREF(*result);
        *result = (PyArrayObject *)PyArray_SimpleNew(plan.ndim, plan.shape, node->typenum);
        if (!*result) return false;
        out = gokern_view(*result, node->out);
    }
    return gokern_execute(&args, &out, &plan);
}
