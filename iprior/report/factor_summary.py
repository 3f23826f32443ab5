"""The summary of a one-factor model."""

import numpy as np

from iprior.estimation.kernel_tests import RatioTest
from iprior.factor.model import OneFactor
from iprior.report.blocks import counted, dropped_rows, estimate_table, likelihood_line
from iprior.report.table import Line, Paragraph, Report


def cautions(model: OneFactor) -> list[str]:
    """What a user must know before trusting the estimates; also given as warnings."""
    notes = [
        f"Heywood case: the unique variance of {name} is held at zero, so the factor is that "
        "indicator. One factor may not suit these data, or there are too few rows."
        for name in model.heywood
    ]
    if model.restricted and not model.loadings.any():
        notes.append(
            "Heywood case: the factor's variance is held at zero, as the indicators do not rise "
            "together about one mean. Use restricted=False."
        )
    if not model.identified:
        notes.append(
            "The data do not identify the loadings, so there are no standard errors. "
            "At least three indicators must be correlated."
        )
    return notes


def _test_line(name: str, test: RatioTest | None) -> Line | None:
    if test is None or np.isnan(test.p_value):
        return None
    template = "{}: chi-squared {:.2f} on {} DF, p-value: {:p}"
    return Line(template, name, test.statistic, test.df, test.p_value)


def factor_report(model: OneFactor, aic: float, bic: float, n_dropped: int) -> Report:
    """Loadings, variances and means, then the tests."""
    data = model.moments
    names = ["(each indicator)"] if model.restricted else data.names
    means, loadings, variances = model.estimates.reshape(3, -1)
    mean_errors, loading_errors, variance_errors = np.sqrt(model.covariance.diagonal()).reshape(
        3, -1
    )
    columns = {
        "Loading": loadings,
        "Std. Error": loading_errors,
        "Standardised": model.standardised_loadings[: len(names)],
    }
    heading = Line(
        "{} model: {}, {}",
        "Restricted one-factor" if model.restricted else "One-factor",
        counted(len(data.names), "indicator"),
        counted(data.nobs, "observation"),
    )
    return Report(
        Paragraph(heading, dropped_rows(n_dropped), heading=True),
        estimate_table(names, columns, title="Loadings, on a factor of variance 1:"),
        estimate_table(
            names, {"Variance": variances, "Std. Error": variance_errors}, title="Unique variances:"
        ),
        estimate_table(names, {"Mean": means, "Std. Error": mean_errors}, title="Means:"),
        Paragraph(
            likelihood_line(model.loglik, model.n_params, aic, bic),
            _test_line("Test of fit", model.fit_test),
            None if model.fit_test.df else "Three indicators leave no test of fit.",
            _test_line("Against the restricted form", model.restricted_test),
            Line("Reliability of the factor scores: {:.3f}", model.reliability),
            *cautions(model),
            None if model.converged else "The search did not converge.",
        ),
    )
