// The candidates of a search. Their order is total, by distance and then by index, so a result
// does not depend on how the points were divided.
#pragma once
#include "element.cuh"

// A distance as an unsigned integer of the same order, in which NaN comes last.
template <class T> using Key = Unit<sizeof(T)>;

INLINE float from_bits(u32 bits) { return __uint_as_float(bits); }
INLINE double from_bits(u64 bits) { return __longlong_as_double(bits); }
INLINE u32 to_bits(float x) { return __float_as_uint(x); }
INLINE u64 to_bits(double x) { return __double_as_longlong(x); }

template <class T> struct Candidate {
    static constexpr Key<T> NONE = ~Key<T>(0), NAN_KEY = NONE - 1, SIGN = ~(NONE >> 1);

    Key<T> key;
    i64 index;

    static INLINE Candidate none() { return {NONE, 0}; }

    static INLINE Key<T> key_of(T distance) {
        Key<T> bits = to_bits(distance);
        return distance != distance ? NAN_KEY : bits & SIGN ? ~bits : bits | SIGN;
    }

    // NaN for none.
    INLINE T distance() const { return from_bits(key & SIGN ? key ^ SIGN : ~key); }

    INLINE bool before(const Candidate &other) const {
        return (key < other.key) | ((key == other.key) & (index < other.index)); // with no branch
    }

    INLINE Candidate of_lane(int source) const {
        return {__shfl_sync(ALL_LANES, key, source), __shfl_sync(ALL_LANES, index, source)};
    }
};

// Sorted lists of candidates in device memory: (row, part, k).
struct Lists {
    void *keys;
    i64 *indices;

    template <class T> INLINE Candidate<T> get(i64 i) const {
        return {((const Key<T> *)keys)[i], indices[i]};
    }

    template <class T> INLINE void set(i64 i, Candidate<T> c) const {
        ((Key<T> *)keys)[i] = c.key;
        indices[i] = c.index;
    }
};

// A warp's k best candidates, for k up to LANES: lane i holds the i-th in its registers.
template <class T> struct Best {
    Candidate<T> own, worst;
    int k;

    INLINE Best(Candidate<T> own, int k) : own(own), worst(own.of_lane(k - 1)), k(k) {}

    // Each lane offers one candidate, or none.
    INLINE void offer(Candidate<T> c) {
        // The lanes are taken from both ends in turn, so that sorted points cost no more than 2k.
        ROLLED for (bool lowest = true;; lowest = !lowest) {
            u32 votes = __ballot_sync(ALL_LANES, c.before(worst));
            if (!votes) return;
            int source = lowest ? __ffs(votes) - 1 : LANES - 1 - __clz(votes);
            Candidate<T> chosen = c.of_lane(source), ahead = own.of_lane(lane() - 1);
            if (chosen.before(own)) own = (lane() > 0) & chosen.before(ahead) ? ahead : chosen;
            if (lane() == source) c = Candidate<T>::none();
            worst = own.of_lane(k - 1);
        }
    }
};
