"""Lookups in related tables, and aggregates of their events as of each row's time."""

from autofs.plugin import Int, Spec, hookimpl


@hookimpl
def representation() -> list[Spec]:
    return [
        Spec(
            "related",
            "autofs_plugins.related.transformer:RelatedTables",
            space={"max_features": Int(5, 250, log=True, default=80)},
            description="Lookups in related tables, and aggregates of their events as of each row's time",
            input="frame",
            cost=3,
            needs_related=True,
            stage="extract",
        )
    ]
