"""The representation of related tables."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import chain, islice, zip_longest

from autofs.plugin import Expression, FormulaTransformer, Screen, UserError, name_of
from autofs_plugins.related.candidates import TIERS, Candidates

# Candidates are computed for all the search's rows, and kept for its other folds.
_MOST_CANDIDATES, _MOST_CELLS = 1500, 2e7


class RelatedTables(FormulaTransformer):
    """Lookups in the tables of ``context.graph``, and aggregates of their rows from before each row's time.

    It keeps the ``max_features`` that one LightGBM on all candidates leans on most. Many weak columns often beat a
    few strong ones here, so the search also tries a wide block.
    """

    def choose(self, screen: Screen) -> Mapping[str, Expression]:
        if not screen.context.graph:
            raise UserError("There is no related table. Name one under data.related, and fit through a run.")
        tables = [Candidates(name, screen) for name in screen.context.graph]
        # Within each tier the tables take turns, so that a wide one cannot crowd the others out.
        turns = (zip_longest(*(table.of_tier(tier) for table in tables)) for tier in TIERS)
        stream = filter(None, chain.from_iterable(chain.from_iterable(turns)))
        most = min(_MOST_CANDIDATES, max(300, int(_MOST_CELLS / screen.frame.height)))
        kept = screen.most_used(list(dict.fromkeys(islice(stream, most))), self.max_features)
        names = {node: name for table in tables for node, name in table.named.items()}
        named: dict[str, Expression] = {}
        for node in kept:
            name = names.get(node) or name_of(node)
            named[name + f"_{len(named)}" * (name in named)] = node
        return named
