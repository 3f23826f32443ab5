"""Likelihood-ratio tests of a fit's kernels, and of the tie between its interactions and them.

A Wald test of lambda would be useless: for a linear kernel its z never exceeds 1.42.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from iprior.estimation.estimate import Controls, Estimate, estimate
from iprior.estimation.parameters import ParameterMap


class RatioTest(NamedTuple):
    """Twice the gain in log-likelihood, referred to chi-squared on the parameters that differ."""

    statistic: float = np.nan
    df: int = 0
    p_value: float = np.nan

    @classmethod
    def of(cls, gain: float, df: int) -> "RatioTest":
        statistic = float(np.maximum(2 * gain, 0))
        return cls(statistic, df, float(chdtrc(df, statistic)) if df > 0 else np.nan)


def _compare(larger: Estimate, smaller: Estimate) -> RatioTest:
    df = larger.parameters.n_params - smaller.parameters.n_params
    return RatioTest.of(larger.loglik - smaller.loglik, df)


def _refit_controls(fitted: Estimate) -> Controls:
    solver = "exact" if fitted.controls.solver == "exact" else "auto"
    return Controls(solver=solver, progress=fitted.controls.progress)


def kernel_test(fitted: Estimate, k: int) -> RatioTest:
    """Test kernel `k` by dropping it and all of its terms."""
    if fitted.boundary:
        return RatioTest()
    return _compare(fitted, estimate(fitted.model.without(k), _refit_controls(fitted)))


def tie_test(fitted: Estimate) -> RatioTest | None:
    """Test a fixed interaction unit against an estimated one; None where that adds nothing."""
    freer = replace(fitted.model, unit="estimate")
    if fitted.boundary or ParameterMap(freer).n_params <= fitted.parameters.n_params:
        return None
    earlier = None if fitted.ranks else fitted.likelihood.solvers
    controls = replace(_refit_controls(fitted), tol=1e-8)
    return _compare(estimate(freer, controls, earlier), fitted)
