"""Lookups in related tables, and aggregates of their events as of each row's time."""

from autofs.plugin import Int, Spec, hookimpl


@hookimpl
def representation() -> list[Spec]:
    return [
        Spec(
            "related",
            "autofs_plugins.related.transformer:RelatedTables",
            space={"max_features": Int(3, 30, log=True, default=12)},
            description="Lookups in related tables, and aggregates of their events as of each row's time",
            input="frame",
            # It reads only the keys and the time, which it is given whatever their kinds.
            kinds=(),
            cost=3,
            needs_related=True,
        )
    ]
