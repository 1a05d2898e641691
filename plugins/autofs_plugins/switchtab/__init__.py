"""SwitchTab: a network that parts each row into mutual and salient features, and predicts its label."""

from typing import TYPE_CHECKING

from autofs.plugin import Choice, Float, Spec, hookimpl
from autofs_plugins._exports import export_class

if TYPE_CHECKING:
    from autofs_plugins.switchtab.estimator import SwitchTab

__all__ = ["SwitchTab"]


@hookimpl
def representation() -> list[Spec]:
    return [
        Spec(
            "switchtab",
            "autofs_plugins.switchtab.estimator:SwitchTab",
            space={
                "outputs": Choice(["auto", "head+salient", "salient", "mutual"]),
                "salient_dim": Choice([16, 8, 32]),
                "learning_rate": Float(3e-3, 3e-2, log=True, default=0.012),
            },
            description="A neural network's out-of-fold predictions, and its salient or mutual features",
            input="frame",
            kinds=("number", "boolean", "category", "datetime"),
            cost=30,
        )
    ]


__getattr__ = export_class(*representation())
