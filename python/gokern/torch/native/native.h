/* gokern.torch._native: the kernels on PyTorch's CPU tensors, with no Python in between.
 *
 * An operation (operations.c) is called by an eager function of gokern.torch (module.c), or by
 * PyTorch's dispatcher under patch() (overrides.c). It may decline, and its caller then takes
 * a slower way, which also reports any error.
 *
 * PyTorch is reached through its stable C interface (shim.c), found at run time, so building
 * needs no PyTorch. The one exception is the throwing of errors (throw.c), which rests on the ABI
 * of libstdc++. So the module is built for Linux alone, and gokern.torch works without it.
 */
#ifndef GOKERN_NATIVE_H
#define GOKERN_NATIVE_H

#include <stdbool.h>

#include "gokern.h"

#pragma GCC visibility push(hidden)

#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* ---- shim.c ---- */

typedef struct TensorHandle *Tensor;
typedef struct ListHandle *List;
typedef struct LibraryHandle *Library;

/* An argument or a result on the dispatcher's stack. It owns any handle that it holds. */
typedef uint64_t Value;
typedef void BoxedKernel(Value *stack, uint64_t arguments, uint64_t results);

/* Each of these returns 0, or else has caught an exception. */
#define REQUIRED_FUNCTIONS(X)                                                                      \
    X(aoti_torch_get_layout, Tensor, int32_t *)                                                    \
    X(aoti_torch_get_device_type, Tensor, int32_t *)                                               \
    X(aoti_torch_get_dtype, Tensor, int32_t *)                                                     \
    X(aoti_torch_get_dim, Tensor, int64_t *)                                                       \
    X(aoti_torch_get_sizes, Tensor, int64_t **)                                                    \
    X(aoti_torch_get_strides, Tensor, int64_t **)                                                  \
    X(aoti_torch_is_defined, Tensor, bool *)                                                       \
    X(torch_get_const_data_ptr, Tensor, void **)                                                   \
    X(torch_get_mutable_data_ptr, Tensor, void **)                                                 \
    X(aoti_torch_empty_strided, int64_t, const int64_t *, const int64_t *, int32_t, int32_t,       \
      int32_t, Tensor *)                                                                           \
    X(aoti_torch_delete_tensor_object, Tensor)                                                     \
    X(torch_list_size, List, size_t *)                                                             \
    X(torch_list_get_item, List, size_t, Value *)                                                  \
    X(torch_delete_list, List)                                                                     \
    X(torch_delete_stable_ivalue, Value *)                                                         \
    X(torch_new_string_handle, const char *, size_t, void **)                                      \
    X(torch_delete_string, void *)                                                                 \
    X(torch_get_num_threads, uint32_t *)                                                           \
    X(torch_parallel_for, int64_t, int64_t, int64_t, void (*)(int64_t, int64_t, void *), void *)   \
    X(aoti_torch_library_init_impl, const char *, const char *, const char *, uint32_t, Library *) \
    X(aoti_torch_delete_library_object, Library)                                                   \
    X(torch_library_impl, Library, const char *, BoxedKernel *, uint64_t)                          \
    X(torch_call_dispatcher, const char *, const char *, Value *, uint64_t)                        \
    /* PyTorch's own CPU kernels, which these call without the dispatcher. */                      \
    X(aoti_torch_cpu_nonzero, Tensor, Tensor *)                                                    \
    X(aoti_torch_cpu_nonzero_static, Tensor, int64_t, int64_t, Tensor *)                           \
    X(aoti_torch_cpu_masked_select, Tensor, Tensor, Tensor *)                                      \
    X(aoti_torch_cpu_index_Tensor, Tensor, const Tensor **, int64_t, Tensor *)                     \
    X(aoti_torch_cpu_bmm_out, Tensor, Tensor, Tensor)                                              \
    X(aoti_torch_cpu_mm_out, Tensor, Tensor, Tensor)

/* These are NULL before PyTorch 2.14, 2.14 and 2.16. */
#define OPTIONAL_FUNCTIONS(X)                                                                      \
    X(torch_tensor_from_pyobject, void *, Tensor *)                                                \
    X(torch_tensor_to_pyobject, Tensor, void *, void **)                                           \
    X(torch_is_conj, Tensor, bool *)

#define DECLARE_FUNCTION(name, ...) extern int32_t (*name)(__VA_ARGS__);
REQUIRED_FUNCTIONS(DECLARE_FUNCTION)
OPTIONAL_FUNCTIONS(DECLARE_FUNCTION)
extern bool (*aoti_torch_grad_mode_is_enabled)(void);

/* The release whose encoding of the stack this module follows: 2.13. */
#define STABLE_VERSION (2ULL << 56 | 13ULL << 48)

/* The address of a symbol of the loaded PyTorch, or NULL. */
void *find_symbol(const char *name);

/* Returns NULL, or the name of a function that PyTorch lacks. */
const char *load_shim(void);

/* A tensor as the kernels see it. The shape is a copy, since another thread may change it. */
typedef struct {
    gk_array array;
    int64_t shape[GK_MAX_DIMS];
    int64_t strides[GK_MAX_DIMS];
} View;

/* These fail unless the tensor is strided CPU memory whose dtype has a kernel. */
bool view_input(Tensor tensor, View *view);
bool view_output(Tensor tensor, View *view);

/* Makes the tensor that `array` describes, and sets the array's `data`. It may return NULL. */
Tensor new_tensor(gk_array *array);
void release(Tensor tensor);

static inline bool is_complex(const View *view) {
    return view->array.dtype == GK_COMPLEX64 || view->array.dtype == GK_COMPLEX128;
}

/* ---- operations.c ----
 * Each returns a new tensor, or NULL to decline. */

/* What differs between the two callers. */
typedef struct {
    void (*busy)(int busy); /* as in gk_call; may be NULL */
    int64_t max_cost;       /* calls that are planned to take more nanoseconds are declined */
} Caller;

bool init_operations(void);

Tensor count_nonzero(const Caller *, const View *a, const int64_t *dims, int32_t ndims);
Tensor find_nonzero(const Caller *, const View *a);
Tensor find_nonzero_static(const Caller *, const View *a, int64_t size, int64_t fill);
Tensor select_masked(const Caller *, const View *a, const View *mask, int64_t axis);
Tensor measure(const Caller *, const View *x, const View *y, double p);
Tensor measure_gradient(const Caller *, const View *x, const View *y, const View *weights,
                        const View *lengths, double p);
Tensor multiply(const Caller *, const View *a, const View *b);
bool multiply_into(const Caller *, const View *a, const View *b, const View *out);

/* ---- overrides.c ---- */

/* The kernel for an operator of ATen, such as "index.Tensor". */
typedef struct {
    const char *name;
    const char *original; /* the operator that runs PyTorch's own kernel through Python */
    BoxedKernel *kernel;
    Library library; /* while it is installed */
    /* Its Switch, of _patching/dispatcher.py. */
    const _Atomic int64_t *users;
    _Atomic int64_t *calls;
} Override;

Override *find_override(const char *name);
bool install_override(Override *override);
void remove_override(Override *override);

/* By dtype: the multiply-adds in a matrix from which a product is handed back.
 * It is 0 for those that PyTorch refuses. */
extern double product_limits[GK_OPAQUE];

/* ---- throw.c ---- */

/* Returns NULL, or the name of a symbol that PyTorch lacks. */
const char *load_throwing(void);

/* Keeps an error for this thread. `type` names a Python exception, such as "IndexError". */
void keep_error(const char *type, const char *message);

/* Throws the kept error, as the C++ exception that PyTorch turns into that type. */
_Noreturn void throw_error(void);

#pragma GCC visibility pop

#endif /* GOKERN_NATIVE_H */
