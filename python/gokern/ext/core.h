/* gokern._core: the public functions, as a thin layer over gokern.h.
 *
 * A call is parsed (arguments.c) and handed to its operation (operations.c),
 * which views the arrays (operands.c, exchange.c, dtypes.c) and has the shared
 * routine plan, allocate and run (execute.c). An operation declines what it cannot
 * view, and the call then goes to gokern._dispatch (module.c).
 *
 * Unless it says otherwise, a function that fails sets an exception and returns
 * false or NULL.
 */
#ifndef GOKERN_CORE_H
#define GOKERN_CORE_H

#ifndef Py_LIMITED_API
#define Py_LIMITED_API 0x030B0000
#endif
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL gokern_numpy_api
#ifndef GOKERN_DEFINES_NUMPY_API
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

/* Python 3.11's macros count references in place. From 3.12 some objects are immortal, NumPy's
 * dtypes among them, and Python ignores their releases: what we add would pile up until the
 * count overflows. The functions leave counting to the running interpreter. */
#undef Py_INCREF
#undef Py_DECREF
#undef Py_XDECREF
#undef Py_NewRef
#define Py_INCREF(object) Py_IncRef((PyObject *)(object))
#define Py_DECREF(object) Py_DecRef((PyObject *)(object))
#define Py_XDECREF Py_DECREF

#include <stdbool.h>
#include <string.h>

#include "gokern.h"

#pragma GCC visibility push(hidden)

#define LENGTH(array) (sizeof(array) / sizeof *(array))

enum {
    MAX_PARAMETERS = 9, /* cdist's */
    MAX_OPERANDS = 7    /* cdist's five inputs, its result and a device's workspace */
};

/* An array as the ABI sees it. The shape and strides are copies, since another
 * thread may reshape the object while the GIL is released. */
typedef struct {
    gk_array view;
    PyObject *object; /* a strong reference */
    bool disguised;   /* view.dtype stands for several dtypes: opaque, or a time as int64 */
    int64_t shape[GK_MAX_DIMS];
    int64_t strides[GK_MAX_DIMS];
} Operand;

/* One call in progress. It is large, so `operands` is never cleared. */
typedef struct {
    const char *name;  /* the public function, for messages */
    PyObject *library; /* a gokern._types.Library, or NULL for NumPy */
    bool plan_only;    /* the result is the planned shape */
    bool declined;     /* a NULL means "not for the kernels", and no exception is set */
    int noperands;
    Operand operands[MAX_OPERANDS];
} Call;

/* Unsigned, as the stride of an axis of length 1 may be anything. */
static inline int64_t stride_in_bytes(int64_t stride, int64_t itemsize) {
    return (int64_t)((uint64_t)stride * (uint64_t)itemsize);
}

/* Where the call computes. Its plan refuses arrays that are elsewhere than the first. */
static inline gk_device device_of(const Call *call) { return call->operands[0].view.device; }

static inline void *decline(Call *call) {
    call->declined = true;
    return NULL;
}

/* ---- arguments.c ---- */

typedef struct {
    const char *name;
    int required;   /* the number of leading parameters that have no default */
    int positional; /* the number that may be given by position */
    const char *parameters[MAX_PARAMETERS];
    /* Filled in by intern_signature: */
    int count;
    PyObject *interned_name;
    PyObject *interned[MAX_PARAMETERS];
} Signature;

bool intern_signature(Signature *signature);

/* Stores each argument, borrowed, at its parameter's place, and NULL at the others. */
bool bind_arguments(const Signature *signature, PyObject *const *args, Py_ssize_t nargs,
                    PyObject *kwnames, PyObject *values[MAX_PARAMETERS]);

static inline bool is_given(PyObject *value) { return value && value != Py_None; }

/* These two leave `result` alone if `value` is NULL. */
bool read_integer(const char *function, const char *parameter, PyObject *value, int64_t *result);
bool read_real(const char *function, const char *parameter, PyObject *value, double *result);

/* ---- errors.c ---- */

bool init_errors(PyObject *module);

/* These two return false. The second is for a step of the public `function`. */
bool raise_status(gk_status status, const gk_error *error);
bool raise_status_of(const char *function, gk_status status, const gk_error *error);

static inline bool succeeded(gk_status status, const gk_error *error) {
    return status == GK_OK || raise_status(status, error);
}

/* Raises "function: parameter must be <expected>, not <value's type>". */
bool raise_wrong_type(const char *function, const char *parameter, const char *expected,
                      PyObject *value);

/* Puts "function: parameter: " before the message of a conversion that has just failed. */
bool blame(const char *function, const char *parameter);

/* ---- dtypes.c ---- */

/* The dtype with a kernel that `descr` is, else GK_OPAQUE. Never fails. */
gk_dtype dtype_from_descr(PyArray_Descr *descr);
PyArray_Descr *descr_from_dtype(gk_dtype dtype); /* a new reference */
bool holds_no_pointers(PyArray_Descr *descr);
PyObject *dtypes_by_name(void);

/* Reads a `dtype=` option: GK_AUTO if it is not given, GK_OPAQUE if it has no kernel. */
bool read_dtype(const Call *call, PyObject *value, gk_dtype *result);

/* ---- exchange.c ---- */

/* Fills in the view of a foreign array if DLPack can say what it is. Sets no exception. */
bool view_exchanged(Operand *operand);

/* ---- operands.c ----
 * The operands that these return belong to the call. */

/* What an operation does with the elements, which decides the dtypes that it can take. */
typedef enum {
    ROLE_COMPUTE, /* numbers */
    ROLE_TEST,    /* and times, which are compared with zero as int64 */
    ROLE_COPY     /* and anything else that holds no pointers */
} Role;

bool init_operands(void);
void release_operands(Call *call);

/* These three may decline. */
const Operand *take_input(Call *call, PyObject *object, Role role);
const Operand *take_mask(Call *call, PyObject *object);
/* An `out=` that may be left out. It must have the dtype of `like`, if there is one. */
bool take_out(Call *call, PyObject *object, const Operand *like, const Operand **out);

/* The address of `value` as one element of `like`. NULL and 0 give zero bytes. */
const void *take_fill_value(Call *call, PyObject *value, const Operand *like);

/* A new array of the planned shape, with the dtype of `like` if there is one. */
const Operand *allocate(Call *call, const gk_plan *plan, gk_dtype dtype, const Operand *like,
                        bool fortran_order);

PyObject *shape_as_tuple(const gk_plan *plan);

/* The call's library's limit on threads, or 0 for none. */
bool read_max_threads(const Call *call, int64_t *threads);

/* The call's library's current stream on the call's device. */
bool read_stream(const Call *call, void **stream);

/* ---- execute.c ---- */

/* The ABI's plan and run calls differ only in the type that `args` points to. */
typedef gk_status (*PlanFunction)(const gk_context *, const void *args, const gk_array *out,
                                  gk_plan *, gk_error *);
typedef gk_status (*RunFunction)(const gk_context *, const void *args, const gk_array *out,
                                 gk_error *);

typedef struct {
    PlanFunction plan;
    RunFunction run;
    const void *args;
    const gk_array *scanned; /* a selection's mask */
    const Operand *out;      /* the caller's, or NULL to allocate */
    const Operand *like;     /* the array whose exact dtype the result keeps */
    /* Fills in a plan that is evident and brief, if it can: asking costs more than the work. */
    bool (*foresee)(const void *args, gk_plan *);
    bool fortran_order;
    bool with_indices; /* the result is a pair, whose second array is int64 */
} Job;

#define KERNEL(name) .plan = (PlanFunction)name##_plan, .run = (RunFunction)name

bool init_execute(void);
PyObject *execute(Call *call, const Job *job);

/* ---- operations.c ---- */

typedef struct {
    Signature signature;
    PyObject *(*perform)(Call *call, PyObject *const *values);
} Operation;

#define FOR_EACH_OPERATION(X)                                                                      \
    X(count_nonzero)                                                                               \
    X(nonzero)                                                                                     \
    X(argwhere)                                                                                    \
    X(flatnonzero)                                                                                 \
    X(boolean_mask)                                                                                \
    X(boolean_scatter)                                                                             \
    X(cdist)                                                                                       \
    X(nearest)                                                                                     \
    X(batched_matmul)

/* Backward passes, which have no public function: they are reached through `run`. */
#define FOR_EACH_PRIVATE_OPERATION(X) X(sized_scatter) X(cdist_gradient)

#define DECLARE_OPERATION(name) extern Operation name##_operation;
FOR_EACH_OPERATION(DECLARE_OPERATION)
FOR_EACH_PRIVATE_OPERATION(DECLARE_OPERATION)

bool init_operations(void);

/* ---- screen.c ---- */

bool init_screen(PyObject *module);

/* ---- settings.c ---- */

bool init_settings(PyObject *module);

/* ---- module.c ---- */

PyObject *import_from(const char *module, const char *name);

#pragma GCC visibility pop

#endif /* GOKERN_CORE_H */
