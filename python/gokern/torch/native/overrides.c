/* The kernels that patch() puts in place of PyTorch's own for the CPU.
 *
 * They lie below autograd, which therefore saves and differentiates as it always does, and they
 * run without the GIL. Each has three ways to a result: gokern's operation, PyTorch's kernel
 * called directly, and that kernel called through Python, which alone can tell its error.
 * The first is tried only while the operator's switch is on.
 */
#include "native.h"

#include <stdatomic.h>
#include <string.h>

enum {
    COUNT, NONZERO, NONZERO_STATIC, MASKED_SELECT, INDEX, BMM, BMM_OUT, MM, MM_OUT, MV_OUT,
    OVERRIDES
};

static Override overrides[OVERRIDES];

double product_limits[GK_OPAQUE];

/* PyTorch's operators cannot be interrupted, so these take calls of any length. */
static const Caller dispatcher = {.max_cost = INT64_MAX};

/* ---- What they share ---- */

static bool is_on(int which) {
    return atomic_load_explicit(overrides[which].users, memory_order_relaxed) > 0;
}

static void count_call(int which, bool taken) {
    atomic_fetch_add_explicit(&overrides[which].calls[!taken], 1, memory_order_relaxed);
}

/* Replaces the arguments on the stack with the result, or throws. */
static void hand_back_through_python(int which, Value *stack) {
    if (torch_call_dispatcher(overrides[which].original, "", stack, STABLE_VERSION)) throw_error();
}

/* Ends a call whose arguments own nothing but the leading `tensors`. */
static void finish(int which, Value *stack, int tensors, Tensor result) {
    if (!result) {
        hand_back_through_python(which, stack);
        return;
    }
    for (int i = 0; i < tensors; i++) release((Tensor)stack[i]);
    stack[0] = (Value)result;
}

/* Returns the length of the list, or -1 if it has more than GK_MAX_DIMS items. */
static int read_list(Value list, Value items[GK_MAX_DIMS]) {
    size_t length;
    if (torch_list_size((List)list, &length) || length > GK_MAX_DIMS) return -1;
    for (size_t i = 0; i < length; i++) {
        if (torch_list_get_item((List)list, i, &items[i])) return -1;
    }
    return (int)length;
}

#define KERNEL(name)                                                                               \
    static void name(Value *stack, __attribute__((unused)) uint64_t arguments,                     \
                     __attribute__((unused)) uint64_t results)

/* ---- Counting and finding ---- */

static Tensor count_along(Tensor input, Value list) {
    View a;
    Value dims[GK_MAX_DIMS];
    int ndims = read_list(list, dims);
    if (ndims < 0 || !view_input(input, &a)) return NULL;
    return count_nonzero(&dispatcher, &a, (const int64_t *)dims, ndims ? ndims : GK_ALL_AXES);
}

KERNEL(count_kernel) {
    Tensor result = NULL;
    if (is_on(COUNT)) {
        result = count_along((Tensor)stack[0], stack[1]);
        count_call(COUNT, result);
    }
    if (result) torch_delete_list((List)stack[1]);
    finish(COUNT, stack, 1, result);
}

KERNEL(nonzero_kernel) {
    View a;
    Tensor input = (Tensor)stack[0], result = NULL;
    if (is_on(NONZERO)) {
        if (view_input(input, &a)) result = find_nonzero(&dispatcher, &a);
        count_call(NONZERO, result);
    }
    if (!result) aoti_torch_cpu_nonzero(input, &result);
    finish(NONZERO, stack, 1, result);
}

KERNEL(nonzero_static_kernel) {
    View a;
    Tensor input = (Tensor)stack[0], result = NULL;
    int64_t size = (int64_t)stack[1], fill = (int64_t)stack[2];
    if (is_on(NONZERO_STATIC)) {
        if (view_input(input, &a)) result = find_nonzero_static(&dispatcher, &a, size, fill);
        count_call(NONZERO_STATIC, result);
    }
    if (!result) aoti_torch_cpu_nonzero_static(input, size, fill, &result);
    finish(NONZERO_STATIC, stack, 1, result);
}

/* ---- Selecting ---- */

static void add_leading_dims(View *view, int ndim) {
    int added = ndim - view->array.ndim;
    for (int i = ndim - 1; i >= 0; i--) {
        view->shape[i] = i < added ? 1 : view->shape[i - added];
        view->strides[i] = i < added ? 0 : view->strides[i - added];
    }
    view->array.ndim = ndim;
}

/* Lengths that do not broadcast are left unequal. */
static void broadcast(View *a, View *b) {
    int ndim = a->array.ndim > b->array.ndim ? a->array.ndim : b->array.ndim;
    add_leading_dims(a, ndim);
    add_leading_dims(b, ndim);
    for (int i = 0; i < ndim; i++) {
        View *single = a->shape[i] == 1 ? a : b;
        const View *other = single == a ? b : a;
        if (single->shape[i] != 1) continue;
        single->shape[i] = other->shape[i];
        single->strides[i] = 0;
    }
}

static bool view_mask(Tensor tensor, View *mask) {
    return view_input(tensor, mask) && mask->array.dtype == GK_BOOL;
}

static Tensor select_broadcast(Tensor input, Tensor flags) {
    View a, mask;
    if (!view_input(input, &a) || !view_mask(flags, &mask)) return NULL;
    broadcast(&a, &mask);
    return select_masked(&dispatcher, &a, &mask, 0);
}

KERNEL(masked_select_kernel) {
    Tensor input = (Tensor)stack[0], flags = (Tensor)stack[1], result = NULL;
    if (is_on(MASKED_SELECT)) {
        result = select_broadcast(input, flags);
        count_call(MASKED_SELECT, result);
    }
    if (!result) aoti_torch_cpu_masked_select(input, flags, &result);
    finish(MASKED_SELECT, stack, 2, result);
}

/* Whether the unmasked dimensions lie out of order, which PyTorch's result would keep. */
static bool is_permuted(const View *a, int axis, int masked) {
    int64_t previous = INT64_MAX;
    for (int i = 0; i < a->array.ndim; i++) {
        bool is_masked = i >= axis && i < axis + masked;
        if (is_masked || a->strides[i] == 0) continue;
        if (a->strides[i] > previous) return true;
        previous = a->strides[i];
    }
    return false;
}

/* Takes one mask among whole slices. A slice is NULL, or an undefined tensor. */
static Tensor index_by_mask(Tensor input, const Tensor **indices, int count) {
    int axis = -1;
    for (int i = 0; i < count; i++) {
        bool defined = false;
        if (indices[i] && aoti_torch_is_defined(*indices[i], &defined)) return NULL;
        if (!defined) continue;
        if (axis >= 0) return NULL;
        axis = i;
    }
    View a, mask;
    if (axis < 0 || !view_mask(*indices[axis], &mask) || !view_input(input, &a)) return NULL;
    int masked = mask.array.ndim;
    bool fits = masked > 0 && count - 1 + masked <= a.array.ndim;
    if (!fits || is_permuted(&a, axis, masked)) return NULL;
    return select_masked(&dispatcher, &a, &mask, axis);
}

KERNEL(index_kernel) {
    Value items[GK_MAX_DIMS]; /* each is 0, or the address of a Value that holds a tensor */
    Tensor tensors[GK_MAX_DIMS];
    const Tensor *indices[GK_MAX_DIMS];
    int count = read_list(stack[1], items);
    for (int i = 0; i < count; i++) {
        tensors[i] = items[i] ? (Tensor)(*(Value *)items[i]) : NULL;
        indices[i] = items[i] ? &tensors[i] : NULL;
    }
    Tensor input = (Tensor)stack[0], result = NULL;
    if (is_on(INDEX)) {
        result = index_by_mask(input, indices, count);
        count_call(INDEX, result);
    }
    if (!result && count >= 0) aoti_torch_cpu_index_Tensor(input, indices, count, &result);
    if (result) {
        for (int i = 0; i < count; i++) {
            release(tensors[i]);
            if (items[i]) torch_delete_stable_ivalue((Value *)items[i]);
        }
        torch_delete_list((List)stack[1]);
    }
    finish(INDEX, stack, 1, result);
}

/* ---- Multiplying ----
 * mm has operands of two dimensions, and bmm of three. */

/* The dispatcher leaves a lazy conjugation to these kernels. */
static bool may_be_conjugated(Tensor tensor, const View *view) {
    bool conjugated;
    if (!is_complex(view)) return false;
    return !torch_is_conj || torch_is_conj(tensor, &conjugated) || conjugated;
}

/* Views operands that PyTorch would not broadcast or promote. */
static bool view_factors(const Value *stack, int ndim, View *a, View *b) {
    if (!view_input((Tensor)stack[0], a) || !view_input((Tensor)stack[1], b)) return false;
    if (a->array.ndim != ndim || b->array.ndim != ndim) return false;
    return a->array.dtype == b->array.dtype && (ndim == 2 || a->shape[0] == b->shape[0]);
}

static bool can_multiply(const Value *stack, const View *a, const View *b) {
    if (may_be_conjugated((Tensor)stack[0], a)) return false;
    if (may_be_conjugated((Tensor)stack[1], b)) return false;
    return product_limits[a->array.dtype] > 0;
}

static bool wins(const View *a, const View *b) {
    int last = a->array.ndim - 1;
    double work = (double)a->shape[last - 1] * (double)a->shape[last] * (double)b->shape[last];
    return work < product_limits[a->array.dtype];
}

static bool multiply_in_pytorch(const Value *stack, int ndim, Tensor out) {
    int32_t (*kernel)(Tensor, Tensor, Tensor) =
        ndim == 2 ? aoti_torch_cpu_mm_out : aoti_torch_cpu_bmm_out;
    return kernel(out, (Tensor)stack[0], (Tensor)stack[1]) == 0;
}

static Tensor product_in_pytorch(const Value *stack, int ndim, gk_dtype dtype, const int64_t *shape) {
    gk_array array = {.dtype = dtype, .ndim = ndim, .shape = shape};
    Tensor result = new_tensor(&array);
    if (result && multiply_in_pytorch(stack, ndim, result)) return result;
    release(result);
    return NULL;
}

static void product(int which, Value *stack, int ndim) {
    View a, b;
    Tensor result = NULL;
    bool viewed = view_factors(stack, ndim, &a, &b);
    if (is_on(which)) {
        bool is_ours = viewed && wins(&a, &b) && can_multiply(stack, &a, &b);
        if (is_ours) result = multiply(&dispatcher, &a, &b);
        count_call(which, result);
    }
    if (!result && viewed) {
        int64_t shape[3] = {a.shape[0], a.shape[1]};
        shape[ndim - 1] = b.shape[ndim - 1];
        result = product_in_pytorch(stack, ndim, a.array.dtype, shape);
    }
    finish(which, stack, 2, result);
}

/* The address after the last byte. PyTorch has no negative strides. */
static uintptr_t end_of(const View *view) {
    uintptr_t end = (uintptr_t)view->array.data + (uintptr_t)view->array.itemsize;
    for (int i = 0; i < view->array.ndim; i++) {
        if (view->shape[i] == 0) return 0;
        end += (uintptr_t)(view->shape[i] - 1) * (uintptr_t)view->strides[i];
    }
    return end;
}

static bool may_overlap(const View *a, const View *b) {
    return (uintptr_t)a->array.data < end_of(b) && (uintptr_t)b->array.data < end_of(a);
}

/* Takes what would win, and what PyTorch would get wrong by overwriting an operand. */
static bool takes_into(const Value *stack, const View *a, const View *b, bool would_win) {
    View out;
    if (!can_multiply(stack, a, b) || !view_output((Tensor)stack[2], &out)) return false;
    if (out.array.dtype != a->array.dtype || may_be_conjugated((Tensor)stack[2], &out)) return false;
    bool wanted = would_win || may_overlap(&out, a) || may_overlap(&out, b);
    return wanted && multiply_into(&dispatcher, a, b, &out);
}

static void product_into(int which, Value *stack, int ndim) {
    View a, b;
    Tensor out = (Tensor)stack[2];
    bool done = false;
    if (is_on(which)) {
        done = view_factors(stack, ndim, &a, &b) && takes_into(stack, &a, &b, wins(&a, &b));
        count_call(which, done);
    }
    if (!done) done = multiply_in_pytorch(stack, ndim, out);
    finish(which, stack, 2, done ? out : NULL);
}

KERNEL(bmm_kernel) { product(BMM, stack, 3); }
KERNEL(bmm_out_kernel) { product_into(BMM_OUT, stack, 3); }
KERNEL(mm_kernel) { product(MM, stack, 2); }
KERNEL(mm_out_kernel) { product_into(MM_OUT, stack, 2); }

/* This is here only for an `out` that overlaps an operand. */
KERNEL(mv_out_kernel) {
    View a, b;
    bool done = false;
    if (is_on(MV_OUT)) {
        bool viewed = view_input((Tensor)stack[0], &a) && view_input((Tensor)stack[1], &b);
        bool fit = viewed && a.array.ndim == 2 && b.array.ndim == 1;
        done = fit && a.array.dtype == b.array.dtype && takes_into(stack, &a, &b, false);
        count_call(MV_OUT, done);
    }
    finish(MV_OUT, stack, 2, done ? (Tensor)stack[2] : NULL);
}

/* ---- Installing ---- */

#define OVERRIDE(aten, ours, function)                                                             \
    {.name = aten, .original = "gokern_patch::" ours, .kernel = function}

static Override overrides[OVERRIDES] = {
    [COUNT] = OVERRIDE("count_nonzero.dim_IntList", "count_nonzero_dim_IntList", count_kernel),
    [NONZERO] = OVERRIDE("nonzero", "nonzero", nonzero_kernel),
    [NONZERO_STATIC] = OVERRIDE("nonzero_static", "nonzero_static", nonzero_static_kernel),
    [MASKED_SELECT] = OVERRIDE("masked_select", "masked_select", masked_select_kernel),
    [INDEX] = OVERRIDE("index.Tensor", "index_Tensor", index_kernel),
    [BMM] = OVERRIDE("bmm", "bmm", bmm_kernel),
    [BMM_OUT] = OVERRIDE("bmm.out", "bmm_out", bmm_out_kernel),
    [MM] = OVERRIDE("mm", "mm", mm_kernel),
    [MM_OUT] = OVERRIDE("mm.out", "mm_out", mm_out_kernel),
    [MV_OUT] = OVERRIDE("mv.out", "mv_out", mv_out_kernel),
};

Override *find_override(const char *name) {
    for (int i = 0; i < OVERRIDES; i++) {
        if (strcmp(overrides[i].name, name) == 0) return &overrides[i];
    }
    return NULL;
}

bool install_override(Override *override) {
    if (override->library) return true;
    if (aoti_torch_library_init_impl("aten", "CPU", __FILE__, __LINE__, &override->library)) {
        return false;
    }
    if (torch_library_impl(override->library, override->name, override->kernel, STABLE_VERSION)) {
        remove_override(override);
        return false;
    }
    return true;
}

void remove_override(Override *override) {
    if (override->library) aoti_torch_delete_library_object(override->library);
    override->library = NULL;
}
