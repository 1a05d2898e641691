"""Plugins that misbehave, and one that tells what it was shown."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from autofs.plugin import Column, Float, FormulaTransformer, FrameTransformer, Spec, call, hookimpl


@hookimpl
def representation():
    misdeeds = ("raises", "sleeps", "exits", "allocates", "fails_at_refit", "hangs_at_refit", "prints")
    return [
        *(Spec(name, "autofs_unruly:Unruly", params={"misdeed": name}) for name in misdeeds),
        Spec("naps", "autofs_unruly:Unruly", space={"tag": Float(0, 1)}),
        Spec("spy", "autofs_unruly:Spy", input="frame"),
        Spec("fades", "autofs_unruly:Fades"),
        Spec("overfits", "autofs_unruly:Overfits", needs_target=True),
        Spec("weak", "autofs_unruly:Weak", cost=0.5),
        Spec("dear", "autofs_unruly:Unruly", cost=1e7),
        Spec("fickle", "autofs_unruly:Fickle", input="frame"),
        Spec("fickle_columns", "autofs_unruly:FickleColumns", input="frame"),
        Spec("extracts", "autofs_unruly:Extracts", input="frame", stage="extract", cost=9),
        Spec("counts_events", "autofs_unruly:CountsEvents", input="frame", needs_related=True),
        Spec("unimportable", "autofs_nowhere:Nothing"),
    ]


@hookimpl
def selector():
    return [
        Spec("keeps_none", "autofs_unruly:Keeps", params={"keep": False}),
        Spec("keeps_all", "autofs_unruly:Keeps", params={"keep": True}),
    ]


class Stateless:
    def get_state(self):
        return {}

    def set_state(self, state):
        pass

    def transform(self, X):
        return X[:, :1] + X[:, 1:2]


class Unruly(Stateless):
    def __init__(self, misdeed=None, tag=0, seconds=0.0, pids=None, context=None):
        self.misdeed, self.seconds, self.pids, self.context = misdeed, seconds, pids, context

    def fit(self, X, y):
        if self.pids:
            child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(200)"])
            with Path(self.pids).open("a") as file:
                file.write(f"{os.getpid()}\n{child.pid}\n")
        if self.misdeed == "raises" or (self.misdeed == "fails_at_refit" and self.context.final):
            raise RuntimeError("a plugin's own fault")
        if self.misdeed == "hangs_at_refit" and self.context.final and not Path("calm").exists():
            time.sleep(200)
        if self.misdeed == "exits":
            os._exit(7)
        if self.misdeed == "prints":
            os.write(1, b"noise on standard output\n")
        hoard = []
        while self.misdeed == "allocates" and len(hoard) < 200:
            hoard.append(np.ones(2**22))
            time.sleep(0.01)
        time.sleep(200 if self.misdeed in ("sleeps", "allocates") else self.seconds)
        return self


class Spy(Stateless):
    def __init__(self, log=None, tag=0, context=None):
        self.log, self.context = log, context

    def fit(self, X, y):
        with Path(self.log).open("a") as file:
            file.write(json.dumps({"final": self.context.final, "rooms": X["rooms"].to_list()}) + "\n")
        return self

    def transform(self, X):
        return X.select("rooms").to_numpy() ** 2


class Overfits(Stateless):
    """Helps in the trials, and hands the model its own target in the fit for the verdict."""

    def __init__(self, context=None):
        self.context, self.final = context, context is None or context.final

    def fit_transform(self, X, y):
        return self.transform(X) if not self.final else y[:, None]


class Fades(Stateless):
    """Helps in the trials, and is noise in the fit for the verdict."""

    def __init__(self, context=None):
        self.context, self.final = context, context is None or context.final

    def fit(self, X, y):
        return self

    def transform(self, X):
        return np.sin(1e4 * X[:, 2:3]) if self.final else super().transform(X)


class Weak(Unruly):
    """A blurred form of what the others compute."""

    def transform(self, X):
        return super().transform(X) + 0.2 * np.sin(1e4 * X[:, 2:3])


class Fickle(FormulaTransformer):
    """Chooses another formula on each number of rows."""

    def choose(self, screen):
        return [
            call("multiply", Column("a"), screen.frame.height),
            call("count_by", call("floor", Column("a"))),
        ]


class FickleColumns(FrameTransformer):
    def learn(self, screen):
        self.factor = screen.once("factor", lambda: screen.frame.height)
        return self.compute(screen.frame)

    def compute(self, frame):
        return (frame["b"] * self.factor).alias(f"b_{self.factor}").to_frame()

    def get_state(self):
        return {"factor": self.factor}

    def set_state(self, state):
        self.factor = state["factor"]


class Extracts(Stateless):
    """The number in a code such as x12."""

    def fit(self, X, y):
        return self

    def transform(self, X):
        return X["code"].str.slice(1).cast(float).alias("part").to_frame()


class CountsEvents(FrameTransformer):
    """Reads its table as the plugins of the first release do."""

    def learn(self, screen):
        ((self.name, table),) = screen.context.related.items()
        self.counts = table.frame["customer"].value_counts()
        return self.compute(screen.frame)

    def compute(self, frame):
        return frame.join(self.counts, "customer", "left", maintain_order="left").select("count")

    def get_state(self):
        return {"counts": self.counts}

    def set_state(self, state):
        self.counts = state["counts"]


class Keeps:
    def __init__(self, keep):
        self.keep = keep

    def fit(self, X, y):
        self.width = X.shape[1]
        return self

    def get_support(self):
        return np.full(self.width, self.keep)
