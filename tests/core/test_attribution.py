"""Effects of terms: weak ones keep their doubt, and groups do not absorb their own covariates."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import iprior as ipr


def correlated(seed, n=300):
    rng = np.random.default_rng(seed)
    common = rng.normal(size=n)
    data = pd.DataFrame(rng.normal(size=(n, 3)) + common[:, None], columns=["a", "b", "null"])
    return data.assign(y=data["a"] + data["b"] / 2 + rng.normal(size=n))


def trial(seed=0, subjects=24, times=6):
    """A balanced trial: `arm` and `age` belong to the subject."""
    rng = np.random.default_rng(seed)
    who, t = np.divmod(np.arange(subjects * times), times)
    level, trend, age = rng.normal(size=(3, subjects))[:, who]
    y = 3 * (who % 3) + age + 2 * level + (who % 3 / 2 + trend / 2) * t + rng.normal(size=len(t))
    labels = {"id": [f"s{i}" for i in who], "arm": np.array(list("abc"))[who % 3]}
    return pd.DataFrame({"y": y, "t": t, "age": 50 + 10 * age} | labels)


def test_the_interval_of_a_null_slope_covers_zero():
    covered = 0
    for seed in range(40):
        data = correlated(seed)
        null = ipr.fit("y ~ .", data).slopes().iloc[-1]
        covered += null["lower"] < 0 < null["upper"]
        assert 0.7 < null["std_error"] / ipr.lm("y ~ .", data).std_errors["null"] < 1.5
    assert covered >= 36


def test_a_lambda_of_zero_leaves_a_slope_in_doubt():
    data = {"x": [-1, 1] * 20, "y": np.repeat(np.arange(20.0), 2)}
    slope = ipr.fit("y ~ x", data).slopes().iloc[0]
    assert slope["estimate"] == 0
    assert 0.8 < slope["std_error"] / ipr.lm("y ~ x", data).std_errors["x"] < 1


def test_a_null_slope_of_a_binary_response_is_in_doubt():
    rng = np.random.default_rng(0)
    for seed in range(4):
        data = correlated(seed)
        data["y"] = data["a"] + rng.logistic(size=len(data)) > 0
        errors = ipr.fit("y ~ .", data, family="binomial").slopes()["std_error"]
        assert errors.min() > 0.5 * errors.max()


@pytest.mark.parametrize("solver", ["basis", "grouped"])
@pytest.mark.parametrize("seed", range(3))
def test_a_subjects_covariate_has_the_slope_of_the_subjects_means(seed, solver):
    data = trial(seed)
    fit = ipr.fit("y ~ t + age + arm + id", data, solver=solver)
    means = data.groupby("id").agg({"y": "mean", "age": "first", "arm": "first"})
    expected = ipr.lm("y ~ age + arm", means)
    slope = fit.slopes().set_index("term").loc["age"]
    assert abs(slope["estimate"] - expected.params["age"]) < 0.2 * expected.std_errors["age"]
    assert 0.85 < slope["std_error"] / expected.std_errors["age"] < 1.45
    arms = fit.partial("arm")["fit"].to_numpy()
    assert_allclose(arms[1:] - arms[0], expected.params[["armb", "armc"]], atol=0.15)


def test_leaving_subjects_out_gives_the_average_of_their_arm():
    data = trial().drop(index=[3, 4, 20, 77])
    fit = ipr.fit("y ~ t * (arm + id)", data, interaction_unit="estimate")
    grid = data[["id", "arm"]].merge(pd.DataFrame({"t": [0, 5]}), how="cross")
    expected = fit.predict(grid).groupby([grid["arm"], grid["t"]]).mean()
    new = expected.index.to_frame(index=False)
    assert_allclose(fit.predict(new, exclude="id"), expected, rtol=1e-8)
    unseen = fit.predict(new.assign(id="new"), "confidence", allow_new_levels=True)
    assert_allclose(unseen["fit"], expected, rtol=1e-8)
    assert (unseen["se"] > 2 * fit.predict(new, "confidence", exclude="id")["se"]).all()


def test_classes_are_averaged_over_the_subjects_of_an_arm():
    data = trial().assign(y=lambda d: pd.qcut(d["y"], 3, labels=list("lmh")))
    fit = ipr.fit("y ~ arm + id", data, family="multinomial")
    expected = fit.predict(data, kind="link").groupby(data["arm"]).mean()
    assert_allclose(fit.predict({"arm": list("abc")}, kind="link", exclude="id"), expected)
    assert fit.predict({"arm": [None]}, exclude="id").isna().all(axis=None)


def test_a_subjects_own_line_includes_its_arm_and_age():
    data = trial()
    fit = ipr.fit("y ~ age + t * (arm + id)", data, interaction_unit="estimate")
    subjects = data.groupby("id").first().reset_index()
    start, later = (fit.predict(subjects.assign(t=t)) for t in (0, 1))
    lines = fit.group_effects("id").set_index("term")["estimate"]
    assert_allclose(lines["(Intercept)"], start)
    assert_allclose(lines["t"], later - start)


@pytest.mark.parametrize("right", ["t + jittered + id", "linear(age, t) + id"])
def test_a_covariate_need_not_be_alone_or_quite_constant(right):
    data = trial()
    data["jittered"] = data["age"] + np.random.default_rng(0).normal(0, 0.01, len(data))
    expected = ipr.fit("y ~ t + age + id", data).slopes().set_index("term").loc["age"]
    found = ipr.fit(f"y ~ {right}", data).slopes().query("term != 't'").iloc[0]
    assert abs(found["estimate"] - expected["estimate"]) < 0.2 * expected["std_error"]
    assert found["std_error"] > 0.8 * expected["std_error"]


def test_a_middle_level_gets_the_average_of_its_classes():
    rng = np.random.default_rng(4)
    room = np.repeat(np.arange(48), 5)
    school = room // 4
    y = 2 * (school % 2) + 2 * rng.normal(size=12)[school] + 1.5 * rng.normal(size=48)[room]
    labels = {"room": room, "school": school, "arm": school % 2}
    data = pd.DataFrame(labels).astype("category").assign(y=y + rng.normal(size=len(y)))
    fit = ipr.fit("y ~ arm + school + room", data)
    new = pd.DataFrame({"arm": [1, 0, 1], "school": [3, 4, 99], "room": 99})
    by_school, by_arm = (fit.fitted.groupby(codes).mean() for codes in (school, school % 2))
    expected = [by_school[3], by_school[4], by_arm[1]]
    assert_allclose(fit.predict(new, allow_new_levels=True), expected)
    assert_allclose(fit.group_effects("school")["estimate"], by_school)


def test_an_arms_band_is_narrow_where_its_subjects_start_alike():
    data = trial().assign(y=lambda d: d["t"] * (d["age"] - 50) + d["y"] / 100)
    fit = ipr.fit("y ~ t * (arm + id)", data, interaction_unit="estimate")
    se = fit.predict({"t": [0, 5], "arm": "a"}, "confidence", exclude="id")["se"]
    last = data.query("t == 5")
    assert se[1] == pytest.approx(ipr.lm("y ~ arm", last).std_errors.iloc[0], rel=0.2)
    assert se[0] < se[1] / 20
