"""I-prior fits beside their fastest peers: the whole call from a data frame to fitted values."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

import iprior as ipr
from benchmarks import jobs
from benchmarks.harness import Result, best_in_r, best_of, peak_bytes, show

Peer = tuple[str, float, np.ndarray | None]


def in_r(name: str, library: str, call: str) -> Callable[[pd.DataFrame], Peer]:
    return lambda data: (name, *best_in_r(library, call, data))


def eigh(size: int) -> Callable[[pd.DataFrame], Peer]:
    matrix = jobs.rng.normal(size=(size, size))
    return lambda _: (f"one eigh of {size}", best_of(lambda: np.linalg.eigh(matrix))[0], None)


def gaussian_process(data: pd.DataFrame) -> Peer:
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    model = GaussianProcessRegressor(1.0 * kernels.RBF() + kernels.WhiteKernel())
    seconds, fitted = best_of(lambda: model.fit(data[["x"]], data["y"]))
    return "scikit-learn GP", seconds, fitted.predict(data[["x"]])


def race(
    job: str, formula: str, data: pd.DataFrame, target: float | None, peer: Peer, **options: Any
) -> Result:
    def call() -> tuple[Any, pd.Series]:
        fit = ipr.fit(formula, data, **options)
        return fit, fit.fitted

    seconds, (fit, fitted) = best_of(call)
    remarks = [fit.solver]
    if "truth" in data:
        errors = [
            np.sqrt(np.mean((f - data["truth"]) ** 2)) for f in (fitted, peer[2]) if f is not None
        ]
        remarks.append("error " + " vs ".join(f"{error:.3g}" for error in errors))
    if len(data) >= 10**6:
        remarks.append(f"peak {peak_bytes(call) / 1e6:.0f} MB")
    return Result(job, seconds, peer[0], peer[1], target, ", ".join(remarks))


def run() -> Iterator[Result]:
    data = ipr.datasets.load("mcycle")
    gam = in_r("gam", "mgcv", 'gam(accel ~ s(times, k = 30), data = d, method = "REML")')
    yield race("mcycle", "accel ~ fbm(times)", data, 2, gam(data))
    bam = in_r(
        "bam, discrete", "mgcv", "bam(y ~ s(x, k = 40, bs = 'cr'), data = d, discrete = TRUE)"
    )
    for n in (10**5, 10**6):
        data = jobs.smooth(n)
        yield race(f"fbm(x), {n:,} rows", "y ~ fbm(x)", data, 2, bam(data))
    data = jobs.slopes(10**6, 10**4)
    lmer = in_r("lmer", "lme4", "lmer(y ~ x + (x | g), data = d)")
    yield race("x * g, 1,000,000 rows, 10,000 groups", "y ~ x * g", data, 15, lmer(data))
    data = ipr.datasets.load("hsb")
    lmer = in_r("lmer", "lme4", "lmer(mathach ~ ses + (ses | school), data = d)")
    yield race("hsb, ses * school", "mathach ~ ses * school", data, 2, lmer(data))
    data = jobs.three_smooths(10**5)
    call = "bam(y ~ " + " + ".join(f"s({x}, k = 30, bs = 'cr')" for x in "abc") + ", data = d"
    for name, option, target in (("bam", "", 2), ("bam, discrete", ", discrete = TRUE", None)):
        peer = in_r(name, "mgcv", f"{call}{option})")(data)
        yield race(
            "three smooths, 100,000 rows", "y ~ fbm(a) + fbm(b) + fbm(c)", data, target, peer
        )
    for n in (500, 5000, 50_000):
        data = jobs.survey(n)[["y", "age", "score", "site", "truth"]]
        name, smooth = "gam" if n < 10_000 else "bam", "s(age, k = 30, bs = 'cr')"
        method = ', method = "REML"' * (name == "gam")
        peer = in_r(name, "mgcv", f"{name}(y ~ {smooth} + score * site, data = d{method})")(data)
        formula = "fbm(age) + score * site"
        yield race(f"{formula}, {n:,} rows", f"y ~ {formula}", data, None, peer)
    data = jobs.curves(2000)
    peer = in_r("lmer", "lme4", "lmer(y ~ ns(t, 5) + (t | id), data = d)")(data)
    yield race(
        "fbm(t) * id, 2,000 subjects",
        "y ~ fbm(t) * id",
        data,
        0.1,
        peer,
        interaction_unit="estimate",
    )
    data = jobs.curves(60, 11)
    yield race(
        "id * fbm(t), 60 subjects, 11 times", "y ~ id * fbm(t)", data, 1 / 5, eigh(660)(data)
    )
    data = jobs.surface(2000)
    large = eigh(2000)(data)
    yield race("fbm(x1, x2), 2,000 rows", "y ~ fbm(x1, x2)", data, 1 / 1.5, large)
    data = jobs.linear(10**4, 20)
    yield race("20 linear kernels, 10,000 rows", "y ~ . - truth", data, 1, large)
    data = jobs.smooth(2000)
    peer = gaussian_process(data)
    for kernel in ('fbm(x, hurst="estimate")', "se(x)"):
        yield race(f"{kernel}, 2,000 rows", f"y ~ {kernel}", data, 5, peer)
    data = jobs.weighted(10**5)
    peer = in_r("bam", "mgcv", "bam(y ~ s(x, k = 40, bs = 'cr'), data = d, weights = w)")(data)
    yield race("weighted fbm(x), 100,000 rows", "y ~ fbm(x)", data, 1, peer, weights="w")
    data = jobs.serial(10**5)
    peer = in_r("bam, true phi", "mgcv", "bam(y ~ s(x, k = 40, bs = 'cr'), data = d, rho = 0.6)")(
        data
    )
    yield race("AR(1) fbm(x), 100,000 rows", "y ~ fbm(x)", data, 1, peer, errors=ipr.AR1())


def main() -> None:
    show(run())
