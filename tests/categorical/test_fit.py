"""What a user does with a fit of classes."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn import metrics

import iprior as ipr


@pytest.fixture(scope="module")
def binary(data):
    return ipr.fit("b ~ x + z + g", data, family="binomial")


@pytest.fixture(scope="module")
def several(data):
    return ipr.fit("y ~ x + z + g", data, family="multinomial")


@pytest.fixture(params=["binary", "several"])
def fit(request):
    return request.getfixturevalue(request.param)


def test_every_spelling_of_a_binary_response_gives_one_fit(data):
    event = data["b"] == "yes"
    first = ipr.fit("b ~ z", data, family="binomial")
    assert "Event: yes" in str(first.summary()) and first.classes == ["no", "yes"]
    for values in (event, 1 * event, 1.0 * event):
        assert_allclose(first.update(data=data.assign(b=values)).fitted, first.fitted)
    assert_allclose(first.update("cbind(b == 'yes', b == 'no') ~ z").fitted, first.fitted)
    assert_allclose(first.update(family="multinomial").fitted, first.fitted)
    turned = first.update(data=data.assign(b=pd.Categorical(data["b"], ["yes", "no"])))
    assert "Event: no" in str(turned.summary())
    assert_allclose(turned.fitted, 1 - first.fitted, atol=1e-6)


def test_scores_keep_their_definitions(data, binary, several):
    assert binary.brier == pytest.approx(np.mean((binary.fitted - (data["b"] == "yes")) ** 2))
    assert several.brier == pytest.approx((several.residuals**2).sum(axis=1).mean())
    for fit, y in ((binary, data["b"]), (several, data["y"])):
        assert fit.log_loss == pytest.approx(metrics.log_loss(y, fit.fitted))
        assert fit.error_rate == pytest.approx(np.mean(fit.predict(kind="class") != y))
        text = str(fit.summary())
        assert "approximate" in text and f"{fit.brier:.4f}" in text and not fit.separated


def test_kinds_of_prediction_agree(data, binary, several):
    link, band = binary.predict(data, "confidence", kind="link"), binary.predict(data, "confidence")
    assert_allclose(expit(link[["lower", "upper"]]), band[["lower", "upper"]])
    assert_allclose(several.fitted.sum(axis=1), 1)
    assert_allclose(several.predict(kind="link").sum(axis=1), 0, atol=1e-12)
    new = data[:3].assign(x=[0, np.nan, 1])
    assert several.predict(new, kind="class").isna().tolist() == [False, True, False]
    assert list(several.predict(new, "confidence")["lower"]) == several.classes == list("ABC")


def test_effects_add_up_to_the_link(data, fit):
    link = fit.predict(data, kind="link").to_numpy()
    parts = sum(fit.partial(term, data)["fit"].to_numpy() for term in ("x", "z", "g"))
    intercepts = fit.params.filter(like="Intercept").to_numpy()
    assert_allclose(parts.reshape(-1, 90).T + intercepts, link.reshape(90, -1), atol=1e-10)
    moved = fit.predict(data.assign(z=data["z"] + 1), kind="link").to_numpy()
    assert_allclose(fit.slopes().query("term == 'z'")["estimate"], (moved - link)[0])
    groups = fit.predict({"x": [0] * 3, "z": [0] * 3, "g": list("pqr")}, kind="link").to_numpy()
    assert_allclose(fit.group_effects("g")["estimate"], groups.T.ravel())
    assert (fit.group_spread("g") > 0).all()


def test_an_unseen_level_is_the_average_with_the_spread_of_the_groups(fit):
    new = {"x": [0.0], "z": [0.0], "g": ["new"]}
    with pytest.raises(ipr.DataError, match="new"):
        fit.predict(new)
    unseen = fit.predict(new, "confidence", kind="link", allow_new_levels=True)
    average = fit.predict({"x": [0.0], "z": [0.0]}, "confidence", kind="link", exclude="g")
    effects = fit.partial("g")["fit"].to_numpy().reshape(-1, 3)
    assert_allclose(unseen["fit"], average["fit"])
    assert_allclose(np.ravel(unseen["se"] ** 2 - average["se"] ** 2), (effects**2).mean(axis=1))


def test_kernel_tests_are_those_of_anova(fit):
    table = ipr.anova(fit.update(". ~ . - z"), fit)
    assert table["df"].iloc[1] == 1
    assert table["statistic"].iloc[1] == pytest.approx(fit.kernels["statistic"]["z"], abs=1e-3)


def test_links_and_families_are_not_tested_against_each_other(data, binary):
    assert ipr.anova(binary.update("b ~ z", link="probit"), binary)["p_value"].isna().all()
    assert ipr.anova(binary.update("b ~ z", link="logit"), binary)["p_value"].notna().any()
    with pytest.raises(ipr.DataError, match="one family"):
        ipr.compare([binary, ipr.fit("b == 'yes' ~ z", data)])


def test_select_drops_noise(data):
    rows = data.assign(noise=np.arange(90) % 7)
    assert ipr.select("y ~ z + noise", rows, family="multinomial").best.formula == "y ~ z"


def test_cross_validation_is_stratified_whatever_the_labels(data):
    fit = ipr.fit("y ~ z", data, family="multinomial")
    result = ipr.cross_validate(fit, 4)
    assert np.ptp(pd.crosstab(result.assignment, data["y"]).to_numpy(), axis=0).max() <= 1
    assert result.log_loss == pytest.approx(metrics.log_loss(data["y"], result.predictions))
    renamed = ipr.cross_validate(fit.update(data=data.replace({"A": "Z"})), 4)
    assert_allclose(renamed.scores, result.scores, atol=1e-5)


def test_held_out_counts_are_scored_by_trial(data):
    fit = ipr.fit("cbind(s, f) ~ z", data, family="binomial")
    result, trials = ipr.cross_validate(fit, 3), (data["s"] + data["f"]).sum()
    p = result.predictions
    expected = -(data["s"] @ np.log(p) + data["f"] @ np.log(1 - p)) / trials
    assert result.log_loss == pytest.approx(expected)
    assert ipr.compare([fit], test=data)["test_brier"].iloc[0] == pytest.approx(fit.brier)
    assert_allclose(fit.simulate(500, 0).sum().mean(), data["s"].sum(), rtol=0.01)


def test_plots_draw_the_predictions(data, binary, several):
    at = {"z": 0.5, "g": "q"}
    lines = [binary.plot("fit", at=at).axes[0].lines, several.plot("fit", at=at).axes[0].lines]
    for fit, curves in zip((binary, several), lines, strict=True):
        expected = fit.predict(pd.DataFrame({"x": curves[0].get_xdata(), **at})).to_numpy()
        assert_allclose([c.get_ydata() for c in curves], expected.reshape(500, -1).T)
        legend = fit.plot("surface").axes[0].get_legend()
        assert [text.get_text() for text in legend.get_texts()] == fit.classes
    dots = binary.plot("calibration", test=data, bins=3).axes[0].lines[-1]
    thirds = pd.qcut(binary.fitted, 3, labels=False)
    assert_allclose(dots.get_xdata(), binary.fitted.groupby(thirds).mean())
    assert_allclose(dots.get_ydata(), (data["b"] == "yes").groupby(thirds).mean())
    assert len(binary.plot().axes) == 3 and "Calibration" in several.plot().axes[0].get_title(
        "left"
    )
    plt.close("all")


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("b ~ z", {"family": "gaussian"}, 'family="binomial"'),
        ("y ~ z", {"family": "gaussian"}, 'family="multinomial"'),
        ("y ~ z", {}, 'family="multinomial"'),
        ("x ~ z", {"family": "multinomial"}, "fractions"),
        ("y ~ z", {"family": "multinomial", "link": "probit"}, "link"),
        ("y ~ z + offset(x)", {"family": "multinomial"}, "every class"),
        ("cbind(s, f, s) ~ z", {"family": "multinomial"}, "3 columns"),
        ("cbind(s, x) ~ z", {}, "whole numbers"),
        ("cbind(s, 0 * f) ~ z", {}, "no trials"),
        ("cbind(s + 1, 0 * f) ~ z", {}, "one outcome"),
        ("b ~ z + offset(1e4 * x)", {}, "link's scale"),
        ("b ~ linear(z, scale=1e200)", {}, "floating point"),
        ("b ~ z", {"link": "cloglog"}, "link"),
        ("b ~ z", {"weights": np.ones(90)}, "cbind"),
        ("b ~ z", {"errors": ipr.GroupVariance("g")}, "errors"),
        ("b ~ z", {"psi": 1}, "psi"),
        ("b ~ z", {"method": "em"}, "EM"),
        ("b ~ z", {"intercept": "mean"}, "mean"),
        ("b ~ z", {"solver": "grouped"}, "solver"),
        ("b ~ z", {"start": {"lambda[x]": 1}}, "not a parameter"),
    ],
)
def test_what_has_no_meaning_is_refused(data, formula, options, message):
    with pytest.raises(ipr.IpriorError, match=message):
        ipr.fit(formula, data, **{"family": "binomial", **options})


def test_what_a_fit_of_classes_lacks_is_named(data, fit):
    calls = [
        lambda: fit.sigma,
        lambda: fit.sample(),
        lambda: fit.predict(data, "prediction"),
        lambda: fit.predict(data, "confidence", kind="class"),
        lambda: fit.predict(data, kind="response"),
        lambda: fit.plot("qq"),
        lambda: ipr.select(fit.formula, data, criterion="loo_rmse", family="multinomial"),
    ]
    for call in calls:
        with pytest.raises(ipr.OptionError):
            call()
    assert not hasattr(fit, "leverage")
