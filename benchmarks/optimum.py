"""How often a 100-start dense search beats the default fit, on 200 fresh random models."""

import warnings

import numpy as np

import iprior as ipr
from tests.random_models import dense_search, random_model

MODELS = 200


def main() -> None:
    first = int(np.random.default_rng().integers(10**6, 10**9))
    gaps = {"direct": [], "em": []}
    for seed in range(first, first + MODELS):
        model = random_model(seed)
        best = dense_search(model)
        for method, found in gaps.items():
            with warnings.catch_warnings(action="ignore"):
                fit = ipr.fit(model.formula, model.data, method=method)
            found.append(best - fit.loglik)
            if not found[-1] <= 0.01 or not fit.converged:
                print(
                    f"seed {seed}, {method}: short by {found[-1]:.3f}; {model.formula}", flush=True
                )
    for method, found in gaps.items():
        print(
            f"{method}: beaten by over 0.01 in {np.sum(np.greater(found, 0.01))} of {MODELS} "
            f"models, at worst by {np.nanmax(found):.2g}; higher in {np.sum(np.less(found, -0.01))}"
        )
