"""Putting panels on a figure, and the look that they share."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import ModuleType
from typing import TYPE_CHECKING, Any, Protocol, cast

import numpy as np

from iprior.errors import OptionError, import_extra
from iprior.report.table import one_line

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay distinct under colour blindness, without their faint yellow.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#666666"
REFERENCE_LINE: dict[str, Any] = {"color": "black", "linewidth": 0.8, "linestyle": "--"}
_DASHES = ("-", "--", "-.", ":")


class Panel(Protocol):
    def draw(self, ax: Axes) -> None: ...


@dataclass(frozen=True)
class Page:
    """The panels of one figure.

    `shared` names the x and y axes of small panels on common scales. `in_one` is the same
    content as one panel, for a caller who gives one Axes.
    """

    panels: Sequence[Panel]
    shared: tuple[str, str] | None = None
    in_one: Panel | None = None
    note: str = ""

    def noted(self, note: str) -> Page:
        """Add a remark: to the title of a lone panel, and above a figure of several."""

        def titled(panel: Any) -> Panel:
            return replace(panel, title=_joined(note, panel.title))

        if len(self.panels) == 1 and self.shared is None:
            return replace(self, panels=[titled(self.panels[0])])
        in_one = self.in_one and titled(self.in_one)
        return replace(self, note=_joined(note, self.note), in_one=in_one)


def _joined(*remarks: str) -> str:
    return "; ".join(filter(None, remarks))


def matplotlib(module: str) -> ModuleType:
    return import_extra(f"matplotlib.{module}", "plot")


def literal(label: object) -> str:
    """Keep matplotlib from reading dollar signs in a user's text as mathematics."""
    return one_line(label).replace("$", r"\$")


def colour(position: int) -> str:
    return PALETTE[position % len(PALETTE)]


def line_style(position: int) -> dict[str, Any]:
    """A colour and a dash, so that lines differ in grey too, and show where they overlap."""
    return {"color": colour(position), "linestyle": _DASHES[position % len(_DASHES)]}


def label_axes(ax: Axes, x_label: str, y_label: str, title: str = "") -> None:
    ax.set_xlabel(literal(x_label))
    ax.set_ylabel(literal(y_label), wrap=True)
    if title:
        ax.set_title(literal(title), loc="left", fontsize="medium", wrap=True)
    ax.spines[["top", "right"]].set_visible(False)


def add_legend(
    ax: Axes,
    handles: Sequence[Any],
    labels: Sequence[object],
    title: str = "",
    beside: bool = False,
) -> None:
    """Add a legend: inside the axes when it is short, and `beside` them otherwise."""
    outside = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    place = outside if beside or len(labels) > 6 else {"loc": "best"}
    legend = ax.legend(
        handles,
        ["-"] * len(labels),
        title=literal(title),
        frameon=False,
        fontsize="small",
        **place,
    )
    # Set afterwards, since matplotlib may drop an entry whose label starts with an underscore.
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(literal(label))


def show(page: Page, ax: Axes | Sequence[Axes] | None) -> Figure:
    """Draw `page` on a new figure, or on the caller's axes, and return the figure."""
    panels = page.panels
    if ax is None:
        axes = _new_axes(page)
    else:
        axes = list(np.ravel(np.array(ax, dtype=object)))
        if not axes or not all(isinstance(each, matplotlib("axes").Axes) for each in axes):
            raise OptionError(f"ax must be a matplotlib Axes, or one for each panel; got {ax!r}.")
        if len(axes) == 1 and page.in_one is not None:
            panels = [page.in_one]
        axes = _one_each(axes, len(panels))
    for panel, each in zip(panels, axes, strict=True):
        panel.draw(each)
    # The figure of a subfigure is the whole one, and the whole one's is itself.
    figure = cast("Figure", axes[0].figure.figure)
    if ax is None and page.note:
        width = int(12 * figure.get_figwidth())
        figure.suptitle(textwrap.fill(literal(page.note), width), fontsize="medium")
    return figure


def _grid_shape(count: int, small: bool) -> tuple[int, int]:
    widest = 6 if small and count > 9 else 2 if count == 4 else 3
    rows = math.ceil(count / widest)
    return rows, math.ceil(count / rows)


def _new_axes(page: Page) -> list[Axes]:
    count, shared = len(page.panels), page.shared is not None
    rows, columns = _grid_shape(count, shared)
    side = min(9.6 / columns, 3.0)
    width, height = (6.4, 4.2) if count == 1 else (side, side) if shared else (3.7, 3.0)
    figure, grid = matplotlib("pyplot").subplots(
        rows,
        columns,
        figsize=(width * columns + 0.4, height * rows + 0.4),
        sharex=shared,
        sharey=shared,
        squeeze=False,
        layout="constrained",
    )
    axes = list(grid.flat)
    for position in range(count, len(axes)):
        axes[position].remove()
        axes[position - columns].tick_params(labelbottom=True)
    if page.shared is not None:
        figure.supxlabel(literal(page.shared[0]), fontsize="medium")
        figure.supylabel(literal(page.shared[1]), fontsize="medium")
    return axes[:count]


def _one_each(axes: list[Axes], count: int) -> list[Axes]:
    """Return an Axes for each of `count` panels, dividing the caller's subplot if there is one."""
    if len(axes) == count:
        return axes
    first, place = axes[0], axes[0].get_subplotspec()
    if len(axes) > 1 or place is None:
        raise OptionError(
            f"This plot has {count} panel(s), and ax has {len(axes)}. "
            "Give an Axes for each panel, one subplot to divide, or leave ax out."
        )
    grid = place.subgridspec(*_grid_shape(count, small=False))
    first.set_subplotspec(grid[0])
    return [first, *(first.figure.add_subplot(grid[i]) for i in range(1, count))]
