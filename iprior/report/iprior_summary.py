"""The summary of an I-prior regression."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from iprior.arrays import Array
from iprior.estimation.effects import Effects
from iprior.estimation.error_model import ErrorEstimates
from iprior.estimation.kernel_tests import RatioTest
from iprior.kernels.base import Kernel
from iprior.report import blocks
from iprior.report.errors_summary import error_block
from iprior.report.linear_summary import sigma_line
from iprior.report.table import Column, Line, Paragraph, Report, Table

TIE_LEVEL = 0.05
RESTRICTED = (
    "The likelihood has no useful maximum, so the estimates maximise the restricted one (REML)."
)
BOUNDARY = (
    "The fit interpolates the data: the likelihood grows without limit as sigma goes to 0, so it "
    "and the criteria are undefined."
)
UNSETTLED = "The fit was still changing at the highest rank allowed, so it may be too smooth."


@dataclass(frozen=True, eq=False)
class KernelRow:
    kernel: Kernel
    scale: float
    std_error: float
    edf: float
    test: RatioTest


@dataclass(frozen=True, eq=False)
class Search:
    """How the estimates were reached. `on_bound` and `pinned` name parameters and kernels."""

    method: str
    converged: bool
    iterations: int
    ranks: Mapping[str, int]
    on_bound: Sequence[str]
    pinned: Sequence[str]
    restricted: bool = False
    boundary: bool = False
    settled: bool = True


@dataclass(frozen=True, eq=False)
class IpriorSummary:
    formula: str
    residuals: Array
    whitened: bool
    kernels: Sequence[KernelRow]
    slopes: Effects
    others: Effects
    errors: ErrorEstimates | None
    tie: RatioTest | None
    search: Search
    figures: Mapping[str, float]


def describe(kernel: Kernel) -> str:
    """Return, say, "fBm, hurst 0.5" or "Pearson, 5 levels"."""
    name, settings = kernel.describe()
    counts = ("levels", "columns")
    parts = [f"{v} {key}" if key in counts else f"{key} {v:.4g}" for key, v in settings.items()]
    return ", ".join([name, *parts, *["fixed lambda"] * (kernel.scale is not None)])


def kernel_table(rows: Sequence[KernelRow]) -> Table | None:
    if not rows:
        return None
    columns = [
        Column.text("Kernel", (describe(row.kernel) for row in rows)),
        Column.significant("lambda", (row.scale for row in rows)),
        Column.significant("Std. Error", (row.std_error for row in rows)),
        Column.fixed("edf", (row.edf for row in rows)),
        Column.fixed("LR chisq", (row.test.statistic for row in rows)),
        *blocks.p_value_columns("Pr(>chisq)", [row.test.p_value for row in rows]),
    ]
    shown = [column for column in columns if any(column.cells)]
    return Table(shown, (row.kernel.label for row in rows), title="Kernels:")


def effects_table(effects: Effects, spread: str, title: str = "") -> Table | None:
    if not effects.names:
        return None
    columns = {"Estimate": effects.estimates, spread: effects.std_errors}
    return blocks.estimate_table(effects.names, columns, title=title)


def search_lines(search: Search) -> list[Line | str | None]:
    name = "EM" if search.method == "em" else "Direct maximisation"
    ending = "converged" if search.converged else "did NOT converge; raise max_iter"
    steps = f" in {blocks.counted(search.iterations, 'iteration')}" * (
        search.method == "em" and search.converged
    )
    ranks = ", ".join(f"{label} at rank {rank}" for label, rank in search.ranks.items())
    return [
        *(f"{name} is at the end of its range." for name in search.on_bound),
        *(f"The data cannot identify the lambda of {k}; it is fixed at 1." for k in search.pinned),
        ranks and f"Approximate (low-rank) fit: {ranks}.",
        None if search.settled else UNSETTLED,
        RESTRICTED if search.restricted else None,
        BOUNDARY if search.boundary else f"{name} {ending}{steps}.",
    ]


def tie_note(tie: RatioTest | None) -> Paragraph | None:
    if tie is None or not tie.p_value < TIE_LEVEL:
        return None
    return Paragraph(
        Line(
            "The data reject tying the interactions' size to the main effects "
            "(LR chisq {:.2f}, p-value: {:p}).",
            tie.statistic,
            tie.p_value,
        ),
        'Consider interaction_unit="estimate".',
    )


def summarise(record: IpriorSummary) -> Report:
    figures = record.figures
    title = "Whitened residuals:" if record.whitened else "Residuals:"
    return Report(
        Paragraph(f"I-prior regression: {record.formula}", heading=True),
        blocks.residual_quantiles(record.residuals, title),
        kernel_table(record.kernels),
        effects_table(record.slopes, "Posterior SD", "Slopes:"),
        effects_table(record.others, "Std. Error"),
        error_block(record.errors),
        Paragraph(
            sigma_line(figures["sigma"], int(figures["nobs"]), figures["edf"]),
            blocks.dropped_rows(int(figures["n_dropped"])),
            blocks.likelihood_line(
                figures["loglik"], int(figures["n_params"]), figures["aic"], figures["bic"]
            ),
            blocks.rmse_line(figures["rmse"], figures["loo_rmse"]),
            *search_lines(record.search),
        ),
        tie_note(record.tie),
    )
