"""Slopes and group effects: linear functionals of the posterior curve."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from math import prod

import numpy as np

from iprior.arrays import Array, Numeric
from iprior.estimation.attribution import Function
from iprior.estimation.nesting import Trait
from iprior.kernels.blocks import chunks
from iprior.kernels.parametric import Linear


@dataclass(frozen=True, eq=False)
class Effects:
    """Posterior means and standard deviations, with a name for each."""

    names: list[str]
    estimates: Array
    std_errors: Array

    @classmethod
    def join(cls, pieces: "list[Effects]") -> "Effects":
        return cls(
            [name for piece in pieces for name in piece.names],
            np.concatenate([[], *(piece.estimates for piece in pieces)]),
            np.concatenate([[], *(piece.std_errors for piece in pieces)]),
        )


def _linear_kernels(curve: Function) -> dict[int, Linear]:
    return {k: kernel for k, kernel in enumerate(curve.model.kernels) if isinstance(kernel, Linear)}


def _unit_steps(kernel: Linear, columns: Array) -> Array:
    """Return inputs one unit of the data from the kernel's centre, along each of `columns`."""
    return (columns[:, None] == np.arange(kernel.width)) / kernel.units


def slopes(curve: Function, most_columns: float = np.inf) -> Effects:
    """Return the coefficients of the terms that are wholly linear, in the data's units."""
    linear, found = _linear_kernels(curve), []
    for t, term in enumerate(curve.model.members):
        widths = [linear[k].width for k in term if k in linear]
        if len(widths) < len(term) or prod(widths) > most_columns:
            continue
        names = [":".join(parts) for parts in product(*(linear[k].names for k in term))]
        picks = np.indices(widths).reshape(len(widths), -1)
        for piece in chunks(len(names), sum(widths)):
            inputs = {k: _unit_steps(linear[k], p[piece]) for k, p in zip(term, picks, strict=True)}
            used = np.arange(len(curve.model.members)) == t
            mean, variance = curve.moments(inputs, len(names[piece]), used, intercept=False)
            found.append(Effects(names[piece], mean, np.sqrt(variance)))
    return Effects.join(found)


def group_effects(
    curve: Function, factor: int, traits: Mapping[int, Trait], deviations: bool = False
) -> Iterator[Effects]:
    """Yield each level's intercept, then its slope in each column that the factor multiplies.

    The intercept is the prediction at the level's own `traits`, with the other linear kernels at
    zero and all the rest left out.
    `deviations` are from the average over the groups.
    """
    members, linear = curve.model.members, _linear_kernels(curve)
    count = curve.model.kernels[factor].width
    origin = {
        k: np.repeat(kernel.prepare(Numeric(np.zeros((1, kernel.width)), ())), count, axis=0)
        for k, kernel in linear.items()
    }
    origin |= {k: np.where(t.own, t.values, origin.get(k, 0)) for k, t in traits.items()}
    origin[factor] = np.arange(count)[:, None]
    plain = np.array([set(term) <= set(origin) for term in members])
    own = np.array([factor in term for term in members])
    used = plain & own if deviations else plain
    mean, variance = curve.moments(origin, count, used, intercept=not deviations)
    yield Effects(["(Intercept)"] * count, mean, np.sqrt(variance))
    for k, kernel in linear.items():
        moving = np.array([k in term for term in members])
        if (moving & plain & own).any():
            for column, name in enumerate(kernel.names):
                inputs = origin | {k: _unit_steps(kernel, np.full(count, column))}
                mean, variance = curve.moments(inputs, count, used & moving, intercept=False)
                yield Effects([name] * count, mean, np.sqrt(variance))
