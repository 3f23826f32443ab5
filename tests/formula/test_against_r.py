"""Model matrices and bases against R's stored answers."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import iprior as ipr
from iprior.formula import Design
from tests.formula.support import frame_of, matrix_of

REFERENCE = Path(__file__).parents[1] / "reference"
R = json.loads((REFERENCE / "formulas.json").read_text())
MCYCLE = json.loads((REFERENCE / "classical.json").read_text())["mcycle"]


@pytest.mark.parametrize("case", R["cases"], ids=lambda case: case["formula"])
def test_model_matrix_is_rs(case):
    frame = frame_of(case["formula"], R["data"])
    design = Design.learn(frame)
    assert list(design.names) == case["names"]
    assert list(design.assign) == case["assign"]
    matrix = design.matrix(frame.rows)
    assert matrix.flags.f_contiguous
    assert_allclose(matrix, case["matrix"], rtol=1e-10, atol=1e-11)
    assert_allclose(frame.y, case["y"], rtol=1e-10)
    assert (frame.offset is None) == (case["offset"] is None)
    if case["offset"]:
        assert_allclose(frame.offset, case["offset"], rtol=1e-10)
    if case["new"]:
        assert_allclose(design.matrix(frame.encode(R["new"])), case["new"], rtol=1e-10, atol=1e-11)


@pytest.mark.parametrize(
    ("name", "basis"),
    [
        ("piecewise_constant", "step(times, 11)"),
        ("piecewise_linear", "piecewise(times, 11, 1)"),
        ("continuous_linear", "truncated(times, 11, 1)"),
        ("quadratic_plain", "truncated(times, 11, 2)"),
        ("cubic_plain", "truncated(times, 11, 3)"),
        ("cubic_poly", "poly(times, 3)"),
        ("bs_df10", "bs(times, df=10)"),
        ("ns_df10", "ns(times, df=10)"),
    ],
)
def test_motorcycle_bases_give_rs_coefficients(name, basis):
    frame = frame_of(f"accel ~ {basis}", ipr.datasets.load("mcycle"))
    design, expected = Design.learn(frame), MCYCLE["fits"][name]
    beta = np.linalg.lstsq(design.matrix(frame.rows), frame.y)[0]
    # The intercept of the discontinuous fits is zero but for rounding.
    assert_allclose(beta, expected["coefficients"], rtol=1e-7, atol=1e-11)
    new = design.matrix(frame.encode({"times": np.arange(0, 56, 5)}))
    assert_allclose(new @ beta, expected["predictions"], rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize(("n", "unit"), [(12, 1), (12, 0.1), (11, 1)])
def test_full_harmonic_basis_is_the_fourier_transform(n, unit):
    y = np.random.default_rng(n).normal(size=n)
    frame = frame_of(f"y ~ harmonic(t, {n // 2}, {n * unit})", {"y": y, "t": unit * np.arange(n)})
    waves, transform = matrix_of(frame), np.fft.rfft(y)[1:]
    assert waves.shape == (n, n - 1)
    assert_allclose(y @ waves, np.r_[transform.real, -transform.imag][: n - 1], atol=1e-12)
    assert Design.learn(frame).names[1].endswith(")cos1")
