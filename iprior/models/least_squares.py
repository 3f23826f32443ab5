"""`lm`: least squares, with weighted or correlated errors."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from iprior.arrays import Array
from iprior.errors import ConvergenceWarning, check_choice, warn
from iprior.estimation import error_structures
from iprior.estimation.error_model import ErrorEstimates
from iprior.formula import Rows, Source
from iprior.linear.least_squares import SANDWICHES, FTest, LeastSquares, least_squares
from iprior.models.design_fit import SolvedFit, model_arrays
from iprior.models.hypothesis import HypothesisTest, read_hypothesis
from iprior.models.specification import Specification, specify
from iprior.report.blocks import likelihood_line
from iprior.report.linear_summary import least_squares_summary
from iprior.report.table import Report


class Orthonormal(NamedTuple):
    """X = `columns` @ `from_original`, and the fit's coefficients are `to_original` @ `params`."""

    columns: pd.DataFrame
    params: pd.Series
    from_original: pd.DataFrame
    to_original: pd.DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class LinearFit(SolvedFit):
    """A least squares fit; see `lm`.

    Examples
    --------
    >>> import iprior as ipr
    >>> fit = ipr.lm("mpg ~ wt + I(2 * wt)", data=ipr.datasets.load("mtcars"))
    >>> fit.aliased, fit.df_residual, round(fit.r_squared, 3)
    (('I(2 * wt)',), 30, 0.753)
    """

    record: LeastSquares
    errors: ErrorEstimates | None

    _has_wald_tests: ClassVar[bool] = True

    @property
    def title(self) -> str:
        return "Linear model"

    @property
    def loglik(self) -> float:
        return self.record.loglik

    @property
    def n_params(self) -> int:
        return self.rank + 1 + self.record.n_error_params

    @property
    def edf(self) -> float:
        return float(self.rank)

    @property
    def converged(self) -> bool:
        return self.record.converged

    @property
    def sigma(self) -> float:
        return self.record.sigma

    @property
    def tic(self) -> float:
        """Takeuchi's criterion: AIC with trace(J inv(I)) in place of the parameter count."""
        return self.record.tic

    @property
    def rank(self) -> int:
        """The number of columns that are not aliased."""
        return self.record.solution.rank

    @property
    def aliased(self) -> tuple[str, ...]:
        """The columns that earlier ones determine. Their coefficients are NaN."""
        return tuple(self._names[j] for j in np.flatnonzero(self.record.solution.aliased))

    @property
    def df_residual(self) -> int:
        """`nobs` less `rank`."""
        return self.record.df_residual

    @property
    def rss(self) -> float:
        """The sum of squares of `whitened_residuals`."""
        return self.record.rss

    @property
    def r_squared(self) -> float:
        """The share explained of the variation about the mean, or zero without an intercept."""
        return self.record.r_squared

    @property
    def adj_r_squared(self) -> float:
        """`r_squared`, adjusted for the degrees of freedom."""
        return self.record.adj_r_squared

    @property
    def f_test(self) -> FTest:
        """The test of all slopes: its `statistic`, `df`, `df_residual` and `p_value`."""
        return self.record.overall_test()

    @property
    def t_values(self) -> pd.Series:
        """`params` over `std_errors`."""
        return pd.Series(self.record.t_tests()[0], list(self._names), name="statistic")

    @property
    def p_values(self) -> pd.Series:
        """The two-sided p-values of `t_values`."""
        return pd.Series(self.record.t_tests()[1], list(self._names), name="p_value")

    def summary(self) -> Report:
        defaults = {"weights": None, "cov": "classical", "method": "qr"}
        arguments = [f"formula = {self.formula}"] + [
            f"{name} = {value if isinstance(value, str) else '<array>'}"
            for name, default in defaults.items()
            if (value := self.spec.options[name]) is not None
            and not (isinstance(value, str) and value == default)
        ]
        return least_squares_summary(
            self.record,
            f"lm({', '.join(arguments)})",
            self._names,
            self.frame.n_dropped,
            self.errors,
            likelihood_line(self.loglik, self.n_params, self.aic, self.bic),
        )

    def test(self, hypothesis: Any, values: Any = None) -> HypothesisTest:
        """Test linear equations in the coefficients, jointly, by F.

        Parameters
        ----------
        hypothesis : str, list of str, or matrix
            Equations such as ``"a = b, 2 * c = 1"``; a term of the formula, for all of its
            coefficients being zero; or the matrix L of ``L @ params = values``.
        values : sequence, optional
            The right sides for a matrix. By default, zeros.

        Examples
        --------
        >>> import iprior as ipr
        >>> fit = ipr.lm("mpg ~ wt + factor(cyl)", data=ipr.datasets.load("mtcars"))
        >>> round(fit.test("wt = -3").p_value, 3), fit.test("factor(cyl)").df
        (0.787, 2)
        """
        return HypothesisTest.of(
            self.record, read_hypothesis(hypothesis, values, self._names, self._terms), self._names
        )

    def power(
        self,
        hypothesis: Any,
        effect: Any = None,
        *,
        values: Any = None,
        alpha: float = 0.05,
        nobs: int | None = None,
        sigma: float | None = None,
    ) -> float:
        """Return the chance that `test` rejects, from the non-central F distribution.

        Parameters
        ----------
        hypothesis, values
            As for `test`.
        effect : float or sequence, optional
            Each equation's true left side less its right side. By default, as estimated.
        alpha : float
            The test's level.
        nobs : int, optional
            The rows of a study whose design is in proportion to this one.
        sigma : float, optional
            The true error standard deviation. By default, as estimated.

        Examples
        --------
        >>> import iprior as ipr
        >>> fit = ipr.lm("mpg ~ wt", data=ipr.datasets.load("mtcars"))
        >>> round(fit.power("wt = 0", effect=1), 2), round(fit.power("wt = 0", 1, nobs=100), 2)
        (0.41, 0.88)
        """
        return self.test(hypothesis, values).power(effect, alpha=alpha, nobs=nobs, sigma=sigma)

    def influence(self) -> pd.DataFrame:
        """Return each row's diagnostics. Those that leave a row out are NaN at leverage 1.

        Examples
        --------
        >>> import iprior as ipr
        >>> ipr.lm("mpg ~ wt", data=ipr.datasets.load("mtcars")).influence().loc[[16]].round(2)
            leverage  standardised  studentised  cooks_distance  loo_error
        16      0.18          2.17         2.33            0.53       7.33
        """
        deletion = self.record.deletion
        columns = {
            "leverage": self.record.leverage,
            "standardised": deletion.standardised,
            "studentised": deletion.studentised,
            "cooks_distance": deletion.cooks_distance,
            "loo_error": deletion.error,
        }
        return pd.DataFrame(columns, self.frame.index.copy(), copy=True)

    def orthonormal(self) -> Orthonormal:
        """Return the same fit on orthonormal columns, built from the model's in their order.

        With weights or correlated errors, they are orthonormal under the errors' precision.

        Examples
        --------
        >>> import iprior as ipr
        >>> basis = ipr.lm("mpg ~ wt", data=ipr.datasets.load("mtcars")).orthonormal()
        >>> basis.params.round(2).tolist(), (basis.to_original @ basis.params).round(2).tolist()
        ([113.65, -29.12], [37.29, -5.34])
        """
        solution, scale = self.record.solution, self.record.scale
        names, new = list(self._names), [f"q{k + 1}" for k in range(self.rank)]
        A = solution.orthonormal_map() * scale
        back = solution.coordinates(np.eye(len(names))) / scale
        back[solution.aliased] = np.nan
        return Orthonormal(
            pd.DataFrame(self.record.basis() / scale, self.frame.index.copy(), new),
            pd.Series(A[:, solution.kept] @ solution.coefficients[solution.kept], new),
            pd.DataFrame(A, new, names),
            pd.DataFrame(back, names, new),
        )

    @cached_property
    def _terms(self) -> dict[str, Array]:
        """The columns of each term that are not aliased."""
        assign = np.where(self.record.solution.aliased, 0, self.design.assign)
        terms = enumerate(self.frame.formula.terms, start=1)
        return {":".join(term): np.flatnonzero(assign == k) for k, term in terms if k in assign}

    @property
    def _errors(self) -> ErrorEstimates | None:
        return self.errors

    @property
    def _estimates(self) -> Array:
        return self.record.solution.coefficients

    @property
    def _covariance(self) -> Array:
        return self.record.covariance

    @property
    def _df(self) -> float:
        return self.df_residual

    @property
    def _residuals(self) -> Array:
        return self.record.residuals

    @property
    def _leverage(self) -> Array:
        return self.record.leverage

    @property
    def _loo_errors(self) -> Array:
        return self.record.deletion.error

    def _error_variance(self, new: Source | None, rows: Rows, weights: Any) -> Array | float:
        """A t interval needs the unbiased variance, also where `sigma` is by maximum likelihood."""
        unbias = self.nobs / self.df_residual if self.record.n_error_params else 1.0
        return unbias * super()._error_variance(new, rows, weights)

    def _moments(self, rows: Rows, **options: Any) -> tuple[Array, Array]:
        X = self._estimable_matrix(rows)
        return self.record.solution.combine(X), self.record.std_errors(X)


def _estimate(spec: Specification[Any]) -> LinearFit:
    weights, errors, cov, method = (spec.options[k] for k in ("weights", "errors", "cov", "method"))
    check_choice("cov", cov, ("classical", *SANDWICHES))
    check_choice("method", method, ("qr", "coordinate"))
    frame, design, X, y = model_arrays(spec, error_structures.extras(weights, errors))
    model = error_structures.bind(frame, weights, errors)
    structure = None if model is None else model.structure
    record = least_squares(X, y, frame.formula.intercept, structure, cov, method)
    if not record.converged:
        warn(
            "The iteration did not converge. Use method='qr', or a simpler `errors`.",
            ConvergenceWarning,
        )
    estimates = None
    if model is not None and record.search is not None:
        estimates = ErrorEstimates(model, record.search.theta, record.search.covariance)
    return LinearFit(spec, frame, design, record, estimates)


def lm(
    formula: Any,
    data: Any,
    *,
    weights: Any = None,
    errors: error_structures.Errors | None = None,
    cov: str = "classical",
    method: str = "qr",
    missing: str = "drop",
    **unknown: Any,
) -> LinearFit:
    """Fit a linear model by least squares, as R's ``lm`` and nlme's ``gls`` do.

    The cost is O(n p^2) for n rows and p columns.

    Parameters
    ----------
    formula : str
        As in R. Factors get treatment contrasts.
    data : data frame or dict
    weights : str or array, optional
        Positive; a row's error variance is ``sigma ** 2 / weight``.
    errors : AR1, GroupVariance or KnownCovariance, optional
        Its parameters are estimated by maximum likelihood.
    cov : "classical", "HC0", "HC1", "HC2" or "HC3"
        The coefficients' covariance. The sandwiches allow each row its own variance.
    method : "qr" or "coordinate"
        A triangular factorisation, or coordinate descent.
    missing : "drop" or "raise"
        What to do with incomplete rows.

    Examples
    --------
    >>> import iprior as ipr
    >>> fit = ipr.lm("mpg ~ wt + hp", data=ipr.datasets.load("mtcars"))
    >>> fit.params.round(3).to_dict()
    {'(Intercept)': 37.227, 'wt': -3.878, 'hp': -0.032}
    """
    options = {"weights": weights, "errors": errors, "cov": cov, "method": method}
    spec = specify(_estimate, formula, data, **options, missing=missing)
    return spec.with_options(**unknown).fit()
