"""An Index that changes: any history of it searches as a new one of the live points does."""

import copy
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from checks import assert_equal

import gokern as gk


def assert_searches_as_new(draw, index, points, live, options):
    ids = np.flatnonzero(live)
    assert (len(index), index.next_id) == (len(ids), len(points))
    assert_equal(index.ids, ids)
    where = draw.pick(None, draw.rng.random(len(points)) < draw.pick(0.05, 0.9))
    new = {"points": points[ids], "where": None if where is None else where[ids], **options}
    queries = draw.pick(None, points[-3:], points[::7].astype(draw.pick(points.dtype, "f8")))
    if options.get("packed") and queries is not None:
        queries = queries.astype("u1")

    k = draw.pick(1, 4, 40)
    radius = np.inf if k >= len(ids) and where is None else None
    distances, indices = gk.nearest(queries, k=k, radius=radius, **new)
    found = index.nearest(queries, k, radius=radius, where=where)
    np.testing.assert_array_equal(found.distances, distances, strict=True)
    assert_equal(found.indices, np.append(ids, -1)[indices])

    radii = np.nan_to_num(distances[:, -1], posinf=1)
    distances, indices, offsets = gk.within(queries, radius=radii, **new)
    np.testing.assert_equal(
        index.within(queries, radii, where=where), (distances, ids[indices], offsets)
    )
    assert_equal(index.count_within(queries, radii, where=where), np.diff(offsets))


@pytest.mark.parametrize(
    ("d", "dtype", "options"),
    [
        (3, "f4", {}),
        (2, "u1", {"metric": "cityblock"}),
        (9, "f8", {"p": 3}),
        (6, "f8", {"dtype": "f4"}),
        (40, "f4", {"metric": "dot"}),
        (64, "f2", {"metric": "cosine"}),
        (32, "i1", {}),
        (70, "?", {"metric": "jaccard"}),
        (8, "u1", {"metric": "hamming", "packed": True}),
    ],
    ids=str,
)
def test_any_history_searches_as_a_new_index(draw, tmp_path, d, dtype, options):
    points, live = np.empty((0, d), dtype), np.empty(0, bool)
    index = gk.Index(points, **options)
    for step in draw.trials(30):
        action = draw.pick("add", "add", "add", "remove", "remove", "file", "pickle", "copy")
        draw.note(step=step, action=action)
        if action == "add":
            added = (
                draw.rng.random((draw.pick(0, 1, 9, 80, 1700 * (len(points) < 2000)), d)) * 9
            ) // 2
            added = added.astype(dtype)
            if draw.integer(0, 15) == 0 and added.size and not options.get("packed"):
                added = added.astype(draw.pick("f4", "f8", "i2"))
            assert_equal(index.add(added), np.arange(len(added)) + len(points))
            points, live = np.concatenate([points, added]), np.append(live, [True] * len(added))
        elif action == "remove":
            gone = np.flatnonzero(live * (draw.rng.random(len(live)) < draw.pick(0.01, 0.2, 1)))
            index.remove(draw.rng.permutation(gone))
            live[gone] = False
        elif action == "file":
            index.save(tmp_path / "index")
            index = gk.Index.load(tmp_path / "index")
        else:
            index = copy.copy(index) if action == "copy" else pickle.loads(pickle.dumps(index))
        assert_searches_as_new(draw, index, points, live, options)


@pytest.mark.parametrize(
    "ids", [[0, 5], [0, 1], [2, 2], -1, [0, 2**70], np.uint64([2**63])], ids=str
)
def test_a_bad_id_removes_nothing(ids):
    index = gk.Index(np.eye(5))
    index.remove(1)
    with pytest.raises(KeyError, match="id"):
        index.remove(ids)
    assert_equal(index.ids, [0, 2, 3, 4])


@pytest.mark.parametrize(
    "ids", [[True, False], np.array([True], object), np.timedelta64(1, "s"), 1.0, "1", {1}], ids=str
)
def test_ids_are_integers(ids):
    with pytest.raises(TypeError, match="ids"):
        gk.Index(np.eye(2)).remove(ids)


def test_ids_come_in_any_class_of_array_but_none_may_be_masked():
    index = gk.Index(np.eye(5))
    index.remove(np.ma.array([0]))
    index.remove(np.array([[1, 2]]).view(np.matrix))
    with pytest.raises(ValueError, match="ids has masked elements"):
        index.remove(np.ma.array([3, 4], mask=[0, 1]))
    assert_equal(index.ids, [3, 4])


@pytest.mark.parametrize("vector", [[], [1, 2, 3]], ids=str)
def test_a_vector_of_another_length_is_named_as_it_was_given(vector):
    index = gk.Index(np.eye(2))
    for call in (index.add, index.nearest, lambda x: gk.within(x, np.eye(2), 1)):
        with pytest.raises(
            ValueError, match=rf"is \({len(vector)},\), but must be one point, \(2,"
        ):
            call(vector)


def test_ids_come_in_any_shape():
    index = gk.Index(np.eye(6))
    for ids in ([], np.int8(0), index.nearest(np.eye(6)[1:3]).indices, range(3, 5)):
        index.remove(ids)
    assert_equal(index.ids, [5])
    assert_equal(index.add(np.ones(6)), [6])


@pytest.mark.parametrize(
    "points", [np.ones((1, 3)), np.ones((1, 1, 2)), [["a", "b"]], 1j * np.eye(2)]
)
def test_bad_points_add_nothing(points):
    index = gk.Index(np.eye(2))
    with pytest.raises((TypeError, ValueError), match=r"Index\.add"):
        index.add(points)
    assert (len(index), index.next_id) == (2, 2)


def test_a_filter_has_an_element_for_each_id():
    index = gk.Index(np.eye(3))
    index.remove(0)
    with pytest.raises(gk.MaskError, match="each id that the index has given: 3"):
        index.nearest([0, 0, 0], where=[True, True])


def test_a_copy_changes_by_itself():
    index = gk.Index(np.eye(3))
    for twin in (copy.copy(index), copy.deepcopy(index)):
        twin.remove(0)
        assert (len(twin), len(index)) == (2, 3)


@pytest.mark.parametrize("d", [3, 64])
def test_memory_follows_the_live_points(draw, d):
    index = gk.Index(draw.rng.random((4000, d), "f4"))
    fresh = index.nbytes
    for _ in range(200):
        index.add(draw.rng.random((100, d), "f4"))
        index.remove(draw.rng.choice(index.ids, 100, replace=False))
        assert index.nbytes < 1.5 * (fresh + 8 * len(index))
    index.remove(index.ids[10:])
    assert index.nbytes < 10_000


def test_a_search_sees_all_of_a_change_or_none(draw):
    index, done = gk.Index(draw.rng.random((1000, 3)) + 5), threading.Event()

    def change():
        for _ in range(150):
            index.remove(index.add(np.zeros((50, 3))))

    def search():
        counts = {int(index.count_within([0, 0, 0], 1))}
        while not done.is_set():
            counts.add(len(index.within([0, 0, 0], 1).indices))
        return counts

    with ThreadPoolExecutor(4) as pool:
        searches = [pool.submit(search) for _ in range(2)]
        try:
            for changes in [pool.submit(change) for _ in range(2)]:
                changes.result()
        finally:
            done.set()
    assert all(counts.result() <= {0, 50, 100} for counts in searches)
    assert (len(index), index.next_id) == (1000, 1000 + 2 * 150 * 50)
