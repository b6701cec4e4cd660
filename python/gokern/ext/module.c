/* The module, and its three ways into a function: by itself, and through run and plan. */
#define GOKERN_DEFINES_NUMPY_API
#include "core.h"

#include "docstrings.h"

#define ADDRESS_OF(name) &name##_function,
#define ADDRESS_OF_OPERATION(op, name, args_type, results) ADDRESS_OF(name)
static Function *const functions[] = {GK_OPERATIONS(ADDRESS_OF_OPERATION)
                                          FOR_EACH_VARIANT(ADDRESS_OF)};

PyObject *import_from(const char *module, const char *name) {
    PyObject *imported = PyImport_ImportModule(module);
    PyObject *attribute = imported ? PyObject_GetAttrString(imported, name) : NULL;
    Py_XDECREF(imported);
    return attribute;
}

/* ---- The functions themselves ---- */

/* Calls gokern._dispatch.dispatch(name, {parameter: argument}). */
static PyObject *dispatch(const Function *function, PyObject *const *values) {
    /* Imported late, since that module imports this one. Threads that race store the same. */
    static PyObject *_Atomic router;
    if (!router && !(router = import_from("gokern._dispatch", "dispatch"))) return NULL;

    PyObject *arguments = PyDict_New();
    for (int i = 0; arguments && i < function->count; i++) {
        if (values[i] && PyDict_SetItem(arguments, function->interned[i], values[i]) < 0) {
            Py_CLEAR(arguments);
        }
    }
    if (!arguments) return NULL;
    PyObject *result =
        PyObject_CallFunctionObjArgs(router, function->interned_name, arguments, NULL);
    Py_DECREF(arguments);
    return result;
}

static PyObject *call_bound(const Function *function, PyObject *const *values) {
    PyObject *result = execute(function, values, NULL, false);
    if (result != Py_NotImplemented) return result;
    Py_DECREF(result);
    return dispatch(function, values);
}

static PyObject *call_public(const Function *function, PyObject *const *args, Py_ssize_t nargs,
                             PyObject *kwnames) {
    PyObject *values[MAX_PARAMETERS], *others = NULL;
    bool bound =
        bind_arguments(function, args, nargs, kwnames, values, function->keywords ? &others : NULL);
    if (!others) return bound ? call_bound(function, values) : NULL;

    PyObject *metric = bound ? bind_metric(function, values, others) : NULL;
    PyObject *result = metric ? call_bound(function, values) : NULL;
    Py_XDECREF(metric);
    Py_DECREF(others);
    return result;
}

#define DEFINE_PUBLIC(name)                                                                        \
    static PyObject *name##_method(PyObject *Py_UNUSED(module), PyObject *const *args,             \
                                   Py_ssize_t nargs, PyObject *kwnames) {                          \
        return call_public(&name##_function, args, nargs, kwnames);                                \
    }
#define DEFINE_OPERATION(op, name, args_type, results) DEFINE_PUBLIC(name)
GK_OPERATIONS(DEFINE_OPERATION)
FOR_EACH_VARIANT(DEFINE_PUBLIC)

/* ---- The adapters' functions ---- */

static const Function *find_function(PyObject *name) {
    /* A name that is written in source code is interned, so this nearly always finds it. */
    for (size_t i = 0; i < LENGTH(functions); i++) {
        if (name == functions[i]->interned_name) return functions[i];
    }
    for (size_t i = 0; i < LENGTH(functions); i++) {
        int found = PyObject_RichCompareBool(name, functions[i]->interned_name, Py_EQ);
        if (found) return found > 0 ? functions[i] : NULL;
    }
    PyErr_Format(PyExc_ValueError, "no operation is named %R", name);
    return NULL;
}

/* `args` holds a function's name, a library or None, and the function's arguments. */
static PyObject *call_named(PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames,
                            bool plan_only) {
    if (nargs < 2) return PyErr_Format(PyExc_TypeError, "expected an operation and a library");
    const Function *function = find_function(args[0]);
    if (!function) return NULL;
    PyObject *values[MAX_PARAMETERS];
    if (!bind_arguments(function, args + 2, nargs - 2, kwnames, values, NULL)) return NULL;
    return execute(function, values, is_given(args[1]) ? args[1] : NULL, plan_only);
}

PyDoc_STRVAR(run_doc,
    "run($module, name, library, /, *args, **kwargs)\n--\n\n"
    "Run an operation on the kernels, or return NotImplemented.\n"
    "\n"
    "Each array is an ndarray or belongs to `library`, which also allocates the result.\n"
    "None stands for NumPy.\n");

static PyObject *run_method(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t nargs,
                            PyObject *kwnames) {
    return call_named(args, nargs, kwnames, false);
}

PyDoc_STRVAR(plan_doc,
    "plan($module, name, library, /, *args, **kwargs)\n--\n\n"
    "Check the arguments as `run` does, and return the shape of the result.\n"
    "\n"
    "No element is read, so a length that depends on a mask is given as 0.\n");

static PyObject *plan_method(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t nargs,
                             PyObject *kwnames) {
    return call_named(args, nargs, kwnames, true);
}

/* ---- The module ---- */

#define METHOD(name)                                                                               \
    {#name, (PyCFunction)(void (*)(void))name##_method, METH_FASTCALL | METH_KEYWORDS, name##_doc},
#define OPERATION_METHOD(op, name, args_type, results) METHOD(name)

static PyMethodDef methods[] = {GK_OPERATIONS(OPERATION_METHOD) FOR_EACH_VARIANT(METHOD) METHOD(run)
                                    METHOD(plan){0}};

/* The state is in static variables: like NumPy, this module serves one interpreter.
 * There may be no GIL, so one that changes after the import must be atomic or locked. */
static PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "gokern._core",
    .m_doc = "The functions of gokern, over its C ABI.",
    .m_size = -1,
    .m_methods = methods,
};

/* Steals the reference, which may be NULL. */
static bool add(PyObject *module, const char *name, PyObject *value) {
    bool added = PyModule_AddObjectRef(module, name, value) == 0;
    Py_XDECREF(value);
    return added;
}

/* Readies the functions, and returns a dict of their parameters' roles. */
static PyObject *init_functions(void) {
    PyObject *all = PyDict_New();
    for (size_t i = 0; all && i < LENGTH(functions); i++) {
        PyObject *roles = init_function(functions[i]) ? roles_by_name(functions[i]) : NULL;
        if (!roles || PyDict_SetItemString(all, functions[i]->name, roles) < 0) Py_CLEAR(all);
        Py_XDECREF(roles);
    }
    return all;
}

static bool init_module(PyObject *module) {
    return add(module, "ROLES", init_functions()) && add(module, "DTYPE_CODES", dtypes_by_name()) &&
           init_errors(module) && init_operands() && init_results() && init_execute() &&
           init_pytensor(module) && init_settings(module);
}

PyMODINIT_FUNC PyInit__core(void) {
    if (PyArray_ImportNumPyAPI() < 0) return NULL;
    PyObject *module = PyModule_Create(&definition);
    if (module && !init_module(module)) Py_CLEAR(module);
#ifdef Py_GIL_DISABLED
    if (module && PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED) < 0) Py_CLEAR(module);
#endif
    return module;
}
