"""Lags, rolling statistics and time since the last event, from strictly earlier rows."""

from autofs.plugin import Int, Spec, hookimpl


@hookimpl
def representation() -> list[Spec]:
    return [
        Spec(
            "history",
            "autofs_plugins.history.transformer:History",
            space={"max_features": Int(3, 30, log=True, default=14)},
            description="Lags, rolling statistics and time since the last event, from strictly earlier rows",
            input="frame",
            cost=3,
            needs_target=True,
            needs_time=True,
            stage="extract",
        )
    ]
