"""I-priors with weights and correlated errors, against V = H Psi H + inv(Psi)."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import iprior as ipr
from tests.oracle import Dense

rng = np.random.default_rng(3)
N, GROUP = 96, np.repeat(np.arange(8), 12)
TIME = rng.uniform(0, 12, N)
SAME, LAG = GROUP[:, None] == GROUP, np.abs(TIME[:, None] - TIME)
NOISE = np.linalg.cholesky(SAME * 0.6**LAG) @ rng.normal(size=N)
DATA = pd.DataFrame(
    {"t": TIME, "g": [f"g{j}" for j in GROUP], "half": np.where(GROUP < 4, "a", "b")}
)
DATA["y"] = 3 * np.sin(TIME / 2) + 2 * rng.normal(size=8)[GROUP] + NOISE
DATA["w"] = rng.uniform(1, 9, N)


def estimate(fit):
    return fit.error_params["estimate"].iloc[0]


CASES = {
    "weights": ({"weights": "w"}, lambda fit, step: np.diag(1 / DATA["w"])),
    "known": ({"errors": ipr.KnownCovariance(3 * SAME * 0.5**LAG)}, lambda *_: 3 * SAME * 0.5**LAG),
    "ar1": ({"errors": ipr.AR1("t", "g")}, lambda fit, step: SAME * (estimate(fit) + step) ** LAG),
    "variances": (
        {"errors": ipr.GroupVariance("half")},
        lambda fit, step: np.diag(np.where(GROUP < 4, 1, estimate(fit) + step) ** 2),
    ),
}


@pytest.mark.parametrize("formula", ["y ~ fbm(t)", "y ~ fbm(t) * g", "y ~ t + g"])
@pytest.mark.parametrize("name", CASES)
def test_agrees_with_the_dense_covariance(name, formula):
    options, covariance = CASES[name]
    fit = ipr.fit(formula, DATA, **options)

    def oracle(step=0.0):
        R = np.linalg.inv(np.linalg.cholesky(covariance(fit, step)))
        return Dense(fit.kernel_matrix().to_numpy(), DATA["y"].to_numpy(), fit.params["psi"], R=R)

    dense = oracle()
    mean, variance = dense.predict(dense.H)
    assert fit.loglik == pytest.approx(dense.loglik, rel=1e-8)
    if "*" not in formula:  # an interaction's unit moves with the error parameters
        assert fit.loglik >= max(oracle(1e-3).loglik, oracle(-1e-3).loglik) - 1e-8
    assert fit.edf == pytest.approx(np.trace(dense.smoother), rel=1e-8)
    assert_allclose(
        fit.predict(DATA, "confidence")[["fit", "se"]].T, [mean, variance**0.5], rtol=1e-7
    )
    assert_allclose(fit.w, dense.w, atol=1e-8 * np.abs(dense.w).max())
    assert_allclose(fit.leverage, np.diag(dense.smoother), atol=1e-9)
    noise = fit.predict(interval="prediction")["se"] ** 2 - variance
    assert_allclose(noise, np.diag(covariance(fit, 0)) * fit.sigma**2, rtol=1e-7)
    assert fit.n_params == ipr.fit(formula, DATA).n_params + (name in ("ar1", "variances"))
    assert "converged" in str(fit.summary())


@pytest.mark.parametrize("name", ["weights", "ar1", "variances"])
def test_row_order_and_method_change_nothing(name):
    fit = ipr.fit("y ~ fbm(t) + g", DATA, **CASES[name][0])
    shuffled = fit.update(data=DATA.sample(frac=1, random_state=0))
    assert_allclose(shuffled.fitted.sort_index(), fit.fitted, atol=1e-6)
    assert fit.update(method="em").loglik == pytest.approx(fit.loglik, abs=1e-6)


@pytest.mark.parametrize("name", CASES)
def test_a_row_left_out_is_predicted_by_the_function_and_not_by_its_neighbours(name):
    fit = ipr.fit("y ~ fbm(t) + g", DATA, **CASES[name][0])
    H, y = fit.kernel_matrix().to_numpy(), DATA["y"].to_numpy()
    noise = CASES[name][1](fit, 0) / fit.params["psi"]
    prior, errors = H @ np.linalg.solve(noise, H), []
    for i in range(N):
        rest = np.arange(N) != i
        by_one, by_y = np.linalg.solve((prior + noise)[rest][:, rest], np.c_[np.ones(N), y][rest]).T
        alpha = by_y.sum() / by_one.sum()
        errors.append(y[i] - alpha - prior[i, rest] @ (by_y - alpha * by_one))
    assert_allclose(fit.augment()[".loo_residual"], errors, atol=1e-7)


def test_the_standard_error_of_phi_is_the_profiles_curvature():
    fit = ipr.fit("y ~ fbm(t) + g", DATA, errors=ipr.AR1("t", "g"))
    phi, se = fit.error_params.loc["phi", ["estimate", "std_error"]]
    ends = [fit.update(errors=ipr.AR1("t", "g", phi + step * se)).loglik for step in (-0.05, 0.05)]
    assert 2 * fit.loglik - sum(ends) == pytest.approx(0.05**2, rel=0.01)


def test_a_fixed_psi_belongs_to_a_row_of_weight_one():
    free = ipr.fit("y ~ fbm(t)", DATA, errors=ipr.AR1("t", "g"), weights="w")
    fixed = free.update(psi=free.params["psi"])
    assert fixed.loglik == pytest.approx(free.loglik, abs=1e-7)
    assert fixed.sigma == pytest.approx(free.sigma)
