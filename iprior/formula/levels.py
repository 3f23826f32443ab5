"""A factor's levels: those to keep, those that are not labels at all, and those in new data."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from iprior.arrays import Categorical
from iprior.errors import DataError, suggest, warn
from iprior.formula.columns import reordered

_WHOLE = re.compile(r"-?[0-9]+")
_FLOAT = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_DIGITS = r"(?:\d[\d.,'’_\s]*|[.,]\d+)(?:[eE][-+]?\d+)?"
_NUMBER = re.compile(rf"\s*['(]?[-+−–]?[$€£¥]?\s*[-−]?{_DIGITS}\s*[%$€£¥]?\)?\s*")
_QUANTITY = re.compile(rf"\s*[-+−]?{_DIGITS}\s*[^\d\s]{{1,6}}\s*")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"""\s*(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{2,4}}|(?:19|20)\d\d-(?:0\d|1[012])
    |\d\d?[-\s]{_MONTH}[-\s,]+\d{{2,4}}|{_MONTH}\s\d\d?,?\s\d{{4}}|\d\d?:\d\d:\d\d)(?:[T\s].*)?""",
    re.VERBOSE | re.IGNORECASE,
)
# "5 mg" and "10 mg" are fair labels; this many of them are a measurement.
_MANY_QUANTITIES = 20
_LONGEST_NUMBER = 40
_INSPECTED = 1000


def listing(values: Iterable[Any], most: int = 5) -> str:
    shown = list(values)
    return ", ".join(map(repr, shown[:most])) + (", ..." if len(shown) > most else "")


def without_unused(labels: Categorical) -> Categorical:
    used = np.flatnonzero(np.bincount(labels.codes, minlength=len(labels.levels)))
    return labels if len(used) == len(labels.levels) else reordered(labels, used)


def refuse_misread(label: str, text: Categorical) -> None:
    """Refuse text that holds numbers, dates or row names, which nobody means as a factor.

    Give `text` with its unused levels: a stray word makes numbers text even if its row is dropped.
    """
    levels = text.levels
    sample = [level[:_LONGEST_NUMBER] for level in levels[:: len(levels) // _INSPECTED + 1]]
    instead = f"or write factor({label}) if its values are labels."
    dates = [level for level in sample if _DATE.fullmatch(level)]
    if 2 * len(dates) > len(sample):
        raise DataError(
            f"{label} holds dates as text, such as {dates[0]!r}. "
            f"Convert it with pandas.to_datetime, {instead}"
        )
    numbers = [level for level in sample if _NUMBER.fullmatch(level)]
    quantities = [level for level in sample if _QUANTITY.fullmatch(level)]
    measured = len(quantities) >= _MANY_QUANTITIES and any(
        re.search(r"\d[.,]\d", q) for q in quantities
    )
    if 2 * len(numbers) > len(sample) or measured:
        odd = [level for level in levels if not _WHOLE.fullmatch(level)]
        if odd:
            culprit = least_numeric(odd)
            raise DataError(
                f"{label} holds numbers as text, such as {culprit!r}. Convert it to numbers (see "
                f"decimal=, thousands= and na_values= of pandas.read_csv), {instead}"
            )
    if len(levels) >= len(text.codes) > 2 and np.bincount(text.codes).max() == 1:
        raise DataError(
            f"{label} is text that differs in every row, such as {levels[0]!r}. "
            f"Leave it out, convert it to numbers, {instead}"
        )


def least_numeric(levels: Sequence[Any]) -> Any:
    """Return the label to show as the reason why a column is not numbers."""
    return next((level for level in levels if not _FLOAT.fullmatch(str(level))), levels[0])


def warn_of_lookalikes(label: str, levels: tuple[Any, ...]) -> None:
    alike = defaultdict(list)
    for level in levels:
        if isinstance(level, str):
            plain = unicodedata.normalize("NFKC", level).casefold()
            alike["".join(filter(str.isprintable, plain)).replace(" ", "")].append(level)
    groups = [listing(group) for group in alike.values() if len(group) > 1]
    if groups:
        warn(
            f"{label} has levels that differ only in case, spaces or encoding: "
            f"{'; '.join(groups[:5])}. They are kept apart. If they are the same, clean the column."
        )


def recoded(label: str, new: Categorical, levels: tuple[Any, ...], allow_new: bool) -> Categorical:
    """Code `new` by the fit's `levels`, with -1 for an unseen level if that is allowed."""
    known = {level: code for code, level in enumerate(levels)}
    new = without_unused(new)
    unseen = [level for level in new.levels if level not in known]
    # 308 for "308" is a slip of type, not a new group.
    mistyped = unseen and {isinstance(level, str) for level in unseen}.isdisjoint(
        {isinstance(level, str) for level in levels}
    )
    if mistyped or (unseen and not allow_new):
        remedy = "Give them in the same type." if mistyped else "Use those, or drop these rows."
        raise DataError(
            f"{label} has levels that the fit has not seen: {listing(unseen)}."
            f"{suggest(unseen[0], levels[:_INSPECTED])} Its levels are {listing(levels)}. {remedy}"
        )
    codes = np.array([known.get(level, -1) for level in new.levels], dtype=np.intp)
    return Categorical(codes[new.codes], levels)
