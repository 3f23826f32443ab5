"""Checks of the arguments that many of a fit's methods share."""

from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from iprior.errors import OptionError, suggest


def check_options(given: Iterable[str], known: Collection[str]) -> None:
    """Refuse any of the `given` names that is not `known`."""
    for name in given:
        if name not in known:
            raise OptionError(
                f"There is no option {name!r}.{suggest(name, known)} "
                f"The options are {', '.join(known)}."
            )


def check_level(level: Any) -> None:
    """Refuse a coverage that is not a probability."""
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise OptionError(f"level={level!r} is not allowed. Give a number between 0 and 1: 0.95.")


def check_count(argument: str, value: Any, least: int = 1) -> None:
    """Refuse a `value` that is not a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise OptionError(
            f"{argument}={value!r} is not allowed. Give a whole number of at least {least}."
        )


def generator(seed: Any) -> np.random.Generator:
    """Return the random numbers of `seed`: a whole number, a Generator, or None for fresh ones."""
    if seed is not None and not isinstance(seed, np.random.Generator):
        check_count("seed", seed, least=0)
    return np.random.default_rng(seed)
