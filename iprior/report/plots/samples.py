"""Draws from a posterior, chain by chain: in their order, and as densities."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from iprior.arrays import Array
from iprior.report.plots.page import colour, label_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class ChainsPanel:
    """The `draws`, (chains, draws), of one parameter against their number."""

    name: str
    draws: Array

    def draw(self, ax: Axes) -> None:
        for position, chain in enumerate(self.draws):
            ax.plot(chain, color=colour(position), linewidth=0.4, alpha=0.6)
        label_axes(ax, "Draw", "", self.name)


@dataclass(frozen=True, eq=False)
class DensityPanel:
    """A histogram of all the `draws`, and the outline of each chain's.

    A histogram keeps the edge of a bounded prior and the gap between two signs, which a smoothed
    density would blur. The outermost draws are left out, since tails are long.
    """

    name: str
    draws: Array

    def draw(self, ax: Axes) -> None:
        low, high = np.quantile(self.draws, [0.002, 0.99])
        edges = np.histogram_bin_edges(self.draws, 36, (low, high))
        counts = np.array([np.histogram(chain, edges)[0] for chain in self.draws])
        heights = counts / (self.draws.shape[1] * np.diff(edges))
        ax.stairs(heights.mean(axis=0), edges, fill=True, color="0.85")
        for position, chain in enumerate(heights):
            ax.stairs(chain, edges, color=colour(position), linewidth=0.7)
        ax.locator_params(axis="x", nbins=4)
        ax.set_yticks([])
        label_axes(ax, "", "Density", self.name)
