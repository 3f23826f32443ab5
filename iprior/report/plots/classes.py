"""Where each class is predicted, and whether probabilities mean what they say."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtri

from iprior.arrays import Array
from iprior.report.plots.page import (
    PALETTE,
    REFERENCE_LINE,
    add_legend,
    colour,
    label_axes,
    matplotlib,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MARKERS = "o^sDv"  # a count prime to the palette's, so that pairs repeat late


@dataclass(frozen=True, eq=False)
class DecisionPanel:
    """Regions shaded by their leading class, deeper where it is surer.

    `probabilities` has shape (classes, len(y), len(x)), and `codes` gives the `observed` classes.
    """

    x: Array
    y: Array
    probabilities: Array
    observed: tuple[Array, Array]
    codes: Array
    classes: Sequence[object]
    x_label: str
    y_label: str
    legend_title: str
    title: str = ""

    def draw(self, ax: Axes) -> None:
        p, handles = self.probabilities, []
        second, first = np.sort(p, axis=0)[-2:]
        tints = matplotlib("colors").to_rgba_array(PALETTE)[p.argmax(axis=0) % len(PALETTE)]
        tints[..., :3] = 1 - (1 - tints[..., :3]) * (0.06 + 0.34 * (first - second))[..., None]
        ax.pcolormesh(self.x, self.y, tints, shading="gouraud", rasterized=True, zorder=0)
        for k, own in enumerate(p):
            lead = own - np.where(own == first, second, first)
            if lead.min() < 0 < lead.max():
                ax.contour(self.x, self.y, lead, [0], colors="0.25", linewidths=0.8)
            x, y = (values[self.codes == k] for values in self.observed)
            marker = _MARKERS[k % len(_MARKERS)]
            dots = ax.scatter(
                x, y, 16, colour(k), marker=marker, edgecolors="white", linewidths=0.3
            )
            dots.set_clip_on(False)
            handles.append(dots)
        add_legend(ax, handles, self.classes, self.legend_title, beside=True)
        label_axes(ax, self.x_label, self.y_label, self.title)


@dataclass(frozen=True, eq=False)
class CalibrationPanel:
    """For bins of `sizes` trials, the events `expected` and seen, with Wilson's 95% limits."""

    expected: Array
    events: Array
    sizes: Array
    x_label: str
    title: str

    def draw(self, ax: Axes) -> None:
        n, z = self.sizes, ndtri(0.975)
        x, share = self.expected / n, self.events / n
        centre = (self.events + z * z / 2) / (n + z * z)
        reach = z * np.sqrt(n * share * (1 - share) + z * z / 4) / (n + z * z)
        ax.axline((0, 0), slope=1, **REFERENCE_LINE)
        ax.vlines(x, centre - reach, centre + reach, color=colour(0), linewidth=1)
        ax.plot(x, share, "o", color=colour(0), markersize=5)
        label_axes(ax, self.x_label, "Observed share", self.title)
