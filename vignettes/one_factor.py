"""One factor behind six ability tests, and its restricted form as an I-prior model.

Run: python vignettes/one_factor.py [output folder]
"""

import sys
from pathlib import Path

import iprior as ipr

output = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "output"
output.mkdir(parents=True, exist_ok=True)

children = ipr.datasets.load("holzinger")

# Three visual tests and three verbal ones. The test of fit says that one factor is too few.
six = ipr.factor_model(children, ["x1", "x2", "x3", "x4", "x5", "x6"])
print(six.summary(), end="\n\n")
six.summary().save(output / "one_factor.md")

# The verbal tests alone. Shifted to one mean, they are near enough to one scale for the
# restricted form: one mean, one loading and one unique variance.
verbal = children[["x4", "x5", "x6"]]
verbal = verbal - verbal.mean() + verbal.mean(axis=None)
restricted = ipr.factor_model(verbal, list(verbal), restricted=True)
print(restricted.summary(), end="\n\n")

# That form is a random intercept for each child, which an I-prior fits by a Pearson kernel.
long = verbal.rename_axis("child").reset_index().melt("child", value_name="mark")
intercepts = ipr.fit("mark ~ pearson(child)", data=long)
scores = restricted.scores()
predicted = intercepts.predict({"child": verbal.index}) - intercepts.params["(Intercept)"]
scores["iprior"] = predicted / restricted.loadings.iloc[0]
print(scores.head().round(3), end="\n\n")
print(f"Log-likelihood: {restricted.loglik:.2f} (factor), {intercepts.loglik:.2f} (I-prior)")
print(f"Largest gap between the scores: {(scores['score'] - scores['iprior']).abs().max():.4f}")
