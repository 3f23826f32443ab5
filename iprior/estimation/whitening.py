"""Error structures on arrays. Each gives a matrix R that makes its errors independent.

The errors have covariance sigma^2 inv(S'S), and R is S scaled to abs(det R) = 1.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import splu

from iprior.arrays import Array, frozen
from iprior.errors import OptionError

_NO_PARAMETERS = frozen(np.empty(0))
LARGEST_LOG_RATIO = 18.0


@dataclass(frozen=True, eq=False)
class Whitening:
    """`matrix` is R = S / exp(log_scale); `weights` is diag(R'R) if R is diagonal, else None.

    If R e has standard deviation s, then sigma = s exp(log_scale).
    """

    matrix: sparse.csr_array | Array
    log_scale: float
    weights: Array | None

    def apply(self, values: Array) -> Array:
        """Return R values, for a vector or a matrix."""
        if self.weights is not None:
            return (values.T * np.sqrt(self.weights)).T
        return self.matrix @ values

    def colour(self, noise: Array) -> Array:
        """Return inv(R) noise: independent noise takes on the errors' covariance."""
        if self.weights is not None:
            return (noise.T / np.sqrt(self.weights)).T
        if sparse.issparse(self.matrix):
            return splu(sparse.csc_array(self.matrix)).solve(noise)
        return linalg.solve_triangular(self.matrix, noise, lower=True)

    def precision_diagonal(self) -> Array:
        """Return diag(R'R)."""
        return (self.matrix * self.matrix).sum(axis=0)


def _diagonal(log_root: Array) -> Whitening:
    log_scale = float(log_root.mean())
    root = np.exp(log_root - log_scale)
    n = len(root)
    matrix = sparse.csr_array((root, np.arange(n), np.arange(n + 1)), shape=(n, n))
    return Whitening(matrix, log_scale, frozen(root**2))


class Structure:
    """Independent errors with variances 1 / weights, and the base of the other structures.

    `names`, `start` and `bounds` describe the unconstrained parameters theta. Errors in different
    `blocks` are independent; it is None when all are.
    """

    names: tuple[str, ...] = ()
    start: Array = _NO_PARAMETERS
    bounds: tuple[tuple[float, float], ...] = ()
    blocks: Array | None = None

    def __init__(self, weights: Array) -> None:
        self.log_root = 0.5 * np.log(weights)
        self._mean_log_root = float(self.log_root.mean())

    def whitening(self, theta: Array) -> Whitening:
        return _diagonal(self.log_root)

    def log_scale(self, theta: Array) -> float:
        """Return that of `whitening`, without a pass over the rows."""
        return self._mean_log_root

    @property
    def patterns(self) -> list[sparse.csr_array]:
        """A few matrices, with no entries in common, of which R is a mixture at every theta."""
        return []

    def variances(self, theta: Array) -> Array:
        """Return each row's error variance over sigma^2, apart from its weight."""
        return np.ones(len(self.log_root))

    def natural(self, theta: Array) -> Array:
        """Return the parameters as users read them. Each rises with its own theta."""
        return np.exp(theta)

    def derivative(self, theta: Array) -> Array:
        """Return the derivative of each natural parameter by its own theta."""
        return np.exp(theta)


class Strata(Structure):
    """A standard deviation for each group; theta holds the log ratios to the first group's."""

    def __init__(self, weights: Array, codes: Array, levels: tuple[object, ...]) -> None:
        super().__init__(weights)
        self.codes, self.levels = codes, levels
        self._shares = np.bincount(codes, minlength=len(levels)) / len(codes)
        self.names = tuple(f"sd_ratio[{level}]" for level in levels[1:])
        self.start = frozen(np.zeros(len(self.names)))
        self.bounds = ((-LARGEST_LOG_RATIO, LARGEST_LOG_RATIO),) * len(self.names)

    def whitening(self, theta: Array) -> Whitening:
        return _diagonal(self.log_root - np.append(0.0, theta)[self.codes])

    def log_scale(self, theta: Array) -> float:
        return self._mean_log_root - float(self._shares[1:] @ theta)

    def variances(self, theta: Array, codes: Array | None = None) -> Array:
        return np.exp(2 * np.append(0.0, theta))[self.codes if codes is None else codes]


class Dense(Structure):
    """A known covariance, given by its lower Cholesky factor."""

    def __init__(self, weights: Array, factor: Array, variances: Array) -> None:
        super().__init__(weights)
        self._variances = variances
        if np.count_nonzero(factor) == len(factor):
            self._whitening = _diagonal(self.log_root - np.log(factor.diagonal()))
            return
        self.blocks = frozen(np.zeros(len(weights), dtype=np.intp))
        log_scale = float(np.mean(self.log_root - np.log(factor.diagonal())))
        matrix = linalg.lapack.dtrtri(factor, lower=True)[0] * np.exp(self.log_root - log_scale)
        self._whitening = Whitening(frozen(matrix), log_scale, None)

    def whitening(self, theta: Array) -> Whitening:
        return self._whitening

    def log_scale(self, theta: Array) -> float:
        return self._whitening.log_scale

    def variances(self, theta: Array) -> Array:
        return self._variances


class Serial(Structure):
    """Correlation phi ** gap between each of the `rows` and its `previous` row. O(n).

    Theta is measured against `unit`, a typical gap, so that the search does not depend on the
    unit of time. On an even grid the correlation one step apart is tanh(theta), of either sign.
    Otherwise time is continuous, and it is exp(-exp(-theta)) at the median gap.
    """

    def __init__(
        self,
        weights: Array,
        blocks: Array,
        rows: Array,
        previous: Array,
        gaps: Array,
        phi: float | None,
    ) -> None:
        super().__init__(weights)
        self.blocks, self.phi = frozen(blocks), phi
        step = _grid_step(gaps)
        if phi is not None and phi < 0 and step is None:
            raise OptionError(
                f"phi={phi} is negative, which has no meaning when the gaps in `order` are not "
                "whole steps of one grid. Give a phi in [0, 1), or leave out `order`."
            )
        # Few neighbours one step apart, as with irregular time stamps, cannot tell phi's sign.
        if step is not None and (phi is not None or np.mean(gaps < 1.5 * step) >= 0.1):
            self.on_grid, self.unit, lags = True, step, np.rint(gaps / step)
        else:
            self.on_grid, self.unit = False, float(np.median(gaps))
            lags = gaps / self.unit
        self.lags, which, self.counts = np.unique(lags, return_inverse=True, return_counts=True)
        if phi is None:
            self.names, self.start = ("phi",), frozen(np.zeros(1))
            # The lower bound in continuous time leaves even the nearest rows independent.
            self.bounds = ((-8.0, 8.0) if self.on_grid else (np.log(self.lags[0] / 20), 15.0),)
        self._lay_out(rows, previous, which)

    def _lay_out(self, rows: Array, previous: Array, which: Array) -> None:
        """Fix the pattern of R. Its entries index a table: 1, the diagonals, the off-diagonals."""
        n = len(self.log_root)
        own = np.zeros(n, dtype=np.intp)
        own[rows] = 1 + which
        slots = np.concatenate([own, 1 + len(self.lags) + which])
        cells = np.append(np.arange(n), rows), np.append(np.arange(n), previous)
        self._pattern = sparse.csr_array((slots, cells), shape=(n, n))
        self._column_scale = np.exp(self.log_root - self._mean_log_root)[self._pattern.indices]

    @cached_property
    def patterns(self) -> list[sparse.csr_array]:
        if not self.names or len(self.lags) > 2:
            return []
        layout = self._pattern.tocoo()
        slots = (layout.data == slot for slot in range(1 + 2 * len(self.lags)))
        return [
            sparse.csr_array(
                (self._column_scale[at], (layout.row[at], layout.col[at])), layout.shape
            )
            for at in slots
        ]

    def _decay(self, theta: Array) -> tuple[float, float]:
        """Return the sign and the log of the size of the correlation at a gap of `unit`."""
        if self.phi is None and not self.on_grid:
            return 1.0, -np.exp(-theta[0])
        value, power = (np.tanh(theta[0]), 1.0) if self.phi is None else (self.phi, self.unit)
        return np.copysign(1.0, value), power * np.log(abs(value)) if value else -np.inf

    def _innovations(self, theta: Array) -> Array:
        """Return the SD of an error given the one before it, at each of the `lags`."""
        return np.sqrt(-np.expm1(2 * self._decay(theta)[1] * self.lags))

    def log_scale(self, theta: Array) -> float:
        total = float(self.counts @ np.log(self._innovations(theta)))
        return self._mean_log_root - total / len(self.log_root)

    def whitening(self, theta: Array) -> Whitening:
        sign, log_size = self._decay(theta)
        correlation = np.exp(log_size * self.lags)
        if sign < 0:
            correlation *= 1 - 2 * (self.lags % 2)
        innovation, log_scale = self._innovations(theta), self.log_scale(theta)
        table = np.concatenate([[1.0], 1 / innovation, -correlation / innovation])
        pattern = self._pattern
        table *= np.exp(self._mean_log_root - log_scale)
        entries = table[pattern.data] * self._column_scale
        matrix = sparse.csr_array((entries, pattern.indices, pattern.indptr), shape=pattern.shape)
        return Whitening(matrix, log_scale, None)

    def natural(self, theta: Array, gap: float = 1.0) -> Array:
        """Return the correlation of errors `gap` apart, which is phi for a gap of 1."""
        if not self.names:
            return _NO_PARAMETERS
        sign, log_size = self._decay(theta)
        return np.array([sign * np.exp(log_size * gap / self.unit)])

    def derivative(self, theta: Array, gap: float = 1.0) -> Array:
        if not self.names:
            return _NO_PARAMETERS
        power = gap / self.unit
        if not self.on_grid:
            return self.natural(theta, gap) * power * np.exp(-theta)
        with np.errstate(divide="ignore"):
            return power * np.abs(np.tanh(theta)) ** (power - 1) / np.cosh(theta) ** 2


def _grid_step(gaps: Array) -> float | None:
    """Return the step of an even grid that holds every gap, or None."""
    if gaps.max() < 2**53 and np.all(gaps == np.rint(gaps)):
        return float(np.gcd.reduce(gaps.astype(np.int64)))
    lags = gaps / gaps.min()
    steps = np.rint(lags)
    if steps.max() > 1e4 or np.any(np.abs(lags - steps) > 1e-8 * steps):
        return None
    return float(gaps.sum() / steps.sum())
