"""Random formulas on random frames end in a correct fit or an IpriorError."""

import warnings
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import iprior as ipr
from iprior.formula import Design
from tests.formula.support import DATA, frame_of


def dummies(labels):
    return pd.get_dummies(labels).to_numpy(float)


# Each factor, the columns that it reads, and columns that span it together with a constant.
FACTORS = {
    "x": ("x", lambda d: d[["x"]]),
    "I((x+1)^2)": ("x", lambda d: (d[["x"]] + 1) ** 2),
    "poly(x, 2)": ("x", lambda d: np.c_[d["x"], d["x"] ** 2]),
    "scale(`a b`)": (["a b"], lambda d: d[["a b"]]),
    "log(`a b`, 2)": (["a b"], lambda d: np.log(d[["a b"]])),
    "I(x * k > 0)": ("xk", lambda d: dummies(d["x"] * d["k"] > 0)),
    "truncated(x, c(0), 1)": ("x", lambda d: d[["x"]].clip(lower=0)),
    "g": ("g", lambda d: dummies(d["g"])),
    "factor(k)": ("k", lambda d: dummies(d["k"])),
    "b": ("b", lambda d: dummies(d["b"])),
}
DTYPES = {
    "x": [float, "Float64", object, "double[pyarrow]"],
    "k": [float, "Int8", object, "int32[pyarrow]"],
    "g": [object, "string", "category", "string[pyarrow]"],
    "b": [object, "boolean", "bool[pyarrow]"],
}
PIECES = [
    *["x", "z", "g", "y", "x", "z", ".", "w", "0", "1", "2", "0.5", "1e400", "'a'", "TRUE", "NULL"],
    *["c(1, 2)", "c()", "-1", "x > 3", "x - 3", "cbind(x, z)", "factor(x)", "c('a', 'b')"],
]
FUNCTIONS = [
    *["I", "log", "poly", "bs", "ns", "step", "piecewise", "harmonic", "scale", "factor", "cut"],
    *["fbm", "linear", "pearson", "offset", "cols", "ifelse", "mean", "quantile", "seq", "round"],
    *["relevel", "interaction", "cbind", "np.log", "pmax", "as.numeric", "c", ""],
]
OPERATORS = ["+", "+", "+", "-", "*", ":", "/", "^", "%in%", "%%", "|", "==", "<", "&"]
KEYWORDS = ["df", "degree", "knots", "center", "labels", "levels"]


def random_frame(rng):
    n = int(rng.choice([3, 12, 60, 60, 60]))
    plain = pd.DataFrame(
        {
            "y": rng.normal(size=n),
            "x": rng.normal(size=n),
            "a b": rng.lognormal(size=n),
            "k": rng.integers(1, 4, n),
            "g": rng.choice(["p", "q r", "é"], n),
            "b": pd.Series(rng.random(n) < 0.5, dtype=object),
        }
    )
    plain = plain.mask(rng.random(plain.shape) < rng.choice([0, 0.05]))
    typed = plain.astype({name: kinds[rng.integers(len(kinds))] for name, kinds in DTYPES.items()})
    return plain, typed.set_axis(rng.integers(0, 5, n))


@pytest.mark.parametrize("seed", range(4))
def test_least_squares_fit_is_the_projection_on_the_terms(seed):
    rng, fitted = np.random.default_rng(seed), 0
    for _ in range(25):
        plain, typed = random_frame(rng)
        chosen = rng.choice(list(FACTORS), rng.integers(1, 4), replace=False)
        order = int(rng.integers(1, len(chosen) + 1))
        right = f"({' + '.join(chosen)})" + (f"^{order}" if order > 1 else "")
        try:
            fit = ipr.lm(f"y ~ {right}", typed)
        except ipr.IpriorError:
            assert len(plain) < 60
            continue
        used = plain.dropna(subset=["y", *(c for name in chosen for c in FACTORS[name][0])])
        columns = [np.ones((len(used), 1))]
        for term in (t for k in range(order) for t in combinations(chosen, k + 1)):
            block = columns[0]
            for name in term:
                own = np.asarray(FACTORS[name][1](used), dtype=float)
                block = (block[:, :, None] * own[:, None]).reshape(len(used), -1)
            columns.append(block)
        span = np.hstack(columns)
        assert_allclose(fit.fitted, span @ np.linalg.lstsq(span, used["y"], 1e-11)[0], atol=1e-6)
        assert list(fit.fitted.index) == list(typed.index[used.index])
        with warnings.catch_warnings(action="ignore", category=ipr.IpriorWarning):
            assert_allclose(fit.predict(typed.iloc[used.index]), fit.fitted, atol=1e-6)
            assert_allclose(fit.predict(used.iloc[[-1]]), fit.fitted.iloc[-1], atol=1e-6)
        fitted += 1
    assert fitted >= 12


@pytest.mark.parametrize("seed", range(2))
def test_i_prior_fit_does_not_depend_on_dtypes_or_on_the_batch(seed):
    rng, fitted = np.random.default_rng(seed), 0
    for _ in range(8):
        plain, typed = random_frame(rng)
        chosen = rng.choice([*FACTORS, "fbm(x)", "pearson(k)", "linear(x, k)"], 2, replace=False)
        formula = "y ~ " + rng.choice([" + ", " * "]).join(chosen)
        with warnings.catch_warnings(action="ignore", category=ipr.IpriorWarning):
            try:
                fit = ipr.fit(formula, typed)
            except ipr.IpriorError:
                assert len(plain) < 60
                continue
            used = plain.iloc[fit.frame.positions]
            assert_allclose(fit.fitted, ipr.fit(formula, used).fitted, atol=1e-6)
            assert_allclose(fit.predict(used.iloc[[-1]]), fit.fitted.iloc[-1], atol=1e-6)
        fitted += 1
    assert fitted >= 4


def random_expression(rng, depth):
    draw = rng.random()
    if depth == 0 or draw < 0.25:
        return rng.choice(PIECES)
    if draw < 0.5:
        left, right = random_expression(rng, depth - 1), random_expression(rng, depth - 1)
        return f"{left} {rng.choice(OPERATORS)} {right}"
    arguments = [rng.choice(["x", "z", "g", random_expression(rng, depth - 1)])]
    for _ in range(rng.choice([0, 0, 1, 1, 2])):
        name = f"{rng.choice(KEYWORDS)} = " if rng.random() < 0.2 else ""
        arguments.append(name + random_expression(rng, depth - 1))
    return f"{rng.choice(FUNCTIONS)}({', '.join(arguments)})"


def garbled(rng, text):
    place = rng.integers(len(text))
    return text[:place] + rng.choice(["", *"()[]`'~,=!-+$ .\\"]) + text[place + 1 :]


@pytest.mark.parametrize("seed", range(4))
def test_any_text_is_refused_or_gives_each_row_the_same_values_alone(seed):
    rng, accepted = np.random.default_rng(seed), 0
    for _ in range(600):
        left = random_expression(rng, 1) if rng.random() < 0.15 else "y"
        text = f"{left} ~ {random_expression(rng, rng.integers(1, 4))}"
        try:
            frame = frame_of(garbled(rng, text) if rng.random() < 0.2 else text)
            design = Design.learn(frame)
        except ipr.IpriorError:
            continue
        matrix = design.matrix(frame.rows)
        assert np.isfinite(matrix).all(), text
        for rows in ([4], [1, 0], range(6)):
            alone = design.matrix(frame.encode(DATA.iloc[rows], with_response=True))
            assert_allclose(alone, matrix[rows], atol=1e-12, err_msg=text)
        accepted += 1
    assert accepted >= 30
