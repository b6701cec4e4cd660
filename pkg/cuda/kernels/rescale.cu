// The Euclidean neighbours of the rare queries that their sums of squares have failed.
#include "candidate.cuh"
#include "distance.cuh"

struct RescaleArgs {
    Pairing pairing;
    Matrix distances, indices;
    i64 k;
    Nest queries;
};

// A warp looks at a query's results. If one is out of range, and not that of an equal row, it
// searches again by the distances themselves, for LANES neighbours at a time.
template <class T> INLINE void rescale(const RescaleArgs &args) {
    const Pairing &p = args.pairing;
    FOR_WARPS(task, p.batch.length * p.m) {
        Offsets inputs = p.batch.at(task / p.m), results = args.queries.at(task);
        Rows query(p.x, inputs.a, task % p.m, 1, p.via);
        auto point = [&](i64 j) { return Rows(p.y, inputs.b, j, 1, p.via); };
        auto distance = [&](i64 i) { return args.distances.at(results.out, 0, i); };
        auto index = [&](i64 i) { return (i64 *)args.indices.at(results.a, 0, i); };

        bool wrong = false;
        ROLLED for (i64 i = lane(); i < args.k && !wrong; i += LANES) {
            T root = Number<T>::load(distance(i), args.distances.dtype);
            if (!out_of_range(root)) continue;
            wrong = root != 0 || rescaled<T>(true, query, 0, point(*index(i)), 0, p.d) != 0;
        }
        if (!warp_any(wrong)) continue;

        Candidate<T> last = Candidate<T>::none();
        ROLLED for (i64 done = 0; done < args.k; done += LANES) {
            Best<T> best(Candidate<T>::none(), least(args.k - done, LANES));
            ROLLED for (i64 first = 0; first < p.n; first += LANES) {
                Candidate<T> c = Candidate<T>::none();
                if (i64 j = first + lane(); j < p.n) {
                    T root = sqrt(squares<T>(query, point(j), p.d));
                    if (out_of_range(root)) root = rescaled<T>(root < 1, query, 0, point(j), 0, p.d);
                    c = {Candidate<T>::key_of(root), j};
                }
                best.offer(done == 0 || last.before(c) ? c : Candidate<T>::none());
            }
            last = best.worst;
            if (lane() >= best.k) continue;
            Number<T>::store(distance(done + lane()), args.distances.dtype, best.own.distance());
            *index(done + lane()) = best.own.index;
        }
    }
}

#define RESCALE_KERNEL(name, T) KERNEL(rescale_##name, RescaleArgs) { rescale<T>(args); }
FOR_BOTH_FLOATS(RESCALE_KERNEL)
