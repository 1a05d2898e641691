"""The runtime of an exported Python module: the code that reads columns and computes formulas.

It is the code of the modules that ``transform`` itself runs, so the two cannot drift apart. They are found through
their imports. Each becomes a function that is run when it is first needed, so their order and names do not matter.
"""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path

_LOADER = '''
_LOADED = {}


def _names_of(module, *names):
    """Names from one of the parts below, which is run once."""
    if module not in _LOADED:
        _LOADED[module] = module()
    return [_LOADED[module][name] for name in names]
'''


def runtime_source(needed: Mapping[str, Sequence[str]]) -> str:
    """Code that defines these names of these modules."""
    parts, waiting = {}, list(needed)
    for module in waiting:
        if module not in parts:
            spec, rewriter = find_spec(module), _Rewriter(waiting)
            assert spec and spec.origin
            body = rewriter.visit(ast.parse(Path(spec.origin).read_text(encoding="utf-8"))).body
            part = ast.parse(f"def {_function(module)}(): return locals()")
            part.body[0].body[:0] = body  # type: ignore[attr-defined]
            parts[module] = ast.unparse(part)
    taken = "\n".join(_taking(module, names, names) for module, names in needed.items())
    return "\n\n\n".join([_LOADER.rstrip(), *(parts[module] for module in sorted(parts)), taken]) + "\n"


def _function(module: str) -> str:
    return "_" + module.removeprefix("autofs.").replace(".", "__")


def _taking(module: str, names: Sequence[str], own: Sequence[str]) -> str:
    return f"[{', '.join(own)}] = _names_of({_function(module)}, {', '.join(map(repr, names))})"


class _Rewriter(ast.NodeTransformer):
    """Points imports to the other parts, and drops the annotations, which may name what is not there."""

    def __init__(self, imported: list[str]) -> None:
        self._imported = imported

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST | None:
        if not (module := node.module or "").startswith("autofs."):
            return None if module == "__future__" else node
        self._imported.append(module)
        names = [one.name for one in node.names]
        return ast.parse(_taking(module, names, [one.asname or one.name for one in node.names])).body[0]

    def visit_If(self, node: ast.If) -> ast.AST | None:
        return None if ast.unparse(node.test) == "TYPE_CHECKING" else self.generic_visit(node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        node.annotation = None
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        # These two tell a dataclass what its fields are.
        marks = [one for one in ("ClassVar", "KW_ONLY") if ast.unparse(node.annotation).startswith(one)]
        node.annotation = ast.Name(marks[0] if marks else "object")
        return self.generic_visit(node)
