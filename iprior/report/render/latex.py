"""LaTeX for pdflatex, needing no package but booktabs."""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from iprior.report.render.cells import (
    SCIENTIFIC,
    STAR_LEGEND,
    at_point,
    lay_out,
    right_padding,
    typeset_width,
)

if TYPE_CHECKING:
    from iprior.report.table import Column, Line, Paragraph, Table

_ROWS_PER_PAGE = 40
# The digits that fit in each size: across an article's text, and then across 6.5 inches.
_ACROSS_TEXT = 80
_TIGHT = r"\setlength{\tabcolsep}{4pt}"
_SIZES = {
    65: "",
    74: r"\small" + _TIGHT,
    108: r"\footnotesize" + _TIGHT,
    116: r"\scriptsize" + _TIGHT,
}

_GREEK = (
    r"\alpha \beta \gamma \delta \varepsilon \zeta \eta \theta \iota \kappa \lambda \mu \nu \xi o "
    r"\pi \rho \varsigma \sigma \tau \upsilon \varphi \chi \psi \omega "
    r"\mathrm{A} \mathrm{B} \Gamma \Delta \mathrm{E} \mathrm{Z} \mathrm{H} \Theta \mathrm{I} "
    r"\mathrm{K} \Lambda \mathrm{M} \mathrm{N} \Xi \mathrm{O} \Pi \mathrm{P} \Sigma \mathrm{T} "
    r"\Upsilon \Phi \mathrm{X} \Psi \Omega"
)
_SYMBOLS = (
    r"- \leq \geq \neq \approx \infty \pm \times \cdot \surd \sum \partial \in \mu \phi \epsilon"
)
_MATH = {
    **dict(zip("αβγδεζηθικλμνξοπρςστυφχψωΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩ", _GREEK.split(), strict=True)),
    **dict(zip("−≤≥≠≈∞±×·√∑∂∈µϕϵ", _SYMBOLS.split(), strict=True)),
    **{
        raised: f"^{{{plain}}}"
        for raised, plain in zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "0123456789+-", strict=True)
    },
    **{low: f"_{{{plain}}}" for low, plain in zip("₀₁₂₃₄₅₆₇₈₉", "0123456789", strict=True)},
    "†": r"^\dagger",
    "~": r"{\sim}",
}
_ESCAPES = str.maketrans(
    {
        **{character: rf"\ensuremath{{{{}}{code}}}" for character, code in _MATH.items()},
        **{character: "\\" + character for character in "&%$#_{}"},
        # At the start of a row these would be read as options of the \\ or rule above.
        **{character: f"{{{character}}}" for character in "[]*"},
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "\t": " ",
    }
)


def escape(text: str) -> str:
    escaped = unicodedata.normalize("NFC", text).translate(_ESCAPES)
    return re.sub(r"([-,'])(?=\1)", r"\1{}", escaped)


def _number(cell: str) -> str:
    cell = cell.strip()
    if cell in ("", "NA"):
        return cell
    cell = SCIENTIFIC.sub(r"{\\times}10^{\1\2}", cell.replace("Inf", r"\infty"))
    cell = re.sub(r"\*+$", r"{}^{\g<0>}", cell).replace("<", "{<}")
    return f"${cell}$"


def _line(line: Line) -> str:
    return "".join(_number(p) if is_number else escape(p) for p, is_number in line.pieces()).strip()


def _cells(column: Column) -> list[str]:
    """The header and the cells of a column."""
    header = escape(column.header)
    if column.kind == "stars":
        raised = (f"$^{{{code}}}$" if code else "" for code in column.cells)
        return [header, *(code.replace(".", r"\dagger") for code in raised)]
    if column.kind == "text":
        return [header, *map(escape, column.cells)]
    padding = right_padding(column.cells, typeset_width)
    if any(padding):
        header = rf"\multicolumn{{1}}{{c}}{{{header}}}"
    return [header] + [
        _number(cell) + (rf"\hspace*{{{digits / 2:.2f}em}}" if digits else "")
        for cell, digits in zip(column.cells, padding, strict=True)
    ]


def paragraph(block: Paragraph) -> str:
    first, *rest = map(_line, block.lines)
    lines = [rf"\textbf{{{first}}}" if block.heading else first, *rest]
    return "\\begin{flushleft}\n" + " \\\\\n".join(filter(None, lines)) + "\n\\end{flushleft}"


def _text_width(text: str) -> float:
    return sum(
        1.55 if c.isupper() or c in "mw<>%&" else 0.7 if c in "filrt .,:()[]|" else 1.05
        for c in text
    )


def _width(column: Column) -> float:
    """Estimate the width of a column and its margins, in digits."""
    if column.is_numeric and column.cells:
        heads, tails = zip(*map(at_point, column.cells), strict=True)
        cells = max(map(typeset_width, heads)) + max(map(typeset_width, tails))
    else:
        cells = max(map(_text_width, column.cells), default=0)
    return 2 + max(cells, _text_width(column.header))


def _across(columns: Sequence[Column]) -> list[list[Column]]:
    """Divide the columns into parts that fit across a page, each with the first column."""
    stub, *rest = columns
    parts = [[stub]]
    for column in rest:
        is_full = sum(map(_width, [*parts[-1], column])) > max(_SIZES)
        if is_full and len(parts[-1]) > 1 and column.kind != "stars":
            parts.append([stub])
        parts[-1].append(column)
    return parts


def _tabulars(
    columns: Sequence[Column], rules: Sequence[int], is_part: bool
) -> Iterator[list[str]]:
    """Yield a tabular, with the header, for each page of rows."""
    flush_right = [column.is_numeric for column in columns]
    header, *rows = lay_out(list(map(_cells, columns)), flush_right, ("", " & ", r" \\"))
    if is_part:  # leave out the rows that only other parts fill
        kept = [i for i in range(len(rows)) if any(c.cells[i].strip() for c in columns[1:])]
        rows, rules = [rows[i] for i in kept], [bisect_left(kept, rule) for rule in rules]
    for position in set(rules):
        if position % _ROWS_PER_PAGE and position < len(rows):
            rows[position] = "\\midrule\n" + rows[position]
    layout = "".join({"text": "l", "stars": r"@{\ }l"}.get(c.kind, "r") for c in columns)
    top = [rf"\begin{{tabular}}{{{layout}}}", r"\toprule", header, r"\midrule"]
    for start in range(0, max(len(rows), 1), _ROWS_PER_PAGE):
        yield [*top, *rows[start : start + _ROWS_PER_PAGE], r"\bottomrule", r"\end{tabular}"]


def table(block: Table) -> str:
    """A tabular cannot break, so a table larger than a page becomes several."""
    parts = _across(block.columns)
    width = max(sum(map(_width, part)) for part in parts)
    tabulars = [each for part in parts for each in _tabulars(part, block.rules, len(parts) > 1)]
    notes = [escape(STAR_LEGEND)] * block.has_stars + [_line(note) for note in block.notes]
    return "\n\n".join(
        _placed(block, _boxed(tabular, notes * (place == len(tabulars)), width), place == 1)
        for place, tabular in enumerate(tabulars, 1)
    )


def _boxed(tabular: list[str], notes: list[str], width: float) -> list[str]:
    """Size a tabular, with its notes below it and no wider. A wide one may enter both margins."""
    size = _SIZES[min((limit for limit in _SIZES if width <= limit), default=max(_SIZES))]
    saved, body = [], tabular
    if notes:
        saved = [r"\sbox0{%", *tabular[:-1], tabular[-1] + "}"]
        body = [r"\begin{minipage}{\wd0}", r"\usebox0\par\smallskip\footnotesize\raggedright"]
        body += [" \\par\n".join(notes), r"\end{minipage}"]
    if width > _ACROSS_TEXT:
        body = [r"\centerline{%", *body[:-1], body[-1] + "}"]
    return [size, *saved, *body]


def _placed(block: Table, body: list[str], is_first: bool) -> str:
    """Put a part of a table on the page, under its caption and title."""
    if block.caption:
        above = [r"\begin{table}[htbp]", r"\centering"]
        above += [rf"\caption{{{escape(block.caption)}}}\smallskip"] * is_first
    else:
        above = [r"\begin{flushleft}"]
    if block.title and is_first:
        above.append(rf"{escape(block.title)}\par\nopagebreak\smallskip")
    if not is_first:
        label = r"\tablename~\thetable, continued" if block.caption else "Continued"
        above.append(rf"\textit{{{label}}}\par\nopagebreak\smallskip")
    end = r"\end{table}" if block.caption else r"\end{flushleft}"
    return "\n".join(filter(None, [*above, *body, end]))


def document(body: str) -> str:
    preamble = [r"\documentclass{article}", r"\usepackage{booktabs}", r"\pagestyle{empty}"]
    return "\n".join([*preamble, r"\begin{document}", body, r"\end{document}"])
