"""Graph alignment: the columns that explain the rows' neighbour graph with the least redundancy."""

from typing import TYPE_CHECKING

from autofs.plugin import Int, Spec, hookimpl
from autofs_plugins._exports import export_class

if TYPE_CHECKING:
    from autofs_plugins.graph_align.estimator import GraphAlign

__all__ = ["GraphAlign"]


@hookimpl
def selector() -> list[Spec]:
    return [
        Spec(
            "graph_align",
            "autofs_plugins.graph_align.estimator:GraphAlign",
            space={"n_neighbors": Int(3, 15, log=True, default=5)},
            description="Columns that explain the rows' neighbour graph; needs no labels",
            input="unscaled",
            cost=0.2,
        )
    ]


__getattr__ = export_class(*selector())
