"""Algebra on stacks of many small matrices, shape (..., groups, i, j).

BLAS pays a call for each matrix, which swamps 1 x 1 and 2 x 2 blocks. Those are stored with the
groups adjacent in memory and handled by whole-array arithmetic.
"""

import numpy as np

from iprior.arrays import Array
from iprior.kernels.blocks import sparse_rows

TINY = 2


def packed(stack: Array) -> Array:
    """Return `stack` in the memory order that suits its blocks."""
    if stack.shape[-2] > TINY:
        return np.ascontiguousarray(stack)
    return np.moveaxis(np.ascontiguousarray(np.moveaxis(stack, -3, -1)), -1, -3)


def product(a: Array, b: Array) -> Array:
    if a.shape[-1] > TINY:
        return a @ b
    found = a[..., :, :1] * b[..., :1, :]
    if a.shape[-1] == TINY:
        found += a[..., :, 1:] * b[..., 1:, :]
    return found


def outer_rows(a: Array, b: Array) -> Array:
    """Return a b' for blocks of one shape."""
    if a.shape[-2] > TINY:
        return a @ b.swapaxes(-1, -2)
    return (a[..., :, None, :] * b[..., None, :, :]).sum(axis=-1)


def shifted_inverse(stack: Array) -> tuple[Array, Array]:
    """Return inv(M + iI) for symmetric blocks M, and log |det(M + iI)|."""
    size = stack.shape[-1]
    if size > TINY:
        shifted = stack + 1j * np.eye(size)
        return np.linalg.inv(shifted), np.linalg.slogdet(shifted)[1]
    if size == 1:
        return 1 / (stack + 1j), np.log1p(stack[..., 0, 0] ** 2) / 2
    a, b, d = stack[..., 0, 0], stack[..., 0, 1], stack[..., 1, 1]
    real, imaginary = a * d - b * b - 1, a + d
    square = real * real + imaginary * imaginary
    per_det = np.empty(a.shape, dtype=complex)
    np.divide(real, square, out=per_det.real)
    np.divide(-imaginary, square, out=per_det.imag)
    inverse = np.empty_like(stack, dtype=complex)
    np.multiply(d + 1j, per_det, out=inverse[..., 0, 0])
    np.multiply(a + 1j, per_det, out=inverse[..., 1, 1])
    inverse[..., 0, 1] = inverse[..., 1, 0] = -b * per_det
    return inverse, np.log(square) / 2


def flat(stack: Array) -> Array:
    """Return (..., groups, q, j) as one tall matrix, its rows in memory order."""
    if stack.shape[-2] <= TINY:
        stack = stack.swapaxes(-2, -3)
    return stack.reshape(*stack.shape[:-3], -1, stack.shape[-1])


def cross_product(real: Array, stack: Array) -> Array:
    """Return the sum over groups of real' times a complex `stack`."""
    if real.shape[-2] <= TINY:
        return flat(real).T @ flat(stack)
    return (flat(real).T @ flat(stack).view(float)).view(complex)  # a quarter of the arithmetic


def entries(stack: Array) -> Array:
    """Return (..., groups, q, q) as one vector, in memory order."""
    if stack.shape[-2] <= TINY:
        stack = np.moveaxis(stack, -3, -1)
    return stack.reshape(*stack.shape[:-3], -1)


def combine(weights: Array, stacks: Array) -> Array:
    """Return the sums of `stacks`, (t, groups, q, q), with each row of `weights`, (b, t)."""
    _, groups, size, _ = stacks.shape
    sums = weights @ entries(stacks)
    if size > TINY:
        return sums.reshape(-1, groups, size, size)
    return np.moveaxis(sums.reshape(-1, size, size, groups), -1, -3)


def times_shared(stack: Array, matrix: Array) -> Array:
    """Multiply every block of (b, groups, q, j) by its batch's `matrix`, (b, j, k)."""
    count, groups, size, _ = stack.shape
    if size > TINY:
        return (flat(stack) @ matrix).reshape(count, groups, size, -1)
    return np.moveaxis(matrix.swapaxes(1, 2)[:, None] @ np.moveaxis(stack, 1, -1), -1, 1)


def gathered_product(vectors: Array, stack: Array, groups: Array) -> Array:
    """Return `vectors[i] @ stack[groups[i]]` for each i, without copying the blocks."""
    count, size, _ = stack.shape
    picker = sparse_rows(groups[:, None] * size + np.arange(size), vectors, count * size)
    return picker @ stack.reshape(count * size, -1)
