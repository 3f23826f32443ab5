"""The conjugate model, against the lecture's formulas and the multivariate t density."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import iprior as ipr
from tests.linear.reference import agree, cars

X, y = np.column_stack([np.ones(32), cars[["wt", "qsec"]]]), cars["mpg"].to_numpy()
FORMULA = "mpg ~ wt + qsec"


def test_posterior_is_the_lectures():
    mean, scale = np.array([20, -3, 1]), np.array([[9, 1, 0], [1, 2, 0.3], [0, 0.3, 0.5]])
    prior = ipr.NormalInverseGamma(mean=mean, scale=scale, alpha=3, gamma=12)
    fit = ipr.bayes_lm(FORMULA, data=cars, prior=prior)
    precision = np.linalg.inv(scale)
    M = np.linalg.inv(X.T @ X + precision)
    m = M @ (X.T @ y + precision @ mean)
    total = 12 + y @ y + mean @ precision @ mean - m @ np.linalg.solve(M, m)
    agree(fit.params, m)
    agree(fit.vcov, M * total / 33)
    agree(fit.confint(0.9).T, stats.t.interval(0.9, 35, m, np.sqrt(M.diagonal() * total / 35)))
    agree(fit.leverage, np.diag(X @ M @ X.T))

    def evidence(rows):
        shape = 12 / 3 * (np.eye(len(rows)) + X[rows] @ scale @ X[rows].T)
        return stats.multivariate_t.logpdf(y[rows], X[rows] @ mean, shape, df=3)

    agree(fit.log_marginal_likelihood, evidence(np.arange(32)))
    for interval, noise in (("confidence", 0), ("prediction", 1)):
        spread = np.sqrt((np.diag(X @ M @ X.T) + noise) * total / 35)
        table = fit.predict(cars, interval=interval)
        agree(table[["lower", "upper"]].T, stats.t.interval(0.95, 35, X @ m, spread))
        agree(table["se"], stats.t.std(35, scale=spread))
    assert "Pr(" not in str(fit.summary())


def test_default_prior_is_the_documented_one():
    fit, ols = ipr.bayes_lm(FORMULA, data=cars), ipr.lm(FORMULA, data=cars)
    prior = ipr.NormalInverseGamma(
        mean={"(Intercept)": y.mean()},
        scale=max(32, ols.f_test.statistic) * np.linalg.inv(X.T @ X),
        alpha=1,
        gamma=ols.sigma**2,
    )
    explicit = fit.update(prior=prior)
    for name in ("params", "vcov", "log_marginal_likelihood", "edf", "loo_rmse", "sigma"):
        agree(getattr(fit, name), getattr(explicit, name))


def test_default_prior_ignores_units_and_origins():
    fit = ipr.bayes_lm(FORMULA, data=cars)
    other = cars.assign(mpg=cars["mpg"] * 1e3 + 7, wt=cars["wt"] * 1e-6 + 1e-3)
    moved = fit.update(data=other)
    columns = ["fit", "lower", "upper"]
    expected = fit.predict(cars, interval="prediction")[columns] * 1e3 + 7
    agree(moved.predict(other, interval="prediction")[columns], expected)
    agree(moved.log_marginal_likelihood, fit.log_marginal_likelihood - 32 * np.log(1e3))


def test_default_prior_does_not_inflate_sigma_under_a_strong_signal():
    x, noise = np.random.default_rng(0).normal(size=(2, 60))
    data = {"x": x, "y": 1e4 * x + noise}
    agree(ipr.bayes_lm("y ~ x", data=data).sigma, ipr.lm("y ~ x", data=data).sigma, rtol=0.03)


def test_flat_prior_gives_the_classical_intervals():
    fit = ipr.bayes_lm(FORMULA, data=cars, prior=ipr.NormalInverseGamma(scale=np.inf))
    agree(fit.confint(), ipr.lm(FORMULA, data=cars).confint())
    assert np.isnan(fit.log_marginal_likelihood)


def test_bic_tracks_the_marginal_likelihood():
    data = pd.DataFrame(np.random.default_rng(1).normal(size=(100_000, 3)), columns=list("aby"))
    data["y"] += data["a"]
    prior = ipr.NormalInverseGamma(scale=1, alpha=2, gamma=2)
    gaps = [
        ipr.lm("y ~ a + b", data=data[:n]).bic
        + 2 * ipr.bayes_lm("y ~ a + b", data=data[:n], prior=prior).log_marginal_likelihood
        for n in (1000, 10_000, 100_000)
    ]
    # Each tenfold n adds 4 log(10) = 9.2 to the penalty, yet the gap settles to a constant.
    assert np.ptp(gaps) < 0.3


def test_aliased_columns():
    formula = "mpg ~ wt + I(2 * wt)"
    assert np.isnan(ipr.bayes_lm(formula, data=cars).params.iloc[2])
    proper = ipr.bayes_lm(formula, data=cars, prior=ipr.NormalInverseGamma(scale=10)).params
    agree(proper.iloc[2], 2 * proper.iloc[1])
    with pytest.raises(ipr.DataError, match="improper"):
        ipr.bayes_lm(formula, data=cars, prior=ipr.NormalInverseGamma(scale=np.inf))
    with pytest.raises(ipr.DataError, match="exactly"):
        ipr.bayes_lm("mpg ~ .", data=cars[:6])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scale": -1}, "positive variance"),
        ({"scale": {"wt": 1}}, "Intercept"),
        ({"scale": [1, 2]}, "one for each"),
        ({"scale": np.ones((3, 3))}, "positive definite"),
        ({"scale": np.eye(2)}, "3 x 3"),
        ({"scale": "wide"}, "number"),
        ({"scale": 1, "mean": {"wtt": 1}}, "Did you mean 'wt'"),
        ({"scale": 1, "mean": np.nan}, "finite"),
        ({"scale": 1, "alpha": -1}, "alpha"),
    ],
)
def test_bad_priors(options, message):
    with pytest.raises(ipr.OptionError, match=message):
        ipr.bayes_lm(FORMULA, data=cars, prior=ipr.NormalInverseGamma(**options))
