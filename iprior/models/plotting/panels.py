"""Evaluate functions of the covariates on a grid, and arrange the values as panels."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from iprior.arrays import Array
from iprior.errors import OptionError, suggest
from iprior.models.plotting.covariates import Covariates, between, drawn
from iprior.report.plots.effects import Band, Curve, CurvePanel, LevelPanel, SurfacePanel
from iprior.report.plots.page import PALETTE, Page
from iprior.report.plots.points import Points, sample_rows

# From new rows to a table with the column fit and, if it has an interval, lower and upper.
Function = Callable[[pd.DataFrame], pd.DataFrame]

_CURVE_POINTS, _GROUP_POINTS, _SURFACE_POINTS = 500, 50, 50
_MOST_BANDS, _MOST_FACETS, _MOST_LINES, _MOST_LEVELS = 6, 24, 200, 2000


@dataclass(frozen=True, eq=False)
class Scene:
    """Named `functions` to draw over the values `y` of the rows `rows` (None draws no points)."""

    covariates: Covariates
    functions: Mapping[str, Function]
    y_label: str
    y: Array | None = None
    rows: Array | slice = field(default_factory=lambda: slice(None))

    def _bands(self, new: pd.DataFrame, pieces: int = 1) -> dict[str, list[Band]]:
        """Evaluate each function once, and cut its values into equal `pieces`."""
        bands = {}
        for name, function in self.functions.items():
            values = function(new).reindex(columns=["fit", "lower", "upper"]).to_numpy(dtype=float)
            bands[name] = [Band(*piece.T) for piece in np.split(values, pieces)]
        return bands

    def _points(self, x: str) -> Points | None:
        return None if self.y is None else Points(self.covariates.values(x)[self.rows], self.y)

    def curves(self, x: str) -> CurvePanel:
        """Each function against the number `x`."""
        grid = self.covariates.span(x, _CURVE_POINTS)
        bands = self._bands(pd.DataFrame({x: grid}))
        curves = [Curve(drawn(grid), b, name, i) for i, (name, (b,)) in enumerate(bands.items())]
        return CurvePanel(curves, self._points(x), x, self.y_label)

    def levels(self, x: str, by: str | None = None) -> LevelPanel:
        """Each function at the levels of `x`, and at each level of `by`."""
        covariates = self.covariates
        levels = covariates.factors[x].levels
        shown = sample_rows(len(levels), _MOST_LEVELS)
        new = pd.DataFrame({x: pd.Index(levels).take(shown)})
        if (parent := covariates.parent(x)) is not None:
            new[parent] = covariates.typical_within(parent, x)[shown]
            by = None if by == parent else by
        groups = covariates.factors[by].levels[: len(PALETTE)] if by else ("",)
        if by:
            new = pd.concat([new.assign(**{by: group}) for group in groups], ignore_index=True)
        series = [
            (", ".join(filter(None, [name * (len(self.functions) > 1), str(group)])), band)
            for name, bands in self._bands(new, len(groups)).items()
            for group, band in zip(groups, bands, strict=True)
        ]
        notes = [_part_note(x, len(shown), len(levels))]
        notes += [_part_note(by, len(groups), len(covariates.factors[by].levels))] if by else []
        names, title = [levels[i] for i in shown], "; ".join(filter(None, notes))
        points = self._points(x)
        if points and by and len(series) == len(covariates.factors[by].levels):
            points = replace(points, colours=covariates.factors[by].codes[self.rows])
        return LevelPanel(names, series, points, x, self.y_label, title, by or "")

    def surface(self, x: str, y: str) -> SurfacePanel:
        """The first function over the numbers `x` and `y`."""
        across, up = (self.covariates.span(name, _SURFACE_POINTS) for name in (x, y))
        new = pd.MultiIndex.from_product([up, across], names=[y, x]).to_frame(index=False)
        values = np.array([row.fit for row in next(iter(self._bands(new, len(up)).values()))])
        rows = sample_rows(self.covariates.frame.nobs, 500)
        observed = self.covariates.values(x)[rows], self.covariates.values(y)[rows]
        return SurfacePanel(drawn(across), drawn(up), values, observed, x, y, self.y_label)

    def groups(self, x: str, by: str, levels: Sequence[object] | None = None) -> Page:
        """Each function against `x` within levels of `by`: together, or apart if clearer."""
        factor, is_overlay = self.covariates.factors[by], len(self.functions) > 1
        limit = _MOST_FACETS if is_overlay else _MOST_LINES
        shown = _chosen_levels(factor.levels, levels, limit)
        curves = self._group_curves(x, by, shown)
        note = _part_note(by, len(shown), len(factor.levels)) if levels is None else ""
        together = replace(self._together(x, by, shown, curves), title=note)
        if len(shown) > _MOST_FACETS or (len(shown) <= _MOST_BANDS and not is_overlay):
            return Page([together])
        facets = []
        for position, (code, own) in enumerate(zip(shown, curves, strict=True)):
            points = _subset(self._points(x), factor.codes[self.rows] == code)
            title = str(factor.levels[code])
            facets.append(CurvePanel(own, points, "", "", title, has_legend=position == 0))
        return Page(facets, shared=(x, self.y_label), in_one=together, note=note)

    def _group_curves(self, x: str, by: str, shown: Array) -> list[list[Curve]]:
        """For each level in `shown`, a curve of each function over that level's own range of x."""
        covariates, factor = self.covariates, self.covariates.factors[by]
        ends = covariates.data[x].groupby(factor.codes).agg(["min", "max"]).iloc[shown]
        count = _GROUP_POINTS * (4 if len(shown) <= _MOST_BANDS else 1)
        grids = [between(low, high, count) for low, high in ends.itertuples(index=False)]
        codes = np.repeat(shown, count)
        new = pd.DataFrame({x: grids[0].append(grids[1:]), by: pd.Index(factor.levels).take(codes)})
        for name in set(covariates.names) - {x, by}:
            new[name] = covariates.typical_within(name, by)[codes]
        bands = self._bands(new, len(shown))
        return [
            [Curve(drawn(grid), bands[name][group], name, i) for i, name in enumerate(bands)]
            for group, grid in enumerate(grids)
        ]

    def _together(self, x: str, by: str, shown: Array, curves: list[list[Curve]]) -> CurvePanel:
        """All the groups in one panel, coloured by function, by group or by a coarser factor."""
        covariates, factor = self.covariates, self.covariates.factors[by]
        codes = factor.codes[self.rows]
        points = _subset(self._points(x), np.isin(codes, shown))
        lines = [curve for own in curves for curve in own]
        key = ""
        if len(self.functions) == 1:
            parent = covariates.parent(by)
            if len(shown) <= _MOST_BANDS:
                key, labels = by, [factor.levels[code] for code in shown]
            elif parent and len(covariates.factors[parent].levels) <= len(PALETTE):
                key, labels = parent, list(covariates.typical_within(parent, by)[shown])
        if key:
            present = [level for level in covariates.factors[key].levels if level in labels]
            styles = np.zeros(len(factor.levels), dtype=int)
            styles[shown] = [present.index(label) for label in labels]
            lines = [
                replace(line, label=str(label), style=styles[code])
                for line, label, code in zip(lines, labels, shown, strict=True)
            ]
            points = points and replace(points, colours=styles[codes[np.isin(codes, shown)]])
        if len(lines) > _MOST_BANDS:
            lines = [replace(line, band=line.band.bare()) for line in lines]
        return CurvePanel(lines, points, x, self.y_label, legend_title=key)


def _subset(points: Points | None, keep: Array) -> Points | None:
    return points and Points(points.x[keep], points.y[keep])


def _part_note(factor: str, shown: int, count: int) -> str:
    return f"{shown:,} of {count:,} levels of {factor}" if shown < count else ""


def _chosen_levels(levels: Sequence[object], asked: Sequence[object] | None, limit: int) -> Array:
    """The codes of the levels asked for, or of a fixed sample of at most `limit`."""
    if asked is None:
        return sample_rows(len(levels), limit)
    codes = {level: code for code, level in enumerate(levels)}
    wanted = list(asked) if pd.api.types.is_list_like(asked) else [asked]
    if not wanted:
        raise OptionError("levels is empty. Name at least one level, or leave it out.")
    for level in wanted:
        if level not in codes:
            raise OptionError(f"levels: {level!r} is not in the data.{suggest(level, levels)}")
    return np.array([codes[level] for level in dict.fromkeys(wanted)])
