"""A forecast's features, and the models whose forecasts are averaged with the evaluator's."""

from typing import Any

from autofs.plugin import Choice, Int, Spec, hookimpl


def _member(name: str, estimator: str, description: str, cost: float, **more: Any) -> Spec:
    return Spec(
        name,
        f"autofs_plugins.forecast.{estimator}",
        description=description,
        input="frame",
        kinds=("number", "boolean", "category"),
        tasks=("regression",),
        cost=cost,
        needs_target=True,
        needs_horizon=True,
        stage="member",
        **more,
    )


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
        ),
        _member("theta", "local:Theta", "The Theta method on each series", 0.1),
        _member(
            "smoothing",
            "local:Smoothing",
            "Each series' own mix of exponential smoothing and simple forecasts",
            0.2,
        ),
        _member(
            "window_linear",
            "window_models:WindowLinear",
            "A linear model of the recent window and what is known ahead",
            0.5,
        ),
        _member("window_network", "window_models:WindowNetwork", "A small network on the same window", 2),
        _member("chronos", "chronos:Chronos", "A pretrained model's forecasts", 3, only_where_named=True),
    ]
