"""All that a plugin may import. ``autofs.hookspecs`` states the contract of each hook."""

from typing import TYPE_CHECKING

import pluggy

from autofs.errors import UserError
from autofs.language.function import Function
from autofs.language.tree import Call, Column, Constant, Expression, call, walk
from autofs.lazy import lazy_exports as _lazy_exports
from autofs.plugin.context import Context, Related
from autofs.plugin.spaces import Choice, Float, Int
from autofs.plugin.spec import Spec

if TYPE_CHECKING:
    from autofs.language.parsing import aggregate, parse
    from autofs.language.printing import formula, name_of
    from autofs.plugin.testing import check_plugin
    from autofs.plugin.transformers import FormulaTransformer, FrameTransformer
    from autofs.screening.screen import Screen
    from autofs.sources.series.windows import Windows
    from autofs.table.calendar.spacing import Spacing

hookimpl = pluggy.HookimplMarker("autofs")

__all__ = [
    "Call",
    "Choice",
    "Column",
    "Constant",
    "Context",
    "Expression",
    "Float",
    "FormulaTransformer",
    "FrameTransformer",
    "Function",
    "Int",
    "Related",
    "Screen",
    "Spacing",
    "Spec",
    "UserError",
    "Windows",
    "aggregate",
    "call",
    "check_plugin",
    "formula",
    "hookimpl",
    "name_of",
    "parse",
    "walk",
]
__getattr__ = _lazy_exports(
    __name__,
    FormulaTransformer="autofs.plugin.transformers",
    FrameTransformer="autofs.plugin.transformers",
    Screen="autofs.screening.screen",
    Spacing="autofs.table.calendar.spacing",
    Windows="autofs.sources.series.windows",
    aggregate="autofs.language.parsing",
    check_plugin="autofs.plugin.testing",
    formula="autofs.language.printing",
    name_of="autofs.language.printing",
    parse="autofs.language.parsing",
)
