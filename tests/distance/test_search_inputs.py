"""Tables, labels and GPU arrays as arguments of pdist, the searches by radius and an Index."""

import sys
from types import SimpleNamespace

import pytest
from samples import A, assert_same, optional

import gokern as gk

SEARCHES = {
    "within": lambda q, x, r=6: gk.within(q, x, r).distances,
    "count_within": lambda q, x, r=6: gk.count_within(q, x, r),
    "Index.nearest": lambda q, x: gk.Index(x).nearest(q, 2).distances,
    "Index.within": lambda q, x, r=6: gk.Index(x).within(q, r).distances,
    "Index.count_within": lambda q, x, r=6: gk.Index(x).count_within(q, r),
}
every_search = pytest.mark.parametrize("name", SEARCHES)
every_table = pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])


def table(library, names="xyz"):
    module = optional(library)
    make = module.table if library == "pyarrow" else module.DataFrame
    return make(dict(zip(names, A.T, strict=True)))


@every_search
@every_table
def test_a_table_is_searched_by_position_unless_its_columns_are_reordered(name, library):
    search, points = SEARCHES[name], table(library)
    assert_same(search(table(library, "abc"), points), search(A, A))
    assert_same(search(None, points), search(None, A))
    with pytest.raises(ValueError, match=f"^{name}: the labels .* another order"):
        search(table(library, "zyx"), points)


@every_search
def test_an_error_names_what_was_called(name):
    with pytest.raises(ValueError, match=rf"^{name}: queries is \(4, 2\)"):
        SEARCHES[name](A[:, :2], A)


@every_table
def test_a_table_is_condensed(library):
    points, weights = table(library), optional("pandas").Series([1, 2, 3], list("xyz"))
    assert_same(gk.pdist(points, w=weights), gk.pdist(A, w=[1, 2, 3]))
    with pytest.raises(ValueError, match=r"pdist: the labels .* another order"):
        gk.pdist(points, w=weights[::-1])


@every_search
def test_a_row_is_one_query(name):
    search, points = SEARCHES[name], table("pandas")
    assert_same(search(points.iloc[1], points), search(A[1], A))
    with pytest.raises(ValueError, match="another order"):
        search(points.iloc[1, ::-1], points)


@pytest.mark.parametrize("name", [name for name in SEARCHES if "within" in name])
def test_radii_line_up_with_the_queries(name):
    search, frame = SEARCHES[name], table("pandas")
    assert_same(search(frame, A, frame["z"]), search(A, A, A[:, 2]))
    assert_same(search(A, frame, frame["z"][::-1]), search(A, A, A[::-1, 2]))
    for queries, points in ((frame, A), (None, frame)):
        with pytest.raises(ValueError, match="axis 0 of radius differ"):
            search(queries, points, frame["z"][::-1])


@every_search
def test_a_transposed_xarray_is_refused(name):
    square = optional("xarray").DataArray(A[:3], dims=("point", "coordinate"))
    assert_same(SEARCHES[name](square, square), SEARCHES[name](A[:3], A[:3]))
    with pytest.raises(ValueError, match="'point' and 'coordinate'"):
        SEARCHES[name](square.T, square)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        *((name, lambda x, search=search: search(x, A)) for name, search in SEARCHES.items()),
        ("Index", gk.Index),
        ("pdist", gk.pdist),
    ],
)
def test_what_a_gpu_lacks_names_the_way_round(name, call, monkeypatch):
    class OnDevice:
        pass

    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(ndarray=OnDevice))
    with pytest.raises(NotImplementedError, match=f"^{name} has no CUDA kernel: move .* CPU, or"):
        call(OnDevice())
