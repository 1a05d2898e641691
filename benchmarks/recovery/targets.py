"""Made-up targets: a sum of terms, each a formula that may pass through a curve, and noise.

The columns a to d are normal, p to s uniform and positive, and u and v log-normal. Those that no term reads are idle.
"""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    """A term is a formula, or ``curve: formula``. ``noise`` is in units of one term's spread."""

    terms: tuple[str, ...]
    noise: float = 0.6
    is_binary: bool = False

    @property
    def formulas(self) -> list[str]:
        return [term.rpartition(": ")[2] for term in self.terms]

    @property
    def is_relational(self) -> bool:
        return any(table in term for term in self.terms for table in ("orders", "visits"))


# The defaults were developed on these.
DEVELOPMENT = (
    Target(("a * b", "c * d")),
    Target(("p / q",)),
    Target(("a * p",), noise=1.0),
    Target(("p * q", "r / s")),
    Target(("square: a - b",)),
    Target(("a * b", "p / q", "c * u")),
    Target(("wave: a + b", "p * r")),
    Target(("a * b", "c * d"), is_binary=True),
    Target(("p * q / r",), noise=0.3),
    Target(("a * b", "c * p", "q / r", "d * s")),
    Target(("sum(orders.amount, last 30d)",)),
    Target(("count(visits, last 7d)", "mean(orders.amount)")),
    Target(("step: time_since_last(orders)",), is_binary=True),
    Target(("count(orders, last 90d)", "a * b")),
    Target(("max(orders.amount, last 90d)", "mean(visits.minutes)", "count(visits, last 30d)")),
    Target(("b / r",)),
    Target(("u * v", "a * d"), noise=0.8),
    Target(("size: c - d", "q * s")),
    Target(("step: p - q",), noise=0.4, is_binary=True),
    Target(("a * c", "b * d", "r / s"), is_binary=True),
    Target(("wave: p / r",)),
    Target(("u / p", "b * c", "a * q")),
    Target(("a * b", "square: c + d", "p / s", "q * r"), noise=0.5),
    Target(("( a - b ) * p",)),
    Target(("d * v", "step: r - s"), noise=1.0),
    Target(("count(orders, last 30d)",), noise=0.8),
    Target(("sum(visits.minutes, last 90d)", "time_since_last(visits)")),
    Target(("mean(orders.amount, last 90d)", "count(visits)"), is_binary=True),
    Target(("count(orders where orders.kind = 'web')", "p / q")),
    Target(("max(visits.minutes)", "sum(orders.amount)", "count(visits, last 30d)", "c * d")),
)
# These were written after that, and run once.
LATER = (
    Target(("c * q",), noise=0.7),
    Target(("d / s", "a * u")),
    Target(("square: b + d",), is_binary=True),
    Target(("wave: a - c", "q / p"), noise=0.5),
    Target(("b * d", "c / r"), is_binary=True),
    Target(("a * b * p",)),
    Target(("size: a + d", "b * c", "s / u")),
    Target(("a * d", "b * r", "p * s", "c * v"), noise=0.7),
    Target(("step: a / q", "r * u"), noise=0.8),
    Target(("square: q - s", "a * c", "b / p")),
    Target(("sum(visits.minutes, last 30d)",), noise=0.7),
    Target(("count(orders, last 90d)", "mean(visits.minutes, last 90d)")),
    Target(("count(visits, last 30d)", "b * d"), is_binary=True),
    Target(("sum(orders.amount where orders.kind = 'phone')", "time_since_last(visits)")),
    Target(("max(orders.amount)", "count(visits, last 7d)", "a * p"), noise=0.5),
)
