"""Independent jobs on joblib, whose backend the caller may set: processes, or a Dask cluster."""

from collections.abc import Callable, Iterable
from numbers import Integral
from typing import TypeVar

from iprior.errors import OptionError, import_extra

JobT = TypeVar("JobT")
ResultT = TypeVar("ResultT")


def check_jobs(n_jobs: object) -> None:
    """Refuse what is not a number of workers, or more than one if joblib is missing."""
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise OptionError(
            f"n_jobs={n_jobs!r} is not allowed. Give a number of workers, or -1 for all."
        )
    if n_jobs != 1:
        import_extra("joblib", "parallel")


def run_jobs(work: Callable[[JobT], ResultT], jobs: Iterable[JobT], n_jobs: int) -> list[ResultT]:
    """Return `work` of each job, in order. A job that draws random numbers brings its own seed."""
    check_jobs(n_jobs)
    if n_jobs == 1:
        return [work(job) for job in jobs]
    joblib = import_extra("joblib", "parallel")
    return joblib.Parallel(n_jobs=int(n_jobs))(joblib.delayed(work)(job) for job in jobs)
