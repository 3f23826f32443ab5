"""Multilevel models: I-priors beside statsmodels' linear mixed model.

``x * group`` gives each group its own intercept and slope, shrunk towards the common line, with
no covariance matrix to estimate. The I-prior's mean slope is that of the groups in the data. The
mixed model's is that of a population of groups, so its standard error is larger, most of all when
groups are few. Needs statsmodels.

Run: python vignettes/multilevel.py [folder for the figures]
"""

import sys
from pathlib import Path

import pandas as pd
import statsmodels.formula.api as smf

import iprior as ipr

output = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "output"
output.mkdir(parents=True, exist_ok=True)


def analyse(dataset: str, y: str, x: str, group: str) -> None:
    """Fit varying intercepts and slopes both ways, and set the answers side by side."""
    data = ipr.datasets.load(dataset)
    intercepts = ipr.fit(f"{y} ~ {x} + {group}", data=data)
    slopes = ipr.fit(f"{y} ~ {x} * {group}", data=data, interaction_unit="estimate")
    print(slopes.summary())

    # With the unit estimated, the additive model is a limit of this one, so the test is valid.
    print(f"\nDo the slopes vary by {group}?\n\n{ipr.anova(intercepts, slopes)}")

    mixed = smf.mixedlm(f"{y} ~ {x}", data, groups=group, re_formula=f"~{x}")
    mixed = mixed.fit(reml=False, method="lbfgs")
    slope = slopes.slopes().set_index("term").loc[x]
    answers = {
        "I-prior": [slope.estimate, slope.std_error, *slopes.group_spread(group), slopes.sigma],
        "MixedLM": [
            mixed.params[x],
            mixed.bse[x],
            *mixed.cov_re.to_numpy().diagonal() ** 0.5,
            mixed.scale**0.5,
        ],
    }
    names = ["Mean slope", "Its standard error", "SD of intercepts", "SD of slopes", "Residual SD"]
    print(f"\n{pd.DataFrame(answers, names).round(2)}")
    print(f"\nCorrelation of their fitted values: {slopes.fitted.corr(mixed.fittedvalues):.4f}\n")

    slopes.plot().savefig(output / f"multilevel_{dataset}.png", dpi=150)
    slopes.plot("groups").savefig(output / f"multilevel_{dataset}_groups.png", dpi=150)


analyse("sleepstudy", y="reaction", x="days", group="subject")
analyse("hsb", y="mathach", x="ses", group="school")
