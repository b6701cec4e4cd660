"""The examples run, and their functions agree with plain NumPy."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from checks import assert_equal
from samples import optional

EXAMPLES = Path(__file__).parents[2] / "examples"


def load(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_it_runs_and_prints(path, capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", [str(path)])
    if "import dask" in path.read_text(encoding="utf-8"):
        optional("dask.array")
    runpy.run_path(str(path), run_name="__main__")
    assert capsys.readouterr().out.strip()


def test_areas_and_boxes_include_empty_masks():
    probabilities = np.full((3, 6, 8), 0.5, np.float32)
    probabilities[0, 1:3, 2:7] = 0.6
    probabilities[2, [0, 5], [7, 0]] = 1
    areas, boxes = load("instance_masks")["measure"](probabilities)
    assert_equal(areas, [10, 0, 2])
    assert_equal(boxes, [[2, 1, 7, 3], [0, 0, 0, 0], [0, 0, 8, 6]])


def test_the_iou_of_two_empty_masks_is_zero():
    masks = np.zeros((3, 6, 8), bool)
    masks[0, :2], masks[1, 1:4] = True, True
    want = [[1, 0.25, 0], [0.25, 1, 0], [0, 0, 0]]
    assert load("instance_masks")["iou"](masks, masks).tolist() == want


def test_covariances_follow_the_prediction_equation(draw):
    covariances, transitions = draw.rng.random((2, 50, 6, 6))
    noise = np.eye(6)
    want = transitions @ covariances @ transitions.mT + noise
    means = np.ones((50, 6, 1))
    load("kalman")["predict"](means, covariances, transitions, noise)
    np.testing.assert_allclose(means, transitions.sum(-1, keepdims=True), rtol=1e-13)
    np.testing.assert_allclose(covariances, want, rtol=1e-13)


def test_a_measurement_follows_the_update_equations(draw):
    root, means, seen = draw.rng.random((50, 6, 6)), *draw.rng.random((2, 50, 6, 1))
    covariances, sensor, noise = root @ root.mT, draw.rng.random((3, 6)), np.eye(3)
    gain = covariances @ sensor.T @ np.linalg.inv(sensor @ covariances @ sensor.T + noise)
    want = means + gain @ (seen[:, :3] - sensor @ means), (np.eye(6) - gain @ sensor) @ covariances
    load("kalman")["update"](means, covariances, seen[:, :3], sensor, noise)
    np.testing.assert_allclose(means, want[0], atol=1e-13)
    np.testing.assert_allclose(covariances, want[1], atol=1e-13)


def test_vectors_get_the_code_of_their_nearest_entry(draw):
    codebook = draw.rng.standard_normal((8192, 16), "f4")
    codes = draw.rng.integers(0, 8192, 100, "u2")
    assert_equal(load("quantise")["encode"](codebook[codes] + 0.01, codebook), codes)


def test_registration_undoes_a_motion_despite_outliers(draw):
    example = load("registration")
    model = example["terrain"](draw.rng, 20_000)
    scan = np.vstack([model[:1000] + 0.03, draw.rng.uniform(5, 6, (50, 3))])
    rotation, shift = example["register"](scan, model, reach=0.2)
    np.testing.assert_allclose(scan[:1000] @ rotation + shift, model[:1000], atol=0.01)
