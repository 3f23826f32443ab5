"""Ridge, the lasso and the bridge, against R, scikit-learn and refits by brute force."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from sklearn.linear_model import Lasso

import iprior as ipr
from iprior.linear.folds import assign_folds
from tests.linear.reference import R, agree, cars

MODELS = {
    "ridge": ipr.ridge,
    "lasso": ipr.lasso,
    "bridge": lambda *args, **options: ipr.bridge(*args, q=1.5, **options),
}


def simulated(n, p, seed=0):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(n, p)) + rng.normal(size=(n, 1))) * rng.uniform(0.5, 5, size=p) + 3
    data = pd.DataFrame(X).add_prefix("x").assign(y=X[:, 0] - X[:, 1] + 2 * rng.normal(size=n))
    return data, (X - X.mean(axis=0)) / X.std(axis=0), data["y"].to_numpy()


@pytest.mark.parametrize("r", R["penalised"]["ridge"]["fits"], ids=lambda r: str(r["lambda"]))
def test_ridge_agrees_with_r(r):
    for fit in (
        ipr.ridge("mpg ~ .", data=cars, penalty=r["lambda"]),
        ipr.bridge("mpg ~ .", data=cars, penalty=r["lambda"], q=2),
    ):
        agree(fit.params, [r["intercept"], *r["coefficients"]])
        agree(
            [fit.edf, fit.leverage.sum(), np.sum(fit.residuals**2)], [r["edf"], r["edf"], r["rss"]]
        )
        agree(fit.bound, np.sum(np.square(r["standardised_coefficients"])))
        agree(fit.predict(cars), fit.fitted)
    shrinkage = ipr.ridge("mpg ~ .", data=cars, penalty=r["lambda"]).shrinkage
    agree(shrinkage.sum(), r["edf_without_intercept"])


@pytest.mark.parametrize("r", R["penalised"]["lasso"]["fits"], ids=lambda r: str(r["lambda"]))
def test_lasso_agrees_with_r_and_has_exact_zeros(r):
    for fit in (
        ipr.lasso("mpg ~ .", data=cars, penalty=r["lambda"]),
        ipr.bridge("mpg ~ .", data=cars, penalty=r["lambda"], q=1),
    ):
        agree(fit.params, [r["intercept"], *r["coefficients"]])
        agree(fit.edf, r["n_nonzero"] + 1)
        agree(np.sum(fit.residuals**2) + fit.penalty * fit.bound, r["objective"])
        assert fit.std_errors.isna().all()
        assert "Pr(" not in str(fit.summary())
        agree(fit.path.index[0], R["penalised"]["lasso"]["smallest_lambda_with_all_zero"])


@pytest.mark.parametrize(("n", "p"), [(25, 4), (12, 30)])
def test_ridge_is_the_bayesian_posterior(n, p):
    data, Z, y = simulated(n, p)
    standard = pd.DataFrame(Z).add_prefix("x").assign(y=y)
    ridge = ipr.ridge("y ~ .", data=standard, penalty=7)
    prior = ipr.NormalInverseGamma(scale=[np.inf] + [1 / 7] * p)
    bayes = ipr.bayes_lm("y ~ .", data=standard, prior=prior)
    agree([ridge.params, ridge.params], [bayes.params, bayes.params])
    agree(ridge.vcov / ridge.sigma**2, bayes.vcov / bayes.sigma**2, atol=1e-12)
    agree([ridge.edf, ridge.loo_rmse], [bayes.edf, bayes.loo_rmse])
    raw, new = ridge.update(data=data), simulated(5, p, seed=1)[0].drop(columns="y")
    X = np.column_stack([np.ones(5), new])
    agree(raw.predict(new, interval="confidence")["se"] ** 2, np.diag(X @ raw.vcov.values @ X.T))


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("n", "p"), [(20, 5), (10, 16)])
@pytest.mark.parametrize("intercept", [True, False])
def test_leave_one_out_equals_refitting(name, n, p, intercept):
    data, Z, y = simulated(n, p)
    if not intercept:
        Z = data.values[:, :-1] / np.sqrt(np.mean(data.values[:, :-1] ** 2, axis=0))
    fit = MODELS[name]("y ~ ." if intercept else "y ~ 0 + .", data=data, penalty=4)
    q, errors = {"ridge": 2, "lasso": 1, "bridge": 1.5}[name], []
    for i in range(n):
        Zi, yi = np.delete(Z, i, axis=0), np.delete(y, i)
        center, mean = Zi.mean(axis=0) * intercept, yi.mean() * intercept
        b = minimiser(Zi - center, yi - mean, 4, q)
        errors.append(y[i] - mean - (Z[i] - center) @ b)
    agree(fit.loo_rmse, np.sqrt(np.mean(np.square(errors))), rtol=1e-6)


def minimiser(Z, y, penalty, q):
    if q == 1:
        peer = Lasso(penalty / (2 * len(y)), fit_intercept=False, tol=1e-12, max_iter=10**6)
        return peer.fit(Z, y).coef_

    def objective(b):
        e = y - Z @ b
        slope = penalty * q * np.sign(b) * np.abs(b) ** (q - 1) - 2 * e @ Z
        return e @ e + penalty * np.sum(np.abs(b) ** q), slope

    options = {"ftol": 0, "gtol": 1e-9}
    return optimize.minimize(objective, Z[0], jac=True, method="L-BFGS-B", options=options).x


@pytest.mark.parametrize(("n", "p"), [(60, 6), (30, 31)])
def test_tuned_ridge_minimises_the_leave_one_out_error(n, p):
    fit = ipr.ridge("y ~ .", data=simulated(n, p)[0])
    others = [fit.update(penalty=fit.penalty * k).loo_rmse for k in (0.01, 0.9, 1.1, 100)]
    assert fit.loo_rmse <= min(*others, fit.tuning.min())


@pytest.mark.parametrize(("n", "p"), [(61, 4), (21, 40)])
def test_cross_validation_standardises_inside_each_fold(n, p):
    data, _, y = simulated(n, p)
    data["x3"] = np.arange(n) == 0  # constant in one training set
    X, penalties = data.drop(columns="y").to_numpy(dtype=float), np.array([100.0, 30, 10])
    fit = ipr.lasso("y ~ .", data=data, penalty=penalties[::-1], folds=3, seed=4)
    squares = np.zeros(3)
    for k in range(3):
        train = assign_folds(n, 3, 4) != k
        spread = X[train].std(axis=0)
        Z = (X - X[train].mean(axis=0)) / np.where(spread > 0, spread, 1)
        for j, penalty in enumerate(penalties):
            b = minimiser(Z[train], y[train] - y[train].mean(), penalty * train.mean(), 1)
            squares[j] += np.sum((y - y[train].mean() - Z @ b)[~train] ** 2)
    agree(fit.tuning, np.sqrt(squares / n), rtol=2e-3)
    assert fit.penalty == penalties[squares.argmin()]
    assert fit.update().tuning.equals(fit.tuning)
    assert not fit.update(seed=5).tuning.equals(fit.tuning)


@pytest.mark.parametrize("name", MODELS)
def test_tuned_fits_ignore_units_and_lie_on_their_paths(name):
    fit = MODELS[name]("mpg ~ wt + hp + qsec + drat", data=cars)
    rescaled = fit.update(data=cars.assign(mpg=cars["mpg"] * 1e6 + 5, hp=cars["hp"] * 1e-8 + 1e-5))
    agree(rescaled.fitted, fit.fitted * 1e6 + 5, rtol=1e-6)
    penalty = fit.path.index[len(fit.path) // 2]
    agree(fit.path.loc[penalty], fit.update(penalty=penalty).params)


@pytest.mark.parametrize("name", MODELS)
def test_constant_and_repeated_columns(name):
    data = cars.assign(same=0.1, copy=cars["wt"])
    fit = MODELS[name]("mpg ~ wt + same + copy + hp", data=data, penalty=5)
    assert fit.converged
    assert fit.params["same"] == 0
    assert fit.edf <= 3
    with pytest.raises(ipr.OptionError, match="no unique"):
        fit.update(penalty=0)
    unrelated = MODELS[name]("y ~ x", data={"x": [-1, 1] * 10, "y": [0, 0, 1, 1] * 5})
    agree(unrelated.params, [0.5, 0], atol=1e-12)


def test_an_interpolating_fit_has_no_likelihood():
    fit = ipr.ridge("y ~ .", data=simulated(20, 50)[0], penalty=1e-3)
    assert np.isnan([fit.loglik, fit.aic, fit.caic]).all()
    assert np.isfinite(fit.loo_rmse)
    assert "interpolates" in str(fit.summary())


@pytest.mark.parametrize("q", [0.5, 1, 3])
def test_bridge_leaves_out_the_only_row_in_which_a_column_varies(q):
    data = {"x": np.eye(6)[0] * 0.3, "y": np.array([9.0, 1, 3, 2, 5, 4])}
    fit = ipr.bridge("y ~ x", data=data, q=q, penalty=0.1)
    agree(fit.augment()[".loo_residual"][0], 9 - 3)


def test_bridge_reaches_the_lasso_on_nearly_dependent_columns():
    tecator = ipr.datasets.load("tecator").drop(columns=["water", "protein"])
    fit = ipr.bridge("fat ~ .", data=tecator, q=1, penalty=1)
    assert fit.converged
    agree(fit.params, ipr.lasso("fat ~ .", data=tecator, penalty=1).params, rtol=1e-6)


def test_concave_bridge_is_a_local_minimum_and_says_so():
    data, Z, y = simulated(40, 6)
    fit = ipr.bridge("y ~ .", data=data, q=0.5, penalty=30)
    b = fit.params.to_numpy()[1:] * data.drop(columns="y").std(ddof=0).to_numpy()
    assert 0 < np.count_nonzero(b) < 6
    nearby = np.vstack([b, b + 1e-3 * np.random.default_rng(0).normal(size=(500, 6)) * (b != 0)])
    objective = np.sum((y - y.mean() - nearby @ Z.T) ** 2, axis=1) + 30 * np.sqrt(abs(nearby)).sum(
        1
    )
    assert objective.argmin() == 0
    assert "local minimum" in str(fit.summary())


def test_lasso_grid_reaches_the_best_penalty_for_spectra():
    tecator = ipr.datasets.load("tecator").drop(columns=["water", "protein"])
    fit = ipr.lasso("fat ~ .", data=tecator)
    assert fit.converged
    assert fit.path.index[-1] < fit.penalty < fit.path.index[0]
    assert fit.tuning.min() < 2.6


@pytest.mark.parametrize(
    "options",
    [
        *({"penalty": value} for value in (-1, np.nan, np.inf, "big", [], [1, 0], [[1]], True)),
        *({"folds": value} for value in (1, 33, 2.5)),
        *({"q": value} for value in (0, 11, "1", np.nan)),
        {"seed": -1},
    ],
    ids=str,
)
def test_bad_options(options):
    with pytest.raises(ipr.OptionError, match=next(iter(options))):
        ipr.bridge("mpg ~ wt + hp", data=cars, **{"q": 1.5} | options)


def test_limits():
    with pytest.raises(ipr.FormulaError, match="nothing to penalise"):
        ipr.ridge("mpg ~ 1", data=cars)
    with pytest.raises(ipr.TooLargeError, match="500 columns"):
        ipr.bridge("y ~ X", data={"y": np.arange(5.0), "X": np.tile(np.eye(5), 101)}, q=1.5)
