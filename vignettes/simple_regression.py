"""Simple regression: an I-prior beside least squares.

With one linear kernel the I-prior is a straight line whose slope is shrunk towards zero, by an
amount that the data choose. A clear slope is hardly changed; a doubtful one is.

Run: python vignettes/simple_regression.py [folder for the figures]
"""

import sys
from pathlib import Path

import iprior as ipr

output = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "output"
output.mkdir(parents=True, exist_ok=True)

cars = ipr.datasets.load("mtcars")
iprior = ipr.fit("mpg ~ wt", data=cars)
least_squares = ipr.lm("mpg ~ wt", data=cars)
print(iprior.summary(), least_squares.summary(), sep="\n\n")

# Quarter-mile time says much less about fuel use than weight does.
fits = {
    "I-prior, wt": iprior,
    "lm, wt": least_squares,
    "I-prior, qsec": iprior.update("mpg ~ qsec"),
    "lm, qsec": least_squares.update("mpg ~ qsec"),
}
table = ipr.table(fits, drop=["(Intercept)", "lambda*", "psi"], caption="Miles per gallon")
print(f"\n{table}")
table.save(output / "simple_regression.tex")

figure = fits["I-prior, qsec"].plot(label="I-prior", others={"Least squares": fits["lm, qsec"]})
figure.savefig(output / "simple_regression.png", dpi=150)
iprior.plot("diagnostics").savefig(output / "simple_regression_diagnostics.png", dpi=150)
