"""Predictions, reports, workers and bad input."""

import pickle
import sys
import warnings

import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from scipy import stats

import iprior as ipr
from iprior.estimation.sampling import chains
from iprior.estimation.sampling.mixing import Mixing
from iprior.estimation.sampling.predictive import mixture_band
from iprior.models import samples as module
from tests.bayes.test_density import DATA, G, W, X, Y
from tests.oracle import Covariate

pytestmark = pytest.mark.filterwarnings("ignore::iprior.ConvergenceWarning")
CARS = ipr.datasets.load("mtcars")


@pytest.mark.parametrize("by_group", [False, True])
def test_predictions_are_the_mixture_of_the_dense_posteriors(by_group, monkeypatch):
    monkeypatch.setattr(module, "VALUES_AT_ONCE", 20)  # four rows at a time
    errors = ipr.GroupVariance("half") if by_group else None
    data = DATA.assign(half=np.where(G == 0, "p", "q"))
    fit = ipr.fit("y ~ x + offset(t)", data, weights="w", errors=errors)
    samples = fit.sample(10, 2, seed=1)
    new = pd.DataFrame(
        {"x": [3, None, 0.5, 9], "t": [1, 2, 3, 4], "w": [1, 1, 2, 5], "half": list("qppq")},
        index=list("dcba"),
    )
    new = pd.concat([new, new.dropna()[::-1].set_axis(list("efg")).eval("x = x + 1")])
    rows, kernel = new.dropna(), Covariate("linear", X)
    means, variances, noises = [], [], []
    for _, p in samples.draws.iterrows():
        ratio = p.get("sd_ratio[q]", 1)
        precision = np.diag(p["psi"] * W / np.where(G == 0, 1, ratio) ** 2)
        H, h = (p["lambda[x]"] * kernel.matrix(at) for at in (X, rows["x"]))
        V = H @ precision @ H + np.linalg.inv(precision)
        residuals = Y - DATA["t"].to_numpy() - p["(Intercept)"]
        w = precision @ H @ np.linalg.solve(V, residuals)
        means.append(p["(Intercept)"] + h @ w + rows["t"])
        variances.append(np.diag(h @ np.linalg.solve(V, h.T)))
        noises.append(np.where(rows["half"] == "p", 1, ratio) ** 2 / p["psi"] / rows["w"])
    for interval, spread in [("confidence", variances), ("prediction", np.add(variances, noises))]:
        band = samples.predict(new, interval, 0.9)
        assert band.index.equals(new.index)
        assert band.loc["c"].isna().all()
        band = band.dropna()
        assert_allclose(band["fit"], np.mean(means, axis=0))
        assert_allclose(band["se"] ** 2, np.var(means, axis=0) + np.mean(spread, axis=0))
        for limit, share in [("lower", 0.05), ("upper", 0.95)]:
            below = stats.norm.cdf(band[limit], means, np.sqrt(spread)).mean(axis=0)
            assert_allclose(below, share, atol=1e-6)
    assert_allclose(samples.predict(new).dropna(), np.mean(means, axis=0))
    assert samples.predict(new.iloc[[1]], "prediction").isna().all(axis=None)
    assert samples.predict().index.equals(fit.fitted.index)


def test_quantiles_of_a_mixture_with_far_modes():
    band = mixture_band(np.array([[-50.0, 3], [50, 3]]), np.array([[1.0, 0], [4, 0]]), 0.5)
    assert_allclose([band.lower, band.upper], [[-50, 3], [50, 3]], atol=1e-3)


def test_groups_can_be_excluded_or_new():
    samples = ipr.fit("y ~ x + g", DATA).sample(20, 2, seed=1)
    average = samples.predict({"x": [1.0]}, "confidence", exclude="g")
    unseen = samples.predict({"x": [1.0], "g": ["z"]}, "confidence", allow_new_levels=True)
    assert_allclose(unseen["fit"], average["fit"])
    assert unseen["se"].item() > 2 * average["se"].item()


def test_fixed_parameters_stay_fixed():
    samples = ipr.fit("mpg ~ linear(wt, scale=2) + hp", CARS, psi=0.2).sample(20, 1, seed=1)
    assert list(samples.draws) == ["(Intercept)", "lambda[hp]"]
    assert "psi is fixed at 0.2." in str(samples.summary())


def test_a_model_without_kernels_has_its_conjugate_posterior():
    priors = {"alpha": stats.uniform(-100, 200), "psi": stats.gamma(2, scale=0.1)}
    draws = ipr.fit("mpg ~ 1", CARS).sample(500, priors=priors, seed=1).draws
    exact = stats.gamma(2 + 31 / 2, scale=1 / (10 + 31 * CARS["mpg"].var() / 2))
    assert stats.kstest(draws["psi"], exact.cdf).pvalue > 0.001


def test_any_number_of_workers_gives_the_same_draws(mcycle):
    def draws(n_jobs, seed=8):
        return mcycle.fit.sample(50, 3, seed=seed, n_jobs=n_jobs).draws

    expected = draws(1)
    assert not expected.equals(draws(1, seed=9))
    assert not np.array_equal(expected.loc[0], expected.loc[1])
    pd.testing.assert_frame_equal(draws(2), expected, check_exact=True)
    options = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    cluster = LocalCluster(n_workers=2, processes=False, scheduler_kwargs=options, **loopback)
    with cluster, Client(cluster) as client, joblib.parallel_config(backend="dask"):
        pd.testing.assert_frame_equal(draws(-1), expected, check_exact=True)
        assert any(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_poor_mixing_warns_and_shows(mcycle):
    with pytest.warns(ipr.ConvergenceWarning, match="mixed poorly for .*psi"):
        short = mcycle.fit.sample(30, seed=1)
    assert mcycle.converged
    assert not short.converged
    assert "mixed poorly" in str(short.summary())
    assert "mixed poorly" not in str(mcycle.summary())


def test_chains_that_disagree_or_stand_still_are_poor_at_any_scale():
    noise = np.random.default_rng(0).normal(size=(4, 1000))
    apart = noise + np.array([[0], [0], [0], [0.6]])
    chains = {"tiny": 1e-30 * noise, "apart": 1e-30 * apart, "still": 0 * noise + 1}
    assert Mixing.of(chains).poor == ["apart", "still"]
    drifting = noise[:1] + np.linspace(0, 1, 1000)
    assert Mixing.of({"steady": noise[:1], "drifting": drifting}).poor == ["drifting"]


def test_export_plots_and_pickles_hold_the_draws(mcycle):
    psi, tree = mcycle.draws["psi"].unstack().to_numpy(), mcycle.to_arviz()
    assert_allclose(tree.posterior["psi"], psi)
    assert_allclose(array_stats.ess(psi), mcycle.tidy().set_index("term").loc["psi", "ess"])
    assert_allclose(
        mcycle.tidy(0.5).loc[2, ["lower", "upper"]].tolist(), np.quantile(psi, [0.25, 0.75])
    )
    plt.switch_backend("agg")
    assert_allclose([line.get_ydata() for line in mcycle.plot(params="psi").axes[0].lines], psi)
    heights, edges, _ = mcycle.plot("density", params=["psi"]).axes[0].patches[0].get_data()
    assert heights @ np.diff(edges) == pytest.approx(0.996, abs=0.002)
    plt.close("all")
    new = {"times": [20]}
    assert (
        pickle.loads(pickle.dumps(mcycle))
        .predict(new, draws=5)
        .equals(mcycle.predict(new, draws=5))
    )


def test_a_slash_in_a_name_can_be_exported():
    tree = ipr.fit("mpg ~ I(hp / wt)", CARS).sample(10, 2, seed=1).to_arviz()
    assert len(tree.posterior.data_vars) == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"draws": 3}, "at least 10"),
        ({"draws": 10**9}, "Take fewer"),
        ({"chains": 0}, "chains=0"),
        ({"seed": -1}, "seed"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"priors": stats.norm()}, "must be a dict"),
        ({"priors": {"lamda": stats.norm()}}, "Did you mean 'lambda'"),
        ({"priors": {"sigma": stats.expon()}}, "goes on psi"),
        ({"priors": {"psi": stats.gamma}}, "with its parameters given"),
        ({"priors": {"psi": stats.poisson(2)}}, "continuous"),
        ({"priors": {"psi": 2.0}}, "scipy distribution"),
        ({"priors": {"psi": stats.gamma(-1)}}, "not valid"),
        ({"priors": {"psi": stats.norm([1, 2])}}, "single"),
        ({"priors": {"psi": stats.uniform(-2, 1)}}, "allow no values"),
    ],
)
def test_bad_arguments_are_refused(mcycle, options, message):
    with pytest.raises(ipr.IpriorError, match=message):
        mcycle.fit.sample(**options)


@pytest.mark.filterwarnings("ignore:With no intercept")
def test_fits_that_cannot_be_sampled_are_refused():
    with pytest.raises(ipr.OptionError, match="is fixed in this fit"):
        ipr.fit("mpg ~ wt", CARS, psi=1).sample(priors={"psi": stats.gamma(1)})
    with pytest.raises(ipr.OptionError, match="Every parameter"):
        ipr.fit("mpg ~ linear(wt, scale=1) - 1", CARS, psi=1).sample()
    twins = dict.fromkeys(["phi", "correlation"], stats.uniform())
    with pytest.raises(ipr.OptionError, match="are one parameter"):
        ipr.fit("y ~ x", DATA, errors=ipr.AR1("t", "g")).sample(priors=twins)
    x = np.linspace(0, 3, 30)
    with pytest.warns(ipr.IpriorWarning):
        exact = ipr.fit("y ~ fbm(x)", {"x": x, "y": np.sin(x)})
    with pytest.raises(ipr.DataError, match="interpolates"):
        exact.sample()
    assert len(exact.update(psi=100).sample(10, 1, seed=1).draws) == 10


@pytest.mark.parametrize(
    ("missing", "extra", "call"),
    [
        ("arviz_stats.base", "bayes", lambda samples: samples.fit.sample()),
        ("arviz_base", "bayes", lambda samples: samples.to_arviz()),
        ("joblib", "parallel", lambda samples: samples.fit.sample(n_jobs=2)),
    ],
)
def test_a_missing_extra_gives_the_install_command(mcycle, monkeypatch, missing, extra, call):
    monkeypatch.setitem(sys.modules, missing, None)
    monkeypatch.setattr(module, "sample_posterior", None)  # before any work is done
    with pytest.raises(ImportError, match=rf'pip install ".\[{extra}\]"'):
        call(mcycle)


def test_a_slow_job_warns_before_it_starts(monkeypatch):
    monkeypatch.setattr(chains, "warm_up", None)
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.random((200, 4)), columns=list("yabc"))
    fit = ipr.fit("y ~ fbm(a) + fbm(b) + fbm(c)", data, solver="exact")
    with warnings.catch_warnings(action="error"), pytest.raises(ipr.IpriorWarning, match="slow"):
        fit.sample(100_000)
