"""Shortcuts from a formula and data to the front end's results."""

import numpy as np
import pandas as pd

from iprior.formula import Design, Source, model_frame, parse

DATA = pd.DataFrame(
    {
        "y": [1.5, 2.0, 4.5, 3.0, 7.0, 6.5],
        "x": [1, 2, 3, 4, 5, 6],
        "z": [0.5, 2.0, 1.5, 4.0, 3.0, 8.0],
        "g": ["a", "b", "c", "a", "b", "c"],
    }
)
X, Y, Z = (DATA[name].to_numpy(float) for name in "xyz")


def frame_of(formula, data=DATA, **options):
    source = Source.of(data)
    if isinstance(formula, str):
        formula = parse(formula, source)
    return model_frame(formula, source, **options)


def matrix_of(frame, new=None):
    """The model matrix without its intercept."""
    design = Design.learn(frame)
    matrix = design.matrix(frame.rows if new is None else frame.encode(new))
    return matrix[:, int(design.intercept) :]


def values_of(factor, data=DATA, new=None):
    return np.squeeze(matrix_of(frame_of(f"y ~ {factor}", data), new))
