import json
import math
from pathlib import Path

import numpy as np
import pytest

from iprior.report import numbers
from iprior.report.blocks import anova_table, coefficient_table, residual_quantiles
from iprior.report.table import Column, Line, Paragraph, Report, Table

R_CASES = json.loads((Path(__file__).parents[1] / "reference" / "formats.json").read_text())
MAGNITUDES = [(-1) ** power * 1.23456789 * 10.0**power for power in range(-12, 13)]


def stripped(lines):
    return [line.rstrip() for line in lines]


def test_columns_are_formatted_as_r_does():
    for case in R_CASES["format"]:
        assert numbers.together(case["x"], case["digits"]) == case["text"], case


def test_p_values_are_formatted_as_r_does():
    for case in R_CASES["pval"]:
        assert numbers.p_values(case["x"], case["digits"]) == case["text"], case


def test_coefficient_tables_print_as_r_does():
    for case in R_CASES["coefficients"]:
        table = coefficient_table("abc", *np.array(case["x"]).T, title="")
        assert str(Report(table)).split("\n") == stripped(case["text"])


def test_residual_quantiles_print_as_r_does():
    for case in R_CASES["residuals"]:
        table = residual_quantiles(np.array(case["x"]), title="")
        assert str(Report(table)).split("\n") == stripped(case["text"])


def test_anova_prints_as_r_does():
    columns = {
        "Df": [1, 4, 4, 25],
        "Sum Sq": [93771.541, 11840.857, 4042.904, 2710.991],
        "Mean Sq": [93771.541, 2960.214, 1010.726, 108.4396],
        "F value": [864.73481, 27.29827, 9.32063, math.nan],
        "Pr(>F)": [6.6e-21, 8.428e-09, 9.402e-05, math.nan],
    }
    table = anova_table(["age", "tree", "age:tree", "Residuals"], columns)
    assert str(Report(table)).split("\n")[:6] == [
        "          Df Sum Sq Mean Sq  F value    Pr(>F)",
        "age        1  93772   93772 864.7348 < 2.2e-16 ***",
        "tree       4  11841    2960  27.2983 8.428e-09 ***",
        "age:tree   4   4043    1011   9.3206 9.402e-05 ***",
        "Residuals 25   2711     108",
        "---",
    ]


@pytest.mark.parametrize("style", [Column.significant, Column.together])
def test_every_magnitude_keeps_its_digits_and_lines_up(style):
    lines = str(Report(Table([style("x", MAGNITUDES)]))).split("\n")[1:]
    np.testing.assert_allclose([float(line) for line in lines], MAGNITUDES, rtol=5e-4)
    assert len({line.index(".") if "." in line else len(line) for line in lines}) == 1


def test_estimates_of_unlike_sizes_keep_their_digits():
    rng = np.random.default_rng(1)
    for _ in range(200):
        values = rng.normal(size=4) * 10.0 ** rng.integers(-12, 13, size=4)
        shown = [float(cell) for cell in numbers.estimates(values)]
        np.testing.assert_allclose(shown, values, rtol=1e-3)


def test_only_zero_prints_as_zero():
    for value in MAGNITUDES:
        cells = [
            numbers.fixed(value, 2),
            numbers.shortest(value),
            numbers.rounded_together([value, 1.5], 3, 4)[0],
            numbers.on_one_scale([value, 1.5], 4)[0],
        ]
        assert all(float(cell) != 0 for cell in cells), cells
    assert numbers.together([0, -0.0, 1.2345]) == ["0", "0", "1.234"]


def test_values_that_are_not_finite_are_spelled():
    values = [math.nan, math.inf, -math.inf]
    assert Column.significant("", values).cells == ("", "Inf", "-Inf")
    assert numbers.estimates(values) == ["NA", "Inf", "-Inf"]


def test_a_line_formats_its_values_and_takes_text_literally():
    line = Line("{} {} {:.2f} {:p} {}", 123456, 12345.678, 2.0, 1e-30, "{y}")
    assert str(Report(Paragraph(line, None, "{x}"))) == "123456 12350 2.00 < 2.2e-16 {y}\n{x}"
