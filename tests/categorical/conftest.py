import numpy as np
import pandas as pd
import pytest
from scipy.special import expit


@pytest.fixture(scope="session")
def data():
    """A binary response `b`, three classes `y`, and counts `s` and `f`."""
    rng, n = np.random.default_rng(3), 90
    rows = pd.DataFrame({"x": rng.normal(size=n), "z": rng.normal(size=n), "g": list("pqr") * 30})
    eta = 2 * np.sin(2 * rows["x"]) + rows["z"] + 1.5 * (rows["g"] == "q") - 0.5
    rows["b"] = np.where(rng.random(n) < expit(eta), "yes", "no")
    utilities = np.column_stack([eta, -1.5 * rows["z"], np.zeros(n)]) + rng.gumbel(size=(n, 3))
    rows["y"] = np.array(list("ABC"))[utilities.argmax(axis=1)]
    trials = rng.integers(1, 9, n)
    rows["s"] = rng.binomial(trials, expit(eta))
    return rows.assign(f=trials - rows["s"])
