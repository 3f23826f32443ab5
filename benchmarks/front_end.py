"""The cost of reading a formula and its data, beside formulaic's own model matrix."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import formulaic
import numpy as np
import pandas as pd

import iprior as ipr
from benchmarks.harness import Result, best_of, show
from iprior.formula import Design, ModelFrame, Source, model_frame, parse, syntax

MIXED = "y ~ " + " + ".join(f"x{k}" for k in range(10)) + " + g"


def front_end(formula: str, data: Any) -> ModelFrame:
    """All the work of a first call: no parsed formula is reused."""
    syntax.read.cache_clear()
    source = Source.of(data)
    return model_frame(parse(formula, source), source)


def model_matrix(formula: str, data: Any) -> np.ndarray:
    frame = front_end(formula, data)
    return Design.learn(frame).matrix(frame.rows)


def mixed(n_rows: int) -> pd.DataFrame:
    rng = np.random.default_rng()
    data = pd.DataFrame(rng.normal(size=(n_rows, 10))).add_prefix("x")
    labels = np.array([f"level {k:02}" for k in range(20)])
    return data.assign(y=rng.normal(size=n_rows), g=rng.choice(labels, n_rows))


def refusal(formula: str, data: pd.DataFrame) -> None:
    try:
        front_end(formula, data)
    except ipr.TooLargeError:
        return
    raise AssertionError(f"{formula} was not refused")


def run() -> Iterator[Result]:
    mcycle = ipr.datasets.load("mcycle")
    ours, _ = best_of(partial(front_end, "accel ~ fbm(times)", mcycle), runs=200)
    yield Result("Front end, mcycle", ours, "budget", 1e-3, 1)

    wide = pd.DataFrame(np.random.default_rng().normal(size=(50, 40))).add_prefix("x").assign(y=0)
    ours, _ = best_of(partial(refusal, "y ~ .^10", wide))
    yield Result("Refusing y ~ .^10 on 40 columns", ours, "budget", 1, 1)

    seconds = {}
    for n_rows in (200, 100_000, 1_000_000):
        data = mixed(n_rows)
        seconds[n_rows], matrix = best_of(partial(model_matrix, MIXED, data))
        peer, theirs = best_of(partial(formulaic.model_matrix, MIXED, data, output="numpy"))
        np.testing.assert_array_equal(matrix[:200], theirs.rhs[:200])
        yield Result(f"Model matrix, {n_rows:,} x 30", seconds[n_rows], "formulaic", peer, None)
    yield Result(
        "Model matrix, ten times the rows",
        seconds[1_000_000],
        "10 x ours at 100,000",
        10 * seconds[100_000],
        0.5,
        "1 is linear time",
    )


def main() -> None:
    show(run())
