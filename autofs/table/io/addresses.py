"""The address of a database: a file, or a server's URL."""

import re
from pathlib import Path

from autofs.errors import UserError

TABLE_ENDINGS = {*".csv .tsv .parquet .pq .feather .arrow .jsonl .ndjson .xlsx .xls .ods".split()}  # noqa: SIM905


def is_url(address: str) -> bool:
    return bool(re.match(r"[A-Za-z][\w+]+://", address))


def names_table(text: str) -> bool:
    """Beside a database, a name that is no file's, and does not end as one would, is that of a table."""
    path = Path(text).expanduser()
    return not path.exists() and "/" not in text and TABLE_ENDINGS.isdisjoint(map(str.lower, path.suffixes))


def check_address(address: str) -> None:
    """A password in the address would reach the run's files, so it is refused, and never repeated."""
    if re.search(r"://[^/]*:.*@|password\W?\s*[=:]", address, re.IGNORECASE):
        raise UserError("The database's address holds a password. Take it out, and set PGPASSWORD instead.")
    if is_url(address) and not address.startswith(("postgresql://", "postgres://")):
        raise UserError(
            "A database is the path of a DuckDB or SQLite file, or a URL that starts postgresql://."
        )
