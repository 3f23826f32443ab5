import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import iprior as ipr

ORANGE, CARS, SLEEP = map(ipr.datasets.load, ("orange", "mtcars", "sleepstudy"))
R_CASES = {
    "interaction": ("circumference ~ age * tree", "circumference ~ age + tree", ORANGE, None),
    "rank_deficient": ("mpg ~ wt + hp + I(2 * wt + hp) + qsec", "mpg ~ wt", CARS, None),
    "weighted": ("circumference ~ age + tree", "circumference ~ age", ORANGE, "1 / age"),
    "no_intercept": ("mpg ~ 0 + wt + hp + qsec", "mpg ~ 0 + wt + qsec", CARS, None),
}


@pytest.mark.parametrize("case", R_CASES)
def test_least_squares_tables_agree_with_r(case, classical):
    formula, smaller, data, weights = R_CASES[case]
    fit = ipr.lm(formula, data, weights=weights)
    table, expected = ipr.anova(fit), classical["lm"][case]["anova_sequential"]
    assert list(table.index) == expected["terms"]
    for ours, theirs in {
        "df": "df",
        "sum_sq": "sum_sq",
        "statistic": "f",
        "p_value": "p_values",
    }.items():
        assert_allclose(table[ours], np.array(expected[theirs], dtype=float), rtol=1e-8)
    table, expected = ipr.anova(fit.update(smaller), fit), classical["lm"][case]["anova_nested"]
    assert table["df_residual"].tolist() == expected["df_residual"]
    assert_allclose(table["rss"], expected["rss"], rtol=1e-10)
    found = table.loc[2, ["df", "statistic", "p_value"]]
    assert_allclose(found, [expected["df"], expected["f"], expected["p_value"]], rtol=1e-8)


def test_sequential_table_prints_as_rs():
    printed = str(ipr.anova(ipr.lm(R_CASES["rank_deficient"][0], CARS)))
    assert (
        "          Df Sum Sq Mean Sq  F value    Pr(>F)\n"
        "wt         1 847.73  847.73 127.5739 6.131e-12 ***\n"
        "hp         1  83.27   83.27  12.5319   0.00142 **\n"
        "qsec       1   8.99    8.99   1.3527   0.25463\n"
        "Residuals 28 186.06    6.64\n"
    ) in printed


def test_a_chain_takes_its_variance_from_the_largest_model_in_any_order():
    fits = [ipr.lm(f"mpg ~ {right}", CARS) for right in ("1", "wt", "wt + hp", "wt * hp")]
    expected = ipr.anova(fits[-1])["statistic"].iloc[:3]
    assert_allclose(ipr.anova(*fits)["statistic"].iloc[1:], expected)
    backwards = ipr.anova(*fits[::-1]).iloc[1:]
    assert_allclose(backwards["statistic"], expected[::-1])
    assert backwards["df"].tolist() == [-1, -1, -1]


def test_nesting_is_by_span_and_not_by_name():
    line, spline = ipr.lm("mpg ~ wt", CARS), ipr.lm("mpg ~ bs(wt, df=5)", CARS.iloc[::-1])
    expected = (line.rss - spline.rss) / 4 / spline.sigma**2
    assert ipr.anova(line, spline).loc[2, "statistic"] == pytest.approx(expected)
    fixed = ipr.lm("mpg ~ offset(-4 * wt)", CARS)
    assert ipr.anova(fixed, line).loc[2, "p_value"] == pytest.approx(line.test("wt = -4").p_value)


@pytest.mark.parametrize(
    "change",
    [
        {"formula": "mpg ~ hp + qsec"},
        {"formula": "mpg ~ wt + hp", "weights": "disp"},
        {"formula": "mpg ~ wt + hp + offset(qsec)"},
    ],
)
def test_linear_models_that_are_not_nested_get_no_test(change):
    small = ipr.lm("mpg ~ wt", CARS)
    table = ipr.anova(small, small.update(**change))
    assert table["p_value"].isna().all() and "not nested" in str(table)


def test_a_sandwich_covariance_carries_into_the_tests():
    large = ipr.lm("mpg ~ wt + hp + qsec", CARS, cov="HC3")
    table = ipr.anova(large.update("mpg ~ wt"), large)
    assert table.loc[2, "statistic"] == pytest.approx(large.test("hp = 0, qsec = 0").statistic)
    assert ipr.anova(large).loc["qsec", "p_value"] == pytest.approx(large.p_values["qsec"])
    assert "HC3" in str(table)


def test_an_error_structure_is_tested_by_likelihood_ratio(classical):
    plain = ipr.lm(
        "follicles ~ sin(2 * pi * time) + cos(2 * pi * time)", ipr.datasets.load("ovary")
    )
    serial = plain.update(errors=ipr.AR1(within="mare"))
    row = ipr.anova(serial, plain).loc[2]
    expected = 2 * (classical["gls"]["ovary_ar1"]["loglik"] - plain.loglik)
    assert (row["df"], row["statistic"]) == (1, pytest.approx(expected))
    fixed = plain.update(errors=ipr.AR1(within="mare", phi=0.5))
    assert ipr.anova(fixed, serial).loc[2, "p_value"] < 0.05
    by_mare = plain.update(errors=ipr.GroupVariance("mare"))
    assert np.isnan(ipr.anova(serial, by_mare).loc[2, "p_value"])


@pytest.fixture(scope="module")
def small_data():
    rng = np.random.default_rng(4)
    data = pd.DataFrame({"x": rng.random(48), "z": rng.random(48), "g": list("abcd") * 12})
    slope = data["g"].map({"a": 0, "b": 1, "c": 2, "d": 4})
    return data.assign(y=np.sin(5 * data["x"]) + slope * data["z"] + rng.normal(0, 0.5, 48))


ESTIMATE = {"interaction_unit": "estimate"}


@pytest.mark.parametrize(
    ("small", "small_options", "large", "large_options", "df"),
    [
        ("1", {}, "fbm(x)", {}, 1),
        ("z", {}, "linear(z) * g", {}, 1),
        ("g + z", {}, "z + factor(g) + fbm(x, hurst='estimate')", {}, 2),
        ("fbm(x)", {}, "fbm(x, hurst='estimate')", {}, 1),
        ("linear(z, scale=1)", {}, "z", {}, 1),
        ("z", {"psi": 1.0}, "z", {}, 1),
        ("z - 1", {}, "z", {}, 1),
        ("z", {}, "z", {"errors": ipr.AR1()}, 1),
        ("z + g", {}, "z * g", ESTIMATE, 1),
        ("z * g", {}, "z * g", ESTIMATE, 1),
        ("z", {}, "fbm(z) + g", {}, None),
        ("x", {}, "z + g", {}, None),
        ("fbm(x, hurst=0.7)", {}, "fbm(x) + z", {}, None),
        ("fbm(x, hurst=0.1)", {}, "fbm(x, hurst='estimate')", {}, None),
        ("linear(x, z)", {}, "linear(x, z, standardize=True) + g", {}, None),
        ("z", {}, "z + linear(x, scale=1) + g", {}, None),
        ("z", {}, "z + g + x", {"psi": 1.0}, None),
        ("z", {}, "z + g", {"weights": "1 + x"}, None),
        ("z", {}, "z + g + offset(x)", {}, None),
        ("z * g", {"interaction_unit": 1}, "z * g + x", {"interaction_unit": 2}, None),
        ("z * g + x", {}, "z * g + x * g", ESTIMATE, None),
    ],
)
@pytest.mark.filterwarnings("ignore:With no intercept")
def test_ipriors_get_a_p_value_only_when_nested(
    small_data, small, small_options, large, large_options, df
):
    small = ipr.fit(f"y ~ {small}", small_data, **small_options)
    large = ipr.fit(f"y ~ {large}", small_data, **large_options)
    table = ipr.anova(large, small)
    if df is None:
        assert table["p_value"].isna().all() and "not nested" in str(table)
    else:
        gain = 2 * (large.loglik - small.loglik)
        assert gain > -1e-6 and table.loc[2, "df"] == df
        assert table.loc[2, "p_value"] == pytest.approx(stats.chi2.sf(gain, df), abs=1e-3, rel=1e-6)


def test_slopes_that_vary_by_group_are_tested_through_the_estimated_unit():
    additive = ipr.fit("reaction ~ days + subject", SLEEP)
    varying = ipr.fit("reaction ~ days * subject", SLEEP)
    table = ipr.anova(additive, varying)
    gain = 2 * (varying.update(**ESTIMATE).loglik - additive.loglik)
    assert (table.loc[2, "df"], table.loc[2, "statistic"]) == (1, pytest.approx(gain))
    assert table.loc[2, "p_value"] < 1e-6 and "Model 2 was refitted" in str(table)
    alone = ipr.anova(varying)
    assert alone.loc["(all interactions)", "statistic"] == pytest.approx(gain)
    assert_allclose(alone["p_value"].iloc[:2], varying.kernels["p_value"])


def test_what_cannot_be_tested_is_refused():
    line = ipr.lm("mpg ~ wt", CARS)
    for fits in [(), (line, ipr.fit("mpg ~ wt", CARS)), (ipr.ridge("mpg ~ wt", CARS),), (CARS,)]:
        with pytest.raises(ipr.OptionError):
            ipr.anova(*fits)
    with pytest.raises(ipr.DataError, match="different rows"):
        ipr.anova(line, line.update(data=CARS.iloc[1:]))
