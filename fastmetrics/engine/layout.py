"""The distinct statistics that some metrics need, in the order in which they are kept."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from fastmetrics.definitions.metric import Filled, Recipe
from fastmetrics.statistics.base import Statistic
from fastmetrics.statistics.tally import Tally


class Layout(NamedTuple):
    """The distinct statistics for one form of input, and each metric's places among them."""

    statistics: tuple[Statistic, ...]
    recipes: dict[str, tuple[Recipe, list[int]]]

    def place_of(self, statistic: Statistic) -> int:
        return list(map(_identity, self.statistics)).index(_identity(statistic))

    def finish(self, summaries: Sequence[Any]) -> dict[str, Filled]:
        return {
            name: recipe.apply(*map(summaries.__getitem__, places))
            for name, (recipe, places) in self.recipes.items()
        }

    def for_averaging(self) -> Layout:
        recipes = {k: (x.for_averaging(), places) for k, (x, places) in self.recipes.items()}
        return self._replace(recipes=recipes)


def _identity(statistic: Statistic) -> Any:
    return statistic.source if isinstance(statistic, Tally) else statistic


def laid_out(recipes: Mapping[str, Recipe]) -> Layout:
    shared: dict[Any, Statistic] = {}
    for _, recipe in sorted(recipes.items(), key=lambda item: str(item[0])):
        for statistic in recipe.statistics:
            earlier = shared.setdefault(_identity(statistic), statistic)
            if isinstance(statistic, Tally) and isinstance(earlier, Tally):  # one sort for all
                terms = tuple(dict.fromkeys(earlier.terms + statistic.terms))
                shared[statistic.source] = Tally(statistic.source, terms)
    # In order of key and name, so that the same metrics in any order have the same layout.
    order = sorted(shared, key=lambda x: shared[x].key)
    return Layout(
        tuple(shared[x] for x in order),
        {k: (r, [order.index(_identity(s)) for s in r.statistics]) for k, r in recipes.items()},
    )
