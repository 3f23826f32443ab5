"""Binary and multi-class fits: held-out accuracy and time, beside scikit-learn and mgcv."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF
from sklearn.metrics import log_loss
from sklearn.preprocessing import StandardScaler

import iprior as ipr
from benchmarks.harness import Result, best_in_r, best_of, show, timed

PEER = "GaussianProcessClassifier"
Split = tuple[np.ndarray, np.ndarray, np.ndarray]  # X, y, and which rows train


def public(name: str, response: str, first: str, last: str) -> Split:
    data = ipr.datasets.load(name)
    train = (data["set"] == "train").to_numpy()
    return data.loc[:, first:last].to_numpy(dtype=float), data[response].to_numpy(), train


def simulated(columns: int, n: int = 2000) -> Split:
    rng = np.random.default_rng(columns)
    X = rng.normal(size=(2 * n, columns))
    eta = 2 * np.sin(2 * X[:, 0]) + X[:, 1] * X[:, -1] - X[:, 1] ** 2 / 2
    return X, rng.random(2 * n) < expit(eta), np.arange(2 * n) < n


def scores(y: np.ndarray, p: Any) -> str:
    p = np.column_stack([1 - p, p]) if np.ndim(p) == 1 else np.asarray(p)
    error = np.mean(np.unique(y)[p.argmax(axis=1)] != y)
    return f"error {error:.3f}, log-loss {log_loss(y, p):.3f}"


def against_gaussian_process(
    job: str, split: Split, target: float | None, standardize: bool = False
) -> Result:
    """Time each from the training rows to probabilities at the others."""
    X, y, train = split
    family = "binomial" if len(set(y)) == 2 else "multinomial"

    def ours() -> Any:
        data = {"X": X[train], "y": y[train]}
        fit = ipr.fit(f"y ~ fbm(X, standardize={standardize})", data, family=family)
        p = fit.predict({"X": X[~train]})
        return p if family == "binomial" else p[np.unique(y)]

    def theirs() -> Any:
        Z = StandardScaler().fit(X[train]).transform(X) if standardize else X
        model = GaussianProcessClassifier(1.0 * RBF(1.0)).fit(Z[train], y[train])
        return model.predict_proba(Z[~train])

    (seconds, p), (peer_seconds, peer_p) = best_of(ours, 2), timed(theirs)
    remark = f"{scores(y[~train], p)}; peer {scores(y[~train], peer_p)}"
    return Result(job, seconds, PEER, peer_seconds, target, remark)


def against_bam(n: int = 100_000, groups: int = 20) -> list[Result]:
    rng = np.random.default_rng(0)
    x, g = rng.random(n), rng.integers(0, groups, n)
    truth = expit(2 * np.sin(6 * x) + rng.normal(0, 0.5, groups)[g])
    data = pd.DataFrame({"x": x, "g": [f"g{k}" for k in g], "y": 1 * (rng.random(n) < truth)})
    seconds, p = best_of(lambda: ipr.fit("y ~ fbm(x) + g", data, family="binomial").fitted)
    results = []
    for name, option, target in (("bam", "", 1.0), ("bam, discrete", ", discrete = TRUE", None)):
        call = f'bam(y ~ s(x) + s(g, bs = "re"), family = binomial, data = d{option})'
        peer_seconds, peer_p = best_in_r("mgcv", call, data)
        errors = [np.sqrt(np.mean((each - truth) ** 2)) for each in (p, peer_p)]
        remark = "RMSE of the probabilities {:.4f}; peer {:.4f}".format(*errors)
        results.append(
            Result(f"fbm(x) + g, {n:,} rows", seconds, name, peer_seconds, target, remark)
        )
    return results


def main() -> None:
    jobs = [
        ("pima (log-loss at most 0.45)", public("pima", "type", "npreg", "age"), None, True),
        ("vowel (error at most 0.50)", public("vowel", "vowel", "x1", "x10"), 3, False),
        ("2,000 binary rows, 2 columns", simulated(2), 3, False),
        ("2,000 binary rows, 5 columns", simulated(5), 3, False),
    ]
    with warnings.catch_warnings(action="ignore", category=ipr.IpriorWarning):
        show([*(against_gaussian_process(*job) for job in jobs), *against_bam()])
