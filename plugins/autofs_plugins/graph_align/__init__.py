"""Graph alignment: the columns that explain the rows' neighbour graph with the least redundancy."""

from autofs.plugin import Int, Spec, hookimpl, lazy_exports

__getattr__ = lazy_exports(__name__, GraphAlign="estimator")


@hookimpl
def selector() -> list[Spec]:
    return [
        Spec(
            "graph_align",
            "autofs_plugins.graph_align:GraphAlign",
            space={"n_neighbors": Int(3, 15, log=True, default=5)},
            description="Columns that explain the rows' neighbour graph; needs no labels",
            input="unscaled",
            cost=0.2,
        )
    ]
