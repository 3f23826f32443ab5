"""The time to import the package, beside that of its required dependencies."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial

from benchmarks.harness import Result, best_of, show

DEPENDENCIES = (
    "import cloudpickle, formulaic, narwhals, numpy, pandas, scipy, "
    "tabulate, threadpoolctl, wcwidth"
)


def seconds(code: str) -> float:
    return best_of(partial(subprocess.run, [sys.executable, "-c", code], check=True), runs=9)[0]


def run() -> Iterator[Result]:
    peer = seconds(DEPENDENCIES)
    yield Result("import iprior", seconds("import iprior"), "dependencies", peer, 1 / 1.15)
    loaded = seconds("from iprior import *")
    yield Result("from iprior import *", loaded, "dependencies", peer, None, "loads every model")


def main() -> None:
    show(run())
