"""Head acceleration in a simulated motorcycle crash: piecewise fits, splines and an I-prior.

Usage: python vignettes/motorcycle.py [FOLDER]

Prints each model's summary and one comparison. Saves the comparison and the figures in FOLDER,
which is vignettes/output by default.
"""

import sys
from pathlib import Path

import iprior as ipr

# Eleven knots at the quantiles 0, 1/11, ..., 10/11 of the times.
PIECEWISE = {
    "Piecewise constant": "accel ~ step(times, 11)",
    "Piecewise linear": "accel ~ piecewise(times, 11, 1)",
    "Continuous linear": "accel ~ truncated(times, 11, 1)",
    "Continuous quadratic": "accel ~ truncated(times, 11, 2)",
    "Continuous cubic": "accel ~ truncated(times, 11, 3)",
}
SPLINES = {
    "B-spline": "accel ~ bs(times, df=10)",
    "Natural spline": "accel ~ ns(times, df=10)",
}


def save_figure(fits: dict, path: Path, interval: str | None = None) -> None:
    """Draw the data with every fit's curve, and the first fit's band if asked for."""
    (label, first), *others = fits.items()
    figure = first.plot("fit", label=label, others=dict(others) or None, interval=interval)
    figure.axes[0].set(xlabel="Time after impact (ms)", ylabel="Head acceleration (g)")
    figure.savefig(path, dpi=150)


def main(folder: Path) -> None:
    mcycle = ipr.datasets.load("mcycle")
    piecewise = {name: ipr.lm(formula, data=mcycle) for name, formula in PIECEWISE.items()}
    splines = {name: ipr.lm(formula, data=mcycle) for name, formula in SPLINES.items()}
    iprior = {"I-prior": ipr.fit("accel ~ fbm(times)", data=mcycle)}
    fits = piecewise | splines | iprior

    for name, fit in fits.items():
        print(f"{name}\n{'=' * len(name)}\n\n{fit.summary()}\n")
    comparison = ipr.compare(fits)
    print(f"Comparison\n==========\n\n{comparison}\n")

    folder.mkdir(parents=True, exist_ok=True)
    for extension in ("md", "tex", "html"):
        comparison.save(folder / f"motorcycle_comparison.{extension}")
    # Each of the first five figures adds one piecewise fit to those before it.
    so_far = {}
    for number, (name, fit) in enumerate(piecewise.items(), start=1):
        so_far[name] = fit
        save_figure(so_far, folder / f"motorcycle_{number}_{name.lower().replace(' ', '_')}.png")
    save_figure(iprior | splines, folder / "motorcycle_6_splines.png")
    save_figure(iprior, folder / "motorcycle_7_iprior.png", interval="confidence")
    print(f"Saved the comparison and the figures in {folder}")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "output")
