"""Random awkward models, and a many-start dense search to hold the default fit against."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from tests.oracle import Covariate, Dense, term_matrices


@dataclass
class RandomModel:
    formula: str
    data: pd.DataFrame
    covariates: list
    terms: list


def random_model(seed):
    """One to five kernels on unbalanced, correlated columns with scales from 1e-6 to 1e6."""
    rng = np.random.default_rng(seed)
    n, count = rng.integers(25, 80), rng.integers(1, 6)
    common, pull = rng.normal(size=n), rng.uniform(0, 0.95)
    data, labels, covariates, effects = {}, [], [], []
    for k in range(count):
        latent = pull * common + np.sqrt(1 - pull**2) * rng.normal(size=n)
        kind = rng.choice(["linear", "pearson", "fbm"], p=[0.45, 0.3, 0.25])
        if kind == "pearson":
            cuts = np.quantile(latent, np.sort(rng.uniform(0.05, 0.95, rng.integers(1, 7))))
            x = np.searchsorted(cuts, latent)
            data[f"x{k}"], effect = [f"level{code}" for code in x], rng.normal(size=8)[x]
        else:
            latent = np.round(latent, rng.choice([1, 8]))
            x = data[f"x{k}"] = (latent + rng.normal(0, 3)) * 10 ** rng.uniform(-6, 6)
            effect = latent if kind == "linear" else np.sin(rng.uniform(0.5, 3) * latent)
        labels.append(f"fbm(x{k})" if kind == "fbm" else f"x{k}")
        covariates.append(Covariate(kind, x))
        effects.append(effect)
    terms = [(k,) for k in range(count)]
    if rng.random() < 0.6:
        terms += [pair for pair in combinations(range(count), 2) if rng.random() < 1.5 / count]
        triples = combinations(range(count), 3)
        terms += [t for t in triples if set(combinations(t, 2)) <= set(terms)]
    y = rng.normal(size=n)
    for term in terms:
        strength = rng.choice([0, 1], p=[0.25, 0.75]) * 10 ** rng.uniform(-1, 0.7)
        y += strength * rng.choice([-1, 1]) * np.prod([effects[k] for k in term], axis=0)
    data["y"] = (y + rng.normal(0, 10)) * 10 ** rng.uniform(-6, 6)
    formula = "y ~ " + " + ".join(":".join(labels[k] for k in term) for term in terms)
    return RandomModel(formula, pd.DataFrame(data), covariates, terms)


def dense_search(model, starts=100):
    """Return the highest interior maximum that L-BFGS finds from random signs and sizes."""
    y, rng = model.data["y"].to_numpy(), np.random.default_rng(0)
    kernels = [covariate.matrix() for covariate in model.covariates]
    matrices = term_matrices([H / np.linalg.norm(H, 2) for H in kernels], model.terms)

    def fit(u):
        c = [np.prod(0.1 * np.sinh(u[list(term)])) for term in model.terms]
        return Dense(np.tensordot(c, matrices, 1), y - y.mean())

    def cost(u):
        dense, kappa, gradient = fit(u), 0.1 * np.sinh(u), np.zeros(len(u))
        for term, H in zip(model.terms, matrices, strict=True):
            slope = dense.slope(H)
            for k in term:
                gradient[k] += slope * np.prod([kappa[j] for j in term if j != k])
        return -dense.loglik, -gradient * 0.1 * np.cosh(u)

    best = -np.inf
    for _ in range(starts):
        start = rng.uniform(-10, 10, len(kernels))
        found = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=[(-18, 18)] * len(start))
        if -found.fun > best and np.abs(found.x).max() < 17.9 and np.abs(found.jac).max() < 0.05:
            dense = fit(found.x)
            if len(y) - np.trace(dense.smoother) > 0.1 and np.abs(dense.k).max() < 1e10:
                best = dense.loglik
    return best
