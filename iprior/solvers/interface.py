"""What every solver takes and gives.

The model is y = alpha + K v + e with v and e both N(0, I / psi) and K = sum of c_t H_t. With an
error precision R'R, read R K R' for K, and R y and R 1 for y and 1. Nothing forms K^2: with
A = K + iI, det(I + K^2) = |det A|^2 and S = inv(I + K^2) = -Im inv(A) = inv(A)^H inv(A).
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy import sparse

from iprior.arrays import Array
from iprior.kernels.base import Expansion
from iprior.kernels.blocks import Rows
from iprior.kernels.terms import Inputs, Shapes, Term

Whitener: TypeAlias = sparse.csr_array | Array | None  # R


@dataclass(frozen=True, eq=False)
class Problem:
    """A model's kernels, its terms as tuples of their positions, and the response.

    `shaped` lists the kernels whose shape is estimated.
    """

    kernels: tuple[Expansion, ...]
    members: tuple[tuple[int, ...], ...]
    y: Array
    shaped: tuple[int, ...] = ()

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        return tuple(Term(self.kernels, members, len(self.y)) for members in self.members)

    @cached_property
    def probes(self) -> tuple[tuple[int, int], ...]:
        """The (term, kernel) pairs for which a term has a derivative in an estimated shape."""
        return tuple(
            (t, k) for t, term in enumerate(self.members) for k in self.shaped if k in term
        )

    def matrices(self, probes: bool) -> list[tuple[int, int | None]]:
        """List what a solver holds: each term, then each probe if they are wanted."""
        return [*((t, None) for t in range(len(self.members))), *(self.probes if probes else ())]

    @property
    def inputs(self) -> Inputs:
        return {k: kernel.values for k, kernel in enumerate(self.kernels)}

    @property
    def sides(self) -> Array:
        """The matrix [1 y]."""
        return np.column_stack([np.ones(len(self.y)), self.y])


@dataclass(frozen=True, eq=False)
class Parts:
    """The likelihood's parts at b coefficient vectors, and their derivatives in c.

    Attributes
    ----------
    logdet : (b,) array
        log det(I + K^2).
    form : (b, 2, 2) array
        [1 y]' S [1 y].
    logdet_slope, form_slope : (b, t) and (b, t, 2, 2) arrays
        Empty when they were not asked for.
    """

    logdet: Array
    form: Array
    logdet_slope: Array
    form_slope: Array

    @classmethod
    def without_slopes(cls, logdet: Array, form: Array) -> "Parts":
        return cls(logdet, form, np.empty((len(form), 0)), np.empty((len(form), 0, 2, 2)))

    @classmethod
    def join(cls, pieces: "list[Parts]") -> "Parts":
        if len(pieces) == 1:
            return pieces[0]
        return cls(*(np.concatenate([getattr(p, f.name) for p in pieces]) for f in fields(cls)))


class Posterior(ABC):
    """The posterior of f(x) = k(x)' v at fixed c, given alpha and with psi = 1.

    `inputs` holds `count` rows, and `used` says which terms count towards k(x).
    """

    @abstractmethod
    def means(self, inputs: Inputs, count: int, used: Array) -> Array:
        """Return k' K S [1 y], shape (count, 2)."""

    @abstractmethod
    def variances(self, inputs: Inputs, count: int, used: Array, mixer: Whitener = None) -> Array:
        """Return k' S k, shape (count,): the variances of f, or of a square `mixer` times f.

        A mixer may join only rows whose errors the solver allows to be correlated.
        """

    def moments(self, inputs: Inputs, count: int, used: Array) -> tuple[Array, Array]:
        """Return `means` and `variances`."""
        return self.means(inputs, count, used), self.variances(inputs, count, used)

    @abstractmethod
    def noise(self, rng: np.random.Generator, draws: int) -> "Posterior":
        """Return a posterior whose `means` are `draws` joint draws of f about its mean."""

    @abstractmethod
    def kernel_times(self, vector: Array) -> Array:
        """Return K, before any whitening, times an n-vector."""


class Solver(ABC):
    """The linear algebra of one model at fixed shapes and error precision.

    A solver built with probes holds the terms' derivatives in the shapes as further terms with
    coefficient zero, so that its slopes carry those derivatives too.
    """

    name: str
    batch = 1  # how many coefficient vectors to take at once
    _latest: tuple[tuple[int, bytes], Parts] | None = None

    def parts(self, c: Array, slopes: bool = True) -> Parts:
        """Evaluate at each row of `c`, shape (b, terms)."""
        key = (len(c), c.tobytes())  # with no terms, the bytes are empty
        if self._latest is not None and self._latest[0] == key:
            return self._latest[1]
        starts = range(0, len(c), self.batch)
        found = Parts.join([self._parts(c[i : i + self.batch], slopes) for i in starts])
        if slopes:
            self._latest = (key, found)  # each stage of a fit starts where the last one ended
        return found

    @abstractmethod
    def _parts(self, c: Array, slopes: bool) -> Parts: ...

    @abstractmethod
    def posterior(self, c: Array) -> Posterior: ...

    @abstractmethod
    def second_moments(self, c: Array, alpha: float) -> tuple[Array, Array]:
        """Return tr(H_s S H_t) and (H_s m)'(H_t m), where m = K S (y - alpha), for EM."""


class Reduction(ABC):
    """A problem's rows, reduced once to what its solvers need at any shapes.

    In a sketch, differences between maxima may be off by the factor `blur`.
    """

    problem: Problem
    blur = 1.0

    @abstractmethod
    def solver(self, shapes: Shapes, probes: bool = False) -> Solver: ...

    def sketch(self) -> "Reduction | None":
        """Return a much cheaper stand-in with about the same maxima, if there is one."""
        return None


def whiten(whitener: Whitener, matrix: Array | sparse.csr_array) -> Array | sparse.csr_array:
    return matrix if whitener is None else whitener @ matrix


def reach(whitener: Whitener, piece: slice, count: int) -> tuple[Rows, Whitener]:
    """Return the rows that a `piece` of the whitened rows mixes, and the matrix that mixes them."""
    if whitener is None or piece.stop - piece.start == count:
        return piece, whitener
    local = whitener[piece]
    if isinstance(local, np.ndarray):
        return slice(None), local
    rows = np.unique(local.indices)
    return rows, local[:, rows]


def squared_norms(solved: Array) -> Array:
    """Return Re(u^H u) for stacks u of two columns, (..., r, 2)."""
    return (solved.conj().swapaxes(-1, -2) @ solved).real


def complex_noise(rng: np.random.Generator, *shape: int) -> Array:
    """Return z such that the real part of inv(A) z has covariance S."""
    return rng.standard_normal((*shape, 2)).view(complex)[..., 0]
