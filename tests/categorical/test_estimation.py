"""The search, its gradients, its invariances and its hard cases."""

from copy import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import iprior as ipr
from iprior.categorical import basis
from iprior.categorical.objective import Surrogate
from iprior.estimation.search import search
from tests.oracle import Covariate

pytestmark = pytest.mark.filterwarnings("ignore::iprior.IpriorWarning")


def fit(formula, data, **options):
    family = "multinomial" if formula.startswith("y ") else "binomial"
    return ipr.fit(formula, data, family=family, **options)


@pytest.mark.parametrize("response", ["b", "y", "cbind(s, f)"])
@pytest.mark.parametrize("right", ["se(x) * g", "fbm(x, hurst='estimate') + polynomial(z) - 1"])
def test_gradients_match_differences(data, response, right):
    found = fit(f"{response} ~ {right}", data[:40], interaction_unit="estimate", start={}, tol=10)
    marginal = copy(found._estimate.marginal)
    point = np.linspace(3, 0.5, marginal.parameters.size)
    for objective in (marginal, Surrogate(marginal, marginal.working)):
        steps = 1e-3 * np.eye(len(point))
        differences = (objective.values(point + steps) - objective.values(point - steps)) / 2e-3
        assert_allclose(objective.slopes(point[None], True).gradient[0], differences, atol=1e-4)


@pytest.mark.parametrize("formula", ["b ~ z * g", "y ~ x + z", "cbind(s, f) ~ fbm(x) + g"])
def test_the_stand_in_finds_what_a_search_of_the_likelihood_finds(data, formula):
    found = fit(formula, data[:45])
    assert found.converged
    assert found.loglik > search(copy(found._estimate.marginal))[0].value - 1e-3


def test_a_peak_at_large_scales_is_found_although_zero_is_one_too():
    found = fit("b ~ fbm(x)", {"x": np.arange(8.0), "b": [0, 0, 0, 1, 1, 1, 0, 0]})
    flat = found.update(start={"lambda[fbm(x)]": 0.01})
    assert found.loglik >= search(copy(found._estimate.marginal))[0].value - 1e-3
    assert found.loglik > flat.loglik + 1


@pytest.mark.parametrize("response", ["b", "y"])
def test_row_order_label_names_and_units_change_nothing(data, response):
    first = fit(f"{response} ~ fbm(x) + z * g", data)
    names = {"no": "z", "yes": "a", "A": "z", "B": "m", "C": "a", "p": "3", "q": "1", "r": "2"}
    other = data.sample(frac=1, random_state=0).replace(names)
    second = first.update(data=other.assign(x=1e6 * other["x"] + 7, z=other["z"] / 1e5))
    p = second.fitted.loc[data.index].to_numpy()
    assert second.loglik == pytest.approx(first.loglik, abs=1e-6)
    assert_allclose(1 - p if response == "b" else p[:, ::-1], first.fitted, atol=1e-4)


def test_counts_are_their_trials_row_by_row(data):
    counts = data.assign(s=data["s"].clip(upper=3), f=3 - data["s"].clip(upper=3))
    rows = counts.loc[counts.index.repeat(3)]
    rows = rows.assign(b=np.tile([0, 1, 2], len(data)) < rows["s"])
    short, long = fit("cbind(s, f) ~ fbm(x) * g", counts), fit("b ~ fbm(x) * g", rows)
    assert_allclose(short.params, long.params, rtol=1e-3)
    assert_allclose(short.predict(data, "confidence"), long.predict(data, "confidence"), atol=1e-4)
    assert short.loglik - long.loglik == pytest.approx(np.log(3) * counts["s"].isin([1, 2]).sum())
    assert short._accuracy() == pytest.approx(long._accuracy(), abs=1e-5)


@pytest.mark.parametrize("response", ["b", "y", "cbind(s, f)"])
def test_the_linear_predictor_is_the_intercept_and_the_kernels_times_w(data, response):
    found = fit(f"{response} ~ z * g", data, interaction_unit=1)
    z, g = Covariate("linear", data["z"].to_numpy()), Covariate("pearson", data["g"].to_numpy())
    *alpha, first, second = found.params
    H = first * z.matrix() + second * g.matrix() + first * second * z.matrix() * g.matrix()
    assert_allclose(found.kernel_matrix(), H, atol=1e-10)
    assert_allclose(found.predict(data, kind="link"), alpha + H @ found.w.to_numpy(), atol=1e-8)


def test_a_fixed_intercept_is_an_offset(data):
    fixed = fit("b ~ z", data, intercept=0.7)
    offset = fit("b ~ z + offset(0.7 + 0 * z) - 1", data)
    assert fixed.params["(Intercept)"] == 0.7 and fixed.n_params == offset.n_params == 1
    assert_allclose(fixed.predict(data, "confidence"), offset.predict(data, "confidence"))


@pytest.mark.parametrize("response", ["b", "y"])
def test_low_ranks_and_sparse_rows_agree_with_the_exact_dense_fit(response, monkeypatch):
    rng = np.random.default_rng(2)
    rows = pd.DataFrame({"x": rng.integers(0, 150, 1200) / 150, "g": rng.choice(list("pqr"), 1200)})
    rows["b"] = rng.random(1200) < expit(2 * np.sin(7 * rows["x"]) + (rows["g"] == "q"))
    rows["y"] = rows["b"] * (1 + (rng.random(1200) < rows["x"]))
    rough = fit(f"{response} ~ fbm(x) + g", rows, solver="lowrank")
    assert rough.solver == "lowrank" and rough._latent.basis.columns.pairs is not None
    monkeypatch.setattr(basis, "_stays_sparse", lambda *sizes: False)
    exact = rough.update(solver="exact", start=rough.params)
    assert exact.solver == "basis" and rough.loglik == pytest.approx(exact.loglik, abs=0.05)
    assert_allclose(rough.fitted, exact.fitted, atol=0.002)


def test_a_fast_wave_is_not_lost_by_the_first_rank():
    rng = np.random.default_rng(0)
    x = rng.random(2500)
    truth = expit(2 * np.sin(100 * x))
    found = fit("b ~ fbm(x)", {"x": x, "b": rng.random(2500) < truth})
    assert np.abs(found.fitted - truth).mean() < 0.08  # a flat fit is off by 0.26


@pytest.mark.parametrize(
    ("formula", "options"),
    [("b ~ x", {}), ("b ~ x", {"link": "probit"}), ("b ~ fbm(x) + z", {}), ("y ~ x", {})],
)
def test_perfect_separation_gives_finite_estimates_and_a_message(data, formula, options):
    rows = data.assign(b=data["x"] > 0.3, y=np.digitize(data["x"], [-0.5, 0.5]))
    with pytest.warns(ipr.IpriorWarning, match="separates the classes"):
        found = fit(formula, rows, **options)
    assert found.separated and found.converged and "separates the classes" in str(found.summary())
    assert np.isfinite([*found.params, found.loglik, found.edf]).all() and found.error_rate == 0
    assert np.isfinite(found.predict(rows, "confidence")).all(axis=None)


@pytest.mark.parametrize("response", ["b", "y"])
def test_a_class_of_one_row_gives_finite_estimates_and_a_message(data, response):
    rows = data.assign(b="usual")
    rows.loc[7, response] = "odd"
    with pytest.warns(ipr.IpriorWarning, match="one observation has the class 'odd'"):
        found = fit(f"{response} ~ fbm(x) + g", rows)
    assert found.converged and "one observation" in str(found.summary())
    assert np.isfinite([*found.params, found.loglik, found.log_loss]).all()
    odd = 1 - found.fitted if response == "b" else found.fitted["odd"]
    assert 0.5 < odd.sum() < 2


def test_huge_counts_that_are_all_one_way_converge():
    x = np.linspace(-2, 2, 30)
    s = np.round(1e5 * expit(40 * x))
    found = fit("cbind(s, f) ~ fbm(x)", {"x": x, "s": s, "f": 1e5 - s}, link="probit")
    assert found.converged
    assert_allclose(found.fitted, s / 1e5, atol=1e-3)


def test_a_job_too_large_is_refused_at_once():
    rng = np.random.default_rng(0)
    rows = {"x": rng.random(200_000), "b": rng.random(200_000) < 0.5, "g": np.arange(200_000) // 4}
    for formula, options in [("b ~ factor(g)", {}), ("b ~ fbm(x)", {"solver": "exact"})]:
        with pytest.raises(ipr.TooLargeError, match="GB"):
            fit(formula, rows, **options)
    with pytest.raises(ipr.TooLargeError, match="classes"):
        fit("y ~ x", rows | {"y": rows["g"]})
