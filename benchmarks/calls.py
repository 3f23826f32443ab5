"""Every public call, at a usual size and at ten and a hundred times that."""

import io
import pickle
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd
from tabulate import tabulate

import iprior as ipr
from benchmarks.harness import timed
from benchmarks.jobs import survey

SIZES = (500, 5_000, 50_000)
Calls = Iterator[tuple[str, Callable[[], Any]]]


def saved(figure: Any) -> None:
    import matplotlib.pyplot as plt

    figure.savefig(io.BytesIO(), format="png")
    plt.close(figure)


def every_fit(name: str, make: Callable[[], Any], data: pd.DataFrame, **band: str) -> Calls:
    """Yield the calls that all fits share, and return the fit."""
    fits = []
    yield f"{name}: fit", lambda: fits.append(make())
    fit = fits[0]
    yield f"{name}: summary", lambda: str(fit.summary())
    yield f"{name}: tidy, glance, augment", lambda: (fit.tidy(), fit.glance(), fit.augment())
    yield f"{name}: predict one row", lambda: fit.predict(data[:1], **band)
    yield f"{name}: predict all rows", lambda: fit.predict(data, **band)
    yield f"{name}: plot", lambda: saved(fit.plot())
    yield f"{name}: pickle and load", lambda: pickle.loads(pickle.dumps(fit))
    yield f"{name}: cross_validate", lambda: ipr.cross_validate(fit, 5)
    return fit


def calls(data: pd.DataFrame) -> Calls:
    def model(name: str, entry: Callable[..., Any], formula: str, **options: Any) -> Calls:
        band = {} if entry in (ipr.lasso, ipr.bridge) else {"interval": "confidence"}
        return every_fit(name, lambda: entry(formula, data, **options), data, **band)

    smooth = yield from model("smooth", ipr.fit, "y ~ fbm(income)")
    yield "smooth: simulate", lambda: smooth.simulate(20, seed=1)
    yield "smooth: sample", lambda: smooth.sample(seed=1).summary()
    mixed = yield from model("multilevel", ipr.fit, "y ~ fbm(age) + score * site")
    yield "multilevel: EM", lambda: mixed.update(method="em")
    yield "multilevel: slopes, group_effects", lambda: (mixed.slopes(), mixed.group_effects("site"))
    yield "multilevel: partial", lambda: mixed.partial("fbm(age)")
    yield "multilevel: diagnostics", lambda: saved(mixed.plot("diagnostics"))
    yield from model("AR(1)", ipr.fit, "y ~ fbm(age)", errors=ipr.AR1("t", "site"))
    yield from model("binomial", ipr.fit, "high ~ fbm(age) + score", family="binomial")
    yield from model("multinomial", ipr.fit, "grade ~ fbm(age) + score", family="multinomial")
    formula = "y ~ bs(age, df=8) + log(income) + score + site"
    line = yield from model("lm", ipr.lm, formula)
    yield (
        "lm: influence, test, anova",
        lambda: (line.influence(), line.test("site"), ipr.anova(line)),
    )
    ridge = yield from model("ridge", ipr.ridge, formula)
    yield from model("lasso", ipr.lasso, formula)
    yield from model("bridge", ipr.bridge, formula, q=1.5)
    yield from model("bayes_lm", ipr.bayes_lm, formula)
    items = [f"item{j}" for j in range(5)]
    yield "factor_model, summary", lambda: str(ipr.factor_model(data, items).summary())
    fits = {"smooth": smooth, "multilevel": mixed, "lm": line, "ridge": ridge}
    yield "compare", lambda: str(ipr.compare(fits))
    yield "table", lambda: ipr.table(fits).to_latex()
    yield "anova of I-priors", lambda: ipr.anova(mixed.update("y ~ score * site"), mixed)
    yield "select, I-priors", lambda: ipr.select("y ~ fbm(age) + score + site", data)
    yield "select, lm", lambda: ipr.select(formula, data, model=ipr.lm)


def main() -> None:
    warnings.simplefilter("ignore", ipr.IpriorWarning)
    seconds: dict[str, list[float]] = {}
    for n in (SIZES[0], *SIZES):  # the first pass loads the modules
        for name, call in calls(survey(n)):
            seconds.setdefault(name, []).append(timed(call)[0])
    rows = [[name, *times[1:], times[-1] / times[-2]] for name, times in seconds.items()]
    headers = ["Call", *(f"{n:,} rows (s)" for n in SIZES), "Last growth"]
    print(tabulate(rows, headers, tablefmt="github", floatfmt=".2g"))
