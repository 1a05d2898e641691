"""Copying parts of autofs, with all that they use, into source that stands alone.

Each module becomes a function that returns its names, so that those of different modules cannot clash.
Annotations, and the definitions and methods that nothing refers to, are left behind.
"""

from __future__ import annotations

import ast
import inspect
from collections.abc import Iterable, Iterator, Mapping
from importlib import import_module
from textwrap import indent

_PACKAGE = "autofs"


def bundle(roots: Mapping[str, Iterable[str]], methods: Iterable[str]) -> str:
    """Source that defines these modules' names at its top level, with at least these methods."""
    bundler = _Bundler(set(methods))
    for module, names in roots.items():
        for name in names:
            bundler.need(module, name)
    bundler.add_methods()
    parts: dict[str, str] = {}
    for module in roots:
        bundler.write(module, parts)
    bound = "".join(
        f"{name} = {_alias(module)}.{name}\n" for module, names in roots.items() for name in names
    )
    maker = "def _module(body):\n    return types.SimpleNamespace(**body())\n"
    return "\n\n".join(["import types\n", maker, *parts.values(), bound])


def _alias(module: str) -> str:
    return "_" + module.removeprefix(f"{_PACKAGE}.").replace(".", "_")


class _WithoutAnnotations(ast.NodeTransformer):
    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        return node.value and ast.Assign([node.target], node.value, lineno=node.lineno)

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        body: list[ast.stmt] = []
        for member in node.body:
            if isinstance(member, ast.AnnAssign) and "ClassVar" not in ast.unparse(member.annotation):
                # An annotation is what makes a field.
                member.annotation = ast.Name("object")
                body.append(member)
            else:
                body.append(self.visit(member))
        node.body = body
        return node


class _Module:
    """``definitions`` holds the statements that bind each top-level name, with one import for each."""

    def __init__(self, name: str) -> None:
        tree = _WithoutAnnotations().visit(ast.parse(inspect.getsource(import_module(name))))
        self.statements = [single for statement in tree.body for single in _singles(statement)]
        self.definitions: dict[str, list[ast.stmt]] = {}
        for statement in self.statements:
            for bound in _bound_by(statement):
                self.definitions.setdefault(bound, []).append(statement)


class _Bundler:
    def __init__(self, attributes: set[str]) -> None:
        self._attributes = attributes
        self._modules: dict[str, _Module] = {}
        self._kept: set[ast.AST] = set()
        self._waiting: list[tuple[str, ast.FunctionDef]] = []

    def need(self, module: str, name: str) -> None:
        if module not in self._modules:
            self._modules[module] = _Module(module)
        for statement in self._modules[module].definitions.get(name, ()):
            if statement not in self._kept:
                self._keep(module, statement)

    def add_methods(self) -> None:
        """Keep each method whose name is some attribute's in the kept code, until none is left."""
        while called := [
            (module, method)
            for module, method in self._waiting
            if method not in self._kept and (method.name in self._attributes or method.name.startswith("__"))
        ]:
            for module, method in called:
                self._keep(module, method)

    def write(self, module: str, parts: dict[str, str]) -> None:
        """Add a module's source to ``parts``, after that of the modules that it uses."""
        if module in parts:
            return
        body = ""
        for statement in self._modules[module].statements:
            if statement not in self._kept:
                continue
            if isinstance(statement, ast.ClassDef):
                members = [m for m in statement.body if m in self._kept or not isinstance(m, ast.FunctionDef)]
                statement.body = members or [ast.Pass()]
            text = ast.unparse(statement)
            if origin := _origin(statement):
                if origin[0] not in self._modules:
                    continue
                self.write(origin[0], parts)
                text = f"{_bound_by(statement)[0]} = " + ".".join(
                    filter(None, (_alias(origin[0]), origin[1]))
                )
            body += f"\n{text}\n\n" if isinstance(statement, ast.FunctionDef | ast.ClassDef) else f"{text}\n"
        body = body.replace("\n\n\n", "\n\n").strip("\n")
        parts[module] = f"@_module\ndef {_alias(module)}():\n{indent(body, '    ')}\n\n    return locals()\n"

    def _keep(self, module: str, statement: ast.stmt) -> None:
        self._kept.add(statement)
        if (origin := _origin(statement)) and origin[1]:
            self.need(origin[0], origin[1])
        parts: list[ast.AST] = [statement]
        if isinstance(statement, ast.ClassDef):
            self._waiting += [(module, m) for m in statement.body if isinstance(m, ast.FunctionDef)]
            fields = [m for m in statement.body if not isinstance(m, ast.FunctionDef)]
            parts = [*statement.decorator_list, *statement.bases, *fields]
        for node in (node for part in parts for node in ast.walk(part)):
            if isinstance(node, ast.Name):
                self.need(module, node.id)
            elif isinstance(node, ast.Attribute):
                self._attributes.add(node.attr)
                self._need_member(module, node)
            elif node is not statement and _origin(node):
                raise RuntimeError(
                    f"{module} imports from autofs inside a function, which cannot be exported"
                )

    def _need_member(self, module: str, node: ast.Attribute) -> None:
        """For ``dates.scan``, the name ``scan`` of the module ``dates``."""
        if isinstance(node.value, ast.Name):
            for statement in self._modules[module].definitions.get(node.value.id, ()):
                if (origin := _origin(statement)) and not origin[1]:
                    self.need(origin[0], node.attr)


def _singles(statement: ast.stmt) -> Iterator[ast.stmt]:
    if isinstance(statement, ast.ImportFrom):
        yield from (ast.ImportFrom(statement.module, [name], 0) for name in statement.names)
    else:
        yield statement


def _bound_by(statement: ast.stmt) -> list[str]:
    match statement:
        case ast.FunctionDef() | ast.ClassDef():
            return [statement.name]
        case ast.Import() | ast.ImportFrom():
            return [name.asname or name.name.partition(".")[0] for name in statement.names]
        case ast.Assign() | ast.AugAssign():
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            return [node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)]
    return []


def _origin(node: ast.AST) -> tuple[str, str] | None:
    """For an import from autofs, the module and the name in it, which is empty if the module itself is meant."""
    if not (isinstance(node, ast.ImportFrom) and node.module and node.module.partition(".")[0] == _PACKAGE):
        return None
    name = node.names[0].name
    whole = inspect.ismodule(getattr(import_module(node.module), name, None))
    return (f"{node.module}.{name}", "") if whole else (node.module, name)
