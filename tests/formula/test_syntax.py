"""What a formula's text means."""

import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from iprior import DataError, FormulaError, TooLargeError
from iprior.arrays import Categorical
from iprior.formula import Design, Source, algebra, normalise, parse
from tests.formula.support import DATA, X, Y, Z, frame_of, matrix_of, values_of

SOURCE = Source.of(DATA)


def wide(n_columns):
    values = np.random.default_rng(0).normal(size=(5, n_columns + 1))
    return pd.DataFrame(values, columns=["y", *(f"a{k + 1}" for k in range(n_columns))])


@pytest.mark.parametrize(
    ("factor", "expected"),
    [
        ("I(x^2)", X**2),
        ("I(x**2)", X**2),
        ("I((x+1)^2)", (X + 1) ** 2),
        ("log(z, 2)", np.log2(Z)),
        ("exp10(x)", 10**X),
        ("np.log(z)", np.log(Z)),
        ("I(sqrt(x) * sin(pi * z))", np.sqrt(X) * np.sin(np.pi * Z)),
        ("poly(x, 2, raw=TRUE)", np.c_[X, X**2]),
        ("poly(x, 2, raw=True)", np.c_[X, X**2]),
        ("step(x, c(2, 4))", np.c_[X > 2, X > 4]),
        ("step(x, [2, 4])", np.c_[X > 2, X > 4]),
        ("step(x, 1 + 1)", np.c_[X > 1, X > 3.5]),
        ("step(x, 2.5)", X > 2.5),
        ("step(g == 'a' | x > 4, c(0))", [1, 0, 0, 1, 1, 1]),
        ("step(x, median(x - 0.5))", X > 3),
        ("truncated(x, c(3), 2)", [0, 0, 0, 1, 4, 9]),
        ("piecewise(x, c(3), 1)", np.c_[X > 3, [0, 0, 0, 1, 2, 3]]),
        ("as.numeric(factor(x * 10))", 10 * X),
        ("cut(x, 2)", X > 3.5),
    ],
)
def test_factor_has_rs_value(factor, expected):
    assert_allclose(values_of(factor), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("left", "expected"), [("y - z", Y - Z), ("y/z", Y / Z), ("y^2", Y**2), ("y > 3", Y > 3)]
)
def test_left_side_is_arithmetic(left, expected):
    assert_allclose(frame_of(f"{left} ~ x").y, expected)


def test_dot_leaves_out_every_column_of_the_response():
    assert parse("scale(y) ~ .", SOURCE).factors == ("x", "z", "g")
    assert parse("y/z ~ .", SOURCE).factors == ("x", "g")


def test_cr_is_ns():
    assert_array_equal(values_of("cr(x, df=3)"), values_of("ns(x, df=3)"))


def test_quantile_knots_tied_with_the_boundary_move_inside():
    x = np.r_[0, 1, 2, 3, 4, np.full(5, 5.0)]
    data = {"y": np.arange(10), "x": x}
    assert_allclose(values_of("bs(x, df=5)", data), values_of("bs(x, knots=c(3, 4.75))", data))


@pytest.mark.parametrize(
    "name", ["Sepal.Length", "yield", "class", "µg", "体重", "भार", "C", "I", "log", "scale", "se"]
)
def test_awkward_names(name):
    data = DATA.rename(columns={"z": name})
    frame = frame_of(
        f"y ~ fbm({name}) + se(`{name}`) + I(log({name})) + scale({name}) + C(g)", data
    )
    assert frame.formula.factors[:2] == (f"fbm({name})", f"se({name})")
    assert_allclose(frame.variables[f"I(log({name}))"].values[:, 0], np.log(Z))


@pytest.mark.parametrize("name", ["a b", "a:b", "x^2", "1", "TRUE", ".", "a`b\\", "print(1 / 0)"])
def test_column_names_are_never_evaluated(name):
    data = DATA[["y", "z"]].rename(columns={"z": name})
    frame = frame_of("y ~ .", data)
    assert_array_equal(matrix_of(frame)[:, 0], Z)
    (label,) = frame.formula.factors
    assert frame.columns(label) == (name,)
    assert_array_equal(values_of(f"I(2 * {label})", data), 2 * Z)


def test_labels_do_not_depend_on_spacing_or_spelling():
    assert normalise("I(2*wt+hp)") == "I(2 * wt + hp)"
    assert normalise("f( `a`**2.0 ,b='^',k=True)") == 'f(a^2, b = "^", k = TRUE)'
    assert parse("y ~ I(x ^ 2) + I(x**2) + z - I(x^2)", SOURCE).terms == (("z",),)


def test_kernel_calls():
    frame = frame_of('y ~ fbm(x, log(z), hurst="estimate", scale=sd(x)) + pearson(x) + z')
    smooth, groups, _ = frame.formula.factors
    assert frame.kernel_calls[smooth].kind == "fbm"
    assert frame.kernel_calls[smooth].options == {"hurst": "estimate", "scale": X.std(ddof=1)}
    assert frame.variables[smooth].names == ("x", "log(z)")
    assert_array_equal(frame.variables[smooth].values, np.c_[X, np.log(Z)])
    assert frame.variables[groups].levels == (1, 2, 3, 4, 5, 6)
    assert list(frame.kernel_calls) == [smooth, groups]


def test_many_columns_under_one_kernel():
    data = wide(12)
    frame = frame_of('y ~ linear(cols("a2:a10")) + linear(.) + a1 - a11', data)
    assert_array_equal(frame.variables['linear(cols("a2:a10"))'].values, data.loc[:, "a2":"a10"])
    assert frame.variables["linear(.)"].names == ("a12",)
    matrix = data.iloc[:, 1:].to_numpy()
    frame = frame_of("y ~ linear(X)", {"y": data["y"], "X": matrix})
    assert Design.learn(frame).names[1:3] == ("X1", "X2")
    assert_array_equal(matrix_of(frame, {"X": matrix[:1]}), matrix[:1])
    with pytest.raises(DataError, match="12 column"):
        frame.encode({"X": matrix[0]})


def test_categorical_responses():
    assert frame_of("g ~ x", response="categorical").response.levels == ("a", "b", "c")
    assert isinstance(frame_of("x %% 2 ~ z", response="categorical").response, Categorical)
    counts = frame_of("cbind(x, 7 - x) ~ z", response="categorical").response
    assert_array_equal(counts.values, np.c_[X, 7 - X])


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("y ~ x", ". ~ . + z", "y ~ x + z"),
        ("y ~ x * g", "~ . - x:g", "y ~ x + g"),
        ("y ~ x + z - 1", ". ~ .^2", "y ~ x + z + x:z - 1"),
        ("y ~ x - 1", ". ~ z", "y ~ z"),
        ("y ~ x - 1", ". ~ . + 1", "y ~ x"),
        ("y ~ x + offset(z)", "log(.) ~ .", "log(y) ~ x + offset(z)"),
        ("y ~ x + offset(z)", ". ~ . - offset(z) - x", "y ~ 1"),
        ("y ~ x + offset(z)", ". ~ . * g", "y ~ x + g + x:g + offset(z)"),
        ("y - z ~ x", ".^2 ~ .", "(y - z)^2 ~ x"),
        ("y ~ g + linear(.)", ". ~ . - linear(.)", "y ~ g"),
    ],
)
def test_update(old, new, expected):
    updated = parse(new, SOURCE, parse(old, SOURCE))
    assert updated.text == expected
    assert updated == parse(expected, SOURCE)


def test_callers_own_function_outranks_a_built_in_one_but_an_import_does_not():
    def scale(values):
        return values / 10

    log = math.log  # noqa: F841
    assert_allclose(matrix_of(frame_of(parse("y ~ scale(log(x))", SOURCE)))[:, 0], np.log(X) / 10)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x - w", "no column 'w'"),
        ("y ~ G", "Did you mean 'g'"),
        ("y ~ x + (1 | g)", r"write factor\(g\)"),
        ("y ~ (1 + x | g)", r"write x \* factor\(g\)"),
        ("y ~ s(x)", r"write fbm\(x\)"),
        ("y ~ lgo(x)", "no function 'lgo'"),
        ("y ~ log(x - 1)", r"log\(x - 1\) is infinite in row 0"),
        ("y ~ sqrt(x - 2)", "undefined in row 0"),
        ("y ~ I(log(x - 2) > 0)", "undefined"),
        ("y ~ poly(x, 7)", "there are 6"),
        ("y ~ I(x > 0)", "only one level"),
        ("y ~ log(g)", "labels such as 'a'"),
        ("y ~ fbm(g)", "g holds labels"),
        ("y ~ fbm(x, 0.7)", "by name"),
        ("y ~ log(fbm(x))", "inside another call"),
        ("y ~ sqrt(x, z)", "the function takes 1 positional"),
        ("y ~ np.sqrt(x, z)", "takes 1 argument"),
        ("y ~ I(x + c(1, 2))", "combines a column with 2 values"),
        ("y ~ pmax(x, 1:6)", "combines a column with 6 values"),
        ("y ~ c(x)", "value for each row"),
        ("y ~ I(x %in% z)", "fixed values"),
        ("y ~ mean(x)", "value for each row"),
        ("y ~ is.na(x)", "dropped before"),
        ("y ~ x^2", r"I\(x\^2\)"),
        ("y ~ x^0.5", "whole number"),
        ("y ~ 1/x", r"I\(1/x\)"),
        ("y ~ 2 * x", r"I\(2 \* x\)"),
        ("y ~ x > 1", r"I\(x > 1\)"),
        ("y ~ x - offset(z)", "cannot be subtracted"),
        ("y ~ x:offset(z)", "interaction"),
        ("y ~ y + x", "both sides"),
        ('y ~ linear(cols("y:z"))', "takes in the response"),
        ('y ~ linear(cols("z:x"))', "not a range"),
        ("y ~ bs(x, knots=9)", "strictly between 1 and 6"),
        ("y ~ cut(x, c(1, 3, 6))", "1 lies in no interval"),
        ("y ~ factor(g, levels=c('a', 'b'))", "lacks 'c'"),
        ("g ~ x", 'family="multinomial"'),
        ("cbind(y, z) ~ x", 'family="binomial"'),
        ("0 * y ~ x", "constant"),
        ("~ x", "needs a response"),
        ("y + x", "no ~"),
        ("y ~ x ~ z", "more than one ~"),
        ("y ~ x +", "ends too early"),
        ("y ~ log(x", "closing"),
        ("y ~ x z", "backticks"),
        ("y ~ x, z", r"Join terms with \+"),
        ("y ~ x[1]", "column of `data`"),
    ],
)
def test_refusals_name_the_cause(formula, message):
    with pytest.raises((FormulaError, DataError), match=message):
        frame_of(formula)


@pytest.mark.parametrize("right", [".^10", ".^1000000", ".^3", "(.^2)^2", "(. + y2)^40"])
def test_oversized_power_is_refused_before_it_is_expanded(right, monkeypatch):
    products, cross = [], algebra._FORMULAIC[":"]

    def counted(left, other):
        products.append(len(left) * len(other))
        return cross(left, other)

    monkeypatch.setitem(algebra._FORMULAIC, ":", counted)
    with pytest.raises(TooLargeError, match="10,000 interaction"):
        parse(f"y ~ {right}", Source.of(wide(40)))
    assert sum(products) <= 40 * 40


@pytest.mark.parametrize(
    "right",
    [
        " * ".join(f"a{k}" for k in range(1, 15)),
        ".:.:.:.",
        "I(" * 500 + "a1" + ")" * 500,
        "poly(a1, 1e9, raw=TRUE)",
        "step(a1, 1:1e12)",
        "harmonic(a1, 1e7, 1)",
    ],
    ids=lambda text: text[:20],
)
def test_other_limits(right):
    with pytest.raises(TooLargeError):
        frame_of(f"y ~ {right}", wide(40))


def test_oversized_model_matrix_is_refused():
    ids = np.arange(2000)
    with pytest.raises(TooLargeError, match="4,000,001 columns"):
        Design.learn(frame_of("y ~ factor(a):factor(b)", {"y": ids, "a": ids, "b": ids}))


def test_long_sums_are_not_deep():
    data = wide(1200)
    total = " + ".join(data.columns[1:])
    assert len(parse(f"y ~ {total}", Source.of(data)).terms) == 1200
    assert_allclose(values_of(f"I({total})", data), data.iloc[:, 1:].sum(axis=1))


def test_design_refuses_smooth_kernels_and_keeps_names_apart():
    with pytest.raises(FormulaError, match=r"only ipr\.fit"):
        Design.learn(frame_of("y ~ fbm(x)"))
    assert Design.learn(frame_of("y ~ g + gb", DATA.assign(gb=Z))).names[1:] == ("gb", "gc", "gb.1")


@pytest.mark.parametrize(
    ("term", "remedy"),
    [("poly(x, z, degree = 2)", "polynomial"), ("I(ordered(g) >= 'b')", "%in%")],
)
def test_r_idioms_that_are_not_offered_name_the_alternative(term, remedy):
    with pytest.raises((FormulaError, DataError), match=remedy):
        frame_of(f"y ~ {term}")
