"""PyMC samples in forked chains. No release of it for Python 3.11 accepts PyTensor 3."""

from pathlib import Path

from test_install import Environment, built


def test_forked_chains_find_the_posterior(tmp_path, monkeypatch):
    environment = Environment(tmp_path, "3.12")
    environment.hide_go()
    environment.install(f"{built('*.whl')}[pytensor]", "pymc")
    monkeypatch.setenv("PYTENSOR_FLAGS", f"base_compiledir={tmp_path}/cache")
    assert environment.python(Path(__file__).with_name("pymc_model.py")).endswith("sampled\n")
