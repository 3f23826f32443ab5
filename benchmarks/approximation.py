"""Low-rank fits against exact ones, at 3,000 rows."""

import numpy as np
import pandas as pd

import iprior as ipr
from benchmarks.jobs import rng

FORMULAS = (
    "3 * sin(6 * x) + e ~ fbm(x)",
    "sin(2 * skewed) + e / 3 ~ fbm(skewed)",
    "sin(3 * z) + e / 3 ~ fbm(z, hurst=0.8)",
    "sin(3 * z) + e / 3 ~ fbm(z, hurst=0.2)",
    "sin(5 * x) * cos(z) + e ~ fbm(x, z)",
    "sin(6 * x) + sin(2 * z) + e / 2 ~ fbm(x) + fbm(z)",
    "3 * sin(6 * x) + u * sin(4 * x) + e / 2 ~ fbm(x) * g",
)


def main(n: int = 3000) -> None:
    g = rng.integers(0, n // 10, n)
    z, e, u = rng.normal(size=(3, n))
    columns = {"x": rng.random(n), "skewed": rng.lognormal(size=n), "g": pd.Categorical(g)}
    data = pd.DataFrame(columns | {"z": z, "e": e, "u": u[g]})
    for formula in FORMULAS:
        rough = ipr.fit(formula, data, solver="lowrank")
        exact = rough.update(solver="exact", start=rough.params, tol=1e-4)
        band = exact.predict(interval="confidence")
        moved = np.max(np.abs(rough.fitted - band["fit"]) / band["se"])
        print(
            f"{formula.split('~')[1]:25} log-likelihood off by {rough.loglik - exact.loglik:+.3f}, "
            f"fitted values by at most {moved:.1%} of a posterior SD",
            flush=True,
        )
