"""Counts, statistics within groups, and values relative to their group."""

from autofs.plugin import Int, Spec, hookimpl


@hookimpl
def representation() -> list[Spec]:
    return [
        Spec(
            "groups",
            "autofs_plugins.groups.transformer:Groups",
            space={"max_features": Int(2, 24, log=True, default=10)},
            description="Counts, statistics within groups, and values relative to their group",
            input="frame",
            kinds=("number", "boolean", "category", "text", "datetime"),
            cost=4,
            needs_target=True,
        )
    ]
