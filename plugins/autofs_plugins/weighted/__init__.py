"""Weighted sums, products of powers and distances that a small network points to."""

from autofs.plugin import Int, Spec, hookimpl


@hookimpl
def representation() -> list[Spec]:
    return [
        Spec(
            "weighted",
            "autofs_plugins.weighted.transformer:Weighted",
            space={"max_features": Int(2, 40, log=True, default=20)},
            description="Weighted sums, products of powers and distances that a small network points to",
            input="frame",
            kinds=("number",),
            cost=4.8,
            needs_target=True,
        )
    ]
