// Reading and writing elements of any dtype.

// As array.DType.
enum {
    BOOL = 1, INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64,
    FLOAT16, BFLOAT16, FLOAT32, FLOAT64, COMPLEX64, COMPLEX128
};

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

INLINE u16 to_bfloat(float x) {
    u32 bits = __float_as_uint(x);
    return x != x ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

template <class T> struct Complex {
    T re, im;
};

// How elements become numbers of the working type T, and go back.
template <class T> struct Number {
    static constexpr bool integer = T(1) / 2 == 0;

    static INLINE T load(const char *p, int dtype) {
        if constexpr (!integer) {
            if (dtype == FLOAT32) return *(const float *)p;
            if (dtype == FLOAT64) return (T) * (const double *)p;
            if (dtype == FLOAT16) return from_half(*(const u16 *)p);
            if (dtype == BFLOAT16) return from_bfloat(*(const u16 *)p);
        }
        switch (dtype) {
        case BOOL: return *(const u8 *)p != 0;
        case INT8: return (T) * (const signed char *)p;
        case INT16: return (T) * (const short *)p;
        case INT32: return (T) * (const int *)p;
        case INT64: return (T) * (const i64 *)p;
        case UINT8: return *(const u8 *)p;
        case UINT16: return *(const u16 *)p;
        case UINT32: return (T) * (const u32 *)p;
        default: return (T) * (const u64 *)p;
        }
    }

    // Rounds to a dtype that may be narrower than T. Integers wrap alike before and after a sum.
    static INLINE T round(T x, int dtype) {
        if constexpr (!integer) {
            if (dtype == FLOAT32) return (float)x;
            if (dtype == FLOAT16) return from_half(to_half((float)x));
            if (dtype == BFLOAT16) return from_bfloat(to_bfloat((float)x));
        }
        return x;
    }

    static INLINE void store(char *p, int dtype, T x) {
        if constexpr (sizeof(T) == 8) {
            if (!integer && dtype == FLOAT32) *(float *)p = (float)x;
            else *(T *)p = x;
        } else if constexpr (integer) {
            if (dtype == INT8 || dtype == UINT8) *(u8 *)p = (u8)x;
            else if (dtype == INT16 || dtype == UINT16) *(u16 *)p = (u16)x;
            else *(T *)p = x;
        } else {
            if (dtype == FLOAT32) *(float *)p = x;
            else if (dtype == BOOL) *(u8 *)p = x != 0;
            else *(u16 *)p = dtype == FLOAT16 ? to_half(x) : to_bfloat(x);
        }
    }
};

template <class T> struct Number<Complex<T>> {
    static INLINE Complex<T> load(const char *p, int dtype) {
        if (dtype == COMPLEX64) return {((const float *)p)[0], ((const float *)p)[1]};
        if (dtype == COMPLEX128) return {(T)((const double *)p)[0], (T)((const double *)p)[1]};
        return {Number<T>::load(p, dtype), 0};
    }
    static INLINE Complex<T> round(Complex<T> x, int) { return x; }
    static INLINE void store(char *p, int, Complex<T> x) { *(Complex<T> *)p = x; }
};

// The zero test for elements of W bytes: some bit of `mask` is set. The mask repeats over 8
// bytes, and leaves out the signs of floats.
template <int W> INLINE bool is_hit(const char *p, u64 mask) {
    if constexpr (W == 1) return *(const u8 *)p != 0;
    else if constexpr (W == 2) return (*(const u16 *)p & mask) != 0;
    else if constexpr (W == 4) return (*(const u32 *)p & mask) != 0;
    else if constexpr (W == 8) return (*(const u64 *)p & mask) != 0;
    else return ((((const u64 *)p)[0] | ((const u64 *)p)[1]) & mask) != 0;
}

// Tests 16 aligned bytes with one load, and gives a bit for each element.
template <int W> INLINE u32 hits_of_16(const char *p, u64 mask) {
    Bytes16 v = *(const Bytes16 *)p;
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

#define FOR_EACH_WIDTH(X) X(1) X(2) X(4) X(8) X(16)
