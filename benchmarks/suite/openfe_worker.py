"""Runs inside OpenFE's own environment: FOLDER TARGET TASK. It imports nothing of autofs."""

import json
import os
import sys
import time

import pandas as pd
from openfe import OpenFE, transform

KEPT = 20

if __name__ == "__main__":
    folder, target, task = sys.argv[1:]
    os.chdir(folder)
    train, test = pd.read_parquet("train.parquet"), pd.read_parquet("test.parquet")
    label = train.pop(target)
    if task != "regression":
        label = label.astype("category").cat.codes
    # OpenFE hands the names to LightGBM, which refuses punctuation.
    train.columns = test.columns = [f"c{i}" for i in range(train.shape[1])]
    for name in train.select_dtypes(exclude="number"):
        both = pd.concat([train[name], test[name]], ignore_index=True)
        both = both.astype("int64" if both.dtype.kind in "bM" else "category")
        train[name], test[name] = both[: len(train)].array, both[len(train) :].array
    started, search = time.monotonic(), OpenFE()
    kind = "regression" if task == "regression" else "classification"
    found = search.fit(
        train, label.to_frame("label"), task=kind, feature_boosting=True, n_jobs=2, verbose=False
    )
    seconds = time.monotonic() - started
    for name, frame in zip(("train", "test"), transform(train, test, found[:KEPT], n_jobs=2), strict=True):
        frame.astype(dict.fromkeys(frame.select_dtypes("category"), "string")).to_parquet(
            f"{name}_out.parquet"
        )
    candidates = len(search.get_candidate_features(None))
    with open("took.json", "w") as file:  # noqa: PTH123
        json.dump({"seconds": seconds, "candidates": candidates}, file)
