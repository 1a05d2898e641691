"""Training in torch: every member takes its step in the same batched products."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace

import numpy as np
import torch

from autofs_plugins.switchtab.batches import Batches, Feed
from autofs_plugins.switchtab.columns import BLOCK_CELLS, Cells
from autofs_plugins.switchtab.network import Ops, Weights, encode, predict, reconstruction_loss
from autofs_plugins.switchtab.optimiser import Optimiser

WARM_UP_STEPS = 20
PATIENCE_CHECKS = 8
# A member also waits for this share of the steps that its last gain took.
PATIENCE_SHARE = 0.5
MIN_IMPROVEMENT = 1e-3
DIVERGED = 1e3
# Under a deadline, the learning rate follows the time in this many steps, each taken at its middle.
CLOCK_PARTS = 20

TORCH = Ops(
    affine=torch.baddbmm,
    multiply_add=torch.addcmul,
    cos=torch.cos,
    sigmoid=torch.sigmoid,
    activate=torch.nn.functional.silu,
    softmax=torch.softmax,
    concat=torch.cat,
    lookup=lambda table, codes: table.gather(2, codes.expand(-1, table.shape[1], -1)),
)


@dataclass(frozen=True)
class Objective:
    """The loss of one stage, and the rows of a batch that go to the head and to reconstruction."""

    labelled: int
    rebuilt: int
    classes: int = 0
    alpha: float = 1.0
    switching: bool = True
    dropout: float = 0.0


@dataclass(frozen=True)
class Schedule:
    """A stage ends for a member after its ``steps``, at the deadline, or when it stops improving.

    The rate falls to zero over the last ``decay`` of the steps or of the time, whichever runs out first.
    """

    steps: np.ndarray
    rate: float
    decay: float
    check_every: int
    deadline: float = math.inf


@dataclass(frozen=True)
class Trained:
    """Each member's best weights, the step that gave them, and whether its loss later blew up."""

    weights: Weights
    best_step: np.ndarray
    diverged: np.ndarray
    rows_seen: int


@contextmanager
def torch_settings(threads: int) -> Iterator[None]:
    """Use so many threads, with gradients on, and put torch back as it was."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        with torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(before)


def with_dropout(share: float, size: int, device: torch.device) -> Ops:
    """Masks are slices of one random pool, since drawing them afresh costs more than the layers do."""
    if not share:
        return TORCH
    rng = np.random.default_rng(0)
    pool = torch.from_numpy((rng.random(2 * size, np.float32) >= share) / np.float32(1 - share)).to(device)

    def activate(x: torch.Tensor) -> torch.Tensor:
        start, length = int(rng.integers(size)), x.shape[1] * x.shape[2]
        if length > size:
            return TORCH.activate(x)
        return TORCH.activate(x) * pool[start : start + length].view(x.shape[1:])

    return replace(TORCH, activate=activate)


def losses(ops: Ops, w: Weights, batch: Sequence[torch.Tensor], objective: Objective) -> torch.Tensor:
    """Each member's reconstruction loss on the corrupted rows, plus α times its head's on the clean ones."""
    numbers, codes, clean, target, weight = batch
    z = encode(ops, w, Cells(numbers, codes))
    if not target.shape[2]:
        return reconstruction_loss(ops, w, z, clean, objective.switching)
    if not clean.shape[2]:
        return _head_loss(predict(ops, w, z), target, weight, objective.classes)
    intact, corrupted = z.split([target.shape[2], clean.shape[2]], dim=2)
    head = _head_loss(predict(ops, w, intact), target, weight, objective.classes)
    return reconstruction_loss(ops, w, corrupted, clean, objective.switching) + objective.alpha * head


def _head_loss(
    output: torch.Tensor, target: torch.Tensor, weight: torch.Tensor, classes: int
) -> torch.Tensor:
    if classes:
        return -(output.log_softmax(1).gather(1, target.long()) * weight).mean((1, 2))
    return (((output - target).square() * weight).mean((1, 2)) + 1e-12).sqrt()


def _side_by_side(batches: list[Batches], device: torch.device) -> list[torch.Tensor]:
    """The members' batches as tensors of shape (steps, members, ..., rows)."""
    stacks = (np.stack([getattr(b, field.name) for b in batches], axis=1) for field in fields(Batches))
    return [torch.from_numpy(np.ascontiguousarray(stack)).to(device) for stack in stacks]


def train(
    weights: Weights,
    feeds: list[Feed],
    objective: Objective,
    schedule: Schedule,
    device: torch.device,
    progress: Callable[[float], None],
    clock: Callable[[float], Callable[[], float]] = lambda _: lambda: 0.0,
) -> Trained:
    """Run one stage. A member's result is the running average of its weights at its best check.

    ``clock(seconds)`` gives a function for the share of them that is spent.
    """
    optimiser = Optimiser(weights, device)
    stop_rows = max(len(feed.stop) for feed in feeds)
    stopping = _side_by_side([feed.stopping(stop_rows, objective.labelled > 0) for feed in feeds], device)
    active = np.arange(len(feeds))

    def check() -> np.ndarray:
        with torch.no_grad():
            batch = [part[0, torch.as_tensor(active)] for part in stopping]
            return losses(TORCH, optimiser.views(optimiser.average), batch, objective).cpu().numpy()

    began = time.monotonic()
    best, best_loss = optimiser.average.clone(), check()
    # The last check must fit before the deadline too.
    share_spent = clock(schedule.deadline - 2 * time.monotonic() + began)
    first_loss, best_step, gained_at = best_loss.copy(), np.zeros_like(active), np.zeros_like(active)
    diverged = np.zeros(len(feeds), bool)
    batch_rows = objective.labelled + objective.rebuilt
    width = stopping[0].shape[2] + stopping[1].shape[2]
    block = max(1, BLOCK_CELLS // (width * batch_rows * len(feeds)))
    ops = with_dropout(objective.dropout, weights["encode0.bias"].shape[1] * batch_rows, device)
    step, rows_seen, spent = 0, 0, share_spent()
    while len(active) and spent < 1:
        for batch in _draw([feeds[i] for i in active], objective, schedule.check_every, block, device):
            done = np.minimum(
                1, np.maximum(step / schedule.steps[active], spent and spent + 0.5 / CLOCK_PARTS)
            )
            step += 1
            rates = schedule.rate * min(1, step / WARM_UP_STEPS) * np.minimum(1, (1 - done) / schedule.decay)
            loss = losses(ops, optimiser.weights, batch, objective).sum()
            optimiser.step(loss, torch.tensor(rates[:, None], dtype=torch.float32, device=device))
            rows_seen += batch_rows * len(active)
            if (spent := share_spent()) >= 1:
                break
        now = check()
        gained_at[active[now < best_loss[active] * (1 - MIN_IMPROVEMENT)]] = step
        better = now < best_loss[active]
        best[torch.as_tensor(active[better])] = optimiser.average[torch.as_tensor(better)]
        best_loss[active[better]], best_step[active[better]] = now[better], step
        diverged[active] = ~(now <= DIVERGED * (first_loss[active] + 1))
        patience = np.maximum(PATIENCE_CHECKS * schedule.check_every, PATIENCE_SHARE * gained_at[active])
        going = (step - gained_at[active] < patience) & (step < schedule.steps[active]) & ~diverged[active]
        progress(float(done.min()))
        if not going.all():
            active = active[going]
            optimiser.keep(np.flatnonzero(going))
    arrays = {name: value.numpy().copy() for name, value in optimiser.views(best.cpu()).items()}
    return Trained(arrays, best_step, diverged, rows_seen)


def _draw(
    feeds: list[Feed], objective: Objective, steps: int, block: int, device: torch.device
) -> Iterator[tuple[torch.Tensor, ...]]:
    """So many batches, prepared ``block`` at a time so that no step pays for indexing or corruption."""
    for start in range(0, steps, block):
        drawn = [
            feed.draw(min(block, steps - start), objective.labelled, objective.rebuilt) for feed in feeds
        ]
        yield from zip(*_side_by_side(drawn, device), strict=True)
