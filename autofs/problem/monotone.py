"""The evaluator's ``monotone_constraints``, checked against the table and kept from being undone by new features."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from autofs.errors import UserError, nearest
from autofs.recipe.options import monotone_names
from autofs.recipe.schema import Recipe
from autofs.terms import Kind, Notice


def check_constraints(
    recipe: Recipe, raw: Mapping[str, Kind], reads: Mapping[str, Sequence[str]]
) -> list[Notice]:
    """``reads`` has the features that the user named, with the columns that each reads."""
    names, (label,) = monotone_names(recipe), recipe.evaluator
    for name in names:
        where = recipe.where("evaluator", label, "monotone_constraints", name)
        if name not in raw and name not in reads:
            raise UserError(
                f"{where}There is no feature {name!r} to constrain. {nearest(name, [*raw, *reads])}"
            )
        if raw.get(name) in ("category", "text"):
            raise UserError(f"{where}{name!r} holds labels, which have no order to be monotone in.")
    return list(_undoing(names, reads))


def _undoing(names: Sequence[str], reads: Mapping[str, Sequence[str]]) -> Iterator[Notice]:
    for feature, columns in reads.items():
        for name in (name for name in names if name in columns and feature not in names):
            yield Notice(
                "monotone",
                feature,
                f"{feature!r} reads {name!r} and has no constraint of its own, so predictions need not be monotone "
                f"in {name!r}. Constrain it too, or leave it out.",
            )
