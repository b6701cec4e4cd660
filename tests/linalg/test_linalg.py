"""gokern.linalg has NumPy's interface, on the kernels and beyond them."""

import inspect
import itertools

import numpy as np
import pytest
from layouts import place
from numpy.linalg import LinAlgError
from samples import optional

import gokern as gk
from gokern._fallbacks import lapack

NAMES = ["solve", "inv", "det", "slogdet", "cholesky", "eigh", "eigvalsh"]
every_function = pytest.mark.parametrize("name", NAMES)
# The kernels, a large matrix and a complex one.
every_way = pytest.mark.parametrize(("n", "dtype"), [(3, "f4"), (8, "f8"), (33, "f8"), (3, "c16")])


def definite(rng, batch, n, dtype="f8"):
    """Whole numbers. The two triangles differ, and each makes a positive definite matrix."""
    a = rng.integers(0, 2, (*batch, n, n)) + np.diag(np.arange(2 * n, 3 * n))
    return (a + 1j * np.tri(n, k=-1) if np.dtype(dtype).kind == "c" else a).astype(dtype)


def call(library, name, a, **options):
    arrays = (a, np.ones(a.shape[-1:], np.asarray(a).dtype)) if name == "solve" else (a,)
    return getattr(library.linalg, name)(*arrays, **options)


def parts(result):
    return result if isinstance(result, tuple) else (result,)


def assert_like_numpy(got, want):
    assert getattr(got, "_fields", None) == getattr(want, "_fields", None)
    if hasattr(want, "eigenvectors"):
        assert got.eigenvectors.dtype == want.eigenvectors.dtype
        got, want = ((w, v * w[..., None, :] @ v.conj().mT) for w, v in (got, want))
    for x, y in zip(parts(got), parts(want), strict=True):
        assert (type(x), x.dtype, x.shape) == (type(y), y.dtype, y.shape)
        np.testing.assert_allclose(x, y, *[np.finfo(y.dtype).eps * 2000] * 2)


@every_function
def test_the_signature_is_numpys(name):
    ours, theirs = (inspect.signature(getattr(x.linalg, name)).parameters for x in (gk, np))
    assert [(p.name, p.default) for p in ours.values()] == [
        (p.name, p.default) for p in theirs.values()
    ]


@pytest.mark.kernels
@every_function
def test_shapes_dtypes_and_layouts(draw, name):
    for _ in draw.trials(120):
        batch = draw.pick((), (1,), (0,), (5,), (70,), (2, 0), (9, 2), (2, 3, 11))
        n = draw.pick(0, 1, 2, 3, 4, 5, 7, 12, 13)
        a = definite(draw.rng, batch, n, draw.pick("f4", "f8", "f4", "f8", "i1", "u8", "c8", ">f4"))
        options = {"cholesky": {"upper": True}, "eigh": {"UPLO": "U"}, "eigvalsh": {"UPLO": "u"}}
        options = draw.pick({}, options.get(name, {}))
        draw.note(**options)
        got = call(gk, name, draw.view(a, "a"), **options)
        assert_like_numpy(got, call(np, name, a, **options))


@pytest.mark.kernels
def test_solve_broadcasts_and_promotes(draw):
    batches = [(), (1,), (37,), (4, 1), (4, 37), (1, 1, 37)]
    for _ in draw.trials(200):
        n, k = draw.pick(1, 2, 3, 6, 33), draw.pick(0, 1, 2, 5, 33, 300)
        a = definite(draw.rng, draw.pick(*batches[: 6 if n < 9 else 2]), n, draw.pick("f4", "f8"))
        shape = draw.pick((n,), *[(*draw.pick(*batches), n, k)] * 4)
        b = draw.rng.integers(0, 9, shape).astype(draw.pick(a.dtype, "f4", "?", "i2", "c8"))
        got = gk.linalg.solve(draw.view(a, "a"), draw.view(b, "b"))
        assert_like_numpy(got, np.linalg.solve(a, b))


@pytest.mark.kernels
@every_function
@pytest.mark.parametrize("side", ["start", "end"])
def test_no_byte_beyond_the_arrays_is_read(rng, name, side):
    for count in (1, 3, 8, 9, 33, 65):
        for n, dtype in [(1, "f4"), (2, "f4"), (3, "f4"), (3, "f8"), (5, "f4")]:
            a = definite(rng, (count,), n, dtype)
            assert_like_numpy(call(gk, name, place(a, side=side)[0]), call(np, name, a))


@every_way
@pytest.mark.parametrize("name", ["solve", "inv", "cholesky"])
def test_the_first_failure_is_named(rng, name, n, dtype):
    a = definite(rng, (3, 50), n, dtype)
    a[0, 7, 1, 0] = np.nan
    a[1, 41, 1] = a[2, 3, 0] = 0
    cause = "Matrix is not positive definite" if name == "cholesky" else "Singular matrix"
    with pytest.raises(LinAlgError, match=rf"^{name}: {cause}: a\[1, 41\]$"):
        call(gk, name, a)
    with pytest.raises(LinAlgError, match=rf"^{name}: {cause}: a$"):
        call(gk, name, a[1, 41])
    with pytest.raises(LinAlgError, match=r"a\[1, 0\]$"):
        gk.linalg.solve(a[:, 41:42], np.ones((2, 1, 5, n, 1)))


def test_a_singular_matrix_has_a_determinant():
    a = [[[1, 2], [2, 4]], [[0, 0], [0, 1]], [[0, 1], [1, 0]]]
    assert repr(gk.linalg.det(a).tolist()) == "[0.0, 0.0, -1.0]"
    assert (
        repr([x.tolist() for x in gk.linalg.slogdet(a)]) == "[[0.0, 0.0, -1.0], [-inf, -inf, 0.0]]"
    )


@every_way
@every_function
@pytest.mark.parametrize("place", [(0, 0), (2, 0), (2, 2)])
def test_a_nan_spoils_only_its_own_matrix(rng, name, n, dtype, place):
    a = definite(rng, (20,), n, dtype)
    want = parts(call(gk, name, a))
    if "det" not in name:
        a[11, :, 0] = 0  # which would otherwise fail
    a[11][place] = np.nan
    with np.errstate(all="ignore"):
        got = parts(call(gk, name, a))
    assert np.isnan(got[-1][11]).any()
    for x, y in zip(got, want, strict=True):
        np.testing.assert_array_equal(np.delete(x, 11, 0), np.delete(y, 11, 0))


@every_function
def test_lapack_gets_a_long_batch_in_pieces(rng, name, monkeypatch):
    a = definite(rng, (3, 50), 3, "c16")
    want, lengths, function = call(np, name, a), [], getattr(np.linalg, name)
    monkeypatch.setattr(lapack, "_PIECE", 5000)
    monkeypatch.setattr(np.linalg, name, lambda a, *b: lengths.append(a.size) or function(a, *b))
    assert_like_numpy(call(gk, name, a), want)
    assert sum(lengths) == a.size and max(lengths) < 20 * 9


@every_function
def test_bad_arguments(name):
    for shape in [(), (3,), (2, 3), (4, 40, 41)]:
        with pytest.raises(LinAlgError, match=f"^{name}: a is .* must be square"):
            call(gk, name, np.ones(shape))
    for dtype, n in itertools.product(("f2", "g", "O", "U1", "m8[s]"), (2, 40)):
        if np.dtype(dtype) != float:
            with pytest.raises(TypeError, match=f"^{name}: a is .*: convert it to float32"):
                call(gk, name, np.eye(n, dtype=int).astype(dtype))


def test_solve_compares_the_labels_of_the_equations():
    pd = optional("pandas")
    a = pd.DataFrame([[1, 0], [0, 2]], index=["x", "y"], columns=["y", "x"])
    assert gk.linalg.solve(a, pd.Series({"x": 3, "y": 8})).tolist() == [3, 4]
    with pytest.raises(ValueError, match="axis 0 of a and axis 0 of b differ"):
        gk.linalg.solve(a, pd.Series({"y": 8, "x": 3}))


@pytest.mark.parametrize("kind", [np.ndarray, np.matrix])
def test_lapacks_eigenvalues_tell_a_huge_element_from_a_nan(kind):
    a = (np.eye(13) * 2.0**600).view(kind)
    a[0, 12] = np.nan  # which is not read
    np.testing.assert_allclose(gk.linalg.eigvalsh(a), 2.0**600)
    a = np.eye(13).view(kind)
    a[12, 12] = np.nan
    assert np.isnan(gk.linalg.eigvalsh(a)).all()


@pytest.mark.parametrize("n", [2, 40])
def test_shapes_that_do_not_fit(n):
    for shape in [(), (3,), (3, 1), (2, n, 1)]:
        with pytest.raises(ValueError, match=r"^solve: .*b is"):
            gk.linalg.solve(np.ones((5, n, n)), np.ones(shape))
    with pytest.raises(ValueError, match="UPLO argument must be 'L' or 'U', not 'X'"):
        gk.linalg.eigh(np.eye(n), "X")


def test_other_kinds_of_array():
    a = np.array([[[2.0, 0], [0, 4]]] * 2, "f4")
    hidden = np.ma.array(a, mask=np.arange(8).reshape(a.shape) == 0)
    np.testing.assert_array_equal(gk.linalg.det(hidden), np.float32([np.nan, 8]), strict=True)
    assert gk.linalg.solve(memoryview(a[0]), (2, 8)).tolist() == [1, 2]
    assert type(gk.linalg.inv(a[0].view(np.matrix))) is np.matrix
    lazy = optional("dask.array").from_array(a)
    with pytest.raises(NotImplementedError, match="map_blocks"):
        gk.linalg.inv(lazy)
    assert lazy.map_blocks(gk.linalg.inv, dtype=a.dtype).compute()[1, 1, 1] == 0.25
