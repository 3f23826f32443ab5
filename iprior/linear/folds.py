"""Choose a penalty by k-fold cross-validation, standardising afresh in each fold."""

from collections.abc import Callable

import numpy as np

from iprior.arrays import Array, frozen
from iprior.linear.standardised import Standardised, Tuning, compress

# Takes standardised rows [Z y] and penalties, and gives a row of coefficients for each penalty.
PathFinder = Callable[[Array, Array], Array]


def assign_folds(n: int, folds: int, seed: int) -> Array:
    """Return a fold number for each of n rows; the folds' sizes differ by at most one."""
    return np.random.default_rng(seed).permutation(n) % folds


def tune(
    problem: Standardised,
    find_path: PathFinder,
    penalties: Array,
    folds: int,
    seed: int,
    extend: bool,
) -> tuple[Array, Tuning]:
    """Return the penalties tried, and their errors.

    With `extend`, a geometric grid whose error is still falling at its end is made twice as long.
    """
    errors = _errors(problem, find_path, penalties, folds, seed)
    if extend and errors[-1] < (1 - 1e-6) * errors[:-1].min():
        further = penalties[1:] * (penalties[-1] / penalties[0])
        errors = np.append(errors, _errors(problem, find_path, further, folds, seed))
        penalties = np.append(penalties, further)
    return penalties, Tuning(frozen(errors), float(errors.min()), folds)


def _errors(
    problem: Standardised, find_path: PathFinder, penalties: Array, folds: int, seed: int
) -> Array:
    """Return the mean squared error of prediction at each penalty.

    Each fold is reduced once to a few rows with its cross-products. Centring, scaling, fitting and
    scoring need nothing else, so the data are read once however many folds there are.
    """
    n = len(problem.data)
    fold_of = assign_folds(n, folds, seed)
    data = np.column_stack([np.full(n, float(problem.intercept)), problem.data])
    data = data[:, 0 if problem.intercept else 1 :]
    parts = [compress(data[fold_of == k]) for k in range(folds)]
    errors = np.zeros(len(penalties))
    for k, test in enumerate(parts):
        train, n_train = np.vstack(parts[:k] + parts[k + 1 :]), np.count_nonzero(fold_of != k)
        if problem.intercept:
            means = train[:, 0] @ train[:, 1:] / n_train
            train, test = (rows[:, 1:] - rows[:, :1] * means for rows in (train, test))
        scale = np.sqrt(np.einsum("ij,ij->j", train, train) / n_train)
        scale[scale < 1e-7] = np.inf  # the column is constant outside this fold
        scale[-1] = 1.0
        # RSS shrinks with the rows, so the penalty does too.
        path = find_path(compress(train / scale), penalties * n_train / n) / scale[:-1]
        errors += np.sum((test[:, -1:] - test[:, :-1] @ path.T) ** 2, axis=0) / n
    return errors
