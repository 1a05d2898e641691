"""The methods and their grids. The first setting of each grid is the default."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import Any

from autofs.registry import installed


@dataclass(frozen=True)
class Method:
    """``nested`` means that one fit's ranking serves every size."""

    title: str
    grid: list[dict[str, Any]]
    nested: bool = False


def load(method: str) -> Any:
    return installed().find(method).spec.load()


def grid(**values: list[Any]) -> list[dict[str, Any]]:
    return [dict(zip(values, setting, strict=True)) for setting in product(*values.values())]


METHODS = {
    "random": Method("Random", grid(random_state=[0, 1, 2, 3, 4]), nested=True),
    "variance": Method("Variance", grid(), nested=True),
    "laplacian_score": Method("LapScore", grid(n_neighbors=[5, 3, 10]), nested=True),
    "udfs": Method("UDFS", grid(penalty=[1.0, 0.01, 0.1, 10, 100]), nested=True),
    "fspca": Method("FSPCA", grid()),
    "spcafs": Method("SPCAFS", grid(penalty=[1.0, 0.01, 0.1, 10, 100]), nested=True),
    "sogfs": Method("SOGFS", grid(penalty=[1.0, 0.01, 0.1, 10, 100]), nested=True),
    "rne": Method("RNE", grid(penalty=[1.0, 0.1, 10, 100]), nested=True),
    "spca_psd": Method(
        "SPCA-PSD", grid(penalty=[1.0, 0.1, 0.01], rank_penalty=[0.03, 0.01, 0.1]), nested=True
    ),
    "spca_cl": Method("SPCA-CL", grid(penalty=[1.0, 0.1, 10], temperature=[0.5, 0.1]), nested=True),
    "dscofs": Method(
        "DSCOFS",
        grid(penalty=[1.0, 0.01, 0.1, 10, 100], density=[0.5, 0.1, 0.3, 0.7, 0.9], init=["pca", "random"]),
    ),
    "dscofs_cl": Method("DSCOFS-CL", grid(learning_rate=[0.03, 0.01, 0.1], density=[0.5, 0.1])),
    "spca_net": Method(
        "SPCA-Net",
        grid(penalty=[0.1, 0.03, 0.25, 0.6], l1_ratio=[0.5, 0.02, 0.98])
        + grid(penalty=[0.15, 0.4], l1_ratio=[0.02, 0.2], stages=[3, 10]),
        nested=True,
    ),
    "graph_align": Method("Graph alignment", grid(n_neighbors=[5, 3, 10]), nested=True),
}
MAIN_METHODS = ("dscofs", "dscofs_cl", "spca_net", "graph_align")
