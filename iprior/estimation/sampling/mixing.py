"""How well the chains mixed, by arviz-stats."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from iprior.arrays import Array
from iprior.errors import import_extra

HIGHEST_R_HAT, LEAST_EFFECTIVE_SIZE = 1.01, 400


def diagnostics() -> Any:
    return import_extra("arviz_stats.base", "bayes").array_stats


@dataclass(frozen=True, eq=False)
class Mixing:
    """For each of `names`: rank-normalised split R-hat, bulk and tail effective sizes, and the
    Monte Carlo standard error of the mean. Where no chain moved, R-hat is infinite.
    """

    names: list[str]
    r_hat: Array
    ess: Array
    tail_ess: Array
    mcse: Array

    @classmethod
    def of(cls, values: Mapping[str, Array]) -> "Mixing":
        stats, draws = diagnostics(), np.array(list(values.values()))
        # ArviZ takes a spread under 1e-15 for a constant, and a lambda can be smaller than that.
        spread = draws.std(axis=(1, 2))
        moved = np.ptp(draws, axis=(1, 2)) > 0
        draws = draws / np.where(moved, spread, 1)[:, None, None]
        count, chains, length = draws.shape
        halves = draws if chains > 1 else draws[..., : length // 2 * 2].reshape(count, 2, -1)
        with np.errstate(all="ignore"):
            r_hat = np.nan_to_num(stats.rhat(halves), nan=np.inf, posinf=np.inf)
            ess, tail = stats.ess(draws), stats.ess(draws, method="tail", prob=(0.05, 0.95))
            mcse = stats.mcse(draws) * spread
        return cls(list(values), r_hat, np.where(moved, ess, 1), np.where(moved, tail, 1), mcse)

    @property
    def poor(self) -> list[str]:
        """The parameters whose draws should not be trusted."""
        enough = np.minimum(self.ess, self.tail_ess) >= LEAST_EFFECTIVE_SIZE
        good = enough & (self.r_hat < HIGHEST_R_HAT)
        return [name for name, passed in zip(self.names, good, strict=True) if not passed]
