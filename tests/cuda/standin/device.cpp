// The real kernel source, compiled for the host. A block's threads are fibers. A warp runs as far
// as it can before the next one starts, which is the schedule that a missing barrier fears most.
#include <math.h>

#include <cstdint>
#include <cstring>
#include <map>
#include <utility>

#include "standin.h"

// Saves the callee-saved registers on this stack and continues on another. ucontext would also
// make a system call, which is ten times slower.
extern "C" void switch_fiber(void **save, void *resume);
asm(".text\n.globl switch_fiber\n.hidden switch_fiber\nswitch_fiber:\n"
    "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
    "mov %rsp, (%rdi); mov %rsi, %rsp\n"
    "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret\n");

extern "C" char __start_block_shared[], __stop_block_shared[];

namespace {

constexpr unsigned MAX_THREADS = 256, WARP = 32, STACK_BYTES = (32 << 10) + 64;

enum State { EXCHANGING, AT_BARRIER, FINISHED };

struct Fiber {
    void *stack;
    State state;
    int line; // of the barrier or the exchange that it waits at
    uint64_t offered;
} fibers[MAX_THREADS];

struct {
    unsigned x;
} threadIdx, blockIdx, gridDim;

void *scheduler;
uint64_t exchanged[WARP];
const Kernel *running;
const void *running_args;

void wait(State state, int line) {
    Fiber &self = fibers[threadIdx.x];
    self.state = state;
    self.line = line;
    switch_fiber(&self.stack, scheduler);
}

void start_fiber() {
    running->body(running_args);
    wait(FINISHED, 0);
}

void require_agreement(const Fiber *first, unsigned count, const char *otherwise) {
    for (const Fiber *f = first; f < first + count; f++) {
        if (f->state != first->state || f->line != first->line) violation(otherwise);
    }
}

void run_warp(unsigned first, bool backwards) {
    do {
        for (unsigned i = 0; i < WARP; i++) {
            threadIdx.x = first + (backwards ? WARP - 1 - i : i);
            switch_fiber(&scheduler, fibers[threadIdx.x].stack);
        }
        require_agreement(&fibers[first], WARP, "the lanes of a warp wait at different places");
        for (unsigned i = 0; i < WARP; i++) exchanged[i] = fibers[first + i].offered;
    } while (fibers[first].state == EXCHANGING);
}

void run_block(unsigned threads, unsigned order) {
    alignas(64) static char stacks[MAX_THREADS][STACK_BYTES];
    memset(__start_block_shared, 0xFF, __stop_block_shared - __start_block_shared);
    for (unsigned t = 0; t < threads; t++) {
        void **top = (void **)(stacks[t] + STACK_BYTES);
        top[-2] = (void *)start_fiber;
        fibers[t].stack = top - 8;
    }
    do {
        for (unsigned w = 0; w < threads; w += WARP)
            run_warp(order & 1 ? threads - WARP - w : w, order & 2);
        require_agreement(fibers, threads, "the warps of a block wait at different places");
    } while (fibers[0].state != FINISHED);
}

// ---- What CUDA C++ has built in ----

template <class To, class From> To reinterpret(From x) {
    To y{};
    memcpy(&y, &x, sizeof x < sizeof y ? sizeof x : sizeof y);
    return y;
}

template <class T> T exchange(unsigned mask, T x, unsigned source, int line) {
    if (mask != 0xffffffff) violation("only exchanges within a whole warp are modelled");
    fibers[threadIdx.x].offered = reinterpret<uint64_t>(x);
    wait(EXCHANGING, line);
    return reinterpret<T>(exchanged[source % WARP]);
}

unsigned ballot(unsigned mask, bool vote, int line) {
    exchange(mask, vote, 0, line);
    unsigned bits = 0;
    for (unsigned i = 0; i < WARP; i++) bits |= unsigned(exchanged[i]) << i;
    return bits;
}

bool block_any(bool vote, int line) {
    static bool votes[MAX_THREADS];
    wait(AT_BARRIER, line); // the last votes have been counted
    votes[threadIdx.x] = vote;
    wait(AT_BARRIER, line);
    return memchr(votes, true, sizeof votes);
}

unsigned lane_above(unsigned d) { return threadIdx.x - (threadIdx.x % WARP >= d ? d : 0); }

#define __device__
#define __forceinline__ inline
#define __shared__ __attribute__((section("block_shared"))) static
#define __syncthreads() wait(AT_BARRIER, __LINE__)
#define __syncthreads_or(vote) block_any(vote, __LINE__)
#define __shfl_sync(mask, x, lane) exchange(mask, x, lane, __LINE__)
#define __shfl_xor_sync(mask, value, d) exchange(mask, value, threadIdx.x ^ (d), __LINE__)
#define __shfl_up_sync(mask, x, d) exchange(mask, x, lane_above(d), __LINE__)
#define __ballot_sync(mask, vote) ballot(mask, vote, __LINE__)
#define __cvta_generic_to_shared(p) ((const char *)(p) - __start_block_shared)
#define __popc __builtin_popcount
#define __ffs __builtin_ffs
#define __clz __builtin_clz
#define __umulhi(a, b) uint32_t(uint64_t(a) * (b) >> 32)
#define __umul64hi(a, b) uint64_t((unsigned __int128)(a) * (b) >> 64)
#define __longlong_as_double reinterpret<double, long long>
#define __double_as_longlong reinterpret<long long, double>
#define __uint_as_float reinterpret<float, unsigned>
#define __float_as_uint reinterpret<unsigned, float>

template <class T> T atomicAdd(T *p, T x) { return std::exchange(*p, *p + x); }
float from_half(unsigned short bits) { return reinterpret<_Float16>(bits); }
unsigned short to_half(float x) { return reinterpret<unsigned short>((_Float16)x); }

std::map<std::string, Kernel> kernels;

#define CROWDED_KERNEL(name, Args, blocks)                                                     \
    void kernel_##name(const Args &args);                                                      \
    [[maybe_unused]] const Kernel entry_##name = kernels[#name] = {                            \
        sizeof(Args), [](const void *args) { kernel_##name(*(const Args *)args); }};           \
    void kernel_##name(const Args &args)

#include "kernels.inc" // every source file

} // namespace

const Kernel *find_kernel(const std::string &name) {
    auto found = kernels.find(name);
    return found == kernels.end() ? nullptr : &found->second;
}

void run_grid(const Kernel &kernel, const void *args, unsigned blocks, unsigned threads,
              unsigned order) {
    if (threads != THREADS) violation("a block has the wrong number of threads");
    // Every other order also shrinks the grid, so that the kernels' loops over it go round.
    gridDim.x = order & 4 && blocks > 1 ? (blocks + 2) / 3 : blocks;
    running = &kernel;
    running_args = args;
    for (unsigned b = 0; b < gridDim.x; b++) {
        blockIdx.x = order & 8 ? gridDim.x - 1 - b : b;
        run_block(threads, order);
    }
}
