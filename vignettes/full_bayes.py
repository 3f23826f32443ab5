"""Full Bayes: the posterior of the parameters, and bands that carry their uncertainty.

Run: python vignettes/full_bayes.py [folder for the figures]
"""

import sys
from pathlib import Path

import pandas as pd
from scipy import stats

import iprior as ipr

output = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "output"
output.mkdir(parents=True, exist_ok=True)

fit = ipr.fit("accel ~ fbm(times)", data=ipr.datasets.load("mcycle"))
samples = fit.sample(seed=1)
print(samples.summary(), end="\n\n")
samples.plot("trace").savefig(output / "full_bayes_trace.png", dpi=150)
samples.plot("density").savefig(output / "full_bayes_density.png", dpi=150)

# Priors of one's own. With 133 rows they matter little.
priors = {
    "alpha": stats.norm(0, 100),
    "lambda": stats.uniform(0, 500),
    "psi": stats.gamma(1, scale=0.01),
}
estimates = {
    "Maximum likelihood": fit.params,
    "Default priors": samples.params,
    "Own priors": fit.sample(priors=priors, seed=1).params,
}
print(pd.DataFrame(estimates).dropna().to_string(float_format="{:.4g}".format), end="\n\n")

# With 32 rows and a weak kernel, treating the lambdas as known makes intervals too narrow.
cars = ipr.fit("mpg ~ wt + qsec + drat", data=ipr.datasets.load("mtcars"))
posterior = cars.sample(seed=1)
print(posterior.summary(), end="\n\n")
new = {"wt": [3.2], "qsec": [18], "drat": [4.9]}
bands = {
    "Parameters as known": cars.predict(new, interval="confidence"),
    "Full Bayes": posterior.predict(new, interval="confidence"),
}
print("Mean mpg of a car with a high axle ratio:")
print(pd.concat(bands).droplevel(1).round(2))
