"""The summary of draws from an I-prior model's posterior."""

from dataclasses import dataclass

import numpy as np

from iprior.arrays import Array
from iprior.estimation.sampling.chains import Draws
from iprior.estimation.sampling.mixing import HIGHEST_R_HAT, LEAST_EFFECTIVE_SIZE, Mixing
from iprior.estimation.sampling.priors import Prior
from iprior.report import numbers
from iprior.report.blocks import counted
from iprior.report.table import Column, Line, Paragraph, Report, Table

RARE_SIGN = 0.025  # a sign with less probability than this is not worth a remark


@dataclass(frozen=True, eq=False)
class SamplesSummary:
    """`figures` has the columns of `Samples.tidy`, whose limits cover `level`."""

    formula: str
    draws: Draws
    mixing: Mixing
    figures: dict[str, Array]
    level: float


def poor_mixing(mixing: Mixing) -> str | None:
    """What a user must know before trusting the draws; also given as a warning."""
    if not mixing.poor:
        return None
    return (
        f"The chains mixed poorly for {', '.join(mixing.poor)}: R-hat should be under "
        f"{HIGHEST_R_HAT} and the effective sizes over {LEAST_EFFECTIVE_SIZE}. "
        "Take more draws, or use fewer kernels or tighter priors."
    )


def extent(draws: Draws) -> str:
    return " of ".join(map(counted, draws.shape, ("chain", "draw")))


def _described(prior: Prior) -> str:
    """Write a prior as the scipy call that makes it."""
    distribution = prior.distribution
    if not hasattr(distribution, "dist"):  # scipy's newer classes describe themselves
        return str(distribution)
    arguments = [numbers.shortest(float(value)) for value in distribution.args]
    arguments += [f"{k}={numbers.shortest(float(v))}" for k, v in distribution.kwds.items()]
    return f"{distribution.dist.name}({', '.join(arguments)})"


def _signs(draws: Draws) -> Table | None:
    """Show the size of each lambda that takes both signs, since its mean hides it."""
    positive = {name: float(np.mean(draws.values[name] > 0)) for name in draws.lambdas}
    names = [name for name, share in positive.items() if RARE_SIGN < share < 1 - RARE_SIGN]
    if not names:
        return None
    columns = [
        Column.fixed("Pr(> 0)", [positive[name] for name in names]),
        Column.significant(
            "Mean absolute value", [np.abs(draws.values[name]).mean() for name in names]
        ),
    ]
    return Table(columns, names, title="Lambdas that take both signs:")


def summarise(record: SamplesSummary) -> Report:
    """The posterior of each parameter, how well the chains mixed, and the priors."""
    draws, mixing, figures = record.draws, record.mixing, record.figures
    tail = 50 * (1 - record.level)
    headers = {
        "estimate": "Mean",
        "std_error": "SD",
        "lower": f"{tail:g}%",
        "upper": f"{100 - tail:g}%",
    }
    columns = [Column.significant(header, figures[key]) for key, header in headers.items()]
    columns += [Column.fixed("R-hat", mixing.r_hat, 3), Column.fixed("ESS", mixing.ess, 0)]
    columns.append(Column.fixed("Tail ESS", mixing.tail_ess, 0))
    priors = [
        Column.text("Prior", map(_described, draws.priors.values())),
        Column.text("Source", ("given" if p.given else "default" for p in draws.priors.values())),
    ]
    pivots = ", ".join(draws.pivots)
    signs = "sign" if len(draws.pivots) == 1 else "signs"
    folded = f"Mirror images are shown as one: the data cannot tell the {signs} of {pivots}."
    return Report(
        Paragraph(Line("I-prior regression, full Bayes: {}", record.formula), heading=True),
        Table(columns, mixing.names, title="Posterior:"),
        _signs(draws),
        Table(priors, draws.priors, title="Priors:"),
        Paragraph(
            f"Metropolis-Hastings: {extent(draws)}. ESS is the effective sample size.",
            folded if draws.pivots else None,
            *(Line("{} is fixed at {}.", name, value) for name, value in draws.fixed.items()),
            poor_mixing(mixing),
        ),
    )
