"""A DataFrame of results that prints as a finished table."""

from collections.abc import Callable
from os import PathLike
from typing import Any, ClassVar

import pandas as pd

from iprior.errors import OptionError
from iprior.report.table import Report


class PrintedFrame(pd.DataFrame):
    """Unrounded numbers that print, render and save as a report.

    Whatever is made from it is a plain DataFrame, and once edited in place it prints as one.

    Examples
    --------
    >>> import iprior as ipr
    >>> table = ipr.anova(ipr.lm("mpg ~ wt", data=ipr.datasets.load("mtcars")))
    >>> table["df"].tolist(), "toprule" in table.to_latex()
    ([1, 30], True)
    """

    _metadata: ClassVar[list[str]] = ["_original", "_report"]

    @classmethod
    def of(cls, table: pd.DataFrame, report: Report) -> "PrintedFrame":
        frame = cls(table, copy=True)
        frame._original, frame._report = table.copy(), report
        return frame

    @property
    def _constructor(self) -> Callable[..., pd.DataFrame]:
        return pd.DataFrame

    @property
    def _unedited(self) -> bool:
        return self.equals(self._original)

    def summary(self) -> Report:
        """Return the table as a report."""
        if not self._unedited:
            raise OptionError(
                "This table has been edited, so its report is out of date. "
                "Use pandas' own writers, or make the table again."
            )
        return self._report

    def save(self, path: str | PathLike[str]) -> None:
        """Write the report to a ``.txt``, ``.md``, ``.tex`` or ``.html`` file."""
        self.summary().save(path)

    def _render(self, method: str, /, *arguments: Any, **options: Any) -> Any:
        """Use the report's `method`, unless the call has arguments that only pandas knows."""
        ours = self._unedited and not arguments and options.keys() <= {"standalone"}
        target = self._report if ours else pd.DataFrame(self)
        return getattr(target, method)(*arguments, **options)

    def to_markdown(self, *arguments: Any, **options: Any) -> Any:
        """Return the report as Markdown. With pandas' arguments, this is pandas' method."""
        return self._render("to_markdown", *arguments, **options)

    def to_latex(self, *arguments: Any, **options: Any) -> Any:
        """Return the report as LaTeX. With pandas' arguments, this is pandas' method."""
        return self._render("to_latex", *arguments, **options)

    def to_html(self, *arguments: Any, **options: Any) -> Any:
        """Return the report as HTML. With pandas' arguments, this is pandas' method."""
        return self._render("to_html", *arguments, **options)

    def __repr__(self) -> str:
        return self._render("__repr__")

    def _repr_html_(self) -> str:
        return self._render("_repr_html_")
