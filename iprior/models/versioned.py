"""Pickles that only the version that wrote them will load."""

from typing import Any

from iprior import __version__
from iprior.errors import IpriorError


class Versioned:
    """A fit's insides change between versions, so an old pickle could give wrong numbers."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _blank, (type(self), __version__), self.__getstate__()


def _blank(cls: type, version: str) -> Any:
    if version != __version__:
        raise IpriorError(
            f"This fit was saved by iprior {version}, and this is iprior {__version__}. "
            f"Fit the model again, or load it with version {version}."
        )
    return object.__new__(cls)
