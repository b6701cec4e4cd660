"""PyMC samples in forked chains. No release of it for Python 3.11 accepts PyTensor 3."""

from pathlib import Path

from environment import Environment, wheel


def test_forked_chains_find_the_posterior(tmp_path):
    environment = Environment(tmp_path, "python=3.12")
    environment.hide_go()
    environment.install(f"{wheel()}[pytensor]", "pymc")
    assert environment.python(Path(__file__).with_name("pymc_model.py")).endswith("sampled\n")
