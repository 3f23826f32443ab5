"""The front end that every model shares: from text and data to named columns and terms."""

from iprior.formula.binding import caller_environment
from iprior.formula.design import Design
from iprior.formula.frame import ModelFrame, Rows
from iprior.formula.learning import model_frame
from iprior.formula.parsing import Formula, parse
from iprior.formula.source import Source
from iprior.formula.syntax import normalise
from iprior.formula.variables import KernelCall

__all__ = [
    "Design",
    "Formula",
    "KernelCall",
    "ModelFrame",
    "Rows",
    "Source",
    "caller_environment",
    "model_frame",
    "normalise",
    "parse",
]
