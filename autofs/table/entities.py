"""Columns that name something which recurs from row to row, and those among them that name people."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from autofs.table.cells import level_codes
from autofs.table.kinds.clues import name_words, named_like_id

_PEOPLE = {
    "customer",
    "client",
    "user",
    "patient",
    "subject",
    "account",
    "member",
    "household",
    "participant",
}
_PEOPLE |= {"student", "person", "employee", "respondent", "applicant", "borrower", "kunde", "cust"}
_OTHERS = {"device", "session", "speaker", "player", "group", "entity", "machine", "unit", "animal"}
_CONTACTS = {
    "email",
    "mail",
    "phone",
    "telephone",
    "mobile",
    "ssn",
    "passport",
    "iban",
    "username",
    "surname",
}
_PEOPLE |= {
    "doctor",
    "physician",
    "driver",
    "owner",
    "tenant",
    "guest",
    "host",
    "donor",
    "voter",
    "passenger",
}
_NAME_PARTS = {"first", "last", "full", "given", "family"}
_KEY_WORDS = {"id", "uuid", "key", "name", "number", "no", "nr", "code", "ref", "address"}
_ADDRESS = r"^[^@\s]+@[^@\s]+\.[^@\s]+$"
_FULL_NAME = r"^\p{Lu}[\p{L}'-]+(,? \p{Lu}[\p{L}'.-]*){1,3}$"
_FEWEST_NAMED, _FEWEST_UNNAMED, _FEWEST_PEOPLE = 10, 20, 20
_MOST_COLUMNS = 60


def named_like_person(name: str) -> bool:
    """As customer, patient_id and last_name are, and customer_type and customer_city_name are not."""
    words, people = name_words(name), _PEOPLE | _CONTACTS
    if len(words) > 1 and words[-1] == "name" and words[-2] in _NAME_PARTS:
        return True
    words = [word for word in words if word not in _KEY_WORDS]
    return bool(words) and words[-1] in people


def names_people(column: pl.Series) -> bool:
    """Whether its labels tell who a row is about: e-mail addresses, or many labels under a name that says so."""
    if column.dtype != pl.String:
        return False
    cells = column.alias("cell").drop_nulls()
    if len(cells) and cells.head(200).str.contains(_ADDRESS).sum() > len(cells.head(200)) / 2:
        return True
    # Names that come once each give no statistic of a person, and their words may tell, as a title does.
    recur = name_words(column.name) == ["name"] and cells.n_unique() < len(cells) / 1.5
    is_named = named_like_person(column.name) or (
        recur and cells.str.contains(_FULL_NAME).sum() > 0.8 * len(cells)
    )
    return is_named and cells.n_unique() >= _FEWEST_PEOPLE


def named_like_entity(name: str) -> bool:
    words = name_words(name)
    return named_like_person(name) or (
        bool(words) and (words[-1] in _OTHERS or (named_like_id(name) and words[-1] != "index"))
    )


def entity_codes(column: pl.Series, others: Sequence[pl.Series]) -> np.ndarray | None:
    """A number for each row's entity, if the column names entities that recur. A row with none is one by itself.

    Without a telling name, entities differ from a category by design: they have equal numbers of rows, or like numbers
    and traits of their own among the ``others``.
    """
    values = column.alias("value")
    if values.dtype not in (pl.String, pl.Float64) or values.count() < len(values) / 2:
        return None
    if values.dtype == pl.Float64 and not (values == values.floor()).all():
        return None
    is_named, count = named_like_entity(column.name) or names_people(column), values.n_unique()
    if not (_FEWEST_NAMED if is_named else _FEWEST_UNNAMED) <= count <= values.count() / 1.5:
        return None
    codes = level_codes(values)
    sizes = np.bincount(codes)[1:]
    if sizes.max() > len(codes) / 4:
        return None
    if not is_named:
        is_equal = np.bincount(sizes).max() >= 0.8 * len(sizes)
        is_together = np.count_nonzero(np.diff(codes)) < 1.1 * count
        has_traits = sizes.std() < 0.7 * sizes.mean() and _has_traits(codes, [*others][:_MOST_COLUMNS])
        if sum(map(bool, (is_equal, is_together, has_traits))) < 2:
            return None
    return np.where(codes > 0, codes, codes.max() + np.cumsum(codes == 0))


def _has_traits(codes: np.ndarray, others: Sequence[pl.Series]) -> bool:
    """Whether some column stays the same within each entity, and is not just another name for it."""
    order, count = np.argsort(codes[:20_000], kind="stable"), len(np.unique(codes[:20_000]))
    same = pl.Series(np.append(False, np.diff(codes[order]) == 0))
    for other in (one.alias("value").gather(order) for one in others):
        changes = other.ne_missing(other.shift(1))
        is_label = other.dtype == pl.String and other.n_unique() == count
        if not is_label and changes.sum() > count / 5 and not (changes & same).any():
            return True
    return False
