"""Likelihood-ratio tests of a fit's kernels, and of the tie between its interactions and them.

A Wald test of lambda would be useless: for a linear kernel its z never exceeds 1.42.
"""

from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import chdtrc

from iprior.estimation.estimate import Controls, Estimate, estimate
from iprior.estimation.model import Model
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


class Fitted(Protocol):
    @property
    def loglik(self) -> float: ...

    @property
    def parameters(self) -> ParameterMap: ...


def nested_test(larger: Fitted, smaller: Fitted) -> RatioTest:
    df = larger.parameters.n_params - smaller.parameters.n_params
    return RatioTest.of(larger.loglik - smaller.loglik, df)


def refit_controls(controls: Controls, tol: float | None = None) -> Controls:
    """Return the controls for another model: a forced solver or a start may not suit it."""
    solver = "exact" if controls.solver == "exact" else "auto"
    return Controls(solver=solver, tol=tol, progress=controls.progress)


def untied(parameters: ParameterMap) -> Model | None:
    """Return the model with its interaction unit estimated; None where that adds nothing."""
    freer = replace(parameters.model, unit="estimate")
    return freer if ParameterMap(freer).n_params > parameters.n_params else None


def kernel_test(fitted: Estimate, k: int) -> RatioTest:
    """Test kernel `k` by dropping it and all of its terms."""
    if fitted.boundary:
        return RatioTest()
    return nested_test(fitted, estimate(fitted.model.without(k), refit_controls(fitted.controls)))


def tie_test(fitted: Estimate) -> RatioTest | None:
    """Test a fixed interaction unit against an estimated one; None where that adds nothing."""
    if fitted.boundary or (freer := untied(fitted.parameters)) is None:
        return None
    earlier = None if fitted.ranks else fitted.likelihood.solvers
    return nested_test(estimate(freer, refit_controls(fitted.controls, 1e-8), earlier), fitted)
