/* The thread count, and what the library says about itself. */
#include "core.h"

PyDoc_STRVAR(set_num_threads_doc,
    "set_num_threads($module, /, n)\n--\n\n"
    "Set the most threads that a call may use, the calling one included.\n"
    "\n"
    "The setting is shared by the whole process and inherited by a forked child.\n"
    "It changes no result.\n"
    "\n"
    "Parameters\n"
    "----------\n"
    "n : int\n"
    "    From 1 to 1024.\n"
    "\n"
    "Examples\n"
    "--------\n"
    ">>> import gokern as gk\n"
    ">>> before = gk.get_num_threads()\n"
    ">>> gk.set_num_threads(3)\n"
    ">>> gk.get_num_threads()\n"
    "3\n"
    ">>> gk.set_num_threads(before)\n");

static PyObject *set_num_threads(PyObject *Py_UNUSED(module), PyObject *args, PyObject *kwargs) {
    static char *keywords[] = {"n", NULL};
    PyObject *value;
    int64_t threads;
    gk_error error;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "O:set_num_threads", keywords, &value) ||
        !read_integer("set_num_threads", "n", value, &threads) ||
        !succeeded(gk_set_num_threads(threads, &error), &error)) {
        return NULL;
    }
    return Py_NewRef(Py_None);
}

PyDoc_STRVAR(get_num_threads_doc,
    "get_num_threads($module, /)\n--\n\n"
    "Return the most threads that a call may use.\n"
    "\n"
    "Until `set_num_threads` is called, this is ``GOKERN_NUM_THREADS``, else\n"
    "``OMP_NUM_THREADS``, else the number of CPUs that the process may use.\n"
    "\n"
    "Examples\n"
    "--------\n"
    ">>> import gokern as gk\n"
    ">>> gk.get_num_threads() >= 1\n"
    "True\n");

static PyObject *get_num_threads(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    int64_t threads;
    gk_error error;
    if (!succeeded(gk_get_num_threads(&threads, &error), &error)) return NULL;
    return PyLong_FromLongLong(threads);
}

PyDoc_STRVAR(info_doc,
    "info($module, /)\n--\n\n"
    "Describe the library as it runs on this machine.\n"
    "\n"
    "Returns\n"
    "-------\n"
    "dict\n"
    "    ``version``; ``isa``, the kernel set in use; ``supported_isas``, a list of\n"
    "    those that this CPU can run; ``threads``; and ``cuda``, which lists the\n"
    "    CUDA devices or says why there are none. Finding that out starts the driver,\n"
    "    which children that are forked afterwards cannot use.\n"
    "\n"
    "Examples\n"
    "--------\n"
    ">>> import gokern as gk\n"
    ">>> gk.info()['isa'] in gk.info()['supported_isas']\n"
    "True\n");

static PyObject *info(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    gk_info facts = {.size = sizeof facts};
    gk_error error;
    if (!succeeded(gk_get_info(&facts, &error), &error)) return NULL;
    PyObject *words = PyUnicode_FromString(facts.supported_isas);
    PyObject *isas = words ? PyUnicode_Split(words, NULL, -1) : NULL;
    Py_XDECREF(words);
    if (!isas) return NULL;
    return Py_BuildValue("{ss ss sN sL ss}", "version", facts.version, "isa", facts.isa,
                         "supported_isas", isas, "threads", (long long)facts.threads, "cuda",
                         facts.cuda);
}

PyDoc_STRVAR(version_doc,
    "version($module, /)\n--\n\n"
    "Return the version. Unlike `info`, this starts neither the kernels nor the CUDA driver.\n");

static PyObject *version(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    return PyUnicode_FromString(GK_VERSION);
}

PyDoc_STRVAR(describe_metric_doc,
    "describe_metric($module, /, metric, p=None)\n--\n\n"
    "Return ``(name, p, absolute, error32, error64, wide, wide_columns)`` for a metric.\n"
    "\n"
    "`name` is SciPy's for what the metric comes down to, and `p` its order as a Minkowski\n"
    "distance, or None. The errors bound a float32 and a float64 distance: as fractions of it,\n"
    "or if `absolute`, as they are for rows of length 1. A `wide` metric is computed in float64,\n"
    "and so is a search of rows that have at most `wide_columns`.\n");

static PyObject *describe_metric(PyObject *Py_UNUSED(module), PyObject *args, PyObject *kwargs) {
    static char *keywords[] = {"metric", "p", NULL};
    const char *metric;
    PyObject *order = NULL;
    double p;
    gk_metric_info found = {.size = sizeof found};
    gk_error error;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "s|O:describe_metric", keywords, &metric, &order) ||
        (is_given(order) && !read_real("describe_metric", "p", order, &p)) ||
        !succeeded(gk_describe_metric(metric, is_given(order) ? &p : NULL, &found, &error), &error)) {
        return NULL;
    }
    order = isnan(found.p) ? Py_NewRef(Py_None) : PyFloat_FromDouble(found.p);
    return Py_BuildValue("sNNddNL", found.name, order, PyBool_FromLong(found.absolute), found.error32,
                         found.error64, PyBool_FromLong(found.wide), (long long)found.wide_columns);
}

static PyMethodDef functions[] = {
    {"describe_metric", (PyCFunction)(void (*)(void))describe_metric, METH_VARARGS | METH_KEYWORDS,
     describe_metric_doc},
    {"version", version, METH_NOARGS, version_doc},
    {"set_num_threads", (PyCFunction)(void (*)(void))set_num_threads, METH_VARARGS | METH_KEYWORDS,
     set_num_threads_doc},
    {"get_num_threads", get_num_threads, METH_NOARGS, get_num_threads_doc},
    {"info", info, METH_NOARGS, info_doc},
    {0},
};

bool init_settings(PyObject *module) { return PyModule_AddFunctions(module, functions) == 0; }
