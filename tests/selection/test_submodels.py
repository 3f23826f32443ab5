from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import iprior as ipr

CARS = ipr.datasets.load("mtcars")


@pytest.mark.parametrize("criterion", ["aic", "bic", "loo_rmse"])
def test_an_exhaustive_search_finds_what_a_plain_loop_finds(criterion):
    columns = ["wt", "hp", "qsec", "drat", "am"]
    rights = [" + ".join(c) or "1" for size in range(6) for c in combinations(columns, size)]
    fits = [ipr.lm(f"mpg ~ {right}", CARS) for right in rights]
    expected = sorted(fits, key=lambda fit: getattr(fit, criterion))
    found = ipr.select(fits[-1].formula, CARS, ipr.lm, criterion=criterion)
    assert found.search == "exhaustive" and found.best.formula == expected[0].formula
    assert list(found.table.index) == [fit.formula for fit in expected]
    assert expected[0].formula in str(found)


def test_interactions_keep_their_margins_and_kept_terms_stay():
    table = ipr.select("mpg ~ wt * hp * am", CARS, ipr.lm).table
    assert len(table) == 19  # the antichains of three elements, less the empty one
    assert "mpg ~ wt + wt:hp" not in table.index
    kept = ipr.select("mpg ~ wt * hp + am", CARS, ipr.lm, keep="wt:hp").table
    assert set(kept.index) == {"mpg ~ wt + hp + wt:hp", "mpg ~ wt + hp + am + wt:hp"}


def test_a_stepwise_search_reaches_the_model_of_rs_step():
    found = ipr.select("mpg ~ .", CARS, ipr.lm)
    assert (found.search, found.best.formula) == ("stepwise", "mpg ~ wt + qsec + am")
    assert len(found.table) < 200


@pytest.mark.parametrize("search", ["exhaustive", "stepwise"])
def test_an_aliased_term_is_dropped(search):
    found = ipr.select("mpg ~ wt + I(2 * wt) + hp", CARS, ipr.lm, search=search)
    assert found.best.aliased == () and found.best.rank == 3


def test_every_submodel_uses_the_rows_of_the_whole_formula():
    data = CARS.assign(drat=CARS["drat"].mask(CARS.index < 4))
    weights = np.linspace(1, 2, 32)
    found = ipr.select("mpg ~ wt + drat + offset(-hp/50)", data, ipr.lm, weights=weights)
    expected = ipr.lm("mpg ~ wt + offset(-hp/50)", data.iloc[4:], weights=weights[4:])
    assert found.best.nobs == 28
    assert found.table.loc[expected.formula, "aic"] == pytest.approx(expected.aic)


def test_the_default_model_is_the_iprior():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.random(80), "z": rng.random(80), "g": list("ab") * 40})
    data["y"] = np.sin(6 * data["x"]) + rng.normal(0, 0.3, 80)
    found = ipr.select("y ~ fbm(x) + z + g", data, criterion="bic")
    assert found.best.formula == "y ~ fbm(x)"
    assert found.table["bic"].iloc[0] == pytest.approx(ipr.fit("y ~ fbm(x)", data).bic)


def test_a_submodel_that_interpolates_does_not_lose_to_one_that_explains_nothing():
    x = np.linspace(0, 1, 20)
    data = {"x": x, "y": np.sin(3 * x)}
    with pytest.raises(ipr.DataError, match="loo_rmse"):
        ipr.select("y ~ fbm(x)", data)
    with pytest.warns(ipr.IpriorWarning, match="interpolat"):
        assert ipr.select("y ~ fbm(x)", data, criterion="loo_rmse").best.formula == "y ~ fbm(x)"


@pytest.mark.parametrize("search", ["exhaustive", "stepwise"])
def test_a_penalised_model_keeps_a_term(search):
    assert len(ipr.select("mpg ~ wt + hp", CARS, ipr.ridge, search=search).table) == 3


def test_bad_requests_are_refused():
    for options in (
        {"criterion": "AIC"},
        {"keep": "hp"},
        {"model": "lm"},
        {"n_jobs": 0},
        {"wts": 1},
        {"weights": (w for w in CARS["hp"])},
    ):
        with pytest.raises(ipr.OptionError):
            ipr.select("mpg ~ wt", CARS, **{"model": ipr.lm, **options})
    with pytest.raises(ipr.TooLargeError, match="stepwise"):
        ipr.select("mpg ~ . + wt * hp * qsec * disp * am", CARS, ipr.lm, search="exhaustive")
