"""The exceptions and warnings of the package, and the checks that every entry point shares."""

import importlib
import sys
import warnings
from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path
from types import ModuleType

_PACKAGE = str(Path(__file__).parent)


class IpriorError(ValueError):
    """Bad input. The message names the cause and the remedy.

    Examples
    --------
    >>> import iprior as ipr
    >>> try:
    ...     ipr.fit("accel ~ fbm(time)", data=ipr.datasets.load("mcycle"))
    ... except ipr.IpriorError as error:
    ...     print("times" in str(error))
    True
    """


class FormulaError(IpriorError):
    """The formula cannot be read, or asks for something that the model does not have."""


class DataError(IpriorError):
    """The data cannot be used as they are."""


class OptionError(IpriorError):
    """An argument has a value that is not allowed."""


class TooLargeError(IpriorError):
    """The job is past a stated limit of size."""


class MissingExtraError(IpriorError, ImportError):
    """A feature needs a library that is not installed."""


class IpriorWarning(UserWarning):
    """A result is valid but needs the user's attention."""


class ConvergenceWarning(IpriorWarning):
    """An iteration stopped before it met its tolerance."""


def warn(message: str, category: type[Warning] = IpriorWarning) -> None:
    """Warn, pointing at the first caller outside the package."""
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def suggest(name: object, known: Collection[object]) -> str:
    """Return " Did you mean 'x'?" for the nearest known name, or "" when none is near."""
    by_key = {str(option).strip().casefold(): option for option in known}
    near = get_close_matches(str(name).strip().casefold(), by_key, n=1)
    return f" Did you mean {by_key[near[0]]!r}?" if near else ""


def check_choice(argument: str, value: object, choices: Collection[str]) -> None:
    """Refuse a `value` of `argument` that is not one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        allowed = ", ".join(map(repr, choices))
        raise OptionError(
            f"{argument}={value!r} is not known.{suggest(value, choices)} Use one of {allowed}."
        )


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional library, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs {error.name}, which is not installed. "
            f'In the iprior checkout, run: pip install ".[{extra}]"'
        ) from error
