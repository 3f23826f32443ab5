import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import iprior as ipr

TESTS = ipr.datasets.load("holzinger")
SIX = ["x1", "x2", "x3", "x4", "x5", "x6"]


@pytest.fixture(scope="module")
def fit():
    return ipr.factor_model(TESTS, SIX)


def with_correlation(matrix, n=200):
    """Rows whose sample correlation is exactly `matrix`."""
    noise = np.random.default_rng(0).normal(size=(n, len(matrix)))
    white = np.linalg.qr(noise - noise.mean(axis=0))[0] * np.sqrt(n)
    return pd.DataFrame(white @ np.linalg.cholesky(matrix).T, columns=list("abcdef"[: len(matrix)]))


def test_agrees_with_lavaan(fit, classical):
    lavaan = classical["factor_analysis"]
    assert_allclose(fit.loadings, lavaan["loadings"], atol=1e-5)
    assert_allclose(fit.unique_variances, lavaan["unique_variances"], atol=1e-5)
    assert_allclose(fit.scores()["score"][:5], lavaan["first_factor_scores"], atol=1e-5)
    assert fit.loglik == pytest.approx(lavaan["loglik"], abs=1e-6)
    assert fit.fit_test[:2] == (pytest.approx(lavaan["chi_square"], abs=1e-6), lavaan["df"])
    assert fit.n_params == lavaan["n_parameters"] + 6
    # lavaan 0.6.14 prints these z values, of the loadings and then the variances.
    z = [7.191, 3.515, 3.347, 17.501, 17.340, 17.156, 11.935, 12.194, 12.201, 7.776, 7.981, 8.208]
    assert_allclose((fit.params / fit.std_errors).iloc[6:], z, atol=6e-4)


def test_the_restricted_form_maximises_the_compound_symmetry_likelihood(fit):
    restricted, x = fit.update(restricted=True), TESTS[SIX[3:]].to_numpy()

    def deviance(point):
        covariance = point[1] ** 2 + point[2] * np.eye(3)
        return -stats.multivariate_normal(np.full(3, point[0]), covariance).logpdf(x).sum()

    verbal = ipr.factor_model(TESTS, SIX[3:], restricted=True)
    best = optimize.minimize(deviance, [3, 1, 1], bounds=[(0, 9), (0, 9), (0.1, 9)], tol=1e-14)
    assert_allclose(verbal.params, best.x, atol=1e-5)
    assert verbal.loglik == pytest.approx(-best.fun)
    assert verbal.std_errors["mean"] == pytest.approx(x.mean(axis=1).std() / np.sqrt(301))
    assert verbal.std_errors["variance"] == pytest.approx(best.x[2] / np.sqrt(301), rel=1e-4)
    assert fit.restricted_test[:2] == (pytest.approx(2 * (fit.loglik - restricted.loglik)), 15)
    assert restricted.fit_test.df == 24 and restricted.restricted_test is None


def test_the_restricted_scores_are_those_of_an_iprior_random_intercept():
    restricted = ipr.factor_model(TESTS, SIX[3:], restricted=True)
    long = TESTS[SIX[3:]].reset_index(names="child").melt("child")
    iprior = ipr.fit("value ~ pearson(child)", long)
    expected = (
        restricted.params["mean"] + restricted.params["loading"] * restricted.scores()["score"]
    )
    assert_allclose(iprior.fitted[:301], expected, atol=0.01)


def test_score_intervals_cover_the_factor():
    rng = np.random.default_rng(2)
    factor = rng.normal(size=5000)
    x = np.outer(factor, [1, -2, 0.5, 1]) + rng.normal(size=(5000, 4)) * [1, 2, 0.3, 1] + 7
    fit = ipr.factor_model(dict(zip("abcd", x.T, strict=True)), list("abcd"))
    scores = fit.scores(level=0.8)
    assert np.mean((scores["lower"] < factor) & (factor < scores["upper"])) == pytest.approx(
        0.8, abs=0.02
    )
    assert fit.reliability == pytest.approx(
        np.corrcoef(factor, scores["score"])[0, 1] ** 2, abs=0.02
    )


def test_units_order_and_the_kind_of_frame_change_nothing(fit):
    units = np.array([1e-9, 1, 1e9, 3, 1e4, 1e-3])
    names = ["a b", "`c`", "class", "x^2", "λ", "log(z)"]
    data = (TESTS[SIX] * units + 1e3 * units).set_axis(names, axis=1).iloc[::-1]
    other = ipr.factor_model(pl.from_pandas(data), names)
    assert_allclose(other.loadings / units, fit.loadings, rtol=1e-7)
    assert_allclose(
        other.params.iloc[6:] / other.std_errors.iloc[6:],
        (fit.params / fit.std_errors)[6:],
        rtol=1e-6,
    )
    assert_allclose(other.scores()["score"][::-1], fit.scores()["score"], atol=1e-7)


def test_a_heywood_case_is_flagged():
    data = with_correlation([[1, 0.8, 0.7], [0.8, 1, 0.3], [0.7, 0.3, 1]])
    with pytest.warns(ipr.IpriorWarning, match="Heywood case.* of a "):
        fit = ipr.factor_model(data, list("abc"))
    assert fit.heywood == ("a",) and "Heywood" in str(fit.summary())
    assert_allclose(fit.loadings, [1, 0.8, 0.7])
    assert fit.std_errors.isna().tolist() == [name == "variance[a]" for name in fit.params.index]
    assert_allclose(fit.scores()["score"], data["a"], atol=1e-12)
    with pytest.warns(ipr.IpriorWarning, match="factor's variance"):
        fit = ipr.factor_model(
            with_correlation(1.3 * np.eye(3) - 0.3), list("abc"), restricted=True
        )
    assert_allclose(fit.params, [0, 0, 1], atol=1e-12)


def test_incomplete_rows_are_dropped_from_the_fit_and_kept_in_new_scores():
    data = TESTS.assign(x2=TESTS["x2"].mask(TESTS.index == 1), x9=np.nan)
    fit = ipr.factor_model(data, SIX)
    assert fit.nobs == 300 and "1 observation deleted" in str(fit.summary())
    assert fit.scores().equals(fit.scores(data).dropna())
    assert fit.scores(data.iloc[:3])["se"].isna().tolist() == [False, True, False]
    with pytest.raises(ipr.DataError):
        fit.update(missing="raise")


def test_a_pickle_holds_only_the_indicators():
    assert b"Lovelace" not in pickle.dumps(ipr.factor_model(TESTS.assign(name="Lovelace"), SIX))


@pytest.mark.parametrize("restricted", [False, True])
def test_every_report_renders(fit, restricted):
    fit = pickle.loads(pickle.dumps(fit.update(restricted=restricted)))
    assert list(fit.tidy()) == list(ipr.lm("x1 ~ x2", TESTS).tidy())
    assert fit.glance().loc[0, "chi_squared"] == fit.fit_test.statistic
    assert "Test of fit" in fit.summary().to_latex() and "301 observations" in repr(fit)
    loadings = fit.loadings
    loadings.iloc[0] = 0
    assert fit.loadings.iloc[0] > 0


@pytest.mark.parametrize(
    ("data", "columns", "message"),
    [
        (TESTS, ["x1", "x2"], "at least three"),
        (TESTS, "x1", "list"),
        (TESTS, ["x1", "x2", "x1"], "more than once"),
        (TESTS, ["x1", "x2", "X3"], "x3"),
        (TESTS.assign(x3=1.5), SIX, "constant"),
        (TESTS.assign(x3=["a", "b"] * 150 + ["a"]), SIX, "numbers"),
        (TESTS.assign(x3=np.inf), SIX, "infinite"),
        (TESTS.assign(x3=TESTS["x1"] + TESTS["x2"]), SIX, "linearly dependent"),
        (TESTS.iloc[:5], SIX, "more rows"),
        (TESTS, [f"x{j}" for j in range(501)], "at most 500"),
    ],
)
def test_bad_input_is_refused(data, columns, message):
    with pytest.raises(ipr.IpriorError, match=message):
        ipr.factor_model(data, columns)
