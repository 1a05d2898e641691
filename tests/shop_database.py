"""A small database of customers, orders and products, and a quick run on it."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

import autofs

START = datetime(2024, 1, 1)
RELATED = {
    "Orders": {"keys": ["customer"], "time": "placed"},
    "lines": {"to": "Orders", "keys": {"id": "order_id"}},
    "products": {"to": "lines", "keys": {"product": "id"}},
}


def shop(noise=False):
    """The target is the mean price of what a customer has bought so far, which is three hops away."""
    random = np.random.default_rng(0)
    customers = pl.DataFrame({"customer": np.arange(150), "town": random.choice(["Ayr", "Ely"], 150)})
    products = pl.DataFrame({"id": np.arange(60), "price": random.lognormal(1, 1, 60).round(2)})
    placed = [START + timedelta(hours=int(hour)) for hour in random.integers(0, 24 * 200, 700)]
    orders = pl.DataFrame({"id": np.arange(700), "customer": random.integers(0, 150, 700), "placed": placed})
    lines = {"order_id": random.integers(0, 700, 1400), "product": random.integers(0, 60, 1400)}
    lines = pl.DataFrame(lines | {"n": random.integers(1, 5, 1400)})
    bought = lines.join(orders, left_on="order_id", right_on="id").join(
        products, left_on="product", right_on="id"
    )
    times = pl.DataFrame({"t": [START + timedelta(days=day) for day in range(50, 200, 25)]})
    labels = customers[["customer"]].join(times, how="cross")
    past = labels.join(bought, "customer").filter(pl.col("placed") < pl.col("t"))
    labels = labels.join(past.group_by("customer", "t").agg(y=pl.col("price").mean()), ["customer", "t"])
    labels = labels.sort("t", "customer").with_columns(pl.col("y").round(6) * (not noise))
    labels = labels.with_columns(pl.col("y") + random.normal(0, 0.2, labels.height).round(6))
    return {"customers": customers, "products": products, "Orders": orders, "lines": lines, "labels": labels}


def with_paths(tables, related=RELATED):
    return {name: {"path": tables.get(name, tables["lines"]), **fields} for name, fields in related.items()}


def fit(tables, use=("related",), rows=None, trials=2, **settings):
    settings = {"data.related": with_paths(tables), "search.folds": 2, **settings}
    fs = autofs.AutoFS(trials=trials, use=use, time="t", jobs=0, settings=settings)
    return fs.fit(tables["labels"] if rows is None else rows, "y")
