"""The search finds the best maximum, whatever the order, names and units of the data."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import iprior as ipr
from iprior.estimation.climb import climb
from iprior.estimation.em import em_step
from tests.random_models import dense_search, random_model


@pytest.mark.parametrize("seed", [3, 7, 12, 21])
def test_no_dense_search_does_better(seed):
    model = random_model(seed)
    best = dense_search(model, starts=12)
    assert np.isfinite(best)
    for method in ("direct", "em"):
        assert ipr.fit(model.formula, model.data, method=method).loglik > best - 0.01


def assert_same_fit(found, expected, order=slice(None), scale=1.0, shift=0.0):
    fitted = (found.fitted.to_numpy() - shift) / scale
    assert_allclose(
        fitted, expected.fitted.to_numpy()[order], atol=1e-6 * expected.frame.y.std(), rtol=0
    )
    assert found.edf == pytest.approx(expected.edf, rel=1e-6)
    tests = [fit.kernels.sort_index()[["statistic", "p_value"]] for fit in (found, expected)]
    assert_allclose(*tests, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("seed", range(40, 46))
def test_order_names_and_units_change_nothing(seed):
    model, rng = random_model(seed), np.random.default_rng(seed)
    order = rng.permutation(len(model.data))
    data = model.data.iloc[order].copy()
    for name, column in data.items():
        if name == "y":
            data[name] = column * 37.0 + 100 * column.std()
        elif column.dtype == float:
            data[name] = (column + 5 * column.std()) * -1e3
        else:
            data[name] = column.map({level: f"g{rng.random()}" for level in column.unique()})
    reordered = "y ~ " + " + ".join(model.formula[4:].split(" + ")[::-1])
    expected = ipr.fit(model.formula, model.data)
    assert_same_fit(ipr.fit(reordered, data), expected, order, 37, 100 * model.data["y"].std())


@pytest.mark.parametrize(
    "kernel", ["days", "fbm(days)", "fbm(days, hurst='estimate')", "se(days)", "polynomial(days)"]
)
def test_a_timestamp_is_as_good_as_days(kernel):
    data = ipr.datasets.load("sleepstudy")
    stamped = data.assign(days=1.7e9 + 86400 * data["days"])
    formula = f"reaction ~ {kernel} * subject"
    assert_same_fit(ipr.fit(formula, stamped), ipr.fit(formula, data))


@pytest.mark.parametrize(
    "options", [{}, {"interaction_unit": 1.0}, {"interaction_unit": "estimate"}, {"psi": 0.2}]
)
def test_a_plain_em_step_raises_the_likelihood(options):
    found = ipr.fit("mpg ~ wt * hp", ipr.datasets.load("mtcars"), **options)._estimate
    point, values = found.point * 0.6, []
    for _ in range(15):
        values.append(found.likelihood.values(point[None])[0])
        point = em_step(found.likelihood, point)[0]
    assert (np.diff(values) > 0).all()
    assert_allclose(em_step(found.likelihood, found.point)[0], found.point, atol=1e-6)


@pytest.mark.parametrize("kernel", ["fbm(x)", "fbm(x, hurst='estimate')", "se(x)"])
def test_noise_is_not_interpolated(kernel):
    rng = np.random.default_rng(1)
    for _ in range(12):
        fit = ipr.fit(f"y ~ {kernel}", {"x": rng.random(15), "y": rng.normal(size=15)})
        assert not fit.boundary
        assert fit.edf < 13


def test_noiseless_data_give_the_interpolating_limit():
    x = np.random.default_rng(0).random(30)
    with pytest.warns(ipr.IpriorWarning, match="interpolates"):
        fit = ipr.fit("y ~ fbm(x)", {"x": x, "y": np.sin(6 * x)})
    assert fit.boundary
    assert np.isnan([fit.loglik, fit.aic, fit.bic, fit.caic]).all()
    assert "interpolates" in str(fit.summary())
    order, new = np.argsort(x), np.array([0.31, 0.52])
    found = fit.predict({"x": new}, interval="prediction")
    assert_allclose(found["fit"], np.interp(new, x[order], np.sin(6 * x[order])), atol=1e-6)
    assert 1e-3 < fit.loo_rmse < 0.2
    assert ((found["lower"] < np.sin(6 * new)) & (np.sin(6 * new) < found["upper"])).all()


def test_the_restricted_likelihood_steps_in():
    rng, seen = np.random.default_rng(4), 0
    for _ in range(40):
        x = rng.random(12)
        data = pd.DataFrame({"x": x, "y": np.sin(6 * x) + 0.15 * rng.normal(size=12)})
        with warnings.catch_warnings(action="ignore", category=ipr.IpriorWarning):
            fit = ipr.fit("y ~ fbm(x)", data)
        assert fit.edf > 2, "a clear signal must not be fitted by lambda = 0"
        if fit._estimate.restricted:
            seen += 1
            assert "REML" in str(fit.summary())
            plain = replace(fit._estimate.likelihood, restricted=False)
            assert (np.diff(plain.values(np.linspace(3, 25, 60)[:, None])) > 0).all()
    assert seen


def test_a_stationary_point_that_interpolates_is_no_estimate():
    """This model has one at a log-likelihood of -124, with 0.01 residual degrees of freedom."""
    orange = ipr.datasets.load("orange")
    fit = ipr.fit("circumference ~ fbm(age) * tree", orange, intercept="mean", interaction_unit=1)
    assert fit.edf < 30


def test_too_few_steps_warn_and_show():
    with pytest.warns(ipr.ConvergenceWarning):
        fit = ipr.fit("mpg ~ wt * hp", ipr.datasets.load("mtcars"), method="em", max_iter=1)
    assert not fit.converged
    assert "NOT converge" in str(fit.summary())


def test_start_climbs_the_nearest_peak():
    data = ipr.datasets.load("sleepstudy")
    best = ipr.fit("reaction ~ days * subject", data)
    assert best.update(start=best.params).loglik == pytest.approx(best.loglik, abs=1e-8)
    low = ipr.fit(
        "accel ~ fbm(times)", ipr.datasets.load("mcycle"), start={"lambda[fbm(times)]": 5}
    )
    assert low.trace.iloc[0] < low.loglik - 10
    assert low.loglik == pytest.approx(-622.9137, abs=1e-3)


def test_a_climb_recovers_from_an_indefinite_curvature():
    found = ipr.fit("mpg ~ wt + hp", ipr.datasets.load("mtcars"))._estimate
    start, indefinite = found.point[None] * 0.8, -np.eye(2)[None]
    (peak,) = climb(found.likelihood, start, tolerance=1e-10, curvatures=indefinite)
    assert peak.converged
    assert peak.value == pytest.approx(found.loglik, abs=1e-8)


def test_fixed_values_past_floating_point_are_refused():
    with pytest.raises(ipr.OptionError, match="times the noise"):
        ipr.fit("mpg ~ linear(wt, scale=1e15) + hp", ipr.datasets.load("mtcars"), psi=1)


@pytest.mark.parametrize("seed", [0, 1, 6, 11])
@pytest.mark.filterwarnings("ignore::iprior.IpriorWarning")
def test_intervals_cover_at_and_near_the_interpolating_limit(seed):
    rng = np.random.default_rng(seed)
    columns = {"x": rng.uniform(0, 5, 80), "z": rng.normal(size=80), "g": rng.choice([*"abc"], 80)}
    data = pd.DataFrame(columns)
    fit = ipr.fit("sin(2 * x) + z + 1000 ~ fbm(x) + z * g", data)
    new = data.assign(x=rng.uniform(0, 5, 80))
    band, truth = fit.predict(new, "prediction"), np.sin(2 * new["x"]) + new["z"] + 1000
    assert 1e-3 < fit.loo_rmse < 0.05
    assert truth.between(band["lower"], band["upper"]).mean() > 0.85
