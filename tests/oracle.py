"""The I-prior model in dense algebra, sharing no code with the package. It never squares H."""

from dataclasses import dataclass, field
from functools import reduce

import numpy as np


@dataclass
class Covariate:
    kind: str
    x: np.ndarray
    options: dict = field(default_factory=dict)

    def matrix(self, new=None, **shape):
        """h(new, training rows), centred on the training rows."""
        options = self.options | shape
        new = self.x if new is None else np.asarray(new)
        if self.kind == "pearson":
            share = (self.x[:, None] == self.x).mean(axis=0)
            return (new[:, None] == self.x) / share - 1
        x, new = self.x.reshape(len(self.x), -1), new.reshape(len(new), -1)
        if options.get("standardize"):
            x, new = x / x.std(axis=0, ddof=1), new / x.std(axis=0, ddof=1)

        def raw(a):
            distance = np.linalg.norm(a[:, None] - x, axis=2)
            if self.kind == "linear":
                return a @ x.T
            if self.kind == "se":
                return np.exp(-(distance**2) / (2 * options["lengthscale"] ** 2))
            if self.kind == "polynomial":
                inner = (a - x.mean(axis=0)) @ (x - x.mean(axis=0)).T
                return (inner + options["offset"]) ** options.get("degree", 2)
            p = 2 * options.get("hurst", 0.5)
            own = np.linalg.norm(a, axis=1)[:, None] ** p + np.linalg.norm(x, axis=1) ** p
            return (own - distance**p) / 2

        if not options.get("center", True):
            return raw(new)
        shifted = raw(new) - raw(x).mean(axis=0)
        return shifted - shifted.mean(axis=1, keepdims=True)


def term_matrices(kernel_matrices, terms):
    return [reduce(np.multiply, [kernel_matrices[k] for k in term]) for term in terms]


def coefficients(lambdas, psi, terms, unit=None):
    """The coefficient of each term in H."""
    unit = psi**-0.5 if unit is None else unit
    return [np.prod([lambdas[k] for k in term]) / unit ** (2 * len(term) - 2) for term in terms]


class Dense:
    """y ~ N(alpha, H Psi H + inv(Psi)) with Psi = psi R'R; alpha is "gls", "mean" or a number."""

    def __init__(self, H, y, psi=None, alpha="gls", R=None):
        n = len(y)
        self.R = np.eye(n) if R is None else R
        self.H, self.y, self.rule = H, y, alpha
        # With psi=None, H stands for K = psi H, and psi is profiled out.
        self.k, self.U = np.linalg.eigh((psi or 1) * self.R @ H @ self.R.T)
        self.s = 1 / (1 + self.k**2)
        self.one, z = self.U.T @ self.R @ np.ones(n), self.U.T @ self.R @ y
        self.information = self.one @ (self.s * self.one)
        gls = self.one @ (self.s * z) / self.information
        self.alpha = {"gls": gls, "mean": y.mean()}.get(alpha, alpha)
        self.z = z - self.alpha * self.one
        squares = self.z @ (self.s * self.z)
        self.psi = psi or n / squares
        self.H = H if psi else H / self.psi
        self.loglik = np.linalg.slogdet(self.R)[1] - 0.5 * (
            np.log1p(self.k**2).sum() + self.psi * squares - n * np.log(self.psi / (2 * np.pi))
        )
        self.w = self.psi * self.R.T @ self.U @ (self.k * self.s * self.z)

    def slope(self, dK):
        """The derivative of the log-likelihood along a change dK in K, at fixed psi."""
        turned = self.U.T @ self.R @ dK @ self.R.T @ self.U
        e, v = self.s * self.z, self.k * self.s * self.z
        return self.psi * v @ turned @ e - (self.k * self.s) @ np.diag(turned)

    def predict(self, h, intercept=True):
        """Posterior mean and variance at rows whose kernel values, with lambda, are `h`."""
        k = self.psi * h @ self.R.T @ self.U
        left = intercept - k @ (self.k * self.s * self.one)
        variance = k**2 @ self.s + isinstance(self.rule, str) * left**2 / self.information
        return intercept * self.alpha + h @ self.w, variance / self.psi

    @property
    def smoother(self):
        n = len(self.y)
        S = np.linalg.solve(self.R, (self.U * self.s) @ self.U.T @ self.R)
        gls = self.R.T @ self.U @ (self.s * self.one) / self.information
        weights = {"gls": gls, "mean": np.full(n, 1 / n)}.get(self.rule, np.zeros(n))
        return np.eye(n) - S + np.outer(S.sum(axis=1), weights)
