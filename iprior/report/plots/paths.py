"""How estimates move: along the iterations of a fit, and along a penalty."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from iprior.arrays import Array
from iprior.report.plots.page import PALETTE, REFERENCE_LINE, add_legend, colour, label_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_PATHS = 500


@dataclass(frozen=True, eq=False)
class TracePanel:
    """The log-likelihood at each iteration."""

    iterations: Array
    logliks: Array

    def draw(self, ax: Axes) -> None:
        marker = "o" if len(self.logliks) <= 60 else ""
        ax.plot(self.iterations, self.logliks, color=colour(0), marker=marker, markersize=4)
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
        ax.ticklabel_format(axis="y", useOffset=False)
        label_axes(ax, "Iteration", "Log-likelihood")


@dataclass(frozen=True, eq=False)
class PathPanel:
    """`coefficients`, shape (penalties, names). The largest at the `chosen` penalty are named."""

    penalties: Array
    coefficients: Array
    names: Sequence[str]
    chosen: float
    y_label: str

    def draw(self, ax: Axes) -> None:
        at_chosen = np.abs(self.coefficients[np.abs(self.penalties - self.chosen).argmin()])
        order = np.lexsort((-np.abs(self.coefficients).max(axis=0), -at_chosen))
        named, rest = order[: len(PALETTE)], order[len(PALETTE) : _MOST_PATHS]
        ax.plot(self.penalties, self.coefficients[:, rest], color="0.78", linewidth=0.6)
        lines = [
            ax.plot(self.penalties, self.coefficients[:, column], color=colour(rank))[0]
            for rank, column in enumerate(named)
        ]
        labels = [self.names[column] for column in named]
        if self.chosen > 0:
            lines.append(ax.axvline(self.chosen, **REFERENCE_LINE))
            labels.append("Penalty used")
        ax.set_xscale("log")
        add_legend(ax, lines, labels)
        label_axes(ax, "Penalty", self.y_label)
