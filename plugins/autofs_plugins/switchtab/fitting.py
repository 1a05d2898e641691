"""The plan of a fit: which networks are trained, on which rows, and for how long."""

from __future__ import annotations

import logging
import math
import time
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl
from scipy.special import logit

from autofs.plugin import Context, UserError
from autofs_plugins._devices import choose_device
from autofs_plugins.switchtab import network
from autofs_plugins.switchtab.batches import Feed, Labels, Lot, Shuffle
from autofs_plugins.switchtab.columns import BLOCK_CELLS, Rows
from autofs_plugins.switchtab.model import Head, block_rows, run
from autofs_plugins.switchtab.network import Shape, Weights
from autofs_plugins.switchtab.training import CLOCK_PARTS, Objective, Schedule, Trained, train
from autofs_plugins.switchtab.waves import measure_detail

log = logging.getLogger("autofs")

MIN_ROWS = 4
STOP_SHARE = 0.1
MAX_STOP_ROWS = 1_500
# Beside the head, reconstruction is estimated on a smaller batch: the same loss for much less work.
REBUILT_SHARE = 0.25
DROPOUT = 0.1


@dataclass(frozen=True)
class Settings:
    shape: Shape
    corruption: float
    switching: bool
    alpha: float
    fine_tune: float
    learning_rate: float
    batch_size: int
    max_epochs: int
    repeats: int
    device: str


class SwitchTabFit:
    """Trains on ``rows``, of which the first ``scored`` get features and the rest have no label."""

    def __init__(self, rows: Rows, scored: int, settings: Settings, context: Context, seed: int) -> None:
        self._rows, self._scored, self._settings, self._context = rows, scored, settings, context
        self._seed, self._device = seed, choose_device(settings.device, "switchtab")
        self._stages: Counter[str] = Counter()

    def autoencoder(self, deadline: float, parts: int) -> Weights:
        """One network that sees no label, so that its features are safe on its own training rows."""
        rng, settings = np.random.default_rng([self._seed, 0]), self._settings
        rebuilt = np.ones(self._rows.frame.height, bool)
        stop = Shuffle(rebuilt, rng).draw(self._stop_count(len(rebuilt)))
        rebuilt[stop] = False
        feed = Feed(self._rows, None, Lot(rebuilt, rebuilt, stop), settings.corruption, rng)
        weights = self._start(feed, settings.shape, rng)
        batch, schedule = self._plan([feed], deadline - parts * self._scoring_time(weights, "salient"))
        objective = Objective(0, batch, switching=settings.switching)
        schedule = replace(schedule, decay=0.5)
        return self._stage("self-supervised", weights, [feed], objective, schedule).weights

    def head(
        self, labels: Labels, folds: list[tuple[np.ndarray, np.ndarray]], deadline: float
    ) -> tuple[Head, np.ndarray]:
        """A network for each fold and repeat, and their out-of-fold output: NaN for rows in no test part."""
        heads = []
        total = np.zeros((self._scored, labels.classes or 1))
        for repeat in range(self._settings.repeats):
            began = time.monotonic()
            heads.append(self._fold_networks(labels, folds, repeat, deadline))
            for member, (_, test) in enumerate(folds):
                self._add_output(total, heads[-1].member(member), test)
            # A repeat that is cut short would only dilute the ones before it.
            spare = deadline - time.monotonic() - 0.8 * (time.monotonic() - began)
            if self._context.pace(f"repeat {repeat + 2}", spare)() >= 1:
                break
        tested = np.zeros(self._scored, np.float32)
        for _, test in folds:
            tested += test
        tested[tested == 0] = np.nan
        total /= tested[:, None]
        total /= len(heads)
        return Head.join(heads), total

    def _start(self, feed: Feed, shape: Shape, rng: np.random.Generator) -> Weights:
        """Random weights, with the decoder at the member's mean row and the head at its mean label."""
        coding, detail = self._rows.coding, None
        if shape.outputs and network.is_periodic(coding):
            detail = measure_detail(*feed.sample(16_384), feed.classes)
        weights = network.initial_weights(coding, shape, rng, detail)
        weights["decode.bias"][0, :, 0] = logit(feed.draw(1, 0, 256).clean[0].mean(axis=1).clip(0.01, 0.99))
        if shape.outputs:
            weights["predict.bias"][0, :, 0] = feed.prior
        return weights

    def _add_output(self, total: np.ndarray, head: Head, test: np.ndarray) -> None:
        for start in range(0, len(test), 1 << 16):
            rows = start + np.flatnonzero(test[start : start + (1 << 16)])
            total[rows] += head.output(self._rows.frame[rows], self._rows.coding)

    def _fold_networks(
        self, labels: Labels, folds: list[tuple[np.ndarray, np.ndarray]], repeat: int, deadline: float
    ) -> Head:
        settings = self._settings
        shape = replace(settings.shape, outputs=labels.classes or 1)
        feeds, networks = [], []
        for member in range(len(folds)):
            rng = np.random.default_rng([self._seed, 1 + repeat, member])
            feed = Feed(self._rows, labels, self._lot(labels, folds, member, rng), settings.corruption, rng)
            feeds.append(feed)
            networks.append(self._start(feed, shape, rng))
        batch, schedule = self._plan(feeds, deadline - self._scoring_time(networks[0], "head"))
        tuning = Objective(batch, 0, labels.classes, dropout=DROPOUT)
        if settings.alpha:
            rebuilt = 2 * math.ceil(batch * REBUILT_SHARE / 2)
            pretraining = replace(tuning, rebuilt=rebuilt, alpha=settings.alpha, switching=settings.switching)
        else:
            pretraining = Objective(0, batch, switching=settings.switching)

        share, weights, steps = settings.fine_tune, network.stack(networks), schedule.steps
        if share < 1:
            now = time.monotonic()
            first = replace(
                schedule,
                steps=np.ceil(steps * (1 - share)),
                # Where fine-tuning follows, it does most of the cooling.
                decay=0.1 if share else 0.5,
                deadline=now + (schedule.deadline - now) * (1 - share),
            )
            trained = self._stage("pre-training", weights, feeds, pretraining, first)
            weights = trained.weights
            if settings.alpha:
                steps = np.maximum(schedule.check_every, 1.5 * trained.best_step / (1 - share))
                schedule = replace(schedule, rate=schedule.rate / 2)
        if share > 0:
            second = replace(schedule, steps=np.ceil(steps * share), decay=1.0)
            weights = self._stage("fine-tuning", weights, feeds, tuning, second).weights
        return Head(
            {name: w for name, w in weights.items() if not name.startswith(("salient", "mutual", "decode"))},
            np.array([[feed.centre, feed.scale, feed.size] for feed in feeds]),
        )

    def _lot(
        self,
        labels: Labels,
        folds: list[tuple[np.ndarray, np.ndarray]],
        member: int,
        rng: np.random.Generator,
    ) -> Lot:
        train_part = folds[member][0]
        labelled = train_part & ~np.isnan(labels.values)
        if labels.weights is not None:
            labelled &= labels.weights > 0
        if labelled.sum() < MIN_ROWS:
            raise UserError(
                f"switchtab's head needs {MIN_ROWS} labelled training rows in each fold, and one has "
                f"{labelled.sum()}. Label more rows, or set outputs to salient."
            )
        count = self._stop_count(int(labelled.sum()))
        apart = self._set_apart(labelled, count, [test for _, test in folds], rng)
        if apart is None or not 0 < apart.sum() <= labelled.sum() / 2:
            stop = Shuffle(labelled, rng).draw(count)
        else:
            stop = Shuffle(apart, rng).draw(min(count, int(apart.sum())))
            labelled &= ~apart
        labelled[stop] = False
        rebuilt = np.ones(self._rows.frame.height, bool)
        rebuilt[: self._scored] = train_part
        return Lot(rebuilt, labelled, stop)

    def _set_apart(
        self, labelled: np.ndarray, count: int, tests: list[np.ndarray], rng: np.random.Generator
    ) -> np.ndarray | None:
        """The latest rows, or whole groups. Random stopping rows would reward memorising neighbours."""
        name, frame = self._context.time or self._context.group, self._rows.frame
        if name is None:
            return None
        if name not in frame.columns:
            # Another fold's test part is known to respect the groups and the order in time.
            return next((test & labelled for test in reversed(tests) if (test & labelled).any()), None)
        column: pl.Series = frame[name].head(self._scored)
        key = column.rank("dense").fill_null(0).to_numpy()
        if not self._context.time:
            key = rng.permutation(int(key.max()) + 1)[key]
        return labelled & (key >= np.partition(key[labelled], -count)[-count])

    def _stop_count(self, rows: int) -> int:
        most = min(MAX_STOP_ROWS, max(64, BLOCK_CELLS // self._rows.coding.width))
        if self._settings.shape.encoder == "transformer":
            most = min(most, 400)
        return min(most, max(2, round(rows * STOP_SHARE)))

    def _plan(self, feeds: list[Feed], deadline: float) -> tuple[int, Schedule]:
        """The batch size, smaller on a small table, and a schedule of ``max_epochs`` at most."""
        settings, sizes = self._settings, np.array([feed.size for feed in feeds])
        batch = min(settings.batch_size, max(32, int(sizes.mean()) // 16 * 2))
        epoch = np.ceil(sizes / batch)
        check_every = int(np.clip(epoch.mean(), 8, 48))
        return batch, Schedule(
            epoch * settings.max_epochs, settings.learning_rate, 1.0, check_every, deadline
        )

    def _scoring_time(self, weights: Weights, part: str) -> float:
        """The seconds to keep back for the features of the training rows, from a timed sample."""
        if math.isinf(self._context.deadline):
            return 0.0
        coding = self._rows.coding
        sample = self._rows.frame.head(min(1_024, block_rows(weights, coding)))
        began = time.monotonic()
        run(weights, sample, coding, part)
        return 0.1 + 1.5 * (time.monotonic() - began) * max(1, self._scored / sample.height)

    def _stage(
        self, name: str, weights: Weights, feeds: list[Feed], objective: Objective, schedule: Schedule
    ) -> Trained:
        def progress(done: float) -> None:
            self._context.progress(f"switchtab: {name}, {done:.0%}")

        self._stages[name] += 1
        clock = partial(self._context.pace, f"{name} {self._stages[name]}", parts=CLOCK_PARTS)
        trained = train(weights, feeds, objective, schedule, self._device, progress, clock)
        log.info("switchtab: %s of %d network(s) was best at steps %s", name, len(feeds), trained.best_step)
        advice = f"Lower learning_rate, which is {self._settings.learning_rate:g}."
        if (trained.diverged & (trained.best_step == 0)).any():
            raise UserError(f"switchtab's loss blew up or turned NaN in {name}. {advice}")
        if trained.diverged.any():
            self._context.warn(f"switchtab's loss blew up in {name}, so earlier weights were kept. {advice}")
        if not trained.rows_seen:
            self._context.warn(f"switchtab had no time for {name}. Give the run a larger budget.")
        return trained
