"""The runtime of an exported Python module: the code that reads columns and computes formulas.

It is the text of the files that ``transform`` itself runs, so the two cannot drift apart. These files import only
each other, polars and NumPy, and no two define the same name.
"""

from __future__ import annotations

import re
from importlib.resources import files

# Each comes after those that it imports.
RUNTIME_FILES = (
    *("errors.py", "terms.py", "pipeline/containers.py"),
    *(f"table/{name}.py" for name in ("limits", "cells", "frames")),
    *(f"table/kinds/{name}.py" for name in ("dates", "numbers", "rules", "parsing", "parse_cell", "schema")),
    "table/calendar/zones.py",
    *(f"language/{name}.py" for name in ("tree", "strings", "operators", "lookups", "aggregates", "series")),
    *("problem/target_transform.py", "language/evaluation.py", "features/formulas.py"),
)
_OWN_IMPORT = re.compile(r"^from autofs\S* import (\([^)]*\)|.*)\n", re.MULTILINE)


def runtime_source() -> str:
    sources = (files("autofs").joinpath(name).read_text(encoding="utf-8") for name in RUNTIME_FILES)
    return "\n\n".join(_OWN_IMPORT.sub("", source) for source in sources)
