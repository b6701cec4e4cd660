/* gokern._core: the public functions, as a thin layer over gokern.h.
 *
 * gokern._operations gives each function its signature, and functions.c binds its
 * parameters to gokern.h. A call's arguments are matched to its parameters (arguments.c) and
 * converted by their roles (roles.c), which view the arrays (operands.c, conditions.c, exchange.c,
 * dtypes.c). gk_perform then runs it, with Python as its host (execute.c, results.c). A call whose
 * arrays cannot be viewed is declined, and goes to gokern._dispatch (module.c).
 *
 * The state is in static variables: like NumPy, this module serves one interpreter. There may be
 * no GIL, so they are set while package gokern is imported, or else are atomic or locked.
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
    MAX_PARAMETERS = 12, /* cdist's */
    MAX_OPERANDS = 7     /* cdist's six inputs, and `out`; bincount's five, and a condition */
};

/* An array as the ABI sees it. The shape and strides are copies, since another
 * thread may reshape the object while the GIL is released. */
typedef struct {
    gk_array view;
    PyObject *object; /* a strong reference */
    bool ambiguous;   /* view.dtype stands for several dtypes: opaque, or a time as int64 */
    int64_t shape[GK_MAX_DIMS];
    int64_t strides[GK_MAX_DIMS];
} Operand;

/* The arguments of any operation. */
#define ARGS_MEMBER(op, name, args_type, results) args_type name;
typedef union {
    GK_OPERATIONS(ARGS_MEMBER)
} Args;

/* What a parameter is, which decides how it is converted and what field of Args it fills.
 * Parameters are converted in this order, so a call that is declined for an array has had
 * its scalars checked. */
typedef enum {
    ROLE_INTEGER,          /* int64_t */
    ROLE_SIZE,             /* int64_t: a length */
    ROLE_AXES,             /* a pointer to int64_t, and then their int32_t number */
    ROLE_FLAG,             /* int32_t */
    ROLE_REAL,             /* double */
    ROLE_OPTIONAL_REAL,    /* a pointer to double */
    ROLE_METRIC,           /* a string; a callable is declined */
    ROLE_PARTS,            /* a pointer to gk_array, for a tuple of them, and `second` their number */
    ROLE_NUMBERS,          /* this and the next three: a pointer to gk_array */
    ROLE_TESTED,           /* numbers or times, which are compared with zero; or a condition */
    ROLE_COPIED,           /* anything that holds no pointers; the result has its exact dtype */
    ROLE_MASK,             /* as ROLE_TESTED, but gokern._dispatch converts it otherwise */
    ROLE_RADIUS,           /* a double, or for an array a pointer to gk_array after it */
    ROLE_LABELS,           /* as ROLE_NUMBERS; or a tuple of arrays, which fills as many pointers */
    ROLE_LENGTHS,          /* an int64_t for each of those arrays */
    ROLE_INDEX_FILL,       /* int64_t. It follows the array, since with Dask it may be lazy */
    ROLE_DTYPE,            /* gk_dtype */
    ROLE_ANY_DTYPE,        /* likewise, but one that has no kernel is declined */
    ROLE_OUT,              /* fills no field */
    ROLE_FILL,             /* a pointer to one element of the copied array */
    ROLE_BACKGROUND,       /* likewise, unless there is an `out` */
    ROLES
} Role;

typedef struct {
    const char *name;
    Role role;
    size_t offset;    /* in Args */
    size_t second;    /* likewise, of the field that a condition fills instead, or see the role */
    bool optional;    /* None means that it is not given. Set by declare_signature */
} Parameter;

typedef struct Call Call;

/* A function of the module. */
typedef struct {
    const char *name;
    int64_t op;
    Parameter parameters[MAX_PARAMETERS];
    Args defaults;                    /* what no parameter sets; declare_signature adds the rest */
    void (*adjust)(Args *args);       /* if set, has the last word on the arguments */
    PyObject *(*deliver)(Call *call); /* gives the results their final form */
    bool scalar;                      /* a new 0-d ndarray is delivered as a scalar */

    /* From its declaration in Python, which also puts the parameters in order: */
    const char *shown; /* what the user calls it, for messages */
    int count;
    int required;   /* the number of leading parameters that have no default */
    int positional; /* the number that may be given by position */
    int keywords;   /* whether unknown keywords go to a callable metric */
    uint8_t order[MAX_PARAMETERS]; /* of the parameters, by their roles */
    PyObject *interned_name;
    PyObject *interned[MAX_PARAMETERS];
} Function;

/* What gk_perform's callbacks need to release the GIL, and to run signal handlers. */
typedef struct {
    PyThreadState *released;
} Host;

/* One call in progress. It is large, so start_call clears only what it must. */
struct Call {
    Host host; /* first, since the callbacks take a Call for it */
    const Function *function;
    const char *name;  /* the function's, for messages */
    PyObject *library; /* a gokern._types.Library, or NULL for NumPy */
    bool declined;     /* a failure means "not for the kernels", and no exception is set */
    bool small_call;   /* it keeps the GIL and runs on the caller's thread alone */

    const Operand *like; /* the array whose exact dtype the result keeps, or NULL */
    const Operand *out;  /* the caller's, or NULL */
    PyObject *workspace, *results[GK_MAX_RESULTS];
    int named_type;        /* NumPy's number for `dtype=`, if that is given */
    gk_dtype scalar_dtype; /* GK_AUTO, unless the result is in `scalar` */
    _Alignas(16) char scalar[16];

    Args args;
    double reals[MAX_PARAMETERS]; /* what the arguments point to */
    int64_t axes[GK_MAX_DIMS];
    gk_array parts[GK_MAX_PARTS];
    int noperands;
    Operand operands[MAX_OPERANDS];
};

/* Unsigned, as the stride of an axis of length 1 may be anything. */
static inline int64_t stride_in_bytes(int64_t stride, int64_t itemsize) {
    return (int64_t)((uint64_t)stride * (uint64_t)itemsize);
}

/* Where the call computes. Its plan refuses arrays that are elsewhere than the first. */
static inline gk_device device_of(const Call *call) {
    return call->noperands ? call->operands[0].view.device : (gk_device){GK_DEVICE_CPU, 0};
}

/* Of NumPy, the standard library or gokern._types: nothing that imports this module. */
static inline PyObject *import_from(const char *module, const char *name) {
    PyObject *imported = PyImport_ImportModule(module);
    PyObject *attribute = imported ? PyObject_GetAttrString(imported, name) : NULL;
    Py_XDECREF(imported);
    return attribute;
}

static inline bool decline(Call *call) {
    call->declined = true;
    return false;
}

/* ---- arguments.c ---- */

/* `parameters` is a tuple of (name, whether it is optional, default). */
bool declare_signature(Function *function, PyObject *parameters);

/* Stores each argument, borrowed, at its parameter's place, and NULL at the others.
 * Unknown keywords are an error if `others` is NULL. Otherwise they go into `*others`, a dict
 * that is made for the first of them and that the caller releases, even after a failure. */
bool bind_arguments(const Function *function, PyObject *const *args, Py_ssize_t nargs,
                    PyObject *kwnames, PyObject *values[MAX_PARAMETERS], PyObject **others);

/* Replaces the callable metric among `values` by a new reference, which it also returns:
 * the same function with the keywords `others`. Any other metric takes none. */
PyObject *bind_metric(const Function *function, PyObject **values, PyObject *others);

static inline bool is_given(PyObject *value) { return value && value != Py_None; }

/* These two leave `result` alone if `value` is NULL. */
bool read_integer(const char *function, const char *parameter, PyObject *value, int64_t *result);
bool read_real(const char *function, const char *parameter, PyObject *value, double *result);

/* ---- roles.c ---- */

/* Fills in the call's `args`. It may decline. */
bool convert_arguments(Call *call, PyObject *const *values);

/* A dict of the role of each of a function's arrays, by name. */
PyObject *roles_by_name(const Function *function);

/* ---- errors.c ---- */

bool init_errors(PyObject *module);

/* These two return false. The second is for an operation that `function` has called. */
bool raise_status(gk_status status, const gk_error *error);
bool raise_status_of(const char *function, int64_t op, gk_status status, const gk_error *error);

static inline bool succeeded(gk_status status, const gk_error *error) {
    return status == GK_OK || raise_status(status, error);
}

/* Raises that an integer does not fit in int64. */
bool raise_out_of_range(const char *function, const char *parameter);

/* Raises "function: parameter must be <expected>, not <value's type>". */
bool raise_wrong_type(const char *function, const char *parameter, const char *expected,
                      PyObject *value);

/* Puts "function: parameter: " before the message of a conversion that has just failed. */
bool prefix_error(const char *function, const char *parameter);

/* ---- dtypes.c ---- */

bool init_dtypes(PyObject *module);

/* The dtype with a kernel that NumPy or DLPack describes, else GK_OPAQUE. They never fail. */
gk_dtype dtype_from_descr(PyArray_Descr *descr);
gk_dtype dtype_from_dlpack(int kind, int bits);

PyArray_Descr *descr_from_dtype(gk_dtype dtype); /* a new reference */
bool holds_no_pointers(PyArray_Descr *descr);

/* Reads a `dtype=` option: GK_OPAQUE if it has no kernel. */
bool read_dtype(Call *call, PyObject *value, gk_dtype *result);

/* ---- exchange.c ---- */

/* Fills in the view of a foreign array if DLPack can say what it is. Sets no exception. */
bool view_exchanged(Operand *operand);

/* ---- operands.c ----
 * The operands that these return belong to the call. */

bool init_operands(void);

/* Fills in the view of an operand's object: an ndarray, or an array of the call's library. */
bool view_operand(const Call *call, Operand *operand);

/* Whether an object is a plain ndarray, or may be an array of the call's library. */
bool is_viewable(const Call *call, PyObject *object);

/* These two may decline. */
const Operand *take_input(Call *call, PyObject *object, Role role);
const Operand *take_out(Call *call, PyObject *object);

/* The address of `value` as one element of the copied array. NULL and 0 give zero bytes. */
const void *take_fill_value(Call *call, PyObject *value);

/* ---- conditions.c ---- */

bool init_conditions(void);

/* gokern.Condition, from set_dispatch. */
extern PyObject *condition_type;

static inline bool is_condition(PyObject *object) {
    return (PyObject *)Py_TYPE(object) == condition_type;
}

/* The condition belongs to the call, and takes the places of two operands. It may decline. */
const gk_condition *take_condition(Call *call, PyObject *object);

/* ---- labels.c ---- */

/* ROLE_LABELS, which may decline, and ROLE_LENGTHS. */
bool read_labels(Call *call, PyObject *value, const gk_array **labels);
bool read_lengths(Call *call, const char *name, PyObject *value, int64_t *lengths);

/* ---- results.c ---- */

bool init_results(void);

/* gk_call's `allocate`, for a Call. */
int allocate(void *call, int64_t index, gk_array *array);

PyObject *as_tuple(const int64_t *values, int count);

/* The choices for a Function's `deliver`. */
PyObject *deliver_array(Call *call);
PyObject *deliver_count(Call *call);
PyObject *deliver_rows(Call *call);
PyObject *deliver_pair(Call *call);
PyObject *deliver_neighbors(Call *call);
PyObject *deliver_neighborhoods(Call *call);

/* ---- execute.c ---- */

bool init_execute(void);

/* Runs `call`, whose `host` begins with a Host, on a thread that holds the GIL. */
gk_status perform_with_gil(gk_call *call, gk_error *error);

/* The result of a function, or the shape that it would have. NotImplemented if it declines. */
PyObject *execute(const Function *function, PyObject *const *values, PyObject *library,
                  bool plan_only);

/* ---- functions.c ---- */

/* The functions besides those that are named after an operation. */
#define FOR_EACH_VARIANT(X) \
    X(argwhere) X(flatnonzero) X(sized_scatter) X(index_nearest) X(index_within) X(index_count_within) \
    X(joint_bincount)

/* An operation of gokern.h that functions.c lacks fails to link. */
#define DECLARE_FUNCTION(name) extern Function name##_function;
#define DECLARE_OPERATION(op, name, args_type, results) DECLARE_FUNCTION(name)
GK_OPERATIONS(DECLARE_OPERATION)
FOR_EACH_VARIANT(DECLARE_FUNCTION)

/* ---- pytensor.c ---- */

bool init_pytensor(PyObject *module);

/* ---- settings.c ---- */

bool init_settings(PyObject *module);

/* ---- system.c ---- */

/* Whether the system takes this thread for the process's first, as it does a forked child's. */
bool is_first_thread(void);

void advise_huge_pages(void *start, size_t bytes);

/* Returns a read-only array of the `size` > 0 bytes of an open file. It holds no descriptor. */
PyObject *map_file(PyObject *file, Py_ssize_t size);

#pragma GCC visibility pop

#endif /* GOKERN_CORE_H */
