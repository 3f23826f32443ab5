"""The function for a group that is left out or new, from the groups that were observed.

A covariate that is constant within groups, such as a treatment, lies in the span of their factor,
so the lambdas split its effect between two terms, in a ratio that says nothing. Where the factor's
term is absent, its part of that effect is handed back, by regressing the groups' own effects on
the covariate. Their scatter about that regression is the effect's sampling variance.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from iprior.arrays import Array
from iprior.kernels.base import Kernel
from iprior.kernels.blocks import Distinct, chunks, constant_within, one_hot
from iprior.kernels.parametric import Linear, Pearson
from iprior.kernels.terms import Inputs, take

MOST_ENTRIES = 5_000_000  # of the regression on the groups

# The function without its intercept, from inputs, their count and the terms used.
# It may give q functions, as columns.
Mean = Callable[[Inputs, int, Array], Array]


def _features(kernel: Kernel, x: Array) -> Array:
    if isinstance(kernel, Pearson):
        return one_hot(x[:, 0], kernel.width).toarray() - kernel.shares * (x >= 0)
    return x


def _crossed(kernels: tuple[Kernel, ...], members: tuple[int, ...], inputs: Inputs) -> Array:
    """Return the columns that span the product of these linear and Pearson kernels."""
    found, *others = (_features(kernels[k], inputs[k]) for k in members)
    for other in others:
        found = (found[:, :, None] * other[:, None]).reshape(len(found), -1)
    return found


@dataclass(frozen=True, eq=False)
class Nest:
    """The term `source` holds `factor`. `heirs` are the terms with other kernels in its place.

    Attributes
    ----------
    heirs : dict
        For each such term, those kernels and their columns in `design`.
    design : (groups, columns) array
        The groups' covariates, less their `means`.
    solution : (columns, groups) array
        What takes the groups' effects to their coefficients.
    """

    factor: int
    source: int
    heirs: dict[int, tuple[tuple[int, ...], slice]]
    design: Array
    means: Array
    solution: Array
    freedom: int


@dataclass(frozen=True, eq=False)
class Population:
    """The groups of a model with these `kernels`, and terms as tuples of their positions."""

    kernels: tuple[Kernel, ...]
    members: tuple[tuple[int, ...], ...]

    def added(
        self,
        inputs: Inputs,
        count: int,
        used: Array,
        mean: Mean,
        intercept: bool = True,
        spread: bool = True,
    ) -> tuple[Array | float, Array | float]:
        """Return what absent groups add to the mean of the `used` terms, and to its variance.

        With `spread`, an unseen level also gains the variance of the groups' own functions.
        For q functions the shapes are (count, q) and (count, q, q). Either may be a plain zero.
        """
        shift: Array | float = 0.0
        variance: Array | float = 0.0
        for k, factor in enumerate(self.kernels):
            holding = np.array([k in term for term in self.members], dtype=bool)
            if not isinstance(factor, Pearson) or not used.any():
                continue
            unseen = np.flatnonzero(inputs[k][:, 0] < 0) if k in inputs else np.arange(0)
            if spread and len(unseen) and (used & holding).any():
                found = self._spread(k, take(inputs, unseen), used & holding, mean)
                variance = variance + _scattered(found, unseen, count)
            for nest in self._nests.get(k, ()) if len(unseen) or not used[holding].all() else ():
                rows = unseen if used[nest.source] else np.arange(count)
                if len(rows) and used[list(nest.heirs)].any():
                    moments = self._handed_back(nest, take(inputs, rows), used, mean, intercept)
                    shift = shift + _scattered(moments[0], rows, count)
                    variance = variance + _scattered(moments[1], rows, count)
        return shift, variance

    def _by_group(
        self, k: int, inputs: Inputs, terms: Array, mean: Mean, reduce: Callable[[Array], list]
    ) -> tuple[list[Array], Array]:
        """Evaluate `terms` for every group at each distinct row, as (rows, groups, ...).

        Return what `reduce` makes of that, and each row's place in it.
        """
        width, count = self.kernels[k].width, len(next(iter(inputs.values())))
        others = {j: inputs[j] for t in np.flatnonzero(terms) for j in self.members[t] if j != k}
        columns = [column for x in others.values() for column in x.T]
        distinct, pieces = Distinct.of_rows(columns or [np.zeros(count)]), []
        for piece in chunks(distinct.count, width * (1 + len(columns))):
            picked = distinct.first[piece]
            crossed = dict(take(others, np.repeat(picked, width)))
            crossed[k] = np.tile(np.arange(width), len(picked))[:, None]
            values = mean(crossed, len(crossed[k]), terms)
            pieces.append(reduce(values.reshape(len(picked), width, *values.shape[1:])))
        return [np.concatenate(parts) for parts in zip(*pieces, strict=True)], distinct.codes

    def _spread(self, k: int, inputs: Inputs, terms: Array, mean: Mean) -> Array:
        factor = self.kernels[k]
        assert isinstance(factor, Pearson)
        shares = factor.shares
        (found,), back = self._by_group(k, inputs, terms, mean, lambda f: [_squares(f, shares)])
        return found[back]

    def _handed_back(
        self, nest: Nest, inputs: Inputs, used: Array, mean: Mean, intercept: bool
    ) -> tuple[Array, Array]:
        def regress(effects: Array) -> list[Array]:
            coefficients = np.einsum("cg,ig...->ic...", nest.solution, effects, optimize=True)
            fitted = np.einsum("gc,ic...->ig...", nest.design, coefficients, optimize=True)
            share = np.full(len(nest.design), 1 / nest.freedom)
            return [coefficients, _squares(effects - fitted, share)]

        source = np.arange(len(used)) == nest.source
        (coefficients, scatter), back = self._by_group(nest.factor, inputs, source, mean, regress)
        z = np.zeros((len(back), len(nest.means)))
        for t, (members, span) in nest.heirs.items():
            if used[t]:
                z[:, span] = _crossed(self.kernels, members, inputs) - intercept * nest.means[span]
        leverage = np.einsum("ic,ic->i", z @ (nest.solution @ nest.solution.T), z)
        shift = np.einsum("ic,ic...->i...", z, coefficients[back])
        return shift, np.einsum("i,i...->i...", leverage, scatter[back])

    @cached_property
    def _between(self) -> dict[int, set[int]]:
        """For each factor, the linear and Pearson kernels that are constant within its levels."""
        plain = {k: x for k, x in enumerate(self.kernels) if isinstance(x, Linear | Pearson)}
        return {
            k: {j for j, x in plain.items() if j != k and constant_within(factor.codes, x.values)}
            for k, factor in plain.items()
            if isinstance(factor, Pearson)
        }

    @cached_property
    def _nests(self) -> dict[int, list[Nest]]:
        # A middle level, such as schools between a treatment and classes, has no share of its own.
        middle = {k for k, outer in self._between.items() if outer}
        return {k: list(self._nests_of(k, outer - middle)) for k, outer in self._between.items()}

    def _nests_of(self, k: int, outer: set[int]) -> Iterator[Nest]:
        factor = self.kernels[k]
        assert isinstance(factor, Pearson)
        for source, term in enumerate(self.members if outer else ()):
            heirs, width = {}, 0
            for t, other in enumerate(self.members):
                own = tuple(j for j in other if j in outer)
                if own and k not in other and {*other, k} - outer == set(term):
                    start, width = width, width + prod(self.kernels[j].width for j in own)
                    heirs[t] = (own, slice(start, width))
            if not 0 < width * factor.width <= MOST_ENTRIES:
                continue
            one_each = Distinct(factor.codes).first
            groups = {j: self.kernels[j].values[one_each] for j in outer}
            design = np.hstack([_crossed(self.kernels, own, groups) for own, _ in heirs.values()])
            means, root = factor.shares @ design, np.sqrt(factor.shares)
            weighted = root[:, None] * (design - means)
            norms = np.maximum(np.linalg.norm(weighted, axis=0), 1e-300)
            solution = np.linalg.pinv(weighted / norms, rtol=1e-9) / norms[:, None]
            freedom = factor.width - 1 - round(float(np.sum(solution.T * weighted)))
            if freedom > 0:
                yield Nest(k, source, heirs, design - means, means, solution * root, freedom)


def _squares(values: Array, weights: Array) -> Array:
    """Return the weighted sums over groups of the squares, or cross-products, of (rows, groups)."""
    flat = values.reshape(*values.shape[:2], -1)
    return ((flat.swapaxes(1, 2) * weights) @ flat).reshape(len(values), *values.shape[2:] * 2)


def _scattered(values: Array, rows: Array, count: int) -> Array:
    found = np.zeros((count, *values.shape[1:]))
    found[rows] = values
    return found
