"""The summary of an I-prior model of classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from iprior.estimation.effects import Effects
from iprior.estimation.kernel_tests import RatioTest
from iprior.report import blocks, iprior_summary
from iprior.report.iprior_summary import KernelRow, Search
from iprior.report.table import Line, Paragraph, Report

MOST_CLASSES_SHOWN = 12
SEPARATED = (
    "The fit separates the classes perfectly, so the data put no upper limit on its effects. "
    "Their sizes, and probabilities near 0 or 1, rest on the prior."
)


@dataclass(frozen=True, eq=False)
class CategoricalSummary:
    """`totals` counts each class; of two, the second is the event."""

    title: str
    formula: str
    totals: Mapping[Any, float]
    approximation: str
    kernels: Sequence[KernelRow]
    slopes: Effects
    others: Effects
    tie: RatioTest | None
    search: Search
    cautions: Sequence[str]
    figures: Mapping[str, float]


def cautions(totals: Mapping[Any, float], separated: bool) -> list[str]:
    """Return what a user must know before trusting the estimates."""
    alone = ", ".join(repr(label) for label, total in totals.items() if total == 1)
    rare = (
        f"Only one observation has the class {alone}, so its probabilities are very uncertain. "
        "Merge it with another class, or give more data."
    )
    return [SEPARATED] * separated + [rare] * bool(alone)


def _class_line(totals: Mapping[Any, float]) -> Line:
    counted = [f"{label} ({total:,.0f})" for label, total in totals.items()]
    if len(counted) == 2:
        return Line("Event: {}, against {}", *counted[::-1])
    more = len(counted) - MOST_CLASSES_SHOWN
    return Line(
        "Classes: {}", ", ".join(counted[:MOST_CLASSES_SHOWN]) + f" and {more} more" * (more > 0)
    )


def summarise(record: CategoricalSummary) -> Report:
    figures = record.figures
    return Report(
        Paragraph(f"{record.title}: {record.formula}", heading=True),
        Paragraph(_class_line(record.totals)),
        iprior_summary.kernel_table(record.kernels),
        iprior_summary.effects_table(record.slopes, "Posterior SD", "Slopes:"),
        iprior_summary.effects_table(record.others, "Std. Error"),
        Paragraph(
            Line(
                "{}, {:.2f} effective degrees of freedom",
                blocks.counted(int(figures["nobs"]), "observation"),
                figures["edf"],
            ),
            blocks.dropped_rows(int(figures["n_dropped"])),
            blocks.likelihood_line(
                figures["loglik"], int(figures["n_params"]), figures["aic"], figures["bic"]
            ),
            "Terms are centred, so an intercept is at the covariates' means.",
            f"The likelihood is approximate, by {record.approximation}.",
            Line(
                "Error rate: {:.3f}, Brier score: {:.4f}, log-loss: {:.4f} (training)",
                *(figures[name] for name in ("error_rate", "brier", "log_loss")),
            ),
            *iprior_summary.search_lines(record.search),
        ),
        Paragraph(*record.cautions) if record.cautions else None,
        iprior_summary.tie_note(record.tie),
    )
