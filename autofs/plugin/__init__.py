"""All that a plugin may import. ``autofs.hookspecs`` states the contract of each hook."""

from typing import TYPE_CHECKING

import pluggy

from autofs.errors import UserError
from autofs.lazy import lazy_exports as _lazy_exports
from autofs.plugin.context import Context, Related
from autofs.plugin.expressions.tree import Column, Constant, Expression, call
from autofs.plugin.spaces import Choice, Float, Int
from autofs.plugin.spec import Spec

if TYPE_CHECKING:
    from autofs.plugin.expressions.parsing import parse
    from autofs.plugin.expressions.printing import formula, name_of
    from autofs.plugin.screening.screen import Screen
    from autofs.plugin.testing import check_plugin
    from autofs.plugin.transformers import FormulaTransformer, FrameTransformer

hookimpl = pluggy.HookimplMarker("autofs")

__all__ = [
    "Choice",
    "Column",
    "Constant",
    "Context",
    "Expression",
    "Float",
    "FormulaTransformer",
    "FrameTransformer",
    "Int",
    "Related",
    "Screen",
    "Spec",
    "UserError",
    "call",
    "check_plugin",
    "formula",
    "hookimpl",
    "name_of",
    "parse",
]
__getattr__ = _lazy_exports(
    __name__,
    FormulaTransformer="transformers",
    FrameTransformer="transformers",
    Screen="screening.screen",
    check_plugin="testing",
    formula="expressions.printing",
    name_of="expressions.printing",
    parse="expressions.parsing",
)
