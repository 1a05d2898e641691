"""The data sets."""

from __future__ import annotations

import io
from pathlib import Path
from zipfile import ZipFile

import numpy as np

# The mean that the docs quote is over these, and the defaults were chosen on them.
FIVE = ("COIL20", "Isolet", "lung_discrete", "GLIOMA", "warpPIE10P")
SEVEN = (*FIVE, "UMIST", "USPS_1000")
OTHERS = ("arcene", "madelon")
# Gene expression sets that ship in the wheel of the ISLP package.
ISLP = ("Khan", "NCI60")


def load(name: str, shared: Path, islp: Path | None = None) -> tuple[np.ndarray, np.ndarray]:
    if islp is None or name not in ISLP:
        with np.load(shared / "data" / "ufs" / f"{name}.npz") as arrays:
            return arrays["X"], arrays["y"]
    with ZipFile(islp) as wheel:

        def table(*files: str, dtype: type = float) -> np.ndarray:
            texts = [wheel.read(f"ISLP/data/{file}.csv").decode().splitlines()[1:] for file in files]
            return np.concatenate([np.loadtxt(text, dtype, delimiter=",") for text in texts])

        if name == "Khan":
            return table("Khan_xtrain", "Khan_xtest"), table("Khan_ytrain", "Khan_ytest")
        return np.load(io.BytesIO(wheel.read("ISLP/data/NCI60data.npy"))), table("NCI60labs", dtype=str)
