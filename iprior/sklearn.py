"""I-prior models as scikit-learn estimators. Needs the ``sklearn`` extra."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import narwhals as nw
import numpy as np
import pandas as pd

from iprior.arrays import Array
from iprior.errors import DataError, OptionError, check_choice, import_extra
from iprior.models import entry

if TYPE_CHECKING:
    from sklearn import base
    from sklearn.utils import multiclass, validation
else:
    base = import_extra("sklearn.base", "sklearn")
    multiclass = import_extra("sklearn.utils.multiclass", "sklearn")
    validation = import_extra("sklearn.utils.validation", "sklearn")


class _IPriorEstimator(base.BaseEstimator):
    """Turns X into data for `ipr.fit`. A subclass prepares y, and names its own options."""

    formula: str | None
    kernel: str
    kernel_params: Mapping[str, Any] | None

    def _right_side(self) -> str:
        if self.formula is not None:
            if not isinstance(self.formula, str) or "~" in self.formula.strip()[1:]:
                raise OptionError(
                    f"formula={self.formula!r} is not allowed. Give the right side alone, such as "
                    "'fbm(age) + sex': the response is y."
                )
            if self.kernel != "linear" or self.kernel_params:
                raise OptionError("Give `formula` or `kernel`, not both: a formula names kernels.")
            return self.formula.strip().removeprefix("~")
        check_choice("kernel", self.kernel, ("linear", "fbm", "se", "polynomial"))
        if not isinstance(self.kernel_params, Mapping | None):
            raise OptionError("kernel_params must be a dict, such as {'hurst': 0.7}.")
        settings = (self.kernel_params or {}).items()
        written = (f"{name}={np.asarray(value).tolist()!r}" for name, value in settings)
        return f"{self.kernel}({', '.join(['X', *written])})"

    def _columns(self, X: Any, *, reset: bool) -> dict[str, Any]:
        """A formula reads a data frame's own columns, labels included; all else is a matrix."""
        frame = nw.from_native(X, eager_only=True, pass_through=True)
        named = isinstance(frame, nw.DataFrame) and all(isinstance(c, str) for c in frame.columns)
        if self.formula is not None and named:
            validation.validate_data(self, X, reset=reset, skip_check_array=True)
            return {name: frame[name].to_native() for name in frame.columns}
        least = 2 if reset else 1
        X = validation.validate_data(self, X, reset=reset, dtype=float, ensure_min_samples=least)
        if self.formula is None:
            return {"X": X}
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(X.shape[1])])
        return dict(zip(names, X.T, strict=True))

    def _fit(self, X: Any, y: Any, **options: Any) -> Self:
        right_side = self._right_side()
        columns = self._columns(X, reset=True)
        validation.check_consistent_length(next(iter(columns.values())), y)
        response = "y"
        while response in columns:
            response += "_"
        data = {**columns, response: y}
        self.fit_ = entry.fit(f"{response} ~ {right_side}", data, missing="raise", **options)
        return self

    def _predict(self, X: Any, **options: Any) -> Any:
        validation.check_is_fitted(self)
        predicted = self.fit_.predict(
            self._columns(X, reset=False), allow_new_levels=self.allow_new_levels, **options
        )
        first = predicted if predicted.ndim == 1 else predicted.iloc[:, 0]
        if first.isna().any():
            raise DataError("X has missing values (NaN). Impute them, or drop those rows.")
        return predicted


class IPriorRegressor(base.RegressorMixin, _IPriorEstimator):
    """I-prior regression.

    Parameters
    ----------
    formula : str, optional
        A right side, such as ``"fbm(age) * sex"``. It reads a data frame's columns by name, and an
        array's as ``x0``, ``x1`` and so on.
    kernel : "linear", "fbm", "se" or "polynomial"
        Without a formula, the one kernel on all the columns.
    kernel_params : dict, optional
        That kernel's options, such as ``{"hurst": "estimate", "standardize": True}``.
    allow_new_levels : bool
        Whether to predict an unseen level as the average of those seen, or to refuse it.
    method, intercept, interaction_unit, solver
        As in `ipr.fit`.

    Attributes
    ----------
    fit_ : what `ipr.fit` returned, with its `summary` and intervals.

    Examples
    --------
    >>> import iprior as ipr
    >>> from iprior.sklearn import IPriorRegressor
    >>> mcycle = ipr.datasets.load("mcycle")
    >>> model = IPriorRegressor(kernel="fbm").fit(mcycle[["times"]], mcycle["accel"])
    >>> round(model.fit_.loglik, 2)
    -622.91
    """

    def __init__(
        self,
        formula: str | None = None,
        *,
        kernel: str = "linear",
        kernel_params: Mapping[str, Any] | None = None,
        allow_new_levels: bool = False,
        method: str = "direct",
        intercept: str | float = "gls",
        interaction_unit: str | float = "sigma",
        solver: str = "auto",
    ) -> None:
        self.formula = formula
        self.kernel = kernel
        self.kernel_params = kernel_params
        self.allow_new_levels = allow_new_levels
        self.method = method
        self.intercept = intercept
        self.interaction_unit = interaction_unit
        self.solver = solver

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to the rows of `X`, shape (n, p), and the numbers `y`, shape (n,)."""
        y = validation.validate_data(self, y=y, y_numeric=True)
        names = ("method", "intercept", "interaction_unit", "solver")
        return self._fit(X, y, **{name: getattr(self, name) for name in names})

    def predict(self, X: Any, return_std: bool = False) -> Array | tuple[Array, Array]:
        """Return the posterior mean at each row, and with `return_std` its standard deviation."""
        if not return_std:
            return self._predict(X).to_numpy(copy=True)
        band = self._predict(X, interval="confidence")
        return band["fit"].to_numpy(copy=True), band["se"].to_numpy(copy=True)


class IPriorClassifier(base.ClassifierMixin, _IPriorEstimator):
    """I-prior classification, of two classes or more.

    Parameters
    ----------
    formula, kernel, kernel_params, allow_new_levels
        As in `IPriorRegressor`.
    link : "logit" or "probit"
        "probit" is for two classes only.
    interaction_unit, solver
        As in `ipr.fit`.

    Attributes
    ----------
    classes_ : array
    fit_ : what `ipr.fit` returned, with its `summary` and intervals.

    Examples
    --------
    >>> import iprior as ipr
    >>> from iprior.sklearn import IPriorClassifier
    >>> iris = ipr.datasets.load("iris")
    >>> X, y = iris.drop(columns="Species"), iris["Species"]
    >>> round(IPriorClassifier().fit(X, y).score(X, y), 2)
    0.99
    """

    def __init__(
        self,
        formula: str | None = None,
        *,
        kernel: str = "linear",
        kernel_params: Mapping[str, Any] | None = None,
        allow_new_levels: bool = False,
        link: str = "logit",
        interaction_unit: str | float = "sigma",
        solver: str = "auto",
    ) -> None:
        self.formula = formula
        self.kernel = kernel
        self.kernel_params = kernel_params
        self.allow_new_levels = allow_new_levels
        self.link = link
        self.interaction_unit = interaction_unit
        self.solver = solver

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to the rows of `X`, shape (n, p), and the labels `y`, shape (n,)."""
        y = validation.validate_data(self, y=y)
        multiclass.check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) == 1:
            raise DataError("y has only one class. Give rows of at least two.")
        family = "binomial" if len(self.classes_) == 2 else "multinomial"
        labels = pd.Categorical.from_codes(codes, pd.Index(self.classes_.tolist()))
        names = ("link", "interaction_unit", "solver")
        return self._fit(X, labels, family=family, **{name: getattr(self, name) for name in names})

    def predict_proba(self, X: Any) -> Array:
        """Return the posterior mean probabilities, a column for each of `classes_`."""
        p = self._predict(X).to_numpy(copy=True)
        return np.column_stack([1 - p, p]) if p.ndim == 1 else p

    def predict(self, X: Any) -> Array:
        """Return the most probable class of each row."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]
