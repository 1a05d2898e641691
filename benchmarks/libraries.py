"""Does the hand-written Adam earn its place? python -m benchmarks.libraries

Each side runs in a new process, as in a worker, and its time includes the imports that it alone needs.
"""

from __future__ import annotations

import subprocess
import sys

_SETUP = """
import time, warnings, numpy as np, sklearn.base
warnings.simplefilter("ignore")
random = np.random.default_rng(0)
x = random.normal(size=(5000, 10)).astype("float32")
y, w = x[:, :1] * x[:, 1:2], random.normal(size=(1024, 20)).astype("float32")
started = time.monotonic()
"""
CASES = {
    "300 steps on 1,024 x 20 weights, as in DSCOFS-CL, against torch.optim.Adam": (
        """
from autofs_plugins._adam import Adam
adam = Adam(w, 0.01)
for _ in range(300): w -= adam.step(w.copy())
""",
        """
import torch
weights = torch.from_numpy(w)
adam = torch.optim.Adam([weights], 0.01)
for _ in range(300): weights.grad = weights.clone(); adam.step()
""",
    ),
    "network_model's 12 networks on 5,000 rows, against scikit-learn's MLPRegressor": (
        """
from autofs_plugins.models.network_math import train
train(x, y, [(np.arange(500, 5000), np.arange(500))] * 12, False, 0, lambda: 0.0)
""",
        """
from sklearn.neural_network import MLPRegressor
for seed in range(12):
    settings = dict(batch_size=128, learning_rate_init=0.01, max_iter=30, early_stopping=True, n_iter_no_change=5)
    MLPRegressor(hidden_layer_sizes=(64, 64), random_state=seed, **settings).fit(x, y[:, 0])
""",
    ),
}


def seconds(code: str) -> float:
    program = f"{_SETUP}{code}\nprint(time.monotonic() - started)"
    return min(float(subprocess.check_output([sys.executable, "-c", program])) for _ in range(2))


if __name__ == "__main__":
    for title, sides in CASES.items():
        ours, library = map(seconds, sides)
        print(f"{title}: {library / ours:.1f} times as fast ({ours:.2f} s and {library:.2f} s)")
