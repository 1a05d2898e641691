"""Which rows each member learns from, and its batches."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from autofs_plugins.switchtab.columns import Cells, Rows
from autofs_plugins.switchtab.network import clean_rows, corrupt, network_input

SHUFFLE_ROWS = 1 << 16


@dataclass(frozen=True)
class Labels:
    """Class codes or numbers, with NaN for no label. ``classes`` is 0 for regression."""

    values: np.ndarray
    classes: int
    weights: np.ndarray | None = None


@dataclass(frozen=True)
class Lot:
    """Masks of the rows that a member rebuilds and whose labels it learns, and the rows it stops on."""

    rebuilt: np.ndarray
    labelled: np.ndarray
    stop: np.ndarray


@dataclass(frozen=True)
class Batches:
    """The first axis is the step and the last is the row. Clean rows come before corrupted ones."""

    numbers: np.ndarray
    codes: np.ndarray
    clean: np.ndarray
    target: np.ndarray
    weight: np.ndarray


class Shuffle:
    """The rows of a mask without end, each once in a pass, holding only ``SHUFFLE_ROWS`` at a time."""

    def __init__(self, mask: np.ndarray, rng: np.random.Generator) -> None:
        self._blocks = self._cycle(mask, rng)
        self._waiting = np.empty(0, np.int64)

    @staticmethod
    def _cycle(mask: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
        if not mask.any():
            raise ValueError("there is no row to draw")
        stride = -(-len(mask) // SHUFFLE_ROWS)
        while True:
            for start in rng.permutation(stride):
                yield rng.permutation(np.flatnonzero(mask[start::stride])) * stride + start

    def draw(self, count: int) -> np.ndarray:
        blocks, held = [self._waiting], len(self._waiting)
        while held < count:
            blocks.append(next(self._blocks))
            held += len(blocks[-1])
        drawn, self._waiting = np.split(np.concatenate(blocks), [count])
        return drawn


class Feed:
    """One member's batches. It has its own random numbers and sees no label outside its lot."""

    def __init__(
        self, rows: Rows, labels: Labels | None, lot: Lot, corruption: float, rng: np.random.Generator
    ) -> None:
        self._rows, self._labels, self._corruption, self._rng = rows, labels, corruption, rng
        self._rebuilt, self._labelled = Shuffle(lot.rebuilt, rng), Shuffle(lot.labelled, rng)
        self.stop, self.size = lot.stop, int(lot.labelled.sum())
        self.centre, self.scale, self._mean_weight = 0.0, 1.0, 1.0
        self.prior, self.classes = np.zeros(1), labels.classes if labels else 0
        if labels is not None:
            sample = Shuffle(lot.labelled, rng).draw(min(self.size, SHUFFLE_ROWS))
            values = labels.values[sample]
            weights = np.ones(len(sample)) if labels.weights is None else labels.weights[sample]
            self._mean_weight = float(weights.mean())
            if labels.classes:
                counts = np.bincount(values.astype(int), weights / self._mean_weight, labels.classes)
                self.prior = np.log(counts + 0.5) - np.log(counts + 0.5).mean()
            else:
                self.centre = float(np.average(values, weights=weights))
                self.scale = float(values.std()) or 1.0

    def sample(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The numbers and the target of the next labelled rows, at most one pass."""
        batch = self.draw(1, min(count, self.size), 0)
        return batch.numbers[0], batch.target[0, 0]

    def draw(self, steps: int, labelled: int, rebuilt: int) -> Batches:
        """``steps`` batches, each of so many rows for the head and so many for reconstruction."""
        return self._batches(
            self._labelled.draw(steps * labelled), self._rebuilt.draw(steps * rebuilt), steps
        )

    def stopping(self, size: int, head: bool) -> Batches:
        """The stopping rows as one batch of ``size``. Rows that are repeated to fill it have no weight."""
        rows, none = np.resize(self.stop, size), self.stop[:0]
        batch = self._batches(rows, none, 1) if head else self._batches(none, rows, 1)
        batch.weight[..., len(self.stop) :] = 0
        return batch

    def _batches(self, labelled: np.ndarray, rebuilt: np.ndarray, steps: int) -> Batches:
        def by_step(block: np.ndarray) -> np.ndarray:
            return block.reshape(len(block), steps, block.shape[1] // steps).swapaxes(0, 1)

        coding = self._rows.coding
        whole = self._rows.take(rebuilt)
        parts = [self._rows.take(labelled), corrupt(whole, self._corruption, self._rng)]
        cells = network_input(
            Cells(
                np.concatenate([by_step(part.numbers) for part in parts], axis=2),
                np.concatenate([by_step(part.codes) for part in parts], axis=2),
            ),
            coding,
        )
        target, weight = np.zeros((2, 1, len(labelled)), np.float32)
        if self._labels is not None:
            target[0] = (self._labels.values[labelled] - self.centre) / self.scale
            given = self._labels.weights
            weight[0] = 1 if given is None else given[labelled] / self._mean_weight
        clean = clean_rows(whole, coding)
        return Batches(cells.numbers, cells.codes, by_step(clean), by_step(target), by_step(weight))
