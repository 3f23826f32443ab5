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
from iprior.estimation.nesting import GroupRegression, Trait
from iprior.kernels.base import Kernel
from iprior.kernels.blocks import Distinct, chunks
from iprior.kernels.parametric import Pearson
from iprior.kernels.terms import Inputs, take

MOST_ENTRIES = 5_000_000  # of the regression on the groups

# The function without its intercept, from inputs, their count and the terms used.
# It may give q functions, as columns.
Mean = Callable[[Inputs, int, Array], Array]
Heirs = dict[int, dict[int, Trait]]  # for some terms, the kernels in them that are traits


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
        for k in self._factors if count and used.any() else ():
            holding = np.array([k in term for term in self.members], dtype=bool)
            unseen = np.flatnonzero(inputs[k][:, 0] < 0) if k in inputs else np.arange(0)
            if spread and len(unseen) and (used & holding).any():
                found = self._spread(k, take(inputs, unseen), used & holding, mean)
                variance = variance + _scattered(found, unseen, count)
            for rows, heirs, sources in self._bequests(k, inputs, count, unseen, used):
                regression = GroupRegression(self._factors[k], heirs)
                if regression.freedom > 0:
                    z = regression.rows(take(inputs, rows), len(rows), used, intercept)
                    moments = self._handed_back(k, sources, regression, z, take(inputs, rows), mean)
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
        shares = self._factors[k].shares
        (found,), back = self._by_group(k, inputs, terms, mean, lambda f: [_squares(f, shares)])
        return found[back]

    def _handed_back(
        self,
        k: int,
        terms: Array,
        regression: GroupRegression,
        z: Array,
        inputs: Inputs,
        mean: Mean,
    ) -> tuple[Array, Array]:
        """Return the regression of the `terms` at the rows `z`, and its sampling variance."""
        solution, design = regression.solution, regression.design

        def regress(effects: Array) -> list[Array]:
            coefficients = np.einsum("cg,ig...->ic...", solution, effects, optimize=True)
            fitted = np.einsum("gc,ic...->ig...", design, coefficients, optimize=True)
            share = np.full(len(design), 1 / regression.freedom)
            return [coefficients, _squares(effects - fitted, share)]

        (coefficients, scatter), back = self._by_group(k, inputs, terms, mean, regress)
        leverage = np.einsum("ic,ic->i", z @ (solution @ solution.T), z)
        shift = np.einsum("ic,ic...->i...", z, coefficients[back])
        return shift, np.einsum("i,i...->i...", leverage, scatter[back])

    def _bequests(
        self, k: int, inputs: Inputs, count: int, unseen: Array, used: Array
    ) -> list[tuple[Array, Heirs, Array]]:
        """List rows, heirs, and the terms of factor k that are absent there and leave them a share.

        Terms with like heirs are regressed as one, since a group's level and trend are correlated.
        """
        found: dict[object, tuple[Array, Heirs, Array]] = {}
        for source, term in enumerate(self.members):
            if k in term and (len(unseen) or not used[source]):
                absent = unseen if used[source] else np.arange(count)
                for rows, heirs in self._heirs(k, source, inputs, absent, used):
                    likeness = frozenset((frozenset(own), used[t]) for t, own in heirs.items())
                    bequest = (rows, heirs, np.zeros(len(used), dtype=bool))
                    found.setdefault((rows.tobytes(), likeness), bequest)[2][source] = True
        return list(found.values())

    def _heirs(
        self, k: int, source: int, inputs: Inputs, rows: Array, used: Array
    ) -> Iterator[tuple[Array, Heirs]]:
        """Yield some of `rows`, and the terms like `source` with traits in place of factor k.

        A middle level, such as schools between a treatment and classes, takes the share of its own
        traits where it is known, and none where it is not.
        """
        traits, heirs = self.traits[k], Heirs()
        for t, term in enumerate(self.members):
            own = {j: traits[j] for j in term if j in traits}
            if own and k not in term and {*term, k} - own.keys() == set(self.members[source]):
                entries = prod(trait.width for trait in own.values()) * self.kernels[k].width
                heirs |= {t: own} if entries <= MOST_ENTRIES else {}
        middle = {j for own in heirs.values() for j in own if self.traits.get(j)}
        given = sorted(j for j in middle if any(used[t] and j in heirs[t] for t in heirs))
        if not used[list(heirs)].any():
            return
        seen = [inputs[j][rows, 0] >= 0 for j in given]
        patterns = Distinct.of_rows(seen or [np.zeros(len(rows))])
        for pattern, first in enumerate(patterns.first):
            known = {j for j, flags in zip(given, seen, strict=True) if flags[first]}
            outer = {i for j in known for i, trait in self.traits[j].items() if trait.own.all()}
            left_out = outer | (middle - known)
            kept = {t: own for t, own in heirs.items() if left_out.isdisjoint(own)}
            if used[list(kept)].any():
                yield rows[patterns.codes == pattern], kept

    @cached_property
    def _factors(self) -> dict[int, Pearson]:
        return {k: kernel for k, kernel in enumerate(self.kernels) if isinstance(kernel, Pearson)}

    @cached_property
    def traits(self) -> dict[int, dict[int, Trait]]:
        """For each factor, the other kernels that its levels determine."""
        return {
            k: {j: t for j, x in enumerate(self.kernels) if j != k and (t := Trait.of(x, factor))}
            for k, factor in self._factors.items()
        }


def _squares(values: Array, weights: Array) -> Array:
    """Return the weighted sums over groups of the squares, or cross-products, of (rows, groups)."""
    flat = values.reshape(*values.shape[:2], -1)
    return ((flat.swapaxes(1, 2) * weights) @ flat).reshape(len(values), *values.shape[2:] * 2)


def _scattered(values: Array, rows: Array, count: int) -> Array:
    found = np.zeros((count, *values.shape[1:]))
    found[rows] = values
    return found
