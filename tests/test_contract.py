"""One contract, which every kind of regression fit keeps."""

import copy
import dataclasses
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import iprior as ipr
from iprior.models import versioned

MODELS = {
    "iprior": ("fit", "fbm(x) + z + g", {}),
    "iprior interaction by EM": ("fit", "z * g", {"method": "em"}),
    "iprior intercept": ("fit", "1", {}),
    "iprior weighted": ("fit", "fbm(x) + offset(z)", {"weights": "w"}),
    "iprior AR1": ("fit", "z + g", {"errors": ipr.AR1(order="t")}),
    "lm": ("lm", "bs(x, df=4) + z + g", {}),
    "lm intercept": ("lm", "1", {}),
    "lm aliased": ("lm", "z + I(2 * z) + offset(x)", {"cov": "HC3"}),
    "lm weighted": ("lm", "z + g", {"weights": "w"}),
    "lm AR1": ("lm", "z + g", {"errors": ipr.AR1(order="t")}),
    "lm group variances": ("lm", "z", {"errors": ipr.GroupVariance("g")}),
    "ridge": ("ridge", "x + z + g + offset(z)", {}),
    "lasso": ("lasso", "x + z + g", {"penalty": 2}),
    "bridge": ("bridge", "x + z + g", {"q": 1.5, "penalty": 2}),
    "bayes": ("bayes_lm", "x + z + g + offset(x)", {}),
}
OF_CLASSES = {
    "iprior logit": ("fit", "fbm(x) + z + g", {"family": "binomial"}),
    "iprior probit": ("fit", "z + offset(x)", {"family": "binomial", "link": "probit"}),
    "iprior multinomial": ("fit", "z * g", {"family": "multinomial"}),
    "iprior multinomial intercept": ("fit", "1", {"family": "multinomial"}),
}
NUMERIC, MODELS = list(MODELS), MODELS | OF_CLASSES
WITHOUT_INTERVALS = ("lasso", "bridge")
GLANCE = "nobs n_params edf loglik aic bic caic tic {} converged"
TIDY = "term estimate std_error statistic p_value lower upper"


def make_data():
    rng = np.random.default_rng(7)
    n = 48
    data = pd.DataFrame({"x": rng.random(n), "z": rng.normal(size=n), "g": list("abc") * 16})
    data["t"], data["w"] = np.arange(n), rng.uniform(1, 4, n)
    noise = rng.normal(0, 0.5, n)
    data["y"] = 10 + np.sin(5 * data["x"]) + data["z"] + (data["g"] == "b") + noise
    data["binomial"] = np.where(data["y"] + rng.normal(size=n) > 10.5, "up", "down")
    data["multinomial"] = pd.qcut(data["y"] + rng.normal(size=n), 3, list("LMH"))
    data.loc[5, ["y", "binomial", "multinomial"]] = np.nan
    return data.set_axis([f"row{k}" for k in rng.permutation(n)])


DATA = make_data()
USED = DATA.dropna()


def make_fit(kind, data=DATA):
    model, right, options = MODELS[kind]
    return getattr(ipr, model)(f"{options.get('family', 'y')} ~ {right}", data, **options)


def widest(kind):
    return "confidence" if kind in OF_CLASSES else "prediction"


@pytest.fixture(scope="module", params=MODELS)
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def fit(kind):
    return make_fit(kind)


numeric_only = pytest.mark.parametrize("kind", NUMERIC, indirect=True)
classes_only = pytest.mark.parametrize("kind", OF_CLASSES, indirect=True)


def test_parameters_are_labelled_and_agree(fit, kind):
    names = list(fit.params.index)
    assert names[0] == ("(Intercept)[L]" if "multinomial" in kind else "(Intercept)")
    assert names == list(fit.std_errors.index) == list(fit.vcov.index) == list(fit.vcov.columns)
    assert_allclose(np.diag(fit.vcov), fit.std_errors**2)
    tidy, narrow = fit.tidy(), fit.confint(0.5)
    assert list(tidy) == TIDY.split() and list(tidy["term"]) == names
    assert_allclose(tidy["estimate"], fit.params)
    assert_allclose(tidy[["lower", "upper"]], fit.confint())
    assert tidy["p_value"].notna().any() == kind.startswith("lm")
    if kind in WITHOUT_INTERVALS:
        assert fit.std_errors.isna().all()
    else:
        assert tidy["lower"][0] < narrow["lower"].iloc[0] < fit.params.iloc[0] < tidy["upper"][0]


def test_figures_keep_their_definitions(fit, kind):
    glance = fit.glance()
    errors = "log_loss brier error_rate" if kind in OF_CLASSES else "sigma rmse loo_rmse"
    assert list(glance) == GLANCE.format(errors).split() and len(glance) == 1
    assert_allclose(glance.iloc[0].astype(float), [getattr(fit, name) for name in glance])
    assert fit.converged and fit.nobs == 47
    assert fit.bic - fit.aic == pytest.approx(fit.n_params * (np.log(47) - 2))
    assert fit.aic == pytest.approx(2 * fit.n_params - 2 * fit.loglik)


@numeric_only
def test_errors_keep_their_definitions(fit, kind):
    assert fit.rmse == pytest.approx(np.sqrt(np.mean(fit.residuals**2)))
    assert fit.rmse < fit.loo_rmse
    assert fit.leverage.sum() == pytest.approx(fit.edf)
    assert fit.whitened_residuals.std() == pytest.approx(fit.sigma, rel=0.15)
    if not kind.startswith("iprior"):
        assert fit.caic == pytest.approx(fit.aic)


@classes_only
def test_probabilities_follow_the_rows_used_and_lie_in_their_intervals(fit):
    table, band = fit.augment(), fit.predict(interval="confidence")
    for values in (fit.fitted, fit.residuals, band, table):
        assert values.index.equals(USED.index)
    observed = pd.get_dummies(USED[fit.frame.formula.response]).to_numpy(dtype=float)
    assert_allclose(
        fit.fitted + fit.residuals, observed[:, 1] if fit.fitted.ndim == 1 else observed
    )
    assert_allclose(table.filter(like=".fitted").squeeze(), band["fit"])
    narrow = fit.predict(interval="confidence", level=0.5)
    ordered = [band["lower"], narrow["lower"], fit.fitted, narrow["upper"], band["upper"]]
    assert (np.diff(ordered, axis=0) > 0).all()
    shares = (fit.simulate(2000, seed=1) == fit.classes[-1]).mean(axis=1)
    assert_allclose(shares, pd.DataFrame(fit.fitted).iloc[:, -1], atol=0.045)


@numeric_only
def test_values_by_row_follow_the_rows_used(fit):
    table = fit.augment()
    for values in (fit.fitted, fit.residuals, fit.leverage, fit.predict(), table):
        assert values.index.equals(USED.index)
    assert_allclose(fit.fitted + fit.residuals, USED["y"])
    assert_allclose(table[[".fitted", "y"]], np.column_stack([fit.fitted, USED["y"]]))
    assert_allclose(fit.predict(), fit.fitted)


def test_predictions_keep_the_order_and_the_gaps_of_new_rows(fit, kind):
    new = USED.iloc[[9, 3, 3, 20]].drop(columns="y")
    expected = fit.fitted.loc[new.index]
    assert fit.predict(new).index.equals(new.index)
    assert_allclose(fit.predict(new.to_dict("list")), expected)
    assert fit.predict(new.iloc[:0], interval="confidence").shape == (0, 4 * expected[:1].size)
    if "intercept" not in kind:
        new.iloc[1, :2] = np.nan
        assert pd.DataFrame(fit.predict(new)).isna().all(axis=1).tolist() == [
            False,
            True,
            False,
            False,
        ]
        assert fit.predict(new.iloc[[1]], interval=widest(kind)).isna().all(axis=None)


@numeric_only
def test_intervals_nest(fit, kind):
    new = USED.iloc[:4]
    mean, one = (fit.predict(new, interval=name) for name in ("confidence", "prediction"))
    assert list(mean) == list(one) == ["fit", "se", "lower", "upper"]
    assert_allclose(one["fit"], fit.fitted.iloc[:4])
    if kind in WITHOUT_INTERVALS:
        assert one.iloc[:, 1:].isna().all(axis=None)
        return
    assert ((one["lower"] < mean["lower"]) & (mean["upper"] < one["upper"])).all()
    assert (fit.predict(new, "confidence", 0.5)["upper"] < mean["upper"]).all()
    assert_allclose(fit.predict(interval="prediction").iloc[:4], one)
    if "weighted" in kind:
        assert_allclose(one["se"] ** 2 - mean["se"] ** 2, fit.sigma**2 / new["w"])


@numeric_only
def test_simulations_have_the_mean_and_spread_of_predictions(fit, kind):
    draws = fit.simulate(1500, seed=1)
    assert draws.index.equals(USED.index) and draws.equals(fit.simulate(1500, seed=1))
    assert np.abs((draws.mean(axis=1) - fit.fitted) / draws.std(axis=1)).max() < 0.12
    if kind.startswith(("iprior", "bayes")):
        spread = fit.predict(interval="prediction")["se"]
        assert_allclose(draws.std(axis=1), spread, rtol=0.1)
    else:
        variances = 1 / USED["w"] if "weighted" in kind else 1
        if "group" in kind:
            variances = (
                USED["g"].map(dict(zip("abc", [1, *fit.error_params["estimate"]], strict=True)))
                ** 2
            )
        assert_allclose(draws.std(axis=1), fit.sigma * np.sqrt(variances), rtol=0.1)


@pytest.mark.filterwarnings("error")
def test_every_report_renders(fit):
    reports = [
        fit.summary(),
        ipr.table({"model": fit}),
        ipr.compare({"model": fit}, test=DATA),
        ipr.cross_validate(fit, 2).summary(),
    ]
    if fit.title.startswith(("Linear model", "I-prior")):
        reports += [ipr.anova(fit), ipr.anova(fit.update(". ~ 1"), fit)]
    for report in reports:
        assert "nan" not in str(report).lower().split()
        assert "<table" in report.to_html() and "toprule" in report.to_latex()
        assert "|:-" in report.to_markdown()
    assert fit.formula in str(fit.summary()) and "1 observation deleted" in str(fit.summary())
    assert fit.formula in repr(fit) and "\n" not in repr(fit)


def test_plots_return_a_figure(fit, kind):
    for name in (None, "calibration" if kind in OF_CLASSES else "diagnostics"):
        figure = fit.plot(name)
        assert isinstance(figure, Figure) and figure.axes[0].has_data()
        plt.close(figure)


def test_update_is_a_fresh_fit(fit, kind):
    other = fit.update(data=DATA.iloc[:40])
    assert_allclose(other.params, make_fit(kind, DATA.iloc[:40]).params)
    assert fit.update(". ~ . + t").formula.count(" t") == 1 and fit.nobs == 47
    with pytest.raises(ipr.DataError):
        fit.update(missing="raise")


def test_nothing_that_a_user_holds_can_change_a_fit(kind):
    data = DATA.copy()
    fit = make_fit(kind, data)
    pd.testing.assert_frame_equal(data, DATA)
    names = ("params", "std_errors", "vcov", "fitted", "residuals", "leverage")
    names = names[:-1] if kind in OF_CLASSES else names

    def everything():
        return [*(getattr(fit, name) for name in names), fit.predict(), fit.augment()]

    before = copy.deepcopy(everything())
    data.iloc[:, :2] = 0.0
    for values in everything():
        values.iloc[0] = np.nan
        values.index.name = "changed"
    for now, then in zip(everything(), before, strict=True):
        assert now.equals(then) and now.index.name is None
    assert_allclose(fit.update().params, before[0])
    for name in ("spec", "aic", "rmse"):
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(fit, name, 0)


@numeric_only
def test_fitting_and_predicting_need_neither_leverage_nor_covariance(fit, kind, monkeypatch):
    for hook in ("_leverage", "_loo_errors", "_covariance"):
        monkeypatch.setattr(type(fit), hook, property(lambda self: pytest.fail("not lazy")))
    fresh = make_fit(kind)
    assert fresh.params.equals(fit.params) and fresh.rmse == fit.rmse
    assert fresh.predict(DATA).equals(fit.predict(DATA))


def test_a_pickle_loads_in_its_own_version_only(fit, kind, monkeypatch):
    saved = pickle.dumps(fit)
    loaded = pickle.loads(saved)
    assert str(loaded.summary()) == str(fit.summary())
    assert loaded.predict(DATA, widest(kind)).equals(fit.predict(DATA, widest(kind)))
    monkeypatch.setattr(versioned, "__version__", "99")
    with pytest.raises(ipr.IpriorError, match="saved by iprior"):
        pickle.loads(saved)


def test_a_pickle_holds_no_column_that_the_model_does_not_use(kind):
    fit = make_fit(kind, DATA.assign(patient="Ada Lovelace"))
    assert b"Lovelace" not in pickle.dumps(fit)
    assert_allclose(pickle.loads(pickle.dumps(fit)).update().params, fit.params)


def test_bad_arguments_are_refused(fit, kind):
    calls = [
        lambda: fit.predict(DATA, interval="conf"),
        lambda: fit.predict(DATA, intervals="confidence"),
        lambda: fit.predict(DATA, "confidence", level=95),
        lambda: fit.predict(DATA, weights="w"),
        lambda: fit.predict(DATA, allow_new_levels="no"),
        lambda: fit.predict(allow_new_levels="no"),
        lambda: fit.confint("0.9"),
        lambda: fit.simulate(0),
        lambda: fit.simulate(1, seed=-1),
        lambda: fit.plot("nothing"),
        lambda: fit.update(mising="drop"),
        lambda: getattr(ipr, MODELS[kind][0])("y ~ z", DATA, **MODELS[kind][2], mising="drop"),
    ]
    for call in calls:
        with pytest.raises(ipr.OptionError):
            call()
    with pytest.raises(ipr.TooLargeError):
        fit.simulate(10**9)
