"""The part of a summary that describes an error structure."""

from iprior.estimation.error_model import ErrorEstimates
from iprior.report.table import Column, Paragraph, Table

_HEADERS = ("Estimate", "Std. Error", "2.5 %", "97.5 %")


def error_block(errors: ErrorEstimates | None) -> Table | Paragraph | None:
    """The structure's name and, if it has any, its estimated parameters."""
    if errors is None or not errors.model.label:
        return None
    title = f"Errors: {errors.model.label}"
    if not errors.n_params:
        return Paragraph(title)
    names, values = errors.table()
    note = "An estimate is at the end of its range." if errors.on_bound else None
    return Table(map(Column.significant, _HEADERS, values.T), names, title=title, notes=[note])
