"""The file and the pickle of an Index."""

import copy
import os
import pickle
import signal
from pathlib import Path

import numpy as np
import pytest
from checks import assert_equal
from processes import SYSTEM, run_python, run_quietly
from samples import optional
from systems import needs_unix

import gokern as gk

STORED = Path(__file__).parent / "stored"
on_linux = pytest.mark.skipif(SYSTEM != "linux", reason="it needs /proc or resource limits")


def test_a_stored_pickle_of_format_1_opens():
    index = pickle.loads((STORED / "index-1.pickle").read_bytes())
    assert repr(index) == "<gokern.Index of 3 points in 2 dimensions: minkowski with p=3, float32>"
    found = index.nearest([3, 0], 3)
    assert_equal(found.indices, [0, 1, 2])
    np.testing.assert_allclose(found.distances, [3, 4, 539 ** (1 / 3)], rtol=1e-6)
    assert_equal(index.add([[3, 1]]), [3])


def stored_points():
    """What the stored files were made of. Every seventh point was then removed."""
    return np.float32(np.arange(300).reshape(100, 3) ** 2 % 101)


@pytest.mark.parametrize("name", ["index-2.pickle", "index-1.gokern"])
def test_the_stored_formats_open(name):
    path = STORED / name
    index = pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else gk.Index.load(path)
    assert repr(index) == "<gokern.Index of 85 points in 3 dimensions: cityblock, float32>"
    points, live = stored_points(), np.arange(100) % 7 > 0
    assert (index.next_id, index.ids.tolist()) == (100, np.flatnonzero(live).tolist())
    np.testing.assert_equal(
        index.nearest(points, 5), gk.nearest(points, points, 5, p=1, where=live)
    )
    with pytest.raises(ValueError, match="another order"):
        index.nearest(optional("pandas").DataFrame(points, columns=["y", "x", "z"]))


def test_a_later_pickle_asks_for_an_upgrade():
    state = gk.Index([[0.0]]).__getstate__() | {"version": 99}
    with pytest.raises(ValueError, match=r"format 99.*upgrade"):
        gk.Index.__new__(gk.Index).__setstate__(state)


def test_a_pickle_whose_buffer_is_not_aligned():
    buffers = []
    data = pickle.dumps(gk.Index(np.eye(3)), 5, buffer_callback=buffers.append)
    moved = [memoryview(b"." + bytes(buffer))[1:] for buffer in buffers]
    assert_equal(pickle.loads(data, buffers=moved).nearest([0, 1, 0]).indices, [1])


@pytest.mark.parametrize("columns", [["x", "y"], [0, 1], [("a", 1), ("a", 2)]], ids=str)
def test_the_labels_of_columns_are_kept(tmp_path, columns):
    table = optional("pandas").DataFrame([[0.0, 9.0], [9.0, 0.0]], columns=columns)
    index, turned, grown = gk.Index(table), table[columns[::-1]], gk.Index(np.empty((0, 2)))
    index.save(tmp_path / "index")
    grown.add(table)
    pickled, loaded = pickle.loads(pickle.dumps(index)), gk.Index.load(tmp_path / "index")
    for twin in (index, pickled, loaded, grown, copy.copy(index), copy.deepcopy(index)):
        assert_equal(twin.nearest(table).indices, [[0], [1]])
        for call in (twin.nearest, twin.add):
            with pytest.raises(ValueError, match="another order"):
                call(turned)


@pytest.mark.parametrize("d", [3, 32])
def test_a_damaged_file_is_refused(draw, tmp_path, d):
    path = tmp_path / "index"
    gk.Index(draw.rng.random((1700, d), "f4")).save(path)
    whole = path.read_bytes()
    for _ in draw.trials(60):
        damaged, at = bytearray(whole), draw.integer(0, draw.pick(127, len(whole) - 1))
        damaged[at] ^= draw.integer(1, 255)
        path.write_bytes(draw.pick(damaged, whole[:at], whole + b"\0"))
        with pytest.raises(ValueError, match=r"Index\.load: .*(damaged|truncated|not a gokern)"):
            gk.Index.load(path)


def test_a_file_of_other_kernels_gives_the_same_neighbours(draw, tmp_path):
    points = draw.rng.integers(9, size=(3000, 48)).astype("f4")
    gk.Index(points).save(tmp_path / "index")
    np.save(tmp_path / "want.npy", gk.nearest(points[:9], points, 5).indices)
    np.save(tmp_path / "queries.npy", points[:9])
    script = """
        import numpy as np, gokern as gk
        found = gk.Index.load("index").nearest(np.load("queries.npy"), 5)
        assert (found.indices == np.load("want.npy")).all()
    """
    for isa in gk.info()["supported_isas"]:
        run_quietly(script, cwd=tmp_path, GOKERN_ISA=isa)


def test_saving_over_its_own_file_leaves_a_loaded_index_whole(draw, tmp_path):
    path, points = tmp_path / "index", draw.rng.random((2000, 3))
    gk.Index(points).save(path)
    before, first, second = path.read_bytes(), gk.Index.load(path), gk.Index.load(path)
    first.remove(range(100))
    assert path.read_bytes() == before
    first.save(path)
    assert_equal(second.nearest(points[0]).indices, [0])
    assert (len(gk.Index.load(path)), os.listdir(tmp_path)) == (1900, ["index"])


def test_a_file_holds_nothing_but_the_index(draw, tmp_path):
    points = draw.rng.random((1000, 3))
    for name in "ab":
        np.full(1 << 15, ord(name), np.uint8)  # which the allocator then reuses
        gk.Index(points).save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.skipif(SYSTEM == "windows", reason="it has other modes and links")
def test_a_save_keeps_the_mode_and_follows_a_link(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    gk.Index([[1.0]]).save(link)
    assert (link.is_symlink(), target.stat().st_mode & 0o777) == (True, 0o600)
    assert len(gk.Index.load(target)) == 1


@needs_unix
def test_a_save_does_not_destroy_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "link").symlink_to("pipe")
    for name in ("pipe", "link"):
        with pytest.raises(OSError, match=f"Not a regular file.*{name}"):
            gk.Index([[1.0]]).save(tmp_path / name)
    assert (tmp_path / "pipe").is_fifo()


def test_a_load_does_not_close_a_descriptor_that_it_is_given(tmp_path):
    gk.Index([[1.0]]).save(tmp_path / "index")
    with open(tmp_path / "index", "rb") as file:
        with pytest.raises(TypeError, match="PathLike"):
            gk.Index.load(file.fileno())
        assert file.read(7) == b"\x89gokern"


def test_a_failed_save_names_the_path_and_leaves_no_litter(tmp_path):
    (tmp_path / "folder").mkdir()
    for path in (tmp_path / "folder", tmp_path / "missing" / "index"):
        with pytest.raises(OSError, match=path.name):
            gk.Index([[1.0]]).save(path)
    assert os.listdir(tmp_path) == ["folder"]


@on_linux
@pytest.mark.parametrize("killed", [False, True])
def test_a_save_that_is_cut_short_leaves_the_old_file(tmp_path, killed):
    gk.Index([[1.0]]).save(tmp_path / "index")
    script = f"""
        import contextlib, os, resource, signal, numpy as np, gokern as gk
        index = gk.Index(np.zeros((9000, 3)))
        signal.signal(signal.SIGXFSZ, lambda *_: {killed} and os.kill(os.getpid(), signal.SIGKILL))
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
        with contextlib.suppress(OSError):
            index.save("index")
    """
    run_python(script, cwd=tmp_path, status=-signal.SIGKILL if killed else 0)
    assert (os.listdir(tmp_path), len(gk.Index.load(tmp_path / "index"))) == (["index"], 1)


@on_linux
@pytest.mark.parametrize("d", [3, 64])
def test_a_loaded_index_is_its_mapped_file_and_holds_no_descriptor(draw, tmp_path, d):
    path = tmp_path / "shared-index"
    gk.Index(draw.rng.random((20_000, d), "f4")).save(path)
    descriptors = os.listdir("/proc/self/fd")
    index = gk.Index.load(path)
    assert os.listdir("/proc/self/fd") == descriptors
    assert 0 < index.nbytes - path.stat().st_size < 1000
    assert path.name in Path("/proc/self/maps").read_text()
    del index
    assert path.name not in Path("/proc/self/maps").read_text()


def test_a_file_is_shared_where_no_cache_helps(draw, tmp_path):
    path = tmp_path / "index"
    gk.Index(draw.rng.random((20_000, 16), np.float32)).save(os.fsencode(path))
    assert gk.Index.load(path).nbytes - path.stat().st_size < 1000


def test_the_path_of_a_folder_is_refused(tmp_path):
    with pytest.raises(IsADirectoryError):
        gk.Index([[0]]).save(f"{tmp_path}/new/")
    assert not list(tmp_path.iterdir())


def test_a_pickle_keeps_the_labels_of_the_rows():
    pd = optional("pandas")
    index = pickle.loads(pickle.dumps(gk.Index(pd.DataFrame([[0], [1]], index=["a", "b"]))))
    assert index.nearest([0], where=pd.Series({"a": False, "b": True})).indices == 1
    with pytest.raises(gk.MaskError):
        index.nearest([0], where=pd.Series({"b": True, "a": False}))
