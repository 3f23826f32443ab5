import re

import numpy as np
import pytest
import statsmodels.formula.api as smf

import iprior as ipr

CARS = ipr.datasets.load("mtcars")


@pytest.fixture(scope="module")
def fits():
    return {"Linear": ipr.lm("mpg ~ wt + hp", CARS), "I-prior": ipr.fit("mpg ~ wt + fbm(hp)", CARS)}


def rows(report):
    """The cells by label; the row under an estimate is "label+"."""
    found, last = {}, None
    for label, *cells in zip(*(column.cells for column in report.blocks[0].columns), strict=True):
        last = label or f"{last}+"
        found[last] = cells
    return found


def figures(cell):
    return [float(number) for number in re.findall(r"-?\d[\d.e+-]*", cell)]


def test_a_linear_model_shows_what_statsmodels_finds(fits):
    peer = smf.ols("mpg ~ wt + hp", CARS).fit()
    plain = rows(ipr.table(fits, digits=7, stars=True))
    ranges = rows(ipr.table(fits, digits=7, uncertainty="interval", level=0.8))
    for term in ("wt", "hp"):
        assert figures(plain[term][0]) == pytest.approx([peer.params[term]], rel=1e-6)
        assert figures(plain[f"{term}+"][0]) == pytest.approx([peer.bse[term]], rel=1e-6)
        limits = list(peer.conf_int(0.2).loc[term])
        assert figures(ranges[f"{term}+"][0]) == pytest.approx(limits, rel=1e-6)
    assert [plain[term][0].count("*") for term in ("wt", "hp")] == [3, 2]
    assert plain["R-squared"] == [f"{peer.rsquared:.3f}", ""]
    assert plain["Observations"] == ["32", "32"]


def test_an_iprior_shows_slopes_then_edf_then_scales(fits):
    table, fit = rows(ipr.table(fits, digits=7)), fits["I-prior"]
    order = [list(table).index(label) for label in ("wt", "edf of fbm(hp)", "lambda[wt]")]
    assert order == sorted(order)
    step = np.diff(fit.predict({"wt": [2, 3], "hp": [100, 100]}))
    assert figures(table["wt"][1]) == pytest.approx(step, rel=1e-6)
    assert "edf of wt" not in table


def test_marginal_and_conditional_likelihoods_never_share_a_row(fits):
    table = rows(ipr.table(fits, statistics=["aic", "caic", "n_params"]))
    assert table["AIC"] == [f"{fits['Linear'].aic:.2f}", ""]
    assert table["AIC (marginal)"] == ["", f"{fits['I-prior'].aic:.2f}"]
    assert all(table["Conditional AIC"])
    assert table["Parameters"] == ["4", "4"]


def test_stars_only_mark_valid_tests(fits):
    crossed = ipr.fit("mpg ~ wt * hp", CARS)
    models = [fits["I-prior"], crossed, ipr.ridge("mpg ~ wt + hp", CARS)]
    table = rows(ipr.table(models, stars=True))
    assert ["*" in cell for cell in table["wt"]] == [True, False, False]
    assert "*" not in table["lambda[wt]"][0]


def test_terms_are_renamed_merged_and_dropped():
    models = [ipr.lm("mpg ~ wt + factor(cyl)", CARS), ipr.lm("mpg ~ I(wt * 1)", CARS)]
    rename = {"wt": "Weight", "I(wt * 1)": "Weight"}
    options = {"uncertainty": None, "statistics": []}
    table = rows(ipr.table(models, rename=rename, drop=["factor(cyl)*", "(Intercept)"], **options))
    assert table == {"Weight": ["-3.206", "-5.344"]}


def test_an_aliased_term_and_a_second_response_are_visible():
    report = ipr.table([ipr.lm("mpg ~ wt + I(2 * wt)", CARS), ipr.lm("log(mpg) ~ wt", CARS)])
    assert rows(report)["I(2 * wt)"] == ["NA", ""]
    assert "mpg, log(mpg)" in str(report)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"digits": 0}, "digits"),
        ({"digits": 99}, "digits"),
        ({"uncertainty": "ci"}, "interval"),
        ({"level": 95}, "between 0 and 1"),
        ({"drop": "hpp"}, "Did you mean 'hp'"),
        ({"rename": {"w": "x"}}, "Did you mean 'wt'"),
        ({"rename": {"wt": "hp"}}, "its own"),
        ({"statistics": ["AIC"]}, "Did you mean 'aic'"),
        ({"notes": 3}, "text"),
        ({"star": True}, "Did you mean 'stars'"),
    ],
)
def test_bad_options_are_refused(fits, options, message):
    with pytest.raises(ipr.OptionError, match=message):
        ipr.table(fits, **options)


@pytest.mark.parametrize("given", [{}, None, {"a": CARS}])
def test_only_fits_are_accepted(given):
    with pytest.raises(ipr.OptionError, match="fit"):
        ipr.table(given)


def test_fits_may_come_one_by_one_and_slopes_under_an_interaction_are_explained():
    cars = ipr.datasets.load("mtcars")
    text = str(ipr.table(ipr.fit("mpg ~ wt * hp", cars), ipr.fit("mpg ~ fbm(qsec)", cars)))
    assert "other covariates' means" in text
    assert text.index("lambda[fbm(qsec)]") < text.index("psi")
