"""Full Bayes with default settings: time and mixing over many seeds, and growth with the rows."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from tabulate import tabulate

import iprior as ipr
from benchmarks import jobs
from benchmarks.harness import timed

MOST_SECONDS = 5.0
# Each model, its data, the options of its fit, and whether the targets apply to it.
MODELS: list[tuple[str, str, dict[str, Any], bool]] = [
    ("accel ~ fbm(times)", "mcycle", {}, True),
    ("circumference ~ age * tree", "orange", {}, True),
    ("reaction ~ days * subject", "sleepstudy", {}, True),
    ("mathach ~ ses * school", "hsb", {}, False),
    ("accel ~ fbm(times, hurst='estimate')", "mcycle", {}, False),
    ("mpg ~ wt + hp + qsec + drat + disp", "mtcars", {}, False),
    ("follicles ~ fbm(time) + mare", "ovary", {"errors": ipr.AR1(within="mare")}, False),
]
GROWING = [
    ("y ~ fbm(x)", jobs.smooth),
    ("y ~ x * g", lambda n: jobs.slopes(n, n // 100)),
]


def mixing(fit: Any, seeds: int, targeted: bool) -> list[object]:
    """Return the median and the longest time, and the worst diagnostics over all the seeds."""
    runs = [timed(partial(fit.sample, seed=seed)) for seed in range(seeds)]
    seconds = [run[0] for run in runs]
    table = pd.concat([samples.tidy() for _, samples in runs])
    met = max(seconds) < MOST_SECONDS and all(samples.converged for _, samples in runs)
    worst = [f"{table['r_hat'].max():.4f}", *(f"{table[k].min():.0f}" for k in ("ess", "tail_ess"))]
    verdict = "" if not targeted else "yes" if met else "NO"
    return [seeds, f"{np.median(seconds):.2f}", f"{max(seconds):.2f}", *worst, verdict]


def show_mixing() -> None:
    rows = []
    for formula, name, options, targeted in MODELS:
        fit = ipr.fit(formula, ipr.datasets.load(name), **options)
        label = f"{name}, AR(1)" if options else name
        rows.append([formula, label, *mixing(fit, 30 if targeted else 3, targeted)])
    headers = ["Model", "Data", "Seeds", "Median (s)", "Longest (s)", "R-hat", "ESS", "Tail ESS"]
    print(f"Targets: R-hat under 1.01, effective sizes over 400, under {MOST_SECONDS:g} s.")
    print(tabulate(rows, [*headers, "Met"], tablefmt="github", disable_numparse=True), flush=True)


def show_growth() -> None:
    rows = []
    for formula, make in GROWING:
        for n in (1_000, 10_000, 100_000):
            data = make(n)
            seconds, samples = timed(partial(ipr.fit(formula, data).sample, seed=1))
            band = timed(partial(samples.predict, data[:100], "prediction"))[0]
            rows.append([formula, f"{n:,}", seconds, round(samples.tidy()["ess"].min()), band])
    headers = ["Model", "Rows", "Sample (s)", "ESS", "Intervals at 100 rows (s)"]
    print("\nTen times the rows should take at most 13 times as long.")
    print(tabulate(rows, headers, tablefmt="github", floatfmt=".2f"))


def main() -> None:
    with warnings.catch_warnings(action="ignore", category=ipr.ConvergenceWarning):
        show_mixing()
        show_growth()
