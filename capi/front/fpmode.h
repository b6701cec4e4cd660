/* The calling thread's floating-point mode: rounding, flush-to-zero and traps.
 *
 * Go assumes the default mode, and its threads inherit theirs from whichever
 * thread starts them. Reading the register is cheap and writing it is not, so
 * it is written only for a caller who has left the default. */
#ifndef GOKERN_FPMODE_H
#define GOKERN_FPMODE_H

#include <stdint.h>

#if defined(__x86_64__)

typedef uint32_t fp_mode; /* MXCSR */
enum { FP_DEFAULT = 0x1f80, FP_STATUS_BITS = 0x3f };

static inline fp_mode fp_read(void) {
    fp_mode mode;
    __asm__ volatile("stmxcsr %0" : "=m"(mode));
    return mode;
}

static inline void fp_write(fp_mode mode) {
    __asm__ volatile("ldmxcsr %0" : : "m"(mode) : "memory");
}

#elif defined(__aarch64__)

typedef uint64_t fp_mode; /* FPCR */
enum { FP_DEFAULT = 0, FP_STATUS_BITS = 0 };

static inline fp_mode fp_read(void) {
    fp_mode mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

static inline void fp_write(fp_mode mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}

#else
#error "gokern runs on x86-64 and arm64 only"
#endif

static inline int fp_is_default(fp_mode mode) {
    return (mode & ~(fp_mode)FP_STATUS_BITS) == FP_DEFAULT;
}

/* Switches to the default mode, and returns the one to give to fp_restore. */
static inline fp_mode fp_use_default(void) {
    fp_mode mode = fp_read();
    if (!fp_is_default(mode)) fp_write(FP_DEFAULT);
    return mode;
}

static inline void fp_restore(fp_mode mode) {
    if (!fp_is_default(mode)) fp_write(mode);
}

#endif /* GOKERN_FPMODE_H */
