/* Finding PyTorch's stable C interface, and viewing and making tensors with it. */
#include "native.h"

#include <dlfcn.h>

#define DEFINE_FUNCTION(name, ...) int32_t (*name)(__VA_ARGS__);
REQUIRED_FUNCTIONS(DEFINE_FUNCTION)
OPTIONAL_FUNCTIONS(DEFINE_FUNCTION)
bool (*aoti_torch_grad_mode_is_enabled)(void);

/* The interface fixes no numbers: each comes from a function. */
typedef struct {
    const char *getter;
    int32_t code;
    int64_t itemsize;
} Constant;

static Constant strided = {.getter = "aoti_torch_layout_strided"};
static Constant cpu = {.getter = "aoti_torch_device_type_cpu"};

#define DTYPE(name, bytes) {.getter = "aoti_torch_dtype_" #name, .itemsize = bytes}
static Constant dtypes[GK_OPAQUE] = {
    [GK_BOOL] = {.getter = "aoti_torch_dtype_bool", .itemsize = 1},
    [GK_INT8] = DTYPE(int8, 1),
    [GK_INT16] = DTYPE(int16, 2),
    [GK_INT32] = DTYPE(int32, 4),
    [GK_INT64] = DTYPE(int64, 8),
    [GK_UINT8] = DTYPE(uint8, 1),
    [GK_UINT16] = DTYPE(uint16, 2),
    [GK_UINT32] = DTYPE(uint32, 4),
    [GK_UINT64] = DTYPE(uint64, 8),
    [GK_FLOAT16] = DTYPE(float16, 2),
    [GK_BFLOAT16] = DTYPE(bfloat16, 2),
    [GK_FLOAT32] = DTYPE(float32, 4),
    [GK_FLOAT64] = DTYPE(float64, 8),
    [GK_COMPLEX64] = DTYPE(complex64, 8),
    [GK_COMPLEX128] = DTYPE(complex128, 16),
};

void *find_symbol(const char *name) {
    static void *torch;
    if (!torch) torch = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
    return torch ? dlsym(torch, name) : NULL;
}

static bool load_constant(Constant *constant) {
    int32_t (*get)(void) = find_symbol(constant->getter);
    if (get) constant->code = get();
    return get != NULL;
}

const char *load_shim(void) {
#define REQUIRE(name, ...)                                                                         \
    if (!(name = find_symbol(#name))) return #name;
    REQUIRED_FUNCTIONS(REQUIRE)
    REQUIRE(aoti_torch_grad_mode_is_enabled)
    if (!load_constant(&strided)) return strided.getter;
    if (!load_constant(&cpu)) return cpu.getter;
    for (gk_dtype dtype = GK_BOOL; dtype < GK_OPAQUE; dtype++) {
        if (!load_constant(&dtypes[dtype])) return dtypes[dtype].getter;
    }
#define LOOK_FOR(name, ...) name = find_symbol(#name);
    OPTIONAL_FUNCTIONS(LOOK_FOR)
    return NULL;
}

static gk_dtype dtype_of(int32_t code) {
    gk_dtype dtype = GK_BOOL;
    while (dtype < GK_OPAQUE && dtypes[dtype].code != code) dtype++;
    return dtype;
}

static bool view_with(int32_t (*get_data)(Tensor, void **), Tensor tensor, View *view) {
    int32_t layout, device, code;
    if (aoti_torch_get_layout(tensor, &layout) || layout != strided.code) return false;
    if (aoti_torch_get_device_type(tensor, &device) || device != cpu.code) return false;
    if (aoti_torch_get_dtype(tensor, &code)) return false;
    gk_dtype dtype = dtype_of(code);
    if (dtype == GK_OPAQUE) return false;

    int64_t ndim, *shape, *strides;
    void *data;
    if (aoti_torch_get_dim(tensor, &ndim) || ndim > GK_MAX_DIMS) return false;
    if (aoti_torch_get_sizes(tensor, &shape)) return false;
    if (aoti_torch_get_strides(tensor, &strides)) return false;
    if (get_data(tensor, &data)) return false;

    bool empty = false;
    int64_t itemsize = dtypes[dtype].itemsize;
    for (int i = 0; i < ndim; i++) {
        empty |= shape[i] == 0;
        view->shape[i] = shape[i];
        /* Unsigned, as the stride of a dimension of length 1 may be anything. */
        view->strides[i] = (int64_t)((uint64_t)strides[i] * (uint64_t)itemsize);
    }
    view->array = (gk_array){
        .data = data,
        .dtype = dtype,
        .ndim = (int32_t)ndim,
        .shape = view->shape,
        .strides = view->strides,
        .itemsize = itemsize,
    };
    return data || empty; /* a tensor that only stands for values has no memory */
}

bool view_input(Tensor tensor, View *view) {
    return view_with(torch_get_const_data_ptr, tensor, view);
}

bool view_output(Tensor tensor, View *view) {
    return view_with(torch_get_mutable_data_ptr, tensor, view);
}

Tensor new_tensor(gk_array *array) {
    const Constant *dtype = &dtypes[array->dtype];
    int64_t strides[GK_MAX_DIMS];
    uint64_t step = 1;
    for (int i = array->ndim - 1; i >= 0; i--) {
        strides[i] = array->strides ? array->strides[i] / dtype->itemsize : (int64_t)step;
        if (array->shape[i] > 0) step *= (uint64_t)array->shape[i];
    }
    Tensor tensor;
    if (aoti_torch_empty_strided(array->ndim, array->shape, strides, dtype->code, cpu.code, 0,
                                 &tensor)) {
        return NULL;
    }
    if (torch_get_mutable_data_ptr(tensor, &array->data) == 0) return tensor;
    release(tensor);
    return NULL;
}

void release(Tensor tensor) {
    if (tensor) aoti_torch_delete_tensor_object(tensor);
}
