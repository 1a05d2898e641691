"""Training speed against a plain ``DataLoader`` loop, and memory at ten times the rows."""

from __future__ import annotations

import threading
import time
from statistics import median

import numpy as np
import polars as pl
import psutil
import torch
from torch.utils.data import DataLoader, TensorDataset

from autofs_plugins.switchtab import SwitchTab, fitting, network, training
from autofs_plugins.switchtab.batches import Feed, Labels, Lot
from autofs_plugins.switchtab.columns import Rows, learn_coding

FOLDS, STEPS, TURNS = 5, 96, 3


def table(rows: int, columns: int) -> tuple[pl.DataFrame, np.ndarray]:
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({f"x{i}": rng.normal(size=rows) for i in range(columns)})
    return frame, (frame["x0"] * frame["x1"]).to_numpy() + rng.normal(size=rows)


def speed(head: bool) -> dict[str, float]:
    """Rows a CPU second, with the default network, loss and batch size. The two loops take turns."""
    defaults, (frame, y) = SwitchTab(), table(30_000, 8)
    batch, rng, cpu = defaults.batch_size, np.random.default_rng(0), torch.device("cpu")
    coding = learn_coding(frame)
    rows, everything = Rows(frame, coding), np.ones(len(y), bool)
    shape = network.Shape("mlp", defaults.width, defaults.salient_dim, defaults.mutual_dim, int(head))
    objective = training.Objective(0, batch)
    if head:
        objective = training.Objective(batch, int(batch * fitting.REBUILT_SHARE), dropout=fitting.DROPOUT)

    def ours() -> int:
        members, lot = FOLDS if head else 1, Lot(everything, everything, np.arange(fitting.MAX_STOP_ROWS))
        feeds = [Feed(rows, Labels(y, 0), lot, defaults.corruption, rng) for _ in range(members)]
        weights = network.stack([network.initial_weights(coding, shape, rng) for _ in feeds])
        schedule = training.Schedule(np.full(members, STEPS), defaults.learning_rate, 0.5, 48)
        seen = training.train(weights, feeds, objective, schedule, cpu, lambda _: None).rows_seen
        return seen * batch // (objective.labelled + objective.rebuilt)

    cells = coding.encode(frame, np.float32)
    arrays = [cells.numbers.T, network.clean_rows(cells, coding).T, *([y] if head else [])]
    data = TensorDataset(*(torch.tensor(np.ascontiguousarray(a), dtype=torch.float32) for a in arrays))

    def plain() -> int:
        w = {
            k: torch.tensor(v, requires_grad=True)
            for k, v in network.initial_weights(coding, shape, rng).items()
        }
        optimiser = torch.optim.AdamW(w.values(), defaults.learning_rate)
        ops = training.with_dropout(objective.dropout, 2 * batch * defaults.width, cpu)
        loader = DataLoader(data, batch_size=batch, shuffle=True, drop_last=True)
        for _, (x, clean, *label) in zip(range(STEPS), loader, strict=False):
            some = x[: objective.rebuilt]
            donors = x.gather(0, torch.randint(batch, some.shape))
            corrupted = torch.where(torch.rand(some.shape) < defaults.corruption, donors, some)
            numbers = torch.cat([x[: objective.labelled], corrupted]).T.contiguous()[None]
            target = label[0][None, None] if head else torch.empty(1, 1, 0)
            parts = [
                numbers,
                numbers[:, :0],
                clean[: objective.rebuilt].T[None],
                target,
                torch.ones_like(target),
            ]
            optimiser.zero_grad()
            training.losses(ops, w, parts, objective).sum().backward()
            optimiser.step()
        return STEPS * batch

    rates: dict[str, list[float]] = {"ours": [], "plain": []}
    with training.torch_settings(1):
        for _ in range(1 + TURNS):
            for name, loop in (("ours", ours), ("plain", plain)):
                began = time.process_time()
                rates[name].append(loop() / (time.process_time() - began))
    # The first turn pays for imports.
    result = {name: median(values[1:]) for name, values in rates.items()}
    return result | {"ratio": result["ours"] / result["plain"]}


def memory(rows: int) -> dict[str, float]:
    """The peak of resident memory during ``fit_transform``, above that with the table and torch loaded."""
    SwitchTab(max_epochs=1, repeats=1).fit(*table(500, 32))
    frame, y = table(rows, 32)
    process, done = psutil.Process(), threading.Event()
    samples = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.005):
            samples.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        SwitchTab(max_epochs=1, repeats=1, cv=2, fine_tune=0, random_state=0).fit_transform(frame, y)
    finally:
        done.set()
        watcher.join()
    return {"table_mb": frame.estimated_size("mb"), "extra_mb": (max(samples) - samples[0]) / 2**20}
