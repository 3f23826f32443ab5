import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import iprior as ipr

CARS, MCYCLE, SLEEP = map(ipr.datasets.load, ("mtcars", "mcycle", "sleepstudy"))


@pytest.mark.filterwarnings("ignore:Some new rows lie outside")
@pytest.mark.parametrize(
    ("model", "formula", "data"),
    [
        ("lm", "accel ~ ns(times, df=8)", MCYCLE),
        ("fit", "accel ~ fbm(times)", MCYCLE),
        ("ridge", "mpg ~ .", CARS),
    ],
)
def test_each_fold_learns_everything_afresh(model, formula, data):
    model = getattr(ipr, model)
    fit = model(formula, data)
    result = ipr.cross_validate(fit, 4, seed=3)
    expected = pd.concat(
        model(formula, data[result.assignment != fold]).predict(data[result.assignment == fold])
        for fold in range(1, 5)
    ).sort_index()
    assert_allclose(result.predictions, expected, rtol=1e-9)
    errors = data[formula.split()[0]] - expected
    assert result.rmse == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert_allclose(result.folds["mae"], errors.abs().groupby(result.assignment).mean())
    assert np.ptp(result.folds["nobs"]) <= 1


def test_one_row_a_fold_is_leave_one_out_with_weights_and_dropped_rows():
    data = CARS.assign(hp=CARS["hp"].mask(CARS.index == 2)).set_axis(["same"] * 32)
    fit = ipr.lm("mpg ~ wt + hp + offset(qsec)", data, weights=np.linspace(1, 3, 32))
    result = ipr.cross_validate(fit, 31)
    assert result.rmse == pytest.approx(fit.loo_rmse)
    errors = fit.augment()[".loo_residual"].abs()
    assert result.std_errors["mae"] == pytest.approx(errors.sem())


def test_the_seed_decides_the_folds():
    fit = ipr.lm("mpg ~ wt", CARS)
    first, again, other = (ipr.cross_validate(fit, 4, seed=seed).assignment for seed in (1, 1, 2))
    assert first.equals(again) and not first.equals(other)


def test_strata_are_spread_evenly(monkeypatch):
    fit = ipr.lm("mpg ~ wt", CARS)
    monkeypatch.setattr(type(fit), "_strata", CARS["cyl"].to_numpy())
    counts = pd.crosstab(CARS["cyl"], ipr.cross_validate(fit, 7).assignment)
    assert np.ptp(counts, axis=1).max() == 1 == np.ptp(counts.sum())


def test_groups_are_held_out_whole():
    fit = ipr.fit("reaction ~ days + subject", SLEEP)
    by_name = ipr.cross_validate(fit, 3, groups="subject")
    assert (by_name.assignment.groupby(SLEEP["subject"]).nunique() == 1).all()
    assert by_name.rmse > 1.3 * fit.loo_rmse and "3 grouped folds" in str(by_name)
    pooled = ipr.lm("reaction ~ days", SLEEP)
    by_array = ipr.cross_validate(pooled, 3, groups=SLEEP["subject"].to_numpy())
    assert by_array.assignment.equals(by_name.assignment)


def test_bad_requests_are_refused():
    fit = ipr.lm("reaction ~ days + subject", SLEEP)
    for options in (
        {"folds": 1},
        {"folds": 2.5},
        {"folds": 181},
        {"folds": 19, "groups": "subject"},
    ):
        with pytest.raises(ipr.OptionError, match="folds"):
            ipr.cross_validate(fit, **options)
    with pytest.raises(ipr.DataError, match="cannot predict fold 1"):
        ipr.cross_validate(fit, 3, groups="subject")
    with pytest.raises(ipr.DataError, match="missing"):
        ipr.cross_validate(fit, 3, groups=SLEEP["days"].mask(SLEEP.index == 0))


def results(n_jobs):
    def bend(x):  # the caller's own function has to reach the workers
        return np.log(x)

    fit = ipr.lm("mpg ~ bend(wt) + hp + qsec", CARS)
    folds = ipr.cross_validate(fit, 4, n_jobs=n_jobs).folds
    return folds, ipr.select("mpg ~ bend(wt) + hp", CARS, ipr.lm, n_jobs=n_jobs).table


def test_processes_give_the_same_numbers():
    for ours, expected in zip(results(2), results(1), strict=True):
        pd.testing.assert_frame_equal(ours, expected, check_exact=True)


def test_a_dask_cluster_gives_the_same_numbers():
    where = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    # The scheduler serves HTTP even without a dashboard, by default on a fixed port.
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, processes=False, scheduler_kwargs=scheduler, **where) as cluster,
        Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        found = results(-1)
        done = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(done.values()) > 0
    for ours, expected in zip(found, results(1), strict=True):
        pd.testing.assert_frame_equal(ours, expected, check_exact=True)
