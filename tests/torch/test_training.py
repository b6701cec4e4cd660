"""The training examples learn, and learn the same with and without gokern."""

import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples" / "training"


@pytest.mark.parametrize("name", ["autoencoder", "routing"])
def test_both_variants_learn_alike(name):
    example = runpy.run_path(str(EXAMPLES / f"{name}.py"))
    theirs, ours = (example["train"](variant, 50)[0] for variant in example["VARIANTS"].values())
    assert ours[-1] < ours[0] / 2
    assert ours[:10] == pytest.approx(theirs[:10], rel=1e-3)
