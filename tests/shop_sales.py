"""Daily sales of a few shops, and the flags of a quick forecast."""

from datetime import date, timedelta

import numpy as np
import polars as pl
from running import QUICK

START, DAYS = date(2023, 1, 2), 210
ROLES = ("--time", "day", "--series", "shop", "--horizon", "1w")
SHORT = ("--trials", "2", "--use", "forecast", *QUICK)


def sales(days=DAYS + 14, shops=8, seed=0):
    """Shops that differ a hundredfold and grow, with a week, promotions, and visits that give the sales away."""
    random = np.random.default_rng(seed)
    day, shop = np.divmod(np.arange(days * shops), shops)
    promotion = random.random(len(day)) < 0.2
    y = 2.0**shop * (10 + day / 10) * (1 + 0.5 * (day % 7 > 4)) * (1 + 0.4 * promotion)
    y *= random.normal(1, 0.03, len(day))
    columns = {"day": np.datetime64(START) + day, "shop": [f"shop {s}" for s in shop], "region": shop % 2}
    return pl.DataFrame(columns | {"promotion": promotion, "visits": 3 * y, "y": y})


def until(rows, days):
    return rows.filter(pl.col("day") < START + timedelta(days))


def week(rows, first):
    return until(rows, first + 7).filter(pl.col("day") >= START + timedelta(first))
