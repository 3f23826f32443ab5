"""Reduce a tall matrix to a triangle with the same cross-products, and find its rank."""

import numpy as np
from scipy.linalg import lapack

from iprior.arrays import Array

ALIAS_TOLERANCE = 1e-7  # R's
_FEW_ROWS = 1000
_BLOCK_CELLS = 2**16
# Cholesky's error is the squared condition number times 1e-16: at most 1e-11 here.
_WORST_CONDITION = 300.0


def triangle(A: Array) -> Array:
    """Return an upper triangular T, shape (min(n, p), p), with T'T = A'A.

    A long, well-conditioned matrix goes through Cholesky's factorisation, which is several times
    faster. Any other goes through Householder's, a cache-sized block of rows at a time.
    """
    n, p = A.shape
    if n > max(_FEW_ROWS, p) and (T := _guarded_cholesky(A)) is not None:
        return T
    rows = max(_BLOCK_CELLS // p, 8 * p)
    T = _householder(A[:rows])
    for first in range(rows, n, rows):
        T = _householder(np.vstack([T, A[first : first + rows]]))
    return T


def _householder(A: Array) -> Array:
    packed = lapack.dgeqrt(min(32, *A.shape), A)[0]
    return np.triu(packed[: A.shape[1]])


def _guarded_cholesky(A: Array) -> Array | None:
    with np.errstate(over="ignore", invalid="ignore"):
        gram = A.T @ A
    norms = np.sqrt(gram.diagonal())
    if not np.all((norms > 1e-140) & (norms < 1e140)):
        return None
    T, failed = lapack.dpotrf(gram / np.outer(norms, norms))
    if failed or lapack.dtrcon(T)[0] < 1 / _WORST_CONDITION:
        return None
    return T * norms


def drop_aliased(T: Array, floors: Array) -> tuple[Array, Array]:
    """Return the columns to keep, and T rotated so that those columns form a triangle.

    From left to right, column j is aliased when what the kept columns leave of it is no longer
    than `floors[j]`. Columns past the end of `floors` are only rotated.
    """
    p = len(floors)
    if len(T) >= p and np.all(np.abs(T.diagonal()[:p]) > floors):
        return np.arange(p), T
    T = T.copy()
    kept: list[int] = []
    for j in range(p):
        rest = T[len(kept) : j + 1, j:]
        length = np.hypot.reduce(rest[:, 0], initial=0.0)
        if length <= floors[j]:
            continue
        mirror = rest[:, 0] / length
        mirror[0] += np.copysign(1.0, mirror[0])
        rest -= np.outer(mirror, mirror @ rest / abs(mirror[0]))
        rest[1:, 0] = 0.0
        kept.append(j)
    return np.array(kept, dtype=np.intp), T
