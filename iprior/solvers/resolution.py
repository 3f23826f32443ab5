"""How fine a detail the data show, so that a coarse stand-in cannot hide a signal."""

import numpy as np

from iprior.arrays import Array

EVIDENCE = 12  # log-likelihood that finer bins must gain, beyond AIC's charge for them


def bins_needed(sums: Array, counts: Array, total_square: float) -> int:
    """Return the number of bins in the best regressogram; 1 when there is no signal.

    `sums` and `counts` are of a response in runs of neighbouring inputs, and `total_square` is
    its sum of squares. Bins are halved in turn and compared by AIC.
    """
    count = counts.sum()
    scores = {}
    while True:
        if 2 * len(sums) <= count or len(sums) == 1:
            within = max(total_square - float(sums @ (sums / counts)), 1e-15 * total_square, 1e-300)
            scores[len(sums)] = count / 2 * np.log(within) + len(sums)
        if len(sums) == 1:
            scores[1] -= EVIDENCE
            return min(scores, key=scores.__getitem__)
        sums, counts = _pair(sums), _pair(counts)


def _pair(values: Array) -> Array:
    paired = values[0:-1:2] + values[1::2]
    if len(values) % 2:
        paired[-1] += values[-1]
    return paired
