"""The paper's experiments: salient features plugged into other models, and the network's own scores."""

from __future__ import annotations

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from autofs.plugin import Context
from autofs_plugins.switchtab import SwitchTab
from benchmarks.judging import yardstick
from benchmarks.switchtab.decoupling import draw_tsne, swap_ratios

PLUG_IN_ROWS, PLUG_IN_EPOCHS = 6_000, 40
OWN_SECONDS = 25


def binary_split(shared: Path, name: str, seed: int) -> list[Any]:
    """Training rows, test rows, and their labels as 0 and 1."""
    if name == "arcene":
        data = np.load(shared / "data/ufs/arcene.npz")
        table, y = pd.DataFrame(data["X"].astype(float)).add_prefix("x"), data["y"].ravel() == data["y"].max()
    elif name == "arrhythmia":
        table = pd.read_parquet(shared / "data/tables/arrhythmia.parquet")
        y = table.pop("class").astype(int).to_numpy() != 1
    else:
        split = yardstick("judge", shared).load(name, seed)
        positive = max(split.y_train)
        y_train, y_test = ((part == positive).to_numpy(int) for part in (split.y_train, split.y_test))
        return [split.train[:PLUG_IN_ROWS], split.test, y_train[:PLUG_IN_ROWS], y_test]
    return train_test_split(table, y.astype(int), test_size=0.25, random_state=seed, stratify=y)


def plug_in(shared: Path, name: str, seed: int) -> dict[str, float]:
    """Three models' test AUC, and the decoupling, with and without switching."""
    train, test, y_train, y_test = binary_split(shared, name, seed)
    flatten = make_column_transformer(
        (SimpleImputer(strategy="median"), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    raw = flatten.fit_transform(train), flatten.transform(test)
    sets, result = {"raw": raw}, {}
    for switching, suffix in ((True, ""), (False, " unswitched")):
        model = SwitchTab("salient", switching=switching, max_epochs=PLUG_IN_EPOCHS, random_state=seed)
        salient = model.fit_transform(train), model.transform(test)
        sets[f"both{suffix}"] = tuple(np.hstack(pair) for pair in zip(raw, salient, strict=True))
        if switching:
            sets["salient"] = salient
        result |= {key + suffix: ratio for key, ratio in swap_ratios(model, test).items()}
    models = {
        "logistic regression": make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=500)),
        "random forest": RandomForestClassifier(100, min_samples_leaf=5, random_state=seed),
        "LightGBM": LGBMClassifier(
            num_leaves=15, learning_rate=0.05, colsample_bytree=0.7, max_bin=63, n_jobs=1, verbose=-1
        ),
    }
    for label, classifier in models.items():
        for columns, (x, x_test) in sets.items():
            scores = classifier.fit(x, y_train).predict_proba(x_test)[:, 1]
            result[f"{label}/{columns}"] = float(roc_auc_score(y_test, scores))
    return result


def _per_household(table: pd.DataFrame) -> pd.DataFrame:
    """California in scikit-learn's form, which the paper's benchmark uses."""
    rooms = table[["totalRooms", "totalBedrooms"]].div(table["households"], axis=0)
    return table.assign(**rooms, households=table["population"] / table["households"])


def own_score(shared: Path, name: str, encoder: str, switching: bool) -> dict[str, float]:
    """One network's test accuracy on adult, or its RMSE in $100,000 on california."""
    split = yardstick("judge", shared).load(name)
    if name == "california":
        split = replace(split, train=_per_household(split.train), test=_per_household(split.test))
    rows = np.arange(len(split.train))
    context = Context(split.task, deadline=time.monotonic() + OWN_SECONDS)
    model = SwitchTab(
        encoder=encoder,
        switching=switching,
        repeats=1,
        cv=[(rows, rows[:0])],
        random_state=0,
        context=context,
    )
    if encoder == "transformer":
        model.set_params(batch_size=128)
    began = time.monotonic()
    model.fit(split.train, split.y_train)
    seconds, output = time.monotonic() - began, model.transform(split.test)[:, 0]
    if split.task == "regression":
        return {"score": root_mean_squared_error(split.y_test, output) / 1e5, "seconds": seconds}
    return {"score": accuracy_score(split.y_test == max(split.y_train), output > 0.5), "seconds": seconds}


def shuffled(shared: Path, name: str) -> dict[str, float]:
    """The correlation of the head's training features with a shuffled target, and its standard error."""
    split = yardstick("judge", shared).load(name)
    y = np.random.default_rng(0).permutation(split.y_train.to_numpy())
    feature = SwitchTab(repeats=1, random_state=0).fit_transform(split.train, y)[:, 0]
    target = y if split.task == "regression" else y == max(y)
    return {"correlation": float(np.corrcoef(feature, target)[0, 1]), "standard_error": len(y) ** -0.5}


def picture(shared: Path, path: Path) -> dict[str, float]:
    """Draw 600 of telco's test rows, and give each part's mean standard deviation."""
    split = yardstick("judge", shared).load("telco")
    model = SwitchTab("salient+mutual", max_epochs=PLUG_IN_EPOCHS, random_state=0).fit(split.train)
    features = model.transform(split.test[:600])
    draw_tsne(features, split.y_test.to_numpy()[:600], path)
    salient, mutual = (float(part.std(axis=0).mean()) for part in np.hsplit(features, 2))
    return {"salient_spread": salient, "mutual_spread": mutual}
