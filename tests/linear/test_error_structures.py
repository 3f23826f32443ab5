"""Weights, AR(1), group variances and known covariances, against nlme and dense algebra."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, signal, stats

import iprior as ipr
from tests.linear.reference import R, agree, orange, ovary

WAVES = "follicles ~ sin(2 * pi * time) + cos(2 * pi * time)"


def panel(times, phi=0.6, seed=0):
    """Return shuffled rows in three series, with correlated noise."""
    rng = np.random.default_rng(seed)
    n = len(times)
    data = pd.DataFrame({"t": times, "g": rng.integers(3, size=n), "x": rng.normal(size=n)})
    data["w"] = rng.uniform(0.5, 4, size=n)
    data["y"] = data["x"] + np.linalg.cholesky(ar1(data, phi)) @ rng.normal(size=n)
    return data.sample(frac=1, random_state=1)


def ar1(data, phi):
    t, g, w = (data[name].to_numpy() for name in "tgw")
    return phi ** np.abs(t[:, None] - t) * (g[:, None] == g) / np.sqrt(np.outer(w, w))


def dense(data, V):
    """Return the GLS coefficients, their standard errors and the log-likelihood."""
    X, y, W = np.column_stack([np.ones(len(V)), data["x"]]), data["y"].to_numpy(), np.linalg.inv(V)
    unscaled = np.linalg.inv(X.T @ W @ X)
    beta = unscaled @ X.T @ W @ y
    rss = (y - X @ beta) @ W @ (y - X @ beta)
    loglik = stats.multivariate_normal.logpdf(y, X @ beta, V * rss / len(y))
    return beta, np.sqrt(unscaled.diagonal() * rss / (len(y) - 2)), loglik


def check_dense(fit, data, V):
    for ours, theirs in zip((fit.params, fit.std_errors, fit.loglik), dense(data, V), strict=True):
        agree(ours, theirs)


@pytest.mark.parametrize("name", ["ovary_ar1", "orange_variance_by_tree"])
def test_agrees_with_nlme(name):
    r = R["gls"][name]
    if name == "ovary_ar1":
        fit, expected = ipr.lm(WAVES, data=ovary, errors=ipr.AR1(within="mare")), [r["phi"]]
    else:
        fit = ipr.lm("circumference ~ age", data=orange, errors=ipr.GroupVariance("tree"))
        expected = list(r["sd_ratios"].values())[1:]
    agree(fit.error_params["estimate"], expected, rtol=1e-5)
    agree(fit.params, r["coefficients"], rtol=1e-5)
    for name in ("std_errors", "t_values", "sigma", "loglik", "aic", "bic"):
        agree(getattr(fit, name), r[name], rtol=1e-5)
    assert fit.n_params == r["n_parameters"]
    assert fit.error_params.index[0] in str(fit.summary())


def test_unequal_gaps_agree_with_nlmes_continuous_time_fit():
    """From gls with corCAR1(form = ~ time | mare), its likelihood maximised by R's optimize."""
    fit = ipr.lm(WAVES, data=ovary, errors=ipr.AR1("time", "mare"))
    agree(
        [*fit.params, fit.loglik], [12.18051636, -2.79273568, -0.89179041, -783.203809], rtol=1e-7
    )
    agree(fit.error_params.loc["phi", "estimate"], 0.0017554144, rtol=1e-6)


GRID = np.sort(np.random.default_rng(0).choice(90, 60, replace=False))
UNEVEN = np.sort(np.random.default_rng(0).uniform(0, 20, 60))


@pytest.mark.parametrize(("times", "phi"), [(GRID, 0.7), (GRID, -0.8), (UNEVEN, 0.5)])
def test_ar1_is_the_dense_model_at_its_maximum(times, phi):
    data = panel(times, phi)
    fixed = ipr.lm("y ~ x", data=data, weights="w", errors=ipr.AR1("t", "g", phi))
    check_dense(fixed, data, ar1(data, phi))
    fit = fixed.update(errors=ipr.AR1("t", "g"))
    assert (fixed.n_params, fit.n_params) == (3, 4)

    def deviance(value):
        return -dense(data, ar1(data, value))[2]

    limits = sorted(np.sign(phi) * np.array([0.01, 0.99]))
    best = optimize.minimize_scalar(deviance, bounds=limits, options={"xatol": 1e-9})
    information = (deviance(best.x + 1e-4) + deviance(best.x - 1e-4) - 2 * best.fun) / 1e-8
    agree(fit.error_params.loc["phi", "estimate"], best.x, rtol=1e-6)
    agree(fit.error_params.loc["phi", "std_error"], information**-0.5, rtol=1e-4)
    agree(fit.update(data=data.sort_values("x")).params, fit.params)
    for unit in (1e-3, 86400):
        agree(fit.update(data=data.assign(t=data["t"] * unit)).params, fit.params, rtol=1e-7)


def test_ar1_on_dates_counts_days():
    data = panel(GRID)
    data["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(data["t"], unit="D")
    fit = ipr.lm("y ~ x", data=data, weights="w", errors=ipr.AR1("day", "g", 0.5))
    check_dense(fit, data, ar1(data, 0.5))


@pytest.mark.parametrize("arrangement", ["t", "g"])
def test_a_dropped_row_leaves_a_gap_in_its_series(arrangement):
    data = panel(GRID).sort_values(arrangement).reset_index(drop=True)
    data["t"] = data.groupby("g").cumcount()
    data.loc[[7, 30], "x"] = np.nan
    fit = ipr.lm("y ~ x", data=data, weights="w", errors=ipr.AR1(within="g", phi=0.6))
    check_dense(fit, data.dropna(), ar1(data.dropna(), 0.6))
    rows = fit.frame.positions[::2]
    check_dense(fit.spec.on_rows(rows).fit(), data.iloc[rows], ar1(data.iloc[rows], 0.6))


def test_group_variances_have_the_dense_information():
    data = panel(GRID, 0.0)
    fit = ipr.lm("y ~ x", data=data, weights="w", errors=ipr.GroupVariance("g"))
    best = fit.error_params["estimate"].to_numpy()

    def covariance(ratios):
        return np.diag(np.append(1, ratios)[data["g"]] ** 2 / data["w"])

    def gradient(ratios):
        return optimize.approx_fprime(ratios, lambda r: dense(data, covariance(r))[2], 1e-5)

    check_dense(fit, data, covariance(best))
    agree(gradient(best), [0, 0], atol=1e-3)
    hessian = optimize.approx_fprime(best, gradient, 1e-5)
    agree(fit.error_params["std_error"] ** 2, np.linalg.inv(-hessian).diagonal(), rtol=1e-3)


def test_known_covariance_follows_dropped_rows_and_gives_exact_deletions():
    data = panel(UNEVEN[:25])
    V = ar1(data, 0.6) + 0.2
    data.iloc[3, data.columns.get_loc("x")] = np.nan
    fit = ipr.lm("y ~ x", data=data, errors=ipr.KnownCovariance(V))
    rows = np.delete(np.arange(25), 3)
    check_dense(fit, data.iloc[rows], V[np.ix_(rows, rows)])
    errors = [
        data["y"].iloc[i] - fit.spec.on_rows(rows[rows != i]).fit().predict(data.iloc[[i]]).iloc[0]
        for i in rows
    ]
    agree(fit.influence()["loo_error"], errors)
    agree(fit.leverage.sum(), 2)


def test_a_diagonal_covariance_is_weights():
    data = panel(GRID)
    fit = ipr.lm("y ~ x", data=data, errors=ipr.KnownCovariance(np.diag(1 / data["w"])))
    weighted = ipr.lm("y ~ x", data=data, weights="w")
    agree(fit.errors.whitening.weights, weighted.errors.whitening.weights)
    agree(fit.predict(interval="prediction"), weighted.predict(interval="prediction"))


def test_whitened_residuals_and_simulations_have_the_right_covariance():
    data = panel(GRID[:20]).sort_values("t")
    fit = ipr.lm("y ~ x", data=data, weights="w", errors=ipr.AR1("t", "g", 0.6))
    V = ar1(data, 0.6)
    agree(fit.whitened_residuals, np.linalg.solve(np.linalg.cholesky(V), fit.residuals))
    draws = fit.simulate(20_000, seed=0)
    agree(np.cov(draws) / fit.sigma**2, V, rtol=0.05, atol=0.05)


def test_prediction_intervals_use_each_rows_variance():
    fit = ipr.lm("circumference ~ age", data=orange, errors=ipr.GroupVariance("tree"))
    sds = R["gls"]["orange_variance_by_tree"]["sd_by_tree"]
    new = {"age": [500, np.nan, 900, 900], "tree": ["T4", "T2", "T1", None]}
    mean, row = (fit.predict(new, interval=kind)["se"] for kind in ("confidence", "prediction"))
    agree((row**2 - mean**2) * 33 / 35, [sds["T4"] ** 2, None, sds["T1"] ** 2, None], rtol=1e-5)
    with pytest.raises(ipr.DataError, match="T9"):
        fit.predict({"age": [1], "tree": ["T9"]}, interval="prediction")

    named = ipr.lm("circumference ~ age", data=orange, weights="1 / age")
    unnamed = named.update(weights=1 / orange["age"].to_numpy())
    expected = named.predict({"age": [400]}, interval="prediction")
    agree(unnamed.predict({"age": [400]}, interval="prediction", weights=1 / 400), expected)
    agree(unnamed.predict(interval="prediction"), named.predict(orange, interval="prediction"))
    with pytest.raises(ipr.OptionError, match="weights="):
        unnamed.predict({"age": [400]}, interval="prediction")


def test_long_series_recovers_phi_in_linear_memory():
    rng, n = np.random.default_rng(0), 20_000
    data = {"x": rng.normal(size=n), "y": signal.lfilter([1], [1, -0.6], rng.normal(size=n))}
    tracemalloc.start()
    fit = ipr.lm("y ~ x", data=data, errors=ipr.AR1())
    assert fit.loo_rmse > fit.rmse
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1000 * n
    estimate, std_error, lower, upper = fit.error_params.loc["phi"]
    assert lower < 0.6 < upper
    agree(std_error, np.sqrt((1 - estimate**2) / n), rtol=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (lambda: {"weights": np.arange(35)}, "positive"),
        (lambda: {"weights": "tree"}, "number"),
        (lambda: {"errors": ipr.AR1("age")}, "tie"),
        (lambda: {"errors": ipr.AR1("tree")}, "number"),
        (lambda: {"errors": ipr.AR1(phi=1)}, "between -1 and 1"),
        (lambda: {"errors": ipr.AR1("log(age)", "tree", -0.5)}, "negative"),
        (lambda: {"errors": ipr.AR1(within=np.arange(35))}, "one row"),
        (lambda: {"errors": ipr.GroupVariance(np.arange(35) > 0)}, "one row"),
        (lambda: {"errors": ipr.GroupVariance(np.ones(35))}, "two groups"),
        (lambda: {"errors": ipr.KnownCovariance(np.ones((35, 35)))}, "positive definite"),
        (lambda: {"errors": ipr.KnownCovariance(np.tri(35))}, "symmetric"),
        (lambda: {"errors": ipr.KnownCovariance(np.eye(36))}, "35 rows"),
        (lambda: {"errors": ipr.KnownCovariance(np.ones(35))}, "square"),
        (lambda: {"errors": ipr.KnownCovariance(np.broadcast_to(1, (10**5,) * 2))}, "at most"),
    ],
)
def test_bad_structures(options, message):
    with pytest.raises(ipr.IpriorError, match=message):
        ipr.lm("circumference ~ age", data=orange, **options())


def test_a_group_that_can_be_fitted_exactly_is_refused():
    data = orange.assign(part=np.where(np.arange(35) < 2, "few", "many"))
    with pytest.raises(ipr.DataError, match="'few' exactly"):
        ipr.lm("circumference ~ age * part", data=data, errors=ipr.GroupVariance("part"))


def test_prediction_weights_may_name_a_column_that_the_model_does_not_use():
    cars = ipr.datasets.load("mtcars")
    cars.loc[3, "wt"] = np.nan
    fit = ipr.lm("mpg ~ wt", data=cars)
    expected = fit.predict(cars.dropna(), interval="prediction", weights=cars.dropna()["hp"])
    agree(fit.predict(interval="prediction", weights="hp"), expected)
