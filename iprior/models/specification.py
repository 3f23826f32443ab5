"""What was asked for, kept so that it can be fitted again: to other rows, or with other terms."""

from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Generic, Self, TypeVar

from iprior.arrays import Array
from iprior.errors import OptionError
from iprior.formula import Formula, Source, parse
from iprior.models.arguments import check_options

FitT = TypeVar("FitT")


@dataclass(frozen=True, eq=False)
class Specification(Generic[FitT]):
    """A model that is not yet fitted. `options` holds every option that `estimator` takes."""

    estimator: Callable[["Specification[Any]"], FitT]
    formula: Formula
    source: Source
    options: Mapping[str, Any]

    def fit(self) -> FitT:
        return self.estimator(self)

    def with_terms(self, terms: Iterable[tuple[str, ...]]) -> Self:
        return replace(self, formula=self.formula.with_terms(tuple(terms)))

    def on_rows(self, positions: Array) -> Self:
        """Keep the rows at `positions`, which count in the original data."""
        return replace(self, source=self.source.take(positions))

    def with_options(self, /, **options: Any) -> Self:
        """Change some options. The estimator checks their values."""
        check_options(options, self.options)
        return replace(self, options={**self.options, **_private(options)})

    def revised(self, formula: str | None, data: Any) -> Self:
        """Take another formula, in which ``.`` is the old side, or other data, or both."""
        source = self.source if data is None else Source.of(data)
        parsed = self.formula if formula is None else parse(formula, source, self.formula)
        return replace(self, formula=parsed, source=source)


def _private(options: Mapping[str, Any]) -> dict[str, Any]:
    """A refit must not see what the caller has since done to an array of weights."""
    try:
        return deepcopy(dict(options))
    except TypeError as error:
        raise OptionError(
            f"An option cannot be kept for refitting ({error}). Give a list or an array."
        ) from None


def specify(
    estimator: Callable[[Specification[Any]], FitT], formula: Any, data: Any, /, **options: Any
) -> Specification[FitT]:
    """Snapshot `data`, parse `formula`, and keep them with all of the estimator's `options`.

    An entry point collects misspelt options in ``**unknown``, and has them refused by
    ``specify(...).with_options(**unknown).fit()``.
    """
    source = Source.of(data)
    parsed = formula if isinstance(formula, Formula) else parse(formula, source)
    return Specification(estimator, parsed, source, _private(options))
