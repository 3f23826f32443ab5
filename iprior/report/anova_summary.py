"""Tables of tests between models, laid out as R's."""

from collections.abc import Iterable, Sequence

import pandas as pd

from iprior.report.blocks import anova_table
from iprior.report.table import Line, Paragraph, Report

_LIKELIHOOD_HEADERS = {
    "n_params": "npar",
    "edf": "edf",
    "loglik": "logLik",
    "aic": "AIC",
    "bic": "BIC",
    "df": "Df",
    "statistic": "Chisq",
    "p_value": "Pr(>Chisq)",
}


def _report(
    title: str,
    about: Iterable[Line],
    table: pd.DataFrame,
    headers: dict[str, str],
    notes: Sequence[str],
) -> Report:
    columns = {header: table[name] for name, header in headers.items() if name in table}
    return Report(
        Paragraph(title, heading=True),
        Paragraph(*about),
        anova_table(table.index, columns, notes=notes),
    )


def _models(descriptions: Sequence[str]) -> list[Line]:
    return [Line("Model {}: {}", number, text) for number, text in enumerate(descriptions, 1)]


def sequential_report(table: pd.DataFrame, response: str, notes: Sequence[str]) -> Report:
    """What each term of a least squares fit adds to those before it."""
    headers = {
        "df": "Df",
        "sum_sq": "Sum Sq",
        "mean_sq": "Mean Sq",
        "statistic": "F value",
        "p_value": "Pr(>F)",
    }
    about = [Line("Response: {}", response)]
    return _report("Analysis of Variance Table", about, table, headers, notes)


def nested_report(table: pd.DataFrame, models: Sequence[str], notes: Sequence[str]) -> Report:
    """The F test of each least squares fit against the one above."""
    headers = {
        "df_residual": "Res.Df",
        "rss": "RSS",
        "df": "Df",
        "sum_sq": "Sum of Sq",
        "statistic": "F",
        "p_value": "Pr(>F)",
    }
    return _report("Analysis of Variance Table", _models(models), table, headers, notes)


def likelihood_ratio_report(
    table: pd.DataFrame, models: Sequence[str], notes: Sequence[str]
) -> Report:
    """The likelihood-ratio test of each fit against the one above."""
    return _report("Likelihood-ratio tests", _models(models), table, _LIKELIHOOD_HEADERS, notes)


def deletion_report(table: pd.DataFrame, model: str, notes: Sequence[str]) -> Report:
    """The likelihood-ratio test of dropping each part of one fit."""
    about = [Line("Model: {}", model)]
    title = "Likelihood-ratio tests of each kernel, with all of its terms"
    return _report(title, about, table, _LIKELIHOOD_HEADERS, notes)


def not_nested(number: int) -> str:
    """The note for a model that has no test against the one above."""
    return f"Models {number - 1} and {number} are not nested, so there is no test. Use ipr.compare."


def refitted(model: str) -> str:
    """The note for a model whose interactions were given a parameter."""
    return f"{model} was refitted with interaction_unit='estimate', to test its interactions."
