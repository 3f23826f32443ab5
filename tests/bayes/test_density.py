"""The sampler's density is the likelihood times the priors on the named parameters."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import iprior as ipr
from iprior.estimation.sampling.coordinates import Coordinates
from iprior.estimation.sampling.mirrors import Mirrors
from iprior.estimation.sampling.mixture import Mixture
from iprior.estimation.sampling.priors import choose_priors
from iprior.estimation.sampling.target import Target, detached
from tests.oracle import Covariate, coefficients, term_matrices

rng = np.random.default_rng(5)
N, G = 36, np.arange(36) % 3
X, T, W = rng.uniform(0, 4, N).round(1), np.arange(N) // 3 * 0.5, rng.uniform(1, 4, N)
Y = 7 + 3 * np.sin(2 * X) + G * X + 2 * rng.normal(size=N)
DATA = pd.DataFrame({"y": Y, "x": X, "g": list("abc") * 12, "t": T, "w": W})
LAG, SAME = np.abs(T[:, None] - T), G[:, None] == G
BOTH, CROSSED = [(0,), (1,)], [(0,), (1,), (0, 1)]

# The formula, options, the kind of kernel on x, the terms, and the errors' covariance.
CASES = {
    "additive": ("fbm(x) + g", {}, "fbm", BOTH, None),
    "no intercept": ("x + g - 1", {}, "linear", BOTH, None),
    "mean intercept": ("x * g", {"intercept": "mean"}, "linear", CROSSED, None),
    "unit of 1": ("x * g", {"interaction_unit": 1}, "linear", CROSSED, None),
    "estimated unit": ("x * g", {"interaction_unit": "estimate"}, "linear", CROSSED, None),
    "pinned scale": ("x:g", {}, "linear", [(0, 1)], None),
    "fixed scale": ("linear(x, scale=0.4) * g", {}, "linear", CROSSED, None),
    "fixed psi": ("fbm(x) + g", {"psi": 0.3, "intercept": 9}, "fbm", BOTH, None),
    "hurst": ("fbm(x, hurst='estimate') * g", {}, "fbm", CROSSED, None),
    "lengthscale": ("se(x) + g", {}, "se", BOTH, None),
    "offset": ("polynomial(x) + g", {}, "polynomial", BOTH, None),
    "weights": ("fbm(x) + g", {"weights": "w"}, "fbm", BOTH, lambda p: np.diag(1 / W)),
    "ar1": (
        "x + g",
        {"errors": ipr.AR1("t", "g")},
        "linear",
        BOTH,
        lambda p: SAME * p["correlation[gap 0.5]"] ** np.rint(2 * LAG),
    ),
    "variances, fixed psi": (
        "x + g",
        {"errors": ipr.GroupVariance("g"), "psi": 0.3},
        "linear",
        BOTH,
        lambda p: np.diag(np.array([1, p["sd_ratio[b]"], p["sd_ratio[c]"]])[G] ** 2),
    ),
}


def target_of(fit, priors=None):
    found = fit._estimate
    coordinates = Coordinates(found, list(fit.error_params.index))
    chosen = choose_priors(found, coordinates, priors)
    return Target(detached(found.likelihood), coordinates, chosen, Mirrors({}))


def named(target, state):
    found = target.coordinates.named(target.setting(state[None]))
    return {name: value.values[0] for name, value in found.items()}


def some_states(target, count):
    states = np.random.default_rng(0).uniform(0.2, 1.2, (count, target.coordinates.size))
    states[:, : target.scales] *= 3 * np.resize([1, -1, -1], (count, target.scales))
    places = list(target.coordinates.parameters.shapes.values())
    return states - np.isin(np.arange(states.shape[1]), places) * 0.1


def dense_loglik(p, kind, terms, covariance, unit):
    shape = {n.partition("[")[0]: v for n, v in p.items() if not n.startswith("lambda")}
    kernels = [
        Covariate(kind, X, {"hurst": 0.5} | shape).matrix(),
        Covariate("pearson", G).matrix(),
    ]
    lambdas = [value for name, value in p.items() if name.startswith("lambda")]
    errors = (np.eye(N) if covariance is None else covariance(p)) / p["psi"]
    weights = coefficients(lambdas, p["psi"], terms, p.get("interaction_unit", unit))
    H = np.tensordot(weights, term_matrices(kernels, terms), 1)
    V = H @ np.linalg.solve(errors, H) + errors
    return stats.multivariate_normal.logpdf(Y, np.full(N, p.get("(Intercept)", 0)), V)


@pytest.mark.parametrize("case", CASES)
def test_density_is_likelihood_times_prior_times_jacobian(case):
    formula, options, kind, terms, covariance = CASES[case]
    fit = ipr.fit(f"y ~ {formula}", DATA, **options)
    priors = {name: stats.cauchy(0.1 * i, 2) for i, name in enumerate(target_of(fit).priors)}
    target, expected = target_of(fit, priors), []
    unit = 1 if options.get("interaction_unit") == 1 else None
    states = some_states(target, 4)
    for state in states:
        p, steps = named(target, state), 1e-6 * np.eye(len(state))
        ends = [(named(target, state + step), named(target, state - step)) for step in steps]
        jacobian = [[(high[name] - low[name]) / 2e-6 for name in priors] for high, low in ends]
        expected.append(
            dense_loglik(dict(fit.params) | p, kind, terms, covariance, unit)
            + sum(prior.logpdf(p[name]) for name, prior in priors.items())
            + np.linalg.slogdet(jacobian)[1]
        )
    found = target.log_density(states)
    assert_allclose(found - found[0], np.subtract(expected, expected[0]), atol=1e-5)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ fbm(x, hurst='estimate') + g", {}),
        ("y ~ se(x)", {}),
        ("y ~ polynomial(x)", {"weights": "w"}),
        ("y ~ x * g", {"interaction_unit": "estimate"}),
        ("y ~ x", {"errors": ipr.AR1("t", "g")}),
    ],
)
def test_default_priors_do_not_depend_on_units(formula, options):
    other = DATA.assign(y=1000 * Y - 40, x=X / 700, t=60 * T, w=9 * W)
    first, second = (target_of(ipr.fit(formula, data, **options)) for data in (DATA, other))
    states = some_states(first, 5)
    gaps = first.log_density(states) - second.log_density(states)
    assert np.ptp(gaps) < 1e-3


def test_the_proposal_draws_from_its_own_density():
    rng = np.random.default_rng(1)
    states = np.c_[rng.normal(0.5, 1, 600), rng.normal(size=600)]
    states[:, 1] += 2 * np.abs(states[:, 0])
    mixture = Mixture.fit(states, 1, 3, rng)
    middles = np.arange(-15, 15, 0.05) + 0.025
    grid = np.stack(np.meshgrid(middles, middles), axis=-1).reshape(-1, 2)
    weights, drawn = np.exp(mixture.log_density(grid)), mixture.draw(40_000, rng)
    for corner in ([-1, 9], [0, 1], [0.3, 9], [1, 2], [9, 4]):
        exact = weights[(grid < corner).all(axis=1)].sum() / weights.sum()
        assert (drawn < corner).all(axis=1).mean() == pytest.approx(exact, abs=0.008)
