"""Data of every type, as people load them."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from iprior import DataError, FormulaError, IpriorWarning, OptionError
from iprior.formula import Source, model_frame, parse
from tests.formula.support import DATA, X, Y, Z, frame_of, matrix_of, values_of

DAYS = pd.Series(pd.Timestamp("1970-01-01") + pd.to_timedelta(X, unit="D"))
GAPPY = DATA.assign(x=DATA["x"].mask(DATA.index == 1), g=DATA["g"].mask(DATA.index == 3), b=Z > 2)


@pytest.mark.parametrize(
    "convert",
    [
        lambda d: d.convert_dtypes(),
        lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
        lambda d: d.astype(object),
        lambda d: d.astype({"g": "category", "z": "float32", "x": pd.SparseDtype(float)}),
        lambda d: d.to_dict("list"),
        lambda d: {name: column.to_numpy() for name, column in d.items()},
        lambda d: {**d, "x": np.ma.masked_equal(X, 2)},
        pl.from_pandas,
        lambda d: pl.from_pandas(d).cast({"x": pl.Int8, "g": pl.Enum(["a", "b", "c"])}),
        lambda d: pl.from_pandas(d).cast({"z": pl.Decimal(5, 2), "g": pl.Categorical}),
        lambda d: pl.from_pandas(d).to_dict(),
        pa.Table.from_pandas,
        lambda d: pa.Table.from_pandas(d.astype({"g": "category"})),
        lambda d: pa.Table.from_pandas(d.astype({"g": "category"})).to_pandas(
            types_mapper=pd.ArrowDtype
        ),
    ],
)
def test_every_container_gives_the_same_matrix(convert):
    frame = frame_of("y ~ x + z + g + b", convert(GAPPY))
    expected = [[1, 0.5, 0, 0, 0], [3, 1.5, 0, 1, 0], [5, 3, 1, 0, 1], [6, 8, 0, 1, 1]]
    assert_array_equal(matrix_of(frame), expected)
    assert_array_equal(matrix_of(frame, GAPPY), expected)
    assert_array_equal(frame.positions, [0, 2, 4, 5])
    assert frame.data["z"].astype(float).tolist() == [0.5, 1.5, 3, 8]


@pytest.mark.parametrize(
    "column",
    [
        DAYS,
        DAYS.astype("datetime64[s]"),
        DAYS.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        DAYS.dt.date,
        DAYS.dt.to_period("D"),
        DAYS.astype("timestamp[ms][pyarrow]"),
        DAYS.astype("date32[pyarrow]"),
        DAYS - pd.Timestamp(0),
        [datetime.timedelta(days=day) for day in X],
        pl.Series(DAYS.dt.date.tolist()),
        [Decimal(day) for day in X],
        pd.Series(X, dtype=object),
    ],
)
def test_times_are_days_and_objects_are_numbers(column):
    assert_allclose(values_of("t", {"y": Y, "t": column}), X)


def test_dates_compare_with_the_callers_date():
    start = datetime.date(1970, 1, 4)  # noqa: F841
    data = DATA.assign(t=DAYS.mask(X == 2))
    frame = frame_of(parse("y ~ I(t - start)", Source.of(data)), data)
    assert_allclose(matrix_of(frame)[:, 0], [-2, 0, 1, 2, 3])


@pytest.mark.parametrize(("dtype", "size"), [("int8", 20), ("int32", 10**5), ("uint64", 10**12)])
def test_integers_do_not_overflow(dtype, size):
    data = DATA.assign(x=(X * size).astype(dtype), w=(X * size).astype(dtype))
    for factor in ("I(x**2)", "x:w", "np.square(x)", "I(-(0 - x) * w)"):
        assert_allclose(values_of(factor, data), (X * size) ** 2)


def test_logical_values_add_up():
    assert_array_equal(values_of("I(a + b)", DATA.assign(a=X > 2, b=X > 4)), [0, 0, 1, 1, 2, 2])


def test_long_identifiers_stay_apart():
    frame = frame_of("y ~ factor(id)", DATA.assign(id=2**60 + np.arange(6) % 2))
    assert frame.variables["factor(id)"].levels == (2**60, 2**60 + 1)


def test_rows_are_dropped_before_anything_is_learned():
    data = DATA.assign(z=DATA["z"].mask(X == 6))
    assert_allclose(values_of("scale(z)", data), (Z[:5] - Z[:5].mean()) / Z[:5].std(ddof=1))
    assert_array_equal(values_of("I(z > 1)", data), Z[:5] > 1)
    assert_allclose(values_of("center(x) + z", data)[:, 0], X[:5] - 3)


def test_rows_are_dropped_by_position_and_counted():
    data = DATA.reindex([0, 1, 9, 2, 3, 4, 5, 9]).set_axis(list("ppppqqqq"))
    frame = frame_of("y ~ x + g", data)
    assert (frame.nobs, frame.n_dropped, list(frame.index)) == (6, 2, list("pppqqq"))
    assert_array_equal(frame.y, Y)


def test_missing_values_can_be_refused():
    with pytest.raises(DataError, match=r"x \(1 of 6\), first in row 1"):
        frame_of("y ~ x", GAPPY, missing="raise")
    assert frame_of("y ~ z", GAPPY, missing="raise").nobs == 6
    with pytest.raises(OptionError, match="drop"):
        frame_of("y ~ x", missing="omit")


def test_unused_and_emptied_levels_go():
    data = DATA.assign(g=pd.Categorical(DATA["g"], list("dcba")), x=DATA["x"].mask(X % 3 == 2))
    assert frame_of("y ~ g + x", data).variables["g"].levels == ("c", "a")


def test_blank_text_is_missing():
    frame = frame_of("y ~ g", DATA.assign(g=["a", "", "B", " ", "a", "B"]))
    assert (frame.n_dropped, frame.variables["g"].levels) == (2, ("a", "B"))


@pytest.mark.parametrize(
    ("cells", "shown"),
    [
        (["1,5", "2,5", "3"] * 2, "1,5"),
        (["1,234.5", "12.5", "7"] * 2, "1,234.5"),
        (["3.2 ", "1.5", "2.5"] * 2, "3.2 "),
        (["1", "0", "n/a", "1", "0", "1"], "n/a"),
        ([1.5, 2.5, "n/a", 1.5, 2.5, 2.5], "n/a"),
        (["$5", "$6", "$7"] * 2, r"\$5"),
        (["5%", "6%", "7%"] * 2, "5%"),
        (["2020-01-01", "2020-01-02"] * 3, "2020-01-01"),
        (["1/2/2020", "3 Feb 2020"] * 3, "1/2/2020"),
        (["１８", "４８"] * 3, "１８"),
        (list("pqrstu"), "p"),
    ],
)
def test_text_that_is_no_factor_is_refused_unless_wrapped(cells, shown):
    data = DATA.assign(t=cells)
    for formula in ("y ~ t", "y ~ .", "y ~ fbm(t)", "t ~ x"):
        with pytest.raises(DataError, match=f"^t .*'{shown}'"):
            frame_of(formula, data)
    assert len(frame_of("y ~ factor(t)", data).variables["factor(t)"].levels) == len(set(cells))


def test_row_of_units_is_noticed_even_though_it_is_dropped():
    data = DATA.assign(t=["days", "1", "2", "1", "2", "1"], y=DATA["y"].mask(X == 1))
    with pytest.raises(DataError, match="numbers as text, such as 'days'"):
        frame_of("y ~ t", data)


def test_row_of_totals_is_noticed():
    data = pd.concat([DATA, DATA], ignore_index=True)
    data.loc["Total"] = data.sum()
    with pytest.warns(IpriorWarning, match="'Total', y is the sum"):
        frame_of("log(y) ~ x", data)


def test_wrong_separator_is_named():
    with pytest.raises(FormulaError, match="'y;x': read the file with the right sep="):
        frame_of("y ~ x", {"y;x": ["1;2", "3;4"]})


def test_wide_frame_is_copied_in_its_own_order():
    values = np.random.default_rng(0).integers(0, 9, size=(6, 40)).astype(float)
    expected = values.copy()
    data = pd.DataFrame(values, copy=False)
    data[7], data["y"] = data[7].astype("Int8"), Y
    source = Source.of(data)
    values[:] = 0
    assert_array_equal(matrix_of(frame_of("y ~ .", source)), expected)


def test_column_of_vectors_is_a_matrix():
    matrix = np.c_[X, Z]
    frame = frame_of("y ~ M", {"y": Y, "M": matrix})
    for new in (frame.data, pl.DataFrame({"M": matrix})):
        assert_array_equal(matrix_of(frame, new), matrix)


def test_measurements_with_units_are_refused_but_doses_are_labels():
    y = np.arange(60)
    with pytest.raises(DataError, match="numbers as text"):
        frame_of("y ~ t", {"y": y, "t": [f"{k % 30}.5 kg" for k in y]})
    assert frame_of("y ~ t", {"y": y, "t": ["5 mg", "10 mg"] * 30}).nobs == 60


def test_whole_numbers_as_text_are_labels():
    assert frame_of("y ~ g", DATA.assign(g=["308", "309"] * 3)).variables["g"].levels == (
        "308",
        "309",
    )


def test_lookalike_labels_are_kept_apart_with_a_warning():
    with pytest.warns(IpriorWarning, match="'a', 'A', 'a '"):
        frame = frame_of("y ~ g", DATA.assign(g=["a", "A", "a "] * 2))
    assert len(frame.variables["g"].levels) == 3


@pytest.mark.parametrize("name", ["Weight", " weight ", "wieght"])
def test_unknown_column_names_the_nearest(name):
    with pytest.raises(FormulaError, match=f"Did you mean '{name}'"):
        frame_of("y ~ log(weight)", DATA.rename(columns={"z": name}))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (None, "NoneType"),
        (np.eye(3), "dict of arrays"),
        (DATA.iloc[:0], "no rows"),
        (DATA.iloc[:1], "one row"),
        (DATA.assign(x=np.nan), "No row is complete"),
        (DATA.assign(x=[1, 2, np.inf, 4, 5, 6]), "x is infinite in row 2"),
        (DATA.assign(x=X * 1j), "Convert it"),
        (DATA.assign(x=[{}] * 6), "Convert it"),
        (DATA.assign(x="a"), "one level"),
        (DATA.rename(columns={"z": "x"}), "twice"),
        ({"y": Y, "x": sparse.eye(6)}, "toarray"),
        ({"y": Y, "x": X[:3]}, "same length"),
        ({"y": Y, "x": np.zeros((6, 2, 2))}, "shape"),
        ({"y": DATA["y"], "x": DATA["x"][::-1]}, "another order"),
    ],
)
def test_bad_data(data, message):
    with pytest.raises(DataError, match=message):
        frame_of("y ~ x", data)


def test_extras_drop_rows_and_stay_aligned_in_a_subset():
    source = Source.of(DATA).take([5, 4, 3, 0])
    extras = {"weights": [1, 2, 3, None, 5, 6], "by": "g", "order": "1 / z"}
    frame = model_frame(parse("y ~ x", source), source, extras=extras)
    assert_array_equal(frame.positions, [5, 4, 0])
    assert_array_equal(frame.extras["weights"].values[:, 0], [6, 5, 1])
    assert_array_equal(frame.extras["order"].values[:, 0], 1 / Z[[5, 4, 0]])
    assert_array_equal(frame.encode_extra("by", {"g": ["b", None, "new"]}).codes, [1, -1, -1])
    assert list(frame.data) == ["y", "x", "g", "z"]
    with pytest.raises(DataError, match="weights has 2 values"):
        frame_of("y ~ x", extras={"weights": [1, 2]})


@pytest.mark.parametrize("twin", ["cafe\u0301", "\uff43afé", "café\x01", "ca\tfé"])
def test_labels_that_only_look_alike_warn(twin):
    with pytest.warns(UserWarning, match="differ only"):
        frame_of("y ~ g", {"y": [1, 2, 3, 4], "g": ["café", twin, "tea", "tea"]})
