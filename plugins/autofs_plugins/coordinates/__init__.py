"""Rotations of latitude and longitude, and distances to hubs and between places."""

from autofs.plugin import Int, Spec, hookimpl


@hookimpl
def representation() -> list[Spec]:
    return [
        Spec(
            "coordinates",
            "autofs_plugins.coordinates.transformer:Coordinates",
            space={"max_features": Int(2, 16, log=True, default=8)},
            description="Rotations of latitude and longitude, and distances to hubs and between places",
            input="frame",
            kinds=("number",),
            cost=3.5,
            needs_target=True,
        )
    ]
