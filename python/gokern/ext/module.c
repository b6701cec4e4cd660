/* The module, and its three ways into a function: by itself, and through run and plan. */
#define GOKERN_DEFINES_NUMPY_API
#include "core.h"

#define ADDRESS_OF(name) &name##_function,
#define ADDRESS_OF_OPERATION(op, name, args_type, results) ADDRESS_OF(name)
static Function *const functions[] = {GK_OPERATIONS(ADDRESS_OF_OPERATION)
                                          FOR_EACH_VARIANT(ADDRESS_OF)};

/* ---- The functions themselves ---- */

static PyObject *router; /* from set_dispatch */

/* Calls router(name, {parameter: argument}). */
static PyObject *dispatch(const Function *function, PyObject *const *values) {
    if (!router) return PyErr_Format(PyExc_ImportError, "gokern has not been imported in full");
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

static Function *find_function(PyObject *name) {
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

/* ---- What the package sets while it is imported ---- */

PyDoc_STRVAR(declare_doc,
    "declare($module, name, shown, doc, parameters, required, positional, keywords, /)\n--\n\n"
    "Give a function its signature and its docstring, and return the roles of its arrays.\n");

static PyObject *declare(PyObject *module, PyObject *args) {
    PyObject *name = PyTuple_GetItem(args, 0), *parameters;
    Function *function = name ? find_function(name) : NULL;
    if (!function) return NULL;
    PyMethodDef *method = PyModule_GetDef(module)->m_methods;
    while (strcmp(method->ml_name, function->name) != 0) method++;
    Py_INCREF(args); /* for good: the strings are borrowed from it */
    bool ok = PyArg_ParseTuple(args, "OssO!iip:declare", &name, &function->shown, &method->ml_doc,
                               &PyTuple_Type, &parameters, &function->required,
                               &function->positional, &function->keywords) &&
              declare_signature(function, parameters);
    return ok ? roles_by_name(function) : NULL;
}

PyDoc_STRVAR(set_dispatch_doc,
    "set_dispatch($module, dispatch, condition_type, /)\n--\n\n"
    "Name the function that takes declined calls, and the class of conditions.\n");

static PyObject *set_dispatch(PyObject *Py_UNUSED(module), PyObject *args) {
    Py_INCREF(args); /* likewise */
    if (!PyArg_ParseTuple(args, "OO:set_dispatch", &router, &condition_type)) return NULL;
    return Py_NewRef(Py_None);
}

/* ---- The module ---- */

PyDoc_STRVAR(map_file_doc,
    "map_file($module, file, size, /)\n--\n\n"
    "Return the bytes of an open file that is not empty, as an array that is only to be read.\n");

static PyObject *map_file_method(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *file;
    Py_ssize_t size;
    return PyArg_ParseTuple(args, "On:map_file", &file, &size) ? map_file(file, size) : NULL;
}

#define METHOD(name, doc)                                                                          \
    {#name, (PyCFunction)(void (*)(void))name##_method, METH_FASTCALL | METH_KEYWORDS, doc},
#define VARIANT_METHOD(name) METHOD(name, NULL)
#define OPERATION_METHOD(op, name, args_type, results) METHOD(name, NULL)

static PyMethodDef methods[] = {
    GK_OPERATIONS(OPERATION_METHOD)
    FOR_EACH_VARIANT(VARIANT_METHOD)
    METHOD(run, run_doc)
    METHOD(plan, plan_doc)
    {"declare", declare, METH_VARARGS, declare_doc},
    {"map_file", map_file_method, METH_VARARGS, map_file_doc},
    {"set_dispatch", set_dispatch, METH_VARARGS, set_dispatch_doc},
    {0},
};

static PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "gokern._core",
    .m_doc = "The functions of gokern, over its C ABI.",
    .m_size = -1,
    .m_methods = methods,
};

static bool init_functions(void) {
    for (size_t i = 0; i < LENGTH(functions); i++) {
        Function *function = functions[i];
        function->shown = function->name;
        if (!(function->interned_name = PyUnicode_InternFromString(function->name))) return false;
    }
    return true;
}

static bool init_module(PyObject *module) {
    return init_functions() && init_dtypes(module) && init_errors(module) && init_operands() &&
           init_conditions() && init_results() && init_execute() && init_pytensor(module) &&
           init_settings(module);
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
