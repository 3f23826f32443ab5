"""Least squares, AR(1) errors, ridge and the lasso, against statsmodels, nlme and scikit-learn.

Our times include reading the formula and the data frame; scikit-learn is given standardised arrays.
The two lassos draw different folds, so they may choose different penalties.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from scipy.signal import lfilter
from sklearn.linear_model import LassoCV, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import iprior as ipr
from benchmarks.harness import Result, best_in_r, best_of, show

SHAPES = ((50_000, 50), (200, 3_000))


def predictors(rng: np.random.Generator, n: int, p: int) -> pd.DataFrame:
    """Return p correlated columns, and a response that depends on ten of them."""
    X = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1))
    data = pd.DataFrame(X, columns=[f"x{j}" for j in range(p)])
    data["y"] = X[:, :10] @ rng.normal(size=10) + 2 * rng.normal(size=n)
    return data


def agreement(ours: pd.Series, theirs: np.ndarray) -> str:
    return f"fitted values differ by {np.abs(ours.to_numpy() - theirs).max() / ours.std():.0e} SD"


def least_squares(rng: np.random.Generator, n: int, runs: int) -> Result:
    data = predictors(rng, n, 10)
    data["g"] = np.array([f"g{j:02d}" for j in range(20)])[rng.permutation(n) % 20]
    formula = "y ~ " + " + ".join(data.columns.drop("y"))

    def ours() -> pd.Series:
        fit = ipr.lm(formula, data=data)
        str(fit.summary())
        return fit.fitted

    def peer() -> pd.Series:
        fit = smf.ols(formula, data=data).fit()
        str(fit.summary())
        return fit.fittedvalues

    (time, fitted), (peer_time, peer_fitted) = best_of(ours, runs), best_of(peer, runs)
    remark = agreement(fitted, peer_fitted.to_numpy())
    return Result(f"lm and summary, {n:,} rows", time, "statsmodels OLS", peer_time, 2, remark)


def serial_errors(rng: np.random.Generator, groups: int = 500, length: int = 20) -> Result:
    n = groups * length
    noise = lfilter([1], [1, -0.6], rng.normal(size=(groups, 50 + length)))[:, 50:]
    data = pd.DataFrame(
        {
            "g": np.repeat([f"g{j}" for j in range(groups)], length),
            "t": np.tile(np.arange(length), groups),
            "x": rng.normal(size=n),
        }
    )
    data["y"] = 0.1 * data["t"] + data["x"] + noise.ravel()
    time, fit = best_of(lambda: ipr.lm("y ~ t + x", data=data, errors=ipr.AR1("t", "g")))
    call = 'gls(y ~ t + x, d, correlation = corAR1(form = ~ t | g), method = "ML")'
    peer_time, fitted = best_in_r("nlme", call, data)
    job = f"lm with AR(1), {n:,} rows in {groups} groups"
    return Result(job, time, "nlme gls", peer_time, 2, agreement(fit.fitted, fitted))


def penalised(rng: np.random.Generator, n: int, p: int) -> Iterator[Result]:
    """Give the predictors as one array, as scikit-learn gets them, and as named columns."""
    frame = predictors(rng, n, p)
    X, y = frame.drop(columns="y").to_numpy(), frame["y"].to_numpy()
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    inputs = {"one array": ("y ~ X", {"y": y, "X": X}), "named columns": ("y ~ .", frame)}
    # The model, its peer on a grid, the penalty that one unit of the peer's is, and the target.
    contests = [
        (ipr.ridge, lambda grid: RidgeCV(alphas=grid), 1, 1.0),
        (ipr.lasso, lambda grid: LassoCV(alphas=grid, cv=5), 2 * n, 1 / 1.2),
    ]
    for model, make_peer, unit, target in contests:
        ours = {form: best_of(partial(model, *given)) for form, given in inputs.items()}
        grid = ours["one array"][1].tuning.index.to_numpy()
        peer_time, peer = best_of(partial(make_peer(grid / unit).fit, Z, y))
        pipeline = make_pipeline(StandardScaler(), make_peer(grid / unit))
        piped = best_of(partial(pipeline.fit, frame.drop(columns="y"), y))[0]
        for form, (time, fit) in ours.items():
            job = f"tuned {model.__name__}, {n:,} x {p:,}, {form}"
            remark = f"penalties {fit.penalty:.3g} and {unit * peer.alpha_:.3g}"
            yield Result(job, time, type(peer).__name__, peer_time, target, remark)
        yield Result(job, time, "the same, scaling a data frame", piped, None)


def run() -> Iterator[Result]:
    rng = np.random.default_rng()
    yield least_squares(rng, 200, runs=20)
    yield least_squares(rng, 1_000_000, runs=2)
    yield serial_errors(rng)
    for n, p in SHAPES:
        yield from penalised(rng, n, p)


def main() -> None:
    show(run())
