"""`iprior.fit`: its options, and the choice of a family."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from iprior.errors import OptionError, check_choice
from iprior.estimation.estimate import Controls
from iprior.estimation.ladder import SOLVERS
from iprior.kernels.catalog import is_number
from iprior.models.arguments import check_count
from iprior.models.gaussian import fit_gaussian
from iprior.models.specification import Specification, specify


def fit(
    formula: Any,
    data: Any,
    *,
    method: str = "direct",
    intercept: str | float = "gls",
    interaction_unit: str | float = "sigma",
    psi: float | None = None,
    weights: Any = None,
    errors: Any = None,
    family: str = "gaussian",
    link: str | None = None,
    missing: str = "drop",
    solver: str = "auto",
    start: Mapping[str, float] | pd.Series | None = None,
    max_iter: int = 500,
    tol: float | None = None,
    progress: bool | None = None,
    **unknown: Any,
) -> Any:
    """Fit an I-prior regression, y = alpha + H w + e, with w ~ N(0, psi I) and e ~ N(0, I / psi).

    Each covariate is a kernel with one scale lambda, each term is a product of kernels, and H is
    their sum. The estimates maximise the marginal likelihood, by a deterministic global search.

    Parameters
    ----------
    formula : str
        As in R. A number column is a linear kernel and a label column a Pearson kernel; `fbm`, `se`
        and `polynomial` make smooth ones.
    data : data frame or dict of arrays
    method : "direct" or "em"
        What climbs the peak that the search has found: quasi-Newton steps, or accelerated EM.
    intercept : "gls", "mean" or a number
    interaction_unit : "sigma", "estimate" or a positive number
        The unit of the response in which an interaction multiplies its kernels' lambdas.
    psi : float, optional
        Fix the error precision.
    weights : str or array, optional
        Each row's error precision, relative to psi.
    errors : AR1, GroupVariance or KnownCovariance, optional
    family : "gaussian", "binomial" or "multinomial"
        A binomial response has two values, or is ``cbind(successes, failures)``. These two families
        take no `psi`, `weights`, `errors` or EM, and their likelihood is approximate.
    link : "logit" or "probit", optional
        For the binomial family.
    missing : "drop" or "raise"
    solver : "auto" or "exact"
        "exact" forbids approximation. "basis", "diagonal", "brownian", "grouped" and "lowrank"
        force one solver.
    start : dict or Series, optional
        Values by the names in `params`. The fit climbs from there, without the global search.
    max_iter : int
        The most steps in the last climb.
    tol : float, optional
        Stop when a further step promises less log-likelihood than this. By default it grows with
        the rows, from 1e-14 to 1e-6.
    progress : bool, optional
        By default a long fit shows a counter in a terminal or notebook, if tqdm is installed.

    Examples
    --------
    >>> import iprior as ipr
    >>> fit = ipr.fit("accel ~ fbm(times)", data=ipr.datasets.load("mcycle"))
    >>> fit.predict({"times": [15, 25]}, interval="confidence").round(1)
        fit   se  lower  upper
    0 -22.6  5.0  -32.5  -12.7
    1 -68.9  6.2  -81.1  -56.7
    """
    spec = specify(
        _estimator,
        formula,
        data,
        method=method,
        intercept=intercept,
        interaction_unit=interaction_unit,
        psi=psi,
        weights=weights,
        errors=errors,
        family=family,
        link=link,
        missing=missing,
        solver=solver,
        start=start,
        max_iter=max_iter,
        tol=tol,
        progress=progress,
    )
    return spec.with_options(**unknown).fit()


def _estimator(spec: Specification[Any]) -> Any:
    options = spec.options
    check_choice("family", options["family"], ("gaussian", "binomial", "multinomial"))
    _check_model(options)
    if options["family"] == "gaussian":
        return fit_gaussian(spec, _controls(options))
    from iprior.models.categorical import fit_categorical  # most fits never need it

    return fit_categorical(spec, _controls(options))


def _check_positive(options: Mapping[str, Any], name: str, otherwise: str) -> None:
    if not (is_number(options[name]) and options[name] > 0):
        raise OptionError(
            f"{name}={options[name]!r} is not allowed. Give a positive number, or {otherwise}."
        )


def _check_model(options: Mapping[str, Any]) -> None:
    if not is_number(options["intercept"]):
        check_choice("intercept", options["intercept"], ("gls", "mean"))
    if isinstance(options["interaction_unit"], str):
        check_choice("interaction_unit", options["interaction_unit"], ("sigma", "estimate"))
    else:
        _check_positive(options, "interaction_unit", '"sigma" or "estimate"')
    if options["psi"] is not None:
        _check_positive(options, "psi", "None to estimate it")


def _controls(options: Mapping[str, Any]) -> Controls:
    check_choice("method", options["method"], ("direct", "em"))
    check_choice("solver", options["solver"], SOLVERS)
    check_count("max_iter", options["max_iter"])
    if options["tol"] is not None:
        _check_positive(options, "tol", "None")
    start, progress = options["start"], options["progress"]
    if not (start is None or isinstance(start, Mapping | pd.Series)):
        raise OptionError("`start` takes values by name: a dict, or the `params` of another fit.")
    if not (progress is None or isinstance(progress, bool | np.bool_)):
        raise OptionError(f"progress={progress!r} is not allowed. Give True, False or None.")
    return Controls(
        options["method"],
        options["solver"],
        None if start is None else dict(start),
        options["max_iter"],
        options["tol"],
        None if progress is None else bool(progress),
    )
