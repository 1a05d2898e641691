"""Pickling a user's code for worker processes, which may be unable to import it."""

from __future__ import annotations

import sys
import threading
from collections.abc import Mapping
from typing import Any

_LOCK = threading.Lock()


def pickled(value: Any, code: Mapping[str, Any]) -> bytes:
    """The modules of ``code`` that are in no package are pickled by value."""
    import cloudpickle

    functions = (getattr(one, "_score_func", one) for one in code.values())
    modules = {sys.modules.get(getattr(one, "__module__", "")) for one in functions}
    lone = [
        module
        for module in modules
        if module
        and not module.__package__
        and "site-packages" not in (getattr(module, "__file__", "") or "")
        if module.__name__ not in sys.stdlib_module_names
    ]
    with _LOCK:
        for module in lone:
            cloudpickle.register_pickle_by_value(module)
        try:
            return cloudpickle.dumps(value, protocol=5)
        finally:
            for module in lone:
                cloudpickle.unregister_pickle_by_value(module)
