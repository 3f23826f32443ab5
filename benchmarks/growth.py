"""How time and memory grow with the rows, for the fit, its summary and predictions."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pandas as pd
from tabulate import tabulate

import iprior as ipr
from benchmarks import jobs
from benchmarks.harness import peak_bytes, timed

# Each model, its data for n rows, and the smaller of the two sizes.
MODELS: list[tuple[str, Callable[[int], pd.DataFrame], int]] = [
    ("y ~ fbm(x)", jobs.smooth, 100_000),
    ("y ~ x * g", lambda n: jobs.slopes(n, n // 100), 100_000),
    ("y ~ fbm(a) + fbm(b) + fbm(c)", jobs.three_smooths, 100_000),
    ("y ~ fbm(t) * id", lambda n: jobs.curves(n // 10), 2_000),
    ("y ~ se(x)", jobs.smooth, 100_000),
]


def stages(formula: str, data: pd.DataFrame) -> Iterator[Callable[[], Any]]:
    """Yield the three calls in turn. A fit caches its summary, so each run needs a new fit."""
    fits = []
    yield lambda: fits.append(ipr.fit(formula, data)) or fits[0].fitted
    yield lambda: str(fits[0].summary())
    yield lambda: fits[0].predict(data, interval="prediction")


def costs(formula: str, data: pd.DataFrame) -> tuple[list[float], list[int]]:
    fresh = partial(stages, formula, data)
    runs = [[timed(call)[0] for call in fresh()] for _ in range(3)]
    return [min(times) for times in zip(*runs, strict=True)], list(map(peak_bytes, fresh()))


def summary_in_fits(formula: str, data: pd.DataFrame) -> float:
    fit, summary, _ = costs(formula, data)[0]
    return summary / fit


def main() -> None:
    rows = []
    for formula, make, n in MODELS:
        (small, low), (large, high) = (costs(formula, make(size)) for size in (n, 10 * n))
        for i, stage in enumerate(("fit", "summary", "predict")):
            figures = (large[i], large[i] / small[i], high[i] / 1e6, high[i] / low[i])
            rows.append([formula, f"{10 * n:,}", stage, *figures, large[i] / large[0]])
    headers = ["Model", "Rows", "Call", "Seconds", "Growth", "Peak MB", "Growth", "In fits"]
    print("Growth is against a tenth of the rows; the target is at most 13.")
    print(tabulate(rows, headers, tablefmt="github", floatfmt=".3g"))
    for formula, name in (("accel ~ fbm(times)", "mcycle"), ("mathach ~ ses * school", "hsb")):
        cost = summary_in_fits(formula, ipr.datasets.load(name))
        print(f"{name}: the summary costs {cost:.1f} fits; the target is at most 4")
