"""The one model of a printed result, which every format renders.

A `Report` is a sequence of paragraphs and tables. They hold plain text, which only the renderers
escape, and know which pieces of it are numbers.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Integral
from os import PathLike
from pathlib import Path
from string import Formatter
from types import ModuleType
from typing import Any, Literal, Self

from iprior.errors import OptionError
from iprior.report import numbers
from iprior.report.render import html, latex, markdown, text

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")


def one_line(label: object) -> str:
    """Return `label` as text without line breaks or control codes, which would break a row."""
    return _CONTROL.sub(" ", str(label))


@dataclass(frozen=True)
class Column:
    """A header and its cells. The class methods make the cells from raw values.

    `kind` is ``"text"``, ``"stars"``, ``"number"`` (lined up on the decimal point) or ``"flush"``
    (numbers that plain text sets flush right, as R does). In the class methods, NaN is blank.
    """

    header: str
    cells: tuple[str, ...]
    kind: Literal["text", "number", "flush", "stars"] = "number"

    @classmethod
    def text(cls, header: object, values: Iterable[object]) -> Self:
        """Words, set flush left."""
        return cls(one_line(header), tuple(map(one_line, values)), "text")

    @classmethod
    def significant(cls, header: object, values: Iterable[float], digits: int = 4) -> Self:
        """Each value to its own significant digits: for quantities in the data's units."""
        return cls(one_line(header), tuple(numbers.significant(v, digits) for v in values))

    @classmethod
    def fixed(cls, header: object, values: Iterable[float], decimals: int = 2) -> Self:
        """A number of decimal places: for quantities without units, and (with 0) for counts."""
        return cls(one_line(header), tuple(numbers.fixed(v, decimals) for v in values))

    @classmethod
    def together(cls, header: object, values: Iterable[float], digits: int = 4) -> Self:
        """One layout for the whole column, as R prints a matrix."""
        return cls(one_line(header), tuple(numbers.together(values, digits)), "flush")

    @property
    def is_numeric(self) -> bool:
        return self.kind in ("number", "flush")


@dataclass(frozen=True, init=False)
class Line:
    """A sentence with raw values in it: ``Line("AIC: {:.2f} on {} rows", aic, n)``.

    ``{}`` takes text, an integer, or a float to four significant digits. ``{:.2f}`` gives decimal
    places, ``{:.3g}`` significant digits and ``{:p}`` a p-value. Users' text goes in `values`.
    """

    template: str
    values: tuple[Any, ...]

    def __init__(self, template: str, *values: Any) -> None:
        object.__setattr__(self, "template", template)
        object.__setattr__(self, "values", values)

    def pieces(self) -> Iterator[tuple[str, bool]]:
        """Yield each stretch of the sentence, and whether it is a number."""
        values = iter(self.values)
        for literal, field, layout, _ in Formatter().parse(self.template):
            yield literal, False
            if field is not None:
                value = next(values)
                is_text = isinstance(value, str)
                yield one_line(value) if is_text else _number(value, layout or ""), not is_text


def _number(value: float, layout: str) -> str:
    if layout == "p":
        return numbers.p_values([value], 4, "NA")[0]
    if layout.endswith("f"):
        return numbers.fixed(value, int(layout[1:-1]), "NA")
    if layout or isinstance(value, Integral):
        return format(value, layout)
    return numbers.shortest(value)


def _lines(lines: Iterable[Line | str | None]) -> tuple[Line, ...]:
    return tuple(Line("{}", line) if isinstance(line, str) else line for line in lines if line)


@dataclass(frozen=True, init=False)
class Paragraph:
    """Lines that stay together. A str is taken literally, and None is skipped.

    With ``heading=True`` the first line is bold, in the formats that have bold.
    """

    lines: tuple[Line, ...]
    heading: bool

    def __init__(self, *lines: Line | str | None, heading: bool = False) -> None:
        object.__setattr__(self, "lines", _lines(lines))
        object.__setattr__(self, "heading", heading)


@dataclass(frozen=True, init=False)
class Table:
    """Columns of equal length, after an optional column of row `labels`.

    `title` is a line above the table; `caption` is a numbered one, which makes LaTeX float it.
    A rule is drawn above each row in `rules`. A column of stars brings its legend. `gap` is the
    number of spaces between columns in plain text.
    """

    columns: tuple[Column, ...]
    title: str
    caption: str
    notes: tuple[Line, ...]
    rules: tuple[int, ...]
    gap: int

    def __init__(
        self,
        columns: Iterable[Column],
        labels: Iterable[object] | None = None,
        *,
        title: str = "",
        caption: str = "",
        notes: Iterable[Line | str | None] = (),
        rules: Iterable[int] = (),
        gap: int = 2,
    ) -> None:
        stub = () if labels is None else (Column.text("", labels),)
        object.__setattr__(self, "columns", (*stub, *columns))
        object.__setattr__(self, "title", one_line(title))
        object.__setattr__(self, "caption", one_line(caption))
        object.__setattr__(self, "notes", _lines(notes))
        object.__setattr__(self, "rules", tuple(rules))
        object.__setattr__(self, "gap", gap)

    @property
    def has_stars(self) -> bool:
        return any(column.kind == "stars" for column in self.columns)


@dataclass(frozen=True, init=False, repr=False)
class Report:
    """A summary or table that prints as text, shows as HTML in a notebook, and can be saved.

    Examples
    --------
    >>> report = Report(Table([Column.significant("Mean", [1234.56, 0.012])], ["a", "b"]))
    >>> report
          Mean
    a  1235
    b     0.01200
    >>> print(report.to_markdown())
    |    |       Mean |
    |:---|-----------:|
    | a  | 1235       |
    | b  |    0.01200 |
    """

    blocks: tuple[Paragraph | Table, ...]

    def __init__(self, *blocks: Paragraph | Table | None) -> None:
        kept = (b for b in blocks if b is not None and (isinstance(b, Table) or b.lines))
        object.__setattr__(self, "blocks", tuple(kept))

    def _render(self, renderer: ModuleType) -> str:
        return "\n\n".join(
            renderer.table(block) if isinstance(block, Table) else renderer.paragraph(block)
            for block in self.blocks
        )

    def to_text(self) -> str:
        """Return the plain text that `print` shows."""
        return self._render(text)

    def to_markdown(self) -> str:
        """Return Markdown with pipe tables."""
        return self._render(markdown)

    def to_latex(self, *, standalone: bool = False) -> str:
        """Return LaTeX that needs only ``booktabs``; a whole document if `standalone`."""
        body = self._render(latex)
        return latex.document(body) if standalone else body

    def to_html(self, *, standalone: bool = False) -> str:
        """Return an HTML fragment with its styles; a whole page if `standalone`."""
        body = html.fragment(self._render(html))
        return html.document(body) if standalone else body

    def save(self, path: str | PathLike[str]) -> None:
        r"""Write a UTF-8 file: ``.txt``, ``.md``, ``.tex`` (to ``\input``) or ``.html``."""
        if not isinstance(path, str | PathLike):
            raise OptionError(f"path must be a file name, such as 'table.tex'; got {path!r}.")
        target = Path(path).expanduser()
        writers = {
            ".txt": self.to_text,
            ".md": self.to_markdown,
            ".tex": self.to_latex,
            ".html": lambda: self.to_html(standalone=True),
        }
        write = writers.get(target.suffix.lower())
        if write is None:
            raise OptionError(
                f"Cannot tell the format of {target.name!r}. "
                f"End the name with one of {', '.join(writers)}."
            )
        target.write_text(write() + "\n", encoding="utf-8")

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return self.to_html()
