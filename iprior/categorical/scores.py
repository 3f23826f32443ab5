"""What predicted probabilities cost, given the counts that were seen."""

import numpy as np

from iprior.arrays import Array


def costs(counts: Array, log_probabilities: Array) -> dict[str, Array]:
    """Return each row's mean log-loss, Brier score and error over its trials.

    The Brier score of two classes is the event's squared error; of more, the sum over classes.
    """
    shares, p = counts / counts.sum(axis=1, keepdims=True), np.exp(log_probabilities)
    squares = 1 + np.einsum("ij,ij->i", p, p - 2 * shares)
    # Classes that tie share the guess, so that their names cannot decide it.
    guess = p >= p.max(axis=1, keepdims=True) - 1e-9
    return {
        "log_loss": -np.einsum("ij,ij->i", shares, np.where(shares > 0, log_probabilities, 0)),
        "brier": np.maximum(squares, 0) / (2 if p.shape[1] == 2 else 1),
        "error_rate": 1 - (shares * guess).sum(axis=1) / guess.sum(axis=1),
    }
