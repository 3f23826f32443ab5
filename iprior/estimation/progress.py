"""A counter for fits that take long."""

import sys
import time
from importlib.util import find_spec
from typing import Any, Self

from iprior.errors import import_extra

PATIENCE = 2.0  # seconds before anything is shown


class Progress:
    """Counts likelihood evaluations on standard error.

    With `show=None` it appears after a wait, in a terminal or a notebook that has tqdm.
    """

    def __init__(self, show: bool | None) -> None:
        self._count, self._bar = 0, None
        self._due = time.monotonic() + PATIENCE if show is None else 0 if show else float("inf")
        self._forced = bool(show)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar, self._due = None, float("inf")

    def __call__(self, evaluations: int) -> None:
        self._count += evaluations
        if self._bar is not None:
            self._bar.update(evaluations)
        elif time.monotonic() >= self._due:
            self._due = float("inf")
            watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
            if self._forced or (watched and find_spec("tqdm")):
                bar = import_extra("tqdm", "progress").tqdm
                self._bar = bar(
                    desc="Fitting", unit=" evaluations", initial=self._count, leave=False
                )
