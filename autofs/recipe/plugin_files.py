"""The files and modules that ``plugins`` names."""

from __future__ import annotations

import importlib
import os
import sys
import traceback
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from autofs.errors import UserError
from autofs.own_code import NO_CODE, OwnCode
from autofs.recipe.plugin_objects import code_in
from autofs.registry import AddedFunction, declared, installed


def is_file(name: str) -> bool:
    return name.endswith(".py")


def supplied(sources: Any) -> OwnCode:
    """From files, modules, classes, estimators, specs and functions: one, or a list."""
    own = NO_CODE
    for source in sources if isinstance(sources, list | tuple) else [] if sources is None else [sources]:
        is_module = isinstance(source, str | os.PathLike | ModuleType)
        own |= from_modules([source]) if is_module else OwnCode(code=code_in(source))
    return own


def from_modules(sources: Iterable[str | os.PathLike[str] | ModuleType]) -> OwnCode:
    own = NO_CODE
    for source in sources:
        try:
            found = _read(source if isinstance(source, ModuleType) else _imported(os.fspath(source)))
        except UserError:
            raise
        except (Exception, SystemExit) as error:
            lines = [
                one.lineno for one in traceback.extract_tb(error.__traceback__) if one.filename == str(source)
            ]
            place = f"{source}, line {lines[-1]}" if lines else source
            raise UserError(
                f"The plugins in {place} did not load: {type(error).__name__}: {error}"
            ) from error
        for name in found.plugins.keys() & {*installed().plugins, *own.plugins}:
            raise UserError(f"{source} has a plugin {name!r}, and that name is taken. Give it another.")
        for name in found.functions.keys() & own.registry.functions.keys():
            raise UserError(f"{source} has a function {name!r}, and that name is taken. Give it another.")
        own |= found
    return own


def _imported(name: str) -> ModuleType:
    """A file is run anew each time, so that an edit takes effect."""
    if not is_file(name):
        return importlib.import_module(name)
    if not (path := Path(name).expanduser()).is_file():
        raise UserError(f"There is no plugin file at {path}. Check the path.")
    # Its classes must be found under its name, unless that would hide a module of another file.
    rival = getattr(sys.modules.get(path.stem), "__file__", "") or ""
    is_free = path.stem not in sys.modules or (Path(rival).name == path.name and "site-packages" not in rival)
    is_free &= path.stem not in sys.stdlib_module_names
    module = ModuleType(path.stem if is_free else f"{path.stem}_plugins")
    module.__file__, sys.modules[module.__name__] = name, module
    exec(compile(path.read_bytes(), name, "exec", dont_inherit=True), vars(module))
    return module


def _read(module: ModuleType) -> OwnCode:
    plugins, code, functions = {}, dict[str, Any](), {}
    file = Path(getattr(module, "__file__", None) or "")
    for plugin in declared(module, ""):
        if isinstance(plugin, AddedFunction):
            origin = module.__name__ if module.__spec__ else file.name
            functions[plugin.function.name] = replace(plugin, origin=origin)
            continue
        spec = plugin.spec
        spec = replace(spec, estimator=spec.load()) if isinstance(spec.estimator, str) else spec
        plugins[spec.name] = replace(plugin, spec=spec)
        code |= code_in(spec)
    for name, value in vars(module).items():
        is_scorer = hasattr(value, "_score_func")
        if is_scorer or (callable(value) and getattr(value, "__module__", None) == module.__name__):
            code[name] = value
    return OwnCode(plugins, code, functions)
