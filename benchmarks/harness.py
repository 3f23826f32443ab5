"""What the benchmarks share: timing in Python and in R, and one table of ratios."""

import subprocess
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd
from tabulate import tabulate

T = TypeVar("T")


@dataclass(frozen=True)
class Result:
    """One job. `target` is the least acceptable value of peer seconds / our seconds."""

    job: str
    ours: float
    peer_name: str
    peer: float
    target: float | None
    remark: str = ""


def timed(call: Callable[[], T]) -> tuple[float, T]:
    """Return the wall-clock seconds that `call` takes, and its value."""
    start = time.perf_counter()
    value = call()
    return time.perf_counter() - start, value


def peak_bytes(call: Callable[[], object]) -> int:
    """Return the most memory that `call` holds at once, arrays included."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def best_of(call: Callable[[], T], runs: int = 3) -> tuple[float, T]:
    """Return the shortest of `runs` wall-clock times, and the last value."""
    times = []
    for _ in range(runs):
        seconds, value = timed(call)
        times.append(seconds)
    return min(times), value


def best_in_r(
    library: str, call: str, data: pd.DataFrame, runs: int = 3
) -> tuple[float, np.ndarray]:
    """Time R's `call` on the data frame `d`; return the best time and the fitted values."""
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(Path(folder, "d.csv"), index=False)
        script = f"""
            suppressMessages({{library({library}); library(splines)}})
            d <- read.csv("d.csv", stringsAsFactors = TRUE)
            best <- Inf
            for (run in 1:{runs}) {{
              start <- Sys.time()
              fit <- suppressMessages(suppressWarnings({call}))
              best <- min(best, as.numeric(Sys.time() - start, units = "secs"))
            }}
            writeBin(c(best, as.numeric(fitted(fit))), "out.bin")
        """
        Path(folder, "job.R").write_text(script)
        subprocess.run(["Rscript", "job.R"], cwd=folder, check=True)
        out = np.fromfile(Path(folder, "out.bin"))
    return float(out[0]), out[1:]


def show(results: Iterable[Result]) -> None:
    """Print the ratios side by side, as a Markdown table."""
    rows = [
        [
            r.job,
            f"{r.ours:.3g}",
            r.peer_name,
            f"{r.peer:.3g}",
            f"{r.peer / r.ours:.2f}",
            "" if r.target is None else f"{r.target:.2g}",
            "" if r.target is None else "yes" if r.peer / r.ours >= r.target else "NO",
            r.remark,
        ]
        for r in results
    ]
    headers = ["Job", "iprior (s)", "Peer", "Peer (s)", "Ratio", "Target", "Met", "Remark"]
    print(tabulate(rows, headers, tablefmt="github", disable_numparse=True), flush=True)
