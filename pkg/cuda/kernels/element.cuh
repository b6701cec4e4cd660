// Reading and writing elements of any dtype.
#pragma once
#include "common.cuh"

// As array.DType.
enum {
    BOOL = 1, INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64,
    FLOAT16, BFLOAT16, FLOAT32, FLOAT64, COMPLEX64, COMPLEX128
};

// A test of a bit. A chain of comparisons would be compiled to an indirect branch.
template <int... DTYPES> INLINE bool among(int dtype) {
    return ((1u << DTYPES) | ...) >> dtype & 1;
}

#ifdef __CUDACC_RTC__
INLINE float from_half(u16 bits) {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
}

INLINE u16 to_half(float x) {
    u16 bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
}
#endif

INLINE float from_bfloat(u16 bits) { return __uint_as_float((u32)bits << 16); }

INLINE float widen(u16 bits, int dtype) {
    return dtype == FLOAT16 ? from_half(bits) : from_bfloat(bits);
}

INLINE u16 to_bfloat(float x) {
    u32 bits = __float_as_uint(x);
    return x != x ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

INLINE u16 narrow(float x, int dtype) { return dtype == FLOAT16 ? to_half(x) : to_bfloat(x); }

INLINE float not_a_number() { return __uint_as_float(0x7fc00000); }

template <class T> struct Complex {
    T re, im;
};

// How elements become numbers of the working type T, and go back.
template <class T> struct Number {
    static constexpr bool integer = T(1) / 2 == 0;

    // Whether elements of dtype, rounded to via, are values of T as they lie in memory.
    static INLINE bool native(int dtype, int via) {
        if constexpr (!integer) return dtype == via && via == (sizeof(T) == 4 ? FLOAT32 : FLOAT64);
        return sizeof(T) == 4 ? among<INT32, UINT32>(dtype) : among<INT64, UINT64>(dtype);
    }

    static INLINE T load(const char *p, int dtype) {
        bool is_signed = among<INT8, INT16, INT32, INT64>(dtype);
        i64 whole;
        if (among<INT32, UINT32, FLOAT32>(dtype)) {
            u32 bits = *(const u32 *)p;
            if (!integer && dtype == FLOAT32) return (T)__uint_as_float(bits);
            whole = is_signed ? (i64)(int)bits : (i64)bits;
        } else if (among<INT64, UINT64, FLOAT64>(dtype)) {
            whole = *(const i64 *)p;
            if (!integer && dtype == FLOAT64) return (T)__longlong_as_double(whole);
            if (!is_signed) return (T)(u64)whole;
        } else if (among<INT16, UINT16, FLOAT16, BFLOAT16>(dtype)) {
            u16 bits = *(const u16 *)p;
            if (!integer && among<FLOAT16, BFLOAT16>(dtype)) return (T)widen(bits, dtype);
            whole = is_signed ? (i64)(short)bits : (i64)bits;
        } else {
            u8 bits = *(const u8 *)p;
            whole = is_signed ? (i64)(signed char)bits : dtype == BOOL ? bits != 0 : (i64)bits;
        }
        return (T)whole;
    }

    // Rounds to a dtype that may be narrower than T. Integers wrap alike before and after a sum.
    static INLINE T round(T x, int dtype) {
        if constexpr (!integer) {
            if (among<FLOAT16, BFLOAT16>(dtype)) return widen(narrow((float)x, dtype), dtype);
            if (dtype == FLOAT32) return (float)x;
        }
        return x;
    }

    static INLINE void store(char *p, int dtype, T x) {
        if constexpr (sizeof(T) == 8) {
            if (!integer && dtype == FLOAT32) *(float *)p = (float)x;
            else *(T *)p = x;
        } else if constexpr (integer) {
            if (among<INT8, UINT8>(dtype)) *(u8 *)p = (u8)x;
            else if (among<INT16, UINT16>(dtype)) *(u16 *)p = (u16)x;
            else *(T *)p = x;
        } else {
            if (among<FLOAT16, BFLOAT16>(dtype)) *(u16 *)p = narrow(x, dtype);
            else if (dtype == BOOL) *(u8 *)p = x != 0;
            else *(float *)p = x;
        }
    }
};

template <class T> struct Number<Complex<T>> {
    static constexpr bool integer = false;

    static INLINE bool native(int dtype, int) {
        return dtype == (sizeof(T) == 4 ? COMPLEX64 : COMPLEX128);
    }
    static INLINE Complex<T> load(const char *p, int dtype) {
        if (dtype == COMPLEX64) return {((const float *)p)[0], ((const float *)p)[1]};
        if (dtype == COMPLEX128) return {(T)((const double *)p)[0], (T)((const double *)p)[1]};
        return {Number<T>::load(p, dtype), 0};
    }
    static INLINE Complex<T> round(Complex<T> x, int) { return x; }
    static INLINE void store(char *p, int, Complex<T> x) { *(Complex<T> *)p = x; }
};

// The bits of an element of W bytes. Those of a complex128 are folded into 8 bytes.
template <int W> INLINE auto bits_at(const char *p) {
    if constexpr (W == 16) return ((const u64 *)p)[0] | ((const u64 *)p)[1];
    else return *(const Unit<W> *)p;
}

// The zero test: some bit of `mask` is set. The mask repeats over 8 bytes, and leaves out the
// signs of floats.
template <int W> INLINE bool is_hit(const char *p, u64 mask) { return (bits_at<W>(p) & mask) != 0; }

// Tests the elements in 16 bytes, and gives a bit for each.
template <int W> INLINE u32 hits_of_16(Bytes16 v, u64 mask) {
    u64 halves[2] = {v.lo & mask, v.hi & mask};
    if constexpr (W == 16) {
        return (halves[0] | halves[1]) != 0;
    } else if constexpr (W == 1) {
        // Carry each byte's bits into its highest, and gather those with a multiplication.
        constexpr u64 LOW = 0x7f7f7f7f7f7f7f7f, GATHER = 0x0002040810204081;
        UNROLLED for (u64 &x : halves) x = ((((x & LOW) + LOW) | x) & ~LOW) * GATHER >> 56;
        return (u32)(halves[0] | halves[1] << 8);
    } else {
        u32 bits = 0;
        UNROLLED for (int i = 0; i < 16 / W; i++) {
            u64 element = halves[i * W / 8] >> (i * W % 8 * 8) & ~0ull >> (64 - 8 * W);
            bits |= (u32)(element != 0) << i;
        }
        return bits;
    }
}
