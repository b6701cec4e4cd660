// What the parts of the stand-in for the CUDA driver share.
#pragma once

#include <cuda.h>

#include <cstddef>
#include <functional>
#include <string>

// Ends the process: on a GPU the same mistake would corrupt a result or the context.
[[noreturn]] void violation(const char *what);

// ---- device.cpp ----

struct Kernel {
    size_t args_size;
    void (*body)(const void *args);
};

const Kernel *find_kernel(const std::string &name); // or null

// Runs a grid. `order` decides in which order blocks, warps and lanes take their turns.
void run_grid(const Kernel &kernel, const void *args, unsigned blocks, unsigned threads,
              unsigned order);

// ---- driver.cpp ----

bool has_context();

// Queues work, during which device memory can be touched. `name` goes in the log.
CUresult enqueue(CUstream stream, const std::string &name, std::function<void()> work);

// Fails, and spoils the capture, if one is under way that forbids this thread to allocate.
CUresult check_may_allocate();
