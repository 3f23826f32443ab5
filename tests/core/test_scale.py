"""Large models: sketches and low ranks end at the exact fit, and memory stays bounded."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import iprior as ipr
from iprior.arrays import Numeric
from iprior.estimation import progress
from iprior.estimation.ladder import Ladder
from iprior.kernels.catalog import make_kernel
from iprior.kernels.lowrank import Knots
from iprior.kernels.smooth import distances
from iprior.solvers import grouped, projection
from iprior.solvers.brownian import Brownian


def frame(n, groups=10, seed=0):
    rng = np.random.default_rng(seed)
    g = rng.integers(0, groups, n)
    columns = {"x": rng.random(n), "z": rng.normal(size=n), "e": rng.normal(size=n)}
    return pd.DataFrame(columns | {"g": pd.Categorical(g), "u": rng.normal(size=groups)[g]})


@pytest.mark.parametrize(
    "formula",
    [
        "3 * sin(6 * x) + e ~ fbm(x)",
        "sin(3 * z) + e / 3 ~ fbm(z, hurst=0.8)",
        "sin(3 * z) + e / 3 ~ se(z)",
        "sin(6 * x) + sin(2 * z) + e / 2 ~ fbm(x) + fbm(z)",
        "sin(6 * x) * u + e / 2 ~ fbm(x) * g",
    ],
)
@pytest.mark.filterwarnings("ignore:Some new rows")
def test_a_low_rank_fit_is_close_to_the_exact_one(formula):
    data = frame(400, groups=40)
    rough, exact = (ipr.fit(formula, data, solver=solver) for solver in ("lowrank", "exact"))
    assert exact.solver != "lowrank"
    assert rough.loglik == pytest.approx(exact.loglik, abs=0.1)
    for new in (None, data.head(20).assign(x=np.linspace(-0.2, 1.2, 20), z=np.linspace(-4, 4, 20))):
        found, expected = (fit.predict(new, "confidence") for fit in (rough, exact))
        assert (np.abs(found["fit"] - expected["fit"]) < 0.05 * expected["se"]).all()


def test_knots_reach_the_lonely_rows_of_a_surface():
    kernel = make_kernel("k", Numeric(frame(3000)[["x", "z"]].to_numpy(), ("x", "z")), "fbm", {})
    knots = Knots(kernel, 400).points
    assert len(np.unique(knots, axis=0)) == 400
    # An even grid of 400 over the 1 x 7 box would leave gaps of 0.09.
    assert distances(kernel.nodes, knots).min(axis=1).max() < 0.12


def test_a_low_rank_interaction_reports_the_exact_likelihood_at_its_estimates(monkeypatch):
    monkeypatch.setattr(Ladder, "_sharpened", lambda self, summit, *_: summit)
    formula, data = "3 * sin(6 * x) + u * sin(4 * x) + e / 2 ~ fbm(x) * g", frame(400, groups=40)
    rough = ipr.fit(formula, data, solver="lowrank")
    exact = rough.update(solver="exact", start=rough.params)
    assert abs(rough.trace.iloc[-1] - exact.loglik) > 0.05
    assert exact.loglik - 0.02 < rough.loglik < exact.loglik


def test_an_approximation_says_so():
    fit = ipr.fit("sin(6 * x) + z + e ~ fbm(x) + z", frame(5000))
    assert fit.solver == "lowrank"
    assert "Approximate (low-rank) fit: fbm(x) at rank" in str(fit.summary())


@pytest.mark.parametrize(("formula", "cycles"), [("fbm(x)", 1500), ("fbm(x) + z", 25)])
def test_fine_detail_is_not_lost_in_a_coarse_search(formula, cycles):
    fit = ipr.fit(f"sin(2 * pi * {cycles} * x) + e / 2 ~ {formula}", frame(cycles * 20 + 3000))
    assert fit.sigma == pytest.approx(0.5, rel=0.1)


@pytest.mark.parametrize("method", ["direct", "em"])
def test_the_binned_search_ends_at_the_exact_maximum(method, monkeypatch):
    data = frame(20_000)
    fit = ipr.fit("sin(6 * x) + e ~ fbm(x)", data, method=method)
    monkeypatch.setattr(Brownian, "sketch", lambda self: None)
    assert fit.solver == "brownian"
    assert fit.loglik == pytest.approx(fit.update(method="direct").loglik, abs=1e-6)


def test_a_sample_of_groups_leads_to_the_same_maximum(monkeypatch):
    data = frame(6000, groups=900)
    whole = ipr.fit("u + z * (1 + u * u / 3) + e ~ z * g", data)
    monkeypatch.setattr(grouped, "SKETCH_ENTRIES", 0)
    assert whole._estimate.likelihood.solvers.reduction(whole._estimate.point)[0].sketch()
    assert whole.update().loglik == pytest.approx(whole.loglik, abs=1e-6)


@pytest.mark.parametrize("formula", ["fbm(x)", "z * g", "x * z"])
def test_no_n_by_n_matrix_is_formed(formula):
    data = frame(30_000, groups=300)
    tracemalloc.start()
    fit = ipr.fit(f"u + z + x + e ~ {formula}", data)
    fit.summary(), fit.w, fit.predict(data, "prediction")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6


def test_a_job_past_memory_is_refused():
    with pytest.raises(ipr.TooLargeError, match=r'GB.*solver="auto"'):
        ipr.fit("e ~ fbm(x, z)", frame(300_000), solver="exact")


def test_progress_is_silent_in_a_pipe_and_shown_on_request(capsys, monkeypatch):
    monkeypatch.setattr(progress, "PATIENCE", 0)
    ipr.fit("e ~ x", frame(50))
    assert capsys.readouterr() == ("", "")
    ipr.fit("e ~ x", frame(50), progress=True)
    assert "Fitting" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore:Some new rows")
def test_variances_from_a_table_of_knots_are_those_of_single_rows(monkeypatch):
    data = frame(12_000, groups=4)
    fit = ipr.fit("sin(9 * x) + sin(3 * z) + u + e ~ fbm(x) + fbm(z, hurst=0.7) + g + u", data)
    new, tabled = data.assign(z=data["z"] * 1.1), []
    monkeypatch.setattr(projection, "slots", lambda m, f=projection.slots: tabled.append(1) or f(m))
    together = fit.predict(new, "confidence")
    assert tabled
    some = new["z"].abs().nlargest(5).index.union(range(5))
    np.testing.assert_allclose(together.loc[some], fit.predict(new.loc[some], "confidence"), 1e-9)
