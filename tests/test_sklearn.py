import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import iprior as ipr
from iprior.sklearn import IPriorClassifier, IPriorRegressor

MCYCLE, ORANGE = map(ipr.datasets.load, ("mcycle", "orange"))
pytestmark = pytest.mark.filterwarnings("ignore::iprior.IpriorWarning")


@parametrize_with_checks([IPriorRegressor(), IPriorRegressor(kernel="fbm"), IPriorClassifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_kernel_gives_the_formulas_fit():
    model = IPriorRegressor(kernel="fbm", kernel_params={"hurst": np.float64(0.7)})
    mean, sd = model.fit(MCYCLE[["times"]], MCYCLE["accel"]).predict(MCYCLE[["times"]], True)
    band = ipr.fit("accel ~ fbm(times, hurst=0.7)", MCYCLE).predict(interval="confidence")
    assert_allclose(np.column_stack([mean, sd]), band[["fit", "se"]])


def test_a_formula_reads_frames_by_name_and_arrays_by_place():
    X, y = ORANGE[["tree", "age"]].rename(columns={"age": "y"}), ORANGE["circumference"]
    expected = ipr.fit("circumference ~ age * tree", ORANGE).fitted
    for frame in (X, pl.from_pandas(X), X.set_axis(X.index[::-1])):
        assert_allclose(IPriorRegressor("y * tree").fit(frame, y).predict(frame), expected)
    array = np.column_stack([ORANGE["age"], ORANGE["tree"].factorize()[0]])
    assert_allclose(IPriorRegressor("~ x0 * factor(x1)").fit(array, y).predict(array), expected)
    model, new = IPriorRegressor("y * tree").fit(X, y), X.iloc[:1].assign(tree="T9")
    with pytest.raises(ipr.DataError, match="T9"):
        model.predict(new)
    assert np.isfinite(model.set_params(allow_new_levels=True).predict(new)).all()
    with pytest.raises(ipr.DataError, match="missing"):
        model.predict(X.assign(y=np.nan))


def test_a_grid_search_of_a_pipeline_prefers_the_smooth():
    pipeline = make_pipeline(StandardScaler(), IPriorRegressor())
    grid = {"ipriorregressor__kernel": ["linear", "fbm"]}
    search = GridSearchCV(pipeline, grid, cv=KFold(3, shuffle=True, random_state=0))
    search.fit(MCYCLE[["times"]], MCYCLE["accel"])
    assert search.best_params_ == {"ipriorregressor__kernel": "fbm"} and search.best_score_ > 0.7


def test_a_classifier_gives_the_formulas_fit_in_the_order_of_its_classes():
    iris = ipr.datasets.load("iris")[::-2].rename(columns={"Sepal.Length": "x"})
    for rows, family in ((iris, "multinomial"), (iris[:50], "binomial")):
        model = IPriorClassifier("x").fit(rows[["x"]], rows["Species"])
        fit = ipr.fit("Species ~ x", rows, family=family)
        assert model.classes_.tolist() == fit.classes == model.fit_.classes
        assert_allclose(model.predict_proba(rows[["x"]])[:, -1], np.c_[fit.fitted][:, -1])
        assert model.predict(rows[["x"]]).tolist() == fit.predict(kind="class").tolist()


def test_a_grid_search_of_a_classifier_finds_the_ring():
    X = np.random.default_rng(0).normal(size=(90, 2))
    pipeline = make_pipeline(StandardScaler(), IPriorClassifier())
    search = GridSearchCV(pipeline, {"ipriorclassifier__kernel": ["linear", "fbm"]}, cv=3)
    search.fit(X, (X**2).sum(axis=1) > 1.4)
    assert search.best_params_ == {"ipriorclassifier__kernel": "fbm"} and search.best_score_ > 0.85


@pytest.mark.parametrize(
    "options",
    [
        {"formula": "accel ~ times"},
        {"formula": "times", "kernel": "fbm"},
        {"kernel": "rbf"},
        {"kernel_params": 0.5},
        {"kernel": "fbm", "kernel_params": {"hurst": 2}},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(ipr.IpriorError):
        IPriorRegressor(**options).fit(MCYCLE[["times"]], MCYCLE["accel"])
