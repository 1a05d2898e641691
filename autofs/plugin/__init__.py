"""All that a plugin may import. ``autofs.hookspecs`` states the contract of each hook."""

import pluggy

from autofs.errors import UserError
from autofs.lazy import lazy_exports
from autofs.plugin.context import Context, Related
from autofs.plugin.spaces import Choice, Float, Int
from autofs.plugin.spec import Spec

hookimpl = pluggy.HookimplMarker("autofs")

__all__ = ["Choice", "Context", "Float", "Int", "Related", "Spec", "UserError", "hookimpl", "lazy_exports"]
