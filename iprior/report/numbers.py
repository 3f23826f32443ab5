"""Numbers to digits, by R's rules, except that nothing but zero is ever printed as zero."""

import math
import sys
from collections.abc import Iterable

EPSILON = sys.float_info.epsilon
STAR_CUTS = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))


def _special(value: float, missing: str) -> str:
    """Spell zero, NaN or an infinity."""
    if value == 0:
        return "0"
    return missing if math.isnan(value) else "Inf" if value > 0 else "-Inf"


def _ordinary(value: float) -> bool:
    return value != 0 and math.isfinite(value)


def _exponent(value: float) -> int:
    return math.floor(math.log10(abs(value)))


def together(values: Iterable[float], digits: int = 4, missing: str = "") -> list[str]:
    """Format a column in one layout that shows `digits` of each value, as R's ``format`` does.

    Fixed notation is used unless scientific notation is narrower.
    """
    numbers = [float(value) for value in values]
    figures, decimals, width = 1, 0, 1
    for value in filter(_ordinary, numbers):
        mantissa, exponent = f"{abs(value):.{digits - 1}e}".split("e")
        needed = len(mantissa.replace(".", "").rstrip("0"))
        figures = max(figures, needed)
        decimals = max(decimals, needed - int(exponent) - 1)
        width = max(width, max(int(exponent) + 1, 1) + (value < 0))
    fixed_width = width + decimals + (decimals > 0)
    scientific_width = any(value < 0 for value in numbers) + figures + (figures > 1) + 4
    layout = f".{decimals}f" if fixed_width <= scientific_width else f".{figures - 1}e"
    return [format(v, layout) if _ordinary(v) else _special(v, missing) for v in numbers]


def shortest(value: float, digits: int = 4, missing: str = "NA") -> str:
    """Round to `digits` significant digits, and drop trailing zeros."""
    return together([float(f"{value:.{digits}g}")], digits, missing)[0]


def significant(value: float, digits: int = 4, missing: str = "") -> str:
    """Show `digits` significant digits, trailing zeros included, and every digit before the point.

    Values under 1e-4 or from 1e7 up are scientific.
    """
    if not _ordinary(value):
        return _special(value, missing)
    scientific = f"{value:.{digits - 1}e}"
    exponent = int(scientific.split("e")[1])
    return f"{value:.{max(digits - exponent - 1, 0)}f}" if -4 <= exponent < 7 else scientific


def fixed(value: float, decimals: int = 2, missing: str = "") -> str:
    """Show `decimals` places; a value too small or too large for that keeps significant digits."""
    if not _ordinary(value):
        return _special(value, missing)
    if round(value, decimals) == 0:
        return significant(value, 2)
    return f"{value:.{decimals}f}" if abs(value) < 1e15 else significant(value)


def rounded_together(
    values: Iterable[float], decimals: int, digits: int, missing: str = ""
) -> list[str]:
    """Round to `decimals` places, then format together. A value that would vanish is kept."""
    numbers = [float(value) for value in values]
    rounded = [round(value, decimals) for value in numbers]
    cells = together(rounded, digits, missing)
    return [
        significant(value, 2) if short == 0 else cell
        for value, short, cell in zip(numbers, rounded, cells, strict=True)
    ]


def on_one_scale(values: Iterable[float], digits: int, spare: int = 0) -> list[str]:
    """Format to the precision of the largest value, as R's ``zapsmall`` at `digits + spare`.

    For values that come from one subtraction, where the tiniest are rounding error.
    """
    numbers = [float(value) for value in values]
    largest = max(map(abs, filter(_ordinary, numbers)), default=1.0)
    decimals = max(0, math.floor(digits + spare - math.log10(largest) + 0.5))
    cleaned = [0.0 if abs(value) < 16 * EPSILON * largest else value for value in numbers]
    return rounded_together(cleaned, decimals, digits)


def estimates(values: Iterable[float], digits: int = 4, missing: str = "NA") -> list[str]:
    """Format estimates and their standard errors in one layout, as R's ``printCoefmat`` does."""
    numbers = [float(value) for value in values]
    smallest = min(map(abs, filter(_ordinary, numbers)), default=1.0)
    return rounded_together(numbers, max(1, digits - 1 - _exponent(smallest)), digits, missing)


def p_values(values: Iterable[float], digits: int = 3, missing: str = "") -> list[str]:
    """Format probabilities as R's ``format.pval`` does: those under 2.2e-16 become a bound."""
    numbers = [float(value) for value in values]
    smallest_fixed = 1e-4 if digits > 1 else 1e-3
    large = [p for p in numbers if p >= smallest_fixed]
    small = [p for p in numbers if EPSILON <= p < smallest_fixed]
    cells = dict(zip(large + small, together(large, digits) + together(small, digits), strict=True))
    bound_digits = max(1, digits - 2)
    width = max(map(len, cells.values()), default=0)
    if cells and bound_digits > 1 and bound_digits + 6 > width:
        bound_digits = max(1, width - 7)
    space = "" if bound_digits == 1 and width <= 6 else " "
    bound = f"<{space}{shortest(EPSILON, bound_digits)}"
    return [missing if math.isnan(p) else cells.get(p, bound) for p in numbers]


def stars(p_value: float) -> str:
    """Return R's significance code for `p_value`."""
    return next((code for cut, code in STAR_CUTS if p_value <= cut), "")
