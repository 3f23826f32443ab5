"""The summary of ridge, lasso and bridge fits. It has no p-values: none would be valid."""

from collections.abc import Sequence

import numpy as np

from iprior.arrays import Array
from iprior.linear.standardised import Penalised
from iprior.report import blocks
from iprior.report.linear_summary import sigma_line
from iprior.report.table import Line, Paragraph, Report, Table

_MOST_ROWS = 40


def penalised_summary(
    fit: Penalised,
    heading: str,
    names: Sequence[str],
    posterior_sds: Array,
    sigma: float,
    n_dropped: int,
) -> Report:
    return Report(
        Paragraph(heading, heading=True),
        blocks.residual_quantiles(fit.residuals),
        _coefficients(fit, names, posterior_sds),
        Paragraph(
            Line("Penalty: {}, or a bound of {} on sum(|b|^{})", fit.penalty, fit.bound, fit.q),
            *_tuning(fit),
            sigma_line(sigma, len(fit.residuals), fit.edf),
            blocks.dropped_rows(n_dropped),
            blocks.rmse_line(np.sqrt(fit.rss / len(fit.residuals)), np.nan),
        ),
        Paragraph(
            "With q < 1 this is a local minimum, and may not be the lowest." if fit.q < 1 else None,
            "The fit all but interpolates the data, so its residuals say little about its error."
            if fit.interpolates
            else None,
            None if fit.converged else "The descent did NOT converge.",
        ),
    )


def _coefficients(fit: Penalised, names: Sequence[str], posterior_sds: Array) -> Table:
    """A long table keeps the largest standardised coefficients."""
    problem, title = fit.problem, "Coefficients:"
    standardised = np.zeros(problem.p)
    standardised[problem.columns] = fit.b
    standardised[: int(problem.intercept)] = np.nan
    zeros = int(np.count_nonzero(standardised == 0))
    remarks = [f"{zeros} of {problem.p - problem.intercept} are exactly zero"] if zeros else []
    shown = np.arange(problem.p)
    if problem.p > _MOST_ROWS:
        shown = np.sort(np.argsort(np.abs(standardised))[-min(_MOST_ROWS, problem.p - zeros) :])
        if len(shown) < problem.p - zeros:
            remarks.append(f"the {len(shown) - problem.intercept} largest are shown")
    if remarks:
        title += f" ({'; '.join(remarks)})"
    columns = {
        "Estimate": problem.coefficients(fit.b)[shown],
        "Posterior SD": posterior_sds[shown],
        "Standardised": standardised[shown],
    }
    return blocks.estimate_table([names[j] for j in shown.tolist()], columns, title=title)


def _tuning(fit: Penalised) -> list[Line | str]:
    if fit.tuning is None:
        return []
    folds = fit.tuning.folds
    method = "leave-one-out" if folds is None else f"{folds}-fold"
    chosen = Line("Chosen by {} cross-validation, with RMSE {}", method, fit.tuning.best_error**0.5)
    ends = {fit.penalties[0]: "largest", fit.penalties[-1]: "smallest"}
    if fit.penalty in ends:
        return [chosen, f"  (the {ends[fit.penalty]} penalty tried)"]
    return [chosen]
