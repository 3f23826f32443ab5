"""What the classical fits share: coefficients on the columns of R's model matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from iprior.arrays import Array
from iprior.errors import warn
from iprior.formula import Design, ModelFrame, Rows, model_frame
from iprior.models.base import Fit
from iprior.models.specification import Specification


@dataclass(frozen=True, eq=False, repr=False)
class DesignFit(Fit):
    design: Design

    @property
    def _names(self) -> tuple[str, ...]:
        return self.design.names

    @property
    def _heading(self) -> str:
        return f"{self.title}: {self.formula}"


@dataclass(frozen=True, eq=False, repr=False)
class SolvedFit(DesignFit):
    """A fit whose `record` has a `solution`, in which columns may be aliased."""

    record: Any

    def _mean(self, rows: Rows, **options: Any) -> Array:
        return self.record.solution.combine(self._estimable_matrix(rows))

    def _estimable_matrix(self, rows: Rows) -> Array:
        """Return the model matrix of new rows, with a warning for any that aliasing affects."""
        X = self.design.matrix(rows)
        if doubtful := np.count_nonzero(~self.record.solution.estimable(X)):
            warn(
                f"For {doubtful} of the rows, the prediction depends on which aliased columns "
                "were dropped, so the data do not determine it. Take the aliased terms out."
            )
        return X


def model_arrays(
    spec: Specification[Any], extras: dict[str, Any]
) -> tuple[ModelFrame, Design, Array, Array]:
    """Return the frame, its design, the model matrix, and the response less any offset."""
    frame = model_frame(spec.formula, spec.source, missing=spec.options["missing"], extras=extras)
    design = Design.learn(frame)
    y = frame.y if frame.offset is None else frame.y - frame.offset
    return frame, design, design.matrix(frame.rows), y
