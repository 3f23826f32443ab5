"""Observations behind a fit: dots, or their density when there are too many to see."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from iprior.arrays import Array
from iprior.report.plots.page import GREY, PALETTE, matplotlib

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_DOTS = 10_000
_CELLS = 150


def sample_rows(count: int, limit: int) -> Array:
    """Return at most `limit` of `count` positions, in order, and the same ones on every call."""
    if count <= limit:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, limit, replace=False))


@dataclass(frozen=True, eq=False)
class Points:
    """Observations; `colours` numbers each one's colour, and None makes them all grey."""

    x: Array
    y: Array
    colours: Array | None = None

    def draw(self, ax: Axes) -> None:
        count = len(self.x)
        if count > MOST_DOTS:
            self._draw_density(ax)
            return
        colours = GREY if self.colours is None else np.take(PALETTE, self.colours, mode="wrap")
        size, alpha = (14, 0.6) if count <= 300 else (8, 0.35) if count <= 1500 else (4, 0.25)
        ax.scatter(self.x, self.y, s=size, c=colours, alpha=alpha, linewidths=0, zorder=1)

    def _draw_density(self, ax: Axes) -> None:
        """Shade by count on a log scale, so that a lone outlier still shows."""
        ax.xaxis.update_units(self.x[:1])
        column, x_edges = _bin(np.asarray(ax.xaxis.convert_units(self.x), dtype=float))
        row, y_edges = _bin(self.y)
        counts = np.bincount(row * _CELLS + column, minlength=_CELLS**2).reshape(_CELLS, _CELLS)
        shades = matplotlib("colors").LinearSegmentedColormap.from_list("", ["0.85", "0.55"])
        shade = np.ma.log(counts)
        mesh = ax.pcolormesh(x_edges, y_edges, shade, cmap=shades, rasterized=True, zorder=0)
        mesh.sticky_edges.x.clear()
        mesh.sticky_edges.y.clear()


def _bin(values: Array) -> tuple[Array, Array]:
    low, high = values.min(), values.max()
    if low == high:
        low, high = low - 0.5, high + 0.5
    cell = ((values - low) * (_CELLS / (high - low))).astype(np.intp)
    return np.minimum(cell, _CELLS - 1), np.linspace(low, high, _CELLS + 1)
