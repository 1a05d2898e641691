"""Ratings: what an entity adds to a number, allowing for whom it met. This is Elo's rule, for a linear model."""

import math

import numpy as np
import polars as pl

# A newcomer's rating moves as a mean would that began with this many average events.
_PRIOR_EVENTS = 4


def ratings(
    known: np.ndarray, values: np.ndarray, own: np.ndarray, other: np.ndarray, rate: float
) -> np.ndarray:
    """The rating of each event's ``own`` party once all the events of that time are known.

    A value is expected to be the mean so far, plus its ``own`` party's rating, plus the ``other`` one's. Parties are
    whole numbers from 0, or -1 if they are missing. The order of the rows does not matter, nor do later events.
    """
    usable = np.flatnonzero(~np.isnan(known + values) & (own >= 0) & (other >= 0))
    order = usable[np.lexsort((values[usable], other[usable], own[usable], known[usable]))]
    value = values[order]
    excesses = (value - value.cumsum() / np.arange(1, len(value) + 1)).tolist()
    adds, gives, after = [0.0] * (own.max(initial=0) + 1), [0.0] * (other.max(initial=0) + 1), []
    firsts, seconds = own[order], other[order]
    events = zip(
        excesses, firsts.tolist(), seconds.tolist(), _paces(firsts, rate), _paces(seconds, rate), strict=True
    )
    for excess, first, second, own_pace, other_pace in events:
        surprise = excess - adds[first] - gives[second]
        adds[first] += own_pace * surprise
        gives[second] += other_pace * surprise
        after.append(adds[first])
    is_last = np.append((np.diff(known[order]) != 0) | (np.diff(own[order]) != 0), True)[: len(order)]
    found = np.full(len(values), math.nan)
    found[order] = np.array(after)[is_last][np.cumsum(is_last) - is_last]
    return found


def _paces(parties: np.ndarray, rate: float) -> list[float]:
    """The share of each event's surprise that its party takes. The two parties together take at most all of it."""
    earlier = (
        pl.DataFrame({"party": parties}).select(pl.int_range(pl.len()).over("party")).to_series().to_numpy()
    )
    return np.minimum(0.5, rate + 1 / (_PRIOR_EVENTS + earlier)).tolist()
