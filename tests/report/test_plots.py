import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import iprior as ipr
from iprior.models.plotting import plot_kinds
from iprior.report.plots.diagnostics import ScatterPanel, local_mean

CARS, CHICKS, SLEEP = map(ipr.datasets.load, ["mtcars", "chickweight", "sleepstudy"])


@pytest.fixture(autouse=True)
def closed_figures():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_the_curve_and_its_band_are_the_predictions():
    ax = ipr.lm("mpg ~ log(wt) + hp", CARS).plot(x="wt", at={"hp": 90}, level=0.8).axes[0]
    x, y = ax.lines[0].get_data()
    peer = smf.ols("mpg ~ np.log(wt) + hp", CARS).fit()
    expected = peer.get_prediction(pd.DataFrame({"wt": x, "hp": 90}))
    np.testing.assert_allclose(y, expected.predicted_mean)
    outline = ax.collections[1].get_paths()[0].vertices[:, 1]
    np.testing.assert_allclose(np.unique(outline), np.unique(expected.conf_int(alpha=0.2)))
    np.testing.assert_allclose(ax.collections[0].get_offsets(), CARS[["wt", "mpg"]])
    assert ax.get_title("left") == "At hp = 90"


def test_an_overlay_draws_each_fit_with_its_own_covariates():
    fit, other = ipr.lm("mpg ~ wt", CARS), ipr.lm("mpg ~ wt + hp", CARS)
    ax = fit.plot(label="One", others={"Two": other}).axes[0]
    x, y = ax.lines[1].get_data()
    np.testing.assert_allclose(y, other.params @ [x**0, x, x**0 * CARS["hp"].median()])
    assert legend(ax) == ["One", "Two"]


def test_each_group_gets_its_own_line_over_its_own_rows():
    axes = ipr.lm("reaction ~ days * subject", SLEEP).plot().axes
    assert len(axes) == 18
    for ax in axes:
        own = SLEEP[SLEEP["subject"] == ax.get_title("left")]
        x, y = ax.lines[0].get_data()
        np.testing.assert_allclose(y, np.polyval(np.polyfit(own["days"], own["reaction"], 1), x))
        np.testing.assert_allclose(ax.collections[0].get_offsets(), own[["days", "reaction"]])


def test_nested_groups_are_drawn_in_their_own_treatment():
    fit = ipr.fit("weight ~ time * (diet + chick)", CHICKS)
    ax = fit.plot().axes[0]
    assert legend(ax) == ["D1", "D2", "D3", "D4"]
    ends = CHICKS.assign(fit=fit.fitted).groupby("chick", observed=True).tail(1)["fit"]
    np.testing.assert_allclose(sorted(line.get_ydata()[-1] for line in ax.lines), sorted(ends))
    assert len(fit.plot(exclude=["chick"]).axes[0].lines) == 4
    assert legend(fit.plot(levels=["C21", "C1"]).axes[0]) == ["C1", "C21"]


def test_a_number_used_as_a_factor_is_drawn_by_level():
    ax = ipr.lm("mpg ~ factor(cyl)", CARS).plot().axes[0]
    np.testing.assert_allclose(ax.lines[0].get_ydata(), CARS.groupby("cyl")["mpg"].mean())
    assert [label.get_text() for label in ax.get_xticklabels()] == ["4", "6", "8"]


def test_partial_effects_add_up_to_the_fit():
    fit = ipr.fit("mpg ~ wt + fbm(hp)", CARS)
    points = [ax.collections[0].get_offsets()[:, 1] for ax in fit.plot().axes]
    total = fit.params["(Intercept)"] + sum(points) - fit.residuals.to_numpy()
    np.testing.assert_allclose(total, CARS["mpg"])


def test_a_surface_is_the_right_way_round():
    fit = ipr.lm("mpg ~ wt * hp", CARS)
    (panel,) = plot_kinds(fit)["surface"](fit).panels
    x, y = np.meshgrid(panel.x, panel.y)
    np.testing.assert_allclose(panel.values, np.dstack([x**0, x, y, x * y]) @ fit.params.to_numpy())
    assert (panel.x_label, panel.x[-1]) == ("wt", CARS["wt"].max())


def test_quantiles_are_those_of_weighted_studentised_residuals():
    peer = smf.wls("mpg ~ wt", CARS, weights=CARS["hp"]).fit()
    q = np.linalg.qr(peer.model.wexog)[0]
    expected = peer.wresid / np.sqrt(peer.scale * (1 - (q**2).sum(axis=1)))
    x, y = ipr.lm("mpg ~ wt", CARS, weights="hp").plot("qq").axes[0].collections[0].get_offsets().T
    np.testing.assert_allclose(y, np.sort(expected))
    np.testing.assert_allclose(x, stats.norm.ppf((np.arange(32) + 0.5) / 32))


def test_the_predictive_check_draws_densities():
    lines = ipr.lm("mpg ~ wt", CARS).plot("predictive", draws=5).axes[0].lines
    assert len(lines) == 6
    x, density = lines[-1].get_data()
    assert np.trapezoid(density, x) == pytest.approx(1, abs=0.01)
    assert np.trapezoid(x * density, x) == pytest.approx(CARS["mpg"].mean(), rel=0.01)


def test_the_local_mean_follows_a_curve():
    x = np.random.default_rng(0).uniform(-1, 1, 50_000)
    grid, smooth = local_mean(x, x**2)
    inside = np.abs(grid) < 0.8
    np.testing.assert_allclose(smooth[inside], grid[inside] ** 2, atol=0.01)


@pytest.mark.parametrize(
    ("model", "formula", "kind"),
    [
        ("lm", "mpg ~ 1", "residuals"),
        ("lm", "mpg ~ poly(wt, 2) + factor(am)", "fit"),
        ("fit", "mpg ~ fbm(wt, qsec)", "surface"),
        ("fit", "mpg ~ linear(wt, qsec, hp)", "observed"),
        ("lm", "mpg ~ wt + hp", "partial"),
        ("ridge", "mpg ~ wt + hp", "path"),
    ],
)
def test_the_default_plot_suits_the_model(model, formula, kind):
    fit = getattr(ipr, model)(formula, CARS)
    assert next(iter(plot_kinds(fit))) == kind
    assert fit.plot().axes[0].has_data()


@pytest.mark.parametrize("model", ["fit", "lm", "lasso", "bayes_lm"])
def test_every_kind_draws_on_the_axes_given(model):
    fit = getattr(ipr, model)("mpg ~ wt * factor(am) + hp", CARS)
    for kind in plot_kinds(fit):
        figure, (ax, untouched) = plt.subplots(2)
        assert fit.plot(kind, ax=ax) is figure
        assert ax.has_data()
        assert not untouched.has_data()
        assert plt.get_fignums() == [figure.number]
        plt.close(figure)


def test_many_rows_and_groups_make_a_small_figure():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.random(20_000), "g": rng.integers(300, size=20_000)})
    data["y"] = data["x"] + rng.normal(size=300)[data["g"]] + rng.normal(size=20_000)
    ax = ipr.fit("y ~ x + factor(g)", data).plot().axes[0]
    assert len(ax.lines) == 200
    assert ax.get_title("left") == "200 of 300 levels of g"
    assert [len(collection.get_offsets()) for collection in ax.collections] == [1]


@pytest.mark.parametrize(
    ("formula", "column"),
    [
        ("mpg ~ wt + c", pd.cut(CARS["hp"], 3)),
        ("mpg ~ factor(c + am) + wt", CARS["cyl"]),
        ("mpg ~ c", pd.date_range("2020", periods=32, tz="Europe/Paris")),
        ("mpg ~ c + wt", pd.date_range("2020", periods=32).date),
        ("mpg ~ c", pd.period_range("2020", periods=32, freq="M")),
        ("mpg ~ c", pd.to_timedelta(CARS["hp"], unit="s")),
        ("mpg ~ c * factor(am)", CARS["hp"].astype("Int64")),
        ("mpg ~ c", CARS[["wt", "hp"]].to_numpy()),
    ],
)
def test_any_kind_of_column_has_a_default_plot(formula, column):
    assert ipr.lm(formula, {**CARS, "c": column}).plot().axes[0].has_data()


def test_a_fit_that_is_flat_but_for_rounding_has_no_trend():
    _, ax = plt.subplots()
    ScatterPanel(np.array([1, 1 + 2e-16, 1]), np.arange(3.0), "", "", trend=True).draw(ax)
    assert not ax.lines


def test_labels_are_not_read_as_mathematics():
    data = CARS.assign(g=np.where(CARS["am"], "_a", r"$\b$")).rename(columns={"wt": "$x^$"})
    figure = ipr.lm("mpg ~ `$x^$` + g", data).plot()
    figure.canvas.draw()
    assert legend(figure.axes[0]) == [r"\$\b\$", "_a"]


def test_an_offset_and_incomplete_rows_are_handled():
    data = CARS.assign(wt=CARS["wt"].mask(CARS["hp"] > 300))
    fit = ipr.lm("mpg ~ wt + offset(qsec)", data)
    ax = fit.plot().axes[0]
    x, y = ax.lines[0].get_data()
    np.testing.assert_allclose(y, fit.params @ [x**0, x] + data.dropna()["qsec"].median())
    assert len(ax.collections[0].get_offsets()) == 31


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "residual"}, "Did you mean 'residuals'"),
        ({"kind": "trace"}, "Use one of"),
        ({"kind": "surface"}, "two numeric"),
        ({"kind": "qq", "x": "wt"}, "no option 'x'"),
        ({"x": "hp"}, "Use one of"),
        ({"by": "wt"}, "Use one of 'am'"),
        ({"levels": [2]}, "not in the data"),
        ({"at": {"hp": 1}}, "Use one of"),
        ({"x": "wt", "at": {"wt": 1}}, "not an axis"),
        ({"others": {"a": 1}}, "not a regression fit"),
        ({"ax": "left"}, "Axes"),
    ],
)
def test_bad_options_are_refused_before_a_figure_opens(options, message):
    with pytest.raises(ipr.OptionError, match=message):
        ipr.lm("mpg ~ wt + factor(am)", CARS).plot(**options)
    assert not plt.get_fignums()


def test_fits_of_different_responses_are_not_overlaid():
    with pytest.raises(ipr.OptionError, match="one response"):
        ipr.lm("mpg ~ wt", CARS).plot(others={"log": ipr.lm("log(mpg) ~ wt", CARS)})


def test_a_partial_plot_takes_a_column_for_its_kernel_and_can_leave_out_residuals():
    fit = ipr.fit("mpg ~ fbm(wt) + hp", ipr.datasets.load("mtcars"))
    (full,), (bare,) = (fit.plot("partial", terms="wt", residuals=r).axes for r in (True, False))
    assert bare.get_ylabel() == "Effect of fbm(wt)"
    assert len(full.get_children()) == len(bare.get_children()) + 1
