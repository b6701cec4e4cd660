"""A grouped regression in PyMC, whose batched products run on gokern. test_pymc.py runs this."""

import numpy as np
import pymc as pm

import gokern
import gokern.pytensor as gp

GROUPS, ROWS, FEATURES, NOISE = 4, 50, 3, 0.3

rng = np.random.default_rng(0)
x = rng.normal(size=(GROUPS, ROWS, FEATURES))
y = x @ rng.normal(size=(GROUPS, FEATURES, 1)) + rng.normal(0, NOISE, (GROUPS, ROWS, 1))

with pm.Model() as model:
    slopes = pm.Normal("slopes", shape=(GROUPS, FEATURES, 1))
    pm.Normal("y", pm.Data("x", x) @ slopes, NOISE, observed=y)

# The prior is conjugate, so the posterior is known.
covariance = np.linalg.inv(np.eye(FEATURES) + x.mT @ x / NOISE**2)
mean = covariance @ x.mT @ y / NOISE**2
deviation = np.sqrt(covariance.diagonal(axis1=1, axis2=2))[..., None]

gokern.set_num_threads(2)
with model, gp.enable():
    step = pm.NUTS()
    gradient = step._logp_dlogp_func._pytensor_function
    assert any(isinstance(node.op, gp.BatchedMatmul) for node in gradient.maker.fgraph.toposort())
    trace = pm.sample(
        draws=500,
        tune=300,
        step=step,
        chains=2,
        cores=2,
        mp_ctx="fork",
        random_seed=0,
        progressbar=False,
        compute_convergence_checks=False,
    )

chains = trace.posterior["slopes"].to_numpy()
assert len(chains) == 2
for draws in chains:
    assert (abs(draws.mean(0) - mean) < 0.3 * deviation).all()
    np.testing.assert_allclose(draws.std(0), deviation, rtol=0.25)
print("sampled")
