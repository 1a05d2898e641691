"""Named features that read the table's columns and each other: a search's, a recipe's, or a ``features.yaml``'s."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from autofs.errors import UserError, nearest
from autofs.language.printing import formula
from autofs.language.tree import Column, Expression, columns_of, substituted, walk
from autofs.terms import Kind

_MOST_PARTS = 100_000


@dataclass(frozen=True)
class PluginOutput:
    """A column that only the representation ``label`` can make, by its name or position there."""

    label: str
    column: int | str
    kind: Kind = "number"
    inputs: Sequence[str] = ()


Node = Expression | PluginOutput


@contextmanager
def located(prefix: str) -> Iterator[None]:
    """Start the message of a mistake in this block with where it was made."""
    try:
        yield
    except UserError as error:
        raise UserError(prefix + str(error)) from None


@dataclass(frozen=True, eq=False)
class FeatureGraph:
    """The model gets the ``outputs``. One that is not among the ``nodes`` is a column of the table.

    ``line_of`` gives the file and line of a feature, with its name, to start a message with.
    """

    nodes: Mapping[str, Node]
    outputs: Sequence[str]
    line_of: Callable[[str], str] = "{}: ".format

    @classmethod
    def read(
        cls,
        entries: Mapping[str, PluginOutput | str | None],
        outputs: Sequence[str],
        line_of: Callable[[str], str],
    ) -> FeatureGraph:
        """From formulas as text. Only what the outputs need is read. A name with no entry of its own is a column."""
        from autofs.language.parsing import parse_untyped

        nodes: dict[str, Node] = {}
        for name in (waiting := list(outputs)):
            if name not in nodes and (entry := entries.get(name)) not in (None, name):
                with located(line_of(name)):
                    node = entry if isinstance(entry, PluginOutput) else parse_untyped(str(entry))
                if node != Column(name):
                    nodes[name] = node
                    waiting += _reads(node)
        return cls({name: nodes[name] for name in entries if name in nodes}, outputs, line_of)

    @cached_property
    def formulas(self) -> dict[str, Expression]:
        return {name: node for name, node in self.nodes.items() if not isinstance(node, PluginOutput)}

    @cached_property
    def reads(self) -> dict[str, Sequence[str]]:
        return {name: _reads(node) for name, node in self.nodes.items()}

    @property
    def columns(self) -> set[str]:
        """The table's columns that the features read."""
        return {*self.outputs, *(name for names in self.reads.values() for name in names)} - self.nodes.keys()

    def require_columns(self, present: Collection[str]) -> None:
        known = {*present, *self.nodes}
        for feature, names in {**{name: [name] for name in self.outputs}, **self.reads}.items():
            for name in (name for name in names if name not in known):
                raise UserError(
                    f"{self.line_of(feature)}The table has no column {name!r}. {nearest(name, known)}"
                )

    def in_order(self) -> list[str]:
        """The nodes, each after those that it reads."""
        graph = {
            name: [other for other in others if other in self.nodes] for name, others in self.reads.items()
        }
        try:
            return list(TopologicalSorter(graph).static_order())
        except CycleError as error:
            circle = error.args[1][::-1]
            raise UserError(f"{self.line_of(circle[0])}It reads itself: {' reads '.join(circle)}.") from None

    @cached_property
    def written_out(self) -> dict[str, Expression]:
        """Each formula, with those that it reads in place of their names."""
        done: dict[str, Expression] = {}
        for name in filter(self.formulas.__contains__, self.in_order()):
            done[name] = substituted(self.formulas[name], done)
            if any(count >= _MOST_PARTS for count, _ in enumerate(walk(done[name]))):
                raise UserError(
                    f"{self.line_of(name)}With the features that it reads written out, it has over "
                    f"{_MOST_PARTS:,} parts."
                )
        return {name: done[name] for name in self.formulas}

    def sections(self) -> dict[str, dict[str, object]]:
        """``features`` and ``helpers``, as ``features.yaml`` has them."""
        entries = {name: _entry(node) for name, node in self.nodes.items()}
        features = {name: entries.pop(name, None) or formula(Column(name)) for name in self.outputs}
        return {"features": features, "helpers": entries}


def _reads(node: Node) -> Sequence[str]:
    return node.inputs if isinstance(node, PluginOutput) else columns_of(node)


def _entry(node: Node) -> object:
    if not isinstance(node, PluginOutput):
        return formula(node)
    return {"plugin": node.label, "column": node.column} | (
        {"kind": node.kind} if node.kind != "number" else {}
    )
