"""What a frame remembers: for new rows, against later changes, and through a pickle."""

import gc
import pickle
import subprocess
import sys
import weakref

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import iprior as ipr
from iprior import DataError, FormulaError
from iprior.formula import Source, model_frame, parse
from tests.formula.support import DATA, X, Y, Z, frame_of, matrix_of, values_of

SOURCE = Source.of(DATA)


@pytest.mark.parametrize(
    ("factor", "expected"),
    [
        ("I(center(x) * center(x))", 6.5**2),
        ("I(x - mean(x))", 6.5),
        ("I(x - np.mean(x))", 6.5),
        ("I(x / max(x))", 10 / 6),
        ("log(scale(x) + 9)", np.log(6.5 / X.std(ddof=1) + 9)),
        ("truncated(x, quantile(z, 0.5))", 7.5),
    ],
)
def test_state_comes_from_the_fit(factor, expected):
    assert_allclose(values_of(factor, new={"x": [10], "z": [0]}), expected)


def test_every_new_row_is_accounted_for():
    frame = frame_of("y ~ x + g + offset(z)")
    new = pd.DataFrame({"x": [1, None, 3], "g": ["c", "new", None], "z": 2}, index=[7, 7, 5])
    rows = frame.encode(new)
    assert (list(rows.index), list(rows.complete)) == ([7, 7, 5], [True, False, False])
    assert (list(rows.variables["g"].codes), list(rows.offset)) == ([2], [2])
    assert matrix_of(frame, new.iloc[:0]).shape == (0, 3)
    assert matrix_of(frame, {"x": None, "g": np.nan, "z": 1}).shape == (0, 3)
    assert list(frame.encode({"x": 1}, labels=["x"], with_offset=False).variables) == ["x"]


def test_unseen_levels():
    frame = frame_of("y ~ g")
    with pytest.raises(DataError, match="not seen: 'd'"):
        frame.encode({"g": ["a", "d"]})
    rows = frame.encode({"g": ["d", "b"]}, allow_new_levels=True)
    assert_array_equal(rows.variables["g"].codes, [-1, 1])


@pytest.mark.parametrize(
    ("fitted", "given", "shown"),
    [
        (["1", "2"] * 3, [1], "1"),
        (pd.Categorical(["1", "2"] * 3), [1], "1"),
        (X, ["1"], "'1'"),
        (X > 3, ["False"], "'False'"),
        (X > 3, [2], "2"),
        (pd.to_datetime(X, unit="D"), [3], "3"),
    ],
)
def test_new_data_of_another_type_are_refused(fitted, given, shown):
    frame = frame_of("y ~ t", DATA.assign(t=fitted))
    with pytest.raises(DataError, match=f"(such as|seen:) {shown}"):
        frame.encode({"t": given}, allow_new_levels=True)


def test_levels_match_by_value_across_types():
    data = DATA.assign(k=[4, 6, 8] * 2, c=pd.Categorical([1, 2] * 3), b=X > 3)
    new = {"k": pd.Categorical([8.0]), "c": [2.0], "b": [1]}
    assert_array_equal(values_of("factor(k) + c + b", data, new), [0, 1, 1, 1])


@pytest.mark.parametrize("column", [pd.cut(X, 2), pd.Categorical(pd.to_datetime(X // 4, unit="D"))])
def test_categories_of_any_type_may_be_given_bare(column):
    assert values_of("c", DATA.assign(c=column), {"c": [column[-1]]}) == 1


def test_interaction_of_no_complete_rows():
    assert matrix_of(frame_of("y ~ x:z + x:g"), DATA.iloc[:0]).shape == (0, 3)


def test_a_variable_never_stands_in_for_a_missing_column():
    x, k = np.zeros(6), 2  # noqa: F841
    frame = frame_of(parse("y ~ I(k * x)", SOURCE))
    with pytest.raises(DataError, match="no column 'x'"):
        frame.encode({"z": Z})
    assert_array_equal(matrix_of(frame, {"x": [1], "k": [50]}), [[2]])


def test_callers_vector_follows_its_own_rows_only():
    w = [10, 20, None, 40, 50, 60]  # noqa: F841
    frame = model_frame(parse("y ~ w", SOURCE), SOURCE.take([0, 1, 2]))
    assert_array_equal(matrix_of(frame), [[10], [20]])
    assert_array_equal(matrix_of(frame, SOURCE.take([5, 3])), [[60], [40]])
    assert_array_equal(matrix_of(frame, {"w": [7]}), [[7]])
    with pytest.raises(DataError, match="no column 'w'"):
        frame.encode(DATA)


def test_knots_as_many_as_the_rows_are_still_knots():
    knots = X - 0.5  # noqa: F841
    frame = frame_of(parse("y ~ step(x, knots)", SOURCE))
    assert_array_equal(matrix_of(frame, {"x": [2]}), [[1, 1, 0, 0, 0, 0]])


@pytest.mark.parametrize("function", [lambda v: v - v.mean(), np.cumsum, lambda v: v.rank()])
def test_function_that_looks_across_rows_fits_but_does_not_predict(function):
    frame = frame_of(parse("y ~ function(z)", SOURCE))
    assert_allclose(matrix_of(frame)[:, 0], function(DATA["z"]))
    with pytest.raises(FormulaError, match="depends on the other rows"):
        frame.encode({"z": [1, 2]})


def test_later_changes_do_not_reach_the_frame():
    x, knots, shift = X.copy(), [2, 4], np.array([1.0])

    def moved(values):
        values += shift[0]
        return values

    data = pd.DataFrame({"y": Y, "x": x}, copy=False)
    source = Source.of(data)
    frame = model_frame(parse("y ~ x + step(x, knots) + moved(x)", source), source)
    assert_array_equal(data["x"], X)
    x[:], knots[0], shift[0] = 0, 99, 99
    assert_array_equal(matrix_of(frame)[:, 0], X)
    assert_array_equal(matrix_of(frame, {"x": [3]}), [[3, 1, 0, 4]])
    assert_array_equal(matrix_of(model_frame(frame.formula, source)), matrix_of(frame))


def test_the_callers_namespace_is_not_kept_alive():
    def fitted():
        unrelated, k = np.zeros(3), 2  # noqa: F841
        return ipr.lm("y ~ I(k * x)", DATA), weakref.ref(unrelated)

    fit, reference = fitted()
    gc.collect()
    assert reference() is None
    assert fit.update(". ~ . + z").formula == "y ~ I(k * x) + z"


def test_pickle_holds_only_what_is_used_and_loads_in_a_fresh_process():
    secret, power = "hidden variable", 2
    bent = lambda values: np.sqrt(values) ** power + 1  # noqa: E731, F841
    data = DATA.assign(private="hidden column")
    fit = ipr.lm("y ~ ns(bent(x), 2) + relevel(g, 'b')", data)
    pickled = pickle.dumps(fit)
    assert secret.encode() not in pickled
    assert b"hidden column" not in pickled
    script = (
        "import pickle, sys; fit = pickle.load(sys.stdin.buffer).update(); "
        "print(fit.predict({'x': [9], 'g': ['c']}).item())"
    )
    child = subprocess.run(
        [sys.executable, "-c", script], input=pickled, capture_output=True, check=True
    )
    assert_allclose(float(child.stdout), fit.predict({"x": [9], "g": ["c"]}).item())
