"""The sets of a formula's terms in which every interaction keeps its margins."""

from collections.abc import Callable, Iterable, Sequence

from iprior.errors import check_choice
from iprior.formula import Formula
from iprior.selection.compare import TIE

Subset = frozenset[int]


class Hierarchy:
    """Terms by their place in the formula. A term's margins are the terms that it contains."""

    def __init__(self, formula: Formula, keep: str | Sequence[str], allow_empty: bool) -> None:
        self._terms, self._allow_empty = formula.terms, allow_empty
        factors = [frozenset(term) for term in formula.terms]
        self._margins = [
            frozenset(k for k, other in enumerate(factors) if other < term) for term in factors
        ]
        places = {":".join(term): place for place, term in enumerate(formula.terms)}
        self.largest: Subset = frozenset(places.values())
        self.smallest: Subset = frozenset()
        for name in keep if isinstance(keep, Iterable) and not isinstance(keep, str) else [keep]:
            check_choice("keep", name, places)
            self.smallest |= {places[name], *self._margins[places[name]]}

    def terms(self, subset: Subset) -> tuple[tuple[str, ...], ...]:
        return tuple(self._terms[place] for place in sorted(subset))

    def is_model(self, subset: Subset) -> bool:
        return bool(subset) or self._allow_empty

    def subsets(self, most: int) -> list[Subset] | None:
        """Return them all, or None as soon as there are more than `most`."""
        found = [self.smallest]
        for place in sorted(self.largest - self.smallest, key=lambda k: (len(self._terms[k]), k)):
            found += [subset | {place} for subset in found if self._margins[place] <= subset]
            if len(found) > most:
                return None
        return list(filter(self.is_model, found))

    def neighbours(self, subset: Subset) -> list[Subset]:
        """Return the subsets with one term fewer, then those with one more."""
        needed = self.smallest.union(*(self._margins[place] for place in subset))
        fewer = [subset - {place} for place in sorted(subset - needed)]
        more = [subset | {k} for k in sorted(self.largest - subset) if self._margins[k] <= subset]
        return list(filter(self.is_model, fewer + more))


def stepwise(hierarchy: Hierarchy, scores: Callable[[Iterable[Subset]], list[float]]) -> None:
    """Walk downhill from each end. `scores` keeps what it is asked for."""
    for current in (hierarchy.largest, hierarchy.smallest):
        value = scores([current])[0] if hierarchy.is_model(current) else float("inf")
        while steps := hierarchy.neighbours(current):
            values = scores(steps)
            best = values.index(min(values))
            # A drop that changes nothing is taken, so that aliased terms go.
            slack = TIE * abs(values[best])
            limit = value + slack if steps[best] < current else value - 2 * slack
            if not values[best] < limit:
                break
            current, value = steps[best], values[best]
