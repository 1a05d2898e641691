"""What the mutual and the salient part each carry."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from autofs_plugins.switchtab import SwitchTab, network
from autofs_plugins.switchtab.columns import Cells
from autofs_plugins.switchtab.inputs import as_frame


def swap_ratios(model: SwitchTab, rows: Any) -> dict[str, float]:
    """How many times the reconstruction error grows when a row is given another row's part."""
    ops, coding, w = network.NUMPY, model._model.coding, network.members_of(model._model.autoencoder, [0])
    cells = coding.encode(as_frame(rows))
    given = network.network_input(cells, coding)
    z = network.encode(ops, w, Cells(given.numbers[None], given.codes[None]))
    mutual, salient = (network.project(ops, w, z, part) for part in ("mutual", "salient"))

    def error(m: np.ndarray, s: np.ndarray) -> float:
        return float(np.mean((network.decode(ops, w, m, s) - network.clean_rows(cells, coding)) ** 2))

    own = error(mutual, salient)
    return {
        "other_salient": error(mutual, network.partners(ops, salient)) / own,
        "other_mutual": error(network.partners(ops, mutual), salient) / own,
    }


def draw_tsne(features: np.ndarray, labels: np.ndarray, path: Path) -> None:
    """One t-SNE map of both parts of every row. ``features`` is the salient columns, then the mutual."""
    from matplotlib.figure import Figure
    from sklearn.manifold import TSNE

    points = TSNE(random_state=0, max_iter=500).fit_transform(np.vstack(np.hsplit(features, 2)))
    figure = Figure(figsize=(9, 4.2), layout="constrained")
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    for axes, part, title in zip(panels, np.vsplit(points, 2), ("Salient", "Mutual"), strict=True):
        for label, colour in zip(np.unique(labels), ("#0072b2", "#d55e00"), strict=True):
            axes.scatter(
                *part[labels == label].T, s=9, color=colour, alpha=0.6, linewidths=0, label=str(label)
            )
        axes.set(title=f"{title} features", xticks=[], yticks=[])
    panels[1].legend(title="Churn", frameon=False, markerscale=2)
    figure.savefig(path, dpi=90)
