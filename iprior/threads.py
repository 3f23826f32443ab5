"""Keeping numpy's and scipy's BLAS from fighting over the cores.

Their wheels each bring a pool of threads, which spin for a while after a call. A loop that goes
from one library to the other on matrices of middling size then runs several times slower.
"""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

WORTH_THREADS = 800  # the order of a matrix whose factorisation outlasts the spinning


@cache
def _pools() -> Any:
    return ThreadpoolController().select(user_api="blas")


def calm(order: float) -> AbstractContextManager[Any]:
    """Return a context for scipy's linear algebra: on one thread, unless the matrix is large."""
    return _pools().limit(limits=1) if order < WORTH_THREADS else nullcontext()
