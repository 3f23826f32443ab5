"""Random data for the I-prior benchmarks. Each frame has the true function in `truth`."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

rng = np.random.default_rng()


def _observed(truth: np.ndarray, sd: float, **columns: object) -> pd.DataFrame:
    return pd.DataFrame(columns).assign(truth=truth, y=truth + sd * rng.normal(size=len(truth)))


def _labels(codes: np.ndarray) -> pd.Categorical:
    return pd.Categorical(codes).rename_categories(lambda code: f"g{code}")


def smooth(n: int) -> pd.DataFrame:
    x = rng.random(n)
    return _observed(3 * np.sin(2 * np.pi * x + rng.uniform(0, 6)), 1, x=x)


def serial(n: int, phi: float = 0.6) -> pd.DataFrame:
    x = np.linspace(0, 1, n)
    truth = 3 * np.sin(2 * np.pi * x)
    noise = lfilter([np.sqrt(1 - phi**2)], [1, -phi], rng.normal(size=n + 50))[50:]
    return pd.DataFrame({"x": x, "truth": truth, "y": truth + noise})


def weighted(n: int) -> pd.DataFrame:
    data = smooth(n).assign(w=rng.uniform(0.2, 5, n))
    return data.assign(y=data["truth"] + (data["y"] - data["truth"]) / np.sqrt(data["w"]))


def slopes(n: int, groups: int) -> pd.DataFrame:
    g, x = rng.integers(0, groups, n), rng.normal(size=n)
    a, b = rng.normal(size=(2, groups))[:, g]
    return _observed(a + (1 + b / 2) * x, 1, x=x, g=_labels(g))


def three_smooths(n: int) -> pd.DataFrame:
    a, b, c = rng.random((3, n))
    return _observed(2 * np.sin(np.pi * a) + np.exp(2 * b) + np.cos(9 * c), 1, a=a, b=b, c=c)


def curves(subjects: int, times: int | None = None) -> pd.DataFrame:
    """Curved subjects, at `times` common times or at about ten irregular ones."""
    g = np.repeat(np.arange(subjects), times or rng.integers(7, 14, subjects))
    t = np.tile(np.linspace(0, 1, times), subjects) if times else rng.random(len(g))
    a, b, c = rng.normal(size=(3, subjects))[:, g]
    return _observed(3 * np.sin(3 * t) + a + b * t + c * np.sin(6 * t), 0.5, t=t, id=_labels(g))


def surface(n: int) -> pd.DataFrame:
    x1, x2 = rng.random((2, n))
    return _observed(2 * np.sin(5 * x1) * np.cos(3 * x2), 1, x1=x1, x2=x2)


def linear(n: int, columns: int) -> pd.DataFrame:
    X = rng.normal(size=(n, columns)) + 0.5 * rng.normal(size=(n, 1))
    beta = rng.normal(size=columns) * (rng.random(columns) < 0.7)
    return _observed(X @ beta, 1, **{f"x{j}": X[:, j] for j in range(columns)})


def survey(n: int) -> pd.DataFrame:
    """Skewed and rounded covariates, unequal groups, and responses of each kind."""
    group = rng.choice(25, n, p=rng.dirichlet(np.full(25, 8)))
    age, income = np.round(rng.gamma(9, 5, n), 1), rng.lognormal(10, 0.6, n)
    score, trait = rng.normal(size=(2, n))
    signal = np.sin(age / 9) + 0.4 * np.log(income) + (0.5 + group % 3 / 4) * score + group % 5 / 4
    y = signal + rng.normal(size=n)
    items = {f"item{j}": trait * (1 + j / 5) + rng.normal(size=n) for j in range(5)}
    columns = {"y": y, "age": age, "income": income, "score": score, "t": np.arange(n)}
    return pd.DataFrame(columns | items).assign(
        truth=signal,
        site=[f"site {g}" for g in group],
        high=y > np.median(y),
        grade=pd.qcut(y, 3, labels=["low", "middle", "top"]),
    )
