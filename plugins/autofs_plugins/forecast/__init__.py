"""Lags, seasons and windows as of a forecast's origin, with the target's scale."""

from autofs.plugin import Choice, Int, Spec, hookimpl


@hookimpl
def representation() -> list[Spec]:
    return [
        Spec(
            "forecast",
            "autofs_plugins.forecast.transformer:ForecastFeatures",
            space={
                "scale": Choice(["level", "none", "log", "difference"]),
                "max_features": Int(4, 100, log=True, default=40),
            },
            description="Lags, seasons and windows as of a forecast's origin, with the target's scale",
            input="frame",
            tasks=("regression",),
            cost=2,
            needs_target=True,
            needs_horizon=True,
            stage="extract",
        )
    ]
