"""Run the benchmarks named, or all of them: python -m benchmarks [NAME ...]."""

import argparse
from importlib import import_module

NAMES = (
    *("speed", "classical", "categorical", "sampling", "front_end", "startup", "growth", "calls"),
    *("approximation", "calibration", "optimum"),
)

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
chosen = parser.parse_args().names or NAMES
if unknown := set(chosen).difference(NAMES):
    parser.error(f"there is no benchmark {unknown.pop()!r}; choose from {', '.join(NAMES)}")
for name in chosen:
    module = import_module(f"benchmarks.{name}")
    print(f"\n{name}: {module.__doc__}\n", flush=True)
    module.main()
