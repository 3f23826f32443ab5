"""The approximations against exact answers, and predictions against held-out rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import iprior as ipr
from tests.categorical import exact
from tests.oracle import Covariate

pytestmark = pytest.mark.filterwarnings("ignore::iprior.IpriorWarning")


def binary_case(name):
    rng = np.random.default_rng(0)
    if name == "ring":
        X = rng.normal(size=(50, 2))
        return X, (X**2).sum(axis=1) + 0.4 * rng.normal(size=50) > 1.2
    x = np.sort(rng.normal(size=60))
    if name == "wave":
        return x, rng.random(60) < special.expit(2 * np.sin(2 * x))
    if name == "rare":
        return x, np.isin(np.arange(60), [50, 57, 58])
    y = x > 0.2  # nearly separated: the two rows beside the cut change places
    y[y.argmax() - 1 : y.argmax() + 1] = True, False
    return x, y


def roots(fit, kind, X, psi):
    """The prior's root at the rows, and at them and the points between neighbours."""
    kernel, new = Covariate(kind, X), np.concatenate([X, (X[1:] + X[:-1]) / 2])
    scale = fit.params.iloc[-1] * np.sqrt(psi)
    return scale * kernel.matrix(), scale * kernel.matrix(new), new


@pytest.mark.parametrize(
    ("name", "kind", "link"),
    [
        ("wave", "fbm", "logit"),
        ("rare", "fbm", "logit"),
        ("ring", "fbm", "logit"),
        ("ring", "fbm", "probit"),
        ("nearly separated", "linear", "logit"),
        ("nearly separated", "linear", "probit"),
        ("nearly separated", "fbm", "logit"),
    ],
)
def test_binary_probabilities_match_a_long_sampler(name, kind, link):
    X, y = binary_case(name)
    fit = ipr.fit(f"y ~ {kind}(X)", {"X": X, "y": y}, family="binomial", link=link)
    p = y.mean()
    psi = p * (1 - p) if link == "logit" else stats.norm.pdf(special.ndtri(p)) ** 2 / (p * (1 - p))
    root, new_root, new = roots(fit, kind, X, psi)
    draws = exact.probabilities(root, new_root, np.column_stack([~y, y]), link, rounds=360)[:, 0]
    band = fit.predict({"X": new}, interval="confidence", level=0.9)
    error = np.abs(band["fit"] - draws.mean(axis=1))
    assert error.mean() < 0.01 and error.max() < 0.03
    assert np.abs(band["se"] - draws.std(axis=1)).mean() < 0.01
    limits = np.quantile(draws, [0.05, 0.95], axis=1).T
    assert np.abs(band[["lower", "upper"]] - limits).to_numpy().mean() < 0.015


def test_laplaces_method_would_not_do_for_two_classes():
    x, y = binary_case("nearly separated")
    fit = ipr.fit("y ~ fbm(X)", {"X": x, "y": y}, family="binomial")
    root, counts = roots(fit, "fbm", x, y.var())[0], np.column_stack([~y, y])
    truth = exact.probabilities(root, root, counts, "logit").mean(axis=2)[:, 0]
    rows, prior, mode = (
        np.column_stack([np.ones(60), root]),
        np.diag(np.arange(61) > 0),
        np.zeros(61),
    )
    for _ in range(30):
        p = special.expit(rows @ mode)
        covariance = np.linalg.inv(rows.T * (p * (1 - p)) @ rows + prior)
        mode += covariance @ (rows.T @ (y - p) - prior @ mode)
    sd, z = np.sqrt(np.diag(rows @ covariance @ rows.T)), special.ndtri(np.arange(0.5, 999) / 999)
    error = np.abs(special.expit(rows @ mode + np.outer(z, sd)).mean(axis=0) - truth)
    assert error.mean() > 0.01 and error.max() > 0.03


def test_several_classes_match_a_long_sampler(data):
    X, counts = data[["x", "z"]].to_numpy(), pd.get_dummies(data["y"]).to_numpy(dtype=float)
    fit = ipr.fit("y ~ fbm(X)", {"X": X, "y": data["y"]}, family="multinomial")
    root, new_root, new = roots(fit, "fbm", X, counts.var(axis=0).sum() / 2)
    draws = exact.probabilities(root, new_root, counts, "softmax")
    band = fit.predict({"X": new}, interval="confidence")
    error = np.abs(band["fit"].to_numpy() - draws.mean(axis=2))
    assert error.mean() < 0.01 and error.max() < 0.03
    assert np.abs(band["upper"].to_numpy() - np.quantile(draws, 0.975, axis=2)).mean() < 0.015


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_the_likelihood_of_counts_and_its_maximum_match_quadrature(data, link):
    fit = ipr.fit("cbind(s, f) ~ z + offset(x / 2)", data, family="binomial", link=link)
    trials, z = (data["s"] + data["f"]).to_numpy(), (data["z"] - data["z"].mean()).to_numpy()
    slopes = np.linspace(-1, 3, 400)

    def minus_loglik(parameters):
        alpha, sd = parameters
        p = exact.INVERSES[link](alpha + np.outer(slopes, z) + data["x"].to_numpy() / 2)
        logs = stats.binom.logpmf(data["s"], trials, p).sum(axis=1)
        return -special.logsumexp(logs + stats.norm.logpdf(slopes, 0, sd), b=4 / 399)

    best = optimize.minimize(minus_loglik, [0, 0.6], method="Nelder-Mead")
    assert fit.loglik == pytest.approx(-best.fun, abs=1e-3)
    sd = fit.params["lambda[z]"] * np.sqrt(fit._psi * trials @ z**2)
    assert_allclose([fit.params["(Intercept)"], sd], best.x, atol=3e-3)
    # One slope tells its prior SD to within 1 / sqrt(2) of itself.
    assert fit.std_errors["lambda[z]"] / fit.params["lambda[z]"] == pytest.approx(0.71, abs=0.02)


@pytest.mark.parametrize(
    "formula", ["y ~ z * g", "y ~ fbm(x, z) - 1"]
)  # the two forms of curvature
def test_the_multinomial_likelihood_matches_dense_algebra(data, formula):
    rows = data[:45].assign(y=data["y"] + np.where(data["x"] > 0, "+", "-"))
    fit = ipr.fit(formula, rows, family="multinomial", start={}, max_iter=1)
    counts = pd.get_dummies(rows["y"]).to_numpy(dtype=float)
    root = fit.kernel_matrix().to_numpy() * np.sqrt(counts.var(axis=0).sum() / 5)
    X = np.kron(np.column_stack([np.full(45, "- 1" not in formula), root]), np.eye(6))
    random, mode = np.arange(len(X.T)) >= 6, np.zeros(len(X.T))
    for _ in range(25):
        p = special.softmax((X @ mode).reshape(45, 6), axis=1)
        W = np.diag(p.ravel()) - np.kron(np.eye(45), np.ones((6, 6))) * np.outer(p, p)
        hessian, slope = X.T @ W @ X + np.diag(random), X.T @ (counts - p).ravel() - random * mode
        mode += np.linalg.solve(hessian + 1e-6 * np.diag(~random), slope) * (0.5 + (_ > 5) / 2)
    height = np.vdot(counts, np.log(p)) - mode[random] @ mode[random] / 2
    assert fit.loglik == pytest.approx(height - np.linalg.slogdet(hessian[6:, 6:])[1] / 2, abs=1e-6)


def test_many_rows_give_the_slopes_of_maximum_likelihood():
    import statsmodels.api as sm

    rng = np.random.default_rng(1)
    X = rng.normal(size=(5000, 2))
    y = (X @ [[1, 0, -0.5], [0, 1, 0]] + rng.gumbel(size=(5000, 3))).argmax(axis=1)
    binary, peer = ipr.fit("y == 0 ~ X", {"X": X, "y": y}, family="binomial"), sm.add_constant(X)
    expected = sm.Logit(y == 0, peer).fit(disp=0)
    assert_allclose(binary.slopes()["estimate"], expected.params[1:], rtol=0.005)
    assert_allclose(binary.slopes()["std_error"], expected.bse[1:], rtol=0.005)
    several = ipr.fit("y ~ X", {"X": X, "y": y}, family="multinomial")
    assert_allclose(several.fitted, sm.MNLogit(y, peer).fit(disp=0).predict(), atol=0.003)


def held_out(name, formula, family):
    data = ipr.datasets.load(name)
    train, test = (data[data["set"] == part] for part in ("train", "test"))
    return ipr.compare([ipr.fit(formula, train, family=family)], test=test).iloc[0]


def test_pima():
    formula = 'type ~ fbm(cols("npreg:age"), standardize=True)'
    assert held_out("pima", formula, "binomial")["test_log_loss"] <= 0.45


def test_vowel():
    scores = held_out("vowel", 'vowel ~ fbm(cols("x1:x10"))', "multinomial")
    assert scores["test_error_rate"] <= 0.50
    assert scores["test_log_loss"] < np.log(11)  # the whole correction for skewness does worse
