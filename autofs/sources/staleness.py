"""When rows lie too far past a source's last event for the measured score to hold."""

from __future__ import annotations

import numpy as np

# A row is stale once it is this many of a source's long pauses past its last event. A few such rows are usual.
_STALE_PAUSES, _STALE_SHARE = 3, 0.05


def stale_count(lateness: np.ndarray, pause: float) -> tuple[int, float]:
    """How many rows are stale, or 0 if they are few; and the lateness from which a row is."""
    limit = _STALE_PAUSES * pause
    count = int((lateness > limit).sum())
    return (count if pause and count > _STALE_SHARE * len(lateness) else 0), limit
