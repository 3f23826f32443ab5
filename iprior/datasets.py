"""The data sets that come with the package. Their sources are in the README beside the files."""

from pathlib import Path

import pandas as pd

from iprior.errors import check_choice

_DESCRIPTIONS = {
    "chickweight": "Weight of 50 chicks on 4 diets over 21 days",
    "holzinger": "Nine mental ability test scores of schoolchildren",
    "hsb": "Mathematics score and socio-economic status of students in 160 schools",
    "igf": "IGF-I concentration against the age of the tracer, in 10 lots",
    "iris": "Sepal and petal measurements of three iris species",
    "mcycle": "Head acceleration against time in a simulated motorcycle accident",
    "mtcars": "Fuel consumption, design and performance of 1973-74 cars",
    "orange": "Trunk circumference of 5 orange trees at 7 ages",
    "ovary": "Large ovarian follicles in 11 mares over the estrus cycle",
    "pima": "Diabetes status and seven measurements, with a train and test split",
    "sleepstudy": "Reaction time of 18 subjects on 10 days of sleep deprivation",
    "tecator": "Near-infrared spectra and the water, fat and protein content of meat",
    "vowel": "11 British English vowels from 15 speakers, with a train and test split",
}


def _folder() -> Path:
    """A wheel holds the files inside the package, and a checkout beside it."""
    package = Path(__file__).parent
    installed = package / "_datasets"
    return installed if installed.is_dir() else package.parent / "datasets"


def load(name: str) -> pd.DataFrame:
    """Read one of the data sets that `catalog` lists, as a new DataFrame.

    Examples
    --------
    >>> import iprior as ipr
    >>> ipr.datasets.load("mcycle").head(2)
       times  accel
    0    2.4    0.0
    1    2.6   -1.3
    """
    check_choice("name", name, _DESCRIPTIONS)
    return pd.read_csv(_folder() / f"{name}.csv")


def catalog() -> pd.DataFrame:
    """List the data sets by name, with their `rows`, `columns` and `description`.

    Examples
    --------
    >>> import iprior as ipr
    >>> ipr.datasets.catalog().loc["orange"].tolist()[-1]
    'Trunk circumference of 5 orange trees at 7 ages'
    """
    return pd.DataFrame(
        [(*load(name).shape, description) for name, description in _DESCRIPTIONS.items()],
        index=pd.Index(list(_DESCRIPTIONS), name="name"),
        columns=["rows", "columns", "description"],
    )
