"""Cross-fitted target means of single columns and of crosses of up to three."""

from autofs.plugin import Int, Spec, hookimpl


@hookimpl
def representation() -> list[Spec]:
    return [
        Spec(
            "target_stats",
            "autofs_plugins.target_stats.transformer:TargetStats",
            space={"max_features": Int(2, 30, log=True, default=12)},
            description="Cross-fitted target means of single columns and of crosses of up to three",
            input="frame",
            kinds=("number", "boolean", "category", "text", "datetime"),
            cost=3,
            needs_target=True,
        )
    ]
