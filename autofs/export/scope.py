"""Which of a pipeline's features can be exported, and what the user is told about the others."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from autofs.errors import UserError
from autofs.features.formulas import Formulas
from autofs.language.tree import Expression, columns_of
from autofs.pipeline.blocks import Opaque
from autofs.pipeline.fitted_pipeline import FittedPipeline
from autofs.table.kinds.schema import Schema

_ADVICE = "To keep the search to features that can be exported, set search.exportable: true and fit again."
_CAUSES_SHOWN = 5


@dataclass(frozen=True)
class Export:
    """``notes`` say where ``code`` differs from ``transform``. They also stand in a comment at its top."""

    code: str
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Scope:
    schema: Schema
    blocks: tuple[Formulas, ...]
    outputs: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def nodes(self) -> list[Expression]:
        return [node for block in self.blocks for node in block.spelt_out.values()]


def scope_of(
    parts: FittedPipeline,
    unreadable: Mapping[str, str],
    obstacle: Callable[[Expression], str | None],
    needed: Sequence[str] = (),
) -> Scope:
    """``unreadable`` gives, for each column that the target language cannot read, the reason.

    ``obstacle`` gives that for a formula that it cannot compute.
    ``needed`` are the features that the model reads, if it is exported too.
    """
    lost = dict(unreadable)
    blocks = []
    for block in parts.blocks:
        if isinstance(block, Opaque):
            lost |= dict.fromkeys(block.features, f"only the plugin {block.fitted.spec.name!r} computes it")
            continue
        for name, node in block.spelt_out.items():
            placing = parts.sources.columns_behind([node])
            if reasons := [lost[column] for column in (*columns_of(node), *placing) if column in lost]:
                lost[name] = reasons[0]
            elif reason := obstacle(node):
                lost[name] = reason
        blocks.append(block.renamed({name: name for name in block.features if name not in lost}))
    advice = [_ADVICE] * any(isinstance(block, Opaque) for block in parts.blocks)
    if causes := [f"It reads {name!r}, and {lost[name]}." for name in needed if name in lost]:
        more = [f"It reads {len(causes) - _CAUSES_SHOWN} more such features."] * (len(causes) > _CAUSES_SHOWN)
        raise UserError(
            "\n".join(["The model cannot be written as SQL.", *causes[:_CAUSES_SHOWN], *more, *advice])
        )
    notes = [f"The feature {name!r} is left out: {lost[name]}." for name in parts.outputs if name in lost]
    notes += advice
    if not (outputs := tuple(name for name in parts.outputs if name not in lost)):
        raise UserError("\n".join(["No feature of this pipeline can be exported.", *notes]))
    if {*outputs} <= parts.schema.kinds.keys() and {*parts.outputs} - parts.schema.kinds.keys():
        raise UserError("\n".join(["None of this pipeline's new features can be exported.", *notes]))
    nodes = [node for block in blocks for node in block.features.values()]
    read = {*outputs, *(name for block in blocks for name in block.inputs), *parts.sources.inputs(nodes)}
    schema = parts.schema.select(name for name in parts.schema.kinds if name in read)
    return Scope(schema, tuple(block for block in blocks if block.features), outputs, tuple(notes))


def comment(mark: str, lines: Sequence[str]) -> str:
    """Line comments. Whatever could end one early is spelt out."""
    spelt = ("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line) for line in lines)
    return "".join(f"{mark} {line}".rstrip() + "\n" for line in spelt)


def wrapped(items: Sequence[str], indent: str, width: int = 100) -> str:
    """A list with commas, broken between its items and never within one."""
    lines: list[list[str]] = [[]]
    size = 0
    for item in items:
        if size and size + len(item) > width:
            lines.append([])
            size = 0
        lines[-1].append(item)
        size += len(item) + 2
    return f",\n{indent}".join(", ".join(line) for line in lines)
