/* The operations: from Python's arguments to the ABI's, and from the result to the
 * form that NumPy gives it. Each reads its scalar options before its arrays, so that a
 * call which it declines has had them checked. */
#include "core.h"

/* Defines the Operation of `function`, with its numbers of required and of positional
 * parameters, and their names. */
#define OPERATION(function, nrequired, npositional, ...)                                           \
    Operation function##_operation = {.signature = {.name = #function,                             \
                                                    .required = nrequired,                         \
                                                    .positional = npositional,                     \
                                                    .parameters = {__VA_ARGS__}},                  \
                                      .perform = function}

static PyTypeObject *neighbors_type;
static PyArray_Descr *int64_descr;

/* Whether numpy.count_nonzero(a) is an int. From NumPy 2.3 it is an intp. */
static bool total_is_int;

bool init_operations(void) {
    PyObject *function = import_from("numpy", "count_nonzero");
    PyObject *total = function ? PyObject_CallFunction(function, "i", 0) : NULL;
    Py_XDECREF(function);
    if (!total) return false;
    total_is_int = PyLong_CheckExact(total);
    Py_DECREF(total);
    return (int64_descr = descr_from_dtype(GK_INT64)) &&
           (neighbors_type = (PyTypeObject *)import_from("gokern._types", "Neighbors"));
}

/* Makes a 0-d ndarray a scalar. Steals the reference. */
static PyObject *unwrap_scalar(PyObject *result) {
    return result && PyArray_CheckExact(result) ? PyArray_Return((PyArrayObject *)result) : result;
}

static bool read_size(const Call *call, PyObject *value, int64_t *size) {
    *size = GK_SIZE_EXACT;
    if (!is_given(value)) return true;
    if (!read_integer(call->name, "size", value, size)) return false;
    if (*size < 0) {
        PyErr_Format(PyExc_ValueError, "%s: size is %lld, and must not be negative", call->name,
                     (long long)*size);
    }
    return *size >= 0;
}

/* ---- count_nonzero ---- */

/* Up to this many elements are counted within a few microseconds in any layout. */
#define BRIEF_COUNT 4096

static bool read_axes(const Call *call, PyObject *value, int64_t axes[GK_MAX_DIMS],
                      int32_t *naxes) {
    *naxes = GK_ALL_AXES;
    if (!is_given(value)) return true;
    bool several = PyTuple_Check(value);
    Py_ssize_t count = several ? PyTuple_Size(value) : 1;
    if (count > GK_MAX_DIMS) {
        PyErr_Format(PyExc_ValueError, "%s: axis has %zd entries, more than any array has axes",
                     call->name, count);
        return false;
    }
    *naxes = (int32_t)count;
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *axis = several ? PyTuple_GetItem(value, i) : value;
        if (!read_integer(call->name, "axis", axis, &axes[i])) return false;
    }
    return true;
}

static bool is_brief_count(const gk_array *a) {
    uint64_t elements = 1;
    for (int i = 0; i < a->ndim; i++) elements *= (uint64_t)a->shape[i];
    return elements <= BRIEF_COUNT;
}

/* The count of a whole array. Its plan is known, one int64 and no workspace, so a brief
 * one skips the plan call and the 0-d array, which would double its time. */
static PyObject *count_all(Call *call, const Job *job, const gk_array *a) {
    int64_t count;
    if (is_brief_count(a)) {
        gk_array out = {.data = &count, .dtype = GK_INT64};
        gk_error error;
        if (!succeeded(job->run(NULL, job->args, &out, &error), &error)) return NULL;
    } else {
        PyObject *result = execute(call, job);
        if (!result) return NULL;
        count = *(int64_t *)PyArray_DATA((PyArrayObject *)result);
        Py_DECREF(result);
    }
    return total_is_int ? PyLong_FromLongLong(count) : PyArray_Scalar(&count, int64_descr, NULL);
}

static PyObject *count_nonzero(Call *call, PyObject *const *values) {
    enum { A, AXIS, KEEPDIMS };
    int64_t axes[GK_MAX_DIMS];
    gk_count_nonzero_args args = {.axes = axes};
    if (!read_axes(call, values[AXIS], axes, &args.naxes)) return NULL;
    if (values[KEEPDIMS] && (args.keepdims = PyObject_IsTrue(values[KEEPDIMS])) < 0) {
        blame(call->name, "keepdims");
        return NULL;
    }
    const Operand *a = take_input(call, values[A], ROLE_TEST);
    if (!a) return NULL;
    args.a = &a->view;

    Job job = {KERNEL(gk_count_nonzero), .args = &args};
    if (args.naxes == GK_ALL_AXES && !args.keepdims && !call->library && !call->plan_only) {
        return count_all(call, &job, args.a);
    }
    return unwrap_scalar(execute(call, &job));
}

OPERATION(count_nonzero, 1, 2, "a", "axis", "keepdims");

/* ---- nonzero, argwhere, flatnonzero ---- */

static bool read_nonzero_args(Call *call, PyObject *const *values, gk_nonzero_args *args) {
    enum { A, SIZE, FILL_VALUE };
    args->fill_value = -1;
    if (!read_size(call, values[SIZE], &args->size) ||
        !read_integer(call->name, "fill_value", values[FILL_VALUE], &args->fill_value)) {
        return false;
    }
    const Operand *a = take_input(call, values[A], ROLE_TEST);
    if (a) args->a = &a->view;
    return a != NULL;
}

/* The indices of a short vector, whose scan fits any workspace that execute provides. */
static bool foresee_indices(const void *arguments, gk_plan *plan) {
    const gk_nonzero_args *args = arguments;
    const gk_array *a = args->a;
    if (a->ndim != 1 || a->shape[0] > BRIEF_COUNT || a->device.type != GK_DEVICE_CPU ||
        args->form != GK_INDICES_FLAT || args->size != GK_SIZE_EXACT) {
        return false;
    }
    plan->dtype = GK_INT64;
    plan->ndim = 1;
    plan->shape[0] = plan->scan_axis = plan->cost = 0;
    return true;
}

/* Every form is laid out with each axis's indices contiguous, as NumPy's argwhere is. */
static PyObject *find_indices(Call *call, gk_nonzero_args *args, int32_t form) {
    args->form = form;
    return execute(call, &(Job){KERNEL(gk_nonzero), .args = args, .scanned = args->a,
                                .foresee = foresee_indices,
                                .fortran_order = form == GK_INDICES_BY_ELEMENT});
}

static PyObject *row_of(PyObject *matrix, int i) {
    PyObject *index = PyLong_FromLong(i);
    PyObject *row = index ? PyObject_GetItem(matrix, index) : NULL;
    Py_XDECREF(index);
    return row;
}

static PyObject *nonzero(Call *call, PyObject *const *values) {
    gk_nonzero_args args;
    if (!read_nonzero_args(call, values, &args)) return NULL;
    int ndim = args.a->ndim;
    PyObject *indices = find_indices(call, &args, ndim == 1 ? GK_INDICES_FLAT : GK_INDICES_BY_AXIS);
    if (!indices || call->plan_only) return indices;

    PyObject *rows = PyTuple_New(ndim);
    for (int i = 0; rows && i < ndim; i++) {
        PyObject *row = ndim == 1 ? Py_NewRef(indices) : row_of(indices, i);
        if (!row || PyTuple_SetItem(rows, i, row) < 0) Py_CLEAR(rows);
    }
    Py_DECREF(indices);
    return rows;
}

static PyObject *argwhere(Call *call, PyObject *const *values) {
    gk_nonzero_args args;
    if (!read_nonzero_args(call, values, &args)) return NULL;
    return find_indices(call, &args, GK_INDICES_BY_ELEMENT);
}

static PyObject *flatnonzero(Call *call, PyObject *const *values) {
    gk_nonzero_args args;
    if (!read_nonzero_args(call, values, &args)) return NULL;
    return find_indices(call, &args, GK_INDICES_FLAT);
}

OPERATION(nonzero, 1, 1, "a", "size", "fill_value");
OPERATION(argwhere, 1, 1, "a", "size", "fill_value");
OPERATION(flatnonzero, 1, 1, "a", "size", "fill_value");

/* ---- boolean_mask, boolean_scatter ---- */

static bool take_mask_operands(Call *call, PyObject *a, PyObject *mask, PyObject *out,
                               gk_mask_args *args, Job *job) {
    const Operand *scanned;
    if (!(job->like = take_input(call, a, ROLE_COPY)) || !(scanned = take_mask(call, mask))) {
        return false;
    }
    args->a = &job->like->view;
    args->mask = job->scanned = &scanned->view;
    return take_out(call, out, job->like, &job->out);
}

static PyObject *boolean_mask(Call *call, PyObject *const *values) {
    enum { A, MASK, AXIS, SIZE, FILL_VALUE, OUT };
    gk_mask_args args = {0};
    Job job = {KERNEL(gk_boolean_mask), .args = &args};
    if (!read_integer(call->name, "axis", values[AXIS], &args.axis) ||
        !read_size(call, values[SIZE], &args.size) ||
        !take_mask_operands(call, values[A], values[MASK], values[OUT], &args, &job) ||
        !(args.fill_value = take_fill_value(call, values[FILL_VALUE], job.like))) {
        return NULL;
    }
    return execute(call, &job);
}

static PyObject *boolean_scatter(Call *call, PyObject *const *values) {
    enum { VALUES, MASK, AXIS, FILL_VALUE, OUT };
    gk_mask_args args = {.size = GK_SIZE_EXACT};
    Job job = {KERNEL(gk_boolean_scatter), .args = &args};
    if (!read_integer(call->name, "axis", values[AXIS], &args.axis) ||
        !take_mask_operands(call, values[VALUES], values[MASK], values[OUT], &args, &job)) {
        return NULL;
    }
    if (!job.out && !(args.fill_value = take_fill_value(call, values[FILL_VALUE], job.like))) {
        return NULL;
    }
    return execute(call, &job);
}

/* The transpose of boolean_mask with a size: values or true elements may be left over. */
static PyObject *sized_scatter(Call *call, PyObject *const *values) {
    enum { VALUES, MASK, AXIS, SIZE, FILL_VALUE };
    gk_mask_args args = {0};
    Job job = {KERNEL(gk_boolean_scatter), .args = &args};
    if (!read_integer(call->name, "axis", values[AXIS], &args.axis) ||
        !read_size(call, values[SIZE], &args.size) ||
        !take_mask_operands(call, values[VALUES], values[MASK], NULL, &args, &job) ||
        !(args.fill_value = take_fill_value(call, values[FILL_VALUE], job.like))) {
        return NULL;
    }
    return execute(call, &job);
}

OPERATION(sized_scatter, 5, 5, "values", "mask", "axis", "size", "fill_value");
OPERATION(boolean_mask, 2, 3, "a", "mask", "axis", "size", "fill_value", "out");
OPERATION(boolean_scatter, 2, 3, "values", "mask", "axis", "fill_value", "out");

/* ---- cdist, nearest ---- */

/* Declines a callable, which only SciPy can use. */
static bool read_metric(Call *call, PyObject *value, const char **metric) {
    if (!value) return true;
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

/* Points `*p` at `storage` if the option is given. */
static bool read_order(const Call *call, PyObject *value, double *storage, const double **p) {
    if (!is_given(value)) return true;
    *p = storage;
    return read_real(call->name, "p", value, storage);
}

static bool take_numbers(Call *call, PyObject *object, const gk_array **view) {
    const Operand *operand = take_input(call, object, ROLE_COMPUTE);
    if (operand) *view = &operand->view;
    return operand != NULL;
}

static bool take_optional_numbers(Call *call, PyObject *object, const gk_array **view) {
    return !is_given(object) || take_numbers(call, object, view);
}

static PyObject *cdist(Call *call, PyObject *const *values) {
    enum { XA, XB, METRIC, P, DTYPE, OUT, W, V, VI };
    double p;
    gk_cdist_args args = {0};
    Job job = {KERNEL(gk_cdist), .args = &args};
    if (!read_order(call, values[P], &p, &args.p) ||
        !read_metric(call, values[METRIC], &args.metric) ||
        !take_numbers(call, values[XA], &args.xa) || !take_numbers(call, values[XB], &args.xb) ||
        !take_optional_numbers(call, values[W], &args.w) ||
        !take_optional_numbers(call, values[V], &args.v) ||
        !take_optional_numbers(call, values[VI], &args.vi) ||
        !take_out(call, values[OUT], NULL, &job.out) ||
        !read_dtype(call, values[DTYPE], &args.dtype)) {
        return NULL;
    }
    return execute(call, &job);
}

static PyObject *cdist_gradient(Call *call, PyObject *const *values) {
    enum { XA, XB, WEIGHTS, DISTANCES, P };
    gk_cdist_gradient_args args = {0};
    if (!read_real(call->name, "p", values[P], &args.p) ||
        !take_numbers(call, values[XA], &args.xa) || !take_numbers(call, values[XB], &args.xb) ||
        !take_numbers(call, values[WEIGHTS], &args.weights) ||
        !take_optional_numbers(call, values[DISTANCES], &args.distances)) {
        return NULL;
    }
    return execute(call, &(Job){KERNEL(gk_cdist_gradient), .args = &args});
}

/* tuple.__new__(Neighbors, pair), since a named tuple's own constructor is Python. */
static PyObject *as_neighbors(PyObject *pair) {
    newfunc new_tuple = (newfunc)PyType_GetSlot(&PyTuple_Type, Py_tp_new);
    PyObject *arguments = PyTuple_Pack(1, pair);
    PyObject *neighbors = arguments ? new_tuple(neighbors_type, arguments, NULL) : NULL;
    Py_XDECREF(arguments);
    Py_DECREF(pair);
    return neighbors;
}

static PyObject *nearest(Call *call, PyObject *const *values) {
    enum { QUERIES, POINTS, K, METRIC, P };
    double p;
    gk_nearest_args args = {.k = 1};
    if (!read_integer(call->name, "k", values[K], &args.k) ||
        !read_order(call, values[P], &p, &args.p) ||
        !read_metric(call, values[METRIC], &args.metric) ||
        !take_numbers(call, values[QUERIES], &args.queries) ||
        !take_numbers(call, values[POINTS], &args.points)) {
        return NULL;
    }
    PyObject *pair = execute(call, &(Job){KERNEL(gk_nearest), .args = &args, .with_indices = true});
    return pair && !call->plan_only ? as_neighbors(pair) : pair;
}

OPERATION(cdist, 2, 3, "XA", "XB", "metric", "p", "dtype", "out", "w", "V", "VI");
OPERATION(cdist_gradient, 5, 5, "XA", "XB", "weights", "distances", "p");
OPERATION(nearest, 2, 4, "queries", "points", "k", "metric", "p");

/* ---- batched_matmul ---- */

static PyObject *batched_matmul(Call *call, PyObject *const *values) {
    enum { A, B, DTYPE, OUT };
    gk_matmul_args args;
    Job job = {KERNEL(gk_batched_matmul), .args = &args};
    if (!take_numbers(call, values[A], &args.a) || !take_numbers(call, values[B], &args.b) ||
        !read_dtype(call, values[DTYPE], &args.dtype)) {
        return NULL;
    }
    if (args.dtype == GK_OPAQUE) return decline(call);
    if (!take_out(call, values[OUT], NULL, &job.out)) return NULL;
    return job.out ? execute(call, &job) : unwrap_scalar(execute(call, &job));
}

OPERATION(batched_matmul, 2, 2, "a", "b", "dtype", "out");
