"""R's stored answers, and the data sets that they come from."""

import json
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

import iprior as ipr

R = json.loads((Path(__file__).parents[1] / "reference" / "classical.json").read_text())
cars, mcycle, orange, ovary = map(ipr.datasets.load, ("mtcars", "mcycle", "orange", "ovary"))


def agree(ours, theirs, rtol=1e-8, atol=0.0):
    """Compare with R's values, in which None stands for NaN."""
    assert_allclose(np.array(ours, dtype=float), np.array(theirs, dtype=float), rtol, atol)
