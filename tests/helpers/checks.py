"""Comparisons that say where a result first went wrong."""

import numpy as np
from layouts import bits


def assert_everywhere(good, got, want, what="differ"):
    if not np.all(good):
        bad = np.argwhere(~np.asarray(good))
        first, last = tuple(bad[0].tolist()), tuple(bad[-1].tolist())
        raise AssertionError(
            f"{len(bad)} of {np.size(good)} entries of {np.shape(good)} {what}, from {first} "
            f"to {last}: got {got[first]!r:.200}, want {want[first]!r:.200}"
        )


def assert_like(got, want):
    __tracebackhide__ = True
    assert (got.shape, got.dtype) == (want.shape, want.dtype), (
        f"got {got.dtype}{list(got.shape)}, want {want.dtype}{list(want.shape)}"
    )


def assert_equal(got, want):
    """The same shape, dtype and values. -0.0 equals 0.0, and NaN equals NaN."""
    got, want = np.asarray(got), np.asarray(want)
    assert_like(got, want)
    assert_everywhere((got == want) | ((got != got) & (want != want)), got, want)


def assert_same_bits(got, want):
    got, want = np.asarray(got), np.asarray(want)
    assert_like(got, want)
    if got.tobytes() != want.tobytes():
        assert_everywhere(bits(got) == bits(want), got, want)


def assert_within(got, want, allowed):
    """An absolute error of at most `allowed`, with NaN and infinities in the same places."""
    assert got.shape == want.shape, f"got shape {got.shape}, want {want.shape}"
    with np.errstate(invalid="ignore"):
        close = np.isfinite(want) & (abs(got - want) <= allowed)
    same = (got == want) | (np.isnan(got) & np.isnan(want))
    assert_everywhere(close | same, got, want, "are out of bounds")


def assert_fresh(result):
    assert type(result) is np.ndarray
    assert result.flags.writeable and result.flags.aligned and result.flags.c_contiguous
