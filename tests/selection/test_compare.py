import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import iprior as ipr

CARS, MCYCLE = map(ipr.datasets.load, ("mtcars", "mcycle"))


@pytest.fixture
def lines():
    return {right: ipr.lm(f"mpg ~ {right}", CARS) for right in ("wt", "wt + hp", "wt + qsec")}


def test_one_kind_of_likelihood_is_ranked_by_aic(lines):
    table = ipr.compare(lines)
    assert isinstance(table, pd.DataFrame) and table.attrs["criterion"] == "aic"
    assert list(table.index) == ["wt + hp", "wt + qsec", "wt"]
    aic = np.array([lines[name].aic for name in table.index])
    assert_allclose(table["delta"], aic - aic[0])
    assert_allclose(table["weight"], np.exp(-aic / 2) / np.exp(-aic / 2).sum())
    assert ipr.compare(list(lines.values())).index[0] == "mpg ~ wt + hp"


def test_a_mixed_set_is_ranked_by_caic_and_keeps_the_aics_apart(classical):
    fits = {
        "smooth": ipr.fit("accel ~ fbm(times)", MCYCLE),
        "spline": ipr.lm("accel ~ bs(times, df=10)", MCYCLE),
        "steps": ipr.lm("accel ~ step(times, 11)", MCYCLE),
    }
    table = ipr.compare(fits)
    assert table.attrs["criterion"] == "caic" and table["caic"].is_monotonic_increasing
    spline_aic = classical["mcycle"]["fits"]["bs_df10"]["aic"]
    assert table.loc["spline", "caic"] == pytest.approx(spline_aic)
    blocks = str(table).split("\n\n")
    (marginal,) = (block for block in blocks if "1251.83" in block)
    assert "spline" not in marginal
    assert "left out on its own: steps." in str(table)


def test_held_out_errors_use_only_the_rows_that_every_model_can_predict(lines):
    test = CARS.iloc[:8].assign(hp=[np.nan, *CARS["hp"][1:8]], mpg=[*CARS["mpg"][:7], np.nan])
    table = ipr.compare(lines, test=test)
    for name, fit in lines.items():
        errors = fit.residuals.iloc[1:7]
        assert table.loc[name, "test_rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert "6 rows of the test data" in str(table)
    with pytest.raises(ipr.DataError, match="No row"):
        ipr.compare(lines, test=test.iloc[:1])
    with pytest.raises(ipr.IpriorError, match="mpg"):
        ipr.compare(lines, test=test.drop(columns="mpg"))


def without(row):
    return CARS.assign(wt=CARS["wt"].mask(CARS.index == row))


def test_different_rows_or_responses_are_refused():
    pairs = [
        (("mpg ~ wt", CARS), ("mpg ~ wt", without(3))),
        (("mpg ~ wt", without(0)), ("mpg ~ wt", without(1))),  # these two rows have one mpg
        (("mpg ~ wt", CARS), ("log(mpg) ~ wt", CARS)),
        (("mpg ~ wt", CARS), ("mpg ~ wt", CARS.assign(mpg=CARS["mpg"].to_numpy()[::-1]))),
        (("I(mpg + 1e12) ~ wt", CARS), ("I(qsec + 1e12) ~ wt", CARS)),
    ]
    for pair in pairs:
        with pytest.raises(ipr.DataError, match="different"):
            ipr.compare([ipr.lm(*model) for model in pair])


def test_the_same_rows_in_another_order_or_with_other_labels_are_accepted():
    frames = without(3), without(3).iloc[::-1], without(3).dropna().reset_index(drop=True)
    for other in frames[1:]:
        table = ipr.compare([ipr.lm("mpg ~ wt", frames[0]), ipr.lm("mpg ~ wt", other)])
        assert_allclose(table["weight"], 0.5)


def test_a_model_that_interpolates_is_not_ranked():
    data = CARS.iloc[2:6]
    table = ipr.compare([ipr.lm("mpg ~ wt + hp + qsec", data), ipr.lm("mpg ~ wt", data)])
    assert table["weight"].iloc[0] == 1 and table.index[0] == "mpg ~ wt"
    assert "Not ranked" in str(table)


def test_the_table_is_a_data_frame_that_never_prints_stale_numbers(lines, tmp_path):
    table = ipr.compare(lines)
    assert type(table.head(2)) is pd.DataFrame
    assert str(pickle.loads(pickle.dumps(table))) == str(table)
    table.save(tmp_path / "table.md")
    assert (tmp_path / "table.md").read_text().strip() == table.to_markdown()
    assert "likelihood" in table.to_html(index=False)
    table["aic"] = 12345
    assert "12345" in table.to_html() and "ranked" not in str(table)
    with pytest.raises(ipr.OptionError, match="edited"):
        table.save(tmp_path / "table.md")


@pytest.mark.parametrize("fits", [{}, None, "mpg ~ wt", {"a": CARS}])
def test_what_is_not_a_set_of_fits_is_refused(fits):
    with pytest.raises(ipr.OptionError):
        ipr.compare(fits)
