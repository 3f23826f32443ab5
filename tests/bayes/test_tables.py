"""The interpolated likelihood is the computed one, and saves its solves."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import iprior as ipr
from iprior.estimation.likelihood import Likelihood
from iprior.estimation.sampling.mirrors import Mirrors
from iprior.estimation.sampling.tables import TOLERANCE, tabulate
from tests.bayes.test_density import DATA, target_of


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ fbm(x)", {}),
        ("y ~ x * g", {}),
        ("y ~ fbm(x, hurst='estimate') + g", {}),
        ("y ~ x", {"errors": ipr.AR1("t", "g")}),
    ],
)
def test_tables_give_the_exact_density_inside_and_outside(formula, options):
    fit, rng = ipr.fit(formula, DATA, **options), np.random.default_rng(0)
    exact = target_of(fit)
    mirrors = Mirrors.find(exact.likelihood, fit._estimate.point, np.arange(exact.scales))
    exact, size = replace(exact, mirrors=mirrors), exact.coordinates.size

    def scattered(spread):
        states = 0.5 + rng.uniform(-spread, spread, (100, size))
        states[:, : exact.scales] += 2.5
        states[:, : exact.scales] *= rng.choice([-1, 1], (100, exact.scales))
        return states

    tabled, near, far = exact.tabulated(scattered(0.4), rng), scattered(0.7), scattered(1.2)
    assert tabled.covers(near)
    assert not tabled.covers(far)
    for states in (near, far):
        assert_allclose(
            tabled.log_density(states), exact.log_density(states), rtol=0, atol=TOLERANCE
        )


@pytest.mark.parametrize(("logdet", "tables"), [(np.cos, 1), (np.abs, 0)])
def test_a_function_with_a_kink_gets_no_table(logdet, tables):
    rng, space = np.random.default_rng(0), ipr.fit("y ~ x", DATA)._estimate.likelihood.space
    points, ones = rng.uniform(4, 8, (50, 1)), np.ones(50)

    def sums(at):
        return np.tile(10 * logdet(at - 6), 4)

    assert len(tabulate(sums, space, points, 0 * ones, 0 * ones, rng)) == tables


def test_a_large_smooth_needs_few_solves(monkeypatch):
    rng, solves, profile = np.random.default_rng(0), [], Likelihood.profile
    x = rng.random(10_000)
    fit = ipr.fit("y ~ fbm(x)", {"x": x, "y": np.sin(6 * x) + rng.normal(size=len(x))})

    def counted(self, points, *args, **options):
        solves.append(len(points))
        return profile(self, points, *args, **options)

    monkeypatch.setattr(Likelihood, "profile", counted)
    assert fit.sample(seed=1).converged
    assert sum(solves) < 400  # a tenth of the draws
