"""An I-prior model on arrays: what is to be estimated, and how."""

from dataclasses import dataclass, replace
from functools import cached_property

from iprior.arrays import Array
from iprior.estimation.whitening import Structure
from iprior.kernels.base import Expansion, Kernel
from iprior.solvers.interface import Problem


@dataclass(frozen=True, eq=False)
class Model:
    """Kernels, terms as tuples of their positions, and the response less any offset.

    Attributes
    ----------
    intercept : "gls", "mean" or a number
    unit : "sigma", "estimate" or a number
        The unit of y in which the lambdas of an interaction are multiplied.
    psi : float or None
        The error precision, when it is fixed.
    """

    kernels: tuple[Kernel, ...]
    members: tuple[tuple[int, ...], ...]
    y: Array
    intercept: str | float = "gls"
    unit: str | float = "sigma"
    psi: float | None = None
    errors: Structure | None = None

    @cached_property
    def level(self) -> float:
        """The mean of y, which solvers never see: it would cost them digits."""
        return float(self.y.mean())

    @cached_property
    def centred(self) -> Array:
        return self.y - self.level

    @cached_property
    def variance(self) -> float:
        return float(self.centred @ self.centred) / len(self.y)

    def problem(self, expansions: tuple[Expansion, ...] | None = None) -> Problem:
        """Return the solvers' view, with the exact kernels or with these `expansions` of them."""
        shaped = tuple(k for k, kernel in enumerate(self.kernels) if kernel.shape is not None)
        return Problem(expansions or self.kernels, self.members, self.centred, shaped)

    def without(self, dropped: int) -> "Model":
        """Return the model without one kernel and its terms."""
        terms = [term for term in self.members if dropped not in term]
        kept = sorted({k for term in terms for k in term})
        members = tuple(tuple(kept.index(k) for k in term) for term in terms)
        return replace(self, kernels=tuple(self.kernels[k] for k in kept), members=members)
