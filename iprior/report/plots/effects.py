"""A fitted function against its covariates: curves, estimates by level, and surfaces."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from iprior.arrays import Array
from iprior.report.plots.page import (
    GREY,
    add_legend,
    colour,
    label_axes,
    line_style,
    literal,
    matplotlib,
)
from iprior.report.plots.points import Points

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMED_LEVELS = 30


@dataclass(frozen=True, eq=False)
class Band:
    """A function's values and their interval. NaN bounds are not drawn."""

    fit: Array
    lower: Array
    upper: Array

    def bare(self) -> Band:
        """The same values without their interval."""
        nothing = np.full_like(self.fit, np.nan)
        return Band(self.fit, nothing, nothing)


@dataclass(frozen=True, eq=False)
class Curve:
    """A band along `x`. Curves with the same `style` look alike and share one legend entry."""

    x: Array
    band: Band
    label: str = ""
    style: int = 0


@dataclass(frozen=True, eq=False)
class CurvePanel:
    """Curves over the observations."""

    curves: Sequence[Curve]
    points: Points | None
    x_label: str
    y_label: str
    title: str = ""
    legend_title: str = ""
    has_legend: bool = True

    def draw(self, ax: Axes) -> None:
        if self.points is not None:
            self.points.draw(ax)
        is_crowded = len(self.curves) > len({curve.style for curve in self.curves})
        look: dict[str, Any] = {"linewidth": 1.7}
        if is_crowded:
            look = {
                "linewidth": 0.9,
                "linestyle": "-",
                "alpha": 0.7 if len(self.curves) <= 60 else 0.35,
            }
        entries = {}
        for curve in self.curves:
            band, style = curve.band, line_style(curve.style)
            if np.isfinite(band.lower).any():
                shade = {"color": style["color"], "alpha": 0.2, "linewidth": 0}
                ax.fill_between(curve.x, band.lower, band.upper, **shade)
            # A group seen at one x alone would be a line of no length.
            marker = "o" if curve.x[0] == curve.x[-1] else ""
            (line,) = ax.plot(curve.x, band.fit, marker=marker, markersize=3, **(style | look))
            entries[curve.style] = (line, curve.label)
        if len(entries) > 1 and self.has_legend:
            lines, labels = zip(*(entries[style] for style in sorted(entries)), strict=True)
            add_legend(ax, lines, labels, self.legend_title)
        if np.issubdtype(self.curves[0].x.dtype, np.datetime64):
            formatter = matplotlib("dates").ConciseDateFormatter(ax.xaxis.get_major_locator())
            ax.xaxis.set_major_formatter(formatter)
        label_axes(ax, self.x_label, self.y_label, self.title)


@dataclass(frozen=True, eq=False)
class LevelPanel:
    """Estimates with intervals at each level of a factor, one band for each of `series`.

    Levels too many to name are ranked by the first band instead. `points.x` counts levels,
    and `points.colours` the series.
    """

    levels: Sequence[object]
    series: Sequence[tuple[str, Band]]
    points: Points | None
    x_label: str
    y_label: str
    title: str = ""
    legend_title: str = ""

    def draw(self, ax: Axes) -> None:
        count = len(self.levels)
        is_named = count <= _MOST_NAMED_LEVELS
        places = np.arange(count) if is_named else np.argsort(np.argsort(self.series[0][1].fit))
        width = 0.6 / len(self.series)
        shifts = width * (np.arange(len(self.series)) - (len(self.series) - 1) / 2)
        if (points := self.points) is not None and is_named:
            x = points.x + np.random.default_rng(0).uniform(-0.3, 0.3, len(points.x)) * width
            replace(points, x=x if points.colours is None else x + shifts[points.colours]).draw(ax)
        handles = []
        for position, (_, band) in enumerate(self.series):
            x = places + shifts[position]
            bar = {"color": colour(position)} if is_named else {"color": "0.75", "linewidth": 0.6}
            ax.vlines(x, band.lower, band.upper, **bar)
            size = 5 if is_named else 2
            handles += ax.plot(x, band.fit, "o", color=colour(position), markersize=size)
        if len(handles) > 1:
            labels = [name for name, _ in self.series]
            add_legend(ax, handles, labels, self.legend_title, beside=True)
        names = [literal(level) for level in self.levels] if is_named else []
        longest = max(map(len, names), default=0)
        is_tight = longest > 1 and count * (1 + longest) > 36
        ax.set_xticks(range(len(names)), names, rotation=90 * is_tight, fontsize="small")
        ax.set_xlim(-0.5 - 0.01 * count, count - 0.5 + 0.01 * count)
        x_label = self.x_label if is_named else f"{self.x_label} ({count:,} levels, ranked)"
        label_axes(ax, x_label, self.y_label, self.title)


@dataclass(frozen=True, eq=False)
class SurfacePanel:
    """Contours of `values`, shape (len(y), len(x)), with the places that were observed."""

    x: Array
    y: Array
    values: Array
    observed: tuple[Array, Array]
    x_label: str
    y_label: str
    value_label: str
    title: str = ""

    def draw(self, ax: Axes) -> None:
        filled = ax.contourf(self.x, self.y, self.values, levels=14, cmap="viridis")
        ax.scatter(*self.observed, s=7, c="white", edgecolors=GREY, linewidths=0.3, alpha=0.7)
        ax.figure.colorbar(filled, ax=ax, label=textwrap.fill(literal(self.value_label), 34))
        label_axes(ax, self.x_label, self.y_label, self.title)
