// A strict stand-in for libcuda.so.1, with two devices. It is compiled against the real cuda.h, so
// its names and signatures are the driver's.
//
// Device memory lies between guard pages, starts as junk, and can be touched only while a stream
// runs. A stream runs only when it is synchronised. A context is current per thread.
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "standin.h"

struct CUctx_st {
    bool retained;
};

struct CUmod_st {
    CUcontext context;
    std::string ptx;
};

struct CUfunc_st {
    CUcontext context;
    std::string name;
};

namespace {

constexpr int DEVICES = 2, JUNK = 0xFF;
constexpr size_t PAGE = 4096, JUNK_BYTES = 2 << 20;

using Work = std::vector<std::function<void()>>;

struct Stream {
    Work queued, graph;
    bool capturing, spoiled;
};

struct Mapping {
    char *start;
    size_t bytes;
};

std::recursive_mutex mutex;
using Lock = std::lock_guard<std::recursive_mutex>;

pid_t started_in;
CUctx_st contexts[DEVICES];
thread_local std::vector<CUcontext> current;
thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
std::map<CUstream, Stream> streams;
std::map<void *, Mapping> memory;
std::string events, failing_call, skipped;
CUresult failure;
unsigned order, modules;
bool eager;

Stream &stream_of(CUstream handle) {
    return streams[handle == CU_STREAM_LEGACY ? nullptr : handle];
}

void protect(int access) {
    for (auto &[address, m] : memory) mprotect(m.start, m.bytes, access);
}

void on_fault(int signal) {
    violation(signal == SIGILL ? "misaligned address" : "illegal address");
}

void run(const Work &work) {
    struct sigaction action = {}, old_segv, old_ill;
    action.sa_handler = on_fault;
    action.sa_flags = SA_ONSTACK;
    sigaction(SIGSEGV, &action, &old_segv);
    sigaction(SIGILL, &action, &old_ill); // the compiler's alignment check
    protect(PROT_READ | PROT_WRITE);
    for (auto &step : work) step();
    protect(PROT_NONE);
    sigaction(SIGSEGV, &old_segv, nullptr);
    sigaction(SIGILL, &old_ill, nullptr);
}

CUresult drain(CUstream handle) {
    Stream &stream = stream_of(handle);
    if (stream.capturing) {
        stream.spoiled = true;
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    }
    run(std::exchange(stream.queued, {}));
    return CUDA_SUCCESS;
}

CUresult admit(const char *call, bool needs_context) {
    if (started_in != getpid()) return CUDA_ERROR_NOT_INITIALIZED;
    if (needs_context && !has_context()) return CUDA_ERROR_INVALID_CONTEXT;
    if (failing_call != call) return CUDA_SUCCESS;
    failing_call.clear();
    return failure;
}

#define ENTER(needs_context) \
    Lock lock(mutex);        \
    if (CUresult refusal = admit(__func__, needs_context)) return refusal

} // namespace

void violation(const char *what) {
    dprintf(STDERR_FILENO, "stand-in: %s\n", what);
    _exit(70);
}

bool has_context() { return !current.empty(); }

CUresult enqueue(CUstream handle, const std::string &name, std::function<void()> work) {
    Lock lock(mutex);
    Stream &stream = stream_of(handle);
    events += name + " ";
    (stream.capturing ? stream.graph : stream.queued).push_back(std::move(work));
    return eager && !stream.capturing ? drain(handle) : CUDA_SUCCESS;
}

CUresult check_may_allocate() {
    Lock lock(mutex);
    for (auto &[handle, stream] : streams) {
        if (!stream.capturing || capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED) continue;
        stream.spoiled = true;
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    }
    return CUDA_SUCCESS;
}

// ---- The driver's functions ----

CUresult cuInit(unsigned) {
    Lock lock(mutex);
    if (const char *status = getenv("STANDIN_INIT_STATUS")) return CUresult(atoi(status));
    if (!started_in) started_in = getpid();
    return admit(__func__, false);
}

CUresult cuGetErrorName(CUresult status, const char **name) {
#define NAME(status) {status, #status}
    static const std::map<CUresult, const char *> names = {
        NAME(CUDA_ERROR_INVALID_VALUE),   NAME(CUDA_ERROR_OUT_OF_MEMORY),
        NAME(CUDA_ERROR_NOT_INITIALIZED), NAME(CUDA_ERROR_STUB_LIBRARY),
        NAME(CUDA_ERROR_NO_DEVICE),       NAME(CUDA_ERROR_INVALID_CONTEXT),
        NAME(CUDA_ERROR_INVALID_PTX),     NAME(CUDA_ERROR_NOT_FOUND),
        NAME(CUDA_ERROR_ILLEGAL_ADDRESS), NAME(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)};
    *name = names.count(status) ? names.at(status) : nullptr;
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int *count) {
    ENTER(false);
    *count = DEVICES;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    ENTER(false);
    *device = ordinal;
    return 0 <= ordinal && ordinal < DEVICES ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice) {
    ENTER(false);
    snprintf(name, size, "Stand-in");
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    ENTER(false);
    (*context = &contexts[device])->retained = true;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
    ENTER(false);
    if (!context || !context->retained) return CUDA_ERROR_INVALID_CONTEXT;
    if (has_context()) violation("a context was left current");
    current.push_back(context);
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context) {
    ENTER(true);
    if (capture_mode != CU_STREAM_CAPTURE_MODE_GLOBAL)
        violation("the capture mode was not restored");
    *context = current.back();
    current.pop_back();
    return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    std::swap(*mode, capture_mode);
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count,
                            CUjit_option *options, void **values) {
    Lock lock(mutex);
    std::map<CUjit_option, void *> given;
    for (unsigned i = 0; i < count; i++) given[options[i]] = values[i];
    if (CUresult refusal = admit(__func__, true)) {
        snprintf((char *)given[CU_JIT_ERROR_LOG_BUFFER],
                 (size_t)given[CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES], "the log of the JIT");
        return refusal;
    }
    modules++;
    *module = new CUmod_st{current.back(), (const char *)image};
    return check_may_allocate();
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    ENTER(true);
    const Kernel *kernel = find_kernel(name);
    std::string entry = name;
    // The PTX must have the kernel too, with an argument of the same size.
    if (!kernel || module->ptx.find(" " + entry + "_param_0[" + std::to_string(kernel->args_size) +
                                    "]") == std::string::npos) {
        return CUDA_ERROR_NOT_FOUND;
    }
    *function = new CUfunc_st{module->context, name};
    return check_may_allocate();
}

CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                        unsigned by, unsigned bz, unsigned shared, CUstream stream, void **params,
                        void **extra) {
    ENTER(true);
    if (function->context != current.back()) return CUDA_ERROR_INVALID_CONTEXT;
    const Kernel &kernel = *find_kernel(function->name);
    if (gx == 0 || gx > INT32_MAX || gy * gz * by * bz != 1 || shared || params ||
        extra[0] != CU_LAUNCH_PARAM_BUFFER_POINTER || extra[2] != CU_LAUNCH_PARAM_BUFFER_SIZE ||
        extra[4] != CU_LAUNCH_PARAM_END || *(size_t *)extra[3] != kernel.args_size ||
        kernel.args_size > 4096) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    if (skipped.find(function->name) != std::string::npos) return CUDA_SUCCESS;
    std::vector<char> args((char *)extra[1], (char *)extra[1] + kernel.args_size);
    order = order * 1664525 + 1013904223;
    return enqueue(stream, function->name, [=, &kernel, order = order >> 24] {
        run_grid(kernel, args.data(), gx, bx, order);
    });
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
    ENTER(true);
    *status = stream_of(stream).capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                          : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
    ENTER(true);
    events += "synchronize ";
    return drain(stream);
}

CUresult cuMemcpyDtoHAsync(void *dst, CUdeviceptr src, size_t bytes, CUstream stream) {
    ENTER(true);
    return enqueue(stream, "download", [=] { memcpy(dst, (void *)src, bytes); });
}

// ---- For the tests, in the place of the runtime library that PyTorch and CuPy use ----

extern "C" {

// The memory touches the guard page before it, or the one after it.
void *standin_allocate(size_t bytes, int at_end) {
    Lock lock(mutex);
    size_t inner = (bytes + PAGE - 1) / PAGE * PAGE;
    char *start =
        (char *)mmap(nullptr, inner + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) +
        PAGE;
    mprotect(start, inner, PROT_READ | PROT_WRITE);
    size_t junk = std::min(inner, JUNK_BYTES); // at each end: cuBLAS's scratch is too large to fill
    memset(start, JUNK, junk);
    memset(start + inner - junk, JUNK, junk);
    mprotect(start, inner, PROT_NONE);
    char *address = at_end ? start + inner - bytes : start;
    memory[address] = {start, inner};
    return address;
}

// As in a caching allocator, memory is free for the work that the stream gets afterwards.
void standin_free(void *address, CUstream handle) {
    Lock lock(mutex);
    Stream &stream = stream_of(handle);
    if (stream.capturing) return; // a graph keeps its memory
    stream.queued.push_back([=] {
        Mapping m = memory.extract(address).mapped();
        munmap(m.start - PAGE, m.bytes + 2 * PAGE);
    });
}

// Copies in either direction after the stream's work, and waits.
int standin_copy(void *dst, const void *src, size_t bytes, CUstream stream) {
    Lock lock(mutex);
    stream_of(stream).queued.push_back([=] { memcpy(dst, src, bytes); });
    return drain(stream);
}

void standin_begin_capture(CUstream stream) {
    Lock lock(mutex);
    stream_of(stream) = {std::move(stream_of(stream).queued), {}, true, false};
}

// Returns whether the graph is sound.
int standin_end_capture(CUstream stream) {
    Lock lock(mutex);
    stream_of(stream).capturing = false;
    return !stream_of(stream).spoiled;
}

void standin_replay(CUstream stream) {
    Lock lock(mutex);
    for (auto &step : stream_of(stream).graph) stream_of(stream).queued.push_back(step);
}

// The launches, downloads and waits since the last call, separated by spaces.
const char *standin_events() {
    static std::string taken;
    Lock lock(mutex);
    return (taken = std::exchange(events, "")).c_str();
}

void standin_fail_once(const char *call, CUresult status) {
    Lock lock(mutex);
    failing_call = call;
    failure = status;
}

// Makes streams run at once, so that the host's memory can pass for the device's.
void standin_set_eager(int on) { eager = on; }

// From now on these kernels do nothing.
void standin_skip(const char *kernels) { skipped = kernels; }

int standin_modules() { return modules; }

int standin_started() { return started_in != 0; }
}
