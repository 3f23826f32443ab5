"""Draws from a posterior, chain by chain: in their order, and as densities."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from iprior.arrays import Array
from iprior.report.plots.page import PALETTE, colour, label_axes, matplotlib

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class ChainsPanel:
    """The `draws`, (chains, draws), of one parameter against their number."""

    name: str
    draws: Array
    legend: bool

    def draw(self, ax: Axes) -> None:
        for position, chain in enumerate(self.draws):
            ax.plot(chain, color=colour(position), linewidth=0.4, alpha=0.6)
        label_axes(ax, "Draw", "", self.name)
        if self.legend:
            _name_chains(ax, len(self.draws))


@dataclass(frozen=True, eq=False)
class DensityPanel:
    """A histogram of all the `draws`, and the outline of each chain's.

    A histogram keeps the edge of a bounded prior and the gap between two signs, which a smoothed
    density would blur. The outermost draws are left out, since tails are long.
    """

    name: str
    draws: Array
    legend: bool

    def draw(self, ax: Axes) -> None:
        low, high = np.quantile(self.draws, [0.002, 0.998])
        edges = np.histogram_bin_edges(self.draws, 40, (low, high))
        counts = np.array([np.histogram(chain, edges)[0] for chain in self.draws])
        heights = counts / (self.draws.shape[1] * np.diff(edges))
        ax.stairs(heights.mean(axis=0), edges, fill=True, color="0.85")
        for position, chain in enumerate(heights):
            ax.stairs(chain, edges, color=colour(position), linewidth=0.7)
        ax.locator_params(axis="x", nbins=5)
        ax.set_yticks([])
        label_axes(ax, "", "Density", self.name)
        if self.legend:
            _name_chains(ax, len(self.draws))


def _name_chains(ax: Axes, count: int) -> None:
    """Add a legend above the draws, numbered as in `Samples.draws`, unless colours repeat."""
    if not 1 < count <= len(PALETTE):
        return
    low, high = ax.get_ylim()
    ax.set_ylim(low, high + (0.25 if count <= 4 else 0.4) * (high - low))
    line = matplotlib("lines").Line2D
    handles = [line([], [], color=colour(k), label=str(k)) for k in range(count)]
    small: dict[str, Any] = {"fontsize": "small", "title_fontsize": "small", "handlelength": 1}
    ax.legend(handles=handles, title="Chain", loc="upper center", ncols=4, frameon=False, **small)
