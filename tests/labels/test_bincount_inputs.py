"""bincount of what is not a plain ndarray."""

import labelled
import numpy as np
import pytest
from checks import assert_equal
from samples import assert_same, optional

import gokern as gk


@pytest.mark.parametrize("labels", [[0, 2, 2], (0, 2, 2), (np.int8(1),), range(3), [], (), [True]])
def test_a_sequence_of_numbers_is_one_array(labels):
    assert_same(gk.bincount(labels, minlength=1), np.bincount(np.array(labels, int), minlength=1))


def test_a_tuple_is_joint_and_a_list_is_stacked():
    assert gk.bincount(([0, 1], np.array([1, 1])), [2, 3]).tolist() == [[0, 2], [0, 3]]
    assert gk.bincount([[0, 1], [1, 1]], where=[True, False]).tolist() == [1, 1]
    assert gk.bincount(np.int64(2)).tolist() == [0, 0, 1]


def test_a_mask_leaves_elements_out(draw):
    for _ in draw.trials(60):
        shape = draw.shape(draw.integer(1, 3), 10_000)
        arrays, options = labelled.call(draw, shape, 10_000)
        kept = np.broadcast_to(True if options["where"] is None else options["where"], shape)
        given, masked = dict(options), []
        for array in arrays:
            hidden = draw.pattern(shape) & draw.chance(0.7)
            masked.append(np.ma.array(np.where(hidden, -1, array.astype(int)), mask=hidden))
            kept = kept & ~hidden
        if (weights := options["weights"]) is not None:
            hidden = draw.pattern(weights.shape)
            given["weights"] = np.ma.array(
                np.where(hidden, np.nan, weights.astype("f8")), mask=hidden
            )
            options["weights"] = np.where(hidden, 0, weights.astype("f8"))
            kept = kept & ~hidden if weights.shape == shape else kept
        if given["where"] is not None and draw.chance(0.5):
            given["where"] = gk.lazy(given["where"]) > 0
        want = labelled.table(arrays, **options | {"where": kept})
        assert_same(gk.bincount(tuple(masked), **given), want)


def test_a_condition_on_a_masked_array_is_false_where_that_is_hidden():
    scores = np.ma.masked_equal([5, 7, 1], 7)
    assert gk.bincount([0, 1, 2], where=gk.lazy(scores) > 2).tolist() == [1]
    assert gk.bincount([0, 1, 2], where=scores > 2).tolist() == [1]


def test_a_masked_array_that_hides_nothing():
    assert_same(gk.bincount(np.ma.array([1, 1]), np.ma.array([2, 3])), np.array([0.0, 5.0]))


class Metres(np.ndarray):
    def __array_function__(self, *args):
        return NotImplemented


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([["a", "b"]], "labels must hold integers or bools, not <U1: number them with np.unique"),
        ([[2**70]], "not object"),
        ([np.zeros(2, "M8[s]")], r"not datetime64\[s\]"),
        ([[0], np.zeros(1, "m8[s]")], r"weights is timedelta64\[s\]"),
        ([[0], np.ones(1).view(Metres)], "weights is a Metres"),
        ([np.ma.array([1.0])], "not float64"),
        ([iter([1])], "not an array"),
    ],
)
def test_what_has_no_table_is_refused(arguments, message):
    with pytest.raises(TypeError, match=f"^bincount: .*{message}"):
        gk.bincount(*arguments)


def test_columns_and_tables():
    pandas = optional("pandas")
    frame = pandas.DataFrame({"group": [1, 0, 1], "x": [1.0, 2, 3], "y": [4, 5, 6]})
    group, values = frame["group"], frame[["x", "y"]]
    assert_equal(gk.bincount(group, values), values.groupby(group).sum().to_numpy())
    assert gk.bincount((group, group), where=frame["x"] > 1).tolist() == [[1, 0], [0, 1]]
    assert gk.bincount(group.astype("Int64")).tolist() == [1, 2]
    for options in ({"weights": values[::-1]}, {"where": gk.lazy(frame["x"][::-1]) > 1}):
        with pytest.raises(ValueError, match="in another order"):
            gk.bincount(group, **options)
    with pytest.raises(TypeError):
        gk.bincount(pandas.Series([1, None], dtype="Int64"))
