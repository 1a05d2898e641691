"""The installed plugins, found through the entry-point group ``autofs``."""

from __future__ import annotations

import inspect
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import EntryPoint, entry_points

import pluggy

from autofs import hookspecs
from autofs.errors import UserError, nearest
from autofs.language.function import Function
from autofs.plugin.spec import API_VERSION, Spec
from autofs.terms import KINDS, ROLES, Role


@dataclass(frozen=True)
class Plugin:
    """A user's own has no ``package``."""

    role: Role
    spec: Spec
    package: str


@dataclass(frozen=True)
class AddedFunction:
    """``origin`` is the package, module or file that has it."""

    function: Function
    origin: str


# What makes the formulas that users write. No recipe names it as a plugin.
OWN_FEATURES = "own_features"
_OWN_SPEC = Spec(
    OWN_FEATURES, "autofs.fitting.own_features:OwnFeatures", input="frame", kinds=KINDS, stage="extract"
)


@dataclass(frozen=True)
class Registry:
    """``errors`` gives, for each entry point that did not load, the reason."""

    plugins: Mapping[str, Plugin]
    errors: Mapping[str, str]
    functions: Mapping[str, AddedFunction] = field(default_factory=dict)

    def names(self, role: Role | None = None) -> list[str]:
        return [name for name, plugin in self.plugins.items() if role in (None, plugin.role)]

    def find(self, name: str, role: Role | None = None) -> Plugin:
        if name == OWN_FEATURES and role is None:
            return Plugin("representation", _OWN_SPEC, "autofs")
        plugin = self.plugins.get(name) or self.plugins.get(name.lower().replace("-", "_"))
        if plugin is None and name in self.errors:
            raise UserError(f"The plugin {name!r} did not load: {self.errors[name]}")
        if plugin is None:
            raise UserError(f"There is no {role or 'plugin'} {name!r}. {nearest(name, self.names(role))}")
        if role not in (None, plugin.role):
            raise UserError(f"{name!r} belongs under the {plugin.role}s, not the {role}s.")
        return plugin


# Plugins pass through it one at a time, so that a broken one takes no other with it.
_MANAGER, _LOCK = pluggy.PluginManager("autofs"), threading.RLock()
_MANAGER.add_hookspecs(hookspecs)


@cache
def installed() -> Registry:
    plugins: dict[str, Plugin] = {}
    errors: dict[str, str] = {}
    functions: dict[str, AddedFunction] = {}
    # Ours come first, so that a stranger's plugin of the same name is the one that is refused.
    for entry in sorted(entry_points(group="autofs"), key=lambda e: (_package(e) != "autofs", e.name)):
        try:
            if not (found := declared(entry.load(), _package(entry))):
                raise ValueError(f"{entry.value} has no function marked with @hookimpl")
            for one in found:
                if isinstance(one, AddedFunction):
                    if (other := functions.setdefault(one.function.name, one)) is not one:
                        raise ValueError(
                            f"the function {one.function.name!r} is taken by the package {other.origin}"
                        )
                elif (taken := plugins.setdefault(one.spec.name, one)) is not one:
                    raise ValueError(f"the name {one.spec.name!r} is taken by the package {taken.package}")
        except (Exception, SystemExit) as error:
            errors[entry.name] = f"{type(error).__name__}: {error}"
    return Registry(dict(sorted(plugins.items())), errors, functions)


def _package(entry: EntryPoint) -> str:
    return entry.dist.name if entry.dist else entry.module


def declared(hooks: object, package: str) -> list[Plugin | AddedFunction]:
    """The plugins and functions that a module's or another object's hooks give."""
    with _LOCK:
        try:
            _MANAGER.register(hooks)
            return [
                plugin for hook in _MANAGER.get_hookcallers(hooks) or () for plugin in _call(hook, package)
            ]
        finally:
            if _MANAGER.is_registered(hooks):
                _MANAGER.unregister(hooks)


def _call(hook: pluggy.HookCaller, package: str) -> Iterator[Plugin | AddedFunction]:
    if (role := hook.name) not in (hooks := (*ROLES, "functions")):
        raise ValueError(f"there is no hook {role!r}. {nearest(role, hooks)}")
    for implementation in hook.get_hookimpls():
        if arguments := list(inspect.signature(implementation.function).parameters):
            raise ValueError(
                f"the hook {role} takes no argument, and one with a default is never passed: remove {arguments[0]!r}"
            )
    for result in hook():
        if role not in ROLES:
            yield from (
                _added(one, package) for one in ([result] if isinstance(result, Function) else result)
            )
            continue
        for spec in [result] if isinstance(result, Spec) else result:
            if not isinstance(spec, Spec):
                raise TypeError(f"the hook {role} must return a list of Spec, not {spec!r}")
            if spec.api > API_VERSION:
                raise ValueError(f"{spec.name} needs plugin API {spec.api}: upgrade autofs")
            yield Plugin(role, spec, package)


def _added(function: object, package: str) -> AddedFunction:
    from autofs.language.functions import BUNDLED, RESERVED

    if not isinstance(function, Function):
        raise TypeError(f"the hook functions must return a list of Function, not {function!r}")
    if function.name in (*BUNDLED, *RESERVED):
        raise ValueError(f"the language has {function.name!r} already: give the function another name")
    if function.role not in ("row", "aggregate"):
        raise ValueError(f"{function.name}: a plugin's function has the role row or aggregate")
    return AddedFunction(function, package)
