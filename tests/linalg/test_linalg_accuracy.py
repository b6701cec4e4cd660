"""Backward errors on hard matrices: within the manual's bounds, and near LAPACK's in that dtype."""

import numpy as np
import pytest
from checks import assert_same_bits
from samples import optional

import gokern as gk
from gokern._operations import matrices

pytestmark = pytest.mark.kernels

# The last of each is beyond the lanes.
SIDES = (1, 2, 3, 4, 5, 8, 12, 19, 32, 49)
EIGEN_SIDES = (1, 2, 3, 4, 5, 8, 12, 16, 21)
COUNT = 19


def orthogonal(rng, n):
    return np.linalg.qr(rng.standard_normal((COUNT, n, n))).Q


def spectra(rng, n, eps):
    """Positive, with condition numbers up to about 1/eps."""
    falling = np.geomspace(1, 8 * n * eps, n) * np.ones((COUNT, 1))
    return {
        "ill-conditioned": falling,
        "one small": np.where(np.arange(n) == n - 1, falling, 1),
        "repeated": rng.integers(1, 3, (COUNT, n)).astype(float),
        "all equal": np.ones((COUNT, n)),
        "clustered": 1 + rng.random((COUNT, n)) * 20 * eps,
    }


def scaled(kinds, dtype):
    limits = np.finfo(dtype)
    plain = kinds["random"]
    kinds |= {"huge": plain * (float(limits.max) / 1e6), "tiny": plain * (float(limits.tiny) * 1e7)}
    return {kind: a.astype(dtype) for kind, a in kinds.items()}


def general(rng, n, dtype):
    eps, a = np.finfo(dtype).eps, rng.standard_normal((COUNT, n, n))
    kinds = {
        kind: orthogonal(rng, n) * sizes[:, None] @ orthogonal(rng, n)
        for kind, sizes in spectra(rng, n, eps).items()
    }
    kinds |= {
        "random": a,
        "tiny pivots": a * np.where(np.eye(n) * (n > 1), eps**2, 1),
        "permutation": np.eye(n)[rng.permuted(np.tile(np.arange(n), (COUNT, 1)), axis=1)],
        "graded rows": a * np.geomspace(1e-6, 1e6, n)[:, None],
        "graded columns": a * np.geomspace(1e6, 1e-6, n),
    }
    return scaled(kinds, dtype)


def symmetric(rng, n, dtype, definite):
    eps, q, a = np.finfo(dtype).eps, orthogonal(rng, n), rng.standard_normal((COUNT, n, n + 2))
    kinds = {kind: q * sizes[:, None] @ q.mT for kind, sizes in spectra(rng, n, eps).items()}
    grades = np.geomspace(1e-6, 1e6, n)
    kinds |= {"random": a @ a.mT / n + np.eye(n) / 100}
    kinds |= {"graded": kinds["random"] * grades * grades[:, None]}
    if not definite:
        wilkinson = np.diag(abs(np.arange(n) - n // 2)) + np.eye(n, k=1) + np.eye(n, k=-1)
        kinds |= {
            "indefinite": a[..., :n] + a[..., :n].mT,
            "hollow": (a[..., :n] + a[..., :n].mT) * (1 - np.eye(n)),
            "rank one": a[..., :1] @ a[..., :1].mT,
            "nearly diagonal": np.eye(n) + kinds["random"] * eps,
            "Wilkinson": wilkinson[None],
            "ones": np.ones((1, n, n)),
            "zero": np.zeros((1, n, n)),
        }
    return scaled({kind: (x + x.mT) / 2 for kind, x in kinds.items()}, dtype)


def wide(x):
    return np.asarray(x, np.longdouble)


def norm(x):
    return np.hypot.reduce(abs(wide(x)).reshape(*x.shape[:-2], -1), -1)


def assert_small(errors, a, ours, lapack, bound, kind):
    """`errors(result)` are at most `bound` n eps, and at most four times LAPACK's plus 2 eps."""
    eps, n = np.finfo(a.dtype).eps, a.shape[-1]
    got, theirs = errors(ours).max() / eps, errors(lapack).max() / eps
    assert got <= min(bound * n, 4 * theirs + 2), f"{kind}, n = {n}: {got} eps, LAPACK {theirs}"


@pytest.fixture
def lapack(monkeypatch):
    """SciPy's, as NumPy would widen float32. gokern meanwhile hands nothing over, as in C."""
    monkeypatch.setattr(gk.linalg, "MAX_ELIMINATED", 100)
    monkeypatch.setattr(gk.linalg, "MAX_JACOBI", 100)
    module = optional("scipy.linalg.lapack")
    return lambda name, a: module.get_lapack_funcs(name, (a,))


@pytest.fixture(params=["f4", "f8"])
def dtype(request):
    return request.param


def test_solve_and_inv(rng, lapack, dtype):
    for n in SIDES:
        for kind, a in general(rng, n, dtype).items():
            unit = np.broadcast_to(np.eye(n, dtype=dtype), a.shape)
            b = a @ rng.standard_normal((n, 2)).astype(dtype)
            for rhs, x in ((b, gk.linalg.solve(a, b)), (unit, gk.linalg.inv(a))):

                def errors(x, a=a, rhs=rhs):
                    return norm(wide(a) @ x - rhs) / (norm(a) * norm(x))

                want = [lapack("gesv", a)(*pair)[2] for pair in zip(a, rhs, strict=True)]
                assert_small(errors, a, x, np.array(want), 1, kind)


def test_determinants_err_by_no_more_than_the_condition_allows(rng, lapack, dtype):
    eps = np.finfo(dtype).eps
    for n in SIDES:
        for kind, a in general(rng, n, dtype).items():
            sign, size = gk.linalg.slogdet(a)
            want = np.linalg.slogdet(a.astype(float))
            allowed = 2 * n * eps * (np.linalg.cond(a.astype(float)) + abs(want.logabsdet))
            assert (abs(size - want.logabsdet) <= allowed).all(), (kind, n)
            assert (sign == want.sign)[allowed < 1].all(), (kind, n)
            fits = (abs(want.logabsdet) < 80) & (allowed < 0.1)
            ratio = gk.linalg.det(a)[fits] / (want.sign[fits] * np.exp(want.logabsdet[fits]))
            assert (abs(ratio - 1) <= allowed[fits]).all(), (kind, n)


def test_a_determinant_overflows_only_if_the_exact_one_does(dtype):
    limits = np.finfo(dtype)
    big = 2.0 ** (limits.maxexp - 2)
    sizes = np.array([big] * 12 + [1 / big] * 12, dtype)
    assert gk.linalg.det([np.diag(sizes), np.diag(-sizes[::-1])]).tolist() == [1, 1]
    assert gk.linalg.det([np.diag(-sizes[:3]), np.diag(sizes[-3:])]).tolist() == [-np.inf, 0]
    least = np.eye(2, dtype=dtype) * limits.smallest_subnormal
    assert gk.linalg.solve(least, least[0]).tolist() == [1, 0]
    assert gk.linalg.eigvalsh(least).tolist() == [least[0, 0]] * 2


def test_cholesky(rng, lapack, dtype):
    for n in SIDES:
        for kind, a in symmetric(rng, n, dtype, definite=True).items():

            def errors(x, a=a):
                return norm(wide(x) @ x.mT - a) / norm(a)

            want = np.array([lapack("potrf", a)(x, lower=True)[0] for x in a])
            assert_small(errors, a, gk.linalg.cholesky(a), want, 2, kind)


def test_eigh(rng, lapack, dtype):
    for n in EIGEN_SIDES:
        for kind, a in symmetric(rng, n, dtype, definite=False).items():

            def residuals(result, a=a):
                values, vectors = map(wide, result)
                return norm(a @ vectors - vectors * values[:, None]) / (norm(a) + (norm(a) == 0))

            def skews(result, n=n):
                return abs(wide(result[1]).mT @ result[1] - np.eye(n))

            got = gk.linalg.eigh(a)
            want = [*map(np.array, zip(*(lapack("syevd", a)(x, lower=1) for x in a), strict=True))]
            assert_small(residuals, a, got, want[:2], 2, kind)
            assert_small(skews, a, got, want, 3, kind)
            assert (np.diff(got.eigenvalues) >= 0).all()
            assert_same_bits(gk.linalg.eigvalsh(a), got.eigenvalues)


def test_a_small_block_beside_a_large_one_keeps_its_eigenvalues(dtype):
    a = np.array([[1e12, 0, 0], [0, 2, 1], [0, 1, 2]], dtype)
    np.testing.assert_allclose(gk.linalg.eigvalsh(a), [1, 3, 1e12], rtol=1e-6)


@pytest.mark.parametrize("name", ["inv", "det", "slogdet", "cholesky", "eigh", "solve"])
def test_a_matrix_has_the_same_bits_alone_and_in_any_batch(rng, dtype, name):
    def call(a):
        arrays = (a, a[..., :1]) if name == "solve" else (a,)
        result = getattr(gk.linalg, name)(*arrays)
        return result if isinstance(result, tuple) else (result,)

    for n in (2, 3, 6, 12, 20, 33):
        kinds = general(rng, n, dtype)
        if name in ("cholesky", "eigh"):
            kinds = symmetric(rng, n, dtype, definite=name == "cholesky")
        a = rng.permutation(np.concatenate([x[:9] for x in kinds.values()]))
        with np.errstate(all="ignore"):
            whole = call(a)
            for part in [
                *(slice(i, i + 1) for i in range(30)),
                slice(3, 20),
                slice(None, None, -3),
            ]:
                for got, want in zip(call(a[part]), whole, strict=True):
                    assert_same_bits(got, want[part])


def test_a_column_has_the_same_bits_however_it_is_passed(rng, dtype):
    a, b = (rng.standard_normal(shape).astype(dtype) for shape in [(7, 7), (7, 1001)])
    want = gk.linalg.solve(a, b)
    assert_same_bits(gk.linalg.solve(a, b.T[..., None])[..., 0].T, want)
    assert_same_bits(gk.linalg.solve(np.tile(a, (40, 1, 1)), b[:, :70])[-1], want[:, :70])
    assert_same_bits(gk.linalg.solve(a, b[:, 5]), want[:, 5])


def test_complex_matrices_in_the_c_library_are_near_lapacks(rng):
    """The manual's bounds are for real matrices."""
    for n in (1, 2, 5, 21):
        phases = np.exp(6j * rng.random(n))
        for kind, real in symmetric(rng, n, "f8", definite=False).items():
            a = real * phases * phases[:, None].conj()

            def errors(result, a=a, n=n):
                values, v = result
                residual = abs(a @ v - v * values[:, None]).max() / (abs(values).max() or 1)
                return np.maximum(residual, abs(v.conj().mT @ v - np.eye(n)))

            assert_small(errors, a, matrices.eigh(a), np.linalg.eigh(a), np.inf, kind)
        for kind, real in general(rng, n, "f8").items():
            a = real * phases

            def errors(x, a=a, n=n):
                return norm(abs(a @ x - np.eye(n))) / (norm(abs(a)) * norm(abs(x)))

            assert_small(errors, a, matrices.inv(a), np.linalg.inv(a), np.inf, kind)
