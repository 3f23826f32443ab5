"""The public fit, held against the dense oracle at its own estimates."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import iprior as ipr
from tests.oracle import Covariate, Dense, coefficients, term_matrices

cars, sleep, mcycle = map(ipr.datasets.load, ("mtcars", "sleepstudy", "mcycle"))
CROSS = [(0,), (1,), (0, 1)]
SLEEP = [
    Covariate("linear", sleep["days"].to_numpy(float)),
    Covariate("pearson", np.asarray(sleep["subject"])),
]
CARS = [Covariate("fbm", cars["wt"].to_numpy()), Covariate("linear", cars["hp"].to_numpy(float))]


def matrices(covariates, terms, params, unit=None, new=None):
    """Each term's part of H at named parameters."""
    lambdas = params.filter(like="lambda[").to_numpy()
    hurst = {"hurst": params.filter(like="hurst[").item()} if "hurst[" in str(params.index) else {}
    each = [c.matrix(None if new is None else new[k], **hurst) for k, c in enumerate(covariates)]
    weights = coefficients(lambdas, params["psi"], terms, params.get("interaction_unit", unit))
    return np.array([w * H for w, H in zip(weights, term_matrices(each, terms), strict=True)])


@pytest.mark.parametrize(
    ("formula", "options", "n_params"),
    [
        ("fbm(wt) * hp", {}, 4),
        ("fbm(wt) * hp", {"interaction_unit": 2.0}, 4),
        ("fbm(wt) * hp", {"interaction_unit": "estimate"}, 5),
        ("fbm(wt) * hp", {"psi": 0.3, "intercept": 19.0}, 2),
        ("fbm(wt, scale=2) * hp", {}, 3),
        ("fbm(wt, hurst='estimate') * hp", {}, 5),
    ],
)
def test_estimates_and_standard_errors(formula, options, n_params):
    fit = ipr.fit(f"mpg ~ {formula}", cars, **options)
    unit = options.get("interaction_unit")

    def loglik(params):
        H = matrices(CARS, CROSS, params, unit).sum(axis=0)
        return Dense(H, cars["mpg"].to_numpy(), params["psi"], params["(Intercept)"]).loglik

    assert fit.n_params == n_params
    assert fit.loglik == pytest.approx(loglik(fit.params), rel=1e-10)
    assert_allclose(
        fit.kernel_matrix(), matrices(CARS, CROSS, fit.params, unit).sum(axis=0), atol=1e-9
    )
    assert_allclose(fit.params["(Intercept)"] + fit.kernel_matrix() @ fit.w, fit.fitted, rtol=1e-8)
    errors = fit.std_errors.dropna()
    assert len(errors) >= n_params - ("hurst" in formula)
    steps = [
        pd.Series({name: 1e-3 * se}).reindex(fit.params.index, fill_value=0)
        for name, se in errors.items()
    ]
    at = fit.params
    assert max(abs(loglik(at + a) - loglik(at - a)) for a in steps) < 1e-7
    information = [
        [
            loglik(at + a - b) + loglik(at - a + b) - loglik(at + a + b) - loglik(at - a - b)
            for a in steps
        ]
        for b in steps
    ]
    scaled = fit.vcov.loc[errors.index, errors.index] / np.outer(errors, errors)
    assert_allclose(np.linalg.inv(information) * 4e-6, scaled, atol=2e-3)


def test_a_scale_that_cannot_be_identified_is_one():
    fit = ipr.fit("reaction ~ days:subject", sleep)
    assert (fit.n_params, fit.params["lambda[subject]"]) == (3, 1)
    H = matrices(SLEEP, [(0, 1)], fit.params)[0]
    assert fit.loglik == pytest.approx(
        Dense(H, sleep["reaction"].to_numpy(), fit.params["psi"]).loglik
    )
    assert "cannot identify" in str(fit.summary())
    assert ipr.fit("mpg ~ wt + hp", cars, interaction_unit="estimate").n_params == 4


def test_no_kernels_offsets_and_no_intercept():
    null = ipr.fit("mpg ~ 1", cars)
    assert null.loglik == pytest.approx(ipr.lm("mpg ~ 1", cars).loglik)
    assert (null.n_params, null.edf) == (2, 1)
    assert_allclose(null.predict(cars.head(2)), cars["mpg"].mean())
    assert "Residual standard error" in str(null.summary())
    shifted, plain = ipr.fit("mpg ~ wt + offset(qsec)", cars), ipr.fit("I(mpg - qsec) ~ wt", cars)
    assert_allclose(shifted.predict(cars), plain.predict(cars) + cars["qsec"])
    through_zero = ipr.fit("mpg ~ linear(wt, center=False) - 1", cars)
    assert through_zero.n_params == 2
    assert through_zero.predict({"wt": [0]}).item() == 0


def test_leave_one_out_is_a_refit_at_the_same_parameters():
    fit = ipr.fit("mpg ~ fbm(wt) + hp", cars)
    H, y, psi = fit.kernel_matrix().to_numpy(), cars["mpg"].to_numpy(), fit.params["psi"]
    V, errors = psi * H @ H + np.eye(32) / psi, []
    for i in range(32):
        rest = np.arange(32) != i
        solved = np.linalg.solve(V[rest][:, rest], np.c_[np.ones(31), y[rest]])
        alpha = solved[:, 1].sum() / solved[:, 0].sum()
        errors.append(y[i] - alpha - V[i, rest] @ (solved[:, 1] - alpha * solved[:, 0]))
    assert fit.loo_rmse == pytest.approx(np.sqrt(np.mean(np.square(errors))))


def test_kernel_tests_are_ratios_of_refits():
    fit = ipr.fit("mpg ~ fbm(wt, hurst='estimate') * hp", cars)
    row = fit.kernels.iloc[0]
    assert row["statistic"] == pytest.approx(2 * (fit.loglik - ipr.fit("mpg ~ hp", cars).loglik))
    assert row["p_value"] == pytest.approx(np.exp(-row["statistic"] / 2))  # two degrees of freedom


def test_a_forced_interaction_is_reported():
    rng = np.random.default_rng(0)
    x, g = rng.normal(size=400), rng.integers(0, 20, 400)
    data = {
        "x": x,
        "g": pd.Categorical(g),
        "y": 300 * x + 30 * rng.normal(size=20)[g] + rng.normal(size=400),
    }
    assert 'interaction_unit="estimate"' in str(ipr.fit("y ~ x * g", data).summary())
    assert "interaction_unit" not in str(ipr.fit("reaction ~ days * subject", sleep).summary())


class TestEffects:
    fit = ipr.fit("reaction ~ days * subject", sleep)
    levels = np.unique(SLEEP[1].x)

    def at(self, params, days, subjects=levels):
        days = np.broadcast_to(np.asarray(days, float), len(subjects))
        return matrices(SLEEP, CROSS, params, new=[days, np.asarray(subjects)])

    def rise(self, params):
        return self.at(params, 1) - self.at(params, 0)

    def moments(self, h, intercept, params=fit.params):
        H = matrices(SLEEP, CROSS, params).sum(axis=0)
        return Dense(H, sleep["reaction"].to_numpy(), params["psi"]).predict(h(params), intercept)

    def check(self, table, h, intercept):
        """The variance is the posterior's, plus the delta method's over the lambdas and psi."""
        params, names = self.fit.params, self.fit.params.index[1:]
        mean, variance = self.moments(h, intercept)
        slopes = []
        for name in names:
            step = 1e-5 * params * (params.index == name)
            high, low = (self.moments(h, intercept, params + s)[0] for s in (step, -step))
            slopes.append((high - low) / (2 * step[name]))
        doubt = np.sum(self.fit.vcov.loc[names, names].to_numpy() @ slopes * slopes, axis=0)
        assert_allclose(table.iloc[:, 0], mean, rtol=1e-8)
        assert_allclose(table.iloc[:, 1] ** 2 - variance, doubt, atol=3e-3 * doubt.max())

    def test_slopes_and_group_effects(self):
        figures = ["estimate", "std_error"]
        self.check(self.fit.slopes()[figures], lambda p: self.rise(p)[0, :1], False)
        table = self.fit.group_effects("subject").set_index("term")
        assert list(table.loc["days", "level"]) == list(self.levels)
        self.check(table.loc["(Intercept)", figures], lambda p: self.at(p, 0).sum(0), True)
        self.check(table.loc["days", figures], lambda p: self.rise(p).sum(0), False)
        deviations = (lambda p: self.at(p, 0)[1:].sum(0), lambda p: self.rise(p)[1:].sum(0))
        moments = [self.moments(h, False) for h in deviations]
        spread = [np.sqrt(np.mean(mean**2 + variance)) for mean, variance in moments]
        assert_allclose(self.fit.group_spread("subject"), spread, rtol=1e-8)

    def test_partial_and_exclude(self):
        part = self.fit.partial("days:subject")
        rows = part["days"], part["subject"]
        self.check(part[["fit", "se"]], lambda p: self.at(p, *rows)[2], False)
        average = self.fit.predict({"days": [2, 7]}, "confidence", exclude=["subject"])
        mean, variance = self.moments(lambda p: self.at(p, [2, 7], self.levels[:2])[0], True)
        assert_allclose(average[["fit", "se"]].T, [mean, np.sqrt(variance)], rtol=1e-8)

    @pytest.mark.parametrize("solver", ["diagonal", "grouped"])
    def test_a_new_level(self, solver):
        fit, new = self.fit.update(solver=solver), {"days": [7, 7], "subject": ["S999", "S308"]}
        with pytest.raises(ipr.IpriorError, match="S999"):
            fit.predict(new)
        found = fit.predict(new, "confidence", allow_new_levels=True)
        known = fit.predict({"days": [7] * 18, "subject": self.levels}, "confidence")
        average = fit.predict({"days": [7]}, "confidence", exclude="subject")
        assert_allclose(found["fit"], [known["fit"].mean(), known["fit"][0]])
        expected = [average["se"][0] ** 2 + known["fit"].var(ddof=0), known["se"][0] ** 2]
        assert_allclose(found["se"] ** 2, expected)


def test_a_smooth_warns_once_when_it_extrapolates():
    fit = ipr.fit("mpg ~ fbm(wt) + se(hp)", cars)
    with pytest.warns(ipr.IpriorWarning, match="outside") as caught:
        fit.predict({"wt": [0, 9], "hp": [1, 900]}, interval="prediction")
    assert len(caught) == 1


def test_a_row_is_predicted_alike_alone_and_after_pickling():
    fit = ipr.fit("mpg ~ fbm(wt) * factor(cyl) + polynomial(hp)", cars)
    batch, again = fit.predict(cars, "prediction"), pickle.loads(pickle.dumps(fit))
    for i in (0, 17):
        assert_allclose(again.predict(cars.iloc[[i]], "prediction"), batch.iloc[[i]], rtol=1e-10)
    assert_allclose(batch["fit"], fit.fitted)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("accel ~ fbm(time)", {}, "times"),
        ("accel ~ fbm(times, hurst=1.2)", {}, "between 0 and 1"),
        ("accel ~ fbm(times, hurts=0.2)", {}, "hurst"),
        ("accel ~ se(times, lengthscale=0)", {}, "positive"),
        ("accel ~ polynomial(times, degree=2.5)", {}, "whole number"),
        ("accel ~ I(0 * times)", {}, "constant"),
        ("I(0 * accel) ~ times", {}, "constant"),
        ("accel ~ times + offset(accel)", {}, "constant"),
        ("accel ~ times - 1", {"intercept": "mean"}, "removes the intercept"),
        ("accel ~ times", {"methd": "em"}, "method"),
        ("accel ~ times", {"method": "EM2"}, "'em'"),
        ("accel ~ times", {"psi": -1}, "positive"),
        ("accel ~ times", {"interaction_unit": 0}, "positive"),
        ("accel ~ times", {"intercept": True}, "gls"),
        ("accel ~ times", {"solver": "brownian"}, "cannot fit"),
        ("accel ~ times", {"start": {"lambda[time]": 1}}, "not a parameter"),
        ("accel ~ times", {"link": "logit"}, "binomial"),
    ],
)
def test_bad_input(formula, options, message):
    with pytest.raises(ipr.IpriorError, match=message):
        ipr.fit(formula, mcycle, **options)


def test_too_few_rows_and_many_kernels():
    with pytest.raises(ipr.IpriorError, match="rows"):
        ipr.fit("accel ~ times", mcycle.head(2))
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 32))).add_prefix("x")
    with pytest.warns(ipr.IpriorWarning, match=r"linear\(\.\)"):
        ipr.fit("x0 ~ .", wide, start={})


def test_dropping_the_intercept_of_centred_kernels_warns():
    with pytest.warns(ipr.IpriorWarning, match="Keep the intercept"):
        ipr.fit("reaction ~ subject - 1", sleep)
