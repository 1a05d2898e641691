"""Order statistics of any range of some whole numbers, in time that grows with their bits and not with the range."""

from __future__ import annotations

import numpy as np


class WaveletMatrix:
    """As in Claude, Navarro and Ordóñez (2015). Each level sorts the numbers stably by one bit, the highest first."""

    def __init__(self, numbers: np.ndarray) -> None:
        # For each level: its bit, and how many of the numbers before each position lack it.
        self._levels: list[tuple[int, np.ndarray]] = []
        numbers = numbers.astype(np.uint32)
        for power in reversed(range((int(numbers.max(initial=0)) + 1).bit_length())):
            lacks = numbers & (1 << power) == 0
            zeros = np.zeros(len(numbers) + 1, np.int32)
            np.cumsum(lacks, out=zeros[1:])
            self._levels.append((1 << power, zeros))
            numbers = np.concatenate([numbers[lacks], numbers[~lacks]])

    def smallest(self, low: np.ndarray, high: np.ndarray, rank: np.ndarray) -> np.ndarray:
        """The number with this rank, from 0, among those from ``low`` up to ``high``."""
        found = np.zeros(len(low), np.int64)
        for bit, zeros in self._levels:
            without = zeros[high] - zeros[low]
            has = rank >= without
            found, rank = found + bit * has, rank - without * has
            low, high = _below(zeros, low, has), _below(zeros, high, has)
        return found

    def count_under(self, low: np.ndarray, high: np.ndarray, bound: np.ndarray) -> np.ndarray:
        """How many of those from ``low`` up to ``high`` are less than ``bound``."""
        count, bound = np.zeros(len(low), np.int64), np.minimum(bound, 2 * self._levels[0][0] - 1)
        for bit, zeros in self._levels:
            has = bound & bit > 0
            count += (zeros[high] - zeros[low]) * has
            low, high = _below(zeros, low, has), _below(zeros, high, has)
        return count


def _below(zeros: np.ndarray, positions: np.ndarray, has_bit: np.ndarray) -> np.ndarray:
    """The positions in the next level, among the numbers that have the bit or among those that lack it."""
    before = zeros[positions]
    return np.where(has_bit, zeros[-1] + positions - before, before)
