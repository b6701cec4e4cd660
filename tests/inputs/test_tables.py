"""Tables of pandas, Polars and Arrow, and the labels of pandas and xarray."""

import datetime
import operator
from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from processes import run_python
from samples import CALLS, ROWS, A, assert_same, every_function, optional

import gokern as gk

pd, pl, pa, xr = map(optional, ["pandas", "polars", "pyarrow", "xarray"])

pytestmark = pytest.mark.filterwarnings("error")

BIG = 2**53 + 1

TABLES = {
    "pandas": lambda columns: pa.table(columns).to_pandas(),
    "nullable pandas": lambda columns: pd.DataFrame({k: pd.array(v) for k, v in columns.items()}),
    "Arrow in pandas": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "record batch": pa.record_batch,
}
every_table = pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)

COLUMNS = {
    "pandas": lambda values: pd.Series(pd.array(values)),
    "pandas array": pd.array,
    "polars": pl.Series,
    "arrow": pa.array,
    "chunked arrow": lambda values: pa.chunked_array([values]),
}
every_column = pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)


def test_none_of_the_libraries_is_imported():
    script = """
        import sys, gokern as gk
        gk.boolean_mask([[1.0]], [True]), gk.cdist([[1]], [[2]])
        print(*{"pandas", "polars", "pyarrow", "xarray"} & set(sys.modules))
    """
    assert run_python(script) == "\n"


@every_function
@every_table
def test_a_table_of_numbers_is_a_matrix(name, table):
    call, want = CALLS[name]
    got = call(table({"x": A[:, 0].tolist(), "y": A[:, 1].tolist(), "z": [0, 6, 1, 7]}))
    assert_allclose(got.astype(float), want, rtol=1e-12)


@every_table
def test_floats_bools_and_gaps_have_distances_and_products(table, no_way_out):
    rows = table({"x": [0.5, 3.0, None], "n": [1, None, 2], "flag": [True, False, True]})
    want = np.array([[0.5, 1, 1], [3, np.nan, 0], [np.nan, 2, 1]])
    assert_same(gk.cdist(rows, A), gk.cdist(want, A))
    assert_same(gk.nearest(A, rows).distances, gk.nearest(A, want).distances)
    assert_same(gk.batched_matmul(rows, A.T), gk.batched_matmul(want, A.T))


@every_table
def test_a_missing_bool_is_nan(table):
    got = gk.cdist(table({"x": [3.0, 3.0], "flag": [False, None]}), [[0, 4]])
    assert_array_equal(got, [[5], [np.nan]])


@every_table
@pytest.mark.parametrize("other", [["a", "b"], [datetime.datetime(2020, 1, 1)] * 2], ids=str)
def test_a_column_that_is_not_of_numbers_is_named(table, other):
    with pytest.raises(TypeError, match=r"cdist: XA: .*column 'what'"):
        gk.cdist(table({"x": [1, 2], "what": other}), [[0, 0]])


def test_a_function_may_measure_text():
    optional("scipy")
    names = pd.DataFrame({"name": ["ab", "b"]})
    assert gk.cdist(names, names, lambda u, v: u[0] != v[0]).tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize("kind", ["pandas", "polars", "arrow", "record batch"])
@pytest.mark.parametrize("function", [gk.boolean_mask, gk.boolean_scatter])
def test_ids_that_would_be_rounded_are_refused(kind, function):
    with pytest.raises(TypeError, match=f"column 'id' .* {BIG}.* mask the columns one by one"):
        function(TABLES[kind]({"x": [0.5, 1.5], "id": [1, BIG]}), [True, True])
    exact = TABLES[kind]({"x": [0.5, 1e300], "id": [1, 2**60]})
    assert function(exact, [True, True]).tolist() == [[0.5, 1], [1e300, 2**60]]


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"n": [1], "id": np.array([BIG], "u8")}),
        pl.DataFrame({"x": [1.0], "id": [Decimal("0.1")]}),
        pl.DataFrame({"n": [1], "id": [datetime.datetime(2020, 1, 1)]}),
        pd.Series([BIG, None], dtype="category", name="id"),
    ],
    ids=["signs", "decimals", "times", "categories"],
)
def test_other_losses_are_refused(table):
    with pytest.raises(TypeError, match="column 'id'"):
        gk.boolean_mask(table, [True] * len(table))


@every_column
def test_a_column_keeps_its_values_or_is_refused(column):
    assert gk.boolean_mask(column([BIG, 2]), column([True, False])).tolist() == [BIG]
    assert_array_equal(gk.boolean_mask(column([1, None]), [True, True]), [1, np.nan])
    with pytest.raises(TypeError, match=f"{BIG}.* fill its missing values"):
        gk.boolean_mask(column([BIG, None]), [True, False])


@every_column
@pytest.mark.parametrize("values", [[True, None], [1, None], ["False", "True"]], ids=str)
def test_a_column_with_gaps_or_text_is_no_mask(column, values):
    with pytest.raises(TypeError, match="boolean_mask: mask: "):
        gk.boolean_mask([1, 2], column(values))


# Labels

SQUARE = xr.DataArray(A[:3], dims=["y", "x"], coords={"y": [1, 2, 3], "x": [4, 5, 6]})
SERIES = pd.Series([10, 20, 30, 40], list("abcd"))
FRAME = pd.DataFrame(A, list("abcd"), list("xyz"))


@pytest.mark.parametrize(
    "call",
    [
        lambda: gk.boolean_mask(SQUARE, SQUARE.T > 0),
        lambda: gk.boolean_mask(SQUARE.variable, SQUARE.variable.T > 0),
        lambda: gk.boolean_mask(SQUARE, SQUARE[0] > 0),
        lambda: gk.boolean_mask(SQUARE, SQUARE[:, 0] > 0, axis=-1),
        lambda: gk.boolean_mask(SQUARE, SQUARE[::-1] > 0),
        lambda: gk.boolean_mask(SQUARE, SQUARE[0].to_series()[::-1], axis=1),
        lambda: gk.boolean_mask(SERIES, SERIES[::-1] > 15),
        lambda: gk.boolean_mask(SERIES, SERIES.reset_index(drop=True) > 15),
        lambda: gk.boolean_mask(FRAME, SERIES[::-1] > 15),
        lambda: gk.boolean_mask(FRAME, FRAME[list("zyx")] > 0),
        lambda: gk.boolean_mask(
            pl.DataFrame(A, schema=list("xyz")), pl.DataFrame(A, schema=list("zyx"))
        ),
        lambda: gk.boolean_scatter(np.ones(5), SQUARE.T > 0, out=SQUARE.copy()),
    ],
)
def test_a_mask_with_other_labels_is_refused(call):
    with pytest.raises(gk.MaskError, match=r"the labels of axis \d of mask and .* differ"):
        call()


@pytest.mark.parametrize(
    "call",
    [
        lambda: gk.cdist(FRAME, FRAME[list("yxz")]),
        lambda: gk.cdist(FRAME, A, w=pd.Series([1, 2, 3], list("zyx"))),
        lambda: gk.cdist(SQUARE, SQUARE.T),
        lambda: gk.nearest(pa.table({"x": [1], "y": [2]}), pl.DataFrame({"y": [2], "x": [1]})),
        lambda: gk.batched_matmul(FRAME, FRAME.T[::-1]),
        lambda: gk.batched_matmul(FRAME.T, SERIES[::-1]),
    ],
)
def test_coordinates_in_another_order_are_refused(call):
    with pytest.raises(ValueError, match=r"the labels of .* differ"):
        call()


def test_labels_that_agree_or_say_nothing_are_accepted():
    assert_same(gk.boolean_mask(SQUARE, SQUARE > 0), A[:3][A[:3] > 0])
    assert_same(gk.boolean_mask(SQUARE, SQUARE[0] > 0, axis=-1), A[:3, 1:2])
    assert_same(gk.boolean_mask(SQUARE, SQUARE.drop_vars("x")[0] > 0, axis=1), A[:3, 1:2])
    assert_same(gk.boolean_mask(FRAME, FRAME["z"] > 0), A[1:])
    assert_same(gk.boolean_mask(FRAME, pl.Series(ROWS)), A[ROWS])
    assert_same(gk.boolean_mask(FRAME, np.asarray(SERIES[::-1] > 15)), A[:3])
    assert_same(gk.cdist(FRAME, FRAME[::-1].set_axis(list("uvw"), axis=1)), gk.cdist(A, A[::-1]))
    assert_same(gk.batched_matmul(FRAME, FRAME.T), A @ A.T)
    assert_same(gk.batched_matmul(SQUARE, SQUARE), A[:3] @ A[:3])


def test_a_mask_of_the_wrong_length_or_axis_gets_the_usual_error():
    with pytest.raises(gk.MaskError, match=r"\(3,\)"):
        gk.boolean_mask(SERIES, SERIES[1:] > 0)
    with pytest.raises(np.exceptions.AxisError):
        gk.boolean_mask(SERIES, SERIES > 0, axis=-2)


def test_a_condition_keeps_its_labels():
    ages = pd.Series([30, 10, 20], index=["a", "b", "c"])
    assert gk.boolean_mask(ages, (gk.lazy(ages) > 15) & (ages < 25)).tolist() == [20]
    with pytest.raises(gk.MaskError, match="another order"):
        gk.boolean_mask(ages, np.ones(3, bool) & ~(gk.lazy(ages[::-1]) > 15))
    with pytest.raises(ValueError, match="another order"):
        gk.count_nonzero(gk.lazy(ages) > ages[::-1])
    with pytest.raises(ValueError, match="another order"):
        gk.count_nonzero(gk.lazy(ages).isnan() | (ages[::-1] > 15))
    grid = xr.DataArray(np.eye(2), dims=("y", "x"))
    with pytest.raises(gk.MaskError, match="'x' and 'y'"):
        gk.boolean_mask(grid, gk.lazy(grid.T) > 0)


def test_times_compare_with_a_timestamp(no_way_out):
    days = pd.Series(pd.date_range("2020-01-01", periods=4))
    assert gk.flatnonzero(gk.lazy(days) > pd.Timestamp("2020-01-02")).tolist() == [2, 3]


DAYS = pd.Series(pd.date_range("2020-01-01", periods=3))
GRADES = pd.Series(pd.Categorical(["low", "high", "mid"], ["low", "mid", "high"], ordered=True))
COMPARED = {
    "dates and text": (DAYS, "2020-01-02"),
    "dates and a datetime": (DAYS.astype("M8[ns]"), datetime.datetime(2020, 1, 2)),
    "a time zone": (DAYS.dt.tz_localize("UTC"), "2020-01-02"),
    "categories": (GRADES, "mid"),
    "numbered categories": (pd.Series(pd.Categorical([1, 2, 3], [3, 1, 2], ordered=True)), 1),
    "text with a gap": (pd.Series(["a", None, "c"], dtype=object), "a"),
    "promoted columns": (pd.DataFrame({"n": [BIG, 0], "x": np.float32([0.1, 1])}), BIG - 1),
    "nullable without gaps": (pd.Series([1, 2, 3], dtype="Int64"), 2),
    "two columns": (GRADES, GRADES[::-1].reset_index(drop=True)),
    "Polars' NaN": (pl.Series([1.0, np.nan, 3.0]), 2.0),
    "Polars' dates": (pl.Series([datetime.date(2020, 1, d) for d in (1, 2)]), DAYS[1].date()),
    "Polars' categories": (pl.Series(["b", "a"], dtype=pl.Enum(["b", "a"])), "a"),
}


@pytest.mark.parametrize("kind", COMPARED)
@pytest.mark.parametrize("name", ["lt", "le", "eq", "ne", "ge", "gt"])
def test_a_condition_has_the_truth_of_the_tables_library(kind, name):
    (column, other), compare = COMPARED[kind], getattr(operator, name)
    want = np.asarray(compare(column, other))
    assert_same(np.asarray(compare(gk.lazy(column), other)), want)
    assert gk.count_nonzero(~compare(gk.lazy(column), other)) == (~want).sum()


def test_a_column_may_be_on_the_right_or_of_arrow():
    assert gk.flatnonzero(gk.lazy(np.zeros(2)) < pl.Series([-1.0, np.nan])).tolist() == [1]
    assert gk.flatnonzero(gk.lazy(pa.array(["a", "b"])) > "a").tolist() == [1]
    with pytest.raises(TypeError, match="refuses to compare"):
        gk.count_nonzero(gk.lazy(pa.array([datetime.date(2020, 1, 1)])) == 1.5)


@every_column
@pytest.mark.parametrize("values", [[1, None, 3], [1.5, None, 3.0]], ids=str)
def test_a_missing_value_has_no_truth(column, values):
    gaps = column(values)
    for call in (
        lambda: gk.lazy(gaps) != 1,
        lambda: gk.lazy(np.ones(3)) != gaps,
        lambda: gk.count_nonzero(gaps),
        lambda: gk.boolean_mask([1, 2, 3], gaps),
    ):
        with pytest.raises(TypeError, match="missing value"):
            call()
    assert gk.flatnonzero(gk.lazy(gaps).isnan()).tolist() == [1]


@every_column
def test_plain_numbers_are_left_to_the_kernels(column, monkeypatch):
    monkeypatch.delattr("gokern._inputs.tables.compare")
    assert gk.flatnonzero(gk.lazy(column([1.0, 2.0, 3.0])) > column([2, 1, 2])).tolist() == [1, 2]
