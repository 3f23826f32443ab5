"""From the response of a formula, and the options of a family, to counts of each class."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from iprior.arrays import Array, Categorical
from iprior.categorical.binomial import Binomial
from iprior.categorical.links import LINKS
from iprior.categorical.multinomial import Multinomial
from iprior.categorical.response import Response
from iprior.errors import DataError, OptionError, TooLargeError, check_choice
from iprior.formula import ModelFrame, Rows

MOST_CLASSES = 100
MOST_TRIALS = 1e12
LARGEST_OFFSET = 500.0  # past this a probability is zero in floating point

# Each option's only value, and why.
_MEANINGLESS = {
    "psi": (None, "The probabilities fix the variance. Leave it out."),
    "weights": (None, "Write repeated trials as cbind(successes, failures), or repeat the rows."),
    "errors": (
        None,
        "There are no errors to correlate. Add the groups to the formula as a factor.",
    ),
    "method": ("direct", 'EM needs normal errors. Use method="direct".'),
}


def check_family_options(options: Mapping[str, Any]) -> None:
    """Refuse the options of `ipr.fit` that only a Gaussian response can use."""
    family = f'family="{options["family"]}"'
    for name, (only, remedy) in _MEANINGLESS.items():
        if options[name] is not None and (only is None or options[name] != only):
            raise OptionError(f"This `{name}` has no meaning with {family}. {remedy}")
    if options["intercept"] == "mean":
        raise OptionError(f'intercept="mean" has no meaning with {family}. Leave it out.')
    if options["solver"] not in ("auto", "exact", "basis", "lowrank"):
        raise OptionError(f'solver="{options["solver"]}" cannot fit {family}. Use solver="auto".')
    if options["link"] is not None:
        check_choice("link", options["link"], LINKS if "binomial" in family else ("logit",))


def classes_of(frame: ModelFrame) -> tuple[Any, ...]:
    """Return the labels. Of two, the second is the event; counts are named by their columns."""
    response = frame.response
    if isinstance(response, Categorical):
        return tuple(response.levels)
    return response.names[::-1] if len(set(response.names)) == 2 else ("failure", "success")


def counts_of(rows: Rows, label: str) -> Array:
    """Return the count of each class in each complete row."""
    response = rows.response
    if isinstance(response, Categorical):
        return (response.codes[:, None] == np.arange(len(response.levels))).astype(float)
    counts = response.values[:, ::-1].round()
    whole = (counts >= 0) & (np.abs(counts - response.values[:, ::-1]) < 1e-6)
    faults = {
        "is not two counts: whole numbers, 0 or more": ~whole.all(axis=1),
        "has no trials": counts.sum(axis=1) == 0,
        f"has over {MOST_TRIALS:.0e} trials": counts.sum(axis=1) > MOST_TRIALS,
    }
    for fault, wrong in faults.items():
        if wrong.any():
            row = rows.index[rows.complete][wrong][:1].tolist()[0]
            raise DataError(f"In row {row!r}, {label} {fault}. Correct or drop such rows.")
    return counts


def response_of(frame: ModelFrame, options: Mapping[str, Any], intercept: float) -> Response:
    """Return the response, with a fixed `intercept` as part of its offset."""
    label = frame.formula.response
    _check_classes(frame, options["family"])
    counts = counts_of(frame.rows, label)
    if not counts.any(axis=0).all():
        raise DataError(f"{label} has only one outcome, so there is nothing to model. Check it.")
    offset = None
    if intercept or frame.offset is not None:
        offset = np.full(frame.nobs, intercept) + (0 if frame.offset is None else frame.offset)
        if counts.shape[1] > 2:
            raise OptionError(
                "An offset or a fixed intercept would add the same to every class, and change "
                "nothing. Leave it out, or make the offset a term."
            )
        if np.abs(offset).max() > LARGEST_OFFSET:
            raise DataError(
                f"The offset or fixed intercept reaches {np.abs(offset).max():.3g}, which is a "
                "probability of exactly 0 or 1. Give it on the link's scale."
            )
    if counts.shape[1] > 2:
        return Multinomial(counts, None)
    return Binomial(counts, offset, LINKS[options["link"] or "logit"])


def _check_classes(frame: ModelFrame, family: str) -> None:
    response, label = frame.response, frame.formula.response
    if not isinstance(response, Categorical):
        if len(response.names) > 2:
            raise DataError(
                f"The response {label} has {len(response.names)} columns. Give cbind(successes, "
                'failures), or for family="multinomial" one column of labels.'
            )
        return
    levels = response.levels
    if any(isinstance(level, float) and level % 1 for level in levels):
        raise DataError(
            f"The response {label} holds fractions, which are not classes. Give labels, write "
            'proportions as cbind(successes, failures), or use family="gaussian".'
        )
    if family == "binomial" and len(levels) > 2:
        raise DataError(
            f"The response {label} has {len(levels)} values, and a binomial one has two. Use "
            'family="multinomial", or write counts as cbind(successes, failures).'
        )
    if len(levels) > MOST_CLASSES:
        raise TooLargeError(
            f"The response {label} has {len(levels):,} classes, and the limit is {MOST_CLASSES}. "
            'Merge some, or use family="gaussian" if it is a quantity.'
        )
