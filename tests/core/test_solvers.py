"""One contract for every solver: at any parameters it agrees with the dense oracle."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from iprior.arrays import Categorical, Numeric
from iprior.estimation.curve import Curve
from iprior.estimation.ladder import Ladder
from iprior.estimation.likelihood import Likelihood, Solvers
from iprior.estimation.model import Model
from iprior.estimation.parameters import ParameterMap
from iprior.estimation.whitening import Serial, Structure
from iprior.kernels.catalog import make_kernel
from iprior.solvers import projection
from iprior.solvers.updated import UpdatedSolver
from tests.oracle import Covariate, Dense, term_matrices

N = 90
rng = np.random.default_rng(11)
X, Z, WIDE = rng.uniform(0, 3, N), rng.normal(1, 1, N), rng.normal(size=(N, 120))
TIED = np.round(X * 3) / 3
CLOSE = X.copy()
CLOSE[:30] = np.repeat(CLOSE[:10], 3) + np.tile([0, 1e-14, 0], 10)
UNEQUAL = np.repeat(np.arange(9), [1, 1, 2, 3, 5, 8, 10, 20, 40])
EQUAL, TIMES = np.repeat(np.arange(9), 10), np.tile(np.arange(10.0), 9)
SMALL = rng.integers(0, 3, N)
Y = np.sin(2 * X) + Z + rng.normal(size=N) + 5

C = Covariate
G = C("pearson", UNEQUAL)
CROSS = [(0,), (1,), (0, 1)]
MODELS = {
    "brownian": ([C("fbm", X)], [(0,)], ["brownian", "diagonal", "basis"]),
    "ties and tiny gaps": ([C("fbm", CLOSE)], [(0,)], ["brownian", "diagonal"]),
    "two values": ([C("fbm", SMALL % 2 * 1.0)], [(0,)], ["brownian", "diagonal"]),
    "uncentred": ([C("fbm", X, {"center": False, "hurst": 0.7})], [(0,)], ["diagonal", "basis"]),
    "surface": ([C("fbm", np.c_[X, Z], {"standardize": True})], [(0,)], ["diagonal"]),
    "hurst": ([C("fbm", X, {"hurst": "estimate"}), C("linear", Z)], CROSS, ["basis"]),
    "se": ([C("se", np.c_[X, Z])], [(0,)], ["diagonal"]),
    "monomials": ([C("polynomial", np.c_[X, Z], {"degree": 3})], [(0,)], ["diagonal"]),
    "raw monomials": ([C("polynomial", X, {"center": False}), G], CROSS, ["basis", "grouped"]),
    "wide polynomial": ([C("polynomial", WIDE[:, :20])], [(0,)], ["diagonal"]),
    "wide linear": ([C("linear", WIDE), C("linear", Z, {"center": False})], CROSS, ["basis"]),
    "factor": ([G], [(0,)], ["diagonal", "grouped"]),
    "slopes": ([C("linear", Z), G], CROSS, ["basis", "grouped"]),
    "balanced": ([C("fbm", TIMES), C("pearson", EQUAL)], CROSS, ["diagonal", "basis", "grouped"]),
    "curves": ([C("fbm", X), G], CROSS, ["basis", "grouped"]),
    "tied curves": ([C("fbm", TIED, {"hurst": "estimate"}), G], CROSS, ["basis", "grouped"]),
    "two smooths": ([C("fbm", X), C("se", Z)], CROSS, ["basis"]),
    "a smooth and narrow terms": (
        [C("linear", Z), C("pearson", SMALL), C("fbm", CLOSE)],
        [(0,), (1,), (2,), (0, 1)],
        ["basis"],
    ),
    "a smooth and its own line": ([C("fbm", X), C("linear", X)], [(0,), (1,)], ["basis"]),
    "covariates and a small factor": (
        [C("linear", Z), G, C("linear", X), C("pearson", SMALL)],
        [*CROSS, (2,), (3,), (1, 2), (0, 3)],
        ["basis", "grouped"],
    ),
    "nested": (
        [C("fbm", TIED), G, C("pearson", UNEQUAL % 2)],
        [*CROSS, (2,), (0, 2), (1, 2), (0, 1, 2)],
        ["basis", "grouped"],
    ),
}
CASES = [(name, solver) for name, (_, _, solvers) in MODELS.items() for solver in solvers]
SHAPE_NAMES = {"fbm": "hurst", "se": "lengthscale", "polynomial": "offset"}


def variable(covariate, x):
    if covariate.kind == "pearson":
        return Categorical(x, tuple(range(covariate.x.max() + 1)))
    x = x.reshape(len(x), -1)
    return Numeric(x, tuple(map(str, range(x.shape[1]))))


def error_structure(kind):
    weights = np.random.default_rng(2).uniform(0.3, 3, N)
    if kind == "serial":
        rows = np.flatnonzero(np.diff(UNEQUAL) == 0) + 1
        return Serial(weights, UNEQUAL, rows, rows - 1, np.ones(len(rows)), None)
    return Structure(weights) if kind == "weights" else None


class Case:
    def __init__(self, name, solver, errors=None, intercept="gls", seed=0):
        self.covariates, self.terms, _ = MODELS[name]
        kernels = tuple(
            make_kernel(str(k), variable(c, c.x), c.kind, c.options)
            for k, c in enumerate(self.covariates)
        )
        model = Model(kernels, tuple(self.terms), Y, intercept, errors=error_structure(errors))
        self.parameters = ParameterMap(model)
        route = Ladder(self.parameters, solver).route()
        self.likelihood = Likelihood(Solvers(self.parameters, route.reduce))
        draw = np.random.default_rng(seed)
        self.point = draw.uniform(-0.8, 0.8, self.parameters.size)
        self.point[list(self.parameters.shapes.values())] **= 2
        signs = draw.choice([-1, 1], len(kernels))
        self.point[: len(kernels)] = signs * draw.uniform(
            3, 11 / len(self.terms[-1]) ** 0.7, len(kernels)
        )
        self.curve = Curve(self.likelihood, self.point)
        assert self.likelihood.solvers.at(self.point).name == solver

    def matrices(self, point, new=None):
        shapes = self.parameters.shape_values(point)
        each = []
        for k, c in enumerate(self.covariates):
            shape = {SHAPE_NAMES[c.kind]: shapes[k]} if c.kind in SHAPE_NAMES else {}
            each.append(c.matrix(None if new is None else new[k], **shape))
        return np.array(term_matrices(each, self.terms))

    def K(self, point):
        return np.tensordot(
            self.parameters.coefficients(point[None])[0][0], self.matrices(point), 1
        )

    def oracle(self, point):
        model = self.parameters.model
        R = model.errors and model.errors.whitening(point[self.parameters.errors]).matrix.toarray()
        return Dense(self.K(point), Y, alpha=model.intercept, R=R)


def close(found, expected, tolerance=1e-8):
    assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def check(case):
    point, curve, oracle = case.point, case.curve, case.oracle(case.point)
    close(curve.at.value[0], oracle.loglik)
    close([curve.alpha, curve.psi], [oracle.alpha, oracle.psi])
    matrices = case.matrices(point)
    by_term = case.likelihood.term_slopes(curve.at)[0][0]
    close(by_term * curve.c, [oracle.slope(H) for H in matrices] * curve.c)
    close(curve.fitted, oracle.predict(oracle.H)[0])
    close(curve.w, oracle.w, 1e-8 * max(1, np.abs(oracle.k).max() / 100))
    close(curve.edf, np.trace(oracle.smoother))
    close(curve.leverage, np.diag(oracle.smoother))
    unexplained = oracle.R.T @ oracle.R @ (np.eye(N) - oracle.smoother)
    if oracle.rule == "gls":
        lowered = unexplained @ Y / np.diag(unexplained)  # as deleting each row does to its y
        close(curve.loo_errors, Y - oracle.smoother @ Y + np.diag(oracle.smoother) * lowered, 1e-6)

    draw = np.random.default_rng(5)
    new = [
        draw.choice(c.x, 12) if c.kind == "pearson" else 1.4 * draw.permutation(c.x)[:12] - 0.3
        for c in case.covariates
    ]
    kernels = case.parameters.model.kernels
    inputs = {k: kernels[k].prepare(variable(c, new[k])) for k, c in enumerate(case.covariates)}
    for used, intercept in [(curve.every_term, True), (np.arange(len(curve.c)) == 0, False)]:
        h = np.tensordot(curve.c * used / oracle.psi, case.matrices(point, new), 1)
        mean, variance = curve.moments(inputs, 12, used, intercept)
        close(mean, oracle.predict(h, intercept)[0])
        close(variance, oracle.predict(h, intercept)[1])


@pytest.mark.parametrize(("name", "solver"), CASES)
@pytest.mark.parametrize("seed", [0, 1])
def test_agrees_with_the_oracle(name, solver, seed):
    check(Case(name, solver, seed=seed, intercept=["gls", "mean"][seed]))


@pytest.mark.parametrize(("name", "solver"), CASES)
def test_fixed_intercept(name, solver):
    check(Case(name, solver, intercept=1.5))


@pytest.mark.parametrize("errors", ["weights", "serial"])
@pytest.mark.parametrize(
    "name", ["hurst", "slopes", "curves", "tied curves", "nested", "a smooth and narrow terms"]
)
def test_error_structures(name, errors):
    for solver in MODELS[name][2]:
        check(Case(name, solver, errors))


@pytest.mark.parametrize("errors", [None, "serial"])
@pytest.mark.parametrize("name", ["slopes", "covariates and a small factor"])
def test_cross_products_in_chunks(name, errors, monkeypatch):
    monkeypatch.setattr(projection, "QR_WORK", 0)
    monkeypatch.setattr("iprior.kernels.blocks.CHUNK_ENTRIES", 300)
    for solver in ("basis", "grouped"):
        check(Case(name, solver, errors))


@pytest.mark.parametrize(("name", "solver"), CASES)
def test_gradient_in_every_coordinate(name, solver):
    case = Case(name, solver)
    oracle, point = case.oracle(case.point), case.point
    expected = []
    for step in 1e-3 * np.eye(len(point)):
        near, far = (case.K(point + m * step) - case.K(point - m * step) for m in (1, 2))
        expected.append(oracle.slope((8 * near - far) / 12e-3))
    close(case.likelihood.slopes(point[None], True).gradient[0], expected)


@pytest.mark.parametrize(("name", "solver"), CASES)
def test_second_moments_for_em(name, solver):
    case = Case(name, solver)
    oracle, matrices = case.oracle(case.point), case.matrices(case.point)
    roots = (matrices @ (oracle.U * np.sqrt(oracle.s))).reshape(len(matrices), -1)
    images = matrices @ oracle.w / oracle.psi
    found = case.likelihood.solvers.at(case.point).second_moments(
        case.curve.c, case.curve.at.alpha[0]
    )
    scale = np.outer(case.curve.c, case.curve.c)
    close(found[0] * scale, roots @ roots.T * scale, 1e-7)
    close(found[1] * scale, images @ images.T * scale, 1e-7)


@pytest.mark.parametrize(
    ("name", "solver"), [("brownian", "brownian"), ("curves", "basis"), ("nested", "grouped")]
)
def test_posterior_draws_have_the_posterior_covariance(name, solver):
    case = Case(name, solver)
    oracle, inputs = case.oracle(case.point), case.parameters.model.problem().inputs
    draws = case.curve.draws(inputs, N, np.random.default_rng(0), 8000)
    covariance = oracle.smoother / oracle.psi
    deviation = np.sqrt(np.diag(covariance))
    assert np.abs((np.cov(draws) - covariance) / np.outer(deviation, deviation)).max() < 0.07
    assert np.abs((draws.mean(axis=1) - case.curve.fitted) / deviation).max() < 0.05


def test_one_wide_term_is_diagonalised():
    case = Case("a smooth and narrow terms", "basis")
    assert isinstance(case.likelihood.solvers.at(case.point), UpdatedSolver)
