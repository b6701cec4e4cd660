/* The module, and its three ways into an operation: the public function, run and plan. */
#define GOKERN_DEFINES_NUMPY_API
#include "core.h"

#include "docstrings.h"

#define ADDRESS_OF(name) &name##_operation,
static Operation *const operations[] = {FOR_EACH_OPERATION(ADDRESS_OF)
                                            FOR_EACH_PRIVATE_OPERATION(ADDRESS_OF)};

PyObject *import_from(const char *module, const char *name) {
    PyObject *imported = PyImport_ImportModule(module);
    PyObject *attribute = imported ? PyObject_GetAttrString(imported, name) : NULL;
    Py_XDECREF(imported);
    return attribute;
}

/* The operation's result, or NotImplemented if it declines. */
static PyObject *perform(const Operation *operation, PyObject *const *values, PyObject *library,
                         bool plan_only) {
    Call call;
    call.name = operation->signature.name;
    call.library = library;
    call.plan_only = plan_only;
    call.declined = false;
    call.noperands = 0;
    PyObject *result = operation->perform(&call, values);
    release_operands(&call);
    return call.declined ? Py_NewRef(Py_NotImplemented) : result;
}

/* ---- The public functions ---- */

/* Calls gokern._dispatch.dispatch(name, {parameter: argument}). */
static PyObject *dispatch(const Signature *signature, PyObject *const *values) {
    static PyObject *function; /* imported late, since that module imports this one */
    if (!function && !(function = import_from("gokern._dispatch", "dispatch"))) return NULL;

    PyObject *arguments = PyDict_New();
    for (int i = 0; arguments && i < signature->count; i++) {
        if (values[i] && PyDict_SetItem(arguments, signature->interned[i], values[i]) < 0) {
            Py_CLEAR(arguments);
        }
    }
    if (!arguments) return NULL;
    PyObject *result =
        PyObject_CallFunctionObjArgs(function, signature->interned_name, arguments, NULL);
    Py_DECREF(arguments);
    return result;
}

static PyObject *call_public(const Operation *operation, PyObject *const *args, Py_ssize_t nargs,
                             PyObject *kwnames) {
    PyObject *values[MAX_PARAMETERS];
    if (!bind_arguments(&operation->signature, args, nargs, kwnames, values)) return NULL;
    PyObject *result = perform(operation, values, NULL, false);
    if (result != Py_NotImplemented) return result;
    Py_DECREF(result);
    return dispatch(&operation->signature, values);
}

#define DEFINE_PUBLIC(name)                                                                        \
    static PyObject *name(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t nargs,    \
                          PyObject *kwnames) {                                                     \
        return call_public(&name##_operation, args, nargs, kwnames);                               \
    }
FOR_EACH_OPERATION(DEFINE_PUBLIC)

/* ---- The adapters' functions ---- */

static const Operation *find_operation(PyObject *name) {
    /* A name that is written in source code is interned, so this nearly always finds it. */
    for (size_t i = 0; i < LENGTH(operations); i++) {
        if (name == operations[i]->signature.interned_name) return operations[i];
    }
    for (size_t i = 0; i < LENGTH(operations); i++) {
        int found = PyObject_RichCompareBool(name, operations[i]->signature.interned_name, Py_EQ);
        if (found) return found > 0 ? operations[i] : NULL;
    }
    PyErr_Format(PyExc_ValueError, "no operation is named %R", name);
    return NULL;
}

/* `args` holds an operation's name, a library or None, and the operation's arguments. */
static PyObject *call_named(PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames,
                            bool plan_only) {
    if (nargs < 2) return PyErr_Format(PyExc_TypeError, "expected an operation and a library");
    const Operation *operation = find_operation(args[0]);
    if (!operation) return NULL;
    PyObject *values[MAX_PARAMETERS];
    if (!bind_arguments(&operation->signature, args + 2, nargs - 2, kwnames, values)) return NULL;
    return perform(operation, values, is_given(args[1]) ? args[1] : NULL, plan_only);
}

PyDoc_STRVAR(run_doc,
    "run($module, name, library, /, *args, **kwargs)\n--\n\n"
    "Run an operation on the kernels, or return NotImplemented.\n"
    "\n"
    "Each array is an ndarray or belongs to `library`, which also allocates the result.\n"
    "None stands for NumPy.\n");

static PyObject *run(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t nargs,
                     PyObject *kwnames) {
    return call_named(args, nargs, kwnames, false);
}

PyDoc_STRVAR(plan_doc,
    "plan($module, name, library, /, *args, **kwargs)\n--\n\n"
    "Check the arguments as `run` does, and return the shape of the result.\n"
    "\n"
    "No element is read, so a length that depends on a mask is given as 0.\n");

static PyObject *plan(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t nargs,
                      PyObject *kwnames) {
    return call_named(args, nargs, kwnames, true);
}

/* ---- The module ---- */

#define METHOD(name)                                                                               \
    {#name, (PyCFunction)(void (*)(void))name, METH_FASTCALL | METH_KEYWORDS, name##_doc},

static PyMethodDef functions[] = {FOR_EACH_OPERATION(METHOD) METHOD(run) METHOD(plan){0}};

/* The state is in static variables: like NumPy, this module serves one interpreter. */
static PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "gokern._core",
    .m_doc = "The functions of gokern, over its C ABI.",
    .m_size = -1,
    .m_methods = functions,
};

static bool init_module(PyObject *module) {
    for (size_t i = 0; i < LENGTH(operations); i++) {
        if (!intern_signature(&operations[i]->signature)) return false;
    }
    PyObject *codes = dtypes_by_name();
    bool added = PyModule_AddObjectRef(module, "DTYPE_CODES", codes) == 0;
    Py_XDECREF(codes);
    return added && init_errors(module) && init_operands() && init_execute() &&
           init_operations() && init_screen(module) && init_settings(module);
}

PyMODINIT_FUNC PyInit__core(void) {
    if (PyArray_ImportNumPyAPI() < 0) return NULL;
    PyObject *module = PyModule_Create(&definition);
    if (module && !init_module(module)) Py_CLEAR(module);
    return module;
}
