"""By simulation: the bands' coverage, the tests' size, and how often noise is interpolated."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

import iprior as ipr
from benchmarks import jobs
from benchmarks.jobs import rng

SMOOTHS = ("fbm(x)", 'fbm(x, hurst="estimate")', "se(x)", "polynomial(x)")


def covered(fit: Any, truth: pd.Series) -> float:
    band = fit.predict(interval="confidence")
    return float(((band["lower"] <= truth) & (truth <= band["upper"])).mean())


def coverage(amplitude: float, runs: int = 500) -> float:
    shares = []
    for _ in range(runs):
        x = rng.random(200)
        truth = amplitude * np.sin(2 * np.pi * x)
        shares.append(
            covered(ipr.fit("y ~ fbm(x)", {"x": x, "y": truth + rng.normal(size=200)}), truth)
        )
    return float(np.mean(shares))


def noise(n: int) -> dict[str, Any]:
    return {"x": rng.random(n), "g": rng.choice(list("abcdef"), n), "y": rng.normal(size=n)}


def main() -> None:
    warnings.simplefilter("ignore", ipr.IpriorWarning)
    for amplitude in (3, 0.2):
        print(f"95% bands, n = 200, amplitude {amplitude} sigma: cover {coverage(amplitude):.1%}")
    for kernel in ("x", "g", *SMOOTHS):
        p = [ipr.fit(f"y ~ {kernel}", noise(200)).kernels["p_value"].item() for _ in range(500)]
        print(
            f"null {kernel}, n = 200: rejected at 5% in {np.mean(np.less(p, 0.05)):.1%}", flush=True
        )
    for kernel in SMOOTHS:
        rates = []
        for n in (15, 30, 60):
            fits = (ipr.fit(f"y ~ {kernel}", noise(n)) for _ in range(300))
            rates.append(np.mean([fit.boundary or fit.edf > n - 2 for fit in fits]))
        print(f"noise interpolated by {kernel} at n = 15, 30, 60:", *(f"{r:.1%}" for r in rates))
    rows = []
    for _ in range(200):
        data = jobs.serial(500)
        serial, plain = (ipr.fit("y ~ fbm(x)", data, errors=e) for e in (ipr.AR1(), None))
        phi = serial.error_params["estimate"].iloc[0]
        rows.append((phi, covered(serial, data["truth"]), covered(plain, data["truth"])))
    phi, serial, plain = np.mean(rows, axis=0)
    print(
        f"AR(1), phi 0.6, n = 500: mean phi {phi:.3f}, bands cover {serial:.1%}; "
        f"with independent errors {plain:.1%}"
    )
