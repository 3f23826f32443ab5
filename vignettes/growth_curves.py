"""Growth curves: a smooth curve for each chick, beside a quadratic mixed model.

The I-prior assumes no shape of growth, and no pattern of covariance between visits.
Needs statsmodels.

Run: python vignettes/growth_curves.py [folder for the figures]
"""

import sys
from pathlib import Path

import numpy as np
import statsmodels.formula.api as smf

import iprior as ipr

output = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "output"
output.mkdir(parents=True, exist_ok=True)

chicks = ipr.datasets.load("chickweight")
# Each model also predicts a sixth of the weighings, which it has not seen.
is_held_out = (np.random.default_rng(1).random(len(chicks)) < 1 / 6) & (chicks["time"] > 0)
train, test = chicks[~is_held_out], chicks[is_held_out]

fits = {
    "One curve": ipr.fit("weight ~ fbm(time)", data=train),
    "By diet": ipr.fit("weight ~ fbm(time) * diet", data=train),
    "By diet and chick": ipr.fit("weight ~ fbm(time) * (diet + chick)", data=train),
}
full = fits["By diet and chick"]
print(full.summary(), ipr.compare(fits, test=test), sep="\n\n")

# All chicks hatch at about one weight, so only their growth varies at random.
train, test = (rows.assign(week=rows["time"] / 7) for rows in (train, test))
growth = "week + I(week ** 2)"
model = smf.mixedlm(
    f"weight ~ ({growth}) * diet", train, groups="chick", re_formula=f"0 + {growth}"
)
mixed = model.fit()
own = np.array([mixed.random_effects[chick] for chick in test["chick"]])
predicted = mixed.predict(test) + (own * test[["week"]].to_numpy() ** [1, 2]).sum(axis=1)
error = np.sqrt(np.mean((test["weight"] - predicted) ** 2))
print(f"\nMixedLM, a quadratic for each diet and chick: held-out RMSE {error:.3f}")

full.plot().savefig(output / "growth_by_chick.png", dpi=150)
fits["By diet"].plot().savefig(output / "growth_by_diet.png", dpi=150)
