"""The Optuna study: it samples plans, and its journal keeps every finished trial."""

from __future__ import annotations

import os
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState

from autofs.errors import UserError
from autofs.fitting.plans import Plan
from autofs.search.space import SearchSpace
from autofs.search.trials import Trial
from autofs.storage.migrations import upgraded_trial
from autofs.storage.run_folder import FORMAT

_STATES = {
    "complete": TrialState.COMPLETE,
    "pruned": TrialState.PRUNED,
    "failed": TrialState.FAIL,
    "stopped": TrialState.FAIL,
}


class _NoLock:
    """The run's folder is locked already, and Optuna's own lock file would outlive a killed run."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        return None


class Study:
    """Only finished trials are written, each in one line, so a kill cannot leave half of one.

    Plans are drawn from a copy of the study in memory, where a draw that is not run does no harm.
    """

    def __init__(self, space: SearchSpace, journal: Path | None, seed: int, sampler: str) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._space, self._seed, self._sampler, self._path = space, seed, sampler, journal
        storage = None
        if journal is not None:
            if journal.exists():
                os.truncate(journal, journal.read_bytes().rfind(b"\n") + 1)
            storage = JournalStorage(JournalFileBackend(str(journal), lock_obj=_NoLock()))  # type: ignore[arg-type]
        with self._writing():
            self._journal = optuna.create_study(storage=storage, study_name="autofs", load_if_exists=True)
        self._memory = optuna.create_study()
        self._memory.add_trials(self._journal.trials)
        self.trials = [Trial.from_json(upgraded_trial(trial.user_attrs)) for trial in self._journal.trials]

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UserError(
                f"Cannot write {self._path}: {error.strerror or error}. Finished trials are kept: "
                "free some space, and run the same command again."
            ) from error

    def sample(self, banned: Collection[str], attempt: int) -> Plan:
        # Seeded by the trials so far, so that a resumed search does not repeat its first draws.
        seed = hash((self._seed, len(self.trials), attempt)) % 2**32
        with warnings.catch_warnings(action="ignore"):
            # After a few draws that could not be used, TPE would only keep making them.
            if self._sampler == "tpe" and attempt % 8 < 3:
                self._memory.sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=4)
            else:
                self._memory.sampler = optuna.samplers.RandomSampler(seed=seed)
            asked = self._memory.ask()
            plan = self._space.suggest(asked, banned)
        self._memory.tell(asked, state=TrialState.FAIL)
        return plan

    def record(self, trial: Trial, value: float | None) -> None:
        """``value`` is the trial's loss as a share of the raw table's on the same folds."""
        params, distributions = self._space.as_params(trial.plan)
        state = _STATES[trial.state]
        frozen = optuna.trial.create_trial(
            state=state,
            value=None if state == TrialState.FAIL else value,
            params=params,
            distributions=distributions,
            intermediate_values={} if value is None else {len(trial.scores): value},
            user_attrs={"autofs": asdict(trial), "format": FORMAT},
        )
        with self._writing():
            self._journal.add_trial(frozen)
        self._memory.add_trial(frozen)
        self.trials.append(trial)
