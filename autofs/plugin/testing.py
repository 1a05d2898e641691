"""``check_plugin``, for a plugin's own tests."""

from __future__ import annotations

from collections.abc import Mapping
from importlib.metadata import entry_points
from typing import Any


def check_plugin(name: str, params: Mapping[str, Any] | None = None) -> list[Any]:
    """Test an installed plugin against its contract, as ``autofs plugins check`` does.

    Parameters
    ----------
    name : str
        The plugin's name.
    params : dict, optional
        Parameters as a recipe would give them. A plugin that needs the network is fitted only with some.

    Returns
    -------
    list
        A finding for each check, with its ``check``, ``status`` (``passed`` or ``skipped``) and ``message``.

    Raises
    ------
    AssertionError
        If a check fails. The message gives each fault and its cure.

    Examples
    --------
    >>> {finding.status for finding in check_plugin("variance")}
    {'passed'}
    """
    __tracebackhide__ = True
    # The checks fit the plugin as a run does, so they are a higher layer, which registers itself as plugins do.
    findings = entry_points(group="autofs.internal")["plugin_checks"].load()
    found = list(findings(name, params or {}))
    if failed := [f"{finding.check}: {finding.message}" for finding in found if finding.status == "failed"]:
        raise AssertionError("\n".join([f"The plugin {name} breaks its contract.", *failed]))
    return found
