"""Which covariates belong to the groups of a factor, and the regression of groups on them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from iprior.arrays import Array
from iprior.kernels.base import Kernel
from iprior.kernels.blocks import constant_within, one_hot
from iprior.kernels.parametric import Linear, Pearson
from iprior.kernels.terms import Inputs

# With more of its variance within groups, a covariate's slope is better read from there.
MOST_WITHIN = 0.1


@dataclass(frozen=True, eq=False)
class Trait:
    """A kernel's `values` for each group. Only the columns marked `own` belong to the groups."""

    kernel: Linear | Pearson
    values: Array
    own: Array

    @classmethod
    def of(cls, kernel: Kernel, factor: Pearson) -> "Trait | None":
        if isinstance(kernel, Pearson) and constant_within(factor.codes, kernel.codes):
            values = np.empty((factor.width, 1), dtype=np.intp)
            values[factor.codes] = kernel.values
            return cls(kernel, values, np.ones(1, dtype=bool))
        if not isinstance(kernel, Linear):
            return None
        means = one_hot(factor.codes, factor.width).T @ kernel.values / factor.sizes[:, None]
        between = factor.shares @ (means - factor.shares @ means) ** 2
        own = between > (1 - MOST_WITHIN) * kernel.values.var(axis=0)
        return cls(kernel, means, own) if own.any() else None

    @property
    def width(self) -> int:
        return self.kernel.width if isinstance(self.kernel, Pearson) else int(self.own.sum())

    def features(self, x: Array) -> Array:
        if isinstance(self.kernel, Linear):
            return x[:, self.own]
        return one_hot(x[:, 0], self.width).toarray() - self.kernel.shares * (x >= 0)


def crossed(traits: Mapping[int, Trait], inputs: Inputs) -> Array:
    """Return the columns that span the product of these `traits`."""
    found, *others = (trait.features(inputs[k]) for k, trait in traits.items())
    for other in others:
        found = (found[:, :, None] * other[:, None]).reshape(len(found), -1)
    return found


class GroupRegression:
    """Least squares on the groups, weighted by size. Each of its `terms` is a product of traits.

    Attributes
    ----------
    design : (groups, columns) array
        The terms' columns, less their `means`.
    solution : (columns, groups) array
        What takes the groups' effects to coefficients.
    freedom : int
        The residual degrees of freedom.
    """

    def __init__(self, factor: Pearson, terms: Mapping[int, Mapping[int, Trait]]) -> None:
        self.terms = terms
        blocks = [crossed(t, {k: trait.values for k, trait in t.items()}) for t in terms.values()]
        self._widths, columns = [block.shape[1] for block in blocks], np.hstack(blocks)
        self.means, root = factor.shares @ columns, np.sqrt(factor.shares)
        self.design = columns - self.means
        weighted = root[:, None] * self.design
        norms = np.maximum(np.linalg.norm(weighted, axis=0), 1e-300)
        self.solution = np.linalg.pinv(weighted / norms, rtol=1e-9) / norms[:, None] * root
        self.freedom = factor.width - 1 - round(float(np.sum(self.solution.T * self.design)))

    def rows(self, inputs: Inputs, count: int, used: Array, intercept: bool) -> Array:
        """Return what multiplies the coefficients at new rows: zeros for a term not `used`."""
        means = np.split(self.means, np.cumsum(self._widths)[:-1])
        return np.hstack(
            [
                crossed(traits, inputs) - intercept * mean
                if used[t]
                else np.zeros((count, len(mean)))
                for (t, traits), mean in zip(self.terms.items(), means, strict=True)
            ]
        )
