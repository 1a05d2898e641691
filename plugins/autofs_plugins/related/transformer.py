"""The representation of related tables."""

from __future__ import annotations

from collections.abc import Mapping

from autofs.plugin import Expression, FormulaTransformer, Screen, UserError
from autofs_plugins.related.names import short_name
from autofs_plugins.related.search import PathSearch


class RelatedTables(FormulaTransformer):
    """Lookups in related tables, and aggregates of their rows from before each row's time, by any path.

    It keeps the ``max_features`` that one LightGBM on the candidates leans on most. Many weak columns often beat a
    few strong ones here, so the search also tries a wide block.
    """

    def choose(self, screen: Screen) -> Mapping[str, Expression]:
        if not screen.context.graph:
            raise UserError("There is no related table. Name one under data.related, and fit through a run.")
        search, named = PathSearch(screen), dict[str, Expression]()
        for node in search.best(self.max_features):
            name = short_name(node, search.names)
            named[f"{name}_{len(named)}" if name in named else name] = node
        return named
