"""Classification: diabetes from seven measurements, and three species of iris.

One smooth kernel on all the measurements is set against straight lines, on held-out rows.

Run: python vignettes/classification.py [folder for the figures]
"""

import sys
from pathlib import Path

import pandas as pd

import iprior as ipr

output = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "output"
output.mkdir(parents=True, exist_ok=True)

pima = ipr.datasets.load("pima")
train, test = pima[pima["set"] == "train"], pima[pima["set"] == "test"]
formulas = {
    "Linear": 'type ~ linear(cols("npreg:age"), standardize=True)',
    "Smooth": 'type ~ fbm(cols("npreg:age"), standardize=True)',
    "Three terms": "type ~ glu + bmi + fbm(age)",
}
fits = {name: ipr.fit(formula, train, family="binomial") for name, formula in formulas.items()}
simple = fits["Three terms"]
print(simple.summary(), ipr.compare(fits, test=test), sep="\n\n")

patients = pd.DataFrame({"glu": [90, 160], "bmi": [25, 38], "age": [25, 50]})
print("\nProbability of diabetes:")
print(patients.join(simple.predict(patients, interval="confidence")).round(2))
simple.plot(x="glu").savefig(output / "classification_curve.png", dpi=150)
figure = fits["Smooth"].plot("calibration", test=test)
figure.savefig(output / "classification_calibration.png", dpi=150)

iris = ipr.datasets.load("iris")
species = ipr.fit("Species ~ fbm(Sepal.Length, Sepal.Width)", iris, family="multinomial")
held_out = ipr.cross_validate(species, folds=5)
guesses = pd.DataFrame(held_out.predictions).idxmax(axis=1).rename("predicted")
print("", species.summary(), held_out, pd.crosstab(iris["Species"], guesses), sep="\n\n")
species.plot().savefig(output / "classification_surface.png", dpi=150)
