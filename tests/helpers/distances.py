"""What the tests of cdist and nearest share: hard data, and two oracles."""

import warnings

import numpy as np
from scipy.spatial import distance

BOOLEAN = ["dice", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule"]
NORMS = ["euclidean", "sqeuclidean", "cityblock", "chebyshev", "minkowski"]
ANGLES = ["cosine", "correlation"]
ESTIMATED = ["seuclidean", "mahalanobis"]
METRICS = [*NORMS, *ANGLES, *ESTIMATED, *BOOLEAN]
METRICS += ["braycurtis", "canberra", "hamming", "jensenshannon"]


def bound(dtype, metric):
    """The promised error: relative for norms, absolute for angles."""
    return (1e-5 if dtype == np.float32 else 1e-12) * (2 if metric == "sqeuclidean" else 1)


def scipy_cdist(a, b, metric, **options):
    """SciPy's float64 distances, for each entry of the broadcast batch."""
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    a, b = (np.broadcast_to(x.astype("f8", order="C"), batch + x.shape[-2:]) for x in (a, b))
    result = np.empty((*batch, a.shape[-2], b.shape[-2]))
    with warnings.catch_warnings(action="ignore"):
        for index in np.ndindex(batch):
            result[index] = distance.cdist(a[index], b[index], metric, **options)
    return result


def _near_one(rows):
    """The rows scaled exactly, and the exponents. A long double may have only float64's range."""
    exponents = np.frexp(abs(rows).max(-1, keepdims=True, initial=0))[1].clip(-1000, 1000)
    return rows * np.ldexp(1.0, -exponents), exponents[..., 0]


def precise(u, v, metric, p=None):
    """Long-double distances between corresponding rows of u and v."""
    u, v = u.astype(np.longdouble), v.astype(np.longdouble)
    if metric in ANGLES:
        (u, _), (v, _) = _near_one(u), _near_one(v)
        # The second round removes the rounding error of the first.
        for _ in range(2 if metric == "correlation" else 0):
            u, v = u - u.mean(-1, keepdims=True), v - v.mean(-1, keepdims=True)
        with np.errstate(invalid="ignore"):
            return 1 - (u * v).sum(-1) / np.sqrt((u * u).sum(-1) * (v * v).sum(-1))
    gaps = abs(u - v)
    if metric == "cityblock":
        return gaps.sum(-1)
    if metric in ("euclidean", "sqeuclidean"):
        gaps, exponents = _near_one(gaps)
        squares = (gaps * gaps).sum(-1)
        if metric == "euclidean":
            return np.ldexp(np.sqrt(squares), exponents)
        return np.ldexp(squares, 2 * exponents)
    largest = gaps.max(-1)
    if metric == "chebyshev":
        return largest
    ratios = gaps / np.where(largest > 0, largest, 1)[..., None]
    return largest * (ratios**p).sum(-1) ** (1 / np.longdouble(p))


def draw_sizes(draw, work, *, most_columns=4096):
    """m, n and d from one of the regimes, with about `work` differences at most."""
    if work > 1_000_000 and draw.chance(0.35):
        # Large in every direction, where a matrix product beats direct differences.
        d = min(15 + draw.length(work // 4000), most_columns)
        m = draw.integer(20, int((work / d) ** 0.5))
        n = draw.integer(20, min(work // (m * d), 200_000 // m))
        return *draw.pick((m, n), (n, m)), d
    d = draw.pick(draw.length(most_columns), draw.length(most_columns), draw.length(20))
    pairs = max(1, min(work // d, 200_000))
    if draw.chance(0.3):
        few = draw.length(min(8, pairs))
        many = draw.integer(1, max(1, min(pairs // few, 400_000 // d)))
        m, n = draw.pick((few, many), (many, few))
    else:
        m, n = (min(rows, 400_000 // d) for rows in draw.shape(2, pairs, empty=0))
    return m, n, d


def _normal(draw, shape):
    return draw.rng.standard_normal(shape)


def _offset(draw, shape, digits):
    direction = draw.pick(1, _normal(draw, shape[1]))
    return _normal(draw, shape) + 10 ** draw.rng.uniform(0, digits) * direction


def _clusters(draw, shape, digits):
    centres = _normal(draw, (draw.integer(2, 12), shape[1]))
    spread = 10 ** -draw.rng.uniform(0, draw.pick(1.5, digits))
    return draw.rng.choice(centres, shape[0]) + spread * _normal(draw, shape)


def _constant_rows(draw, shape, digits):
    """Equal terms, whose rounding errors all fall the same way."""
    return np.ones(shape) * (_normal(draw, (shape[0], 1)) + draw.pick(0, 0, 3))


def _two_values(draw, shape, digits):
    flips = draw.rng.random(shape) < draw.pick(0.5, 0.2, 0.05)
    return np.where(flips, 0.3, -0.3) * draw.rng.choice([1, draw.pick(1, -1)], (shape[0], 1))


def _duplicates(draw, shape, digits):
    return draw.rng.choice(_offset(draw, (draw.length(shape[0]), shape[1]), 2), shape[0])


def _outliers(draw, shape, digits):
    x = _normal(draw, shape)
    x[[0, -1, draw.integer(0, shape[0] - 1)]] *= 10 ** draw.rng.uniform(0, 10, (3, 1))
    return x


def _one_large_coordinate(draw, shape, digits):
    """Terms that a running sum drops one by one, or their squares."""
    tiny = 10 ** -(draw.rng.uniform(digits, digits + 2.5) / draw.pick(1, 2))
    x = tiny * np.ones(shape) * draw.rng.random((shape[0], 1))
    x[:, draw.pick(0, 0, shape[1] // 2)] = draw.rng.uniform(-1, 1, shape[0])
    return x


def _mixed_scales(draw, shape, digits):
    return _normal(draw, shape) * 10 ** draw.rng.uniform(-4, 4, draw.pick(shape[1], (shape[0], 1)))


HARD_DATA = {
    "normal": lambda draw, shape, digits: _normal(draw, shape),
    "offset": _offset,
    "clusters": _clusters,
    "constant_rows": _constant_rows,
    "two_values": _two_values,
    "duplicates": _duplicates,
    "outliers": _outliers,
    "one_large_coordinate": _one_large_coordinate,
    "mixed_scales": _mixed_scales,
}


def hard_rows(draw, kind, m, n, d, dtype):
    """(m, d) and (n, d) arrays from one distribution, which may have rows in common."""
    draw.note(data=kind)
    x = HARD_DATA[kind](draw, (m + n, d), np.finfo(dtype).precision).astype(dtype)
    if draw.chance(0.3):
        x[draw.rng.integers(0, m, 3)] = x[draw.rng.integers(m, m + n, 3)]
    return x[:m], x[m:]
