"""Smoothing: an fBm kernel beside a cubic polynomial, where the true curve is known.

The cubic cannot follow the curve. The I-prior needs no degree, knots or bandwidth.

Run: python vignettes/smoothing.py [folder for the figures]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import iprior as ipr

output = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "output"
output.mkdir(parents=True, exist_ok=True)


def truth(x: np.ndarray) -> np.ndarray:
    """Two bumps on a slope."""
    return 4 * np.exp(-2 * (x - 2) ** 2) + 3 * np.exp(-((x - 6) ** 2)) + 0.3 * x


rng = np.random.default_rng(1)
x = rng.uniform(0, 10, 1200)
rows = pd.DataFrame({"x": x, "y": truth(x) + rng.normal(scale=0.7, size=len(x))})
train, test = rows[:200], rows[200:]
test = test[test["x"].between(train["x"].min(), train["x"].max())]

smooth = ipr.fit("y ~ fbm(x)", data=train, method="em")
others = {
    "I-prior, Hurst estimated": ipr.fit("y ~ fbm(x, hurst='estimate')", data=train),
    "Cubic": ipr.lm("y ~ poly(x, 3)", data=train),
}
fits = {"I-prior": smooth, **others}
print(smooth.summary(), ipr.compare(fits, test=test), sep="\n\n")

print("\nRoot mean square distance from the true curve:")
for name, fit in fits.items():
    errors = fit.predict(test) - truth(test["x"].to_numpy())
    print(f"  {name}: {np.sqrt(np.mean(errors**2)):.3f}")

smooth.plot(label="I-prior", others=others).savefig(output / "smoothing.png", dpi=150)
smooth.plot("trace").savefig(output / "smoothing_em_trace.png", dpi=150)
smooth.plot("predictive").savefig(output / "smoothing_predictive.png", dpi=150)
