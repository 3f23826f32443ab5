"""Many predictors: fat content from 100 absorbances, by I-priors, ridge and the lasso.

The data were recorded on a Tecator Infratec Food and Feed Analyzer. A kernel puts all the columns
under one scale, so the I-prior has as few parameters with 100 columns as with one.
The lasso needs scikit-learn.

Run: python vignettes/many_predictors.py [folder for the figures]
"""

import sys
from pathlib import Path

import iprior as ipr

output = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "output"
output.mkdir(parents=True, exist_ok=True)

meat = ipr.datasets.load("tecator")
# Differences between neighbouring channels remove each spectrum's baseline.
spectra = meat.loc[:, "a1":"a100"].diff(axis=1).iloc[:, 1:]
data = spectra.join(meat["fat"])
train, test = data[:172], data[172:]

fits = {
    "Ridge": ipr.ridge("fat ~ .", data=train),
    "Lasso": ipr.lasso("fat ~ .", data=train),
    "I-prior, linear": ipr.fit("fat ~ linear(.)", data=train),
    "I-prior, quadratic": ipr.fit("fat ~ polynomial(., degree=2)", data=train),
    "I-prior, cubic": ipr.fit("fat ~ polynomial(., degree=3)", data=train),
}
comparison = ipr.compare(fits, test=test)
print(fits["I-prior, cubic"].summary(), comparison, sep="\n\n")
comparison.save(output / "many_predictors.html")

fits["Lasso"].plot("path").savefig(output / "many_predictors_lasso_path.png", dpi=150)
fits["Ridge"].plot("path").savefig(output / "many_predictors_ridge_path.png", dpi=150)
fits["I-prior, cubic"].plot().savefig(output / "many_predictors_fit.png", dpi=150)
