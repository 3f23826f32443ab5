"""AR(1) errors, beside the fit that takes the errors to be independent.

Ignoring correlation makes standard errors too small, and a smooth too rough.

Run: python vignettes/correlated_errors.py [folder for the figures]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import iprior as ipr

output = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "output"
output.mkdir(parents=True, exist_ok=True)

# Follicles of eleven mares, counted daily through a cycle.
formula = "follicles ~ sin(2 * pi * time) + cos(2 * pi * time)"
independent = ipr.lm(formula, data=ipr.datasets.load("ovary"))
serial = independent.update(errors=ipr.AR1(within="mare"))
fits = {"Independent": independent, "AR(1)": serial}
print(serial.summary(), ipr.compare(fits), sep="\n\n")
print("\nStandard errors:")
errors = {name: fit.tidy().set_index("term")["std_error"] for name, fit in fits.items()}
print(pd.DataFrame(errors).dropna().rename_axis(None).round(3), end="\n\n")

# A known trend, under noise of SD 1 whose neighbours have correlation 0.6.
t, rng, scores = np.arange(500), np.random.default_rng(1), []
truth = 3 * np.sin(2 * np.pi * t / 500)
for _ in range(8):
    noise = lfilter([0.8], [1, -0.6], rng.normal(size=550))[50:]
    series = pd.DataFrame({"t": t, "y": truth + noise})
    rough = ipr.fit("y ~ fbm(t)", data=series)
    smooth = rough.update(errors=ipr.AR1(order="t"))
    for name, fit in {"Independent": rough, "AR(1)": smooth}.items():
        band = fit.predict(series, interval="confidence")
        distance = np.sqrt(np.mean((band["fit"] - truth) ** 2))
        covered = np.mean((band["lower"] < truth) & (truth < band["upper"]))
        phi = fit.error_params["estimate"].get("phi", 0.0)
        scores.append([name, phi, fit.edf, distance, covered])

print(smooth.summary(), "Means over eight series:", sep="\n\n")
table = pd.DataFrame(scores, columns=["Errors", "phi", "edf", "RMS error", "95% band covers"])
print(table.groupby("Errors").mean().rename_axis(None).round(2))

figure = smooth.plot(label="AR(1)", others={"Independent": rough})
figure.savefig(output / "correlated_errors.png", dpi=150)
