"""The summary of the conjugate Bayesian linear model."""

from collections.abc import Sequence

import numpy as np

from iprior.arrays import Array
from iprior.linear.conjugate import Posterior
from iprior.report import blocks
from iprior.report.linear_summary import sigma_line, singularities
from iprior.report.table import Line, Paragraph, Report


def bayes_linear_summary(
    fit: Posterior, heading: str, names: Sequence[str], limits: Array, n_dropped: int, rmse: Line
) -> Report:
    """`limits`, shape (p, 2), holds the 95% credible intervals."""
    columns = {
        "Mean": fit.solution.coefficients,
        "SD": np.sqrt(fit.covariance.diagonal()),
        "2.5 %": limits[:, 0],
        "97.5 %": limits[:, 1],
    }
    note = singularities(len(names) - fit.solution.rank)
    evidence = fit.log_marginal_likelihood
    return Report(
        Paragraph(heading, heading=True),
        blocks.residual_quantiles(fit.residuals),
        blocks.estimate_table(names, columns, title=f"Posterior of the coefficients:{note}"),
        Paragraph(
            "Prior: normal-inverse-gamma, as given"
            if np.isnan(fit.g)
            else Line("Prior: Zellner's, with g = {}", fit.g),
            sigma_line(np.sqrt(fit.variance), len(fit.data), float(fit.leverage.sum())),
            blocks.dropped_rows(n_dropped),
            None if np.isnan(evidence) else Line("Log marginal likelihood: {:.2f}", evidence),
            rmse,
        ),
    )
