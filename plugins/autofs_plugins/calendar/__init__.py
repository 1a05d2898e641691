"""Parts of dates, and the days between two of them."""

from autofs.plugin import Int, Spec, hookimpl


@hookimpl
def representation() -> list[Spec]:
    return [
        Spec(
            "calendar",
            "autofs_plugins.calendar.transformer:Calendar",
            space={"max_features": Int(2, 20, log=True, default=10)},
            description="Parts of dates, and the days between two of them",
            input="frame",
            kinds=("datetime",),
            cost=1.5,
            needs_target=False,
        )
    ]
