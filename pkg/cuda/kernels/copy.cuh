// Strided copies and fills.

// Copies `unit` bytes, a power of two up to 16 to which both addresses are aligned.
INLINE void copy_unit(char *dst, const char *src, int unit) {
    switch (unit) {
    case 1: *dst = *src; break;
    case 2: *(u16 *)dst = *(const u16 *)src; break;
    case 4: *(u32 *)dst = *(const u32 *)src; break;
    case 8: *(u64 *)dst = *(const u64 *)src; break;
    default: *(Bytes16 *)dst = *(const Bytes16 *)src;
    }
}

struct CopyArgs {
    char *out;
    const char *a;
    i64 unit;
    Nest units;
};

KERNEL(copy, CopyArgs) {
    FOR_THREADS(i, args.units.length) {
        Offsets at = args.units.at(i);
        copy_unit(args.out + at.out, args.a + at.a, args.unit);
    }
}

struct FillArgs {
    char *out;
    const i64 *first; // if set, elements whose offset b is below it are left alone
    i64 size;
    u64 lo, hi;
    Nest elements;
};

KERNEL(fill, FillArgs) {
    i64 first = args.first ? *args.first : 0;
    FOR_THREADS(i, args.elements.length) {
        Offsets at = args.elements.at(i);
        if (at.b < first) continue;
        char *p = args.out + at.out;
        if (args.size == 1) *(u8 *)p = (u8)args.lo;
        else if (args.size == 2) *(u16 *)p = (u16)args.lo;
        else if (args.size == 4) *(u32 *)p = (u32)args.lo;
        else *(u64 *)p = args.lo;
        if (args.size == 16) ((u64 *)p)[1] = args.hi;
    }
}
