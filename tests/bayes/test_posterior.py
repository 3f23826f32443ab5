"""The draws against quadrature, and the signs of the lambdas."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import iprior as ipr
from iprior.estimation.sampling.moves import Walkers, local_move
from tests.bayes.quadrature import assert_agrees, grid_posterior
from tests.bayes.test_density import target_of
from tests.oracle import Covariate

MCYCLE, CARS = map(ipr.datasets.load, ("mcycle", "mtcars"))
LAMBDA = "lambda[fbm(times)]"
pytestmark = pytest.mark.filterwarnings("error::iprior.ConvergenceWarning")


def cells(low, high, count):
    return low + (np.arange(count) + 0.5) * (high - low) / count


def check_on_mcycle(samples, lambdas, psis, alphas):
    priors = samples.priors

    def log_prior(lam, psi, alpha):
        by_lambda = np.logaddexp(*priors[LAMBDA].logpdf([lam[0], -lam[0]]))
        return by_lambda + priors["psi"].logpdf(psi) + priors["(Intercept)"].logpdf(alpha)

    H, y = Covariate("fbm", MCYCLE["times"].to_numpy()).matrix(), MCYCLE["accel"].to_numpy()
    weights = grid_posterior([H], y, lambdas[:, None], psis, alphas, log_prior)
    ess = samples.tidy().set_index("term")["ess"]
    for name, values, others in [
        (LAMBDA, lambdas, (1, 2)),
        ("psi", psis, (0, 2)),
        ("sigma", psis**-0.5, (0, 2)),
        ("(Intercept)", alphas, (0, 1)),
    ]:
        assert_agrees(samples.draws[name], values, weights.sum(axis=others), ess[name])


def test_default_priors_agree_with_quadrature(mcycle):
    check_on_mcycle(mcycle, cells(0, 400, 100), cells(5e-4, 4e-3, 60), cells(-40, -10, 40))


def test_priors_at_odds_with_the_data_agree_with_quadrature(mcycle):
    priors = {
        "alpha": stats.norm(0, 1),
        "lambda": stats.uniform(0, 20),
        "psi": stats.gamma(200, scale=5e-6),
    }
    samples = mcycle.fit.sample(priors=priors, seed=2)
    check_on_mcycle(samples, cells(0, 20, 200), cells(5e-4, 1.6e-3, 60), cells(-10, 4, 40))


def test_chains_cross_between_true_sign_modes_as_quadrature_says():
    fit = ipr.fit("mpg ~ wt + hp", CARS)
    spreads = np.array([4.0, 1e-3])
    priors = {"lambda[wt]": stats.norm(0, 4.0), "lambda[hp]": stats.norm(0, 1e-3)}
    samples = fit.sample(priors=priors, seed=3)
    # Cells that are even in u, where lambda = sinh(u), resolve the dip between the modes.
    u = np.array(list(product(cells(0, 6, 30), cells(-6, 6, 60))))
    lambdas, psis, alphas = np.sinh(u) * spreads / 40, cells(0.01, 0.4, 40), cells(17, 23, 24)
    rest = samples.priors["psi"].logpdf(psis[:, None]) + samples.priors["(Intercept)"].logpdf(
        alphas
    )

    def log_prior(lam, *_):
        return rest + (np.log(np.hypot(1, 40 * lam / spreads)) - (lam / spreads) ** 2 / 2).sum()

    matrices = [Covariate("linear", CARS[name].to_numpy(float)).matrix() for name in ("wt", "hp")]
    grid = grid_posterior(matrices, CARS["mpg"].to_numpy(), lambdas, psis, alphas, log_prior)
    weights, draws, ess = grid.sum(axis=(1, 2)), samples.draws, samples.tidy()["ess"].min()
    positive = weights @ (lambdas[:, 1] > 0)
    assert 0.6 < positive < 0.9
    assert_agrees(draws["lambda[wt]"], lambdas[:, 0], weights, ess)
    assert_agrees(draws["lambda[hp]"], lambdas[:, 1], weights, ess)
    assert_agrees(draws["psi"], psis, grid.sum(axis=(0, 2)), ess)
    by_chain = (draws["lambda[hp]"] > 0).groupby("chain").mean()
    assert np.abs(by_chain - positive).max() < 4 * np.sqrt(positive * (1 - positive) * 4 / ess)
    assert "Lambdas that take both signs" in str(samples.summary())


def test_an_estimated_shape_agrees_with_quadrature():
    data = MCYCLE[::3]
    x, y = data["times"].to_numpy(), data["accel"].to_numpy()
    fit = ipr.fit("accel ~ fbm(times, hurst='estimate')", data, psi=2e-3, intercept=-25)
    priors = {"lambda": stats.expon(scale=100), "hurst": stats.uniform(0.2, 0.7)}
    samples = fit.sample(priors=priors, seed=1)
    lambdas, hursts, logs = cells(0, 1200, 600), cells(0.2, 0.9, 35), []
    for hurst in hursts:
        h, U = np.linalg.eigh(Covariate("fbm", x, {"hurst": hurst}).matrix())
        variances = 2e-3 * np.outer(lambdas, h) ** 2 + 500
        deviance = (np.log(variances) + (U.T @ (y + 25)) ** 2 / variances).sum(axis=1)
        logs.append(-deviance / 2 - lambdas / 100)
    weights, ess = np.exp(logs - np.max(logs)), samples.tidy()["ess"].min()
    weights /= weights.sum()
    assert_agrees(samples.draws.iloc[:, 0], lambdas, weights.sum(axis=0), ess)
    assert_agrees(samples.draws.iloc[:, 1], hursts, weights.sum(axis=1), ess)


def test_a_low_rank_fit_has_the_posterior_of_the_exact_one():
    rng = np.random.default_rng(2)
    x = rng.random(3000)
    data = {"x": x, "y": np.sin(6 * x) + rng.normal(size=3000)}
    exact, low = (ipr.fit("y ~ fbm(x)", data, solver=solver) for solver in ("exact", "lowrank"))
    assert (exact.solver, low.solver) == ("brownian", "lowrank")
    first, second = exact.sample(300, seed=1).tidy(), low.sample(300, seed=2).tidy()
    gaps = (first["estimate"] - second["estimate"]) / np.hypot(first["mcse"], second["mcse"])
    assert gaps.abs().max() < 4


def test_local_moves_alone_keep_a_known_distribution():
    class Lopsided:
        scales = 1

        def log_density(self, states):
            return stats.norm.logpdf(states, [0.7, 0], [1, 2]).sum(axis=1)

    rng, target = np.random.default_rng(0), Lopsided()
    start = rng.normal([0.7, 0], [1, 2], (20_000, 2))
    walkers = Walkers(start, target.log_density(start))
    for _ in range(15):
        walkers = local_move(target, walkers, rng.normal(size=(50, 2)).cumsum(axis=1), rng)
    assert (walkers.states != start).any(axis=1).mean() > 0.99
    assert stats.kstest(walkers.states[:, 0], stats.norm(0.7).cdf).pvalue > 0.001
    assert stats.kstest(walkers.states[:, 1], stats.norm(0, 2).cdf).pvalue > 0.001


def test_default_settings_mix_on_mcycle(mcycle):
    assert mcycle.tidy()["r_hat"].max() < 1.01
    assert mcycle.tidy()["ess"].min() > 400


@pytest.mark.parametrize(
    ("formula", "name"),
    [("circumference ~ age * tree", "orange"), ("reaction ~ days * subject", "sleepstudy")],
)
def test_balanced_designs_mix_and_their_mirror_images_are_folded(formula, name):
    """No sign can be learned here, though the formula alone does not show it."""
    samples = ipr.fit(formula, ipr.datasets.load(name)).sample(seed=4)
    assert samples.tidy()["r_hat"].max() < 1.01
    assert samples.tidy()["ess"].min() > 400
    assert (samples.draws.filter(like="lambda") > 0).all(axis=None)


def test_a_weak_first_kernel_does_not_scatter_the_sign_of_a_strong_one():
    data = CARS.assign(noise=np.random.default_rng(0).normal(size=32))
    fit = ipr.fit("mpg ~ noise + wt", data)
    draws = fit.sample(400, seed=5).draws
    assert (draws["lambda[wt]"] * fit.params["lambda[wt]"] > 0).all()
    assert 0.1 < (draws["lambda[noise]"] > 0).mean() < 0.9


def test_folding_stays_within_the_prior(mcycle):
    samples = mcycle.fit.sample(400, priors={"lambda": stats.uniform(-120, 130)}, seed=6)
    assert samples.draws[LAMBDA].between(-120, -20).all()


def test_the_default_prior_keeps_out_of_the_spike_at_sigma_zero():
    """Repeated rows make the likelihood unbounded, even with alpha integrated out."""
    rng = np.random.default_rng(7)
    x = np.sort(rng.uniform(0, 6, 40))
    data = pd.DataFrame({"x": x, "y": np.sin(x) + rng.normal(0, 0.3, 40)})
    fit = ipr.fit("y ~ fbm(x)", pd.concat([data, data[::8]]))
    target = target_of(fit)
    assert target.likelihood.values(np.array([[26.0]]))[0] > fit.loglik
    assert fit.sample(400, seed=7).draws["sigma"].min() > fit.sigma / 4
