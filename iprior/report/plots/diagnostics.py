"""Checks of a fit: its residuals, and data simulated from it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtri

from iprior.arrays import Array
from iprior.report.plots.page import GREY, REFERENCE_LINE, add_legend, colour, label_axes
from iprior.report.plots.points import MOST_DOTS, Points

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DENSITY_CELLS = 256


@dataclass(frozen=True, eq=False)
class ScatterPanel:
    """Points, with a dashed line of `slope` through the origin and, if asked, their local mean."""

    x: Array
    y: Array
    x_label: str
    y_label: str
    title: str = ""
    slope: float | None = None
    trend: bool = False

    def draw(self, ax: Axes) -> None:
        Points(self.x, self.y).draw(ax)
        if self.slope is not None:
            centre = self.x.mean()
            ax.axline((centre, self.slope * centre), slope=self.slope, **REFERENCE_LINE)
        # Fitted values that are constant may still differ by rounding.
        if self.trend and np.ptp(self.x) > 1e-12 * np.abs(self.x).max():
            ax.plot(*local_mean(self.x, self.y), color=colour(1), linewidth=1.5)
        label_axes(ax, self.x_label, self.y_label, self.title)


def _blur(sums: Array, bandwidth: float) -> Array:
    """Smooth values on an even grid with a normal kernel; `bandwidth` counts cells."""
    cells = np.arange(len(sums))
    kernel = np.exp(-0.5 * ((cells[:, None] - cells) / bandwidth) ** 2)
    return kernel @ sums / (bandwidth * np.sqrt(2 * np.pi))


def local_mean(x: Array, y: Array) -> tuple[Array, Array]:
    """A kernel smooth of y on x, from binned sums, so that it costs one pass over the rows."""
    counts, edges = np.histogram(x, _DENSITY_CELLS)
    sums, _ = np.histogram(x, _DENSITY_CELLS, weights=y)
    bandwidth = _DENSITY_CELLS * 0.25 * len(x) ** -0.2
    occupied = counts > 0
    centres = (edges[:-1] + edges[1:]) / 2
    return centres[occupied], _blur(sums, bandwidth)[occupied] / _blur(counts, bandwidth)[occupied]


@dataclass(frozen=True, eq=False)
class QuantilePanel:
    """Standardised residuals against normal quantiles, with R's line through the quartiles."""

    residuals: Array

    def draw(self, ax: Axes) -> None:
        ordered, count = np.sort(self.residuals), len(self.residuals)
        ranks = np.arange(count)
        if count > MOST_DOTS:
            # The middle is a solid line anyway; the tails are kept whole.
            tail = MOST_DOTS // 10
            middle = np.linspace(tail, count - tail - 1, 4 * tail).astype(int)
            ranks = np.concatenate([ranks[:tail], middle, ranks[-tail:]])
        offset = 3 / 8 if count <= 10 else 1 / 2
        normal = ndtri((ranks + 1 - offset) / (count + 1 - 2 * offset))
        ax.scatter(normal, ordered[ranks], s=14, c=GREY, alpha=0.6, linewidths=0)
        low, high = np.quantile(ordered, [0.25, 0.75])
        ax.axline((0, (low + high) / 2), slope=(high - low) / (2 * ndtri(0.75)), **REFERENCE_LINE)
        label_axes(ax, "Normal quantile", "Standardised residual", "Normal Q-Q")


@dataclass(frozen=True, eq=False)
class PredictivePanel:
    """The density of the response among those of `simulated` responses, shape (n, draws)."""

    observed: Array
    simulated: Array
    x_label: str

    def draw(self, ax: Axes) -> None:
        # Silverman's rule, with the observed data's bandwidth for every curve.
        spread = np.ptp(np.quantile(self.observed, [0.25, 0.75])) / 1.34
        bandwidth = 0.9 * min(spread or np.inf, self.observed.std()) * len(self.observed) ** -0.2
        low = min(self.observed.min(), self.simulated.min()) - 2 * bandwidth
        high = max(self.observed.max(), self.simulated.max()) + 2 * bandwidth
        step = (high - low) / _DENSITY_CELLS
        samples = [self.observed, *self.simulated.T]
        counts = np.column_stack([np.histogram(s, _DENSITY_CELLS, (low, high))[0] for s in samples])
        densities = _blur(counts, max(bandwidth / step, 1)) / (len(self.observed) * step)
        x = low + step * (np.arange(_DENSITY_CELLS) + 0.5)
        draws = ax.plot(x, densities[:, 1:], color=colour(5), linewidth=0.8, alpha=0.5)
        (data,) = ax.plot(x, densities[:, 0], color="black", linewidth=1.8)
        add_legend(ax, [data, draws[0]], ["Observed", f"Simulated ({len(draws)})"])
        ax.set_ylim(bottom=0)
        label_axes(ax, self.x_label, "Density", "Predictive check")
