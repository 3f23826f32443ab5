"""The summaries of least squares, in R's layout, and of a linear hypothesis."""

from collections.abc import Sequence

import numpy as np

from iprior.estimation.error_model import ErrorEstimates
from iprior.linear.hypotheses import LinearTest
from iprior.linear.least_squares import FTest, LeastSquares
from iprior.report import blocks
from iprior.report.errors_summary import error_block
from iprior.report.table import Line, Paragraph, Report, Table


def least_squares_summary(
    fit: LeastSquares,
    call: str,
    names: Sequence[str],
    n_dropped: int,
    errors: ErrorEstimates | None,
    likelihood: Line | None,
) -> Report:
    """R's summary of `lm`, line for line; an error structure adds its own table."""
    structure = error_block(errors)
    return Report(
        Paragraph("Call:", call, heading=True),
        _residuals(fit, "" if errors is None else "Whitened " if structure else "Weighted "),
        _coefficients(fit, names),
        structure,
        Paragraph(
            Line(
                "Residual standard error: {} on {} degrees of freedom", fit.sigma, fit.df_residual
            ),
            blocks.dropped_rows(n_dropped),
            *_quality(fit),
            likelihood if structure else None,
        ),
        Paragraph(
            None if fit.cov == "classical" else f"Sandwich standard errors and F test ({fit.cov}).",
            "The fit is essentially perfect, so its tests are unreliable."
            if fit.df_residual and fit.solution.exact
            else None,
            None if fit.converged else "The iteration did NOT converge.",
        ),
    )


def _residuals(fit: LeastSquares, kind: str) -> Table | Paragraph:
    title = f"{kind}Residuals:"
    if fit.df_residual:
        return blocks.residual_quantiles(fit.whitened_residuals, title)
    return Paragraph(title, f"ALL {fit.nobs} residuals are 0: no residual degrees of freedom!")


def _coefficients(fit: LeastSquares, names: Sequence[str]) -> Table | Paragraph:
    if not names:
        return Paragraph("No Coefficients")
    note = singularities(len(names) - fit.solution.rank)
    std_errors = np.sqrt(fit.covariance.diagonal())
    return blocks.coefficient_table(
        names, fit.solution.coefficients, std_errors, *fit.t_tests(), title=f"Coefficients:{note}"
    )


def singularities(aliased: int) -> str:
    return f" ({aliased} not defined because of singularities)" if aliased else ""


def sigma_line(sigma: float, nobs: int, edf: float) -> Line:
    template = "Residual standard error: {} on {} observations, {} effective degrees of freedom"
    return Line(template, sigma, nobs, edf)


def _quality(fit: LeastSquares) -> list[Line]:
    test = fit.overall_test()
    if not test.df:
        return []
    template = "Multiple R-squared:  {},    Adjusted R-squared:  {}"
    return [Line(template, fit.r_squared, fit.adj_r_squared), _f_line(test)]


def _f_line(test: FTest) -> Line:
    template = "F-statistic: {} on {} and {} DF,  p-value: {:p}"
    return Line(template, test.statistic, test.df, test.df_residual, test.p_value)


def hypothesis_summary(test: LinearTest, names: tuple[str, ...]) -> Report:
    """Each equation's left side, as estimated and as supposed, and the joint F test."""
    columns = {
        "Estimate": test.estimates,
        "Std. Error": test.std_errors,
        "Hypothesis": test.hypothesis.values,
    }
    sides = test.hypothesis.describe(names)
    return Report(
        blocks.estimate_table(sides, columns, title="Linear hypothesis:"), Paragraph(_f_line(test))
    )
