"""Running every check on one plugin."""

from __future__ import annotations

import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from threadpoolctl import threadpool_limits

from autofs.conformance.checks import Checks, Crash
from autofs.conformance.evaluators import Evaluator
from autofs.conformance.harness import ContractError, Harness, Unchecked
from autofs.conformance.members import Averaged
from autofs.conformance.representations import Representation
from autofs.conformance.selectors import Selector
from autofs.errors import UserError
from autofs.fitting.fold_context import StepError
from autofs.own_code import NO_CODE, OwnCode
from autofs.recipe.options import make_option
from autofs.temporary import TemporaryFolder

_CHECKS: dict[str, type[Checks[Any]]] = {
    "representation": Representation,
    "selector": Selector,
    "evaluator": Evaluator,
}
# The later checks build on these.
_FOUNDATIONS = ("cloning", "fitting")


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["passed", "failed", "skipped"]
    message: str = ""


def findings(name: str, params: Mapping[str, Any], own: OwnCode = NO_CODE) -> Iterator[Finding]:
    """Each check's result, as soon as it is known."""
    registry = own.registry
    if name in registry.errors:
        yield Finding("loading", "failed", registry.errors[name])
        return
    try:
        plugin = registry.find(name)
    except UserError as error:
        # A module that fails to load never gets to tell the names of its plugins.
        broken = "".join(
            f"\nThe entry point {entry} did not load. {why}" for entry, why in registry.errors.items()
        )
        raise UserError(
            f"{error} A new plugin must be installed first, with pip install -e, or be given by --plugins.{broken}"
        ) from None
    spec = plugin.spec
    yield (last := _attempt("loading", spec.load, spec.estimator))
    blocked = "" if last.status == "passed" else "The class did not load."
    option = make_option(plugin.role, spec.name, params, own=own)
    with TemporaryFolder() as scratch:
        subject = (Averaged if spec.stage == "member" else _CHECKS[plugin.role])(
            Harness(option, Path(scratch), own)
        )
        for check in subject.checks:
            if check == "fitting" and spec.needs_network and not (params or blocked):
                blocked = "It needs the network. Give its parameters to run this, as with --set model=NAME."
            if blocked:
                yield Finding(check, "skipped", blocked)
                continue
            yield (last := _attempt(check, subject.check(check), spec.estimator))
            if check in _FOUNDATIONS and last.status != "passed":
                blocked = (
                    last.message if last.status == "skipped" else f"The check of {check} must pass first."
                )


def _attempt(check: str, run: Callable[[], Any], estimator: str) -> Finding:
    try:
        # Threads only slow down work this small.
        with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
            run()
    except Unchecked as reason:
        return Finding(check, "skipped", str(reason))
    except ContractError as breach:
        return Finding(check, "failed", str(breach))
    except Crash as crash:
        return Finding(check, "failed", f"{crash}: {_explain(crash, estimator)}{crash.advice}")
    except (Exception, SystemExit) as error:
        return Finding(check, "failed", _explain(error, estimator))
    return Finding(check, "passed")


def _explain(error: BaseException, estimator: str) -> str:
    """The plugin's own error, with the last line of its package that it passed through."""
    while isinstance(error, Crash | StepError) and error.__cause__:
        error = error.__cause__
    package = estimator.partition(":")[0].partition(".")[0]
    places = [
        f" ({Path(frame.f_code.co_filename).name}, line {line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] == package
    ]
    return f"{type(error).__name__}: {str(error).rstrip('.')}{''.join(places[-1:])}."
