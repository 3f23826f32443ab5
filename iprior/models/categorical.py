"""The I-prior fit that a user holds, for a binary or multi-class response."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from iprior.arrays import Array, Categorical
from iprior.categorical.estimate import CategoricalEstimate, estimate
from iprior.categorical.latent import Latent, Predictor
from iprior.categorical.response import Moments, Response
from iprior.categorical.scores import costs
from iprior.errors import OptionError, check_choice, warn
from iprior.estimation import effects, named
from iprior.estimation.attribution import Function
from iprior.estimation.estimate import Controls
from iprior.estimation.kernel_tests import RatioTest
from iprior.estimation.model import Model
from iprior.formula import Rows, Source, model_frame
from iprior.models import class_response, kernel_fit
from iprior.models.arguments import check_level, check_options, generator
from iprior.models.formula_fit import Loss, with_gaps
from iprior.models.kernel_design import KernelDesign
from iprior.models.specification import Specification
from iprior.report import categorical_summary as report
from iprior.report.table import Report

_BAND = ("fit", "se", "lower", "upper")
_GAUSSIAN_ONLY = {
    **dict.fromkeys(("sigma", "rmse", "loo_rmse"), "Use log_loss, brier or ipr.cross_validate."),
    **dict.fromkeys(("leverage", "whitened_residuals", "error_params"), "Use residuals."),
    "boundary": "Use separated.",
    "sample": 'Use predict(interval="confidence") for the posterior of the probabilities.',
}


class GaussianOnlyError(OptionError, AttributeError):
    """Something that only a fit with normal errors has."""


def fit_categorical(spec: Specification[Any], controls: Controls) -> "CategoricalFit":
    options = spec.options
    class_response.check_family_options(options)
    frame = model_frame(
        spec.formula, spec.source, missing=options["missing"], response="categorical"
    )
    intercept = kernel_fit.intercept_of(frame, options["intercept"])
    fixed = 0.0 if isinstance(intercept, str) else float(intercept)
    response, design = class_response.response_of(frame, options, fixed), KernelDesign.learn(frame)
    unit = options["interaction_unit"]
    model = Model(
        design.kernels, design.members, np.zeros(frame.nobs), intercept, unit, response.psi
    )
    if controls.start is not None:  # the intercepts are not searched
        given = controls.start.items()
        start = {k: v for k, v in given if not str(k).startswith(named.INTERCEPT)}
        controls = replace(controls, start=start)
    found = estimate(model, response, controls)
    fit = CategoricalFit(spec, frame, design, found, fixed)
    for caution in fit._cautions:
        warn(caution)
    kernel_fit.warn_of_search(fit.converged, found.settled)
    return fit


@dataclass(frozen=True, eq=False, repr=False)
class CategoricalFit(kernel_fit.KernelFit):
    """An I-prior model of two or more classes.

    Values by row are a Series for two classes, about the event, and otherwise a DataFrame with a
    column for each class.

    Examples
    --------
    >>> import iprior as ipr
    >>> fit = ipr.fit("type ~ glu", data=ipr.datasets.load("pima"), family="binomial")
    >>> fit.classes, round(fit.error_rate, 2)
    (['No', 'Yes'], 0.23)
    """

    _estimate: CategoricalEstimate
    _fixed_intercept: float

    @property
    def title(self) -> str:
        link = "probit" if self.spec.options["link"] == "probit" else "logistic"
        return f"I-prior {link if self._binary else 'multinomial'} regression"

    @property
    def classes(self) -> list[Any]:
        """The labels. Of two, the second is the event."""
        return list(class_response.classes_of(self.frame))

    @property
    def loglik(self) -> float:
        """The approximate marginal log-likelihood."""
        return self._estimate.loglik

    @property
    def n_params(self) -> int:
        return self._estimate.n_params

    @property
    def edf(self) -> float:
        return self._latent.posterior.edf

    @property
    def converged(self) -> bool:
        return self._estimate.converged and self._latent.posterior.converged

    @property
    def solver(self) -> str:
        """The solver used: "basis", or "lowrank" if a smooth kernel is approximated."""
        return "lowrank" if self._estimate.ranks else "basis"

    @cached_property
    def separated(self) -> bool:
        """Whether the linear predictor puts every observation in its own class."""
        links = self._latent.fitted @ self._response.contrasts.T
        if self._binary:
            offset = self._response.offset
            links = (links if offset is None else links + offset[:, None]) * [-1, 1]
        beaten = links < links.max(axis=1, keepdims=True) - 1e-6
        return bool(self._design.kernels) and bool((beaten == (self._response.counts == 0)).all())

    @property
    def log_loss(self) -> float:
        """Minus the mean log of the probability given to each observation's own class."""
        return self._training_losses["log_loss"].score()

    @property
    def brier(self) -> float:
        """The mean squared error of the probabilities; summed over the classes if more than two."""
        return self._training_losses["brier"].score()

    @property
    def error_rate(self) -> float:
        """The share of the observations that are not in their most probable class."""
        return self._training_losses["error_rate"].score()

    @property
    def caic(self) -> float:
        """The conditional AIC: the likelihood given `fitted`, on `edf` parameters."""
        response = self._response
        return float(
            2 * (self.log_loss * response.totals.sum() - response.log_orderings + self.edf)
        )

    @property
    def fitted(self) -> Any:
        """The posterior mean probabilities of the rows used."""
        return self._by_class(self.frame.rows, np.exp(self._fitted_logs), "fitted")

    @property
    def residuals(self) -> Any:
        """The observed shares less `fitted`."""
        residuals = self._response.observed - np.exp(self._fitted_logs)
        return self._by_class(self.frame.rows, residuals, "residual")

    @property
    def w(self) -> Any:
        """The posterior mean of w."""
        return self._by_class(self.frame.rows, self._latent.w @ self._response.contrasts.T, "w")

    def predict(
        self,
        new: Any = None,
        interval: str | None = None,
        level: float = 0.95,
        *,
        kind: str = "probability",
        **options: Any,
    ) -> Any:
        """Predict for each row of `new`, in its order and with its index.

        Parameters
        ----------
        new : data frame or dict, optional
            By default, the rows used. A row with a missing value gets NaN.
        interval : "confidence", optional
            Return the columns `fit`, `se`, `lower` and `upper`; with more than two classes, each
            of them holds a column for each class.
        level : float
            The interval's coverage.
        kind : "probability", "class" or "link"
            Posterior mean probabilities, the most probable class, or the linear predictor. Those
            of several classes sum to zero.
        **options
            `exclude` names kernels to leave out. `allow_new_levels` predicts an unseen level as
            one more like those seen.

        Examples
        --------
        >>> import iprior as ipr
        >>> fit = ipr.fit("type ~ glu", data=ipr.datasets.load("pima"), family="binomial")
        >>> fit.predict({"glu": [90, 180]}, interval="confidence").round(2)
            fit    se  lower  upper
        0  0.11  0.02   0.08   0.15
        1  0.82  0.03   0.74   0.88
        >>> fit.predict({"glu": [90, 180]}, kind="class").tolist()
        ['No', 'Yes']
        """
        check_options(options, ("new", "interval", "level", "kind", *self._predict_options))
        check_level(level)
        check_choice("kind", kind, ("probability", "class", "link"))
        if interval is not None:
            if kind == "class" or (isinstance(interval, str) and interval == "prediction"):
                raise OptionError(
                    'A class has no interval. Use interval="confidence" for its probability.'
                )
            check_choice("interval", interval, ("confidence",))
        rows = self.frame.rows if new is None else self._encode(Source.of(new), **options)
        response, at = self._response, self._moments(rows, **options)
        if kind == "link":
            fit, *band = at.links(response.contrasts, level)
        else:
            fit = np.exp(response.log_probabilities(at))
            band = list(response.bands(at, level)) if interval else []
        if interval is None:
            return (
                self._as_classes(rows, fit) if kind == "class" else self._by_class(rows, fit, "fit")
            )
        columns = zip(_BAND, [fit, *band], strict=True)
        return pd.concat({k: self._by_class(rows, values, k) for k, values in columns}, axis=1)

    def augment(self) -> pd.DataFrame:
        """Return the rows and columns used, with their probabilities and predicted classes.

        Examples
        --------
        >>> import iprior as ipr
        >>> fit = ipr.fit("type ~ glu", data=ipr.datasets.load("pima"), family="binomial")
        >>> list(fit.augment())
        ['type', 'glu', '.fitted', '.residual', '.class']
        """
        fitted = self.fitted
        if self._binary:
            added = [fitted, self.residuals]
        else:
            added = [column.rename(f"fitted[{label}]") for label, column in fitted.items()]
        return self._augmented([*added, self._as_classes(self.frame.rows, self._fitted_logs)])

    def simulate(self, n: int = 1, seed: Any = None) -> pd.DataFrame:
        """Return `n` sets of responses drawn from `fitted`: labels, or for counts the successes.

        Examples
        --------
        >>> import iprior as ipr
        >>> fit = ipr.fit("type ~ glu", data=ipr.datasets.load("pima"), family="binomial")
        >>> fit.simulate(3, seed=1).shape
        (532, 3)
        """
        names, rng, p = self._simulation_names(n), generator(seed), np.exp(self._fitted_logs)
        if isinstance(self.frame.response, Categorical):
            uniform, codes = rng.random((n, self.nobs)), np.zeros((n, self.nobs), dtype=int)
            for edge in p.cumsum(axis=1).T[:-1]:
                codes += uniform > edge
            values = pd.Index(self.classes).to_numpy()[codes]
        else:
            values = rng.binomial(self._response.trials.astype(np.int64), p[:, 1], (n, self.nobs))
        return pd.DataFrame(values.T, self.frame.index.copy(), names)

    def __getattr__(self, name: str) -> Any:
        if name in _GAUSSIAN_ONLY:
            raise GaussianOnlyError(f"A model of classes has no `{name}`. {_GAUSSIAN_ONLY[name]}")
        return object.__getattribute__(self, name)

    @cached_property
    def _summary(self) -> Report:
        slopes = [
            replace(found, names=[name + suffix for name in found.names])
            for suffix, curve in zip(self._suffixes, self._attributions(), strict=True)
            for found in [effects.slopes(curve, kernel_fit.MOST_SLOPES_SHOWN)]
        ]
        search = self._search("direct")
        record = report.CategoricalSummary(
            title=self.title,
            formula=self.formula,
            totals=self._totals,
            approximation=self._response.method,
            kernels=self._kernel_rows,
            slopes=effects.Effects.join(slopes),
            others=self._other_parameters,
            tie=self._estimate.tie_test(),
            search=replace(search, on_bound=[*self._estimate.capped, *search.on_bound]),
            cautions=self._cautions,
            figures=self.glance().iloc[0].to_dict() | {"n_dropped": self.frame.n_dropped},
        )
        return report.summarise(record)

    @property
    def _response(self) -> Response:
        return self._estimate.response

    @property
    def _latent(self) -> Latent:
        return self._estimate.latent

    @property
    def _binary(self) -> bool:
        return self._response.counts.shape[1] == 2

    @property
    def _totals(self) -> dict[Any, float]:
        return dict(zip(self.classes, self._response.totals, strict=True))

    @property
    def _cautions(self) -> list[str]:
        return report.cautions(self._totals, self.separated)

    def _functions(self, point: Array | None = None) -> list[Function]:
        latent = self._latent if point is None else self._estimate.latent_at(point)
        return [Predictor(latent, contrast) for contrast in self._response.contrasts]

    @property
    def _suffixes(self) -> list[str]:
        return [""] if self._binary else [f"[{label}]" for label in self.classes]

    def _joined(self, tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
        tables = list(tables)
        if self._binary:
            return tables[0]
        for label, each in zip(self.classes, tables, strict=True):
            each.insert(0, "class", label, allow_duplicates=True)
        return pd.concat(tables, ignore_index="fit" not in tables[0])

    @property
    def _term_edf(self) -> Array:
        return self._estimate.term_edf

    def _kernel_test(self, k: int) -> RatioTest:
        return self._estimate.kernel_test(k)

    @property
    def _psi(self) -> float:
        return self._response.psi

    @cached_property
    def _values(self) -> dict[str, float]:
        levels = [self._fixed_intercept] if self._fixed_intercept else self._latent.intercept[0]
        names = (named.INTERCEPT + suffix for suffix in self._suffixes)
        return dict(zip(names, map(float, levels), strict=False)) | self._estimate.values

    @cached_property
    def _covariance(self) -> Array:
        """The intercepts' is their posterior covariance, given the other parameters."""
        intercepts, rest = self._latent.intercept[1], self._estimate.covariances[0]
        found = np.full((len(self._values),) * 2, np.nan)
        found[: len(intercepts), : len(intercepts)] = intercepts
        found[len(found) - len(rest) :, len(found) - len(rest) :] = rest
        return found

    def _moments(self, rows: Rows, **options: Any) -> Moments:
        """Return the latent functions' moments, with the offset."""
        design, count = self._design, int(rows.complete.sum())
        used = self._used(options)
        inputs = design.inputs(rows, used)
        mean, covariance, third = self._latent.moments(inputs, count, used)
        terms_alone = partial(self._latent.mean, intercept=False)
        shift, doubt = design.population.added(inputs, count, used, terms_alone)
        covariance += doubt
        mean += shift + self._fixed_intercept + (0 if rows.offset is None else rows.offset[:, None])
        return Moments(mean, covariance, third)

    def _logs(self, rows: Rows, **options: Any) -> Array:
        return self._response.log_probabilities(self._moments(rows, **options))

    @cached_property
    def _fitted_logs(self) -> Array:
        return self._logs(self.frame.rows)

    def _by_class(self, rows: Rows, values: Array, name: str) -> Any:
        """Label a column for each class; of two, only the last is kept."""
        if self._binary:
            return with_gaps(rows, {name: values[:, -1]})[name]
        return with_gaps(rows, dict(zip(self.classes, values.T, strict=True)))

    def _as_classes(self, rows: Rows, probabilities: Array) -> pd.Series:
        codes = np.full(len(rows.index), -1)
        codes[rows.complete] = probabilities.argmax(axis=1)
        labels = pd.Categorical.from_codes(codes, pd.Index(self.classes))
        return pd.Series(labels, rows.index.copy(), name="class")

    def _predictions(self, rows: Rows, **options: Any) -> Any:
        return self._by_class(rows, np.exp(self._logs(rows, **options)), "fit")

    def _losses(self, rows: Rows, **options: Any) -> dict[str, Loss]:
        counts = class_response.counts_of(rows, self.frame.formula.response)
        return _losses(counts, self._logs(rows, **options))

    @cached_property
    def _training_losses(self) -> dict[str, Loss]:
        return _losses(self._response.counts, self._fitted_logs)

    def _accuracy(self) -> dict[str, float]:
        return {name: loss.score() for name, loss in self._training_losses.items()}

    @property
    def _strata(self) -> Array:
        """Classes are numbered as they first appear, so that their names cannot move a fold."""
        if isinstance(self.frame.response, Categorical):
            return pd.factorize(self.frame.response.codes)[0]
        return self._response.observed[:, 1]


def _losses(counts: Array, logs: Array) -> dict[str, Loss]:
    trials = counts.sum(axis=1)
    return {name: Loss(values, weights=trials) for name, values in costs(counts, logs).items()}
