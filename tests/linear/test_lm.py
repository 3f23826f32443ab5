"""The lecture's identities, hypotheses, and the edges of least squares."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import iprior as ipr
from tests.linear.reference import agree, cars, mcycle


@pytest.fixture(scope="module")
def fit():
    return ipr.lm("mpg ~ wt + hp + qsec", data=cars)


@pytest.mark.parametrize("n", [15, 16])
def test_full_harmonic_basis_is_the_discrete_fourier_transform(n):
    y = np.random.default_rng(0).normal(size=n)
    fit = ipr.lm(f"y ~ harmonic(t, {n // 2}, {n})", data={"t": np.arange(n), "y": y})
    transform = np.fft.rfft(y) * 2 / n
    if n % 2 == 0:
        transform[-1] /= 2
    waves = fit.params.fillna(0)
    agree(waves.iloc[0], transform[0].real / 2)
    agree(waves.filter(like="cos"), transform[1:].real)
    agree(
        waves.filter(like="sin"), -transform[1:].imag[: len(waves.filter(like="sin"))], atol=1e-12
    )
    assert (fit.df_residual, fit.rank) == (0, n)
    assert "no residual degrees of freedom" in str(fit.summary())


def test_tic_is_the_trace_from_numerical_derivatives(fit):
    X = np.column_stack([np.ones(32), cars[["wt", "hp", "qsec"]]])
    best = np.append(fit.params, fit.rss / 32)
    steps = np.diag(np.append(fit.std_errors, 1.0)) * 1e-4

    def scores(theta):
        def logpdf(t):
            return stats.norm.logpdf(cars["mpg"], X @ t[:-1], np.sqrt(t[-1]))

        return np.array([logpdf(theta + h) - logpdf(theta - h) for h in steps])

    information = np.array([(scores(best - h) - scores(best + h)).sum(axis=1) for h in steps])
    trace = np.trace(np.linalg.solve(information, scores(best) @ scores(best).T))
    agree(fit.tic / 2 + fit.loglik, trace, rtol=1e-4)


def test_tic_approaches_aic_only_under_a_true_model():
    rng = np.random.default_rng(1)

    def gap(n, spread):
        x = rng.normal(size=n)
        fit = ipr.lm("y ~ x", data={"x": x, "y": x + spread(x) * rng.normal(size=n)})
        return abs(fit.tic - fit.aic)

    small, large = (np.mean([gap(n, np.ones_like) for _ in range(8)]) for n in (50, 50_000))
    assert large < min(0.1, small / 5)
    assert gap(50_000, np.abs) > 5


@pytest.mark.parametrize("cov", ["classical", "HC1"])
def test_hypotheses_agree_with_statsmodels(fit, cov):
    peer = smf.ols("mpg ~ wt + hp + qsec", cars).fit(cov_type=cov.replace("classical", "nonrobust"))
    fit = fit.update(cov=cov)
    L, values = [[0, 1, -200, 0], [0.5, 0, 0, 1]], [0, 14]
    expected = peer.f_test((L, values))
    for test in (
        fit.test("wt = 2e2 * hp, (Intercept) / 2 + qsec - 4 = 10"),
        fit.test(["-wt == -hp * 200", "0.5 * (`(Intercept)` + 2 * qsec) = 14", "wt - 200*hp"]),
        fit.test(L, values=values),
    ):
        agree([test.statistic, test.p_value, test.df], [expected.fvalue, expected.pvalue, 2])
    agree(fit.f_test.statistic, peer.fvalue)
    agree(fit.test("wt = hp = qsec = 0").statistic, peer.fvalue)
    assert "wt - 200*hp" in str(fit.test(L, values=values))


@pytest.mark.parametrize(
    ("hypothesis", "message"),
    [
        ("wtt = 0", "Did you mean 'wt'"),
        ("wt * hp = 0", "linear equations"),
        ("wt > 0", "linear equations"),
        ("wt =", "linear equations"),
        ("", "linear equations"),
        ("wt = 0, 2 * wt = 1", "contradict"),
        ("1 = 0", "no coefficient"),
        ([[1, 0]], "4 columns"),
        ([[np.nan, 0, 0, 1]], "finite"),
        ([], "4 columns"),
    ],
)
def test_bad_hypotheses(fit, hypothesis, message):
    with pytest.raises(ipr.OptionError, match=message):
        fit.test(hypothesis)


def test_only_estimable_hypotheses_are_tested(fit):
    aliased = ipr.lm("mpg ~ wt + hp + I(2 * wt + hp) + qsec", data=cars)
    agree(aliased.test("wt + 2 * I(2 * wt + hp) = 0").statistic, fit.t_values["wt"] ** 2)
    with pytest.raises(ipr.OptionError, match="aliased"):
        aliased.test("wt = 0")


@pytest.mark.parametrize("copies", [1, 3])
def test_power_is_the_rate_of_rejection(fit, copies):
    X = np.tile(np.column_stack([np.ones(32), cars[["wt", "hp", "qsec"]]]), (copies, 1))
    n, effect = len(X), [-0.01, 0.4]
    Y = (X[:, 2:] @ effect)[:, None] + 3 * np.random.default_rng(2).normal(size=(n, 20_000))
    small, full = (np.linalg.lstsq(design, Y)[1] for design in (X[:, :2], X))
    rate = np.mean(stats.f.sf((small - full) / 2 / (full / (n - 4)), 2, n - 4) < 0.1)
    power = fit.power("hp = 0, qsec = 0", effect=effect, sigma=3, alpha=0.1, nobs=n)
    agree(power, rate, rtol=0, atol=0.012)
    agree(fit.power("hp = 0", effect=0), 0.05)


def test_orthonormal_columns_and_the_map_back(fit):
    basis = fit.orthonormal()
    agree(basis.columns.T @ basis.columns, np.eye(4), atol=1e-12)
    agree(basis.params, basis.columns.T @ cars["mpg"])
    agree(basis.to_original @ basis.params, fit.params)
    agree((basis.columns @ basis.from_original)[["wt", "hp"]], cars[["wt", "hp"]])


def test_offset_is_taken_from_the_response():
    fit = ipr.lm("mpg ~ wt + offset(qsec)", data=cars)
    moved = ipr.lm("I(mpg - qsec) ~ wt", data=cars)
    agree(fit.params, moved.params)
    agree(fit.fitted, moved.fitted + cars["qsec"])
    agree(fit.predict(cars), fit.fitted)


def test_models_without_slopes():
    mean = ipr.lm("mpg ~ 1", data=cars)
    agree([mean.params.iloc[0], mean.std_errors.iloc[0]], [cars["mpg"].mean(), cars["mpg"].sem()])
    assert "F-statistic" not in str(mean.summary())
    empty = ipr.lm("mpg ~ 0 + offset(qsec)", data=cars)
    agree(empty.sigma, np.sqrt(np.mean((cars["mpg"] - cars["qsec"]) ** 2)))
    agree(empty.predict(cars, interval="confidence")["upper"], cars["qsec"])
    assert "No Coefficients" in str(empty.summary())


@pytest.mark.parametrize("slope", [0.1, 2])
def test_a_perfect_fit_is_flagged(slope):
    x = np.arange(10.0)
    fit = ipr.lm("y ~ x", data={"x": x, "y": 1 + slope * x})
    agree(fit.params, [1, slope], atol=1e-12)
    assert "essentially perfect" in str(fit.summary())
    assert len(fit.influence()) == len(fit.augment()) == 10


def test_sandwich_errors_stay_finite_at_leverage_one():
    fit = ipr.lm("accel ~ step(times, 11)", data=mcycle, cov="HC3")
    agree(fit.std_errors.iloc[0], fit.sigma)


def test_many_rows_agree_with_a_direct_solve():
    rng = np.random.default_rng(3)
    data = pd.DataFrame(rng.normal([0, 1e4, 5, 0], size=(5000, 4)), columns=list("yabc"))
    fit, peer = ipr.lm("y ~ a + b + c", data=data), smf.ols("y ~ a + b + c", data).fit(method="qr")
    agree([fit.params, fit.std_errors], [peer.params, peer.bse])
    agree(pickle.loads(pickle.dumps(fit)).predict(data), peer.fittedvalues, atol=1e-10)


@pytest.mark.parametrize(
    "options", [{"cov": "HC4"}, {"method": "svd"}, {"errors": "AR1"}, {"wieghts": "wt"}]
)
def test_bad_options(options):
    with pytest.raises(ipr.OptionError):
        ipr.lm("mpg ~ wt", data=cars, **options)


@pytest.mark.parametrize(
    "options", [{"alpha": 5}, {"nobs": 4}, {"sigma": 0}, {"effect": [1, 2]}, {"effect": np.nan}]
)
def test_bad_power_options(fit, options):
    with pytest.raises(ipr.OptionError):
        fit.power("wt = 0", **options)
