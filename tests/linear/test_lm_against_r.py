"""Least squares against R's stored answers, and against exact arithmetic."""

from contextlib import nullcontext
from fractions import Fraction

import numpy as np
import pytest
from statsmodels.datasets import longley

import iprior as ipr
from tests.linear.reference import R, agree, cars, mcycle, orange

ZERO = 1e-11  # the step fits' intercept is exactly 0, and R holds rounding error for it
INTERIOR = R["mcycle"]["kappa"][1:-1]
MCYCLE = {
    "piecewise_constant": "step(times, 11)",
    "piecewise_linear": "step(times, 11) + truncated(times, 11, 1)",
    "continuous_linear": "truncated(times, 11, 1)",
    "continuous_linear_with_x": "times + truncated(times, 11, 1)",
    "quadratic_plain": "truncated(times, 11, 2)",
    "quadratic_full": "times + truncated(times, 11, 2)",
    "quadratic_full_interior": "poly(times, 2, raw=True) + truncated(times, INTERIOR, 2)",
    "cubic_plain": "truncated(times, 11, 3)",
    "cubic_full": "poly(times, 2, raw=True) + truncated(times, 11, 3)",
    "cubic_full_interior": "poly(times, 3, raw=True) + truncated(times, INTERIOR, 3)",
    "cubic_poly": "poly(times, 3)",
    "cubic_poly_raw": "poly(times, 3, raw=True)",
    "bs_df10": "bs(times, df=10)",
    "ns_df10": "ns(times, df=10)",
}
CASES = {
    "interaction": ("circumference ~ age * tree", orange, None),
    "rank_deficient": ("mpg ~ wt + hp + I(2 * wt + hp) + qsec", cars, None),
    "weighted": ("circumference ~ age + tree", orange, "1 / age"),
    "no_intercept": ("mpg ~ 0 + wt + hp + qsec", cars, None),
}


def check_summary_values(fit, r):
    agree(fit.params, r["coefficients"], atol=ZERO)
    agree(fit.std_errors, r["std_errors"])
    agree(fit.t_values, r["t_values"], atol=ZERO)
    agree(fit.p_values, r["p_values"])
    for name in ("rank", "df_residual", "rss", "sigma", "r_squared", "adj_r_squared"):
        agree(getattr(fit, name), r[name])
    agree([fit.loglik, fit.aic, fit.bic, fit.caic], [r[k] for k in ("loglik", "aic", "bic", "aic")])
    agree([fit.f_test.statistic, fit.f_test.p_value], [r["f_statistic"], r["f_p_value"]])
    assert [fit.f_test.df, fit.f_test.df_residual] == r["f_df"]
    assert (fit.nobs, fit.n_params) == (r["n"], r["n_parameters"])
    assert len(fit.aliased) == len(r["aliased"])


@pytest.mark.parametrize("name", MCYCLE)
def test_motorcycle_fits(name):
    r = R["mcycle"]["fits"][name]
    fit = ipr.lm(f"accel ~ {MCYCLE[name]}", data=mcycle)
    check_summary_values(fit, r)
    agree([fit.edf, fit.rmse, fit.loo_rmse], [r["edf"], r["fitted_rmse"], r["loo_rmse"]])
    agree(fit.leverage.max(), r["max_leverage"])
    assert list(np.flatnonzero(fit.leverage == 1) + 1) == r["leverage_one_rows"]
    others = fit.influence()["loo_error"].dropna()
    agree(np.sqrt(np.mean(others**2)), r["loo_rmse_without_leverage_one_rows"])
    # Left of the data, x and the first hinge part, so the prediction depends on which was dropped.
    with pytest.warns(ipr.IpriorWarning, match="aliased") if r["aliased"] else nullcontext():
        predictions = fit.predict({"times": R["mcycle"]["prediction_times"]})
    agree(predictions, r["predictions"], atol=ZERO)


@pytest.mark.parametrize("name", MCYCLE)
def test_coordinate_descent_reaches_least_squares(name):
    r = R["mcycle"]["fits"][name]
    fit = ipr.lm(f"accel ~ {MCYCLE[name]}", data=mcycle, method="coordinate")
    assert fit.converged
    agree(fit.params, r["coefficients"], atol=ZERO)


@pytest.mark.parametrize("name", CASES)
def test_inference_and_diagnostics(name):
    formula, data, weights = CASES[name]
    fit, r = ipr.lm(formula, data=data, weights=weights), R["lm"][name]
    check_summary_values(fit, r)
    assert (list(fit.params.index), list(fit.aliased)) == (r["terms"], r["aliased"])
    agree(fit.confint().T, [r["confint"]["lower"], r["confint"]["upper"]])
    influence = fit.influence()[["leverage", "studentised", "cooks_distance"]]
    agree(influence.T, [r["hatvalues"], r["rstudent"], r["cooks_distance"]])
    for cov, std_errors in r["sandwich_std_errors"].items():
        agree(fit.update(cov=cov).std_errors, std_errors)
    expected = r["predict"]
    for interval in ("confidence", "prediction"):
        table = fit.predict(expected["newdata"], interval=interval)
        agree(table["fit"], expected["fit"])
        agree(table[["lower", "upper"]].T, list(expected[interval].values()))
    agree(fit.predict(expected["newdata"], interval="confidence")["se"], expected["se_fit"])


@pytest.mark.parametrize("name", CASES)
def test_summary_reads_like_r(name):
    formula, data, weights = CASES[name]
    ours = str(ipr.lm(formula, data=data, weights=weights).summary()).splitlines()
    theirs = R["lm"][name]["printed_summary"]
    assert ours[0] == "Call:"
    assert ours[1].startswith(f"lm(formula = {formula}")
    assert [line.split() for line in ours[2:]] == [line.split() for line in theirs[2:]]


@pytest.mark.parametrize(
    ("name", "hypothesis"),
    [("interaction", "age:tree"), ("weighted", "tree"), ("no_intercept", "hp = 0")],
)
def test_hypotheses_are_rs_nested_f_tests(name, hypothesis):
    formula, data, weights = CASES[name]
    test = ipr.lm(formula, data=data, weights=weights).test(hypothesis)
    r = R["lm"][name]["anova_nested"]
    agree([test.df, test.statistic, test.p_value], [r["df"], r["f"], r["p_value"]])


@pytest.mark.parametrize("copies", [1, 100])
def test_longley_agrees_with_rational_arithmetic_to_ten_digits(copies):
    data = longley.load_pandas().data
    rows = np.array(
        [[Fraction(1), *map(Fraction, row[1:]), Fraction(row[0])] for row in data.values]
    )
    X, y = rows[:, :-1], rows[:, -1]
    table = np.column_stack([X.T @ rows, np.eye(7, dtype=int).astype(object)])
    for j in range(7):
        pivot = table[j] / table[j, j]
        table -= np.outer(table[:, j], pivot)
        table[j] = pivot
    beta = table[:, 7]
    variance = sum((y - X @ beta) ** 2) / (16 * copies - 7)
    fit = ipr.lm("TOTEMP ~ .", data=data.iloc[np.tile(np.arange(16), copies)])
    agree(fit.params, beta, rtol=1e-11)
    agree(fit.std_errors**2, variance * table[:, 8:].diagonal(), rtol=1e-11)
