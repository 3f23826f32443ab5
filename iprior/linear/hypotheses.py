"""Linear hypotheses, L beta = c: reading them from text, testing them, and their power."""

import ast
import re
from dataclasses import dataclass

import numpy as np
from scipy.special import fdtri

from iprior.arrays import Array, frozen
from iprior.errors import OptionError, suggest
from iprior.linear.least_squares import FTest, LeastSquares, wald_test
from iprior.linear.triangle import drop_aliased, triangle


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """`matrix` beta = `values`, for `matrix` of shape (k, p)."""

    matrix: Array
    values: Array

    def describe(self, names: tuple[str, ...]) -> list[str]:
        """Return the left side of each equation as text."""
        sides = []
        for row in self.matrix:
            terms = (
                f"{'-' if row[j] < 0 else '+'} {'' if abs(row[j]) == 1 else f'{abs(row[j]):g}*'}"
                + names[j]
                for j in np.flatnonzero(row)
            )
            sides.append(re.sub(r"^\+ |(?<=^-) ", "", " ".join(terms)))
        return sides


def read_equations(text: str, names: tuple[str, ...]) -> Array:
    """Return a row [L, -c] for each comma-separated equation in `text`. Nothing is evaluated."""
    longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    coded = re.sub(
        rf"(?<![\w.])`?({longest_first})`?(?![\w.])", lambda m: f"_{names.index(m[1])}", text
    )
    unit = np.eye(len(names) + 1)
    known = {f"_{j}": unit[j] for j in range(len(names))}

    def refuse(word: str = "") -> OptionError:
        cause = f"{word!r} is not a coefficient.{suggest(word, names)} " if word else ""
        return OptionError(
            f"Cannot read the hypothesis {text!r}. {cause}Write linear equations, such as "
            f"'{names[-1]} = 0', in the coefficients {', '.join(names)}."
        )

    def linear(node: ast.expr) -> Array:
        match node:
            case ast.Name(name):
                if name not in known:
                    raise refuse(name)
                return known[name]
            case ast.Constant(int() | float() as number):
                return number * unit[-1]
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return -linear(operand) if isinstance(sign, ast.USub) else linear(operand)
            case ast.BinOp(left, operator, right):
                a, b = linear(left), linear(right)
                if isinstance(operator, ast.Add | ast.Sub):
                    return a + b if isinstance(operator, ast.Add) else a - b
                if isinstance(operator, ast.Mult) and not (a[:-1].any() and b[:-1].any()):
                    return a * b[-1] if a[:-1].any() else b * a[-1]
                if isinstance(operator, ast.Div) and not b[:-1].any() and b[-1]:
                    return a / b[-1]
        raise refuse()

    rows = []
    for equation in coded.split(","):
        try:
            trees = [ast.parse(side.strip(), mode="eval") for side in re.split("==?", equation)]
        except SyntaxError:
            raise refuse() from None
        sides = [linear(tree.body) for tree in trees]
        rows += [side - sides[-1] for side in sides[:-1]] or sides
    return np.array(rows)


@dataclass(frozen=True, eq=False)
class LinearTest(FTest):
    """The F test of a hypothesis, with the `estimates` of its left sides.

    `spread` spread' is their covariance, and `independent` lists equations that imply the rest.
    """

    hypothesis: Hypothesis
    estimates: Array
    spread: Array
    independent: Array

    @property
    def std_errors(self) -> Array:
        return np.linalg.norm(self.spread, axis=1)

    def power(self, effect: Array, alpha: float, df_residual: int, precision: float) -> float:
        """Return the chance of rejecting at level `alpha` when L beta - c is truly `effect`.

        The statistic is then non-central F. `precision` multiplies the information in the data.
        """
        from scipy.stats import ncf

        keep = self.independent
        noncentrality = (
            precision * self.df * wald_test(effect[keep], self.spread[keep], 1).statistic
        )
        if noncentrality < 1e-14:
            return alpha
        critical = fdtri(self.df, df_residual, 1 - alpha)
        return float(ncf.sf(critical, self.df, df_residual, min(noncentrality, 1e9)))


def linear_test(fit: LeastSquares, hypothesis: Hypothesis) -> LinearTest:
    """Test a hypothesis, with the fit's classical or sandwich covariance."""
    L, values = hypothesis.matrix, hypothesis.values
    if not L.any(axis=1).all():
        raise OptionError("An equation of the hypothesis has no coefficient in it. Leave it out.")
    if not fit.solution.estimable(L).all():
        raise OptionError(
            "The data cannot test this hypothesis: it depends on which aliased column is dropped. "
            "Take the aliased terms out of the formula."
        )
    coordinates = fit.solution.coordinates(L)
    independent = independent_rows(coordinates)
    implied = np.linalg.lstsq(coordinates[independent].T, coordinates.T)[0].T
    gap = np.abs(implied @ values[independent] - values)
    if np.any(gap > 1e-6 * np.abs(values).max()):
        raise OptionError("The equations of the hypothesis contradict each other. Leave one out.")
    estimates, spread = fit.solution.combine(L), coordinates @ fit.spread
    test = wald_test((estimates - values)[independent], spread[independent], fit.df_residual)
    return LinearTest(
        **vars(test),
        hypothesis=hypothesis,
        estimates=frozen(estimates),
        spread=frozen(spread),
        independent=independent,
    )


def independent_rows(A: Array) -> Array:
    return drop_aliased(triangle(A.T), 1e-10 * np.linalg.norm(A, axis=1))[0]
