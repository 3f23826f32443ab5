"""The best known optima of real data sets, reached with no tuning."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import iprior as ipr

FITS = json.loads((Path(__file__).parents[1] / "reference" / "iprior.json").read_text())["fits"]
mcycle = ipr.datasets.load("mcycle")


def fit_row(row, **options):
    return ipr.fit(row["formula"], ipr.datasets.load(row["data"]), **row["options"], **options)


@pytest.mark.parametrize("method", ["direct", "em"])
@pytest.mark.parametrize("row", FITS, ids=lambda row: f"{row['formula']} {row['options']}")
def test_best_known_optimum(row, method):
    if "se(" in row["formula"]:
        # The R package, whose figure this is, leaves this one kernel uncentred.
        assert fit_row(row, method=method).loglik > row["loglik"]
        row = row | {"formula": "accel ~ se(times, center=False)", "options": {"intercept": "mean"}}
    fit = fit_row(row, method=method)
    assert fit.converged
    assert fit.loglik == pytest.approx(row["loglik"], abs=0.01)
    assert fit.params["psi"] == pytest.approx(row["psi"], rel=5e-4)
    for shape in {"hurst", "lengthscale"} & set(row):
        assert fit.params.filter(like=f"{shape}[").item() == pytest.approx(row[shape], abs=6e-4)
    if method == "em":
        assert (np.diff(fit.trace) >= 0).all()
        assert fit.trace.iloc[-1] == pytest.approx(fit.loglik, abs=1e-8)


def test_every_figure_of_the_motorcycle_fit():
    row, fit = FITS[0], fit_row(FITS[0])
    found = {name: getattr(fit, name) for name in row if hasattr(fit, name) and name != "formula"}
    found |= {
        "intercept": fit.params["(Intercept)"],
        "intercept_se": fit.std_errors["(Intercept)"],
        "lambda_se": fit.std_errors["lambda[fbm(times)]"],
        "psi_se": fit.std_errors["psi"],
        "lr_chi2": fit.kernels["statistic"].item(),
    }
    assert {"sigma", "n_params", "aic", "bic", "edf", "rmse", "loo_rmse"} <= set(found)
    for name, value in found.items():
        assert value == pytest.approx(row[name], rel=2e-4), name
    assert fit.params["lambda[fbm(times)]"] == pytest.approx(93.66, abs=0.005)
    expected = row["predictions"]
    predicted = fit.predict({"times": expected["times"]}, interval="confidence")
    assert_allclose(predicted["fit"], expected["fit"], atol=6e-4)
    assert_allclose(predicted["se"], expected["se"], atol=6e-4)


def test_the_motorcycle_summary():
    text = " ".join(str(fit_row(FITS[0]).summary()).split())
    for piece in [
        "I-prior regression: accel ~ fbm(times)",
        "fbm(times) fBm, hurst 0.5 93.66 20.37 12.28 162.12",
        "Residual standard error: 22.38 on 133 observations, 13.28 effective degrees of freedom",
        "Log-likelihood: -622.91 (3 parameters), AIC: 1251.83, BIC: 1260.50",
        "RMSE: 21.32 (training), 23.37 (leave-one-out)",
        "Direct maximisation converged.",
    ]:
        assert piece in text


@pytest.mark.filterwarnings("ignore::iprior.IpriorWarning")
@pytest.mark.parametrize(
    ("kernel", "most"), [("linear(X)", 2.05), ("polynomial(X, degree=3)", 0.60), ("fbm(X)", 0.69)]
)
def test_tecator(kernel, most):
    tecator = ipr.datasets.load("tecator")
    X, fat = np.diff(tecator.loc[:, "a1":"a100"].to_numpy(), axis=1), tecator["fat"].to_numpy()
    fit = ipr.fit(f"fat ~ {kernel}", {"fat": fat[:172], "X": X[:172]})
    assert np.sqrt(np.mean((fit.predict({"X": X[172:]}) - fat[172:]) ** 2)) <= most
    assert fit.boundary == (kernel == "fbm(X)")
