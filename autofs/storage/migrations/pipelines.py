"""The steps from one format of ``pipeline.autofs`` to the next."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from autofs.sources.past import past_name
from autofs.storage.migrations.windows import OldSource
from autofs.table.calendar.units import SECOND, WEEK, time_numbers

State = dict[str, Any]
_KINDS = {pl.Float64: "number", pl.Boolean: "boolean", pl.Datetime: "datetime", pl.String: "category"}
# A forecast of format 2 left out the times of the week that so many weeks of rows lacked.
_TELLING_WEEKS = 8


def from_1_to_2(state: State) -> State:
    """Related tables left their plugin. A number's profile gained its bounds, and two plugins more state."""
    state = {"extracted": [], "database": None, "panel": None, "scale": None, **state}
    state["profile"] = [[name, [*column, None, None][:5]] for name, column in state["profile"]]
    if (model := state["model"]) and model["plugin"] == "linear":
        model["state"].setdefault("in_logs_", False)
    for block in _blocks_of("text_model", state):
        if words := block["estimator"]["state"]["model"]:
            words |= {"grams": {}, "short_scale": 1.0} | words
    return state


def from_2_to_3(state: State) -> State:
    """All that reads other rows became formulas over ``sources``, with one calendar."""
    database, panel = state.pop("database"), state.pop("panel")
    if blocks := _blocks_of("related", state):
        database = _related_as_formulas(blocks, {one["name"]: one["kind"] for one in state["schema"]})
    if database:
        for link in database["graph"]["links"]:
            link["known"] = {"whole_days": link.pop("whole_days")}
            link["table"] = link["name"]
        database["names"] = {name: name for name in database["names"]}
        database["graph"] |= {"clock": None, "zone": None}
        database["store"] = len(database["rows"]) == len(database["graph"]["links"])
    past = None
    if blocks := _blocks_of("history", state):
        past = _history_as_formulas(blocks, past_name(database["names"] if database else ()))
    if panel:
        panel |= {"steps": _steps(panel), "spelling": {}, "absent_is_zero": False, "ends_apart": False}
    state["sources"] = {"database": database, "past": past, "panel": panel, "time": None, "clock": None}
    state["target_transform"], state["functions"] = state.pop("scale"), {}
    # Its rows are inside it.
    state |= {"spares": {}, "rows": None, "quantiles": None, "members": [], "usual": None}
    for block in (block for block in state["blocks"] if "estimator" in block):
        block["reads"] = []
    state["sources"]["lacks_rows"] = False
    return state


def _blocks_of(plugin: str, state: State) -> list[State]:
    return [block for block in state["blocks"] if block.get("estimator", {}).get("plugin") == plugin]


def _replace_by_formulas(block: State, formulas: Sequence[str]) -> None:
    features = [[name, formulas[place]] for name, place in block["features"].items()]
    block.clear()
    block["formulas"] = {"features": features, "lookups": []}


def _dates(frame: pl.DataFrame) -> list[str]:
    return [name for name, dtype in frame.schema.items() if dtype == pl.Datetime]


def _related_as_formulas(blocks: Sequence[State], kinds: Mapping[str, str]) -> State:
    """Gives the database, as format 2 held one. Each block had its own copy of the columns that it read."""
    joins: dict[str, State] = {}
    time = blocks[0]["estimator"]["state"]["time"]
    for block in blocks:
        formulas = []
        for join in block["estimator"]["state"]["joins"]:
            source = OldSource(join["name"], join["time"], time, _dates(join["frame"]))
            formulas += [source.formula_of(feature) for feature in join["features"]]
            earlier = joins.get(join["name"], join)["frame"]
            joins[join["name"]] = join | {"frame": pl.DataFrame(earlier.to_dict() | join["frame"].to_dict())}
        _replace_by_formulas(block, formulas)
    dated, links, rows = kinds.get(time) == "datetime", list[State](), {}
    for name, join in joins.items():
        columns = join["frame"].get_columns()
        pl.DataFrame({str(at): one for at, one in enumerate(columns)}).write_parquet(buffer := io.BytesIO())
        rows[name] = buffer.getvalue()
        links.append(
            {key: join[key] for key in ("name", "keys", "time")}
            | {"to": None, "source": [name], "reading": {}, "unique": False, "whole_days": False}
            | {"schema": [{"name": one.name, "kind": _KINDS[one.dtype.base_type()]} for one in columns]}
            | {"pause": join["clock"]["pause"] * (SECOND if dated else 1) if join["clock"] else 0.0}
        )
    return {"graph": {"links": links, "time": time, "dated": dated}, "names": list(joins), "rows": rows}


def _history_as_formulas(blocks: Sequence[State], name: str) -> State:
    """Gives the table's past. Each block had the rows and columns that it read, so a row may be in several."""
    saved = [block["estimator"]["state"] for block in blocks]
    first, identity = saved[0], list(blocks[0]["estimator"]["input"]["kinds"])
    time, target, unit = first["time"], first["target"], SECOND if first["clock"]["dated"] else 1
    places = {
        one: str(at) for at, one in enumerate(dict.fromkeys(c for s in saved for c in s["known"].columns))
    }
    same, frames = ["print", places[target]], []
    for block, one in zip(blocks, saved, strict=True):
        source = OldSource(name, time, time, _dates(one["known"]), is_past=True)
        _replace_by_formulas(block, [source.formula_of(feature) for feature in one["features"]])
        rows = pl.DataFrame(
            {places[column.name]: column for column in one["known"]} | {"print": one["prints"]}
        )
        frames.append(rows.with_columns(turn=pl.int_range(pl.len()).over(same)))
    rows = pl.concat(frames, how="diagonal").group_by(*same, "turn", maintain_order=True).max()
    return {
        "name": name,
        "frame": pl.DataFrame({column: rows[at] for column, at in places.items() if column != target}),
        "targets": pl.DataFrame({target: rows[places[target]]}),
        "prints": rows["print"].to_numpy(),
        "identity": identity,
        "time": time,
        "timing": {"dated": first["clock"]["dated"]},
        "gap": first["horizon"] * unit,
        "pause": first["clock"]["pause"] * unit,
        "watches_target": any(f["source"]["column"] == target for one in saved for f in one["features"]),
    }


def _steps(panel: State) -> State:
    old = panel["steps"]
    steps = {key: old[key] for key in ("start", "length", "dated")}
    if old["months"]:
        month = (start := np.datetime64(int(old["start"]), "us")).astype("M8[M]")
        day = 31 if old["month_end"] else int((start.astype("M8[D]") - month).astype(int)) + 1
        return steps | {
            "months": old["months"],
            "days_of_month": [[day]],
            "first_month": int(month.astype(int)),
        }
    times = time_numbers(pl.read_parquet(io.BytesIO(panel["frame"])).get_column(panel["time"]))
    known, week = np.floor((times - old["start"]) / old["length"] + 0.5), WEEK / old["length"]
    if old["dated"] and week.is_integer() and np.ptp(known) >= _TELLING_WEEKS * week:
        slots = np.arange(int(week))
        if rare := np.setdiff1d(slots, known % week).tolist():
            return steps | {"cycle": len(slots), "slots": slots.tolist(), "rare": rare}
    return steps | {"slots": [0], "rare": []}
