"""python -m benchmarks.devices: SwitchTab and SPCA-Net on the CPU and on a CUDA GPU, with made-up tables."""

from __future__ import annotations

import time
from functools import partial

import numpy as np
import torch
from sklearn.datasets import make_blobs, make_friedman1

from autofs_plugins.spca_net import SPCANet
from autofs_plugins.switchtab import SwitchTab
from benchmarks.markdown import table


def switchtab(encoder: str, epochs: int, device: str) -> str:
    X, y = make_friedman1(25_000, noise=1, random_state=0)
    model = SwitchTab(encoder=encoder, max_epochs=epochs, repeats=1, device=device, random_state=0)
    predicted = np.asarray(model.fit(X[:20_000], y[:20_000]).transform(X[20_000:])).ravel()
    return f"test RMSE {np.mean((predicted - y[20_000:]) ** 2) ** 0.5:.3f}"


def spca_net(device: str) -> str:
    X = np.random.default_rng(0).normal(size=(2000, 5000))
    X[:, :100] += make_blobs(2000, 100, centers=20, random_state=0)[0] / 5
    return f"{SPCANet(100, 20, device=device).fit(X).get_support()[:100].sum()} of 100 planted columns"


def main() -> None:
    torch.set_num_threads(2)
    # The first call starts CUDA.
    switchtab("mlp", 1, "cuda")
    fits = {
        "SwitchTab, `mlp`, 20,000 × 10, 10 epochs": partial(switchtab, "mlp", 10),
        "SwitchTab, `transformer`, the same, 2 epochs": partial(switchtab, "transformer", 2),
        "SPCA-Net, 2,000 × 5,000": spca_net,
    }
    rows = []
    for title, fit in fits.items():
        results, seconds = [], []
        for device in ("cpu", "cuda"):
            started = time.monotonic()
            results.append(fit(device))
            seconds.append(time.monotonic() - started)
        rows.append([title, *results, f"{seconds[0] / seconds[1]:.1f}"])
    print(table(["fit", "2 CPU threads", torch.cuda.get_device_name(), "times as fast"], rows))


if __name__ == "__main__":
    main()
